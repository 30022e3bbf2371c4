//! The terminal interface, through a terminal emulator.

mod approvals;
mod commands;
mod ending;
mod pictures;
mod prompt;
mod screen;
mod work;

use std::process::Command;

use trench_testkit::{Project, Server, Terminal, Turn, Wire, json};

/// What the empty prompt says while nothing is under way.
const IDLE: &str = "Describe a task";
const ESC: &str = "\x1b";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";

/// Trench at its prompt, in 80 columns and 24 rows.
fn open(project: &Project, server: &Server, args: &[&str]) -> Terminal {
    open_sized(project.command(server, Wire::Messages).args(args), 80, 24)
}

fn open_sized(command: &mut Command, columns: u16, rows: u16) -> Terminal {
    let terminal = Terminal::start(command, columns, rows);
    terminal.wait_for(IDLE);
    terminal
}

/// Sends `line`, and waits until `answer` is shown and the work is over.
#[track_caller]
fn say(terminal: &Terminal, line: &str, answer: &str) {
    terminal.enter(line).wait_for(answer).wait_for(IDLE);
}

/// `sh` running `script`, in which `$0` is what `trench` would start.
fn in_shell(project: &Project, trench: &Command, script: &str) -> Command {
    let mut shell = project.program("sh");
    shell.envs(trench.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.args(["-m", "-c", script]).arg(trench.get_program());
    shell
}

fn run(command: &str) -> Turn {
    Turn::call("run_command", json!({"command": command}))
}

/// A command that says `waiting…` and goes on until the file `go` exists.
fn run_until_go() -> Turn {
    run("printf 'waiting%s\\n' …; until [ -e go ]; do sleep 0.02; done")
}

fn write(path: &str, content: &str) -> Turn {
    Turn::call("write_file", json!({"path": path, "content": content}))
}

fn written(terminal: &Terminal) -> String {
    String::from_utf8_lossy(&terminal.output()).into_owned()
}
