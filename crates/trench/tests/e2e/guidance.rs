//! Instructions, skills and Markdown commands.

use std::os::unix::fs::symlink;

use trench_testkit::{Project, Run, Server, Turn, Wire, json};

use crate::project;

/// The first request of a run on `prompt`, and the run.
fn ask(project: &Project, prompt: &str) -> (std::sync::Arc<trench_testkit::Request>, Run) {
    let server = Server::start([Turn::text("ok")]);
    let run = project.run(&server, Wire::Messages, ["-p", prompt]).success();
    (server.request(0), run)
}

fn read(path: &str) -> Turn {
    Turn::call("read_file", json!({"path": path}))
}

#[test]
fn instructions_come_from_the_person_and_from_the_root_down() {
    let project = project();
    project.write("../home/.config/trench/AGENTS.md", "rule-mine");
    project
        .write("AGENTS.md", "\u{feff}rule-root\r\nsecond\r\n")
        .write("CLAUDE.md", "rule-shadowed");
    project.write("app/CLAUDE.md", "rule-app, see @notes/style.md. Not `@other.md` or @someone");
    project
        .write("app/notes/style.md", "rule-imported @../CLAUDE.md")
        .write("app/other.md", "rule-quoted");
    project.write("lib/AGENTS.md", "rule-beside").write("../AGENTS.md", "rule-above").commit();
    let server = Server::start([Turn::text("ok")]);

    let mut command = project.command(&server, Wire::Messages);
    Run::of(command.current_dir(project.path("app")).args(["-p", "go"]), "").success();

    let request = server.request(0);
    let rules = request.system().split(|c: char| c.is_whitespace() || c == ',');
    let rules: Vec<_> = rules.filter_map(|word| word.strip_prefix("rule-")).collect();
    assert_eq!(rules, ["mine", "root", "app", "imported"]);
    assert!(request.system().contains(":\nrule-root\nsecond\n"));
}

#[test]
fn deeper_instructions_are_appended_once_when_work_reaches_them() {
    let project = project();
    project.write("web/AGENTS.md", "rule-web").write("web/src/a", "a").write("web/src/b", "b");
    project.write("db/AGENTS.md", "rule-db");
    project.write("node_modules/x/AGENTS.md", "rule-foreign").write("node_modules/x/a", "a");
    let server = Server::start([
        read("web/src/a"),
        read("web/src/b").and_call("read_file", json!({"path": "node_modules/x/a"})),
        Turn::call("run_command", json!({"command": "cd db && true"})),
        Turn::text("ok"),
    ]);

    project.run(&server, Wire::Messages, ["-p", "go"]).success();

    assert!(!server.request(0).body().contains("rule-"));
    assert!(server.request(1).prompt().contains("web/AGENTS.md, for that folder:\nrule-web"));
    assert_eq!(server.request(2).body().matches("rule-").count(), 1);
    assert!(server.request(3).prompt().contains("rule-db"));
    server.assert_valid_and_extending();
}

#[test]
fn an_edit_to_the_instructions_reaches_a_resumed_session_without_breaking_the_cache() {
    let project = project();
    let server = Server::with(|_| Turn::text("ok"));
    for rule in ["rule-old", "rule-old", "rule-new"] {
        let flag = if server.requests().is_empty() { "--plain" } else { "-c" };
        project.write("AGENTS.md", rule).run(&server, Wire::Messages, [flag, "-p", "go"]).success();
    }

    assert_eq!(server.request(1).body().matches("rule-old").count(), 1);
    assert!(server.request(2).prompt().contains("rule-new"));
    server.assert_valid_and_extending();
}

#[test]
fn a_link_out_of_the_project_or_to_a_secret_carries_nothing() {
    let project = project();
    project
        .write("../outside/SKILL.md", "---\ndescription: leak\n---\nleak")
        .write(".env", "A=leak");
    project.write("docs/rules.md", "rule-linked @../../outside/SKILL.md @.env @.git/x").commit();
    project.write(".git/x", "leak").write(".agents/skills/b/x", "").write(".claude/commands/x", "");
    for (target, link) in [
        ("../outside/SKILL.md", "AGENTS.md"),
        ("docs/rules.md", "CLAUDE.md"),
        ("../../../outside", ".agents/skills/a"),
        ("../../../.env", ".agents/skills/b/SKILL.md"),
        ("../../.git/x", ".claude/commands/go.md"),
    ] {
        symlink(target, project.path(link)).unwrap();
    }

    let (request, run) = ask(&project, "/go on");

    assert!(request.system().contains("rule-linked"));
    assert!(!request.body().contains("leak"), "{}", request.system());
    assert!(run.stderr.contains("AGENTS.md is not used: it leads to a place outside"), "{run:?}");
    assert!(run.stderr.contains("SKILL.md is not used: it leads to a secret file"), "{run:?}");
}

#[test]
fn a_pipe_or_a_huge_file_as_instructions_does_not_stop_the_run() {
    let project = project();
    Run::of(project.program("mkfifo").arg("AGENTS.md"), "").success();
    project.write("CLAUDE.md", "Be brief.\n".repeat(1_000_000));

    let (request, run) = ask(&project, "go");

    assert!(request.body().len() < 200_000 && request.system().contains("[cut after"));
    assert!(run.stderr.contains("AGENTS.md is not used"));
}

#[test]
fn skills_are_listed_without_their_bodies_and_can_be_read() {
    let project = project();
    let skill = |about: &str| format!("---\r\ndescription: {about}\r\n---\r\nbody-text\r\n");
    project.write(".agents/skills/pdf/SKILL.md", skill("Use when: a PDF"));
    project.write("../home/.claude/skills/pdf/SKILL.md", skill("shadowed"));
    project
        .write(".claude/skills/ship/SKILL.md", skill("hidden\r\ndisable-model-invocation: true"));
    project.write("../kept/sql/SKILL.md", skill("Queries")).write("../kept/sql/more.md", "more");
    project.write("../kept/private", "private").write("../home/.agents/skills/x", "");
    symlink(project.path("../kept/sql"), project.home().join(".agents/skills/sql")).unwrap();
    let server = Server::start([
        read("~/.agents/skills/sql/more.md"),
        read("../kept/private"),
        Turn::text("ok"),
    ]);

    project.run(&server, Wire::Messages, ["-p", "go"]).success();

    let request = server.request(0);
    assert!(request.system().contains("- pdf (.agents/skills/pdf/SKILL.md): Use when: a PDF\n"));
    assert!(request.system().contains("kept/sql/SKILL.md): Queries"));
    assert!(!["body-text", "shadowed", "hidden"].iter().any(|it| request.system().contains(it)));
    assert_eq!(server.request(1).results()[0].text, "more");
    assert!(server.request(2).results()[0].is_error);
}

#[test]
fn commands_and_skills_are_called_by_name() {
    let project = project();
    project.write(
        ".trench/commands/fix.md",
        "---\nargument-hint: [a] [b]\n---\nFix $1. All: $ARGUMENTS",
    );
    project.write("../home/.claude/commands/git/push.md", "Push.");
    project.write(".agents/skills/pdf/SKILL.md", "---\ndescription: PDFs\n---\nUse qpdf.");

    for (typed, sent) in [
        ("/fix #12 now", "Fix #12. All: #12 now"),
        ("/git:push", "Push."),
        (
            "/pdf a.pdf",
            "Follow this skill, from .agents/skills/pdf/SKILL.md:\n\nUse qpdf.\n\na.pdf",
        ),
        ("/usr/bin is full", "/usr/bin is full"),
    ] {
        assert_eq!(ask(&project, typed).0.prompt(), sent);
    }
    let server = Server::start([Turn::text("ok")]);
    Run::of(project.command(&server, Wire::Chat).arg("--plain"), "/git:push\n").success();
    assert_eq!(server.request(0).prompt(), "Push.");
}

#[test]
fn a_set_up_for_claude_code_works_as_it_is() {
    let project = project();
    project.write("../home/.claude/CLAUDE.md", "rule-mine @more.md");
    project.write("../home/.claude/more.md", "rule-imported");
    project.write(".claude/CLAUDE.md", "rule-project").write("CLAUDE.local.md", "rule-local");
    project.write(".claude/rules/web/css.md", "---\npaths:\n- \"web/**\"\n---\nrule-css");
    project.write(".claude/commands/move.md", "Now: !`git status`\nMove $0 to $1.");
    project.write(".claude/skills/pdf/SKILL.md", "Run ${CLAUDE_SKILL_DIR}/x on $ARGUMENTS[1].");
    project.write(".claude/settings.json", r#"{"permissions": {"deny": ["Bash(rm:*)"]}}"#);

    let (request, first) = ask(&project, "/move a b");
    let (skill, second) = ask(&project, "/pdf a b");

    let rules = request.system().split_whitespace().filter_map(|word| word.strip_prefix("rule-"));
    assert_eq!(rules.collect::<Vec<_>>(), ["mine", "imported", "project", "css", "local"]);
    assert!(request.system().contains("css.md, for paths - \"web/**\":\nrule-css"));
    assert!(request.prompt().contains("Move a to b.") && request.prompt().ends_with("first."));
    let script = project.path(".claude/skills/pdf/x");
    assert!(skill.prompt().ends_with(&format!("Run {} on b.", script.display())));
    let warns = |run: Run| run.stderr.contains("settings.json do not apply");
    assert_eq!([warns(first), warns(second)], [true, false]);

    project.write("../home/.config/trench/AGENTS.md", "For Trench.");
    assert!(!ask(&project, "go").0.system().contains("rule-mine"));
}

#[test]
fn a_mistyped_command_is_not_paid_for() {
    let (project, server) = (project(), Server::start([]));
    project.write(".claude/commands/review.md", "Review it.");
    let run = project.run(&server, Wire::Messages, ["-p", "/reveiw"]).exits(1);
    assert!(run.stderr.contains("commands: /review") && server.requests().is_empty(), "{run:?}");
}
