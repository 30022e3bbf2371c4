//! Which sockets a confined command may connect to: its own servers, and none of the host's.
//!
//! The host's Unix sockets (Docker, D-Bus, ssh-agent) are ways out of any sandbox, and a read-only
//! mount does not close them. So every `bind` is noted, and a `connect` must lead to one of those.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::caller::{Caller, by_descriptor, c_string};
use crate::policy::layout::{Layout, Level};

/// Reading the kernel's table of listeners takes milliseconds, so its verdict is kept this long.
const VERDICT_LASTS: Duration = Duration::from_secs(1);
/// File times come from a clock that lags by up to a tick.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// Where a cell's internet sockets lead.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reach {
    /// Wherever the host's do.
    Host,
    /// To a network namespace, which holds nothing of the host's.
    PrivateLoopback,
    /// To the host's loopback, on which only the session's own servers may be called.
    OwnServers,
}

/// A socket address as a caller wrote it.
pub enum Address<'a> {
    Path(&'a [u8]),
    Abstract(&'a [u8]),
    Internet(IpAddr, u16),
    Other,
}

impl<'a> Address<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk()?;
        let port = || rest.first_chunk().copied().map(u16::from_be_bytes);
        Some(match (u16::from_ne_bytes(*family).into(), rest) {
            (libc::AF_UNIX, [0, name @ ..]) => Self::Abstract(name),
            (libc::AF_UNIX, [_, ..]) => Self::Path(c_string(rest)),
            (libc::AF_INET, _) => {
                Self::Internet((*rest.get(2..)?.first_chunk::<4>()?).into(), port()?)
            }
            (libc::AF_INET6, _) => {
                Self::Internet((*rest.get(6..)?.first_chunk::<16>()?).into(), port()?)
            }
            _ => Self::Other,
        })
    }
}

/// The sockets that a session's commands have made, in any of its cells.
#[derive(Debug)]
pub struct Sockets {
    /// Every socket in the session's temporary folder is its own.
    temp: PathBuf,
    known: Mutex<Known>,
}

#[derive(Debug, Default)]
struct Known {
    numbers: HashSet<u64>,
    paths: HashMap<PathBuf, SystemTime>,
    ports: HashMap<u16, Instant>,
}

impl Sockets {
    pub fn new(temp: &Path) -> Self {
        Self { temp: temp.to_owned(), known: Mutex::default() }
    }

    pub fn note_socket(&self, number: u64) {
        self.known.lock().numbers.insert(number);
    }

    /// Notes that a socket is about to be made at `path`.
    pub fn note_path(&self, caller: &Caller, layout: &Layout, path: &[u8]) -> io::Result<()> {
        let path = caller.absolute(libc::AT_FDCWD, path)?;
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let real = caller.open(folder, true)?.1.join(name);
        if layout.level(&real) == Level::Write && caller.open(&real, false).is_err() {
            self.known.lock().paths.insert(real, SystemTime::now() - CLOCK_TICK);
        }
        Ok(())
    }

    /// Opens the socket file at `path`, if a command made it.
    pub fn open_own(&self, caller: &Caller, path: &[u8]) -> io::Result<(File, PathBuf)> {
        let (file, real) = caller.open(&caller.absolute(libc::AT_FDCWD, path)?, true)?;
        // An older socket, moved to a noted path, is given away by its time of birth.
        let born =
            file.metadata().and_then(|found| found.created().or_else(|_| found.modified()))?;
        let own = real.starts_with(&self.temp)
            || self.known.lock().paths.get(&real).is_some_and(|noted| born >= *noted);
        let name = by_descriptor(&file);
        if own { Ok((file, name)) } else { Err(Errno::ACCESS.into()) }
    }

    pub fn check_abstract(&self, caller: &Caller, name: &[u8]) -> io::Result<()> {
        let shown = format!("@{}", String::from_utf8_lossy(name).replace('\0', "@"));
        let number = |row: &str| row.strip_suffix(&shown)?.split_whitespace().nth(6)?.parse().ok();
        // Accepted connections repeat the name under numbers of their own.
        let table = caller.network_table("unix");
        let listening =
            table.lines().filter(|row| row.split_whitespace().nth(3) == Some("00010000"));
        self.check_all_own(listening.filter_map(number).collect())
    }

    pub fn check_port(&self, caller: &Caller, address: IpAddr, port: u16) -> io::Result<()> {
        let address = address.to_canonical();
        if !address.is_loopback() && !address.is_unspecified() {
            return Err(Errno::NETUNREACH.into());
        }
        if self
            .known
            .lock()
            .ports
            .get(&port)
            .is_some_and(|checked| checked.elapsed() < VERDICT_LASTS)
        {
            return Ok(());
        }
        let ending = format!(":{port:04X}");
        let listener = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
            [_, local, _, "0A", _, _, _, _, _, number, ..] if local.ends_with(&ending) => {
                number.parse().ok()
            }
            _ => None,
        };
        let table = caller.network_table("tcp") + &caller.network_table("tcp6");
        self.check_all_own(table.lines().filter_map(listener).collect())?;
        self.known.lock().ports.insert(port, Instant::now());
        Ok(())
    }

    /// The host's listeners look like none at all, as they do from a network namespace.
    fn check_all_own(&self, listeners: Vec<u64>) -> io::Result<()> {
        let known = self.known.lock();
        let own =
            !listeners.is_empty() && listeners.iter().all(|number| known.numbers.contains(number));
        if own { Ok(()) } else { Err(Errno::CONNREFUSED.into()) }
    }
}
