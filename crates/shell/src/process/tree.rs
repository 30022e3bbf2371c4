//! Finding and ending all descendants of the current process.

use std::collections::HashMap;
use std::io;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, wait};

/// Long enough for git to remove its lock files, short enough not to be waited for.
const GRACE: Duration = Duration::from_millis(250);
/// A process of another user (`sudo`) cannot be ended, so the attempts must stop some time.
const PATIENCE: Duration = Duration::from_secs(10);

/// Makes this process the parent of its orphaned descendants, so that none can slip away.
pub fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid()))?;
    Ok(())
}

pub fn has_children() -> bool {
    wait(WaitOptions::NOHANG).is_ok()
}

/// Signals every descendant and the process `group`, until `any_left` says that they are gone.
pub fn end(group: Option<Pid>, mut any_left: impl FnMut() -> bool) {
    // A process may end by itself at any moment, so failures mean nothing.
    let signal_all = |signal| {
        let descendants = descendants();
        // On Linux the descendants include the group, whose number may since have been reused.
        if let Some(group) = group.filter(|_| !cfg!(target_os = "linux")) {
            let _ = kill_process_group(group, signal);
        }
        for pid in descendants {
            let _ = kill_process(pid, signal);
        }
    };
    if !any_left() {
        return;
    }
    signal_all(Signal::TERM);
    let start = Instant::now();
    while any_left() && start.elapsed() < PATIENCE {
        if start.elapsed() > GRACE {
            signal_all(Signal::KILL);
        }
        sleep(Duration::from_millis(2));
    }
}

fn descendants() -> Vec<Pid> {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for (pid, parent) in parents() {
        children.entry(parent).or_default().push(pid);
    }
    let mut found = Vec::new();
    let mut pending = vec![getpid().as_raw_pid()];
    while let Some(parent) = pending.pop() {
        let children = children.remove(&parent).unwrap_or_default();
        found.extend(children.iter().copied().filter_map(Pid::from_raw));
        pending.extend(children);
    }
    found
}

/// Every process, with its parent.
#[cfg(target_os = "linux")]
fn parents() -> impl Iterator<Item = (i32, i32)> {
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // "pid (name) state parent …", where the name may hold anything.
        let stat = String::from_utf8_lossy(&stat);
        Some((pid, stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?))
    })
}

/// Every process, with its parent.
#[cfg(not(target_os = "linux"))]
fn parents() -> impl Iterator<Item = (i32, i32)> {
    use std::io::Read;

    // Read from a pipe of our own: `output` also waits, which fails where children are collected
    // by the kernel.
    let mut table = String::new();
    if let Ok((mut reader, writer)) = io::pipe() {
        let arguments = ["-A", "-o", "pid=", "-o", "ppid="];
        let _ = std::process::Command::new("/bin/ps").args(arguments).stdout(writer).spawn();
        let _ = reader.read_to_string(&mut table);
    }
    let pair = |line: &str| {
        let mut numbers = line.split_whitespace().map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    };
    table.lines().filter_map(pair).collect::<Vec<_>>().into_iter()
}
