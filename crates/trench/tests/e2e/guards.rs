//! The loop's guard rails: bad calls, blind batches, circles and limits.

use trench_testkit::{Server, Turn, Wire, json};

use crate::project;

fn command(text: &str) -> Turn {
    Turn::call("run_command", json!({"command": text}))
}

#[test]
fn bad_arguments_and_unknown_tools_are_not_run_and_the_model_is_told_why() {
    for wire in [Wire::Messages, Wire::Responses, Wire::Chat] {
        let project = project();
        let server = Server::start([
            Turn::raw_call("write_file", r#"{"path":"a","content":"cut of"#),
            Turn::raw_call("write_file", ""),
            Turn::raw_call("write_file", r#"["a","b"]"#),
            Turn::call("teleport", json!({})),
            Turn::text("Sorry."),
        ]);
        project.run(&server, wire, ["-p", "go"]).success();
        let results = server.request(4).all_results();
        assert!(results.iter().all(|result| result.is_error));
        assert!(results[..3].iter().all(|result| result.text.contains("{path, content}")));
        assert!(results[3].text.contains("teleport") && results[3].text.contains("read_file"));
        assert!(!project.path("a").exists());
        server.assert_valid_and_extending();
    }
}

#[test]
fn quoted_numbers_and_nulls_are_understood_and_unknown_arguments_are_named() {
    let project = project();
    project.write("a", "one\ntwo\nthree\n");
    let arguments = json!({"path": "a", "offset": "3", "limit": null, "colour": "red"});
    let server = Server::start([Turn::call("read_file", arguments), Turn::text("ok")]);
    project.run(&server, Wire::Chat, ["-p", "go"]).success();
    let result = &server.request(1).results()[0].text;
    assert!(result.contains("three") && !result.contains("two"), "{result}");
    assert!(result.contains("Ignored: colour"), "{result}");
}

#[test]
fn after_a_failed_change_the_rest_of_the_batch_is_skipped() {
    let project = project();
    project.write("a", "real\n");
    let batch = Turn::call("read_file", json!({"path": "a"}))
        .and_call("edit_file", json!({"path": "a", "old_str": "guessed", "new_str": "x"}))
        .and_call("run_command", json!({"command": "touch ran"}));
    let server = Server::start([batch, Turn::text("ok")]);
    project.run(&server, Wire::Chat, ["-p", "go"]).success();
    let results = server.request(1).results();
    assert_eq!(results.iter().map(|it| it.is_error).collect::<Vec<_>>(), [false, true, true]);
    assert!(results[2].text.contains("Skipped: the edit_file before it failed"));
    assert!(!project.path("ran").exists());
}

#[test]
fn a_reply_cut_off_by_the_token_limit_runs_nothing_and_text_goes_on() {
    let project = project();
    let server = Server::start([
        command("touch ran").out_of_tokens(),
        Turn::text("First half, ").out_of_tokens(),
        Turn::text("second half."),
    ]);
    let run = project.run(&server, Wire::Messages, ["-p", "go"]).success();
    assert_eq!(run.stdout, "First half, second half.\n");
    assert!(!project.path("ran").exists());
    server.assert_valid_and_extending();
}

#[test]
fn going_in_circles_is_named_once_and_then_stopped() {
    for period in 1..=3 {
        // The time differs in each result, as it does in a test run's.
        let server = Server::with(move |request| {
            command(&format!("echo failed {} in 0.$RANDOM\\s", request.index % period))
        });
        let run = project().run(&server, Wire::Chat, ["-p", "go"]).exits(3);
        assert!(run.stderr.contains("circles"));
        let requests = server.requests();
        assert_eq!(requests.len(), 4 * period);
        assert!(requests[1].results()[0].text.contains("failed 0 in 0."));
        assert_eq!(requests.last().unwrap().user_text().matches("going in circles").count(), 1);
    }
}

#[test]
fn the_same_call_with_new_results_is_no_circle() {
    let server = Server::with(|request| match request.index {
        0..8 => command("echo x >> log; wc -l log"),
        _ => Turn::text("ok"),
    });
    project().run(&server, Wire::Chat, ["-p", "go"]).success();
    assert!(!server.request(8).user_text().contains("circles"));
}

#[test]
fn max_steps_and_max_cost_stop_the_loop() {
    for (limit, requests) in [(["--max-steps", "3"], 3), (["--max-cost", "0.5"], 2)] {
        // Each request costs 40 cents.
        let server = Server::with(|it| command(&format!("echo {}", it.index)).usage(100_000, 0, 0));
        let args = ["-p", "go", "--json"].into_iter().chain(limit);
        let events = project().run(&server, Wire::Messages, args).exits(3).events();
        assert_eq!(events.last().unwrap()["status"], "limit");
        assert_eq!(server.requests().len(), requests);
    }
}

#[test]
fn an_unknown_price_shows_as_unknown_and_max_cost_refuses_to_start() {
    let (project, server) = (project(), Server::start([Turn::text("ok")]));
    let run = project.run(&server, Wire::Chat, ["-p", "go", "--max-cost", "1"]).exits(2);
    assert!(run.stderr.contains("price") && server.requests().is_empty());
    let events = project.run(&server, Wire::Chat, ["-p", "go", "--json"]).success().events();
    assert!(events.last().unwrap()["cost_usd"].is_null());
}

#[test]
fn a_missed_cache_is_reported_with_its_cause() {
    let server = Server::start([
        command("echo 1").usage(50_000, 45_000, 10),
        command("echo 2").usage(51_000, 50_000, 10),
        Turn::text("ok").usage(52_000, 0, 10),
    ]);
    let run = project().run(&server, Wire::Messages, ["-p", "go"]).success();
    assert_eq!(run.stderr.matches("cache was missed").count(), 1, "{}", run.stderr);
    assert!(run.stderr.contains("51000 tokens: the provider dropped it"));
}

#[test]
fn an_attempt_that_was_cut_off_is_on_the_bill() {
    let reply = || Turn::text("ok").usage(250_000, 0, 0);
    let server = Server::start([reply().cut(), reply()]);
    let events = project().run(&server, Wire::Messages, ["-p", "go", "--json"]).success().events();
    let cost = events.last().unwrap()["cost_usd"].as_f64().unwrap();
    assert!((cost - 2.0).abs() < 0.001, "{cost}");
}

#[test]
fn a_reply_without_counts_is_not_free_and_stops_a_run_with_a_cost_limit() {
    let server = Server::with(|_| Turn::call("list_files", json!({})).usage(0, 0, 0));
    let run = project().run(&server, Wire::Messages, ["-p", "go", "--max-cost", "9"]).exits(3);
    assert!(run.stderr.contains("no token counts") && run.stderr.contains("cost unknown"));
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn an_empty_reply_is_named() {
    let server = Server::start([Turn::reasoning("Hm.")]);
    assert!(project().run(&server, Wire::Chat, ["-p", "go"]).stderr.contains("empty reply"));
}

#[test]
fn a_call_that_is_cut_off_again_and_again_is_a_circle() {
    let server =
        Server::with(|it| Turn::raw_call("write_file", &"x".repeat(it.index + 1)).out_of_tokens());
    project().run(&server, Wire::Chat, ["-p", "go", "--max-steps", "9"]).exits(3);
    assert_eq!(server.requests().len(), 4);
}
