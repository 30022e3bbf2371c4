//! A thread of the agent that judges the system calls which a cell's filter passes to it.
//!
//! A caller's other threads can change an address after it was read. So the broker does not let a
//! `connect` go on: it makes the call itself, with its own copy of the address.
#![expect(unsafe_code, reason = "system calls that have no safe wrapper")]

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::thread;

use libc::{c_int, c_long, seccomp_notif};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};

use super::caller::{self, Caller, c_string};
use super::seccomp::SOCKET_KIND;
use super::sockets::{Address, Reach, Sockets};
use crate::policy::layout::{Layout, Level};

/// A call that changes a file in a way that Landlock does not see.
pub struct MetadataCall {
    pub number: c_long,
    /// Whether its first argument is a descriptor.
    descriptor: bool,
    /// Whether a path comes next.
    path: bool,
    links: Links,
}

enum Links {
    Followed,
    NotFollowed,
    /// Followed unless this argument says otherwise.
    ByFlags(usize),
}

const fn call(number: c_long, descriptor: bool, path: bool, links: Links) -> MetadataCall {
    MetadataCall { number, descriptor, path, links }
}

/// The same on every processor, though the C library does not name it on all.
const SYS_FCHMODAT2: c_long = 452;

pub const METADATA_CALLS: &[MetadataCall] = &[
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_chmod, false, true, Links::Followed),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_chown, false, true, Links::Followed),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_lchown, false, true, Links::NotFollowed),
    call(libc::SYS_fchmod, true, false, Links::NotFollowed),
    call(libc::SYS_fchmodat, true, true, Links::Followed),
    call(SYS_FCHMODAT2, true, true, Links::ByFlags(3)),
    call(libc::SYS_fchown, true, false, Links::NotFollowed),
    call(libc::SYS_fchownat, true, true, Links::ByFlags(4)),
    call(libc::SYS_removexattr, false, true, Links::Followed),
    call(libc::SYS_setxattr, false, true, Links::Followed),
    call(libc::SYS_truncate, false, true, Links::Followed),
    call(libc::SYS_utimensat, true, true, Links::ByFlags(3)),
];

enum Answer {
    /// The kernel makes the call as it stands.
    Proceed,
    /// The broker has made the call, which returns this.
    Done(i64),
    /// Another thread will answer.
    Later,
}

pub struct Broker {
    pub calls: OwnedFd,
    pub reach: Reach,
    pub layout: Layout,
    pub sockets: Arc<Sockets>,
}

impl Broker {
    /// Serves until the cell's last process has ended.
    pub fn start(self) -> io::Result<()> {
        let broker = Arc::new(self);
        let serve = move || {
            loop {
                let mut ready = [PollFd::new(&broker.calls, PollFlags::IN)];
                if retry_on_intr(|| poll(&mut ready, None)).is_err()
                    || !ready[0].revents().contains(PollFlags::IN)
                {
                    return;
                }
                // SAFETY: all zeros is a valid notification, and what the kernel asks for.
                let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
                if broker.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call).is_ok() {
                    broker.answer(call.id, broker.judge(&call));
                }
            }
        };
        thread::Builder::new().name("broker".into()).spawn(serve).map(drop)
    }

    fn judge(self: &Arc<Self>, call: &seccomp_notif) -> io::Result<Answer> {
        let caller = Caller::new(call.pid);
        let arguments = call.data.args;
        let fd = arguments[0] as c_int;
        let address = || caller.read(arguments[1], (arguments[2] as u32).min(128) as usize);
        match c_long::from(call.data.nr) {
            libc::SYS_socket => {
                self.loopback_socket(call.id, arguments.map(|value| value as c_int))
            }
            libc::SYS_connect => self.connect(call.id, &caller, fd, address()?),
            // A socket that was not noted cannot be called, so failures here need not stop the call.
            libc::SYS_listen => {
                let _ = caller.socket_number(fd).map(|number| self.sockets.note_socket(number));
                Ok(Answer::Proceed)
            }
            libc::SYS_bind => {
                let _ = match Address::parse(&address().unwrap_or_default()) {
                    Some(Address::Path(path)) => {
                        self.sockets.note_path(&caller, &self.layout, path)
                    }
                    _ => caller.socket_number(fd).map(|number| self.sockets.note_socket(number)),
                };
                Ok(Answer::Proceed)
            }
            number => match METADATA_CALLS.iter().find(|call| call.number == number) {
                Some(call) if self.is_outside(&caller, call, arguments).unwrap_or(false) => {
                    Err(Errno::ACCESS.into())
                }
                _ => Ok(Answer::Proceed),
            },
        }
    }

    /// Gives the caller a TCP socket that is tied to the loopback device for good, so that not
    /// even a server on all addresses is heard outside. UDP would reach the host's name server.
    fn loopback_socket(
        &self,
        id: u64,
        [family, kind, protocol, ..]: [c_int; 6],
    ) -> io::Result<Answer> {
        if kind & SOCKET_KIND != libc::SOCK_STREAM || ![0, libc::IPPROTO_TCP].contains(&protocol) {
            return Err(Errno::NETUNREACH.into());
        }
        let mut flags = SocketFlags::CLOEXEC;
        flags.set(SocketFlags::NONBLOCK, kind & libc::SOCK_NONBLOCK != 0);
        let socket =
            socket_with(AddressFamily::from_raw(family as _), SocketType::STREAM, flags, None)?;
        // SAFETY: the value is as long as the call is told.
        check(unsafe {
            libc::setsockopt(
                socket.as_raw_fd(),
                libc::SOL_SOCKET,
                libc::SO_BINDTODEVICE,
                c"lo".as_ptr().cast(),
                3,
            )
        })?;
        let (srcfd, newfd_flags) = (socket.as_raw_fd() as u32, (kind & libc::SOCK_CLOEXEC) as u32);
        let mut gift = libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
        Ok(Answer::Done(self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut gift)?.into()))
    }

    fn connect(
        self: &Arc<Self>,
        id: u64,
        caller: &Caller,
        fd: c_int,
        mut address: Vec<u8>,
    ) -> io::Result<Answer> {
        let mut socket_file = None;
        match (Address::parse(&address).ok_or(Errno::INVAL)?, self.reach) {
            (Address::Path(path), _) => {
                let (file, name) = self.sockets.open_own(caller, path)?;
                address = [&address[..2], name.as_os_str().as_bytes()].concat();
                socket_file = Some(file);
            }
            (_, Reach::PrivateLoopback)
            | (Address::Other, _)
            | (Address::Internet(..), Reach::Host) => {}
            (Address::Abstract(name), _) => self.sockets.check_abstract(caller, name)?,
            (Address::Internet(host, port), _) => self.sockets.check_port(caller, host, port)?,
        }
        if !caller::can_lend() {
            return Ok(Answer::Proceed);
        }
        let socket = caller.borrow(fd)?;
        // Had the caller ended meanwhile, its number might by now be another process's.
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { id })?;
        let waits = !fcntl_getfl(&socket)?.contains(OFlags::NONBLOCK);
        let connect = move || {
            // SAFETY: the address is as long as the call is told.
            let result = unsafe {
                libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as _)
            };
            let answer = check(result).map(|_| Answer::Done(0));
            drop(socket_file);
            answer
        };
        if !waits {
            return connect();
        }
        let broker = self.clone();
        thread::Builder::new().spawn(move || broker.answer(id, connect()))?;
        Ok(Answer::Later)
    }

    /// The kernel reads the path again afterwards, so this stops mistakes rather than attacks.
    fn is_outside(
        &self,
        caller: &Caller,
        call: &MetadataCall,
        arguments: [u64; 6],
    ) -> io::Result<bool> {
        let start = if call.descriptor { arguments[0] as c_int } else { libc::AT_FDCWD };
        let path = match arguments[usize::from(call.descriptor)] {
            address if call.path && address != 0 => {
                caller.read(address, libc::PATH_MAX as usize)?
            }
            _ => Vec::new(),
        };
        let follow = match call.links {
            Links::Followed => true,
            Links::NotFollowed => false,
            Links::ByFlags(index) => arguments[index] as c_int & libc::AT_SYMLINK_NOFOLLOW == 0,
        };
        let (_, real) = caller.open(&caller.absolute(start, c_string(&path))?, follow)?;
        Ok(self.layout.level(&real) != Level::Write)
    }

    fn answer(&self, id: u64, answer: io::Result<Answer>) {
        let mut response = libc::seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
        match answer {
            Ok(Answer::Proceed) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Ok(Answer::Done(value)) => response.val = value,
            Ok(Answer::Later) => return,
            Err(error) => response.error = -error.raw_os_error().unwrap_or(libc::EACCES),
        }
        // It fails only if the caller no longer waits.
        let _ = self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<c_int> {
        // SAFETY: every use above pairs a request with the type that it reads or fills.
        check(unsafe { libc::ioctl(self.calls.as_raw_fd(), request, std::ptr::from_mut(argument)) })
    }
}

fn check(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
