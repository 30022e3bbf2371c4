//! Trench with programs that others wrote. `scripts/check-peers` installs them and runs these.

use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use trench_testkit::{Project, Request, Run, Server, Turn, Value, Wire, json};

use crate::mcp::{call, find, results};
use crate::{TRENCH, project, wait_for};

fn peer(name: &str) -> String {
    let folder = std::env::var("TRENCH_TEST_PEERS").expect("run scripts/check-peers");
    format!("{folder}/node_modules/.bin/{name}")
}

/// A peer that will start Trench, and so has the environment that Trench needs.
fn starter(name: &str, project: &Project, server: &Server) -> Command {
    let (mut command, trench) =
        (project.program(peer(name)), project.command(server, Wire::Messages));
    command.envs(trench.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

fn use_everything(project: &Project) {
    let [found, sum, image, structured, links, slow, invalid] = results(
        project,
        [
            find("sum of two numbers"),
            call("all/get-sum", json!({"a": 2, "b": 40})),
            call("all/get-tiny-image", json!({})),
            call("all/get-structured-content", json!({"location": "Chicago"})),
            call("all/get-resource-links", json!({"count": 2})),
            call("all/trigger-long-running-operation", json!({"duration": 1, "steps": 2})),
            call("all/get-sum", json!({"a": "two"})),
        ],
    );
    assert!(found.text.starts_with("all/get-sum: "), "{found:?}");
    for (result, told) in
        [(sum, "42"), (structured, "temperature"), (links, "://"), (slow, "completed")]
    {
        assert!(!result.is_error && result.text.contains(told), "{result:?}");
    }
    assert!(!image.is_error && !image.text.contains("left out"), "{image:?}");
    assert!(invalid.is_error, "{invalid:?}");
}

#[test]
#[ignore = "needs scripts/check-peers"]
fn server_everything_works_over_stdio() {
    use_everything(
        project().config(&format!("mcp.all.command = '{}'", peer("mcp-server-everything"))),
    );
}

#[test]
#[ignore = "needs scripts/check-peers"]
fn server_everything_works_over_http() {
    let (project, address) =
        (project(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let mut command = project.program(peer("mcp-server-everything"));
    command.arg("streamableHttp").env("PORT", address.port().to_string());
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let outcome = std::panic::catch_unwind(|| {
        wait_for(|| TcpStream::connect(address).is_ok());
        use_everything(project.config(&format!("mcp.all.url = 'http://{address}/mcp'")));
    });
    child.kill().and_then(|()| child.wait()).unwrap();
    outcome.unwrap();
}

#[test]
#[ignore = "needs scripts/check-peers"]
fn server_filesystem_reads_and_writes_and_its_changes_can_be_undone() {
    let project = project();
    project
        .config(&format!("[mcp.fs]\ncommand = '{}'\nargs = ['.']", peer("mcp-server-filesystem")));
    project.write("a.txt", "before").write("../outside.txt", "outside").commit();

    let [found, read, written, outside] = results(
        &project,
        [
            find("write file"),
            call("fs/read_text_file", json!({"path": project.path("a.txt")})),
            call("fs/write_file", json!({"path": project.path("a.txt"), "content": "after"})),
            call("fs/read_text_file", json!({"path": project.path("../outside.txt")})),
        ],
    );

    assert!(found.text.starts_with("fs/write_file: "), "{found:?}");
    assert_eq!(read.text, "before");
    assert!(!written.is_error && outside.is_error);
    assert_eq!(project.read("a.txt"), "after");
    Run::of(project.trench().arg("undo"), "").success();
    assert_eq!(project.read("a.txt"), "before");
}

/// A model that lists the server's tools and then calls each, as the scenarios expect.
/// `context` is what the suite tells a client of the scenario.
fn call_everything(request: &Request, context: &Value) -> Turn {
    let results = request.all_results();
    let Some(listed) = results.first() else { return find("") };
    let names = listed.text.split_once(" tools): ").map_or("", |(_, names)| names);
    // One scenario wants a schema back, exactly as the model saw it.
    if let Some(echo) = names.split(", ").find(|name| name.contains("json_schema_echo")) {
        return match &results[1..] {
            [] => find(names.split(", ").find(|name| *name != echo).unwrap()),
            [found] => {
                let schema = found.text.lines().find_map(|it| it.strip_prefix("arguments: "));
                let schema: Value = schema.unwrap().parse().unwrap();
                call(&format!("it/{echo}"), json!({"schema": schema}))
            }
            _ => Turn::text("ok"),
        };
    }
    let Some(name) = names.split(", ").filter(|it| !it.is_empty()).nth(results.len() - 1) else {
        return Turn::text("ok");
    };
    let given =
        context["toolCalls"].as_array().and_then(|all| all.iter().find(|it| it["name"] == name));
    call(&format!("it/{name}"), given.map_or(json!({"a": 2, "b": 3}), |it| it["arguments"].clone()))
}

fn conforms(revision: &str, scenarios: &[&str]) {
    let failures = scenarios.iter().filter(|scenario| {
        let project = project();
        let client = r#"printf %s "${MCP_CONFORMANCE_CONTEXT:-}" >context; URL=$1 exec "$TRENCH" -p go </dev/null"#;
        project.write("client.sh", client).config("mcp.it.url = '${URL}'");
        let context = project.path("context");
        let server = Server::with(move |request| {
            call_everything(request, &std::fs::read_to_string(&context).unwrap().parse().unwrap_or_default())
        });
        let mut suite = starter("conformance", &project, &server);
        suite.env("TRENCH", TRENCH).args(["client", "--command", "sh client.sh"]);
        let run = Run::of(suite.args(["--scenario", scenario, "--spec-version", revision]), "");
        let said = run.stdout + &run.stderr;
        let tally = said.lines().find(|line| line.starts_with("Passed: "));
        let passed = run.code == Some(0) && tally.is_some_and(|it| !it.starts_with("Passed: 0/"));
        println!("{revision} {scenario}: {}", tally.filter(|_| passed).unwrap_or(&said));
        !passed
    });
    assert_eq!(failures.collect::<Vec<_>>(), Vec::<&&str>::new());
}

#[test]
#[ignore = "needs scripts/check-peers"]
fn the_client_conforms_to_the_handshake_revision() {
    conforms(
        "2025-11-25",
        &["initialize", "tools_call", "sse-retry", "json-schema-2020-12-preservation"],
    );
}

#[test]
#[ignore = "needs scripts/check-peers"]
fn the_client_conforms_to_the_stateless_revision() {
    conforms(
        "2026-07-28",
        &[
            "tools_call",
            "request-metadata",
            "http-standard-headers",
            "http-custom-headers",
            "http-invalid-tool-headers",
            "json-schema-ref-no-deref",
            "json-schema-2020-12-preservation",
        ],
    );
}

#[test]
#[ignore = "needs scripts/check-peers"]
fn acpx_approves_and_refuses_an_edit() {
    for (policy, code, content) in [("--approve-all", 0, "new\n"), ("--deny-all", 5, "old\n")] {
        let project = project();
        project.write("a.txt", "old\n");
        let edit =
            Turn::call("edit_file", json!({"path": "a.txt", "old_str": "old", "new_str": "new"}));
        let server = Server::start([edit, Turn::text("That was all.")]);
        let mut acpx = starter("acpx", &project, &server);
        acpx.args(["--agent", &format!("{TRENCH} acp --mode ask"), policy, "--format", "json"]);

        let run = Run::of(acpx.args(["exec", "Edit it"]), "").exits(code);

        assert_eq!(project.read("a.txt"), content);
        for told in ["session/request_permission", r#""newText":"new\n""#, "end_turn"] {
            assert!(run.stdout.contains(told), "{run:?}");
        }
    }
}

#[test]
#[ignore = "needs scripts/check-peers"]
fn acpx_takes_a_session_up_again_in_a_new_process() {
    let (project, server) = (project(), Server::start([Turn::text("One."), Turn::text("Two.")]));
    let acpx = |args: &[&str]| {
        let mut acpx = starter("acpx", &project, &server);
        acpx.args(["--agent", &format!("{TRENCH} acp"), "--ttl", "1", "--format", "quiet"]);
        Run::of(acpx.args(args), "").success().stdout
    };
    acpx(&["sessions", "new"]);

    assert_eq!(acpx(&["prompt", "first"]).trim(), "One.");
    // The agent's process holds the session until acpx lets it go.
    let free = || Run::of(project.trench().args(["-c", "--plain"]), "").stderr;
    wait_for(|| !free().contains("in use"));
    assert_eq!(acpx(&["prompt", "second"]).trim(), "Two.");
    acpx(&["sessions", "close"]);

    assert!(server.request(1).extends(&server.request(0)));
}
