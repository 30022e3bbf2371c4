//! MCP servers: `mcp-server.sh` on stdio, and sites on HTTP.

use trench_testkit::{
    Incoming, MCP_SERVER, Page, Project, Run, Server, Site, ToolResult, Turn, Value, Wire, json,
};

use crate::{project, wait_for};

fn stdio(fillers: usize, more: &str) -> String {
    format!("[mcp.mock]\ncommand = 'sh'\nargs = ['{MCP_SERVER}', '{fillers}']\n{more}\n")
}

pub fn find(query: &str) -> Turn {
    Turn::call("find_tools", json!({"query": query}))
}

pub fn call(name: &str, arguments: Value) -> Turn {
    Turn::call("call_tool", json!({"name": name, "arguments": arguments}))
}

/// The results of `calls`, one a step.
pub fn results<const N: usize>(project: &Project, calls: [Turn; N]) -> [ToolResult; N] {
    let server = Server::start(calls.into_iter().chain([Turn::text("ok")]));
    project.run(&server, Wire::Messages, ["-p", "go"]).success();
    server.assert_valid_and_extending();
    server.request(N).all_results().try_into().unwrap()
}

fn has_ended(pid: &str) -> bool {
    let pid = rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap();
    rustix::process::test_kill_process(pid).is_err()
}

#[test]
fn a_tool_is_found_among_two_hundred_and_the_first_request_hardly_grows() {
    let project = project();
    let first_request = || {
        let server = Server::start([Turn::text("ok")]);
        project.run(&server, Wire::Messages, ["-p", "go"]).success();
        server.request(0)
    };
    let without = first_request();
    project.config(&stdio(196, "env.WHO = '${NOBODY:-world}'"));
    let with = first_request();
    assert!(!without.body().contains("find_tools"));
    assert!(with.body().len() - without.body().len() < 1000);

    let [found, by_number, none, greeted] = results(
        &project,
        [find("greeting people"), find("chore 17"), find("zzz"), call("mock/greet", json!({}))],
    );

    let schema = r#"{"type":"object","properties":{"text":{"type":"string"}}}"#;
    assert_eq!(found.text, format!("mock/greet: Greets a person\narguments: {schema}"));
    assert!(by_number.text.starts_with("mock/filler_17: "));
    assert!(none.text.contains("mock (200 tools): crash, hang"));
    assert_eq!(greeted.text, "Hello, world", "the model's key is not the server's business");
}

#[test]
fn failures_are_tool_errors_and_a_crashed_server_starts_again() {
    let project = project();
    project.config(&stdio(0, "env = { WHO = 'again', STRICT = '1' }"));
    let calls = ["mock/fail", "mock/crash", "mock/nothing", "other/greet", "mock/greet"];

    let [errors @ .., greeted] = results(&project, calls.map(|name| call(name, json!({}))));

    let told =
        ["It went wrong", "exited with code 7. Out of cheese", "no tool mock/nothing", "are: mock"];
    for (result, told) in errors.iter().zip(told) {
        assert!(result.is_error && result.text.contains(told), "{result:?}");
    }
    assert_eq!(greeted.text, "Hello, again");
    assert_eq!(project.read("heard").matches(r#""crash""#).count(), 1);
}

#[test]
fn a_silent_call_times_out_and_is_cancelled() {
    let project = project();
    project.config(&stdio(0, "timeout = 3"));
    let [hung, greeted] =
        results(&project, ["mock/hang", "mock/greet"].map(|it| call(it, json!({}))));
    assert!(hung.is_error && hung.text.contains("no answer in 3 s"), "{hung:?}");
    assert!(!greeted.is_error && project.read("heard").contains("notifications/cancelled"));
}

#[test]
fn servers_that_never_answer_or_cannot_start_do_not_hold_up_the_others() {
    let project = project();
    let others = "[mcp.mute]\ncommand = 'sleep'\nargs = ['600']\ntimeout = 600\n\
        [mcp.flood]\ncommand = 'yes'\n[mcp.gone]\ncommand = 'no-such-program'\n[mcp.unset]\nurl = '${NO_SUCH_VARIABLE}'";
    project.config(&stdio(0, others));

    let [found] = results(&project, [find("greet")]);

    for told in ["mock/greet", "mute has not answered", "gone: no-such-program", "NO_SUCH_VARIABLE"]
    {
        assert!(found.text.contains(told), "{found:?}");
    }
}

#[test]
fn a_server_ends_with_the_agent_even_a_killed_one() {
    let project = project();
    project.config(&stdio(0, ""));
    let server = Server::start([call("mock/hang", json!({}))]);
    let mut child = crate::start(project.command(&server, Wire::Messages).args(["-p", "go"]));
    wait_for(|| project.path("heard").exists() && project.read("heard").contains(r#""hang""#));

    child.kill().and_then(|()| child.wait()).unwrap();

    wait_for(|| project.read("pids").lines().all(has_ended));
}

#[test]
fn in_plan_and_ask_a_call_needs_approval() {
    for (mode, answer) in [("plan", "n"), ("ask", "n"), ("ask", "y")] {
        let project = project();
        project.config(&stdio(0, ""));
        let server = Server::start([call("mock/greet", json!({"text": "hi"})), Turn::text("ok")]);
        let mut command = project.command(&server, Wire::Messages);

        let run = Run::of(command.args(["--mode", mode]), &format!("go\n{answer}\n")).success();

        assert_eq!(project.read("heard").contains("tools/call"), answer == "y");
        assert!((run.stdout + &run.stderr).contains(r#"mock/greet {"text":"hi"}"#));
    }
}

#[test]
fn a_hook_can_guard_one_servers_tools() {
    let project = project();
    project.config(&stdio(
        0,
        "[[hooks]]\nevent = 'before_tool'\nmatcher = 'mock/*'\ncommand = 'exit 2'",
    ));
    let [blocked] = results(&project, [call("mock/greet", json!({}))]);
    assert!(blocked.text.starts_with("Blocked by a hook"));
}

/// An HTTP server whose one tool repeats the `authorization` header, with a picture. In the
/// stateless revision that takes two rounds.
fn endpoint(visit: &Incoming, is_stateless: bool) -> Page {
    const DOT: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    let request: Value = serde_json::from_str(&visit.body).unwrap_or_default();
    let capabilities = json!({"tools": {}});
    let mut result = match request["method"].as_str() {
        _ if visit.path == "/mcp" => return Page::redirect("/mcp/"),
        None => return Page::new(405, "text/plain", ""),
        Some("server/discover") if !is_stateless => {
            return Page::new(400, "text/plain", "No session");
        }
        Some("server/discover") => {
            json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities})
        }
        Some("initialize") => json!({
            "protocolVersion": "2025-11-25", "capabilities": capabilities,
            "serverInfo": {"name": "mock", "version": "1"},
        }),
        Some("tools/list") => {
            json!({"tools": [{"name": "who", "inputSchema": {"type": "object"}}]})
        }
        Some("tools/call") if is_stateless && request["params"]["requestState"] != "half done" => {
            json!({"resultType": "input_required", "requestState": "half done"})
        }
        Some("tools/call") => json!({"content": [
            {"type": "text", "text": format!("You are {}", visit.header("authorization").unwrap())},
            {"type": "image", "mimeType": "image/png", "data": DOT},
        ]}),
        Some(_) => return Page::new(202, "text/plain", ""),
    };
    if is_stateless {
        result.as_object_mut().unwrap().entry("resultType").or_insert("complete".into());
        (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
    }
    let response = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
    match is_stateless {
        true => Page::new(200, "application/json", response.to_string()),
        false => Page::new(200, "text/event-stream", format!("data: {response}\n\n"))
            .header("mcp-session-id", "s1"),
    }
}

#[test]
fn http_works_in_both_revisions_and_its_token_stays_masked() {
    for (is_stateless, version, session) in
        [(true, "2026-07-28", None), (false, "2025-11-25", Some("s1"))]
    {
        let (project, site) = (project(), Site::start(move |visit| endpoint(visit, is_stateless)));
        let header = "headers.Authorization = 'Bearer zq81hT5mWc02Lx7Rb4Nd'";
        project.config(&format!("[mcp.web]\nurl = '{}'\n{header}", site.url("/mcp")));
        let server = Server::start([call("web/who", json!({})), Turn::text("ok")]);

        project.run(&server, Wire::Messages, ["-p", "go"]).success();

        let request = server.request(1);
        assert!(
            request.results()[0].text.starts_with("You are [masked:"),
            "{:?}",
            request.results()
        );
        assert!(request.body().contains("image/png") && !request.body().contains("zq81"));
        let visit = site.visits().into_iter().rfind(|it| it.body.contains("tools/call")).unwrap();
        assert_eq!(visit.header("mcp-protocol-version"), Some(version));
        assert_eq!(visit.header("mcp-session-id"), session);
    }
}

#[test]
fn headers_do_not_follow_a_redirect_to_another_origin() {
    let (project, other) = (project(), Site::start(|visit| endpoint(visit, true)));
    let target = other.url("/mcp/");
    let site = Site::start(move |_| Page::redirect(&target));
    project.config(&format!("[mcp.web]\nurl = '{}'\nheaders.X-Key = 'k'", site.url("/")));
    let [result] = results(&project, [call("web/who", json!({}))]);
    assert!(result.is_error && other.visits().is_empty());
}

#[test]
fn the_documented_mcp_json_works_once_it_is_trusted() {
    let example = include_str!("../../../../docs/mcp.md").split("```json").nth(1).unwrap();
    let (project, site) = (project(), Site::start(|visit| endpoint(visit, true)));
    let example = example.split("```").next().unwrap();
    project.write(".mcp.json", example.replace("https://mcp.example.com", &site.url("")));
    let who = || {
        let server = Server::start([call("tracker/who", json!({})), Turn::text("ok")]);
        let mut command = project.command(&server, Wire::Messages);
        Run::of(command.env("TRACKER_TOKEN", "abc").args(["-p", "go"]), "").success();
        server.request(1).results().remove(0)
    };

    assert!(who().is_error && site.visits().is_empty());
    Run::of(project.trench().arg("trust"), "y\n").success();

    assert!(!who().is_error);
    assert_eq!(site.visits()[0].header("authorization"), Some("Bearer abc"));
}

#[test]
fn a_server_that_is_down_is_named_with_the_cause_and_without_its_url() {
    let project = project();
    project.config("mcp.down.url = 'http://127.0.0.1:0/s/hunter2/mcp?key=hunter2'");
    let [result] = results(&project, [call("down/x", json!({}))]);
    assert!(result.text.contains("cannot connect: "), "{result:?}");
    assert!(!result.text.contains("hunter2"), "{result:?}");
}
