//! The file tools: reads and edits by size, and listing and search of a real tree beside `rg`.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use trench_testkit::{Value, json};

use crate::agents::{Action, Agent};
use crate::median::median;
use crate::project::Project;
use crate::run::{Bench, Step};
use crate::table;

/// How many files of each size a run reads and edits.
const FILES: usize = 5;
/// Each with what its result must hold, in any tree of source code.
const PATTERNS: [(&str, &str); 4] = [
    (r"no_such_word_\d{9}", "No matches"),
    (r"\w+_init\(", "more matches"),
    ("(?i)return", "more matches"),
    (r"größe_\d{9}", "No matches"),
];

pub fn measure(bench: &Bench, agents: &[Agent], tree: &Path, runs: u32) -> Result<bool> {
    let mut is_whole = true;
    for methods in [20, 400, 10_000] {
        is_whole &= read_and_edit(bench, agents, methods, runs)?;
    }
    for trench in agents.iter().filter(|agent| agent.is_trench()) {
        is_whole &= far_ranges(bench, trench)? & beside_ripgrep(bench, trench, tree, runs)?;
    }
    Ok(is_whole)
}

/// A class is the hard case for the syntax check, since the whole file is one definition.
fn read_and_edit(bench: &Bench, agents: &[Agent], methods: usize, runs: u32) -> Result<bool> {
    let body = |n| format!("        return [value * {n} for value in values if value]");
    let method = |n| format!("\n    def scale_{n}(self, values):\n{}\n", body(n));
    let text = format!("class Scaler:\n{}", (0..methods).map(method).collect::<String>());
    let paths = || (0..FILES).map(|n| format!("file{n}.py"));
    let project = Project::new(bench.scratch(), paths().map(|path| (path, text.clone())))?;
    let pair = |path: String| {
        let old = body(methods / 2);
        let edit = Action::Edit { path: path.clone(), new: old.replace('*', "** 2 *"), old };
        [(Action::Read(path), "class Scaler"), (edit, "")]
            .map(|(action, shows)| Step { action, shows: shows.into() })
    };
    let steps: Arc<[Step]> = paths().flat_map(pair).collect();
    let figures = |agent| {
        once_warm(runs, || {
            let run = bench.run(agent, &project, &steps)?;
            let times = |first| run.steps[first..].iter().step_by(2);
            let [read, edit] = [0, 1].map(|at| median(times(at).map(|it| it.as_secs_f64() * 1e3)));
            Ok([read, edit, run.memory as f64 / 1e6])
        })
    };
    let rows: Vec<_> = agents.iter().map(|agent| (agent, figures(agent))).collect();
    let columns = [("Read", "ms"), ("Edit", "ms"), ("Peak memory", "MB")];
    let title = format!("A Python class of {} KB, median of {runs}", text.len().div_ceil(1000));
    table::print(&title, &columns, columns.len(), &rows);
    // Another agent may refuse a large file, which is a finding and no fault of the benchmark.
    Ok(rows.iter().all(|(agent, row)| row.is_ok() || !agent.is_trench()))
}

fn far_ranges(bench: &Bench, trench: &Agent) -> Result<bool> {
    let files = [("small", "end42\n".to_owned()), (".gitignore", "huge\n".to_owned())];
    let project = Project::new(bench.scratch(), files.map(|(path, text)| (path.into(), text)))?;
    let read = |path, offset| {
        let step = own("read_file", json!({"path": path, "offset": offset}), "end42");
        bench.run(trench, &project, &step)
    };
    let (small, mut is_whole) = (read("small", 1)?, true);
    for (shape, line, lines) in [("short lines", "\n", 1_000 * 20_000), ("one line", "x", 0)] {
        let block = ("x".repeat(49) + line).repeat(20_000);
        let mut file = File::create(project.root().join("huge"))?;
        (0..1_000).try_for_each(|_| file.write_all(block.as_bytes()))?;
        file.write_all(b"\nend42\n")?;
        let figures = read("huge", lines + 2).map(|run| {
            vec![(run.memory as f64 - small.memory as f64) / 1e6, run.steps[0].as_secs_f64()]
        });
        let title = format!("Reading the end of a 1 GB file: {shape}");
        let columns = [("Added memory", "MB"), ("Time", "s")];
        is_whole &= table::print(&title, &columns, 0, &[(trench, figures)]);
    }
    Ok(is_whole)
}

fn beside_ripgrep(bench: &Bench, trench: &Agent, tree: &Path, runs: u32) -> Result<bool> {
    let ripgrep = |args: &[&str]| {
        let (mut rg, _home) = bench.command(Path::new("rg"))?;
        rg.args(["--hidden", "--no-require-git", "--glob=!.git"]).args(args).arg(".");
        let began = Instant::now();
        let output = rg.current_dir(tree).output().context("could not run rg in --tree")?;
        ensure!(output.status.code().is_some_and(|code| code < 2), "rg failed: {output:?}");
        Ok((began.elapsed().as_secs_f64() * 1e3, output.stdout))
    };
    let files = ripgrep(&["--files"])?.1.iter().filter(|byte| **byte == b'\n').count();
    let search = |(pattern, shows): (&'static str, _)| {
        let step = own("search_files", json!({"pattern": pattern}), shows);
        // Trench counts every match and shows a few, so rg need not print them either.
        (format!("Searching for `{pattern}` in"), step, vec!["--count", pattern])
    };
    let list = ("Listing".to_owned(), own("list_files", json!({}), " more: "), vec!["--files"]);
    let mut is_whole = true;
    for (what, step, args) in PATTERNS.map(search).into_iter().chain([list]) {
        let figures = once_warm(runs, || {
            // A session's first result also waits for the tree's secret files to be found.
            let run = bench.run_in(trench, tree, &[&step[..], &step].concat().into())?;
            let [first, later] = [0, 1].map(|at| run.steps[at].as_secs_f64() * 1e3);
            let rg = ripgrep(&args)?.0;
            Ok([rg, first / rg, later / rg, run.memory as f64 / 1e6])
        });
        let title = format!("{what} {}, {files} files, median of {runs}", tree.display());
        let columns =
            [("rg", "ms"), ("First step", "× rg"), ("A later step", "× rg"), ("Peak memory", "MB")];
        is_whole &= table::print(&title, &columns, 0, &[(trench, figures)]);
    }
    Ok(is_whole)
}

/// One call of a tool of Trench's.
fn own(tool: &'static str, arguments: Value, shows: &str) -> Arc<[Step]> {
    [Step { action: Action::Call(tool, arguments), shows: shows.into() }].into()
}

/// The median of each figure over `runs` runs, after one to warm up.
fn once_warm<const N: usize>(runs: u32, run: impl Fn() -> Result<[f64; N]>) -> Result<Vec<f64>> {
    run()?;
    (0..runs).map(|_| run()).collect::<Result<_>>().map(crate::median::medians)
}
