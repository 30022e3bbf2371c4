//! The `/` commands, and the first run.

use std::os::unix::fs::PermissionsExt;

use trench_testkit::{KEY, Server, Terminal, Turn, Wire, json};

use super::{ESC, IDLE, open, say, write, written};
use crate::project;

#[test]
fn changes_are_shown_undone_redone_and_rewound() {
    let turns =
        [write("a", "first\n"), Turn::text("One."), write("b", "second\n"), Turn::text("Two.")];
    let server = Server::start(turns.into_iter().chain([Turn::text("Three.")]));
    let project = project();
    let terminal = open(&project, &server, &[]);
    say(&terminal, "/diff", "· No changes");
    say(&terminal, "Make alpha.", "One.");
    say(&terminal, "Make beta.", "Two.");
    say(&terminal, "/diff", "new file");
    say(&terminal, "/undo", "Undid");
    assert!(project.path("a").exists() && !project.path("b").exists());
    say(&terminal, "/redo", "Redid");
    assert_eq!(project.read("b"), "second\n");

    terminal.enter("/rewind").wait_for("Go back to before").send("beta").wait_for("› beta");
    terminal.enter("").wait_for("What goes back?").enter("").wait_for("has forgotten");
    assert!(project.path("a").exists() && !project.path("b").exists());
    say(&terminal, " Or not.", "Three.");
    assert_eq!(server.request(4).user_text().matches("Make beta.").count(), 1);
    assert!(server.request(4).prompt().contains("Make beta. Or not."));
}

#[test]
fn sessions_are_begun_resumed_and_exported() {
    let (project, server) = (project(), Server::start(["One.", "Two.", "Three."].map(Turn::text)));
    let terminal = open(&project, &server, &[]);
    say(&terminal, "About apples.", "One.");
    say(&terminal, "/new", "new session");
    say(&terminal, "About pears.", "Two.");
    assert!(!server.request(1).user_text().contains("apples"));
    terminal.enter("/resume").wait_for("▸ About apples.");
    say(&terminal, "", "Resumed session");
    say(&terminal, "More.", "Three.");
    assert!(server.request(2).extends(&server.request(0)));
    say(&terminal, "/export talk.md", "Wrote talk.md");
    assert!(project.read("talk.md").contains("Three."));
    say(&terminal, "/export talk.md", "Cannot create talk.md");
    say(&terminal, "/fork", "This is a copy");
}

#[test]
fn the_model_and_the_mode_are_picked() {
    let (project, server) = (project(), Server::start([Turn::text("Done.")]));
    let terminal = open(&project, &server, &[]);
    terminal
        .enter("/model")
        .wait_for("Choose a model")
        .send("sonnet")
        .wait_for("▸ anthropic/claude-sonnet");
    say(&terminal, "", "Using anthropic/claude-sonnet");
    terminal.enter("/mode").wait_for("Choose a mode\n").send("ask").wait_for("▸ ask");
    say(&terminal, "", "ask · anthropic/claude-sonnet");
    say(&terminal, "/init", "Done.");
    assert!(server.request(0).model().contains("sonnet"));
    assert!(server.request(0).prompt().contains("AGENTS.md"));
}

#[test]
fn jobs_the_context_and_the_last_answer_are_at_hand() {
    let job = Turn::call("run_command", json!({"command": "sleep 600", "background": true}));
    let answer = format!("{}\n```\nls\n```\nDone.", "Many words. ".repeat(900));
    let server = Server::start([job, Turn::text(answer), Turn::text("Notes.")]);
    let project = project();
    let terminal = open(&project, &server, &[]);
    say(&terminal, "Go.", "1 job");
    say(&terminal, "/jobs", "1 running $ sleep 600");
    say(&terminal, "/jobs stop 1", "1 stopped");
    say(&terminal, "/copy code", "clipboard");
    assert!(written(&terminal).contains("\x1b]52;c;bHM=\x07"));
    say(&terminal, "/context", "━");
    say(&terminal, "/compact the words", "Compacted the conversation");
    assert!(server.request(2).prompt().contains("the words"));
    say(&terminal, "/help", "ctrl-r");
}

#[test]
fn a_command_file_is_offered_and_expanded() {
    let (project, server) = (project(), Server::start([Turn::text("Done.")]));
    project.write(".claude/commands/greet.md", "Say hello to $ARGUMENTS.");
    let terminal = open(&project, &server, &[]);
    terminal.send("/gree").wait_for("▸ /greet").send("\t");
    say(&terminal, "everyone", "Done.");
    assert!(server.request(0).prompt().contains("Say hello to everyone."));
}

#[test]
fn the_first_run_takes_a_key_and_stores_it_for_the_owner_alone() {
    let (project, server) = (project(), Server::start([Turn::text("Done.")]));
    let mut trench = project.trench();
    let terminal =
        Terminal::start(trench.env("ANTHROPIC_BASE_URL", server.base_url(Wire::Messages)), 80, 24);
    terminal
        .wait_for("No model is set up")
        .send("anthropic")
        .wait_for("▸ Paste a key for anthropic");
    terminal.enter("").wait_for("Paste your anthropic").paste(&format!("{KEY}\n")).wait_for("•••");
    say(&terminal, "", "for you alone");
    say(&terminal, "Go.", "Done.");
    assert_eq!(server.request(0).header("x-api-key"), Some(KEY));
    assert!(!written(&terminal).contains(KEY));
    let keys = project.home().join(".local/state/trench/keys.env").metadata().unwrap();
    assert_eq!(keys.permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_first_run_offers_the_demo() {
    let project = project();
    let mut terminal = Terminal::start(&mut project.trench(), 80, 24);
    terminal.wait_for("▸ Watch the demo").enter("").wait_for("That was a replay");
    assert!(terminal.text().contains("all three tests"));
    terminal.enter("").wait_for("No local server answers").send(ESC);
    assert_eq!(terminal.finish(), Some(0));
}

#[test]
fn the_first_run_takes_a_local_server_that_answers() {
    let server = Server::start([]).page("/v1/models", json!({"data": [{"id": "tiny"}]}));
    let project = project();
    let mut trench = project.trench();
    Terminal::start(trench.env("LMSTUDIO_BASE_URL", server.base_url(Wire::Chat)), 80, 24)
        .wait_for(IDLE)
        .wait_for("lmstudio/tiny");
}
