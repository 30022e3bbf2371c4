//! The session log: resuming, forking, damage, listing, export and replay.

use std::fs;
use std::path::PathBuf;

use trench_testkit::{Item, Project, Run, Server, Turn, Wire, json};

use crate::{project, signal, start, wait_for};

fn logs(project: &Project) -> Vec<PathBuf> {
    let entries = fs::read_dir(project.home().join(".local/state/trench/sessions"));
    let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "jsonl")).collect()
}

/// The project's only log.
pub fn log_of(project: &Project) -> PathBuf {
    let [log] = logs(project).try_into().unwrap();
    log
}

fn id_of(project: &Project) -> String {
    log_of(project).file_stem().unwrap().to_str().unwrap().to_owned()
}

fn numbered() -> Server {
    Server::with(|request| Turn::reasoning("Hm.").and_text(format!("Answer {}.", request.index)))
}

#[test]
fn resuming_extends_the_last_request_whatever_changed_on_disk() {
    for wire in Wire::ALL {
        let project = project();
        project.write("a", "old\n").write("AGENTS.md", "Be brief.\n");
        let server = Server::start([
            Turn::reasoning("Read it.").and_call("read_file", json!({"path": "a"})),
            Turn::reasoning("Done.").and_text("Old."),
            Turn::text("Still here."),
        ]);
        project.run(&server, wire, ["-p", "one"]).success();
        project.write("a", "new\n").write("b", "").write("AGENTS.md", "Be long.\n");
        project.run(&server, wire, ["-c", "--mode", "plan", "-p", "two"]).success();
        server.assert_valid_and_extending();
    }
}

#[test]
fn a_resumed_session_reaches_its_model_as_it_did_before() {
    let (project, server) = (project(), numbered());
    let url = server.base_url(Wire::Text);
    let first =
        ["--model", "compatible/m", "--base-url", &url, "--tool-calls", "text", "-p", "one"];
    Run::of(project.trench().args(first), "").success();
    Run::of(project.trench().args(["--resume", &id_of(&project)[..5], "-p", "two"]), "").success();
    assert_eq!(server.requests().len(), 2);
    server.assert_valid_and_extending();
}

#[test]
fn the_provider_can_change_in_the_middle_of_a_session() {
    let project = project();
    let server = Server::with(|request| match request.results().is_empty() {
        true => Turn::reasoning("Look.").and_call("list_files", json!({})),
        false => Turn::reasoning("Seen.").and_text("Nothing here."),
    });
    project.run(&server, Wire::Chat, ["-p", "start"]).success();
    for wire in Wire::ALL.into_iter().chain(Wire::ALL.into_iter().rev()) {
        let how = if wire == Wire::Text { [].as_slice() } else { &["--tool-calls", "native"] };
        project
            .run(&server, wire, ["-c", "-p", "again"].into_iter().chain(how.iter().copied()))
            .success();
    }
    server.assert_valid();
    assert_eq!(server.requests().last().unwrap().all_results().len(), 9);
}

#[test]
fn calls_cut_short_by_a_kill_get_results_and_never_run_again() {
    for wire in Wire::ALL {
        let project = project();
        let server = Server::start([
            Turn::call("run_command", json!({"command": "echo x >> first; sleep 600"}))
                .and_call("run_command", json!({"command": "touch second"})),
            Turn::text("Noted."),
        ]);
        let mut child = start(project.command(&server, wire).args(["-p", "go"]));
        wait_for(|| fs::read(project.path("first")).is_ok_and(|it| !it.is_empty()));
        signal(&child, "KILL");
        child.wait().unwrap();

        project.run(&server, wire, ["-c", "-p", "go on"]).success();
        let results = server.request(1).results();
        assert_eq!(results.len(), 2);
        assert!(results.iter().all(|it| it.text.contains("Interrupted, and may have partly run")));
        assert_eq!(project.read("first"), "x\n");
        assert!(!project.path("second").exists());
        server.assert_valid_and_extending();
    }
}

#[test]
fn unsigned_reasoning_from_an_interrupted_reply_is_left_out() {
    let project = project();
    let server = Server::start([Turn::reasoning("Unfinished.").stall(), Turn::text("ok")]);
    let mut child = start(project.command(&server, Wire::Messages).args(["-p", "go"]));
    server.request(0);
    signal(&child, "INT");
    assert_eq!(child.wait().unwrap().code(), Some(130));
    project.run(&server, Wire::Messages, ["-c", "-p", "go on"]).success();
    assert!(!server.request(1).body().contains("Unfinished."));
    server.assert_valid_and_extending();
}

#[test]
fn rejected_reasoning_is_stripped_once_and_for_good() {
    let rejection = || {
        Turn::error(
            400,
            "invalid_request_error",
            "thinking block is bound to a different conversation",
        )
    };
    let server = Server::start([
        Turn::reasoning("Signed.").and_call("list_files", json!({})),
        rejection(),
        Turn::text("ok"),
        Turn::reasoning("Signed anew.").and_text("again"),
        rejection(),
        rejection(),
    ]);
    let project = project();
    project.run(&server, Wire::Messages, ["-p", "go"]).success();
    project.run(&server, Wire::Messages, ["-c", "-p", "more"]).success();
    assert!(server.request(1).items().contains(&Item::Reasoning("Signed.".into())));
    assert!(!server.request(2).body().contains("Signed."));
    assert!(server.request(3).extends(&server.request(2)));
    project.run(&server, Wire::Messages, ["-c", "-p", "more"]).exits(1);
    assert_eq!(server.requests().len(), 6);
}

#[test]
fn a_damaged_log_loads_its_good_records_and_names_the_damage() {
    type Damage = fn(Vec<u8>) -> Vec<u8>;
    fn spoil_line(log: Vec<u8>, holding: &str) -> Vec<u8> {
        let text = String::from_utf8(log).unwrap();
        let line = text.lines().skip(1).find(|line| line.contains(holding)).unwrap();
        text.replace(line, &"\0".repeat(line.len())).into_bytes()
    }
    let damages: [Damage; 5] = [
        |log| [&log[..], br#"{"id":99,"parent":98,"at":1,"entry":{"repl"#].concat(),
        |log| [&log[..], &[0; 4096]].concat(),
        |log| log[..log.len() - 20].to_vec(),
        |log| spoil_line(log, "Answer 0."),
        |log| spoil_line(log, "\"frame\""),
    ];
    for (case, damage) in damages.into_iter().enumerate() {
        let (project, server) = (project(), numbered());
        Run::of(&mut project.command(&server, Wire::Messages), "one\ntwo\n").success();
        let log = log_of(&project);
        fs::write(&log, damage(fs::read(&log).unwrap())).unwrap();

        let run = project.run(&server, Wire::Messages, ["-c", "-p", "three"]).success();
        assert!(run.stderr.contains("damaged"), "{case}: {}", run.stderr);
        project.run(&server, Wire::Messages, ["-c", "-p", "four"]).success();
        server.assert_valid();
        assert_eq!(server.request(3).user_text(), "one\n\ntwo\n\nthree\n\nfour", "{case}");
        assert!(server.request(3).extends(&server.request(2)), "{case}");
    }
}

#[test]
fn a_second_writer_is_refused_and_may_fork() {
    let project = project();
    let server = Server::start([Turn::text("…").stall(), Turn::text("Forked.")]);
    let mut first = start(project.command(&server, Wire::Chat).args(["-p", "one"]));
    server.request(0);
    let (log, before) = (log_of(&project), fs::read(log_of(&project)).unwrap());

    let refused = project.run(&server, Wire::Chat, ["-c", "-p", "two"]).exits(1);
    assert!(refused.stderr.contains("in use"), "{}", refused.stderr);
    project.run(&server, Wire::Chat, ["-c", "--fork", "-p", "two"]).success();
    assert_eq!(server.request(1).user_text(), "one\n\ntwo");
    assert_eq!((logs(&project).len(), fs::read(log).unwrap()), (2, before));
    signal(&first, "TERM");
    assert_eq!(first.wait().unwrap().code(), Some(130));
}

#[test]
fn a_full_disk_is_reported_and_leaves_the_log_whole() {
    let project = project();
    let long =
        Turn::text("x".repeat(100_000)).and_call("run_command", json!({"command": "touch ran"}));
    let server = Server::start([long, Turn::text("Back.")]);
    let trench = project.command(&server, Wire::Chat);
    // A limit on file size fails a write half-way, as a full disk does.
    let mut limited = project.program("sh");
    limited.envs(trench.get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited.args(["-c", "ulimit -f 64; trap '' XFSZ; exec \"$0\" -p go", crate::TRENCH]);
    let run = Run::of(&mut limited, "").exits(1);
    assert!(run.stderr.contains("Cannot save the session"), "{}", run.stderr);
    assert!(!project.path("ran").exists());

    let run = project.run(&server, Wire::Chat, ["-c", "-p", "again"]).success();
    assert!(!run.stderr.contains("damaged"));
    server.assert_valid_and_extending();
}

#[test]
fn a_log_from_a_later_release_is_refused_untouched() {
    let (project, server) = (project(), numbered());
    project.run(&server, Wire::Chat, ["-p", "one"]).success();
    let log = log_of(&project);
    let later =
        project.read(&log).replace("\"trench_session\":1", "\"trench_session\":2") + "{\"torn";
    fs::write(&log, &later).unwrap();
    assert!(
        project.run(&server, Wire::Chat, ["-c", "-p", "two"]).exits(1).stderr.contains("Upgrade")
    );
    assert_eq!(project.read(&log), later);
}

#[test]
fn a_large_prompt_stays_outside_the_log_and_comes_back() {
    let (project, server) = (project(), numbered());
    let long = "word ".repeat(60_000);
    Run::of(project.command(&server, Wire::Messages).arg("-p"), &long).success();
    assert!(fs::metadata(log_of(&project)).unwrap().len() < 20_000);
    project.run(&server, Wire::Messages, ["-c", "--fork", "-p", "two"]).success();
    server.assert_valid_and_extending();
}

#[test]
fn sessions_are_listed_by_project_and_newest_first() {
    let (project, server) = (project(), numbered());
    project.run(&server, Wire::Chat, ["-p", "older\x1b[2J task"]).success();
    let log = fs::File::options().append(true).open(log_of(&project)).unwrap();
    log.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(86_400)).unwrap();
    project.run(&server, Wire::Chat, ["-p", "newer\ntask"]).success();

    let listed = Run::of(project.trench().arg("sessions"), "").success().stdout;
    let lines: Vec<_> = listed.lines().collect();
    assert!(lines[0].ends_with("newer task") && lines[1].ends_with("older␛[2J task"), "{listed}");
    let elsewhere =
        |args: &[&str]| Run::of(project.trench().current_dir(project.home()).args(args), "");
    assert_eq!(elsewhere(&["sessions"]).success().stdout, "");
    assert_eq!(elsewhere(&["sessions", "--all", "--json"]).success().events().len(), 2);
}

#[test]
fn export_keeps_what_tools_and_models_said_as_text() {
    let project = project();
    project.write("a", "```\n<script>x</script>\n");
    let server = Server::start([
        Turn::text("**Looking.**").and_call("read_file", json!({"path": "a"})),
        Turn::text("![leak](https://example.com/x)"),
    ]);
    project.run(&server, Wire::Chat, ["-p", "What is in a?"]).success();
    let export = Run::of(project.trench().arg("export"), "").success().stdout;
    for part in
        ["What is in a?", "\n**Looking.**\n", "> read_file a", "````text\n", "```markdown\n![leak]"]
    {
        assert!(export.contains(part), "{part} in {export}");
    }
}

#[test]
fn any_log_is_a_script_for_the_replay_provider() {
    let (first, second) = (project(), project());
    let write = Turn::call("write_file", json!({"path": "made", "content": "again\n"}));
    first
        .run(&Server::start([write, Turn::text("Made.")]), Wire::Responses, ["-p", "go"])
        .success();
    let model = format!("replay/{}", log_of(&first).display());
    let run = Run::of(second.trench().args(["--model", &model, "-p", "go"]), "").success();
    assert_eq!((run.stdout.as_str(), second.read("made").as_str()), ("Made.\n", "again\n"));
}

/// Each released format has a log in `fixtures/`. None is ever rewritten.
#[test]
fn a_log_of_format_1_opens_whole() {
    let (project, server) = (project(), numbered());
    let log = project.home().join(".local/state/trench/sessions/format1.jsonl");
    project.write(log, include_bytes!("../fixtures/session-1.jsonl"));

    let export = Run::of(project.trench().args(["export", "format1"]), "").success().stdout;
    for part in ["Make the greeting louder", "+HELLO", "compacted here", "It says HELLO."] {
        assert!(export.contains(part), "{part} in {export}");
    }
    let run = project.run(&server, Wire::Chat, ["--resume", "format1", "-p", "more"]).success();
    assert!(!run.stderr.contains("damaged"), "{}", run.stderr);
    server.assert_valid();
    for part in ["Make the greeting louder", "greeting.txt is upper case", "It says HELLO."] {
        assert!(server.request(0).body().contains(part), "{part}");
    }
}

#[test]
fn an_address_stays_with_all_its_providers_models_and_goes_to_no_other() {
    let (project, gateway, other) = (project(), numbered(), numbered());
    project.config("model = 'anthropic/a'");
    let trench = || {
        let mut command = project.trench();
        command.env("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a\nX-Route: b:c");
        command.env("TRENCH_BASE_URL", other.base_url(Wire::Chat));
        command
    };
    let away = "one\n/model compatible/x\n/model compatible/x\ntwo\n/model anthropic/a\n";
    Run::of(trench().args(["--base-url", &gateway.url()]), away).success();
    Run::of(trench().arg("-c"), "/model anthropic/b\nthree\n").success();

    assert_eq!([gateway.requests().len(), other.requests().len()], [2, 1]);
    assert_eq!(gateway.request(1).model(), "b");
    let routes = [gateway.request(0), other.request(0)].map(|it| it.header("x-route").is_some());
    assert_eq!(routes, [true, false]);
}
