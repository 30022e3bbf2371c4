//! The two Linux back ends. Both build the same tree of keepers:
//!
//! ```text
//! root                  unconfined; clears up
//! └ base                sets commands apart from other processes, but not from each other
//!   ├ offline           namespaces only: the private loopback that all offline cells share
//!   │ └ cell            mounts or Landlock rules, no privileges, a seccomp filter
//!   └ cell with network
//! ```
//!
//! What neither mounts nor Landlock can decide, the filter passes to the [`broker`].

mod broker;
mod caller;
mod landlock;
mod namespaces;
mod seccomp;
mod sockets;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use broker::Broker;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use rustix::thread::{
    CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs,
};
use seccomp::Filter;
use serde::{Deserialize, Serialize};
use sockets::{Reach, Sockets};

use super::Backend;
use super::cells::{Cell, Confiner};
use crate::policy::layout::{Layout, Level};
use crate::process::keeper::Keeper;

/// Paths with their levels, each before those below it.
type Rules = Vec<(OsString, Level)>;

/// The devices that commands get. Disks and other people's terminals are not among them.
const DEVICES: [&str; 6] =
    ["/dev/full", "/dev/null", "/dev/random", "/dev/tty", "/dev/urandom", "/dev/zero"];

/// A step by which a keeper confines itself, and so all that it starts.
#[derive(Serialize, Deserialize)]
pub enum Restriction {
    EnterNamespaces,
    LeaveNetwork,
    Mount(Rules),
    SetApart,
    ScopeSignals,
    Landlock(Rules),
    /// Drop privileges and install the filter. Yields the descriptor for its broker.
    Seal(Filter),
    /// Fail unless creating this file is refused.
    ExpectRefusal(OsString),
}

impl Restriction {
    /// Runs in the keeper.
    pub fn apply(self) -> io::Result<Vec<OwnedFd>> {
        match self {
            Self::EnterNamespaces => namespaces::enter()
                .map_err(|error| io::Error::other(format!("this system forbids them: {error}")))?,
            Self::LeaveNetwork => namespaces::leave_network()?,
            Self::Mount(rules) => namespaces::mount_all(&rules)?,
            Self::SetApart => landlock::set_apart().map_err(io::Error::other)?,
            Self::ScopeSignals => landlock::scope_signals().map_err(io::Error::other)?,
            Self::Landlock(rules) => landlock::restrict(&rules).map_err(io::Error::other)?,
            Self::Seal(filter) => return drop_privileges().and_then(|()| filter.install()),
            Self::ExpectRefusal(path) if File::create(&path).is_ok() => {
                fs::remove_file(path)?;
                return Err(io::Error::other("a forbidden write went through"));
            }
            Self::ExpectRefusal(_) => {}
        }
        // A keeper holds a copy of the agent's memory, keys and all.
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        Ok(Vec::new())
    }
}

/// Root keeps its usual way with files and users, which the sandbox bounds, and loses the rest.
fn drop_privileges() -> io::Result<()> {
    type C = CapabilitySet;
    let usual = C::CHOWN
        | C::DAC_OVERRIDE
        | C::FOWNER
        | C::KILL
        | C::SETGID
        | C::SETUID
        | C::NET_BIND_SERVICE;
    let kept = capabilities(None)?.permitted & usual;
    set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: C::empty() },
    )?;
    Ok(set_no_new_privs(true)?)
}

#[derive(Debug)]
pub struct Linux {
    namespaces: bool,
    /// Whether seccomp can pass calls to a broker that can read their arguments.
    brokered: bool,
    sockets: Arc<Sockets>,
    root: Arc<Keeper>,
    base: Option<Arc<Keeper>>,
    offline: Option<Arc<Keeper>>,
}

impl Linux {
    pub fn prove(backend: Backend, root: &Arc<Keeper>, temp: &Path) -> io::Result<Self> {
        let mut linux = Self {
            namespaces: backend == Backend::Namespaces,
            brokered: caller::can_be_read(),
            sockets: Arc::new(Sockets::new(temp)),
            root: root.clone(),
            base: None,
            offline: None,
        };
        let nothing = Layout::default();
        // Only one broker can serve a process, and an outer sandbox may have taken the place.
        let cell = linux.confine(&nothing, false).or_else(|_| {
            linux.brokered = false;
            linux.confine(&nothing, false)
        })?;
        cell.keeper.restrict(Restriction::ExpectRefusal(temp.join("probe").into()))?;
        Ok(linux)
    }

    fn parent(&mut self, network: bool) -> io::Result<Arc<Keeper>> {
        let apart =
            if self.namespaces { Restriction::EnterNamespaces } else { Restriction::ScopeSignals };
        let base = kept(&mut self.base, &self.root, apart)?;
        match self.namespaces && !network {
            true => kept(&mut self.offline, &base, Restriction::LeaveNetwork),
            false => Ok(base),
        }
    }
}

/// The keeper in `slot`, which is forked from `parent` and restricted if it is not there.
fn kept(
    slot: &mut Option<Arc<Keeper>>,
    parent: &Arc<Keeper>,
    restriction: Restriction,
) -> io::Result<Arc<Keeper>> {
    if let Some(keeper) = slot.as_ref().filter(|keeper| keeper.is_alive()) {
        return Ok(keeper.clone());
    }
    let keeper = parent.fork()?;
    keeper.restrict(restriction)?;
    Ok(slot.insert(Arc::new(keeper)).clone())
}

impl Confiner for Linux {
    fn confine(&mut self, layout: &Layout, network: bool) -> io::Result<Cell> {
        let keeper = self.parent(network)?.fork()?;
        let mut layout = layout.clone();
        layout.set("/dev/shm", Level::Write);
        let mut listed: Vec<PathBuf> = Vec::new();
        keeper.restrict(match self.namespaces {
            true => Restriction::Mount(namespaces::plan(&layout)),
            false => Restriction::Landlock(landlock::plan(&layout, &mut listed)),
        })?;
        if self.namespaces && landlock::has_scopes() {
            keeper.restrict(Restriction::SetApart)?;
        }
        let reach = match (network, self.namespaces) {
            (true, _) => Reach::Host,
            (false, true) => Reach::PrivateLoopback,
            (false, false) => Reach::OwnServers,
        };
        let filter = Filter { brokered: self.brokered, reach, metadata: !self.namespaces };
        if let Some(calls) = keeper.restrict(Restriction::Seal(filter))?.pop() {
            Broker { calls, reach, layout, sockets: self.sockets.clone() }.start()?;
        }
        Ok(Cell { listed, ..Cell::of(Arc::new(keeper)) })
    }

    fn can_nest(&self) -> bool {
        self.namespaces
    }

    fn limits(&self) -> Vec<&'static str> {
        let landlock = !self.namespaces;
        let limits = [
            (landlock, "changes to git's hooks and config are taken back, not prevented"),
            (
                landlock,
                "all of /tmp can be written, or only $TMPDIR if the project or home is in /tmp",
            ),
            (
                landlock,
                "no file can be made directly in a folder with credentials below it, such as home",
            ),
            (landlock, "other processes, and the names of hidden files, can be seen"),
            (landlock, "pseudo-terminals cannot be opened, and UDP needs network access"),
            (
                landlock && landlock::abi() < 2,
                "files cannot be linked or renamed between folders (Linux 5.19 can)",
            ),
            (
                landlock && !landlock::has_scopes(),
                "commands can signal your other processes (Linux 6.12 stops this)",
            ),
            (
                !landlock && !landlock::has_scopes(),
                "a command can borrow a running job's access through /proc (Linux 6.12 stops this)",
            ),
            (!self.brokered, "calls cannot be inspected here, so commands get no Unix sockets"),
            (
                !self.brokered && landlock,
                "loopback needs network access, and modes of files outside can be changed",
            ),
            (
                self.brokered && !caller::can_lend(),
                "pidfd_getfd is forbidden here, so a program written to race the check could reach the host's sockets",
            ),
        ];
        limits.into_iter().filter_map(|(applies, limit)| applies.then_some(limit)).collect()
    }
}
