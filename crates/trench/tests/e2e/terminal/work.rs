//! Steering, interrupting and waiting while the agent works.

use trench_testkit::{Server, Turn, json};

use super::{ESC, IDLE, UP, open, run, run_until_go, say, write, written};
use crate::{project, wait_for};

#[test]
fn a_message_steers_at_the_next_step_unless_it_is_taken_back() {
    let (project, server) = (project(), Server::start([run_until_go(), Turn::text("Done.")]));
    let terminal = open(&project, &server, &[]);
    terminal.enter("Go.").wait_for("waiting…");
    terminal.enter("Use tabs.").wait_for("next step: Use tabs.");
    terminal.enter("Never mind.").wait_for("next step: Never mind.");
    terminal.send(UP).wait_for("› Never mind.");
    project.write("go", "");
    terminal.wait_for("Done.").wait_for("› Use tabs.").wait_for("› Never mind.");
    let sent = server.request(1).user_text();
    assert!(sent.contains("Use tabs.") && !sent.contains("Never mind."), "{sent}");
}

#[test]
fn a_command_typed_during_the_work_runs_afterwards() {
    let (project, server) = (project(), Server::start([run_until_go(), Turn::text("Done.")]));
    let terminal = open(&project, &server, &[]);
    terminal.enter("Go.").wait_for("waiting…").enter("/cost").wait_for("afterwards: /cost");
    project.write("go", "");
    terminal.wait_for("tokens out");
    assert!(!server.request(1).user_text().contains("/cost"));
}

#[test]
fn esc_keeps_what_was_done_and_gives_back_what_was_not_sent() {
    let turns = [write("a", "kept\n"), run_until_go(), Turn::text("Half a").stall()];
    let server = Server::start(turns.into_iter().chain([Turn::text("Done.")]));
    let project = project();
    let terminal = open(&project, &server, &[]);
    terminal.enter("Go.").wait_for("waiting…").enter("Later.").wait_for("next step: Later.");
    terminal.send(ESC).wait_for("■ Interrupted.").wait_for("Changed a").wait_for("› Later.");
    assert_eq!(project.read("a"), "kept\n");

    terminal.enter("").wait_for("Half a").send(ESC).wait_for(IDLE).wait_for("Half a");
    say(&terminal, "Go on.", "Done.");
    server.assert_valid();
}

#[test]
fn one_key_accepts_a_plan_and_goes_on_in_auto() {
    let turns = [Turn::text("1. Write a."), write("a", "planned\n"), Turn::text("Done.")];
    let (project, server) = (project(), Server::start(turns));
    let terminal = open(&project, &server, &[]);
    terminal.send("\x1b[Z").wait_for("plan ·").enter("Plan it.").wait_for("Enter accepts the plan");
    say(&terminal, "", "Done.");
    terminal.wait_for("auto ·");
    assert_eq!(project.read("a"), "planned\n");
}

#[test]
fn the_bell_rings_only_for_a_person_who_looks_elsewhere() {
    let (project, server) = (project(), Server::start(["One.", "Two."].map(Turn::text)));
    let terminal = open(&project, &server, &[]);
    say(&terminal, "\x1b[IGo.", "One.");
    assert!(!written(&terminal).contains('\x07'));
    say(&terminal, "\x1b[OGo.", "Two.");
    wait_for(|| written(&terminal).contains('\x07'));
}

#[test]
fn full_output_is_one_key_away() {
    let output = run("for n in a b c d e f g h i; do echo \"<$n>\"; done");
    let (project, server) = (project(), Server::start([output, Turn::text("Done.")]));
    let terminal = open(&project, &server, &[]);
    say(&terminal, "Go.", "Done.");
    assert!(!terminal.wait_for("4 more lines (ctrl-o)").text().contains("<a>"));
    terminal.send("\x0f").wait_for("<a>\n<b>");
}

#[test]
fn a_sub_agents_reading_passes_by_under_its_task() {
    let server = Server::start([
        Turn::call("delegate", json!({"task": "Look around."})),
        Turn::call("read_file", json!({"path": "notes"})),
        run_until_go(),
        Turn::text("Its own report."),
        Turn::text("Done."),
    ]);
    let project = project();
    project.write("notes", "blue\n");
    let terminal = open(&project, &server, &[]);
    terminal.enter("Go.").wait_for("• Delegate Look around.").wait_for("  Read notes");
    project.write("go", "");
    let text = terminal.wait_for("Done.").wait_for(IDLE).text();
    assert!(
        text.contains("• Delegate") && !text.contains("notes") && !text.contains("report"),
        "{text}"
    );
}

#[test]
fn a_retry_says_that_the_reply_above_it_is_void() {
    let (project, server) =
        (project(), Server::start([Turn::text("Half").cut(), Turn::text("Whole.")]));
    let terminal = open(&project, &server, &[]);
    say(&terminal, "Go.", "Whole.");
    terminal.wait_for("Half\n").wait_for("void");
}

#[test]
fn the_config_turns_the_bell_off() {
    let (project, server) = (project(), Server::start([Turn::text("Done.")]));
    let terminal = open(project.config("bell = false"), &server, &[]);
    say(&terminal, "\x1b[OGo.", "Done.");
    assert!(!written(&terminal).contains('\x07'));
}
