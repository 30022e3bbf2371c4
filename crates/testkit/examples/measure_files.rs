//! Measures the file tools through a built binary: steps, search beside `rg`, and memory.
//!
//! `cargo run -p trench-testkit --example measure_files -- target/release/trench TREE`
//!
//! TREE is a large folder, which is only read. It needs `rg`, Linux and 1 GB of temporary space.

#![allow(clippy::unwrap_used, reason = "a panic is how a measurement fails")]

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Instant;

use trench_testkit::{Project, Server, Turn, Wire, json};

const ROUNDS: usize = 5;

fn main() {
    let [_, binary, tree] = Vec::from_iter(std::env::args()).try_into().expect("BINARY TREE");
    let project = Project::new(fs::canonicalize(binary).unwrap());
    steps(&project);
    search(&project, Path::new(&tree));
    memory(&project);
}

/// Runs `calls` in `folder`, and gives each step's milliseconds and the peak memory in MB.
fn run(project: &Project, folder: &Path, calls: Vec<Turn>) -> (Vec<f64>, f64) {
    let (pid, (sender, peak)) = (Arc::new(OnceLock::new()), mpsc::channel());
    let (mut calls, child_pid) = (calls.into_iter(), Arc::clone(&pid));
    let server = Server::with(move |request| {
        assert!(request.results().iter().all(|result| !result.is_error), "{:?}", request.results());
        calls.next().unwrap_or_else(|| {
            let status = fs::read_to_string(format!("/proc/{}/status", child_pid.wait())).unwrap();
            let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
            sender
                .send(line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.)
                .unwrap();
            Turn::text("Done.")
        })
    });
    let mut command = project.command(&server, Wire::Messages);
    command.args(["-p", "Go"]).current_dir(folder).stdin(Stdio::null());
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    pid.set(child.id()).unwrap();
    assert!(child.wait().unwrap().success());
    let step =
        |pair: &[trench_testkit::Timing]| (pair[1].received - pair[0].answered).as_secs_f64();
    (server.timings().windows(2).map(|pair| step(pair) * 1e3).collect(), peak.recv().unwrap())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn steps(project: &Project) {
    for (kind, functions) in [("txt", 50), ("py", 50), ("py", 10_000)] {
        let text: String =
            (0..functions).map(|n| format!("def f{n}(a):\n    return a + {n}\n\n")).collect();
        let names: Vec<_> = (0..15).map(|n| format!("{n}.{kind}")).collect();
        let pair = |path: &String| {
            project.write(path, &text);
            let edit = json!({"path": path, "old_str": "f25(a)", "new_str": "f25(a, b)"});
            [
                Turn::call("read_file", json!({"path": path, "limit": 150})),
                Turn::call("edit_file", edit),
            ]
        };
        let (times, _) = run(project, &project.root(), names.iter().flat_map(pair).collect());
        let [read, edit] =
            [0, 1].map(|first| median(times[first..].iter().step_by(2).copied().collect()));
        println!("{} KB .{kind}: read {read:.2} ms, edit {edit:.2} ms", text.len() / 1000);
    }
}

fn search(project: &Project, tree: &Path) {
    for pattern in ["no_such_word_anywhere", r"fn \w+_mut\(", "(?i)return", "größe"] {
        let round = |_| {
            let call = Turn::call("search_files", json!({"pattern": pattern}));
            let (times, peak) = run(project, tree, vec![call]);
            let mut rg = project.program("rg");
            // With its output at /dev/null, rg may skip work.
            rg.args(["-n", "--hidden", "--no-require-git", pattern, "."]).current_dir(tree);
            rg.stdout(File::create(project.home().join("found")).unwrap());
            let start = Instant::now();
            rg.status().unwrap();
            [times[0], start.elapsed().as_secs_f64() * 1e3, peak]
        };
        let rounds: Vec<_> = (0..=ROUNDS).map(round).skip(1).collect();
        let [ours, rg, peak] =
            [0, 1, 2].map(|at| median(rounds.iter().map(|round| round[at]).collect()));
        println!(
            "search {pattern}: {ours:.0} ms, rg {rg:.0} ms, ratio {:.2}, peak {peak:.1} MB",
            ours / rg
        );
    }
}

fn memory(project: &Project) {
    let (mut file, block) =
        (File::create(project.path("huge")).unwrap(), format!("{:063}\n", 0).repeat(1 << 14));
    (0..1024).for_each(|_| file.write_all(block.as_bytes()).unwrap());
    project.write("small", "x\n").write("line", "x".repeat(30 << 20));
    for (path, offset) in [("small", 1), ("huge", 16_777_000), ("line", 1)] {
        let call = Turn::call("read_file", json!({"path": path, "offset": offset, "limit": 100}));
        let (times, peak) = run(project, &project.root(), vec![call]);
        println!("read {path} from line {offset}: {:.1} ms, peak {peak:.1} MB", times[0]);
    }
}
