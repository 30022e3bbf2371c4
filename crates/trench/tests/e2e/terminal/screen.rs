//! Scrollback, resizing, copying, and text that must stay text.

use std::time::Duration;

use trench_testkit::{Server, Terminal, Turn, Wire};

use super::{IDLE, in_shell, open, run, say, write, written};
use crate::project;

#[test]
fn a_long_stream_and_a_resize_leave_each_line_in_the_scrollback_once() {
    let project = project();
    let reply: String = (0..500).map(|n| format!("<{n}> {}\n", "word ".repeat(14))).collect();
    let server = Server::start([Turn::text(reply + "The end.").paced(Duration::from_millis(15))]);
    let trench = project.command(&server, Wire::Messages);
    let script = "i=0; while [ $i -lt 40 ]; do echo \"earlier $i.\"; i=$((i+1)); done; exec \"$0\"";
    let terminal = Terminal::start(&mut in_shell(&project, &trench, script), 120, 24);
    terminal.wait_for(IDLE).enter("Go.").wait_for("word");
    terminal.resize(50, 24);
    terminal.wait_for("The end.").wait_for(IDLE);

    let text = terminal.text();
    let earlier = (0..40).map(|n| format!("earlier {n}."));
    for line in earlier.chain((0..500).map(|n| format!("<{n}>"))).chain([IDLE.to_owned()]) {
        assert_eq!(text.matches(&line).count(), 1, "{line} in\n{text}");
    }
    assert!(!text.contains("esc to interrupt"), "{text}");

    // Every erasure is inside a synchronised update, and none is of the screen or the scrollback.
    let output = written(&terminal);
    for between in output.split("\x1b[?2026l").filter_map(|it| it.split("\x1b[?2026h").next()) {
        assert!(!between.contains("\x1b[2K") && !between.contains("\x1b[J"), "{between:?}");
    }
    assert!(["\x1b[2J", "\x1b[3J", "\x1b[?1049h"].iter().all(|code| !output.contains(code)));
}

#[test]
fn a_long_command_is_copied_as_one_line() {
    let [block, inline, called] =
        ["block", "inline", "called"].map(|name| format!("true {name}{}", " --flag".repeat(28)));
    let reply = format!("1. Run:\n   ```sh\n   {block}\n   ```\n\nOr `{inline}`\n\nDone.");
    let server = Server::start([run(&called), Turn::text(reply)]);
    let project = project();
    let terminal = open(&project, &server, &[]);
    say(&terminal, "Go.", "Done.");

    let text = terminal.text();
    for line in [block, inline, format!("$ {called}")] {
        assert!(line.len() > 200 && text.lines().any(|it| it == line), "{line} in\n{text}");
    }
}

#[test]
fn escape_codes_are_shown_and_never_sent() {
    let code = "\x1b]0;owned\x07\x1b[41m\u{9b}2J";
    let server = Server::start([
        write(&format!("a{code}"), code),
        run(&format!("cat a*; echo '{code}'")),
        Turn::reasoning(code)
            .and_text(format!("{code} `{code}`\n```\n{code}\n```\n|{code}|\n\nDone.")),
    ]);
    let project = project();
    let terminal = open(&project, &server, &["--mode", "ask"]);
    terminal.paste(code).wait_for("owned").enter("").wait_for("this file?").send("y");
    terminal.wait_for("this command?").send("y").wait_for("Done.").wait_for(IDLE);
    terminal.send("\x0f");
    say(&terminal, "/diff", "new file");

    let output = written(&terminal);
    assert!(["\x1b]", "\x1b[41m", "\u{9b}"].iter().all(|code| !output.contains(code)));
    assert!(terminal.text().contains(r"echo '␛]0;owned␇␛[41m\u{9b}2J'"), "{}", terminal.text());
}

#[test]
fn nothing_is_drawn_at_rest() {
    let (project, server) = (project(), Server::start([run("true"), Turn::text("Done.")]));
    let terminal = open(&project, &server, &[]);
    say(&terminal, "Go.", "Done.");
    terminal.send("zq").wait_for("› zq");
    let updates = || written(&terminal).matches("\x1b[?2026h").count();
    let before = updates();
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(updates(), before);
}

#[test]
fn a_tiny_window_does_no_harm() {
    let reply = "# Title\n- 日本語 item\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\nDone.";
    let (project, server) = (project(), Server::start([write("a", "b\n"), Turn::text(reply)]));
    let terminal = open(&project, &server, &[]);
    terminal.resize(4, 2);
    terminal.enter("Go.");
    server.request(1);
    terminal.resize(80, 24);
    terminal.wait_for(IDLE);
    say(&terminal, "/cost", "tokens out");
}

#[test]
fn no_color_leaves_out_colours() {
    let (project, server) = (project(), Server::start([write("a", "b\n"), Turn::text("Done.")]));
    let terminal =
        super::open_sized(project.command(&server, Wire::Messages).env("NO_COLOR", "1"), 80, 24);
    say(&terminal, "Go.", "Done.");
    assert!(["31m", "32m", "35m", "36m"].iter().all(|code| !written(&terminal).contains(code)));
}
