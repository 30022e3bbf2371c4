//! What checkpoints cost, measured on the library so that nothing else is in the figures.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use trench_workspace::undo::{History, Options, Recorder, Settings};

use crate::agents::Agent;
use crate::median::{median, medians};
use crate::project::Project;
use crate::run::Bench;
use crate::steps::{path, source};
use crate::table::{self, Column};

const COLUMNS: [Column; 8] = [
    ("git status", "ms"),
    ("First command", "ms"),
    ("First command, next run", "ms"),
    ("New disk", "MB"),
    ("Edit", "ms"),
    ("Command", "ms"),
    ("Command that writes", "ms"),
    ("Undo", "ms"),
];
const STEPS: u32 = 50;

pub fn measure(bench: &Bench, trench: &Agent, sizes: &[u32], runs: u32) -> Result<bool> {
    let mut is_whole = true;
    for &files in sizes {
        let project = Project::new(bench.scratch(), (0..files).map(|n| (path(n), source(n))))?;
        for (objects, script) in [("loose", "true"), ("packed, as in a clone", "git gc -q")] {
            shell(&project, script)?;
            let samples: Result<Vec<_>> = (0..runs).map(|_| run(bench, &project, files)).collect();
            let title =
                format!("What undo adds: {files} files, objects {objects}, median of {runs}");
            is_whole &= table::print(&title, &COLUMNS, 0, &[(trench, samples.map(medians))]);
        }
    }
    Ok(is_whole)
}

fn run(bench: &Bench, project: &Project, files: u32) -> Result<[f64; 8]> {
    project.reset()?;
    shell(project, "git status")?;
    let (status, listed) = timed(|| shell(project, "exec git status"));
    listed?;

    let state = TempDir::with_prefix_in("s", bench.scratch())?;
    let found = trench_workspace::Project::discover(project.root(), None)?;
    let start = || {
        let mut recorder = Recorder::new(found.clone(), state.path().into(), Settings::default());
        recorder.begin_prompt("bench", "1", "Go.");
        let (wait, ()) = timed(|| recorder.before_command());
        recorder.after_command(false);
        (wait, recorder)
    };
    let (first, _) = start();
    let disk = new_disk(state.path())? as f64 / 1e6;
    let (next, mut recorder) = start();

    let (mut edits, mut commands, mut writes) = (Vec::new(), Vec::new(), Vec::new());
    for step in 0..STEPS {
        let [edited, written] = [0, 1].map(|n| found.root.join(path((2 * step + n) % files)));
        let (before, ()) = timed(|| recorder.before_edit(&edited));
        fs::write(&edited, format!("edited = {step}\n"))?;
        edits.push(before + timed(|| recorder.after_edit(&edited)).0);
        for (times, changed) in [(&mut commands, None), (&mut writes, Some(&written))] {
            let (before, ()) = timed(|| recorder.before_command());
            changed.map(|path| fs::write(path, format!("written = {step}\n"))).transpose()?;
            times.push(before + timed(|| recorder.after_command(false)).0);
        }
    }
    recorder.end_prompt().with_context(|| recorder.take_notices().join("\n"))?;

    let history = History::new(found, state.path().into(), Settings::default());
    let (undo, report) = timed(|| history.undo(&Options::default()));
    report?;
    shell(project, "git diff --quiet").context("undo left changes")?;
    let [edit, command, write] = [edits, commands, writes].map(|times| median(times.into_iter()));
    Ok([status, first, next, disk, edit, command, write, undo])
}

/// The milliseconds that `work` takes, and its result.
fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let began = Instant::now();
    let result = work();
    (began.elapsed().div_duration_f64(Duration::from_millis(1)), result)
}

fn shell(project: &Project, script: &str) -> Result<()> {
    let mut shell = Command::new("sh");
    shell.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let output = shell.args(["-c", script]).current_dir(project.root()).output()?;
    ensure!(output.status.success(), "`{script}` failed");
    Ok(())
}

/// The disk that `path` takes, but for files that it shares with the repository.
fn new_disk(path: &Path) -> Result<u64> {
    let found = path.symlink_metadata()?;
    if !found.is_dir() {
        return Ok(if found.nlink() == 1 { found.blocks() * 512 } else { 0 });
    }
    fs::read_dir(path)?.try_fold(found.blocks() * 512, |sum, it| Ok(sum + new_disk(&it?.path())?))
}
