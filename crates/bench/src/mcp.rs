//! What a configured MCP server with many tools adds to the start and to the first request.

use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};
use trench_testkit::{MCP_SERVER, Server, Turn, json};

use crate::agents::Agent;
use crate::median::medians;
use crate::run::Bench;
use crate::table::{self, Column};

const COLUMNS: [Column; 2] = [("Start to first request", "ms"), ("First request", "bytes")];
const TOOLS: usize = 200;
/// How many tools the server has besides its fillers.
const OWN_TOOLS: usize = 4;
const RUNS: usize = 41;

pub fn measure(bench: &Bench, agents: &[Agent]) -> Result<bool> {
    let mut is_whole = true;
    for agent in agents.iter().filter(|agent| agent.is_trench()) {
        let (mut without, mut with) = (Vec::new(), Vec::new());
        for _ in 0..RUNS {
            without.push(run(bench, agent, false)?);
            with.push(run(bench, agent, true)?);
        }
        for (what, runs) in
            [("No MCP server".to_owned(), without), (format!("{TOOLS} MCP tools"), with)]
        {
            let title = format!("{what}, median of {RUNS}");
            is_whole &= table::print(&title, &COLUMNS, 0, &[(agent, Ok(medians(runs)))]);
        }
    }
    Ok(is_whole)
}

fn run(bench: &Bench, agent: &Agent, has_server: bool) -> Result<[f64; 2]> {
    let server =
        Server::start([Turn::call("find_tools", json!({"query": ""})), Turn::text("Done.")]);
    let (mut command, home) = bench.command(&agent.program)?;
    agent.prepare(&mut command, home.path(), &server.url())?;
    let [config, project] = [".config/trench", "project"].map(|name| home.path().join(name));
    fs::create_dir_all(&config).and_then(|()| fs::create_dir(&project))?;
    if has_server {
        let args = format!("args = [{MCP_SERVER:?}, '{}']", TOOLS - OWN_TOOLS);
        fs::write(config.join("config.toml"), format!("[mcp.mock]\ncommand = 'sh'\n{args}"))?;
    }
    let began = Instant::now();
    ensure!(command.current_dir(project).output()?.status.success(), "the run failed");
    let found = server.request(1).results().remove(0).text;
    ensure!(found.contains(&format!("({TOOLS} tools)")) == has_server, "it found {found:?}");
    let first = server.timings()[0];
    Ok([(first.received - began).as_secs_f64() * 1e3, first.bytes as f64])
}
