//! End-to-end tests: the built binary against a scripted model server.

#![allow(clippy::unwrap_used, reason = "a panic is how a test reports")]

mod acp;
mod approvals;
mod blocks;
mod commands;
mod compaction;
mod delegation;
mod faults;
mod fetch;
mod files;
mod front;
mod guards;
mod guidance;
mod hooks;
mod mcp;
mod models;
mod peers;
mod real_model;
mod rewind;
#[cfg(target_os = "linux")]
mod safety;
mod secrets;
mod sessions;
mod terminal;
mod trust;
mod undo;
mod wires;

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use trench_testkit::Project;

const TRENCH: &str = env!("CARGO_BIN_EXE_trench");

/// An empty scratch project with a home of its own.
fn project() -> Project {
    Project::new(TRENCH)
}

/// Starts a program whose output does not matter, with a pipe as its input.
fn converse(command: &mut Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Starts a program whose output does not matter, with no input.
fn start(command: &mut Command) -> Child {
    let mut child = converse(command);
    child.stdin = None;
    child
}

/// Sends `INT`, `TERM` or `KILL` to a child that has not been waited for.
fn signal(child: &Child, name: &str) {
    use rustix::process::{Pid, Signal, kill_process};
    let signal = match name {
        "INT" => Signal::INT,
        "TERM" => Signal::TERM,
        "KILL" => Signal::KILL,
        _ => panic!("no such signal: {name}"),
    };
    kill_process(Pid::from_child(child), signal).unwrap();
}

/// Waits until `condition` holds, and panics after a minute.
#[track_caller]
fn wait_for(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}
