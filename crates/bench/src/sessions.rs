//! What a long session costs Trench: its steps, and then resuming, exporting and listing it.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use trench_testkit::{KEY, Server, Turn, json};

use crate::agents::Agent;
use crate::project::{Project, write};
use crate::run::Bench;
use crate::{memory, table};

/// Each reads 45 KB, which makes a log of over 100 MB.
const STEPS: usize = 2_400;
const FILES: usize = 200;
const LISTED: usize = 3_000;

pub fn measure(bench: &Bench, agents: &[Agent]) -> Result<bool> {
    let text = |n| {
        (0..900)
            .map(|line| {
                format!("{n:4} {line:4} {:39}\n", "so the story goes on and on and on, ...")
            })
            .collect()
    };
    let project = Project::new(bench.scratch(), (0..FILES).map(|n| (format!("{n}.txt"), text(n))))?;
    let columns = [
        ("Log", "MB"),
        ("Memory after 300 steps", "MB"),
        ("After 2,400", "MB"),
        ("Median step", "ms"),
        ("Only sending its bytes", "ms"),
        ("Resume and answer", "ms"),
        ("Export", "ms"),
        ("List 3,000", "ms"),
    ];
    let mut is_whole = true;
    for window in [200_000, 1_000_000] {
        let trenches = agents.iter().filter(|agent| agent.is_trench());
        let rows: Vec<_> = trenches.map(|it| (it, figures(bench, it, &project, window))).collect();
        is_whole &= table::print(&format!("A long session, window {window}"), &columns, 0, &rows);
    }
    Ok(is_whole)
}

fn figures(bench: &Bench, agent: &Agent, project: &Project, window: u64) -> Result<Vec<f64>> {
    let (pid, memories) = (Arc::new(AtomicU32::new(0)), Arc::new([0; 2].map(AtomicU64::new)));
    let (watched, noted, mut step) = (pid.clone(), memories.clone(), 0);
    let server = Server::with(move |request| {
        let end =
            &request.body()[request.body().ceil_char_boundary(request.body().len() - 1_000)..];
        if step > STEPS || end.contains("replaced by your notes") {
            return Turn::text("Read on.");
        }
        step += 1;
        if let Some(mark) = [300, STEPS].iter().position(|mark| *mark == step) {
            noted[mark].store(memory::of_tree(watched.load(Relaxed)), Relaxed);
        }
        Turn::call("read_file", json!({"path": format!("{}.txt", step % FILES)}))
    })
    .unchecked();

    let (template, home) = bench.command(&agent.program)?;
    let config = format!(
        "model = 'anthropic/long'\n[providers.anthropic]\nbase_url = '{}'\nwindow = {window}\n",
        server.url()
    );
    write(&home.path().join(".config/trench/config.toml"), &config)?;
    let trench = |args: &[&str]| {
        let mut command = Command::new(&agent.program);
        command
            .env_clear()
            .envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.env("ANTHROPIC_API_KEY", KEY).current_dir(project.root()).args(args);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    let mut child = trench(&["-p", "Read."]).spawn()?;
    pid.store(child.id(), Relaxed);
    ensure!(child.wait()?.success(), "the long session failed");

    let timings = server.timings();
    let step = median_of(
        timings.windows(2).map(|it| Ok((it[1].received - it[0].answered).as_secs_f64())),
    )?;
    let bytes = median_of(timings.iter().map(|timing| Ok(timing.bytes as f64)))?;
    let time = |args: &[&str]| {
        median_of((0..5).map(|_| {
            let began = Instant::now();
            ensure!(trench(args).status()?.success(), "trench {} failed", args[0]);
            Ok(began.elapsed().as_secs_f64() * 1e3)
        }))
    };
    let folder = home.path().join(".local/state/trench/sessions");
    let log = fs::read_dir(&folder)?.flatten().find(|entry| entry.path().is_file());
    let log = log.context("no log was written")?.path();
    let mut row = vec![fs::metadata(&log)?.len() as f64 / 1e6];
    row.extend(memories.iter().map(|bytes| bytes.load(Relaxed) as f64 / 1e6));
    row.extend([step * 1e3, sending(bytes as usize)? * 1e3]);
    row.extend([time(&["-c", "-p", "Go on."])?, time(&["export"])?]);
    copy_start(&log, &folder)?;
    row.push(time(&["sessions"])?);
    Ok(row)
}

/// The seconds that it takes the server to receive a request of this size that is ready to send.
fn sending(bytes: usize) -> Result<f64> {
    let server = Server::with(|_| Turn::hang_up()).unchecked();
    let request = format!(
        "POST /v1/messages HTTP/1.1\r\ncontent-length: {bytes}\r\n\r\n{}",
        " ".repeat(bytes)
    );
    median_of((0..21).map(|index| {
        let mut stream = TcpStream::connect(server.url().trim_start_matches("http://"))?;
        let began = Instant::now();
        stream.write_all(request.as_bytes())?;
        stream.read_to_end(&mut Vec::new())?;
        Ok((server.timings()[index].received - began).as_secs_f64())
    }))
}

/// Fills the folder with sessions that hold the first records of `log`.
fn copy_start(log: &Path, folder: &Path) -> Result<()> {
    let mut start = String::new();
    fs::File::open(log)?.take(20_000).read_to_string(&mut start)?;
    start.truncate(start.rfind('\n').context("no whole record")? + 1);
    (1..LISTED).try_for_each(|n| write(&folder.join(format!("{n:012}.jsonl")), &start))
}

fn median_of(values: impl Iterator<Item = Result<f64>>) -> Result<f64> {
    Ok(crate::median::median(values.collect::<Result<Vec<_>>>()?.into_iter()))
}
