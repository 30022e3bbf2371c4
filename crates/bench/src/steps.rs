//! Time and memory for reads, edits and commands in turn.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::agents::{Action, Agent};
use crate::median::{median, medians};
use crate::project::Project;
use crate::run::{Bench, Run, Step};
use crate::table::{self, Column};

const COLUMNS: [Column; 7] = [
    ("Start to first request", "ms"),
    ("Read", "ms"),
    ("Edit", "ms"),
    ("Command", "ms"),
    ("Whole run", "ms"),
    ("Peak memory", "MB"),
    ("First request", "KB"),
];
const FILES_IN_A_FOLDER: u32 = 50;

pub fn measure(
    bench: &Bench,
    agents: &[Agent],
    sizes: &[u32],
    lengths: &[u32],
    runs: u32,
) -> Result<bool> {
    let mut is_whole = true;
    for &files in sizes {
        let project = Project::new(bench.scratch(), (0..files).map(|n| (path(n), source(n))))?;
        project.settle()?;
        for &length in lengths {
            let steps: Arc<[Step]> = (0..length).map(|n| step(n, files)).collect();
            let warm_up =
                |agent| bench.run(agent, &project, &steps[..3].into()).map(|_| Vec::new());
            let mut samples: Vec<Result<Vec<_>>> = agents.iter().map(warm_up).collect();
            // Agents take turns, so that a slow minute of the machine falls on all alike.
            for round in 1..=runs {
                eprintln!("{files} files, {length} steps: run {round} of {runs}");
                for (agent, sample) in agents.iter().zip(&mut samples) {
                    let Ok(so_far) = sample else { continue };
                    match bench.run(agent, &project, &steps) {
                        Ok(run) => so_far.push(figures(&run)),
                        Err(error) => *sample = Err(error),
                    }
                }
            }
            let rows: Vec<_> =
                agents.iter().zip(samples.into_iter().map(|s| s.map(medians))).collect();
            let title = format!("{files} files, {length} steps, median of {runs}");
            is_whole &= table::print(&title, &COLUMNS, COLUMNS.len(), &rows);
        }
    }
    Ok(is_whole)
}

fn figures(run: &Run) -> [f64; 7] {
    let ms = |time: &Duration| time.as_secs_f64() * 1e3;
    let [read, edit, command] =
        [0, 1, 2].map(|at| median(run.steps[at..].iter().step_by(3).map(ms)));
    let (memory, first) = (run.memory as f64 / 1e6, run.first_bytes as f64 / 1e3);
    [ms(&run.start), read, edit, command, ms(&run.whole), memory, first]
}

pub fn path(file: u32) -> String {
    let folder = file / FILES_IN_A_FOLDER;
    format!("src/part{}/unit{}/file{file}.py", folder / 32, folder % 32)
}

fn stamp(file: u32, revision: u32) -> String {
    format!("file{file}_revision{revision}_stamp")
}

pub fn source(file: u32) -> String {
    let function =
        |n| format!("\n\ndef scale_{n}(values):\n    return [v * {n} for v in values]\n");
    format!("{} = True\n{}", stamp(file, 0), (1..=4).map(function).collect::<String>())
}

/// Step number `n`: read a file, edit it, run a command, and go on to the next file.
fn step(n: u32, files: u32) -> Step {
    let (file, revision) = (n / 3 % files, n / 3 / files);
    let line = |revision| format!("{} = True", stamp(file, revision));
    let (action, shows) = match n % 3 {
        0 => (Action::Read(path(file)), stamp(file, revision)),
        1 => {
            let (old, new) = (line(revision), line(revision + 1));
            (Action::Edit { path: path(file), old, new }, String::new())
        }
        _ => (Action::Run(format!("echo sum$(({n}+7000))")), format!("sum{}", n + 7000)),
    };
    Step { action, shows }
}
