//! What each mode asks, and what the person's answers do.

use trench_testkit::{Project, Run, Server, ToolResult, Turn, Value, Wire, json};

use crate::commands::{results, run};
use crate::project;

fn asking(command: &str, access: &str) -> Turn {
    Turn::call("run_command", json!({"command": command, "access": access, "reason": "It must."}))
}

fn write(path: &str) -> Turn {
    Turn::call("write_file", json!({"path": path, "content": "new\n"}))
}

/// Plays `turns` in `mode` with a person who gives `answers`. Returns the questions and results.
fn attended<const N: usize>(
    project: &Project,
    (mode, sandbox): (&str, &str),
    turns: [Turn; N],
    answers: &str,
) -> (Vec<Value>, [ToolResult; N]) {
    let server = Server::start(turns.into_iter().chain([Turn::text("Done.")]));
    let mut command = project.command(&server, Wire::Messages);
    command.args(["--json", "--mode", mode]).env("TRENCH_SANDBOX", sandbox);
    let mut events = Run::of(&mut command, &format!("Go.\n{answers}\n")).success().events();
    events.retain(|event| event["type"] == "approval");
    (events, server.request(N).all_results().try_into().unwrap())
}

const AUTO: (&str, &str) = ("auto", "");

#[test]
fn once_allows_one_command_and_a_refusal_carries_the_comment() {
    let project = project();
    project.write("../outside/file", "");
    let touch =
        |name: &str| asking(&format!("touch ../outside/{name}"), &format!("../outside/{name}"));
    let turns = [touch("a"), run("touch ../outside/b"), touch("c")];
    let (asked, [once, unasked, refused]) = attended(&project, AUTO, turns, "y\nKeep it inside.");
    assert!(!once.is_error && unasked.is_error, "{once:?} {unasked:?}");
    assert!(refused.text.ends_with("The user refused: Keep it inside."), "{refused:?}");
    assert!(project.path("../outside/a").exists() && !project.path("../outside/c").exists());
    let shown = asked[0].to_string();
    assert!(shown.contains("/outside?") && shown.contains("It must."), "{shown}");
}

#[test]
fn always_holds_for_that_prefix_in_that_project_and_in_later_sessions() {
    let project = project();
    let init = |name: &str| asking(&format!("git init -q ../{name}"), "unconfined");
    let turns = [init("a"), init("b"), asking("git init -q ../c; touch ../d", "unconfined")];
    let (asked, [_, again, chained]) = attended(&project, AUTO, turns, "a\nn");
    assert!(!again.is_error && chained.is_error && asked.len() == 2, "{asked:?}");
    assert!(asked[1].to_string().contains("no rule allows `touch ../d`"), "{asked:?}");
    assert!(!results(&project, [init("later")])[0].is_error);
    let doctor = Run::of(project.trench().arg("doctor"), "").success().stdout;
    assert!(doctor.contains("`git init` outside the sandbox (an \"always\" answer"), "{doctor}");

    let server = Server::start([init("elsewhere"), Turn::text("Done.")]);
    Run::of(
        project
            .command(&server, Wire::Messages)
            .args(["-p", "Go."])
            .current_dir(project.path("../a")),
        "",
    );
    assert!(server.request(1).results()[0].text.contains("needs approval"));
}

#[test]
fn ask_mode_asks_about_each_change_and_command_and_still_confines() {
    let project = project();
    let turns = [
        write("a"),
        write("b"),
        Turn::call("read_file", json!({"path": "a"})),
        run("touch c ../d"),
    ];
    let (asked, [_, refused, read, _]) = attended(&project, ("ask", ""), turns, "y\nn\ny");
    assert!(asked.len() == 3 && asked[0].to_string().contains("+new"), "{asked:?}");
    assert!(refused.is_error && !read.is_error);
    assert_eq!(
        ["a", "b", "c", "../d"].map(|path| project.path(path).exists()),
        [true, false, true, false]
    );
}

#[test]
fn without_a_sandbox_each_command_is_asked_about() {
    let project = project();
    let (asked, [allowed, refused]) =
        attended(&project, ("auto", "none"), [run("touch a"), run("touch b")], "y\nn");
    assert!(asked[0].to_string().contains("outside the sandbox (none works here"), "{asked:?}");
    assert!(!allowed.is_error && refused.is_error && !project.path("b").exists());
}

#[test]
fn plan_mode_gives_no_way_to_write_whatever_the_rules_say() {
    let project = project();
    project.config("[allow]\nunconfined = ['touch']");
    let turns = [run("touch a"), asking("touch b", "unconfined"), asking("touch c", "..")];
    let (asked, results) = attended(&project, ("plan", ""), turns, "");
    assert!(asked.is_empty() && results.iter().all(|result| result.is_error), "{results:?}");
}

#[test]
fn full_mode_asks_nothing() {
    let project = project();
    let (asked, _) = attended(&project, ("full", ""), [write("../a"), run("touch ../b")], "");
    assert!(asked.is_empty() && project.path("../a").exists() && project.path("../b").exists());
}

#[test]
fn unattended_what_needs_approval_is_refused_and_the_run_goes_on() {
    let project = project();
    let [network, outside, inside] =
        results(&project, [asking("true", "network"), write("../a"), asking("touch a", ".")]);
    assert!(network.is_error && network.text.contains("--network"), "{network:?}");
    assert!(outside.is_error && !project.path("../a").exists() && !inside.is_error);
}
