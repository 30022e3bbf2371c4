//! What 300 MB of a command's output cost Trench.

use anyhow::Result;

use crate::agents::{Action, Agent};
use crate::project::Project;
use crate::run::{Bench, Step};
use crate::table;

/// Each prints about 300 MB, and then what shows that it got to its end.
const FLOODS: [(&str, &str); 3] = [
    ("lines that all differ", "seq 35000000"),
    ("one line again and again", "yes | head -c 300000000"),
    ("a single line", "head -c 300000000 /dev/zero | tr '\\0' x"),
];

pub fn measure(bench: &Bench, agents: &[Agent]) -> Result<bool> {
    let project = Project::new(bench.scratch(), [("README".to_owned(), String::new())])?;
    let run = |agent, command: &str| {
        let action = Action::Run(format!("{command}; echo; echo end$((6*7))"));
        bench.run(agent, &project, &[Step { action, shows: "end42".into() }].into())
    };
    let mut is_whole = true;
    for (title, command) in FLOODS {
        let figures = |agent| {
            let (quiet, flooded) = (run(agent, "true")?, run(agent, command)?);
            let added = (flooded.memory as f64 - quiet.memory as f64) / 1e6;
            let sent = (flooded.all_bytes - quiet.all_bytes) as f64 / 1e3;
            Ok(vec![added, flooded.steps[0].as_secs_f64(), sent])
        };
        let trenches = agents.iter().filter(|agent| agent.is_trench());
        let rows: Vec<_> = trenches.map(|agent| (agent, figures(agent))).collect();
        let columns = [("Added memory", "MB"), ("Time", "s"), ("Sent", "KB")];
        is_whole &= table::print(&format!("300 MB of output: {title}"), &columns, 0, &rows);
    }
    Ok(is_whole)
}
