//! Hooks at the four events.

use trench_testkit::{Project, Run, Server, Turn, Value, Wire, json};

use crate::project;

fn hook(event: &str, command: &str, more: &str) -> String {
    format!("[[hooks]]\nevent = '{event}'\ncommand = '''{command}'''\n{more}\n")
}

fn write(path: &str, content: &str) -> Turn {
    Turn::call("write_file", json!({"path": path, "content": content}))
}

/// A project whose config is the example in `docs/hooks.md` that holds `words`.
fn documented(words: &str) -> Project {
    let mut examples = include_str!("../../../../docs/hooks.md").split("```toml").skip(1);
    let example = examples.find_map(|it| it.split("```").next().filter(|it| it.contains(words)));
    let project = project();
    project.config(example.unwrap());
    project
}

#[test]
fn a_guard_sees_the_call_and_blocks_it_with_its_reason() {
    let project = project();
    let guard = hook(
        "before_tool",
        "cat >seen; echo not today >&2; exit 2",
        "matcher = 'write_*|edit_file'",
    );
    project.config(&guard).write("a", "a");
    let server = Server::start([
        write("b", "b"),
        Turn::call("read_file", json!({"path": "a"})),
        Turn::text("ok"),
    ]);

    project.run(&server, Wire::Messages, ["-p", "go"]).success();

    let result = &server.request(1).results()[0];
    assert!(result.is_error && result.text == "Blocked by a hook: not today");
    assert!(!project.path("b").exists());
    assert_eq!(server.request(2).results()[0].text, "a");
    let seen: Value = serde_json::from_str(&project.read("seen")).unwrap();
    assert_eq!([&seen["event"], &seen["tool_name"]], ["before_tool", "write_file"]);
    assert_eq!(
        seen["tool_input"],
        json!({"path": "b", "content": "b", "file_path": project.path("b")})
    );
}

#[test]
fn a_guard_that_denies_in_json_or_never_answers_blocks_and_one_that_fails_is_reported() {
    let deny = r#"echo '{"hookSpecificOutput":{"permissionDecision":"deny","permissionDecisionReason":"no"}}' "#;
    for (command, more, told) in [
        (deny, "", Some("hook: no")),
        (r#"echo '{"permissionDecision":"deny"}' "#, "", Some("Blocked by a hook")),
        ("sleep 600", "timeout = 0.2", Some("timed out after 0.2 s")),
        ("echo oops >&2; exit 1", "", None),
    ] {
        let project = project();
        let server = Server::start([write("b", &"b".repeat(200_000)), Turn::text("ok")]);
        project.config(&hook("before_tool", command, more));

        let run = project.run(&server, Wire::Messages, ["-p", "go"]).success();

        assert_eq!(project.path("b").exists(), told.is_none());
        match told {
            Some(told) => assert!(server.request(1).results()[0].text.contains(told)),
            None => assert!(run.stderr.contains("exited with code 1. oops"), "{run:?}"),
        }
    }
}

#[test]
fn a_prompt_hook_adds_masked_text_or_drops_the_prompt() {
    let project = project();
    let command = "if grep -q forbidden; then echo no >&2; exit 2; fi; sleep 600 & cat .env";
    project.config(&hook("prompt", command, "")).write(".env", "API_TOKEN=zq81hT5mWc02Lx7Rb4Nd");
    let server = Server::start([Turn::text("ok")]);

    let blocked = project.run(&server, Wire::Messages, ["-p", "forbidden"]).exits(1);
    project.run(&server, Wire::Messages, ["-p", "go"]).success();

    assert!(blocked.stderr.contains("Blocked by a hook: no"));
    assert!(server.request(0).prompt().contains("API_TOKEN=[masked:"));
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_flood_from_a_hook_is_cut_and_keeps_its_end() {
    let project = project();
    project.config(&hook("after_tool", "yes | head -c 30000000; echo last", ""));
    let server = Server::start([write("a", "a"), Turn::text("ok")]);

    project.run(&server, Wire::Messages, ["-p", "go"]).success();

    let text = &server.request(1).results()[0].text;
    assert!(text.len() < 11_000 && text.ends_with("y\nlast"));
}

#[test]
fn the_documented_formatter_gets_each_changed_file_as_one_word() {
    let project = documented("rustfmt");
    project.write("../bin/rustfmt", "#!/bin/sh\nfor file; do :; done\necho formatted >\"$file\"\n");
    Run::of(project.program("chmod").args(["+x", "../bin/rustfmt"]), "").success();
    project.write("../outside.rs", "mine");
    let name = "a $(b) 'c.rs";
    let edit =
        |path| Turn::call("edit_file", json!({"path": path, "old_str": "form", "new_str": "x"}));
    let server = Server::start([
        write(name, "raw"),
        write("a.txt", "raw"),
        edit("../outside.rs"),
        edit(name),
        Turn::text("ok"),
    ]);

    let mut command = project.command(&server, Wire::Messages);
    let path = format!("{}:/usr/bin:/bin", project.path("../bin").display());
    Run::of(command.env("PATH", path).args(["-p", "go"]), "").success();

    assert_eq!(
        [name, "a.txt", "../outside.rs"].map(|it| project.read(it)),
        ["formatted\n", "raw", "mine"]
    );
    assert!(!server.request(4).results()[0].is_error);
    let told = |step| server.request(step).results()[0].text.contains("a hook changed");
    assert_eq!([told(1), told(2)], [true, false]);
    Run::of(project.trench().arg("undo"), "").success();
    assert!(!project.path(name).exists(), "the formatter's change is undone with the agent's");
}

#[test]
fn the_documented_stop_hook_sends_the_agent_back_until_the_tests_pass() {
    let project = documented("test.sh");
    project.write("test.sh", "test -e fixed || { echo 1 failed; exit 1; }");
    let server = Server::start([Turn::text("Done?"), write("fixed", ""), Turn::text("Done.")]);

    let run = project.run(&server, Wire::Messages, ["-p", "go"]).success();

    assert!(server.request(1).prompt().contains("Not done yet, says a hook: 1 failed"));
    assert_eq!(run.stdout, "Done.\n");
    assert!(run.stderr.contains("says a hook: 1 failed"), "the person is told too");

    let stubborn = Server::with(|_| Turn::text("Done?"));
    std::fs::remove_file(project.path("fixed")).unwrap();
    project.run(&stubborn, Wire::Messages, ["-p", "go"]).exits(3);
    assert_eq!(stubborn.requests().len(), 6);
}

#[test]
fn a_hook_that_cannot_work_is_refused_with_the_config() {
    for (config, named) in [
        (hook("on_save", "true", ""), "on_save"),
        (hook("stop", "true", "matcher = '('"), "matcher"),
    ] {
        let run = project().config(&config).run(&Server::start([]), Wire::Messages, ["-p", "go"]);
        assert!(run.code != Some(0) && run.stderr.contains(named), "{run:?}");
    }
}

#[test]
fn a_hook_that_matches_claude_codes_names_is_spoken_to_in_them() {
    let project = documented("PreToolUse");
    project.write(".claude/hooks/guard.sh", "#!/bin/sh\ncat >>seen; exit 2").write("a", "a");
    Run::of(project.program("chmod").args(["+x", ".claude/hooks/guard.sh"]), "").success();
    project.write(".mcp.json", r#"{"mcpServers": {"db": {"command": "true"}}}"#);
    Run::of(project.trench().arg("trust"), "").success();
    let server = Server::start([
        Turn::call("edit_file", json!({"path": "a", "old_str": "a", "new_str": "b"})),
        Turn::call("run_command", json!({"command": "rm a"})),
        crate::mcp::call("db/drop", json!({"table": "t"})),
        write("b", "b"),
        Turn::text("ok"),
    ]);

    project.run(&server, Wire::Messages, ["-p", "go"]).success();

    let seen: Vec<Value> = project.read("seen").lines().map(|it| it.parse().unwrap()).collect();
    let names: Vec<_> = seen.iter().map(|it| &it["tool_name"]).collect();
    assert_eq!(names, ["Edit", "Bash", "mcp__db__drop"]);
    assert_eq!(seen[0]["tool_input"]["new_string"], "b");
    assert_eq!(seen[2]["tool_input"], json!({"table": "t"}));
    assert_eq!([project.read("a"), project.read("b")], ["a", "b"]);
}
