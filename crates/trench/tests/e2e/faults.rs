//! Seeded sessions under kills, cancels, cut streams, overflows, torn logs and model switches.

use std::collections::HashSet;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use fastrand::Rng;
use trench_testkit::{Project, Request, Server, Turn, Wire, json};

use crate::compaction::{COMPACTED, asks_for_notes};
use crate::{project, signal, start};

const LAST_PROMPT: &str = "That is all.";

#[test]
fn no_fault_leaves_a_session_stuck() {
    run_sessions(0..12);
}

#[test]
#[ignore = "takes minutes"]
fn no_fault_leaves_any_of_a_thousand_sessions_stuck() {
    run_sessions(0..1000);
}

fn run_sessions(seeds: std::ops::Range<u64>) {
    let next = AtomicU64::new(seeds.start);
    let [calls, requests, compactions] = [0; 3].map(AtomicUsize::new);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while let seed = next.fetch_add(1, Ordering::Relaxed)
                    && seed < seeds.end
                {
                    for (total, count) in
                        [&calls, &requests, &compactions].into_iter().zip(run_session(seed))
                    {
                        total.fetch_add(count, Ordering::Relaxed);
                    }
                }
            });
        }
    });
    println!(
        "{calls:?} calls ran; {requests:?} requests, of which {compactions:?} asked for notes"
    );
    assert!(calls.into_inner() > 0 && compactions.into_inner() > 0);
}

/// Every call appends its own name to `ran`, so a call that runs twice shows.
fn script(mut rng: Rng) -> impl FnMut(&Request) -> Turn {
    move |request| {
        if request.prompt().contains(LAST_PROMPT) && !asks_for_notes(request) {
            return Turn::text("Alive.");
        }
        let mut turn = Turn::reasoning("Let me think…").and_text("Working. 日本語");
        let is_cut = rng.u8(..12) == 0;
        if !asks_for_notes(request) && rng.u8(..5) > 0 {
            for call in 0..rng.u8(1..4) {
                let name =
                    format!("{}-{}-{call}", if is_cut { "cut" } else { "whole" }, request.index);
                let command = format!("echo {name} >> ran; seq -s, {}", rng.u32(1..700));
                turn = turn.and_call("run_command", json!({"command": command}));
            }
        }
        match rng.u8(..16) {
            _ if is_cut => turn.cut(),
            0 => turn.and_raw_call("write_file", "{\"path\":\"a"),
            1 => turn.out_of_tokens(),
            2..6 => turn.paced(Duration::from_micros(300)),
            _ => turn,
        }
    }
}

/// Returns how many calls ran, requests were sent, and summaries were asked for.
fn run_session(seed: u64) -> [usize; 3] {
    let mut rng = Rng::with_seed(seed);
    let project = project();
    let server = Server::with(script(rng.fork())).split_events(seed).window(rng.u64(4096..9000));
    let wires = [Wire::Messages, Wire::Responses, Wire::Chat];
    let mut wire = wires[seed as usize % 3];
    // The numbers of the requests that come first after a lost record.
    let mut excused = HashSet::new();

    for round in 0..rng.u8(2..6) {
        let (sent, prompt) = (server.requests().len(), format!("Task {round}"));
        let mut command = project.command(&server, wire);
        let mut child = start(command.args(["-p", &prompt]).args((round > 0).then_some("-c")));
        let fault = rng.choice([Some("KILL"), Some("KILL"), Some("INT"), None]).unwrap();
        let (strike_at, began) = (sent + rng.usize(1..5), Instant::now());
        while child.try_wait().unwrap().is_none() {
            assert!(began.elapsed() < Duration::from_secs(120), "seed {seed} is stuck");
            if let Some(name) = fault.filter(|_| server.requests().len() >= strike_at) {
                std::thread::sleep(Duration::from_micros(rng.u64(..15_000)));
                signal(&child, name);
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        let code = child.wait().unwrap().code();
        assert!(matches!(code, None | Some(0 | 130)), "seed {seed} exited with {code:?}");

        if rng.u8(..3) == 0 && tear(&project, &mut rng) {
            excused.insert(server.requests().len());
        }
        if rng.u8(..4) == 0 {
            wire = rng.choice(wires).unwrap();
        }
    }

    let last = project.run(&server, wire, ["-c", "-p", LAST_PROMPT]);
    assert_eq!(
        (last.code, last.stdout.as_str()),
        (Some(0), "Alive.\n"),
        "seed {seed}: {}",
        last.stderr
    );
    let requests = server.requests();
    check_requests(seed, &requests, &excused);
    let ran = fs::read_to_string(project.path("ran")).unwrap_or_default();
    assert_eq!(
        ran.lines().collect::<HashSet<_>>().len(),
        ran.lines().count(),
        "seed {seed}: {ran}"
    );
    assert!(!ran.contains("cut"), "seed {seed}: a call from an unfinished reply ran");
    [ran.lines().count(), requests.len(), requests.iter().filter(|it| asks_for_notes(it)).count()]
}

/// Damages the log's tail as a power cut would, and says whether a whole record was lost.
fn tear(project: &Project, rng: &mut Rng) -> bool {
    let path = crate::sessions::log_of(project);
    let mut log = fs::read(&path).unwrap();
    let kind = rng.u8(..3);
    match kind {
        0 => log.truncate(log.len() - rng.usize(1..40)),
        1 => log.extend(b"{\"id\":999,\"parent\":998,\"at\":1,\"entry\":{\"result\":{\"res"),
        _ => log.extend([0; 512]),
    }
    fs::write(path, log).unwrap();
    kind == 0
}

fn check_requests(seed: u64, requests: &[Arc<Request>], excused: &HashSet<usize>) {
    let briefing = |request: &Request| {
        let first = format!("{:?}", request.items().first());
        first.contains(COMPACTED).then_some(first)
    };
    for request in requests {
        assert_eq!(request.refusal(), None, "seed {seed}, request {}", request.index);
    }
    for pair in requests.windows(2) {
        let (before, now) = (&pair[0], &pair[1]);
        let is_compaction =
            asks_for_notes(before) || asks_for_notes(now) || briefing(before) != briefing(now);
        let may_break =
            is_compaction || before.path() != now.path() || excused.contains(&now.index);
        assert!(
            may_break || now.extends(before),
            "seed {seed}: request {} edits the last",
            now.index
        );
    }
}
