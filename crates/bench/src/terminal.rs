//! How the terminal interface answers, seen through a terminal emulator.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use trench_testkit::{Server, Terminal, Turn, Wire, json};

use crate::agents::Agent;
use crate::median::median;
use crate::project::{Project, write};
use crate::run::Bench;
use crate::table::Column;
use crate::{memory, table};

const IDLE: &str = "Describe a task";
const RUNS: usize = 21;
const KEYS: usize = 500;
const SESSIONS: usize = 3_000;
const REST: Duration = Duration::from_secs(10);

type Measure = fn(&Desk) -> Result<Vec<f64>>;

const TABLES: [(&str, &[Column], Measure); 3] = [
    (
        "The terminal interface: waiting",
        &[
            ("Launch to first key shown", "ms"),
            ("A key", "ms"),
            ("Slowest of 500 keys", "ms"),
            ("Esc in a reply", "ms"),
            ("Esc in a command", "ms"),
            ("Picker of 3,000 sessions", "ms"),
        ],
        waiting,
    ),
    (
        "The terminal interface: a reply streamed word by word",
        &[("1,000 lines", "ms"), ("10,000 lines", "ms"), ("100,000 lines", "ms")],
        replies,
    ),
    (
        "The terminal interface: a long day",
        &[
            ("Memory after 100 turns", "MB"),
            ("After 1,000", "MB"),
            ("Then in 10 s of rest: CPU", "ms"),
            ("Written", "bytes"),
        ],
        long_day,
    ),
];

pub fn measure(bench: &Bench, agents: &[Agent]) -> Result<bool> {
    let project = Project::new(bench.scratch(), [("README.md".to_owned(), "Hello.\n".to_owned())])?;
    let mut is_whole = true;
    for (title, columns, figures) in TABLES {
        let trenches = agents.iter().filter(|agent| agent.is_trench());
        let project = &project;
        let rows: Vec<_> =
            trenches.map(|agent| (agent, figures(&Desk { bench, agent, project }))).collect();
        is_whole &= table::print(title, columns, 0, &rows);
    }
    Ok(is_whole)
}

struct Desk<'a> {
    bench: &'a Bench,
    agent: &'a Agent,
    project: &'a Project,
}

struct Running {
    terminal: Terminal,
    began: Instant,
    home: TempDir,
}

impl Desk<'_> {
    /// Starts Trench in a new home, with a model whose window is `window` tokens.
    fn start(&self, server: &Server, window: u64) -> Result<Running> {
        let (mut command, home) = self.bench.command(&self.agent.program)?;
        let url = server.base_url(Wire::Chat);
        let config = format!("[providers.compatible]\nbase_url = '{url}'\nwindow = {window}\n");
        write(&home.path().join(".config/trench/config.toml"), &config)?;
        command.args(["--model", Wire::Chat.model()]).current_dir(self.project.root());
        Ok(Running {
            began: Instant::now(),
            terminal: Terminal::start(&mut command, 100, 30),
            home,
        })
    }
}

/// The milliseconds from typing `keys` until `text` is on the screen.
fn time(terminal: &Terminal, keys: &str, text: &str) -> f64 {
    let began = Instant::now();
    terminal.send(keys).wait_for(text);
    began.elapsed().as_secs_f64() * 1e3
}

fn waiting(desk: &Desk) -> Result<Vec<f64>> {
    let mut count = 0;
    let server = Server::with(move |_| {
        count += 1;
        match count % 2 {
            1 => Turn::text(format!("Begun {count}.")).stall(),
            _ => Turn::call(
                "run_command",
                json!({"command": format!("echo Begun $(({count})).; sleep 60")}),
            ),
        }
    });
    let launch = |_| {
        let run = desk.start(&server, 200_000)?;
        run.terminal.send("x").wait_for("› x");
        Ok(run.began.elapsed().as_secs_f64() * 1e3)
    };
    let launches = (0..RUNS).map(launch).collect::<Result<Vec<_>>>()?;

    let Running { terminal, home, .. } = desk.start(&server, 200_000)?;
    terminal.wait_for(IDLE).send("An ordinary prompt, ").wait_for("prompt,");
    let key = |n| {
        let letter = ["a", "b"][n % 2];
        time(&terminal, &format!("\x7f{letter}"), &format!("prompt,{letter}"))
    };
    let keys: Vec<_> = (0..KEYS).map(key).collect();
    let interrupt = |n| {
        terminal.enter("Go.").wait_for(&format!("Begun {n}."));
        time(&terminal, "\x1b", IDLE)
    };
    let escapes: Vec<_> = (1..=2 * RUNS).map(interrupt).collect();

    crowd(home.path().join(".local/state/trench/sessions"))?;
    let pick = |_| {
        let took = time(&terminal, "/resume\r", "Resume a session");
        terminal.wait_for(&format!("of {SESSIONS}")).send("\x1b").wait_for(IDLE);
        took
    };
    Ok(vec![
        median(launches.into_iter()),
        median(keys.iter().copied()),
        keys.into_iter().fold(0.0, f64::max),
        median(escapes.iter().copied().step_by(2)),
        median(escapes.into_iter().skip(1).step_by(2)),
        median((0..RUNS).map(pick)),
    ])
}

/// Adds copies of the one session in `folder`. The last is stretched to 400 MB.
fn crowd(folder: PathBuf) -> Result<()> {
    let log = fs::read_dir(&folder)?.flatten().find(|entry| entry.path().is_file());
    let log = log.context("no log was written")?.path();
    let copy = |n| folder.join(format!("{n:012}.jsonl"));
    (1..=SESSIONS).try_for_each(|n| fs::copy(&log, copy(n)).map(drop))?;
    Ok(fs::File::options().write(true).open(copy(SESSIONS))?.set_len(400_000_000)?)
}

fn replies(desk: &Desk) -> Result<Vec<f64>> {
    let ten_lines = "## Part\nSome **bold** text with `code`.\n- An item\n```rust\nlet n = 1; // one\n```\n\
        | a | b |\n|---|---|\n| 1 | 2 |\n\n";
    let event = |choice| format!("data: {}\n\n", json!({"choices": [choice]}));
    let words = |text: &str| -> String {
        text.split_inclusive([' ', '\n'])
            .map(|word| event(json!({"delta": {"content": word}})))
            .collect()
    };
    let end = words("The end.")
        + &event(json!({"delta": {}, "finish_reason": "stop"}))
        + "data: [DONE]\n\n";
    let reply = |lines: usize| {
        let server = Server::start([Turn::raw(200, words(ten_lines).repeat(lines / 10) + &end)]);
        let run = desk.start(&server, 10_000_000)?;
        Ok(time(run.terminal.wait_for(IDLE), "Go.\r", "The end."))
    };
    [1_000, 10_000, 100_000].into_iter().map(reply).collect()
}

/// Each turn runs a command and gets an answer of 2 KB. The small window makes it compact often.
fn long_day(desk: &Desk) -> Result<Vec<f64>> {
    let server = Server::with(|request| match request.prompt() {
        prompt if prompt.starts_with("Turn") => {
            Turn::call("run_command", json!({"command": "seq 50"}))
        }
        _ => Turn::text("Some words. ".repeat(170)),
    })
    .unchecked();
    let run = desk.start(&server, 32_000)?;
    let (terminal, mut figures) = (run.terminal.wait_for(IDLE), Vec::new());
    for turn in 1..=1_000 {
        terminal.send(&format!("Turn {turn}.")).wait_for(&format!("› Turn {turn}.\n─"));
        terminal.enter("").wait_for(IDLE);
        if [100, 1_000].contains(&turn) {
            figures.push(memory::of_tree(terminal.id()) as f64 / 1e6);
        }
    }
    ensure!(server.timings().len() >= 2_000, "not every turn ran its command");
    std::thread::sleep(Duration::from_secs(1));
    let (cpu, written) = (cpu_time(terminal.id())?, terminal.output().len());
    std::thread::sleep(REST);
    figures.push(cpu_time(terminal.id())?.saturating_sub(cpu) as f64 / 1e6);
    figures.push((terminal.output().len() - written) as f64);
    Ok(figures)
}

/// The nanoseconds for which the threads of a process have run.
fn cpu_time(pid: u32) -> Result<u64> {
    let of_thread = |thread: fs::DirEntry| -> Result<u64> {
        let stats = fs::read_to_string(thread.path().join("schedstat"))?;
        Ok(stats.split(' ').next().unwrap_or_default().parse()?)
    };
    fs::read_dir(format!("/proc/{pid}/task"))?.flatten().map(of_thread).sum()
}
