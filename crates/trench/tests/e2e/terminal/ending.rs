//! However Trench ends or stops, the terminal is left as it was found.

use rustix::process::Signal;
use trench_testkit::{Server, Terminal, Turn, Wire};

use super::{IDLE, in_shell, open, run_until_go, say, written};
use crate::project;

#[test]
fn leaving_keeps_the_transcript_and_says_how_to_go_on() {
    for keys in ["\x03", "\x04", "exit\r"] {
        let (project, server) = (project(), Server::start([Turn::text("Done.")]));
        let mut terminal = open(&project, &server, &[]);
        say(&terminal, "Go.", "Done.");
        assert!(!terminal.is_restored());
        terminal.send(keys);
        assert_eq!(terminal.finish(), Some(0));
        let text = terminal.text();
        assert!(text.contains("Done.") && text.contains("trench --resume") && !text.contains(IDLE));
        assert!(terminal.is_restored());
    }
}

#[test]
fn a_signal_during_a_command_restores_the_terminal() {
    for signal in [Signal::TERM, Signal::HUP, Signal::QUIT] {
        let (project, server) = (project(), Server::start([run_until_go()]));
        let mut terminal = open(&project, &server, &[]);
        terminal.enter("Go.").wait_for("waiting…").signal(signal);
        assert_eq!(terminal.finish(), Some(130), "{signal:?}");
        assert!(terminal.is_restored());
    }
}

#[test]
fn an_error_at_the_start_restores_the_terminal_and_asks_it_nothing() {
    let (project, server) = (project(), Server::start([]));
    let mut trench = project.command(&server, Wire::Messages);
    let mut terminal = Terminal::start(trench.args(["--add-dir", "missing"]), 80, 24);
    assert_eq!(terminal.finish(), Some(2));
    assert!(terminal.is_restored() && terminal.text().contains("missing is not a folder"));
    assert!(!written(&terminal).contains("\x1b[c"));
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_until_fg() {
    let (project, server) = (project(), Server::start([Turn::text("Done.")]));
    let trench = project.command(&server, Wire::Messages);
    let script = "\"$0\"; echo In the shell.; read -r _; fg";
    let terminal = Terminal::start(&mut in_shell(&project, &trench, script), 80, 24);
    terminal.wait_for(IDLE).send("Draft\x1a").wait_for("In the shell.");
    assert!(terminal.is_restored());
    terminal.enter("").wait_for("› Draft");
    say(&terminal, "", "Done.");
}

#[test]
fn plain_draws_nothing() {
    let (project, server) = (project(), Server::start([Turn::text("Done.")]));
    let mut trench = project.command(&server, Wire::Messages);
    let terminal = Terminal::start(trench.arg("--plain"), 80, 24);
    terminal.wait_for("> ").enter("Go.").wait_for("Done.");
    assert!(terminal.is_restored() && !written(&terminal).contains("\x1b[?"));
}
