//! A confined thread that waits in a system call, as the broker sees it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::{Mode, OFlags, ResolveFlags, open, openat2};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};

/// Whether a process may read its descendants' memory, which Yama can forbid.
pub fn can_be_read() -> bool {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    !matches!(scope.trim(), "2" | "3")
}

/// Whether descriptors can be borrowed, which Docker's default profile forbids.
pub fn can_lend() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    let attempt = || {
        let this = pidfd_open(getpid(), PidfdFlags::empty())?;
        pidfd_getfd(&this, this.as_raw_fd(), PidfdGetfdFlags::empty())
    };
    *ANSWER.get_or_init(|| attempt().is_ok())
}

pub struct Caller {
    /// Its folder in `/proc`.
    folder: PathBuf,
}

impl Caller {
    pub fn new(thread: u32) -> Self {
        Self { folder: format!("/proc/{thread}").into() }
    }

    /// Up to `length` bytes of its memory.
    pub fn read(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let got = File::open(self.folder.join("mem"))?.read_at(&mut bytes, address)?;
        bytes.truncate(got);
        Ok(bytes)
    }

    /// A copy of one of its descriptors.
    pub fn borrow(&self, fd: i32) -> io::Result<OwnedFd> {
        let status = fs::read(self.folder.join("status"))?;
        let status = String::from_utf8_lossy(&status);
        let group = status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok());
        let process = group.and_then(Pid::from_raw).ok_or(io::ErrorKind::NotFound)?;
        Ok(pidfd_getfd(pidfd_open(process, PidfdFlags::empty())?, fd, PidfdGetfdFlags::empty())?)
    }

    /// The number by which the kernel's tables know one of its sockets.
    pub fn socket_number(&self, fd: i32) -> io::Result<u64> {
        Ok(self.folder.join(format!("fd/{fd}")).metadata()?.ino())
    }

    /// One of the kernel's tables for its network, a row a line.
    pub fn network_table(&self, name: &str) -> String {
        let table = fs::read(self.folder.join("net").join(name)).unwrap_or_default();
        String::from_utf8_lossy(&table).into_owned()
    }

    /// `path` made absolute as it would be from the descriptor `start`, or the working folder.
    pub fn absolute(&self, start: i32, path: &[u8]) -> io::Result<PathBuf> {
        let path = Path::new(OsStr::from_bytes(path));
        // Long socket paths, and changes that must not follow a link, go by these names.
        if let Ok(rest) =
            path.strip_prefix("/proc/self/fd").or_else(|_| path.strip_prefix("/dev/fd"))
        {
            let mut parts = rest.iter();
            let opened =
                self.folder.join("fd").join(parts.next().unwrap_or_default()).read_link()?;
            return Ok(opened.iter().chain(parts).collect());
        }
        let start = match start {
            _ if path.is_absolute() => return Ok(path.to_owned()),
            libc::AT_FDCWD => self.folder.join("cwd"),
            fd => self.folder.join(format!("fd/{fd}")),
        };
        Ok(start.read_link()?.iter().chain(path).collect())
    }

    /// The file that the absolute `path` names in its view, and that file's real path.
    pub fn open(&self, path: &Path, follow: bool) -> io::Result<(File, PathBuf)> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let root = open(self.folder.join("root"), flags, Mode::empty())?;
        let flags = if follow { flags } else { flags | OFlags::NOFOLLOW };
        // A rename anywhere can make the kernel give up on a path with `..` in it.
        let file = loop {
            match openat2(&root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT) {
                Err(rustix::io::Errno::AGAIN) => {}
                opened => break File::from(opened?),
            }
        };
        let real = by_descriptor(&file).read_link()?;
        Ok((file, real))
    }
}

/// A name for the open `file` that no rename or link can redirect.
pub fn by_descriptor(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// `bytes` up to the first NUL.
pub fn c_string(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}
