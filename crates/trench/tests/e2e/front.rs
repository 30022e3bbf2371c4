//! The command line, the config, and the two line-by-line front ends.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use trench_testkit::{KEY, Run, Server, Turn, Wire, json};

use crate::{converse, project, signal};

#[test]
fn print_puts_only_the_answer_on_stdout() {
    let project = project();
    project.write("a.txt", "blue\n");
    let server = Server::start([
        Turn::text("Looking.").and_call("read_file", json!({"path": "a.txt"})),
        Turn::text("It is blue."),
    ]);
    let run = project.run(&server, Wire::Messages, ["-p", "Which colour?"]).success();
    assert_eq!(run.stdout, "It is blue.\n");
    for progress in
        ["anthropic/claude-opus-5-6", "ANTHROPIC_API_KEY", "Looking.", "read_file a.txt"]
    {
        assert!(run.stderr.contains(progress), "{progress} in {}", run.stderr);
    }
    assert!(!run.stderr.contains(KEY));
}

#[test]
fn json_ends_with_the_result() {
    let server = Server::start([Turn::text("Done.").usage(1_000_000, 0, 0)]);
    let events = project().run(&server, Wire::Messages, ["-p", "go", "--json"]).success().events();
    assert!(events.iter().all(|event| event["type"].is_string()));
    let result = events.last().unwrap();
    assert_eq!([&result["type"], &result["status"], &result["text"]], ["result", "done", "Done."]);
    assert_eq!(result["usage"]["input_tokens"], 1_000_000);
    assert_eq!(result["cost_usd"], 4.0);
    assert_eq!(result["session"], events[0]["session"]);
}

#[test]
fn json_ends_with_a_result_even_when_nothing_could_start() {
    let run = Run::of(project().trench().args(["-p", "go", "--json"]), "").exits(1);
    assert_eq!(run.events().last().unwrap()["status"], "failed");
    assert!(run.stderr.contains("trench demo"), "{}", run.stderr);
}

#[test]
fn wrong_usage_exits_with_2() {
    let (project, server) = (project(), Server::start([]));
    let misuses: [&[&str]; 8] = [
        &["-p", "please", "undo"],
        &["-p"],
        &["--nonsense"],
        &["-p", "go", "--mode", "reckless"],
        &["-p", "go", "--model", "no-slash"],
        &["-p", "go", "--model", "nobody/x"],
        &["-p", "go", "--max-cost", "nan"],
        &["-p", "go", "--add-dir", "missing"],
    ];
    for args in misuses {
        project.run(&server, Wire::Chat, args.iter().copied()).exits(2);
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_prompt_may_look_like_a_flag_or_a_subcommand() {
    for prompt in ["- fix this\n- and that", "undo"] {
        let server = Server::start([Turn::text("ok")]);
        project().run(&server, Wire::Chat, ["-p", prompt]).success();
        assert_eq!(server.request(0).prompt(), prompt);
    }
}

#[test]
fn piped_input_is_added_and_a_wait_for_it_is_announced() {
    let (project, server) = (project(), Server::start([Turn::text("ok")]));
    let mut command = project.command(&server, Wire::Chat);
    command.args(["-p", "Explain"]).stdin(Stdio::piped()).stdout(Stdio::null());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(stderr.next().unwrap().unwrap().contains("Waiting for piped input"));
    child.stdin.take().unwrap().write_all(b"\xef\xbb\xbfa log").unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(server.request(0).prompt(), "Explain\n\na log");
}

#[test]
fn secrets_in_piped_input_are_masked() {
    let (project, server) = (project(), Server::start([Turn::text("ok")]));
    project.write(".env", "API_KEY=abcDEF123456789xyz\n");
    let diff = "k=abcDEF123456789xyz\ndiff --git a/.env b/.env\n-OLD_KEY=uvwXYZ987654321abc\n";
    Run::of(project.command(&server, Wire::Chat).args(["-p", "Review"]), diff).success();
    let prompt = server.request(0).prompt();
    assert!(
        prompt.contains("k=[masked:API_KEY]") && prompt.contains("=[masked:OLD_KEY]"),
        "{prompt}"
    );
}

#[test]
fn escape_codes_from_the_model_never_reach_the_output() {
    let hostile = "a\x1b]0;title\x07b\u{9b}2J";
    for args in [&["-p", "go"][..], &["-p", "go", "--json"], &["go"]] {
        let call = Turn::text(hostile).and_call("read_file", json!({"path": hostile}));
        let server = Server::start([call, Turn::text(hostile)]);
        let run = project().run(&server, Wire::Chat, args.iter().copied()).success();
        assert!(!(run.stdout + &run.stderr).contains(['\x1b', '\x07', '\u{9b}']), "{args:?}");
    }
}

#[test]
fn a_conversation_takes_one_prompt_a_line_until_exit() {
    let server = Server::start([Turn::text("One."), Turn::text("Two.")]);
    let input = "first\r\n\n/cost\n/context\nsecond\nexit\nnever\n";
    let run = Run::of(&mut project().command(&server, Wire::Messages), input).success();
    assert!(run.stdout.contains("One.\n") && run.stdout.contains("Two.\n"));
    assert!(run.stdout.contains("This session: ") && run.stdout.contains("tool descriptions"));
    assert_eq!([server.request(0).prompt(), server.request(1).prompt()], ["first", "second"]);
    assert_eq!(server.requests().len(), 2);
    server.assert_valid_and_extending();
}

#[test]
fn an_interrupt_ends_the_prompt_but_not_the_conversation() {
    let (project, server) =
        (project(), Server::start([Turn::text("Half").stall(), Turn::text("Whole.")]));
    let mut child = converse(&mut project.command(&server, Wire::Messages));
    child.stdin.as_mut().unwrap().write_all(b"one\n").unwrap();
    server.request(0);
    signal(&child, "INT");
    child.stdin.take().unwrap().write_all(b"two\n").unwrap();
    assert!(child.wait().unwrap().success());
    assert!(server.request(1).prompt().ends_with("two"));
    server.assert_valid_and_extending();
}

#[test]
fn a_mode_switch_is_appended_as_news() {
    let server = Server::start([Turn::text("One."), Turn::text("Two.")]);
    Run::of(&mut project().command(&server, Wire::Messages), "a\n/mode plan\nb\n").success();
    assert!(server.request(1).prompt().contains("plan"));
    server.assert_valid_and_extending();
}

#[test]
fn a_key_comes_from_dot_env_however_it_is_saved_but_a_url_does_not() {
    let (project, server) = (project(), Server::start([Turn::text("ok")]));
    let url = server.base_url(Wire::Messages);
    project.write(".env", "\u{feff}export ANTHROPIC_API_KEY=\"from-the-file\"\r\nANTHROPIC_BASE_URL=http://127.0.0.1:0\r\n");
    let run = Run::of(project.trench().env("ANTHROPIC_BASE_URL", url).args(["-p", "go"]), "");
    assert!(run.success().stderr.contains(".env"));
    let request = server.request(0);
    let sent = request.header("x-api-key").or(request.header("authorization"));
    assert!(sent.unwrap().ends_with("from-the-file"));
}

#[test]
fn the_flag_wins_over_the_environment_and_that_over_the_config() {
    let (project, server) = (project(), Server::with(|_| Turn::text("ok")));
    project.config("\u{feff}model = \"compatible/config\"\r\n");
    let command = || project.command(&server, Wire::Chat);
    Run::of(command().args(["-p", "go", "--model", "compatible/a/flag"]), "").success();
    Run::of(command().args(["-p", "go"]), "").success();
    Run::of(command().args(["-p", "go"]).env_remove("TRENCH_MODEL"), "").success();
    let models: Vec<_> = server.requests().iter().map(|it| it.model().to_owned()).collect();
    assert_eq!(models, ["a/flag", "scripted", "config"]);
}

#[test]
fn a_mistake_in_the_config_is_named() {
    let (project, server) = (project(), Server::start([]));
    project.config("modle = \"x\"\n");
    let run = project.run(&server, Wire::Chat, ["-p", "go"]).exits(1);
    assert!(run.stderr.contains("config.toml") && run.stderr.contains("modle"), "{}", run.stderr);
}

#[test]
fn state_is_the_owners_alone_and_the_project_gets_no_files() {
    let (project, server) = (project(), Server::start([Turn::text("ok")]));
    project.run(&server, Wire::Chat, ["-p", "go"]).success();
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&project.home().join(".local/state/trench")), 0o700);
    assert_eq!(mode(&crate::sessions::log_of(&project)), 0o600);
    assert_eq!(project.root().read_dir().unwrap().count(), 0);
}

#[test]
fn completions_name_the_flags() {
    let run = Run::of(project().trench().args(["completions", "bash"]), "").success();
    assert!(run.stdout.contains("--max-cost"));
}

#[test]
fn piped_input_may_be_text_in_any_encoding_or_an_image_but_no_other_bytes() {
    let (project, server) = (project(), Server::with(|_| Turn::text("ok")));
    let binary: Vec<u8> = (0..=255).chain([0; 256]).collect();
    for (bytes, code) in [(&b"\xff\xfeh\0i\0"[..], 0), (crate::compaction::GIF, 0), (&binary, 1)] {
        let input = std::fs::File::open(project.write("in", bytes).path("in")).unwrap();
        let mut command = project.command(&server, Wire::Messages);
        let output = command.args(["-p", "Look"]).stdin(input).output().unwrap();
        assert_eq!(output.status.code(), Some(code));
    }
    assert_eq!((server.requests().len(), server.request(0).prompt()), (2, "Look\n\nhi".into()));
    assert!(server.request(1).body().contains("image/"));
}

#[test]
#[cfg(target_os = "linux")]
fn events_that_cannot_be_written_fail_the_run() {
    let (project, server) = (project(), Server::with(|_| Turn::text("ok")));
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let mut command = project.command(&server, Wire::Messages);
    let output = command.args(["-p", "go", "--json"]).stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
}
