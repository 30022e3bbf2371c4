//! Tells the person, at the time, what undo will not be able to give back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::scan::Findings;
use crate::undo::restore::shown;
use crate::undo::state::{Change, Gap, State, Why, renamed_gaps};

const MAX_NAMED: usize = 8;

/// What the first checkpoint left out, other than the folders that nobody expects it to keep.
pub fn left_out(root: &Path, found: &Findings) -> Vec<String> {
    let gaps = found.changes.iter().filter_map(|change| Some((&*change.path, change.after.gap()?)));
    let gaps = gaps.filter(|(_, gap)| !matches!(gap.why, Why::Output | Why::Special));
    let files = listed(root, gaps).map(|list| format!("Not covered by undo: {list}."));
    files.into_iter().chain(unheld(root, &found.unheld)).collect()
}

pub fn unheld(root: &Path, git_dirs: &BTreeSet<PathBuf>) -> impl Iterator<Item = String> {
    git_dirs.iter().map(move |git_dir| {
        let name = shown(root, git_dir);
        format!("Not covered by undo: the history in {name} (too large to copy to the undo store).")
    })
}

/// The changes among these that cannot be taken back.
pub fn beyond_undo(root: &Path, changes: &[Change]) -> Option<String> {
    let renamed = renamed_gaps(changes.iter().map(|it| (it.before, it.after)));
    let gaps = changes.iter().filter_map(|change| match (change.before, change.after) {
        (State::Gap(gap), _) => Some((&*change.path, gap)),
        (State::Absent, State::Gap(gap)) if !matches!(gap.why, Why::Output | Why::Special) => {
            Some((&*change.path, gap))
        }
        // What changed in a folder before it was closed cannot be seen.
        (_, State::Folder(mode))
            if mode & 0o500 != 0o500 && !rustix::process::geteuid().is_root() =>
        {
            Some((&*change.path, Gap { why: Why::Unreadable, folder: true, identity: 0 }))
        }
        _ => None,
    });
    let gaps = gaps.filter(|(_, gap)| !renamed.contains(&gap.identity));
    listed(root, gaps).map(|list| format!("Changed, but not covered by undo: {list}."))
}

fn listed<'a>(root: &Path, gaps: impl Iterator<Item = (&'a Path, Gap)>) -> Option<String> {
    let mut gaps: Vec<_> = gaps.collect();
    // The rarer reasons first, or a thousand files with no room would hide the one huge file.
    gaps.sort_by_key(|(path, gap)| (gap.why as u8, *path));
    let name = |(path, gap): &(&Path, Gap)| {
        format!("{}{} ({})", shown(root, path), if gap.folder { "/" } else { "" }, gap.why)
    };
    let mut names: Vec<_> = gaps.iter().take(MAX_NAMED).map(name).collect();
    if gaps.len() > MAX_NAMED {
        names.push(format!("and {} more", gaps.len() - MAX_NAMED));
    }
    (!names.is_empty()).then(|| names.join(", "))
}
