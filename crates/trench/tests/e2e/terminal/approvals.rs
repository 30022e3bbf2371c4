//! Questions, and what can and cannot answer them.

use trench_testkit::{Server, Turn, json};

use super::{DOWN, ESC, IDLE, open, run, run_until_go, say, write};
use crate::project;

const CHOICES: &str = "say what to do instead";

#[test]
fn keys_typed_before_a_question_do_not_answer_it() {
    let turns = [run_until_go(), write("a", "new\n"), Turn::text("Done.")];
    let (project, server) = (project(), Server::start(turns));
    let terminal = open(&project, &server, &["--mode", "ask"]);
    // The first key answers the question that is shown; the rest come before the next one.
    terminal.enter("Go.").wait_for(CHOICES).send("yyay").wait_for("waiting…");
    project.write("go", "");
    terminal.wait_for("this file?").wait_for("Your message waits: yay");
    assert!(!project.path("a").exists());
    terminal.send(ESC).wait_for("■ Interrupted.").wait_for("› yay");
}

#[test]
fn a_sentence_typed_at_a_question_refuses_with_that_comment() {
    let (project, server) = (project(), Server::start([run("touch a"), Turn::text("Done.")]));
    let terminal = open(&project, &server, &["--mode", "ask"]);
    terminal.enter("Go.").wait_for(CHOICES).enter("");
    terminal.send("use yarn anyway").wait_for("› use yarn anyway");
    say(&terminal, "", "Done.");
    assert!(server.request(1).results()[0].text.contains("use yarn anyway"));
    assert!(!project.path("a").exists());
}

#[test]
fn n_refuses_and_esc_stops() {
    let (project, server) = (project(), Server::start([run("touch a"), run("touch b")]));
    let terminal = open(&project, &server, &["--mode", "ask"]);
    terminal.enter("Go.").wait_for("  touch a").send("n");
    terminal.wait_for("  touch b").send(ESC).wait_for("■ Interrupted.").wait_for(IDLE);
    assert!(!project.path("a").exists() && !project.path("b").exists());
}

#[test]
fn always_is_asked_once() {
    let online = |command| {
        Turn::call(
            "run_command",
            json!({"command": command, "access": "network", "reason": "Why."}),
        )
    };
    let turns = [online("git init one"), online("git init two"), Turn::text("Done.")];
    let (project, server) = (project(), Server::start(turns));
    let terminal = open(&project, &server, &[]);
    terminal.enter("Go.").wait_for("Reason: Why.").wait_for("always run `git init`").send("a");
    terminal.wait_for("Done.");
    assert!(project.path("two").exists());
}

#[test]
fn a_command_taller_than_the_screen_is_printed_whole_and_says_so() {
    let script = format!("touch hidden{}true", "\n".repeat(60));
    let (project, server) = (project(), Server::start([run(&script)]));
    let terminal = open(&project, &server, &["--mode", "ask"]);
    terminal.enter("Go.").wait_for("62 rows: scroll up to read all");
    assert!(terminal.text().contains(&script));
}

#[test]
fn a_project_is_trusted_only_by_a_deliberate_yes() {
    let (project, server) = (project(), Server::start([Turn::text("Done.")]));
    project.write(".trench/config.toml", "[[hooks]]\nevent = 'prompt'\ncommand = 'touch hooked'");
    let terminal = open(&project, &server, &[]);
    terminal.wait_for("/trust").enter("/trust").wait_for("touch hooked").wait_for("Trust this?");
    say(&terminal, "", "Nothing was trusted.");
    terminal.enter("/trust").wait_for("Trust this?").send(DOWN).wait_for("▸ Yes");
    say(&terminal, "", "Trusted, and in use");
    say(&terminal, "Go.", "Done.");
    assert!(project.path("hooked").exists());
}
