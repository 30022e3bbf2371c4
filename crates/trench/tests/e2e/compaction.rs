//! Full context windows: compaction, overflows and images.

use trench_testkit::{Item, MCP_SERVER, Project, Request, Run, Server, Turn, Wire, json};

use crate::project;

pub const COMPACTED: &str = "The conversation was compacted";
/// One black pixel.
pub const GIF: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

pub fn asks_for_notes(request: &Request) -> bool {
    request.prompt().contains("replaced by your notes")
}

/// Prints about 1.5 KB at each of `steps` steps, then answers.
fn busy(steps: usize, notes: Turn) -> Server {
    let mut step = 0;
    Server::with(move |request| {
        if asks_for_notes(request) {
            return notes.clone();
        }
        step += 1;
        match step {
            1 => Turn::call("write_file", json!({"path": "changed.txt", "content": "x"})),
            _ if step <= steps => Turn::reasoning("Next.").and_call(
                "run_command",
                json!({"command": format!("echo step-{step}; seq -s, 1000 1300")}),
            ),
            _ => Turn::text("Finished."),
        }
    })
}

fn with_window(tokens: u64) -> Project {
    let project = project();
    let rows = Wire::ALL[..3]
        .iter()
        .map(|wire| format!("[models.\"{}\"]\nwindow = {tokens}\n", wire.model()));
    project.config(&rows.collect::<String>());
    project
}

#[test]
fn a_4k_window_is_compacted_before_it_fills_and_the_summary_reuses_the_cache() {
    for wire in Wire::ALL {
        let server = busy(20, Turn::text("NOTES OF THE MODEL")).window(4096);
        let run = with_window(4096).run(&server, wire, ["-p", "Count things."]).success();
        assert_eq!(run.stdout, "Finished.\n");
        server.assert_valid();
        let requests = server.requests();
        for pair in requests.windows(2) {
            assert!(
                pair[1].extends(&pair[0]) || asks_for_notes(&pair[0]),
                "{wire:?} {}",
                pair[1].index
            );
        }
        let last = requests.last().unwrap().user_text();
        for kept in ["NOTES OF THE MODEL", "Count things.", "changed.txt"] {
            assert!(last.contains(kept), "{kept} in {last}");
        }
    }
}

#[test]
fn an_overflow_teaches_the_real_window_for_good() {
    for wire in Wire::ALL {
        let (project, server) = (project(), busy(40, Turn::text("Notes.")).window(6000));
        project.run(&server, wire, ["-p", "go", "--max-steps", "20"]).exits(3);
        project.run(&server, wire, ["-c", "-p", "go on"]).success();
        server.assert_valid();
        let log = project.read(crate::sessions::log_of(&project));
        assert_eq!(log.matches("\"entry\":{\"window\"").count(), 1, "{wire:?}");
    }
}

#[test]
fn when_the_model_cannot_summarise_a_local_cut_goes_on() {
    let failures = [
        Turn::error(400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"),
        Turn::text(" "),
        Turn::call("run_command", json!({"command": "touch ran"})),
    ];
    for failure in failures {
        let (project, server) = (with_window(4096), busy(12, failure).window(4096));
        let run = project.run(&server, Wire::Messages, ["-p", "Keep these words."]).success();
        assert!(run.stderr.contains("Cutting locally") && !project.path("ran").exists());
        assert!(server.requests().last().unwrap().user_text().contains("Keep these words."));
    }
}

#[test]
fn a_prompt_larger_than_the_window_keeps_its_ends_and_can_be_searched() {
    let server = Server::with(|request| match request.results().is_empty() {
        true => {
            let text = request.user_text();
            let path = text.split_whitespace().find(|word| word.ends_with("history.txt")).unwrap();
            Turn::call("search_files", json!({"pattern": "needle", "path": path}))
        }
        false => Turn::text(request.results()[0].text.clone()),
    });
    let hay = "hay\n".repeat(200_000);
    let prompt = format!("START\n{hay}the needle is 42\n{hay}END");
    let server = server.window(8000);
    let run = Run::of(project().command(&server, Wire::Chat).arg("-p"), &prompt).success();
    assert!(run.stdout.contains("the needle is 42"), "{}", run.stdout);
    let sent = server.requests().last().unwrap().user_text();
    assert!(sent.contains("START") && sent.contains("END"));
}

#[test]
fn the_persons_words_and_the_to_do_list_outlast_any_number_of_compactions() {
    let todo = json!({"items": [{"text": "Check Y", "status": "pending"}]});
    let server = Server::with(move |request| match request.index {
        0 => Turn::call("todo", todo.clone()),
        _ => Turn::text("Fine."),
    });
    let input = "Do A\nno, do B and leave Z alone\n/compact the API\nthen C\n/compact\n";
    let project = project();
    Run::of(&mut project.command(&server, Wire::Messages), input).success();
    project.run(&server, Wire::Messages, ["-c", "-p", "last"]).success();

    assert!(server.request(3).prompt().ends_with("Focus on: the API"));
    let last = server.requests().last().unwrap().user_text();
    let at = |words| last.find(words).unwrap();
    assert!(at(">Do A<") < at(">no, do B and leave Z alone<") && at("Z alone") < at(">then C<"));
    assert!(last.contains("- [ ] Check Y") && last.contains(COMPACTED), "{last}");
    server.assert_valid();
}

#[test]
fn a_file_is_sent_again_once_it_was_compacted_away() {
    let project = project();
    project.write("a", "some words that are worth reading\n".repeat(20));
    let server = Server::with(|request| match request.prompt().ends_with("read") {
        true => Turn::call("read_file", json!({"path": "a"})),
        false => Turn::text("Fine."),
    });
    Run::of(&mut project.command(&server, Wire::Chat), "read\n/compact\nread\n").success();
    assert!(server.requests().last().unwrap().results()[0].text.contains("worth reading"));
}

fn images(request: &Request) -> usize {
    request.items().iter().filter(|item| matches!(item, Item::Image(_))).count()
}

#[test]
fn a_rejected_image_is_evicted() {
    for rejection in [
        Turn::error(400, "invalid_request_error", "image exceeds 5 MB maximum"),
        Turn::error(413, "request_too_large", "Request exceeds the maximum size"),
    ] {
        let project = project();
        project.write("a.gif", GIF);
        let server = Server::start([
            Turn::call("read_file", json!({"path": "a.gif"})),
            rejection,
            Turn::text("ok"),
        ]);
        project.run(&server, Wire::Messages, ["-p", "look"]).success();
        assert_eq!([images(&server.request(1)), images(&server.request(2))], [1, 0]);
        assert!(server.request(2).results()[0].text.contains("Image removed"));
    }
}

#[test]
fn images_are_budgeted_and_kept_outside_the_log() {
    let project = project();
    for n in 0..120 {
        project.write(format!("{n}.gif"), GIF);
    }
    let server = Server::with(|request| match request.index {
        n @ 0..120 if !asks_for_notes(request) => {
            Turn::call("read_file", json!({"path": format!("{n}.gif")}))
        }
        _ => Turn::text("Seen."),
    });
    project.run(&server, Wire::Messages, ["-p", "look"]).success();
    let most = server.requests().iter().map(|request| images(request)).max().unwrap();
    assert!((30..=100).contains(&most), "{most}");
    assert!(!project.read(crate::sessions::log_of(&project)).contains("media_type"));
}

#[test]
fn nothing_is_cut_while_the_provider_would_answer_no_request() {
    let spent = Turn::error(402, "billing_error", "No credit.");
    let server = Server::start([Turn::text("A detail."), spent, Turn::text("Back.")]);
    let run = Run::of(&mut project().command(&server, Wire::Chat), "a\n/compact\nb\n").success();
    assert!(run.stdout.contains("No credit") && run.stdout.contains("Nothing was compacted"));
    assert!(server.request(2).extends(&server.request(0)));
}

#[test]
fn instructions_too_large_for_the_window_are_named_and_the_session_outlives_them() {
    let (project, server) = (project(), Server::with(|_| Turn::text("Fine.")).window(4096));
    project.write("AGENTS.md", "Be brief. ".repeat(4000));
    let run = project.run(&server, Wire::Chat, ["-p", "Keep these words."]).exits(1);
    assert!(run.stderr.contains("Shorten them"), "{}", run.stderr);

    project.write("AGENTS.md", "Be short.");
    project.run(&server, Wire::Chat, ["-c", "-p", "again"]).success();
    let last = server.requests().pop().unwrap();
    assert!(last.system().contains("Be short.") && last.user_text().contains("Keep these words."));
}

#[test]
fn tools_that_came_after_a_session_began_are_offered_from_its_next_compaction() {
    let (project, server) = (project(), Server::with(|_| Turn::text("Fine.")));
    project.write("AGENTS.md", "a-rule").run(&server, Wire::Chat, ["-p", "one"]).success();
    project.config(&format!("mcp.a = {{ command = 'sh', args = ['{MCP_SERVER}'] }}"));

    let run = project.run(&server, Wire::Chat, ["-c", "-p", "two"]).success();
    Run::of(project.command(&server, Wire::Chat).arg("-c"), "/compact\nthree\n").success();

    assert!(run.stderr.contains("began without find_tools, call_tool"), "{}", run.stderr);
    assert!(server.request(1).extends(&server.request(0)));
    assert!(server.request(3).tools().contains(&"find_tools".to_owned()));
    assert!(server.request(3).system().contains("a-rule"));
}

#[test]
fn a_local_server_that_is_given_a_larger_window_gets_to_use_it() {
    let project = project();
    let windows = [
        (4096, Turn::error(400, "", "exceeds the available context size (4096 tokens)")),
        (65_536, Turn::text("Fine.")),
    ];
    for (window, first) in windows {
        let server = Server::start([first, Turn::text("Fine.")])
            .page("/v1/models", json!({"data": [{"meta": {"n_ctx": window}}]}));
        let resume = if window == 4096 { "--plain" } else { "-c" };
        let run = project.run(&server, Wire::Chat, [resume, "--json", "-p", "go"]).success();
        let step = run.events().into_iter().find(|event| event["type"] == "step").unwrap();
        assert_eq!(step["window"], window);
    }
}

#[test]
fn a_fork_can_search_what_was_compacted_away_before_it() {
    let server = Server::with(|request| match request.prompt().split_once(" are now in ") {
        Some((_, rest)) => {
            let path = format!("{}/history.txt", rest.split(".\n").next().unwrap());
            Turn::call("search_files", json!({"pattern": "needle", "path": path}))
        }
        None => Turn::text("The needle."),
    });
    let project = project();
    Run::of(&mut project.command(&server, Wire::Chat), "one\n/compact\n").success();
    project.run(&server, Wire::Chat, ["-c", "--fork", "-p", "two"]).success();
    assert!(server.requests().pop().unwrap().results()[0].text.contains("You said: The needle."));
}
