//! Turns the changes to a git folder's files into changes to what they mean.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::refs::{Head, Packed};
use super::{Layout, Part, Repository, common_dir, index};
use crate::read_bytes;
use crate::undo::capture::{capture_path, names_in};
use crate::undo::state::{Change, State};
use crate::undo::store::Store;
use crate::undo::store::prompt::Step;

/// The step to record for the `changes` made `since` a moment, during which the repositories in
/// `lost` lost objects.
pub fn as_step(
    store: &Store,
    layout: &Layout,
    changes: Vec<Change>,
    lost: BTreeSet<PathBuf>,
    since: u64,
) -> io::Result<Step> {
    let mut step = Step::default();
    let mut refs: BTreeMap<PathBuf, Vec<Change>> = BTreeMap::new();
    for change in changes {
        match layout.part(&change.path) {
            Some((git_dir, Part::Ref | Part::PackedRefs)) => {
                refs.entry(git_dir.to_owned()).or_default().push(change);
            }
            Some((_, Part::Index))
                if index::stage_the_same(store, change.before, change.after).unwrap_or(false) => {}
            _ => step.changes.push(change),
        }
    }
    for (git_dir, changes) in refs {
        step.changes.extend(by_value(store, &git_dir, changes)?);
    }
    if step.changes.iter().any(|change| change.path.starts_with(&layout.common_dir)) {
        leave_other_worktrees(layout, &mut step.changes);
    }

    let mut touched = lost.clone();
    for (git_dir, part) in step.changes.iter().filter_map(|change| layout.part(&change.path)) {
        if part.is_position() || matches!(part, Part::Index | Part::Operation) {
            touched.insert(
                if git_dir == layout.common_dir { &layout.git_dir } else { git_dir }.into(),
            );
        }
    }
    let as_left = |git_dir: PathBuf| Repository {
        head: Head::read(&git_dir),
        lost_objects: lost.contains(&git_dir),
        git_dir,
        since,
    };
    step.repositories = touched.into_iter().map(as_left).collect();
    // A build's output alone does not make a prompt one to undo, but a rename of it must be seen.
    if step.changes.iter().all(Change::is_new_output) {
        step.changes.clear();
    }
    Ok(step)
}

/// The changes to refs' values, given those to loose refs and to `packed-refs`.
fn by_value(store: &Store, git_dir: &Path, changes: Vec<Change>) -> io::Result<Vec<Change>> {
    let mut loose = BTreeMap::new();
    for Change { path, before, after } in changes {
        loose.entry(path).or_insert((before, after)).1 = after;
    }
    let parse = |state: State| match state.content() {
        Some(id) => store.read(id).map(|text| Packed::parse(git_dir, &text)),
        None => Ok(Packed::default()),
    };
    let (old, new) = match loose.remove(&git_dir.join("packed-refs")) {
        Some((before, after)) => (Some(parse(before)?), parse(after)?),
        None => (None, Packed::read(git_dir)),
    };
    let old = old.as_ref().unwrap_or(&new);
    for path in old.0.keys().chain(new.0.keys()) {
        if old.0.get(path) != new.0.get(path) && !loose.contains_key(path) {
            let unchanged = capture_path(store, path, State::Absent)?;
            loose.insert(path.clone(), (unchanged, unchanged));
        }
    }
    let mut changes = Vec::new();
    for (path, (before, after)) in loose {
        let (before, after) = (old.value(store, &path, before)?, new.value(store, &path, after)?);
        if before != after {
            changes.push(Change { path, before, after });
        }
    }
    Ok(changes)
}

/// Drops what was done in the repository's other work trees: git lets no command here move their
/// `HEAD`, index or branch, so that was somebody working there at the same time.
fn leave_other_worktrees(layout: &Layout, changes: &mut Vec<Change>) {
    let linked = layout.common_dir.join("worktrees");
    let linked = names_in(&linked).into_iter().map(|name| linked.join(name));
    for git_dir in linked.chain([layout.common_dir.clone()]).filter(|it| *it != layout.git_dir) {
        let work_tree = read_bytes(&git_dir.join("gitdir")).unwrap_or_default();
        let is_inside = Path::new(OsStr::from_bytes(&work_tree)).starts_with(&layout.root);
        let head_path = git_dir.join("HEAD");
        let is_new = changes.iter().any(|it| it.path == head_path && it.before == State::Absent);
        let Some(head) = Head::read(&git_dir).filter(|_| !is_inside && !is_new) else { continue };

        let common = common_dir(&git_dir);
        let branch = head.branch_path(&git_dir);
        let log = branch
            .as_ref()
            .and_then(|it| Some(common.join("logs").join(it.strip_prefix(common).ok()?)));
        let theirs = [branch, log, Some(git_dir.join("logs/HEAD"))];
        changes.retain(|Change { path, .. }| {
            let is_theirs =
                |(owner, part): (&Path, Part)| owner == git_dir && part.is_per_worktree();
            !theirs.iter().flatten().any(|it| it == path)
                && !layout.part(path).is_some_and(is_theirs)
        });
    }
}
