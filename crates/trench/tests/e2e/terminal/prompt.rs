//! Typing, pasting, history and mentions.

use trench_testkit::{Server, Turn, Wire};

use super::{IDLE, UP, open, open_sized, say};
use crate::project;

fn done() -> Server {
    Server::start([Turn::text("Done."), Turn::text("Again.")])
}

#[test]
fn a_large_paste_is_one_editable_insertion_and_is_not_sent() {
    let (project, server) = (project(), done());
    let terminal = open(&project, &server, &[]);
    let paste: String = (0..200).map(|n| format!("line {n}\n")).collect();
    terminal.send("See ").wait_for("› See").paste(&paste).wait_for("See [pasted 200 lines]");
    terminal.send("\t").wait_for("line 199").send("\x7f!").wait_for("line 199!");
    assert!(server.requests().is_empty());
    say(&terminal, "", "Done.");
    assert!(server.request(0).prompt().contains(&format!("See {}!", paste.trim_end())));
}

#[test]
fn a_paste_that_the_terminal_does_not_mark_is_not_sent_either() {
    let (project, server) = (project(), done());
    let terminal = open(&project, &server, &[]);
    terminal.send("one\rtwo\r").wait_for("› one\n  two");
    assert!(server.requests().is_empty());
}

#[test]
fn the_real_cursor_is_at_the_caret_among_wide_characters() {
    let (project, server) = (project(), done());
    let terminal = open(&project, &server, &[]);
    let caret_is_on = |text: &str, expected: u16| {
        terminal.wait_until(|screen| {
            let (row, column) = screen.cursor_position();
            let under = screen.cell(row, column).unwrap().contents();
            !screen.hide_cursor() && column == expected && under == text
        });
    };
    terminal.send("日本e\u{301}語");
    caret_is_on("", 9);
    terminal.send("\x1b[D\x1b[D");
    caret_is_on("e\u{301}", 6);
    terminal.send(&"字".repeat(38));
    caret_is_on("e\u{301}", 6);
    terminal.wait_for("  字字e\u{301}語");
}

#[test]
fn history_lasts_and_can_be_searched() {
    let (project, server) = (project(), done());
    let terminal = open(&project, &server, &[]);
    say(&terminal, "first\x0athing", "Done.");
    say(&terminal, "second", "Again.");
    drop(terminal);

    let terminal = open(&project, &server, &[]);
    terminal.send(UP).wait_for("› second").send("\x03").wait_for(IDLE);
    terminal.send("\x12fth").wait_for("▸ first⏎thing").enter("").wait_for("› first\n  thing");
}

#[test]
fn a_prompt_from_the_command_line_is_in_the_history() {
    let (project, server) = (project(), done());
    let terminal = open(&project, &server, &["given at the start"]);
    terminal.wait_for("Done.").wait_for(IDLE);
    terminal.send(UP).enter(", and again").wait_for("Again.");
    assert!(server.request(1).prompt().contains("given at the start, and again"));
}

#[test]
fn the_prompt_goes_to_the_editor_and_back() {
    let (project, server) = (project(), done());
    project.write("edit.sh", "stty -a | grep -q ' icanon' && echo ', edited' >> \"$1\"");
    let mut trench = project.command(&server, Wire::Messages);
    let terminal = open_sized(trench.env("EDITOR", "sh edit.sh"), 80, 24);
    terminal.send("Draft\x07").wait_for("› Draft, edited");
    say(&terminal, "", "Done.");
    assert!(server.request(0).prompt().contains("Draft, edited"));
}

#[test]
fn a_mention_is_completed_and_its_file_goes_along_without_secrets() {
    let (project, server) = (project(), done());
    project.write("src/my notes.txt", "blue whale").write(".env", "TOKEN=hunter2hunter2hunter2\n");
    let terminal = open(&project, &server, &[]);
    terminal.send("Read @.env and @mynot").wait_for("▸ src/my notes.txt").send("\t");
    terminal.wait_for("@\"src/my notes.txt\"");
    say(&terminal, "", "Done.");
    let sent = server.request(0).user_text();
    assert!(sent.contains("blue whale") && sent.contains("TOKEN=") && !sent.contains("hunter2"));
}

#[test]
fn a_dropped_image_is_attached() {
    let (project, server) = (project(), done());
    let dot =
        b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    project.write("a dot.gif", dot);
    let terminal = open(&project, &server, &[]);
    terminal.paste(&format!("'{}'", project.path("a dot.gif").display())).wait_for("@\"");
    say(&terminal, "What is it?", "Done.");
    assert!(server.request(0).body().contains(r#""type":"image""#));
}

#[test]
fn the_model_hears_of_a_command_that_the_person_ran() {
    let (project, server) = (project(), done());
    let terminal = open(&project, &server, &[]);
    say(&terminal, "!echo $((6 * 7)) apples", "42 apples");
    say(&terminal, "Why?", "Done.");
    assert!(server.request(0).user_text().contains("42 apples"));
}

#[test]
fn a_mistyped_command_is_not_paid_for() {
    let (project, server) = (project(), done());
    let terminal = open(&project, &server, &[]);
    terminal.enter("/zzz now").wait_for("There is no command /zzz").wait_for("› /zzz now");
    assert!(server.requests().is_empty());
}

#[test]
fn every_way_to_a_new_line_works() {
    let (project, server) = (project(), done());
    let terminal = open(&project, &server, &[]);
    // The terminal says that it has the keyboard protocol, and then sends Shift-Enter in it.
    terminal.send("\x1b[?0ua\x1b[13;2ub\x1b\rc\nd\\\re").wait_for("› a\n  b\n  c\n  d\n  e");
    assert!(super::written(&terminal).contains("\x1b[=1u") && server.requests().is_empty());
}
