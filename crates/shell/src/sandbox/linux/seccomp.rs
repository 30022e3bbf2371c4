//! The seccomp filter of a cell: refuses ways round the sandbox, and passes calls to the broker.
#![expect(unsafe_code, reason = "the seccomp call has no safe wrapper that can return a listener")]

use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET};
use libc::{c_int, c_long, seccomp_data, sock_filter};
use serde::{Deserialize, Serialize};

use super::broker::METADATA_CALLS;
use super::sockets::Reach;

/// The kernel's number for this processor's calling convention.
const ARCHITECTURE: Option<u32> = match std::env::consts::ARCH.as_bytes() {
    b"x86_64" => Some(0xC000_003E),
    b"aarch64" => Some(0xC000_00B7),
    b"riscv64" => Some(0xC000_00F3),
    _ => None,
};
/// Calls of the x32 convention have numbers from here on.
const X32: u32 = 0x4000_0000;
const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const ASK: u32 = libc::SECCOMP_RET_USER_NOTIF;
const WHOLE: c_int = -1;
/// The part of a socket's type that holds no flags.
pub const SOCKET_KIND: c_int = 0xF;

#[derive(Serialize, Deserialize)]
pub struct Filter {
    /// Whether there is a broker. Without one, what it would have judged is refused.
    pub brokered: bool,
    pub reach: Reach,
    /// Whether changes of mode, owner and time need judging, as they do under Landlock.
    pub metadata: bool,
}

/// For a call whose arguments, each as `(index, mask, value)`, all match: this outcome.
type Rule = (c_long, Vec<(usize, c_int, c_int)>, u32);

fn refuse(errno: c_int) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

impl Filter {
    /// The first rule that matches decides. Other calls are allowed.
    fn rules(&self) -> Vec<Rule> {
        let denied = refuse(libc::EACCES);
        let family = |family| (0, WHOLE, family);
        let flag = |index| vec![(index, libc::MSG_FASTOPEN, libc::MSG_FASTOPEN)];
        let mut rules = vec![
            // It would make calls out of the filter's sight.
            (libc::SYS_io_uring_setup, vec![], refuse(libc::ENOSYS)),
            // The kernel's keyrings hold credentials.
            (libc::SYS_add_key, vec![], refuse(libc::ENOSYS)),
            (libc::SYS_keyctl, vec![], refuse(libc::ENOSYS)),
            (libc::SYS_request_key, vec![], refuse(libc::ENOSYS)),
            // These connect without `connect`.
            (libc::SYS_sendto, flag(3), refuse(libc::EOPNOTSUPP)),
            (libc::SYS_sendmsg, flag(2), refuse(libc::EOPNOTSUPP)),
            (libc::SYS_sendmmsg, flag(3), refuse(libc::EOPNOTSUPP)),
        ];
        // Unix datagrams can be sent to any address, also without `connect`.
        for kind in [libc::SOCK_STREAM, libc::SOCK_SEQPACKET] {
            let unix = vec![family(libc::AF_UNIX), (1, SOCKET_KIND, kind)];
            rules.push((libc::SYS_socketpair, unix.clone(), ALLOW));
            rules.extend(self.brokered.then_some((libc::SYS_socket, unix, ALLOW)));
        }
        let internet = match (self.reach, self.brokered) {
            (Reach::OwnServers, true) => ASK,
            (Reach::OwnServers, false) => denied,
            _ => ALLOW,
        };
        rules.extend([
            (libc::SYS_socket, vec![family(libc::AF_INET)], internet),
            (libc::SYS_socket, vec![family(libc::AF_INET6)], internet),
            (
                libc::SYS_socket,
                vec![family(libc::AF_NETLINK), (2, WHOLE, libc::NETLINK_ROUTE)],
                ALLOW,
            ),
            (libc::SYS_socket, vec![], denied),
            (libc::SYS_socketpair, vec![], denied),
        ]);
        if self.brokered {
            rules.extend([libc::SYS_bind, libc::SYS_connect].map(|call| (call, vec![], ASK)));
            rules.extend((self.reach == Reach::OwnServers).then_some((
                libc::SYS_listen,
                vec![],
                ASK,
            )));
            let metadata = METADATA_CALLS.iter().filter(|_| self.metadata);
            rules.extend(metadata.map(|call| (call.number, vec![], ASK)));
        }
        rules
    }

    fn compile(&self, architecture: u32) -> Vec<sock_filter> {
        let op = |code: u32, k: u32| sock_filter { code: code as u16, jt: 0, jf: 0, k };
        let load = |offset: usize| op(BPF_LD | BPF_ABS, offset as u32);
        let unless = |test, k, skip: usize| sock_filter { jf: skip as u8, ..op(BPF_JMP | test, k) };
        let number = load(offset_of!(seccomp_data, nr));
        let mut program = vec![
            load(offset_of!(seccomp_data, arch)),
            sock_filter { jt: 1, ..op(BPF_JMP | BPF_JEQ, architecture) },
            op(BPF_RET, libc::SECCOMP_RET_KILL_PROCESS),
            number,
            unless(BPF_JGE, X32, 1),
            op(BPF_RET, refuse(libc::ENOSYS)),
        ];
        for (call, arguments, outcome) in self.rules() {
            // Built from its end, so that each test knows how much to skip.
            let mut block = vec![op(BPF_RET, outcome)];
            for (index, mask, value) in arguments {
                block.push(unless(BPF_JEQ, value as u32, block.len()));
                block.push(op(BPF_ALU | BPF_AND, mask as u32));
                block.push(load(offset_of!(seccomp_data, args) + 8 * index));
            }
            block.extend([unless(BPF_JEQ, call as u32, block.len()), number]);
            program.extend(block.into_iter().rev());
        }
        program.push(op(BPF_RET, ALLOW));
        program
    }

    /// Installs the filter in this process, and returns the broker's descriptor if there is to be one.
    pub fn install(&self) -> io::Result<Vec<OwnedFd>> {
        let unknown = || io::Error::other("no seccomp filter is known for this processor");
        let mut program = self.compile(ARCHITECTURE.ok_or_else(unknown)?);
        let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
        let install = |flags: libc::c_ulong| {
            // SAFETY: `program` points at as many instructions as it says.
            match unsafe {
                libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
            } {
                -1 => Err(io::Error::last_os_error()),
                result => Ok(result as c_int),
            }
        };
        if !self.brokered {
            return install(0).map(|_| Vec::new());
        }
        // Since Linux 5.19 a signal need not restart a call that the broker has begun to make.
        let listen = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        let fd = install(listen | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
            .or_else(|_| install(listen))?;
        // SAFETY: the call returned a new descriptor, which nothing else owns.
        Ok(vec![unsafe { OwnedFd::from_raw_fd(fd) }])
    }
}
