//! Everything that the agent did can be taken back, and nothing that the person did.

use std::fs;

use trench_testkit::{Project, Run, Server, Turn, Wire, json};

use crate::commands::{results, run};
use crate::{project, signal, start, wait_for};

/// All of the project but git's own files, then all that git knows.
const STATE: &str = "find . -name .git -prune -o -print | sort
    find . -name .git -prune -o -type f -exec cksum {} + | sort
    git fsck --no-dangling; git for-each-ref; git stash list; git status --porcelain --branch";

fn shell(project: &Project, script: &str) -> String {
    Run::of(project.program("sh").args(["-c", script]), "").success().stdout
}

fn trench<'a>(project: &Project, args: impl IntoIterator<Item = &'a str>) -> Run {
    Run::of(project.trench().args(args), "")
}

fn edit(path: &str, old: &str, new: &str) -> Turn {
    Turn::call("edit_file", json!({"path": path, "old_str": old, "new_str": new}))
}

fn repository() -> Project {
    let project = project();
    project.write("a/f", "one\n").write("b/f", "one\n").write(".gitignore", ".env\n").commit();
    project
}

#[test]
fn destructive_commands_in_the_sandbox_are_undone_and_redone() {
    let project = repository();
    shell(&project, "git branch old; echo stash > a/f; git stash -q; echo unsaved > a/f");
    project.write("untracked/x", "mine\n").write(".env", "PORT=1\n");
    let before = shell(&project, STATE);
    for command in [
        "git reset --hard && git clean -fdx",
        "sed -i.old s/one/two/ b/f && mv a c && rm .env",
        "git checkout -b new && git add -A && git commit -m all && git branch -D old && git stash drop",
        "rm -rf .git a; true",
    ] {
        let [result] = results(&project, [run(command)]);
        assert!(!result.is_error, "{}", result.text);
        let after = shell(&project, &format!("({STATE}) 2>&1; true"));
        let report = trench(&project, ["undo"]).success().stdout;
        assert_eq!(shell(&project, STATE), before, "{command}\n{report}");
        assert!(!report.contains("skipped"), "{report}");
        trench(&project, ["redo"]).success();
        assert_eq!(shell(&project, &format!("({STATE}) 2>&1; true")), after, "{command}");
        trench(&project, ["undo"]).success();
    }
    assert!(trench(&project, ["undo"]).exits(1).stderr.contains("Nothing to undo"));
}

#[test]
fn only_the_agents_folder_changes_when_the_person_has_staged_another() {
    let project = repository();
    results(&project, [edit("a/f", "one", "two"), run("git status; echo new > a/new")]);
    project.write("b/f", "mine\n").git(["add", "b"]);
    let report = trench(&project, ["undo"]).success().stdout;
    assert_eq!(report, "Undid \"Go.\":\n  restored a/f\n  removed  a/new\n");
    assert_eq!(project.git(["status", "--porcelain"]), "M  b/f\n");
}

#[test]
fn a_file_that_the_person_changed_is_named_and_taken_only_by_force() {
    let project = repository();
    results(&project, [edit("a/f", "one", "two")]);
    project.write("a/f", "mine\n");
    assert!(trench(&project, ["undo"]).success().stdout.contains("skipped  a/f"));
    assert_eq!(project.read("a/f"), "mine\n");
    trench(&project, ["undo", "--force"]).success();
    assert_eq!(project.read("a/f"), "one\n");
    trench(&project, ["redo"]).success();
    assert_eq!(project.read("a/f"), "mine\n");
}

#[test]
fn a_command_during_which_the_agent_is_killed_is_undone() {
    let project = repository();
    let before = shell(&project, STATE);
    let server = Server::start([run("rm -r a; echo two > b/f; touch started; sleep 600")]);
    let mut agent = start(project.command(&server, Wire::Messages).args(["-p", "Go."]));
    wait_for(|| project.path("started").exists());
    signal(&agent, "KILL");
    agent.wait().unwrap();
    // On a loaded machine the last heartbeat can be late, which leaves files to `--jobs`.
    trench(&project, ["undo", "--jobs"]).success();
    assert_eq!(shell(&project, STATE), before);
}

#[test]
fn an_undo_that_is_killed_is_finished_by_the_next() {
    let project = project();
    shell(&project, "mkdir d; i=1000; while [ $i -lt 3000 ]; do echo $i > d/$i; i=$((i+1)); done");
    let before = shell(&project, "cat d/*");
    results(&project, [run("rm -r d")]);
    let mut undo = start(project.trench().arg("undo"));
    while !project.path("d/1000").exists() && undo.try_wait().unwrap().is_none() {}
    undo.kill().and_then(|()| undo.wait()).unwrap();
    trench(&project, ["undo"]);
    assert_eq!(shell(&project, "cat d/*"), before);
    assert_eq!(shell(&project, "ls -A . d | wc -l").trim(), "2004");
}

#[test]
fn a_jobs_changes_are_undone_only_on_request() {
    let project = project();
    let script = "while [ ! -e ../go ]; do sleep 0.01; done; echo 1 > by-job; sleep 600";
    let (go, made) = (project.path("../go"), project.path("by-job"));
    let server = Server::with(move |request| match request.index {
        0 => Turn::call("run_command", json!({"command": script, "background": true})),
        _ => {
            fs::write(&go, "").unwrap();
            wait_for(|| made.metadata().is_ok_and(|file| file.len() > 0));
            Turn::text("Done.")
        }
    });
    project.run(&server, Wire::Messages, ["-p", "Go.", "--mode", "full"]).success();
    assert!(trench(&project, ["undo"]).success().stdout.contains("skipped  by-job"));
    assert!(project.path("by-job").exists());
    trench(&project, ["undo", "--jobs"]).success();
    assert!(!project.path("by-job").exists());
}

#[test]
fn the_model_is_told_of_an_undo_between_two_runs() {
    let project = repository();
    let server = Server::start([edit("a/f", "one", "two"), Turn::text("Done."), Turn::text("Ok.")]);
    project.run(&server, Wire::Messages, ["-p", "Change it."]).success();
    trench(&project, ["undo"]).success();
    project.run(&server, Wire::Messages, ["-c", "-p", "And now?"]).success();
    let told = server.request(2).user_text();
    assert!(told.contains("undid your changes for \"Change it.\":\nrestored a/f"), "{told}");
    server.assert_valid_and_extending();
}

#[test]
fn a_conversation_undoes_prompt_by_prompt() {
    let project = repository();
    let done = || Turn::text("Done.");
    let server = Server::start([edit("a/f", "one", "two"), done(), run("rm b/f"), done(), done()]);
    let input = "First.\nSecond.\n/undo\n/undo\n/redo\nThird.\n";
    Run::of(&mut project.command(&server, Wire::Messages), input).success();
    assert_eq!(project.git(["status", "--porcelain"]), " M a/f\n");
    assert!(server.request(4).user_text().contains("put back your changes for \"First.\""));
}

#[test]
fn a_formatters_changes_are_part_of_the_prompt() {
    let project = repository();
    project.config("[[hooks]]\nevent = 'after_tool'\ncommand = 'echo formatted >> a/f'\n");
    results(&project, [edit("a/f", "one", "two")]);
    assert_eq!(project.read("a/f"), "two\nformatted\n");
    trench(&project, ["undo"]).success();
    assert_eq!(project.read("a/f"), "one\n");
}

#[test]
fn the_result_lists_what_commands_changed_and_a_huge_file_is_named() {
    let project = repository();
    fs::File::create(project.path("disk.img")).unwrap().set_len(5 << 30).unwrap();
    let server =
        Server::start([run("echo 1 > made; echo 1 > brief"), run("rm brief"), Turn::text("Ok.")]);
    let events = project.run(&server, Wire::Messages, ["-p", "Go.", "--json"]).success().events();
    assert!(
        events.iter().any(|event| event["text"] == "Not covered by undo: disk.img (too large).")
    );
    assert_eq!(events.last().unwrap()["changed"], json!([project.path("made")]));
}

#[test]
fn names_and_contents_are_shown_as_text() {
    let project = project();
    results(&project, [run(r"printf 'a\033[2Jb\r\n' > $'x\e]0;title\a'")]);
    let diff = trench(&project, ["diff"]).success().stdout;
    assert!(diff.contains("+a␛[2Jb\r\n"), "{diff}");
    let shown = diff + &trench(&project, ["undo"]).success().stdout;
    assert!(shown.contains("title") && !shown.contains(['\x1b', '\x07']), "{shown}");
}

#[test]
fn reading_and_planning_keep_no_undo_data() {
    let project = repository();
    let turns = [Turn::call("read_file", json!({"path": "a/f"})), run("ls"), Turn::text("Ok.")];
    project.run(&Server::start(turns), Wire::Messages, ["-p", "Go.", "--mode", "plan"]).success();
    assert!(!project.home().join(".local/state/trench/undo").exists());
}
