//! Finds the secret files under the project's folders, and keeps up as they come and change.
//!
//! The tree is listed once, when first needed. After that a small tree costs one `stat` for each
//! folder, and a large one on Linux a single read of the kernel's list of new names.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::names::{GIT_CONFIG, Names};
use super::new_names::NewNames;

/// Folders of other people's files. A secret file in one is found when it is named.
#[rustfmt::skip]
const SKIPPED: &[&str] = &[
    ".git", ".hg", ".svn", ".jj", "node_modules", "site-packages", "__pycache__", ".cache",
];
/// Marks a folder of build output.
const CACHE_TAG: &str = "CACHEDIR.TAG";
/// The search goes breadth first, and stops at this many folders.
const MAX_FOLDERS: usize = 50_000;
/// A watch takes the kernel milliseconds to close, so it only pays past these sizes.
const WATCH_FROM_FOLDERS: usize = 48;
const WATCH_FROM_ENTRIES: usize = 2_000;

/// What changes when a file or a folder's list of names does.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    /// `None` for something changed so lately that a second change could get the same time.
    fn of(metadata: &fs::Metadata) -> Option<Self> {
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        let tick = Duration::from_millis(if changed.1 == 0 { 2_000 } else { 20 });
        let at = SystemTime::UNIX_EPOCH + Duration::new(changed.0 as u64, changed.1 as u32);
        let is_settled = at.elapsed().is_ok_and(|age| age > tick);
        is_settled.then_some(Self { inode: metadata.ino(), size: metadata.len(), changed })
    }
}

#[derive(Debug, Default)]
pub(super) struct Finder {
    folders: HashMap<PathBuf, Option<Stamp>>,
    files: HashMap<PathBuf, Option<Stamp>>,
    watch: Option<NewNames>,
    tried_watch: bool,
    largest_listing: usize,
}

impl Finder {
    pub fn new(roots: &[PathBuf]) -> Self {
        let folders = roots.iter().map(|root| (root.clone(), None)).collect();
        let files = roots.iter().map(|root| (root.join(GIT_CONFIG), None)).collect();
        Self { folders, files, ..Self::default() }
    }

    /// Follows a secret file from now on, wherever it lies.
    pub fn follow(&mut self, path: PathBuf) {
        self.files.entry(path).or_default();
    }

    /// Follows the secret files that have appeared since the last call.
    pub fn search(&mut self, names: &Names) {
        match self.watch.as_mut().and_then(NewNames::take) {
            Some(created) => self.take_in(created, names),
            None => self.compare_folders(names),
        }
    }

    /// The followed files that are new or may have changed since the last call.
    pub fn changed_files(&mut self) -> Vec<PathBuf> {
        let mut changed = Vec::new();
        self.files.retain(|path, stamp| {
            let Ok(metadata) = fs::metadata(path) else { return path.is_symlink() };
            let before = std::mem::replace(stamp, Stamp::of(&metadata));
            if before.is_none() || before != *stamp {
                changed.push(path.clone());
            }
            true
        });
        changed
    }

    fn take_in(&mut self, created: Vec<(PathBuf, bool)>, names: &Names) {
        for (path, is_folder) in created {
            if is_folder && !is_skipped(&path) {
                self.list(VecDeque::from([path]), true, names);
            } else if !is_folder && names.format(&path).is_some() {
                self.follow(path);
            }
        }
    }

    fn compare_folders(&mut self, names: &Names) {
        let mut changed = VecDeque::new();
        self.folders.retain(|path, stamp| {
            let Ok(metadata) = fs::metadata(path) else { return false };
            if stamp.is_none() || *stamp != Stamp::of(&metadata) {
                changed.push_back(path.clone());
            }
            true
        });
        self.list(changed, false, names);
        let is_large =
            self.folders.len() > WATCH_FROM_FOLDERS || self.largest_listing > WATCH_FROM_ENTRIES;
        if is_large && !std::mem::replace(&mut self.tried_watch, true) {
            self.watch = NewNames::watching(self.folders.keys());
            // Catches what appeared between a folder's listing and its watch.
            self.compare_folders(names);
        }
    }

    /// Lists folders, and those below them that are new or, with `again`, all below them.
    fn list(&mut self, mut queue: VecDeque<PathBuf>, again: bool, names: &Names) {
        let mut listed = 0;
        while let Some(folder) = queue.pop_front() {
            if self.folders.len() >= MAX_FOLDERS && !self.folders.contains_key(&folder) {
                continue;
            }
            if self.watch.as_mut().is_some_and(|watch| !watch.add(&folder)) {
                self.watch = None;
            }
            let stamp = fs::metadata(&folder).ok().as_ref().and_then(Stamp::of);
            let mut below = Vec::new();
            let mut is_cache = false;
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                listed += 1;
                let path = entry.path();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    if !is_skipped(&path) && (again || !self.folders.contains_key(&path)) {
                        below.push(path);
                    }
                } else if names.format(&path).is_some() {
                    self.follow(path);
                } else {
                    is_cache |= path.file_name().is_some_and(|name| name == CACHE_TAG);
                }
            }
            if !is_cache {
                queue.extend(below);
            }
            self.folders.insert(folder, stamp);
        }
        self.largest_listing = self.largest_listing.max(listed);
    }
}

fn is_skipped(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| SKIPPED.iter().any(|skipped| name == *skipped))
}
