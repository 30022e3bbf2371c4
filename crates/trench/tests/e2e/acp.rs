//! `trench acp`, with the test as the editor.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use trench_testkit::{MCP_SERVER, Project, Server, Turn, Value, Wire, json};

use crate::{project, wait_for};

struct Editor {
    child: Child,
    messages: Receiver<String>,
    last_id: u64,
    /// Every update and permission request so far.
    heard: Vec<Value>,
    /// The kind of option that it picks when it is asked.
    picks: &'static str,
}

impl Editor {
    /// Starts the agent away from the project, as editors do.
    fn start(project: &Project, server: &Server) -> Editor {
        let mut command = project.command(server, Wire::Messages);
        command.arg("acp").current_dir(project.home()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (sender, messages) = mpsc::channel();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|it| sender.send(it)));
        let mut editor =
            Editor { child, messages, last_id: 0, heard: Vec::new(), picks: "allow_once" };
        let hello = editor.ask("initialize", json!({"protocolVersion": 1}));
        assert_eq!(hello["result"]["protocolVersion"], 1);
        editor
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
    }

    fn response(&mut self) -> Value {
        loop {
            let line = self.messages.recv_timeout(Duration::from_secs(60)).unwrap();
            let message: Value = serde_json::from_str(&line).unwrap();
            let params = &message["params"];
            match message["method"].as_str() {
                None => return message,
                Some("session/update") => self.heard.push(params["update"].clone()),
                Some(_) => {
                    let mut options = params["options"].as_array().unwrap().iter();
                    let option = &options.find(|it| it["kind"] == self.picks).unwrap()["optionId"];
                    let outcome = json!({"outcome": "selected", "optionId": option});
                    self.send(json!({"id": message["id"], "result": {"outcome": outcome}}));
                    self.heard.push(json!({"sessionUpdate": "asked", "call": params["toolCall"]}));
                }
            }
        }
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params);
        self.response()
    }

    fn open(&mut self, project: &Project, servers: Value) -> Value {
        let opened = self.ask("session/new", json!({"cwd": project.root(), "mcpServers": servers}));
        assert_eq!(opened["result"]["modes"]["currentModeId"], "auto", "{opened}");
        opened["result"]["sessionId"].clone()
    }

    fn prompt(&mut self, session: &Value, text: &str) -> Value {
        self.ask("session/prompt", saying(session, text))
    }

    fn updates(&self, kind: &str) -> Vec<&Value> {
        self.heard.iter().filter(|update| update["sessionUpdate"] == kind).collect()
    }

    fn text(&self, kind: &str) -> String {
        self.updates(kind).iter().map(|it| it["content"]["text"].as_str().unwrap()).collect()
    }

    fn leave(mut self) {
        self.child.stdin = None;
        wait_for(|| self.child.try_wait().unwrap().is_some());
        assert!(self.child.wait().unwrap().success());
    }
}

fn saying(session: &Value, text: &str) -> Value {
    json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]})
}

fn edit() -> Turn {
    Turn::call("edit_file", json!({"path": "a.txt", "old_str": "old", "new_str": "new"}))
}

#[test]
fn a_prompt_streams_its_text_plan_and_diffs_and_loads_again_later() {
    let project = project();
    project.write("a.txt", "keep\nold").write(".trench/commands/fix.md", "Mend $ARGUMENTS");
    let todo = json!({"items": [{"text": "Edit", "status": "done"}]});
    let server =
        Server::start([edit().and_call("todo", todo), Turn::text("All done."), Turn::text("Yes.")]);
    let mut editor = Editor::start(&project, &server);
    let session = editor.open(&project, json!([]));

    assert_eq!(editor.prompt(&session, "/fix it")["result"]["stopReason"], "end_turn");

    assert_eq!(
        editor.updates("available_commands_update")[0]["availableCommands"][0]["name"],
        "fix"
    );
    assert_eq!(editor.text("agent_message_chunk"), "All done.");
    assert_eq!(editor.updates("tool_call")[0]["kind"], "edit");
    assert_eq!(editor.updates("plan")[0]["entries"][0]["status"], "completed");
    let diff = json!({"type": "diff", "path": project.path("a.txt"), "oldText": "keep\nold", "newText": "keep\nnew"});
    assert_eq!(editor.updates("tool_call_update")[0]["content"][0], diff);
    editor.leave();

    let mut editor = Editor::start(&project, &server);
    let listed = editor.ask("session/list", json!({"cwd": project.root()}));
    assert_eq!(listed["result"]["sessions"][0]["sessionId"], session);
    for _twice in 0..2 {
        editor.heard.clear();
        let load = json!({"sessionId": session, "cwd": project.root(), "mcpServers": []});
        assert!(editor.ask("session/load", load)["result"].is_object());
        assert_eq!(editor.text("user_message_chunk"), "Mend it");
        assert_eq!(editor.updates("tool_call_update")[0]["content"][0], diff);
    }
    assert_eq!(editor.prompt(&session, "Sure?")["result"]["stopReason"], "end_turn");
    server.assert_valid_and_extending();
    editor.leave();
}

#[test]
fn in_ask_mode_the_editor_decides_with_the_diff_before_it() {
    let project = project();
    project.write("a.txt", "old\n");
    let server = Server::start([edit(), Turn::text("no"), edit(), Turn::text("yes")]);
    let mut editor = Editor::start(&project, &server);
    let session = editor.open(&project, json!([]));
    editor.ask("session/set_mode", json!({"sessionId": session, "modeId": "ask"}));

    for (picks, content) in [("reject_once", "old\n"), ("allow_once", "new\n")] {
        editor.picks = picks;
        editor.prompt(&session, "go");
        assert_eq!(project.read("a.txt"), content);
    }

    editor.prompt(&session, "/undo");
    assert_eq!(project.read("a.txt"), "old\n");

    let asked = &editor.updates("asked")[0]["call"];
    assert_eq!(asked["toolCallId"], editor.updates("tool_call")[0]["toolCallId"]);
    assert_eq!(asked["content"][0]["newText"], "new\n");
    assert_eq!(editor.updates("tool_call_update")[0]["status"], "failed");
    editor.leave();
}

#[test]
fn a_cancel_ends_the_prompt_however_soon_it_comes_and_the_session_goes_on() {
    let project = project();
    let server = Server::with(|request| match request.prompt().ends_with("again") {
        true => Turn::text("ok"),
        false => Turn::text("…").stall(),
    });
    let mut editor = Editor::start(&project, &server);
    let session = editor.open(&project, json!([]));

    for waits in [true, false] {
        editor.request("session/prompt", saying(&session, "go"));
        wait_for(|| !waits || server.requests().len() == 1);
        editor.send(json!({"method": "session/cancel", "params": {"sessionId": session}}));
        assert_eq!(editor.response()["result"]["stopReason"], "cancelled");
    }

    assert_eq!(editor.prompt(&session, "again")["result"]["stopReason"], "end_turn");
    editor.request("session/prompt", saying(&session, "go"));
    editor.leave();
}

#[test]
fn the_editors_servers_and_files_reach_the_model_with_secrets_masked() {
    let project = project();
    project.write(".env", "DB_PASSWORD=hunter2\n");
    let server = Server::start([crate::mcp::call("ide/greet", json!({})), Turn::text("ok")]);
    let mut editor = Editor::start(&project, &server);
    let env = [json!({"name": "WHO", "value": "editor"})];
    let session = editor.open(
        &project,
        json!([{"name": "ide", "command": "sh", "args": [MCP_SERVER], "env": env}]),
    );
    let uri = |name| format!("file://{}/{name}", project.root().display());

    editor.ask(
        "session/prompt",
        json!({"sessionId": session, "prompt": [
            {"type": "text", "text": "See"},
            {"type": "resource_link", "name": "a b", "uri": uri("a%20b#L3:5")},
            {"type": "resource", "resource": {"uri": uri(".env#L1:1"), "text": project.read(".env")}},
        ]}),
    );

    let prompt = server.request(0).prompt();
    assert!(
        prompt.starts_with(&format!("See {} (L3:5)", project.path("a b").display())),
        "{prompt}"
    );
    assert!(prompt.contains("DB_PASSWORD=[masked:"), "{prompt}");
    assert_eq!(server.request(1).results()[0].text, "Hello, editor");
    editor.leave();
}

#[test]
fn bad_requests_get_errors_and_the_connection_lives_on() {
    let project = project();
    let server =
        Server::start([Turn::error(401, "authentication_error", "Bad key"), Turn::text("ok")]);
    let mut editor = Editor::start(&project, &server);
    let session = editor.open(&project, json!([]));

    writeln!(editor.child.stdin.as_ref().unwrap(), "not json").unwrap();
    assert_eq!(editor.response()["error"]["code"], -32700);
    for (method, params, code) in [
        ("no/such", json!({}), -32601),
        ("session/such", json!({"sessionId": session}), -32601),
        ("session/prompt", json!({}), -32602),
        ("session/prompt", saying(&json!("other"), "go"), -32002),
        (
            "session/load",
            json!({"sessionId": "other", "cwd": project.root(), "mcpServers": []}),
            -32002,
        ),
        ("session/new", json!({"cwd": project.path("gone"), "mcpServers": []}), -32603),
        ("session/set_mode", json!({"sessionId": session, "modeId": "wild"}), -32602),
        ("session/prompt", saying(&session, "go"), -32603),
    ] {
        assert_eq!(editor.ask(method, params)["error"]["code"], code, "{method}");
    }

    assert_eq!(editor.prompt(&session, "go")["result"]["stopReason"], "end_turn");
    editor.leave();
}
