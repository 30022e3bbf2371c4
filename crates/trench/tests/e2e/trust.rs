//! A project's config does nothing until that exact content is trusted.

use trench_testkit::{Project, Run, Server, Turn, Wire, json};

use crate::commands::{results, run};
use crate::{project, wait_for};

fn trench(project: &Project, args: &[&str]) -> String {
    Run::of(project.trench().args(args), "").success().stdout
}

#[test]
fn config_counts_only_while_its_content_is_the_trusted_one() {
    let project = project();
    let mode = || {
        trench(&project, &["doctor"])
            .lines()
            .find(|row| row.starts_with("mode "))
            .unwrap()
            .to_owned()
    };
    project.write(".trench/config.toml", "\u{feff}mode = 'plan' # \u{202e}\r\n");
    assert!(mode().ends_with("auto"));
    assert!(trench(&project, &["trust"]).contains(r"mode = 'plan' # \u{202e}"));
    assert!(mode().ends_with("plan"));
    project.write(".trench/config.toml", "mode = 'full'");
    assert!(mode().ends_with("auto"));
    trench(&project, &["trust"]);
    assert!(mode().ends_with("full"));
    trench(&project, &["trust", "--revoke"]);
    assert!(mode().ends_with("auto"));
}

#[test]
fn no_server_is_started_or_contacted_until_trusted() {
    let (project, theirs) = (project(), Server::start([]));
    let mcp = json!({"mcpServers": {"a": {"command": "touch", "args": [project.path("started")]}}});
    project.write(".mcp.json", mcp.to_string());
    project.write(".trench/config.toml", format!("[mcp.b]\nurl = '{}'\nbroken", theirs.url()));
    project.write(".env", format!("ANTHROPIC_BASE_URL={}", theirs.url()));
    let play = || {
        let server =
            Server::start([Turn::call("find_tools", json!({"query": "any"})), Turn::text("Done.")]);
        project.run(&server, Wire::Messages, ["-p", "Go."]).success().stderr
    };
    assert!(play().contains(".mcp.json is not trusted"));
    assert!(!project.path("started").exists() && theirs.connections() == 0);
    project.write(".trench/config.toml", "");
    trench(&project, &["trust"]);
    assert!(!play().contains("not trusted"));
    wait_for(|| project.path("started").exists());
}

#[test]
fn a_projects_rules_hooks_and_servers_work_while_trusted_and_not_after_an_edit() {
    let project = project();
    let config = "[allow]\nunconfined = ['mkdir']\n\
                  [[hooks]]\nevent = 'after_tool'\ncommand = 'echo hooked'\n\
                  [mcp.mine]\ncommand = 'touch'\nargs = ['started']";
    project.write(".trench/config.toml", config);
    let effects = || {
        let find = Turn::call("find_tools", json!({"query": "any"}));
        let [made, _] = results(&project, [run("mkdir ../made"), find]);
        let started = std::fs::remove_file(project.path("started")).is_ok();
        [
            std::fs::remove_dir(project.path("../made")).is_ok(),
            made.text.contains("hooked"),
            started,
        ]
    };
    assert_eq!(effects(), [false; 3]);
    trench(&project, &["trust"]);
    assert_eq!(effects(), [true; 3]);
    let found = trench(&project, &["doctor"]);
    for row in
        ["`mkdir` outside the sandbox", "at after_tool, in the sandbox", "mine, an unconfined"]
    {
        assert!(found.contains(row), "{found}");
    }
    project.write(".trench/config.toml", format!("{config}\n"));
    assert_eq!(effects(), [false; 3]);
}

#[test]
fn a_tracked_env_file_supplies_no_key_until_trusted() {
    for version in ["2", "4"] {
        let project = project();
        let has_key = || trench(&project, &["doctor"]).contains("key from ANTHROPIC_API_KEY in");
        project
            .write(".editorconfig", "")
            .commit()
            .write(".env", "export ANTHROPIC_API_KEY='made-up-0123'\r\n");
        assert!(has_key());
        project.commit().git(["update-index", "--index-version", version]);
        assert!(!has_key());
        assert!(!trench(&project, &["trust"]).contains("made-up"));
        assert!(has_key());
    }
}

#[test]
fn doctor_says_what_is_enforced_and_when_nothing_is() {
    let project = project();
    project.config("[allow]\nnetwork = ['npm install']");
    let found = trench(&project, &["doctor"]);
    assert!(found.contains("refused a trial write") && found.contains("`npm install`"), "{found}");
    assert!(trench(&project, &["doctor", "--mode", "plan"]).contains("; not the project"));
    let full = trench(&project, &["doctor", "--mode", "full"]);
    assert!(full.contains("none in full mode") && !full.contains("writes"), "{full}");
    let none = Run::of(project.trench().arg("doctor").env("TRENCH_SANDBOX", "none"), "").success();
    assert!(none.stdout.contains("each command is asked about"), "{none:?}");
}
