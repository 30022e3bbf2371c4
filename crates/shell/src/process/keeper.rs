//! Keepers: small forked processes from which commands are started.
//!
//! A keeper serves one socket. It can fork another keeper, give up rights, or run a program.
//! Confinement is therefore built once and inherited by a plain `fork`. When its socket closes,
//! which the kernel does even after `kill -9` of the agent, a keeper ends everything below it.
//!
//! Keepers are forks and not a helper program, so that an embedder has nothing to install or call.
//! They take no lock that another thread of the agent could have held at the fork, except the
//! allocator's, which the C library makes safe across one.
#![expect(unsafe_code, reason = "fork and signal handlers have no safe form")]

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, WaitOptions, setsid, waitpid};

use super::wire::{self, Report, Request};
use super::{reaper, tree};
#[cfg(target_os = "linux")]
use crate::sandbox::linux::Restriction;

/// The variables that every command starts with.
pub type Environment = [(OsString, OsString)];

/// The agent's end of a keeper. Dropping it ends the keeper and everything below it.
#[derive(Debug)]
pub struct Keeper {
    socket: UnixStream,
    /// The keeper's own end. macOS may throw a socket away while only a message holds it.
    in_transit: Option<UnixStream>,
    parent: Option<Arc<Keeper>>,
}

impl Keeper {
    /// Forks the first keeper from the agent.
    pub fn start(env: &Environment) -> io::Result<Arc<Self>> {
        let (socket, theirs) = UnixStream::pair()?;
        let Some(child) = fork()? else {
            exit_after(|| {
                leave_the_agent(&theirs)?;
                serve(theirs, env)
            })
        };
        // Nobody else would collect the keeper once it ends.
        let collect = move || waitpid(Some(child), WaitOptions::empty());
        std::thread::Builder::new().stack_size(64 * 1024).spawn(collect)?;
        Ok(Arc::new(Self { socket, in_transit: None, parent: None }))
    }

    /// A new keeper below this one, with its restrictions.
    pub fn fork(self: &Arc<Self>) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        wire::send(&self.socket, &Request::Fork, &[theirs.as_fd()])?;
        let in_transit = cfg!(target_os = "macos").then_some(theirs);
        Ok(Self { socket, in_transit, parent: Some(self.clone()) })
    }

    /// Call once the keeper has been heard from. Only then does its socket tell of its end.
    pub fn has_answered(&mut self) {
        self.in_transit = None;
    }

    /// Has the keeper apply `restriction` to itself. Returns the descriptors that this made.
    #[cfg(target_os = "linux")]
    pub fn restrict(&self, restriction: Restriction) -> io::Result<Vec<std::os::fd::OwnedFd>> {
        wire::send(&self.socket, &Request::Restrict(restriction), &[])?;
        match wire::receive(&self.socket)? {
            (Report::Failed(why), _) => Err(io::Error::other(why)),
            (_, fds) => Ok(fds),
        }
    }

    /// Has the keeper remove `folder` when it ends.
    pub fn remove_at_end(&self, folder: &Path) -> io::Result<()> {
        wire::send(&self.socket, &Request::RemoveAtEnd(folder.into()), &[])
    }

    /// A command can kill the keepers that share its sandbox, as `kill -9 -1` does.
    pub fn is_alive(&self) -> bool {
        is_open(&self.socket) && self.parent.as_ref().is_none_or(|parent| parent.is_alive())
    }

    pub fn socket(&self) -> &UnixStream {
        &self.socket
    }
}

/// An idle keeper sends nothing, so anything to read is the end of its socket.
fn is_open(socket: &UnixStream) -> bool {
    !matches!(poll(&mut [PollFd::new(socket, PollFlags::IN)], Some(&Timespec::default())), Ok(1))
}

/// The whole life of a keeper.
fn serve(mut socket: UnixStream, env: &Environment) -> io::Result<()> {
    tree::adopt_orphans()?;
    let mut leftovers = None;
    while let Ok((request, mut fds)) = wire::receive(&socket) {
        match request {
            Request::Fork => match (fds.pop().map(UnixStream::from), fork()) {
                (Some(theirs), Ok(None)) => {
                    (socket, leftovers) = (theirs, None);
                    tree::adopt_orphans()?;
                }
                (Some(theirs), Err(error)) => {
                    let _ = wire::send(&theirs, &Report::Failed(error.to_string()), &[]);
                }
                (None, Ok(None)) => return Ok(()),
                _ => {}
            },
            #[cfg(target_os = "linux")]
            Request::Restrict(restriction) => match restriction.apply() {
                Ok(made) => {
                    let made: Vec<_> = made.iter().map(AsFd::as_fd).collect();
                    wire::send(&socket, &Report::Done, &made)?;
                }
                Err(error) => return wire::send(&socket, &Report::Failed(error.to_string()), &[]),
            },
            Request::RemoveAtEnd(folder) => leftovers = Some(folder),
            Request::Run(launch) => return reaper::run(&socket, launch, env, fds),
        }
    }
    tree::end(None, tree::has_children);
    leftovers.map_or(Ok(()), fs::remove_dir_all)
}

/// Returns the child's id in the parent, and nothing in the child.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the child runs only keeper code, which takes no inherited lock (see the module's
    // comment), and leaves through `exit_after` without returning into the agent's code.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// Ends a forked process after `work`, without the agent's destructors or exit handlers.
pub fn exit_after(work: impl FnOnce() -> io::Result<()>) -> ! {
    let succeeded = matches!(catch_unwind(AssertUnwindSafe(work)), Ok(Ok(())));
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(i32::from(!succeeded)) }
}

/// Lets go of the agent's terminal, signal handlers and open files.
fn leave_the_agent(socket: &UnixStream) -> io::Result<()> {
    extern "C" fn carry_on(_: libc::c_int) {}

    setsid()?;
    for signal in 1..32 {
        let handler = match signal {
            // The kernel then collects ended children by itself.
            libc::SIGCHLD => libc::SIG_IGN,
            // A keeper must outlive the agent to clear up. Unlike ignoring, a handler is not
            // passed on to commands.
            libc::SIGHUP | libc::SIGINT | libc::SIGTERM | libc::SIGPIPE => {
                carry_on as *const () as usize
            }
            _ => libc::SIG_DFL,
        };
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(signal, handler) };
    }
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    rustix::stdio::dup2_stderr(&null)?;
    drop(null);
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let open: Vec<RawFd> = fs::read_dir(folder)?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    for fd in open.into_iter().filter(|&fd| fd > 2 && fd != socket.as_raw_fd()) {
        // SAFETY: the values that own these descriptors are never used or dropped in this process.
        unsafe { libc::close(fd) };
    }
    // Under its own name a keeper is spared by `killall -9 trench`, and can clear up after it.
    #[cfg(target_os = "linux")]
    rustix::thread::set_name(c"keeper")?;
    Ok(())
}
