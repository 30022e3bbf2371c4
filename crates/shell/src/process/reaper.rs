//! The last role of a keeper: parent of one command, and of every orphan that the command leaves.
#![expect(unsafe_code, reason = "signal handlers have no safe form")]

use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, WaitOptions, test_kill_process_group, wait};

use super::keeper::Environment;
use super::tree;
use super::wire::{self, Launch, Report};

/// Where orphans cannot be adopted, their end sends no signal and has to be looked for.
const RECHECK: Option<Timespec> =
    if cfg!(target_os = "linux") { None } else { Some(Timespec { tv_sec: 1, tv_nsec: 0 }) };

/// Runs `launch`, reports its exit, and returns once its tree has ended or has been ended.
pub fn run(
    socket: &UnixStream,
    launch: Launch,
    env: &Environment,
    fds: Vec<OwnedFd>,
) -> io::Result<()> {
    let mut child_signals = child_signals()?;
    let first = match start(&launch, env, fds) {
        Ok(first) => first,
        Err(error) => {
            let cwd = Path::new(&launch.cwd);
            let culprit = launch.argv.first().filter(|_| cwd.is_dir()).map_or(cwd, Path::new);
            let why = format!("{}: {error}", culprit.display());
            return wire::send(socket, &Report::Failed(why), &[]);
        }
    };
    // If the agent is gone, the loop below finds out.
    let _ = wire::send(socket, &Report::Done, &[]);
    while collect(socket, first) {
        let mut events =
            [PollFd::new(socket, PollFlags::IN), PollFd::new(&child_signals, PollFlags::IN)];
        let _ = poll(&mut events, RECHECK.as_ref());
        if !events[0].revents().is_empty() {
            tree::end(Some(first), || collect(socket, first));
            break;
        }
        let _ = child_signals.read(&mut [0; 256]);
    }
    Ok(())
}

fn start(launch: &Launch, env: &Environment, fds: Vec<OwnedFd>) -> io::Result<Pid> {
    let (program, arguments) = launch.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut fds = fds.into_iter();
    let mut next = || fds.next().map_or_else(Stdio::null, Stdio::from);
    let child = Command::new(program)
        .args(arguments)
        .current_dir(&launch.cwd)
        .env_clear()
        .envs(env.iter().chain(&launch.env).map(|(name, value)| (name, value)))
        .stdout(next())
        .stderr(next())
        .stdin(next())
        .process_group(0)
        .spawn()?;
    Ok(Pid::from_child(&child))
}

/// Collects ended children, reports on `first` if it is among them, and says whether any are left.
fn collect(socket: &UnixStream, first: Pid) -> bool {
    let mut status = None;
    let survivors = loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, ended))) if pid == first => status = Some(ended),
            Ok(Some(_)) => {}
            Ok(None) => break true,
            Err(_) => break RECHECK.is_some() && test_kill_process_group(first).is_ok(),
        }
    };
    if let Some(status) = status {
        let signal = status.terminating_signal();
        let code = status.exit_status().unwrap_or(128 + signal.unwrap_or(0));
        let _ = wire::send(socket, &Report::Exited { code, signal, survivors }, &[]);
    }
    survivors
}

/// A socket that becomes readable whenever a child ends.
fn child_signals() -> io::Result<UnixStream> {
    static WRITER: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn wake(_: libc::c_int) {
        // SAFETY: `write` may be called from a signal handler, and the buffer holds one byte.
        unsafe { libc::write(WRITER.load(Ordering::Relaxed), [0u8].as_ptr().cast(), 1) };
    }

    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    writer.set_nonblocking(true)?;
    WRITER.store(writer.as_raw_fd(), Ordering::Relaxed);
    std::mem::forget(writer);
    // SAFETY: the handler makes one call, which is safe in a handler.
    unsafe { libc::signal(libc::SIGCHLD, wake as *const () as usize) };
    Ok(reader)
}
