//! What the front ends that programs call cost: `-p`, `--json` and ACP.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use trench_testkit::{KEY, Server, Turn, Value, json};

use crate::agents::Agent;
use crate::median::{median, medians};
use crate::project::Project;
use crate::run::Bench;
use crate::steps::{path, source};
use crate::table::{self, Column};

const COLUMNS: [Column; 3] =
    [("Start to first request", "ms"), ("Read", "ms"), ("A reply of 100,000 lines", "ms")];
const READS: u32 = 45;
const LAST_WORDS: &str = "That was all.";

pub fn measure(bench: &Bench, agent: &Agent, runs: u32) -> Result<bool> {
    let project = Project::new(bench.scratch(), (0..READS).map(|n| (path(n), source(n))))?;
    let mut is_whole = true;
    for front in [&["-p", "Read."][..], &["--json", "-p", "Read."], &["acp"]] {
        let runs: Result<Vec<_>> = (0..runs).map(|_| run(bench, agent, &project, front)).collect();
        is_whole &= table::print(front[0], &COLUMNS, 0, &[(agent, runs.map(medians))]);
    }
    Ok(is_whole)
}

fn run(bench: &Bench, agent: &Agent, project: &Project, front: &[&str]) -> Result<[f64; 3]> {
    let reads = (0..READS).map(|n| Turn::call("read_file", json!({"path": path(n)})));
    let long = Turn::text("One more line of a long answer.\n".repeat(100_000) + LAST_WORDS);
    let server = Server::start(reads.chain([long])).unchecked();
    let (mut command, _home) = bench.command(&agent.program)?;
    command.env("ANTHROPIC_API_KEY", KEY).env("ANTHROPIC_BASE_URL", server.url());
    command.args(front).current_dir(project.root()).stdout(Stdio::piped()).stderr(Stdio::null());
    let began = Instant::now();
    let is_done = if front == ["acp"] {
        as_editor(command.stdin(Stdio::piped()).spawn()?, project.root())?
    } else {
        String::from_utf8(command.output()?.stdout)?.contains(LAST_WORDS)
    };
    let (ended, timings) = (Instant::now(), server.timings());
    ensure!(is_done && timings.len() > READS as usize, "the prompt did not end with its answer");
    let steps = timings.windows(2).map(|pair| (pair[1].received - pair[0].answered).as_secs_f64());
    let [start, reply] = [timings[0].received - began, ended - timings[READS as usize].received];
    Ok([start.as_secs_f64(), median(steps), reply.as_secs_f64()].map(|seconds| seconds * 1e3))
}

/// Opens a session and sends one prompt. Returns whether it came to its end.
fn as_editor(mut agent: Child, cwd: &Path) -> Result<bool> {
    let mut input = agent.stdin.take().context("no input")?;
    let mut lines = BufReader::new(agent.stdout.take().context("no output")?).lines();
    let mut ask = move |method: &str, params: Value| -> Result<Value> {
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        writeln!(input, "{request}")?;
        let id = format!(r#""id":"{method}""#);
        let response = lines.by_ref().map_while(Result::ok).find(|line| line.contains(&id));
        Ok(serde_json::from_str::<Value>(&response.context("no response")?)?["result"].take())
    };
    ask("initialize", json!({"protocolVersion": 1}))?;
    let session = ask("session/new", json!({"cwd": cwd, "mcpServers": []}))?["sessionId"].take();
    let prompt = json!({"sessionId": session, "prompt": [{"type": "text", "text": "Read."}]});
    let is_done = ask("session/prompt", prompt)?["stopReason"] == "end_turn";
    drop(ask);
    agent.wait()?;
    Ok(is_done)
}
