//! Going back to an earlier prompt: the files, the conversation or both.

use std::sync::Arc;

use trench_testkit::{Project, Request, Run, Server, Turn, Wire};

use crate::commands::run;
use crate::project;

/// A project in which three prompts have each added a line to `log` and made a file.
fn after_three_prompts() -> Project {
    let project = project();
    project.write("log", "0\n");
    let turns = (1..=3).flat_map(|n| [run(&format!("echo {n} >> log; touch f{n}")), done()]);
    let server = Server::start(turns.collect::<Vec<_>>());
    Run::of(&mut project.command(&server, Wire::Messages), "First.\nSecond.\nThird.\n").success();
    project
}

fn done() -> Turn {
    Turn::text("Done.")
}

/// Goes on in a new process, and returns all that it printed and the request for one more prompt.
fn go_on(project: &Project, flag: &str, input: &str) -> (String, Arc<Request>) {
    let server = Server::start([done()]);
    let mut command = project.command(&server, Wire::Messages);
    let Run { stdout, stderr, .. } =
        Run::of(command.arg(flag), &format!("{input}\nNext.\n")).success();
    server.assert_valid_and_extending();
    (stdout + &stderr, server.request(0))
}

fn remembered(request: &Request) -> Vec<&'static str> {
    ["echo 1", "echo 2", "echo 3"].into_iter().filter(|it| request.body().contains(it)).collect()
}

#[test]
fn both_go_back_and_the_model_hears_nothing_of_what_it_forgot() {
    let project = after_three_prompts();
    let (shown, request) = go_on(&project, "-c", "/rewind\n/rewind 2");
    assert!(shown.contains("  2  Second.\n") && shown.contains("removed  f3"), "{shown}");
    assert_eq!(project.read("log"), "0\n1\n");
    assert!(project.path("f1").exists() && !project.path("f2").exists());
    assert_eq!(remembered(&request), ["echo 1"]);
    assert!(!request.body().contains("Second."));
    assert_eq!(remembered(&go_on(&project, "-c", "").1), ["echo 1"]);

    go_on(&project, "-c", "/redo\n/redo");
    assert_eq!(project.read("log"), "0\n1\n2\n3\n");
}

#[test]
fn the_files_alone_go_back_and_the_model_is_told() {
    let project = after_three_prompts();
    let (_, request) = go_on(&project, "-c", "/rewind 1 files");
    assert_eq!(project.read("log"), "0\n");
    assert_eq!(remembered(&request).len(), 3);
    assert_eq!(request.user_text().matches("The user undid").count(), 3);
}

#[test]
fn the_conversation_alone_goes_back_and_its_files_can_follow_later() {
    let project = after_three_prompts();
    let (_, request) = go_on(&project, "-c", "/rewind 3 conversation");
    assert_eq!(project.read("log"), "0\n1\n2\n3\n");
    assert_eq!(remembered(&request), ["echo 1", "echo 2"]);

    let (_, request) = go_on(&project, "-c", "/rewind 1");
    assert_eq!(project.read("log"), "0\n");
    assert!(remembered(&request).is_empty() && !request.system().is_empty());
}

#[test]
fn an_undo_of_a_prompt_that_the_model_remembers_is_told_again() {
    let project = after_three_prompts();
    go_on(&project, "-c", "/undo\n/undo\n/undo");
    let told = go_on(&project, "-c", "/rewind 2").1.user_text();
    assert!(
        told.contains("undid your changes for \"First.\"") && !told.contains("Second."),
        "{told}"
    );
}

#[test]
fn a_fork_takes_back_the_files_of_its_original() {
    let project = after_three_prompts();
    let (_, request) = go_on(&project, "--fork", "/rewind 2 files");
    assert_eq!(project.read("log"), "0\n1\n");
    assert!(request.user_text().contains("undid your changes for \"Second.\""));
}

#[test]
fn the_persons_edit_stops_a_file_until_forced_and_bad_input_changes_nothing() {
    let project = after_three_prompts();
    project.write("log", "mine\n");
    let (shown, request) = go_on(&project, "-c", "/rewind 0\n/rewind 9\n/rewind 1 file\n/undo all");
    assert!(shown.contains("There is no prompt 9") && shown.contains("not `all`"), "{shown}");
    assert!(remembered(&request).len() == 3 && project.path("f3").exists());

    assert!(go_on(&project, "-c", "/rewind 1 files").0.contains("skipped  log"));
    assert_eq!(project.read("log"), "mine\n");
    go_on(&project, "-c", "/rewind 1 files --force");
    assert_eq!(project.read("log"), "0\n");
}
