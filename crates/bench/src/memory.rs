//! The memory of a running agent, its helper processes included.

use std::fs;

/// In bytes: the peak resident size of the largest process below and including `root`, plus what
/// each of the others holds for itself alone. Pages that they share are so counted once.
pub fn of_tree(root: u32) -> u64 {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let parents: Vec<(u32, u64)> = pids.map(|pid| (pid, field(pid, "status", "PPid:"))).collect();
    let mut tree = vec![root];
    let mut visited = 0;
    while let Some(&parent) = tree.get(visited) {
        tree.extend(parents.iter().filter(|(_, of)| *of == u64::from(parent)).map(|(pid, _)| pid));
        visited += 1;
    }
    let peak = |pid: &u32| field(*pid, "status", "VmHWM:");
    tree.sort_by_cached_key(peak);
    let largest = tree.pop().as_ref().map_or(0, peak);
    let others: u64 = tree.iter().map(|pid| field(*pid, "smaps_rollup", "Private_")).sum();
    (largest + others) * 1024
}

/// The sum of the numbers on the lines of `/proc/PID/FILE` that start with `name`.
fn field(pid: u32, file: &str, name: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let lines = text.lines().filter(|line| line.starts_with(name));
    lines.filter_map(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok()).sum()
}
