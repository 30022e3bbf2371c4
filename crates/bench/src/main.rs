//! Runs the same scripted work through Trench and other coding agents, and prints the figures as
//! Markdown. `crates/bench/README.md` describes the method.

mod agents;
mod files;
mod flood;
mod fronts;
mod isolation;
mod mcp;
mod median;
mod memory;
mod project;
mod run;
mod sessions;
mod steps;
mod table;
mod terminal;
mod test_runs;
mod undo;

use std::path::PathBuf;
use std::process::Command;

use agents::Agent;
use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use run::Bench;

/// Measures Trench beside other coding agents, against an instant scripted model.
#[derive(Parser)]
struct Args {
    /// What to measure
    #[arg(value_enum, default_values = ["steps", "tests", "files", "flood", "sessions"])]
    suites: Vec<Suite>,
    /// The folder where other agents are installed
    #[arg(long, value_name = "DIR")]
    peers: Option<PathBuf>,
    /// Run only these of the other agents
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    only: Vec<String>,
    /// The binary to measure, in place of a fresh release build
    #[arg(long, value_name = "FILE")]
    trench: Option<PathBuf>,
    /// Trench's modes; each gets a row
    #[arg(long, value_delimiter = ',', default_value = "auto", value_parser = ["auto", "full"])]
    mode: Vec<String>,
    /// The only sandbox back end that Trench may use
    #[arg(long, value_name = "NAME")]
    sandbox: Option<String>,
    /// Sizes of the project, in files
    #[arg(long, value_delimiter = ',', default_value = "100", value_parser = clap::value_parser!(u32).range(1..))]
    files: Vec<u32>,
    /// Lengths of the run, in steps
    #[arg(long, value_delimiter = ',', default_value = "45", value_parser = clap::value_parser!(u32).range(3..))]
    steps: Vec<u32>,
    /// A large tree of source code to list and search, which is only read
    #[arg(long, value_name = "DIR", default_value = "/usr")]
    tree: PathBuf,
    /// Timed runs of each agent, after one to warm up
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Where projects and home folders are made. Not /tmp, which sandboxes treat apart
    #[arg(long, value_name = "DIR", default_value = "/var/tmp")]
    scratch: PathBuf,
    #[arg(long, hide = true)]
    left_network: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    /// Time and memory for reads, edits and commands in turn
    Steps,
    /// Bytes sent for three test runs
    Tests,
    /// Reads and edits by size; Trench's listing and search beside `rg`
    Files,
    /// Trench's memory for 300 MB of output
    Flood,
    /// Trench in a session of 100 MB
    Sessions,
    /// What 200 MCP tools add to Trench's start and first request
    Mcp,
    /// How fast the terminal interface answers, and what it costs over a long day
    Terminal,
    /// The start, a step and a long reply through -p, --json and ACP
    Fronts,
    /// What checkpoints add to the first command, to later steps and to the disk
    Undo,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let trench = match &args.trench {
        Some(trench) => trench.canonicalize().with_context(|| format!("{}", trench.display()))?,
        None => build_trench()?,
    };
    let Some(outer) = &args.left_network else {
        let chosen = args.trench.is_none().then_some(["--trench".as_ref(), trench.as_os_str()]);
        return isolation::start_again(chosen.into_iter().flatten());
    };
    isolation::enter(outer)?;

    let peers = args.peers.map(|peers| peers.canonicalize().context("--peers")).transpose()?;
    let mut agents: Vec<_> =
        args.mode.iter().map(|mode| Agent::trench(&trench, mode, args.sandbox.clone())).collect();
    agents.extend(peers.iter().flat_map(|peers| Agent::installed_in(peers)));
    for name in &args.only {
        ensure!(
            agents.iter().any(|agent| agent.name == *name),
            "{name} is not installed in --peers"
        );
    }
    agents.retain(|agent| {
        agent.is_trench() || args.only.is_empty() || args.only.contains(&agent.name)
    });

    let bench = Bench::new(&args.scratch, peers.as_deref())?;
    let versions: Result<Vec<_>> = agents.iter().map(|agent| bench.version(agent)).collect();
    println!("{} cores. {}.", std::thread::available_parallelism()?, versions?.join("; "));
    let mut is_whole = true;
    for suite in args.suites {
        is_whole &= match suite {
            Suite::Steps => steps::measure(&bench, &agents, &args.files, &args.steps, args.runs)?,
            Suite::Tests => test_runs::measure(&bench, &agents)?,
            Suite::Mcp => mcp::measure(&bench, &agents)?,
            Suite::Files => files::measure(&bench, &agents, &args.tree, args.runs)?,
            Suite::Terminal => terminal::measure(&bench, &agents)?,
            Suite::Undo => undo::measure(&bench, &agents[0], &args.files, args.runs)?,
            Suite::Fronts => fronts::measure(&bench, &agents[0], args.runs)?,
            Suite::Flood => flood::measure(&bench, &agents)?,
            Suite::Sessions => sessions::measure(&bench, &agents)?,
        };
    }
    ensure!(is_whole, "not every agent did its work; the reasons are under the tables");
    Ok(())
}

fn build_trench() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--bin", "trench"]);
    cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    ensure!(cargo.status()?.success(), "Trench did not build");
    let this = std::env::current_exe()?;
    Ok(this.ancestors().nth(2).context("no target folder")?.join("release/trench"))
}
