//! Brings a [`Tree`] up to date with the disk, and says what changed.
//!
//! The first checkpoint, a rescan and a step are all this one walk; they differ in where it starts.
//! It goes breadth first, so that when a limit is reached the deepest things are those left out.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::examine::Examiner;
use super::tree::Tree;
use crate::undo::git::Update;
use crate::undo::parallel;
use crate::undo::state::{Change, State};
use crate::undo::store::journal;

/// Folders that are examined before their findings are taken in. This bounds memory.
const BATCH: usize = 128;
/// With fewer folders than this for each, threads cost more than they save.
const FOLDERS_PER_THREAD: usize = 8;

/// Where to look, shallowest first.
#[derive(Default)]
pub struct Visits(BTreeMap<(usize, PathBuf), Option<BTreeSet<OsString>>>);

/// Some names in a folder, or with `None` all that it holds. Folders among them are entered.
pub struct Visit {
    pub folder: PathBuf,
    pub names: Option<BTreeSet<OsString>>,
}

impl Visits {
    pub fn whole<'a>(folders: impl Iterator<Item = &'a Path>) -> Visits {
        let mut visits = Visits::default();
        folders.for_each(|folder| visits.add_whole(folder.to_owned()));
        visits
    }

    fn add_whole(&mut self, folder: PathBuf) {
        self.0.insert((folder.iter().count(), folder), None);
    }

    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only a watcher names files"))]
    pub fn add_name(&mut self, folder: &Path, name: &OsStr) {
        let key = (folder.iter().count(), folder.to_owned());
        if let Some(names) = self.0.entry(key).or_insert(Some(BTreeSet::new())) {
            names.insert(name.to_owned());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Visits of one depth, none of which can affect another.
    fn next_batch(&mut self) -> Option<Vec<Visit>> {
        let depth = self.0.first_key_value()?.0.0;
        let mut batch = Vec::new();
        while let Some(first) = self.0.first_entry().filter(|it| it.key().0 == depth) {
            let ((_, folder), names) = first.remove_entry();
            batch.push(Visit { folder, names });
            if batch.len() == BATCH {
                break;
            }
        }
        Some(batch)
    }
}

/// What a walk found.
#[derive(Default)]
pub struct Findings {
    /// In the first checkpoint, only the gaps.
    pub changes: Vec<Change>,
    /// Git folders that lost objects.
    pub lost: BTreeSet<PathBuf>,
    /// Git folders whose objects are not all held.
    pub unheld: BTreeSet<PathBuf>,
    /// A file with other names changed, and those get no events.
    pub needs_rescan: bool,
    /// What to add to the tree's file, once the changes are safely logged.
    pub patches: Vec<u8>,
}

impl Findings {
    pub fn add_objects(&mut self, git_dir: &Path, update: Update) {
        self.lost.extend(update.lost.then(|| git_dir.to_owned()));
        self.unheld.extend(update.incomplete.then(|| git_dir.to_owned()));
    }
}

/// Walks from `visits`. A first checkpoint passes its tree's `file`, to be written as it goes.
pub fn walk(
    examiner: &Examiner,
    tree: &mut Tree,
    mut visits: Visits,
    file: Option<&File>,
    found: &mut Findings,
) -> io::Result<()> {
    while let Some(batch) = visits.next_batch() {
        let threads = batch.len() / FOLDERS_PER_THREAD;
        let examine = |visit: &Visit| {
            let finding = examiner.examine(tree, visit)?;
            let is_news = !finding.patch.entries.is_empty();
            Ok((is_news.then(|| journal::frame(&finding.patch)).transpose()?, finding))
        };
        for (frame, finding) in parallel::map(&batch, threads, examine)? {
            finding.folders.into_iter().for_each(|folder| visits.add_whole(folder));
            if let Some((git_dir, update)) = finding.objects {
                found.add_objects(&git_dir, update);
            }
            found.needs_rescan |= finding.has_other_names;
            let Some(frame) = frame else { continue };
            found.patches.extend(&frame);
            tree.apply(finding.patch, Some(&frame), &mut |folder, name, before, after| {
                if file.is_none() || matches!(after, State::Gap(_)) {
                    found.changes.push(Change { path: folder.join(name), before, after });
                }
            });
        }
        if let Some(file) = file {
            journal::append(file, &found.patches)?;
            found.patches.clear();
        }
    }
    Ok(())
}
