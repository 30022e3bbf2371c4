//! Sub-agents and the to-do list.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use trench_testkit::{Request, Run, Server, Turn, Value, Wire, json};

use crate::{project, wait_for};

fn is_sub_agent(request: &Request) -> bool {
    !request.tools().iter().any(|tool| tool == "delegate")
}

/// A parent that delegates once, and a sub-agent that sends `calls` and reports.
fn delegating(arguments: Value, calls: Turn) -> Server {
    Server::with(move |request| match (is_sub_agent(request), request.all_results().is_empty()) {
        (false, true) => Turn::call("delegate", arguments.clone()),
        (false, false) => Turn::text("parent done"),
        (true, true) => calls.clone(),
        (true, false) => Turn::text("the report"),
    })
}

fn write() -> Turn {
    Turn::call("write_file", json!({"path": "new", "content": "x"}))
}

#[test]
fn a_sub_agent_starts_fresh_on_the_cheaper_model_and_only_its_report_returns() {
    let project = project();
    project
        .config("delegate_model = 'anthropic/cheap'")
        .write("a", "long-file")
        .write("AGENTS.md", "a-rule");
    let server = delegating(json!({"task": "look"}), Turn::call("read_file", json!({"path": "a"})));

    let run = project.run(&server, Wire::Messages, ["-p", "parent-prompt"]).success();

    let (sub, last) = (server.request(2), server.request(3));
    assert_eq!(sub.model(), "cheap");
    assert!(sub.system().contains("a-rule") && !sub.body().contains("parent-prompt"));
    assert_eq!(sub.results()[0].text, "long-file");
    assert_eq!(last.results()[0].text, "the report");
    assert!(!last.body().contains("long-file") && last.extends(&server.request(0)));
    assert_eq!(run.stdout, "parent done\n");
}

#[test]
fn a_sub_agent_cannot_write_or_delegate_unless_asked_to_write() {
    let project = project();
    let calls = Turn::call("delegate", json!({"task": "deeper"}))
        .and_call("run_command", json!({"command": "touch new"}))
        .and_call("write_file", json!({"path": "new", "content": "x"}));
    let server = delegating(json!({"task": "look"}), calls);

    project.run(&server, Wire::Messages, ["-p", "go"]).success();

    assert!(server.request(2).results()[0].text.contains("Unknown tool"));
    assert!(!project.path("new").exists());
}

#[test]
fn a_writing_sub_agent_is_bound_by_the_parents_mode_and_approvals() {
    for (mode, answer, writes) in
        [("auto", "", true), ("plan", "", false), ("ask", "n\n", false), ("ask", "y\n", true)]
    {
        let project = project();
        let server = delegating(json!({"task": "make", "write": true}), write());
        let mut command = project.command(&server, Wire::Messages);

        Run::of(command.args(["--mode", mode]), &format!("go\n{answer}")).success();

        assert_eq!(project.path("new").exists(), writes, "{mode} {answer}");
    }
}

#[test]
fn sub_agents_run_at_once() {
    let arrived = Arc::new(AtomicUsize::new(0));
    // The first task is answered only once the second has asked: in turn, it would ask for ever.
    let server = Server::with(move |request| match request.user_text() {
        _ if !is_sub_agent(request) && request.results().is_empty() => {
            Turn::call("delegate", json!({"task": "one"}))
                .and_call("delegate", json!({"task": "two"}))
        }
        _ if !is_sub_agent(request) => Turn::text("done"),
        task if task.starts_with("two") => {
            arrived.store(1, Ordering::SeqCst);
            Turn::text("second")
        }
        _ if arrived.load(Ordering::SeqCst) == 0 => {
            Turn::call("list_files", json!({"glob": request.index.to_string()}))
        }
        _ => Turn::text("first"),
    });

    project().run(&server, Wire::Messages, ["-p", "go", "--max-steps", "200"]).success();

    let results = server.requests().last().unwrap().results();
    assert_eq!([&results[0].text, &results[1].text], ["first", "second"]);
}

#[test]
fn a_sub_agent_uses_up_the_parents_steps() {
    let server = delegating(json!({"task": "look"}), Turn::call("list_files", json!({})));
    project().run(&server, Wire::Messages, ["-p", "go", "--max-steps", "2"]).exits(3);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn an_interrupt_reaches_a_sub_agent() {
    let (project, server) =
        (project(), delegating(json!({"task": "look"}), Turn::text("…").stall()));
    let mut child = crate::start(project.command(&server, Wire::Messages).args(["-p", "go"]));
    wait_for(|| server.requests().len() == 2);
    crate::signal(&child, "INT");
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn the_to_do_list_is_shown_and_works_in_plan_mode() {
    let items =
        json!([{"text": "a", "status": "completed"}, {"text": "b", "status": "in_progress"}]);
    let server = Server::start([Turn::call("todo", json!({"items": items})), Turn::text("ok")]);

    let run =
        project().run(&server, Wire::Messages, ["-p", "go", "--json", "--mode", "plan"]).success();

    let shown = run.events().into_iter().find(|event| event["type"] == "todo").unwrap();
    assert_eq!(shown["items"], json!([{"text": "a", "status": "done"}, items[1]]));
    assert_eq!(server.request(1).results()[0].text, "1 of 2 done.");
}
