//! Commands never hang, flood or linger.

use std::fs::File;
use std::io::{ErrorKind, Read};

use rustix::fs::{Mode, OFlags};
use trench_testkit::{Project, Run, Server, ToolResult, Turn, Value, Wire, json};

use crate::{project, signal, start, wait_for};

pub fn run(command: &str) -> Turn {
    Turn::call("run_command", json!({"command": command}))
}

fn background(command: &str) -> Turn {
    Turn::call("run_command", json!({"command": command, "background": true}))
}

fn job(action: &str) -> Turn {
    Turn::call("job", json!({"id": 1, "action": action}))
}

fn with_timeout(command: &str, seconds: f64) -> Turn {
    Turn::call("run_command", json!({"command": command, "timeout": seconds}))
}

/// Plays `turns` to their end, and returns the result of each.
pub fn results<const N: usize>(project: &Project, turns: [Turn; N]) -> [ToolResult; N] {
    let server = Server::start(turns.into_iter().chain([Turn::text("Done.")]));
    project.run(&server, Wire::Messages, ["-p", "Go."]).success();
    server.assert_valid_and_extending();
    server.request(N).all_results().try_into().unwrap()
}

/// The file that a result names as holding the full output.
pub fn saved_path(result: &str) -> &str {
    let note = result.lines().find(|line| line.ends_with(".txt]")).expect(result);
    note.rsplit_once(": ").unwrap().1.trim_end_matches(']')
}

/// A tree of processes that ignore TERM, one of them in a session of its own where there is
/// `setsid`. All hold the pipe `alive` open, which tells from outside any sandbox if one is left.
pub const STUBBORN: &str = "exec 3>alive; trap '' TERM; (sleep 600 &); setsid sleep 600 2>/dev/null & \
                        echo so far; touch started; sleep 600";

pub struct Alive(File);

impl Alive {
    pub fn new(project: &Project) -> Self {
        Run::of(project.program("mkfifo").arg("alive"), "").success();
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Self(rustix::fs::open(project.path("alive"), flags, Mode::empty()).unwrap().into())
    }

    pub fn is_held(&self) -> bool {
        (&self.0).read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

#[test]
fn a_result_has_both_streams_and_the_exit_code() {
    let project = project();
    project.write("sub/file", "");
    let [failed, quiet, fresh] = results(
        &project,
        [
            run("echo out; echo err >&2; exit 3"),
            run("cd sub; export X=1"),
            run("ls; echo \"[$X]\""),
        ],
    );
    assert_eq!((failed.text.as_str(), failed.is_error), ("out\nerr\nExit code 3.", true));
    assert_eq!((quiet.text.as_str(), quiet.is_error), ("Exit code 0, no output.", false));
    assert_eq!(fresh.text, "sub\n[]");
}

#[test]
fn nothing_waits_for_input_a_pager_an_editor_or_a_terminal() {
    let project = project();
    project.write("a", "1").commit().write("a", "2");
    project.git(["config", "core.pager", "sleep 600"]);
    project.git(["config", "core.editor", "sleep 600 #"]);
    let [cat, log, commit, password] = results(
        &project,
        [
            run("cat"),
            run("git -p log"),
            run("git commit -a"),
            run("read -s -p Password: x </dev/tty"),
        ],
    );
    assert!(!cat.is_error && log.text.contains("Commit"), "{cat:?} {log:?}");
    for result in [commit, password] {
        assert!(result.is_error && result.text.contains("Exit code 1."), "{result:?}");
    }
}

#[test]
fn a_survivor_becomes_a_job_and_ends_with_the_agent() {
    let project = project();
    let alive = Alive::new(&project);
    let command =
        "exec 3>alive; (until [ -e go ]; do sleep 0.02; done; echo later; sleep 600) & echo ok";
    let read = Turn::call("job", json!({"id": 1, "timeout": 60}));
    let [first, _, later] = results(&project, [run(command), run("touch go"), read]);
    assert_eq!(first.text, "ok\nWhat it left running is now job 1.");
    assert_eq!(later.text, "later\nJob 1 is still running.");
    wait_for(|| !alive.is_held());
}

#[test]
fn yes_is_bounded_in_the_foreground_and_as_a_job() {
    let wait = Turn::call("job", json!({"id": 1, "action": "wait", "timeout": 1}));
    let project = project();
    let [foreground, _, waited, stopped] =
        results(&project, [with_timeout("yes", 1.0), background("yes"), wait, job("stop")]);
    for result in [&foreground, &waited] {
        assert!(
            result.text.starts_with("y\n[repeated: ") && result.text.len() < 1_000,
            "{result:?}"
        );
    }
    assert!(foreground.text.contains("Timed out") && stopped.text.ends_with("Job 1 was stopped."));
}

#[test]
fn a_time_out_ends_the_whole_tree_and_keeps_the_output() {
    let project = project();
    let alive = Alive::new(&project);
    let server = Server::with(move |request| match request.index {
        0 => with_timeout(STUBBORN, 2.0),
        _ => Turn::text(if alive.is_held() { "Some are left." } else { "None is left." }),
    });
    let agent = project.run(&server, Wire::Messages, ["-p", "Go."]).success();
    assert_eq!(agent.stdout, "None is left.\n");
    let result = &server.request(1).results()[0];
    assert!(result.is_error && result.text.starts_with("so far\nTimed out after 2s"), "{result:?}");
}

#[test]
fn killing_the_agent_ends_its_commands_and_jobs() {
    for turns in [vec![run(STUBBORN)], vec![background(STUBBORN), job("wait")]] {
        let project = project();
        let (alive, server) = (Alive::new(&project), Server::start(turns));
        let mut agent = start(project.command(&server, Wire::Messages).args(["-p", "Go."]));
        wait_for(|| project.path("started").exists());
        assert!(alive.is_held());
        signal(&agent, "KILL");
        agent.wait().unwrap();
        wait_for(|| !alive.is_held());
    }
}

#[test]
fn an_interrupt_ends_the_tree_and_keeps_the_output() {
    let project = project();
    let (alive, server) =
        (Alive::new(&project), Server::start([run(STUBBORN), Turn::text("Yes.")]));
    let mut agent = start(project.command(&server, Wire::Messages).args(["-p", "Go."]));
    wait_for(|| project.path("started").exists());
    signal(&agent, "INT");
    assert_eq!(agent.wait().unwrap().code(), Some(130));
    wait_for(|| !alive.is_held());
    project.run(&server, Wire::Messages, ["-c", "-p", "And?"]).success();
    let result = &server.request(1).all_results()[0];
    assert!(result.text.starts_with("so far\nInterrupted"), "{result:?}");
}

const TESTS: &str = "for n in $(seq 1000); do \
                       if [ $n = 500 ]; then echo 'test broken ... FAILED'; \
                       else echo \"test case_$n ... ok\"; fi; \
                     done; exit 101";

#[test]
fn passing_tests_are_a_count_and_the_full_text_can_be_read_and_searched() {
    let server = Server::with(|request| {
        let results = request.all_results();
        let path = || Value::from(saved_path(&results[0].text));
        match request.index {
            0 => run(TESTS),
            1 => Turn::call("read_file", json!({"path": path(), "offset": 700, "limit": 1}))
                .and_call("search_files", json!({"path": path(), "pattern": "case_999"})),
            _ => Turn::text("Done."),
        }
    });
    project().run(&server, Wire::Messages, ["-p", "Go."]).success();
    let [tests, read, found] = server.request(2).all_results().try_into().unwrap();
    let expected = "[499 passing tests]\ntest broken ... FAILED\n[500 passing tests]\n[1000 lines";
    assert!(
        tests.text.starts_with(expected) && tests.text.ends_with("Exit code 101."),
        "{tests:?}"
    );
    assert!(read.text.contains("case_700 "), "{read:?}");
    assert!(found.text.contains("999: test case_999"), "{found:?}");
}

#[test]
fn a_folded_run_that_repeats_is_still_a_circle() {
    // As in a real run, the failure comes at any place, with times and addresses of its own.
    let tests = "for n in $(seq 400); do echo \"test case_$n ... ok\"; done > lines; \
                 at=$((RANDOM % 300 + 9)); \
                 ( head -n $at lines; echo 'test broken ... FAILED'; tail -n +$((at + 1)) lines; \
                   echo \"thread 'broken' ($RANDOM) panicked at <A object at 0x7f$RANDOM>\"; \
                   echo \"Time: 1.$RANDOM s\"; echo \"  duration_ms: $RANDOM\" ) > log; \
                 while read -r line; do echo \"$line\"; done < log; exit 101";
    let server = Server::with(|_| run(tests));
    project().run(&server, Wire::Messages, ["-p", "Go.", "--max-steps", "20"]).exits(3);
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn the_model_is_told_once_when_a_job_ends() {
    let server = Server::with(|request| match request.index {
        0 => background("echo built; exit 4"),
        _ if request.prompt().contains("ended with") => job("read"),
        _ if request.user_text().contains("ended with") => Turn::text("Done."),
        n => run(&format!("sleep 0.05; echo {n}")),
    });
    project().run(&server, Wire::Messages, ["-p", "Go."]).success();
    server.assert_valid_and_extending();
    let last = server.requests().pop().unwrap();
    let news = "Job 1 (`echo built; exit 4`) ended with exit code 4. It has output to read.";
    assert_eq!(last.user_text().matches(news).count(), 1);
    assert_eq!(last.results()[0].text, "built\nJob 1 ended with exit code 4.");
}

#[test]
fn waiting_on_a_job_is_not_going_in_circles() {
    let turns: [Turn; 10] = std::array::from_fn(|n| match n {
        0 => background("sleep 600"),
        _ => Turn::call("job", json!({"id": 1, "action": "wait", "timeout": 0.01})),
    });
    assert_eq!(results(&project(), turns)[9].text, "No new output.\nJob 1 is still running.");
}

#[test]
fn bad_arguments_get_a_way_forward() {
    let access = Turn::call("run_command", json!({"command": "touch ran", "access": "yes"}));
    let project = project();
    let [empty, access, unknown] = results(&project, [run(" "), access, job("read")]);
    assert!(empty.is_error && !project.path("ran").exists());
    assert!(access.text.contains("\"network\""), "{access:?}");
    assert!(unknown.text.starts_with("There is no job 1."), "{unknown:?}");
}
