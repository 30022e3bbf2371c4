//! One set of scenarios, on all three wire formats and the text protocol.
//!
//! The server refuses what the real services refuse, and splits its events at arbitrary bytes.

use trench_testkit::{Item, KEY, Request, Run, Server, Turn, Value, Wire, json};

use crate::{project, signal, start, wait_for};

/// Runs `scenario` on each wire, side by side, in a thread named after it.
fn on_every_wire(scenario: impl Fn(Wire) + Sync) {
    std::thread::scope(|scope| {
        for wire in Wire::ALL {
            let (thread, scenario) =
                (std::thread::Builder::new().name(format!("{wire:?}")), &scenario);
            thread.spawn_scoped(scope, move || scenario(wire)).unwrap();
        }
    });
}

fn serve(turns: impl IntoIterator<Item = Turn>) -> Server {
    Server::start(turns).split_events(7)
}

fn write(path: &str) -> Turn {
    Turn::call("write_file", json!({"path": path, "content": "written\n"}))
}

fn of_type(run: &Run, kind: &str) -> Vec<Value> {
    run.events().into_iter().filter(|event| event["type"] == kind).collect()
}

#[test]
fn a_task_takes_all_six_tools_to_its_answer() {
    on_every_wire(|wire| {
        let project = project();
        project.write("menu.txt", "café ☕ 2\n");
        let server = serve([
            Turn::reasoning("First a look, 日本語.")
                .and_text("Looking.")
                .and_call("list_files", json!({}))
                .and_call("search_files", json!({"pattern": "☕"}))
                .and_call("read_file", json!({"path": "menu.txt"})),
            Turn::reasoning("")
                .and_call(
                    "edit_file",
                    json!({"path": "menu.txt", "old_str": "☕ 2", "new_str": "🦀 3"}),
                )
                .and_call(
                    "write_file",
                    json!({"path": "show.sh", "content": "cat \"menu.txt\"\n"}),
                ),
            Turn::call("run_command", json!({"command": "sh show.sh"})),
            Turn::text("It costs 3 ✓"),
        ]);

        let run = project.run(&server, wire, ["-p", "Raise the price."]).success();

        assert_eq!(run.stdout, "It costs 3 ✓\n");
        assert!(!run.stderr.contains("tool_call"), "{}", run.stderr);
        assert_eq!(project.read("menu.txt"), "café 🦀 3\n");
        let results = server.request(3).all_results();
        assert!(results.len() == 6 && results.iter().all(|result| !result.is_error), "{results:?}");
        for (at, expected) in
            [(0, "menu.txt"), (1, "menu.txt:1: café ☕ 2"), (2, "café ☕ 2"), (5, "café 🦀 3")]
        {
            assert!(results[at].text.contains(expected), "{:?}", results[at]);
        }
        assert_eq!(server.request(0).tools().is_empty(), wire == Wire::Text);
        server.assert_valid_and_extending();
    });
}

#[test]
fn bad_calls_are_answered_and_the_loop_goes_on() {
    on_every_wire(|wire| {
        let project = project();
        let server = serve([
            Turn::raw_call("write_file", r#"{"path":"a","content":"half"#),
            Turn::raw_call("write_file", ""),
            Turn::raw_call("write_file", "[]"),
            Turn::call("make coffee", json!({})),
            Turn::call("read_file", json!({"path": "missing"})),
            Turn::text("Gave up."),
        ]);

        assert_eq!(project.run(&server, wire, ["-p", "Go."]).success().stdout, "Gave up.\n");

        let results = server.request(5).all_results();
        assert!(results.len() == 5 && results.iter().all(|result| result.is_error), "{results:?}");
        assert!(!project.path("a").exists());
        server.assert_valid_and_extending();
    });
}

#[test]
fn a_call_from_an_unfinished_reply_never_runs() {
    on_every_wire(|wire| {
        let project = project();
        project.config("[providers]\nanthropic.stall_seconds = 1\nopenai.stall_seconds = 1\ncompatible.stall_seconds = 1");
        let server = serve([
            write("cut").cut(),
            write("long").out_of_tokens(),
            write("overloaded").overloaded(),
            write("whole"),
            write("pinged").pings(),
            write("refused").refused(),
        ]);

        let run = project.run(&server, wire, ["-p", "Go.", "--json"]).exits(1);

        let written: Vec<_> =
            project.root().read_dir().unwrap().map(|file| file.unwrap().file_name()).collect();
        assert_eq!(written, ["whole"]);
        assert_eq!(of_type(&run, "retry").len(), 3);
        assert!(of_type(&run, "result")[0]["text"].as_str().unwrap().contains("refused"));
        server.assert_valid_and_extending();
    });
}

#[test]
fn throttling_is_waited_out_visibly() {
    on_every_wire(|wire| {
        let busy =
            || Turn::error(529, "overloaded_error", "Overloaded").header("retry-after-ms", "1");
        let throttled =
            Turn::error(429, "rate_limit_error", "Slow down").header("retry-after", "1");
        let server = serve([throttled, busy(), busy(), busy(), Turn::text("At last.")]);

        let run = project().run(&server, wire, ["-p", "Go."]).success();

        assert_eq!(run.stdout, "At last.\n");
        assert!(
            run.stderr.contains("Slow down") && run.stderr.contains("Overloaded"),
            "{}",
            run.stderr
        );
        let timings = server.timings();
        assert!((timings[1].received - timings[0].received).as_secs() >= 1);
    });
}

#[test]
fn a_bad_key_or_spent_quota_stops_at_once_with_what_to_do() {
    on_every_wire(|wire| {
        for (turn, advice) in [
            (Turn::error(401, "authentication_error", &format!("Bad key {KEY}")), "_API_KEY"),
            (Turn::error(402, "billing_error", "No credit"), "quota"),
            (Turn::error(429, "rate_limit_error", "Later").header("retry-after", "86400"), "quota"),
        ] {
            let server = serve([turn]);
            let run = project().run(&server, wire, ["-p", "Go."]).exits(1);
            assert!(run.stderr.contains(advice) && !run.stderr.contains(KEY), "{}", run.stderr);
            assert_eq!((run.stdout.as_str(), server.requests().len()), ("", 1));
        }
    });
}

#[test]
fn an_interrupt_ends_a_stream_or_a_wait_and_the_session_goes_on() {
    on_every_wire(|wire| {
        let throttled =
            Turn::error(429, "rate_limit_error", "Slow down").header("retry-after", "100");
        for endless in [Turn::reasoning("Half a thought").and_text("Half a").pings(), throttled] {
            let project = project();
            let first = Turn::reasoning("A whole thought.").and_call("list_files", json!({}));
            let server = serve([first, endless, Turn::text("Back.")]);
            let mut child = start(project.command(&server, wire).args(["-p", "Go."]));
            server.request(1);
            signal(&child, "INT");
            wait_for(|| child.try_wait().unwrap().is_some());
            assert_eq!(child.wait().unwrap().code(), Some(130));

            assert_eq!(
                project.run(&server, wire, ["-c", "-p", "Again."]).success().stdout,
                "Back.\n"
            );

            let thoughts =
                ["A whole thought.", "Half a thought"].map(|text| Item::Reasoning(text.into()));
            let replayed = thoughts.map(|thought| server.request(2).items().contains(&thought));
            assert_eq!(replayed, [wire != Wire::Text, false]);
            server.assert_valid_and_extending();
        }
    });
}

#[test]
fn a_session_moves_through_every_wire_and_back() {
    let project = project();
    let server = Server::with(|request| match request.results().is_empty() {
        true => Turn::reasoning("Hmm.").and_call("list_files", json!({})).with_id("call_0"),
        false => Turn::reasoning("So.").and_text("Listed."),
    });
    project.run(&server, Wire::Messages, ["-p", "Go."]).success();
    for wire in [Wire::Responses, Wire::Chat, Wire::Text] {
        project.run(&server, wire, ["-c", "-p", "Again."]).success();
    }
    project
        .run(&server, Wire::Messages, ["--tool-calls", "native", "-c", "-p", "Again."])
        .success();

    assert_eq!(server.request(9).all_results().len(), 5);
    assert!(server.request(9).extends(&server.request(1)));
    server.assert_valid();
}

#[test]
fn rejected_reasoning_is_stripped_and_the_request_retried_once() {
    for wire in [Wire::Messages, Wire::Responses, Wire::Chat] {
        let rejection =
            || Turn::error(400, "invalid_request_error", "Invalid `signature` in `thinking` block");
        let thought = || Turn::reasoning("Hmm.").and_call("list_files", json!({}));
        let server = serve([thought(), rejection(), Turn::text("Mended.")]);
        assert_eq!(project().run(&server, wire, ["-p", "Go."]).success().stdout, "Mended.\n");
        assert!(
            server.request(1).body().contains("Hmm.") && !server.request(2).body().contains("Hmm.")
        );

        let server = serve([thought(), rejection(), rejection()]);
        project().run(&server, wire, ["-p", "Go."]).exits(1);
        assert_eq!(server.requests().len(), 3);
    }
}

#[test]
fn a_dropped_kept_alive_connection_costs_nothing() {
    on_every_wire(|wire| {
        let server = serve([write("a"), Turn::hang_up(), Turn::text("Done.")]);
        let run = project().run(&server, wire, ["-p", "Go.", "--json"]).success();
        assert_eq!(of_type(&run, "tool_end").len(), 1);
        server.assert_valid_and_extending();
    });
}

#[test]
fn usage_and_cost_add_up() {
    on_every_wire(|wire| {
        let server = serve([
            write("a").usage(10_000, 0, 100),
            Turn::text("Done.").usage(11_000, 10_000, 400),
        ]);
        let result =
            project().run(&server, wire, ["-p", "Go.", "--json"]).success().events().pop().unwrap();
        let usage = json!({"input_tokens": 11_000, "cache_read_tokens": 10_000, "cache_write_tokens": 0, "output_tokens": 500});
        assert_eq!(result["usage"], usage);
        let cost = result["cost_usd"].as_f64().map(|usd| format!("{usd:.4}"));
        let expected = [(Wire::Messages, "0.0560"), (Wire::Responses, "0.0280")];
        assert_eq!(
            cost.as_deref(),
            expected.iter().find(|(priced, _)| *priced == wire).map(|(_, usd)| *usd)
        );
    });
}

#[test]
fn a_call_written_as_text_runs_by_the_usual_route_and_a_quoted_one_does_not() {
    on_every_wire(|wire| {
        let call =
            |path| json!({"name": "write_file", "arguments": {"path": path, "content": "x"}});
        let quoted = format!("It is done with `<tool_call>{}</tool_call>`.", call("quoted"));
        let server = serve([
            Turn::text(format!("Writing.\n<tool_call>{}</tool_call>", call("tagged"))),
            Turn::text(format!("```json\n{}\n```", call("fenced"))),
            Turn::text(format!("<tool_call>{}</tool_call>", call("../outside"))),
            Turn::text(&quoted),
        ]);
        let project = project();

        assert_eq!(project.run(&server, wire, ["-p", "Go."]).success().stdout.trim_end(), quoted);

        let exist =
            ["tagged", "fenced", "../outside", "quoted"].map(|path| project.path(path).exists());
        assert_eq!(exist, [true, true, false, false]);
        server.assert_valid_and_extending();
    });
}

#[test]
fn a_local_server_that_cuts_prompts_in_silence_has_its_window_found_and_respected() {
    const WINDOW: usize = 4096;
    let loaded = json!({"models": [{"name": "small:latest", "context_length": WINDOW}]});
    for (page, cuts) in [(loaded, 0), (json!({}), 1)] {
        let project = project();
        let mut reads = Turn::default();
        for name in ["a", "b", "c", "d"] {
            project.write(name, format!("one more line of the file called {name}\n").repeat(200));
            reads = reads.and_call("read_file", json!({"path": name}));
        }
        let is_cut = |request: &Request| request.body().len() / 4 > WINDOW;
        let server = Server::with(move |request| match request.index {
            0 => reads.clone(),
            _ if is_cut(request) => Turn::text("Nonsense.").usage(WINDOW as u64, 0, 1),
            _ => Turn::text("Done."),
        });
        let server = server.page("/api/ps", page);
        let mut command = project.trench();
        command.args(["--model", "ollama/small", "--base-url", &server.url(), "-p", "Read them."]);

        assert_eq!(Run::of(&mut command, "").success().stdout, "Done.\n");
        assert_eq!(server.requests().iter().filter(|request| is_cut(request)).count(), cuts);
    }
}

#[test]
fn a_proxy_is_used_for_a_distant_server_and_not_for_one_on_this_machine() {
    let (proxy, near) = (serve([Turn::text("Far.")]), serve([Turn::text("Near.")]));
    for (url, answer) in
        [("http://model.invalid/v1".to_owned(), "Far.\n"), (near.base_url(Wire::Chat), "Near.\n")]
    {
        let project = project();
        let mut command = project.command(&near, Wire::Chat);
        command.env("http_proxy", proxy.url()).args(["--base-url", &url, "-p", "Go."]);
        assert_eq!(Run::of(&mut command, "").success().stdout, answer);
    }
}
