//! Which files and folders undo keeps.
//!
//! These rules judge a thing when it is first seen. After that a folder stays in or out whatever
//! happens to `.gitignore`, since one that came in later would look newly made.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::Mutex;

use crate::read_bytes;
use crate::undo::capture::Entry;
use crate::undo::git::{Layout, Tracked};
use crate::undo::state::Why;

/// An ignored file is kept up to this size.
pub const SMALL_FILE: u64 = 4 << 20;
/// An ignored folder is kept up to this many entries, and this many bytes of small files.
const SMALL_FOLDER: (usize, u64) = (1000, 16 << 20);
const MAX_DEPTH: usize = 200;
/// Leaves room for a file's name within the longest path that the system takes.
const MAX_PATH: usize = 3800;

/// Folders that are never written by hand.
const ALWAYS_OUTPUT: [&str; 3] = ["node_modules", "__pycache__", "bower_components"];
/// Files by which tools mark a folder as theirs.
const OUTPUT_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
/// Folders that are output where git ignores them.
const OUTPUT_IF_IGNORED: &str = "target build _build dist out obj vendor deps Pods venv .venv \
    coverage .cache .gradle .tox .next .nuxt .svelte-kit .turbo .dart_tool .zig-cache zig-out";

/// The place that is recorded.
#[derive(Clone)]
pub struct Scope {
    pub layout: Layout,
    pub home: Option<PathBuf>,
    /// Whether the root is the home folder or above it, where most files are no part of the work.
    pub is_broad: bool,
}

impl Scope {
    /// Folders found after this many entries are left out.
    pub fn max_entries(&self) -> usize {
        if self.is_broad { 10_000 } else { 300_000 }
    }

    /// How much the first checkpoint may copy.
    pub fn max_first_copy(&self, max_store_bytes: u64) -> u64 {
        if self.is_broad { max_store_bytes / 32 } else { max_store_bytes / 2 }
    }
}

/// The rules, for one pass over the project.
pub struct Coverage<'a> {
    scope: &'a Scope,
    pub tracked: &'a Tracked,
    ignored: Patterns<'a>,
    converted: Patterns<'a>,
}

impl<'a> Coverage<'a> {
    pub fn new(scope: &'a Scope, tracked: &'a Tracked) -> Self {
        let layout = &scope.layout;
        let exclude = Some(layout.common_dir.join("info/exclude"));
        let ignored = Patterns::new(layout, ".gitignore", exclude, |line| Some(line));
        let converted = Patterns::new(layout, ".gitattributes", None, Tracked::converting_pattern);
        Coverage { scope, tracked, ignored, converted }
    }

    /// Why the folder `entry` at `path`, outside any git folder, is left out.
    pub fn folder(&self, path: &Path, entry: &Entry) -> Option<Why> {
        if path.iter().count() > MAX_DEPTH || path.as_os_str().len() > MAX_PATH {
            return Some(Why::TooDeep);
        }
        if self.tracked.folder(path).is_some() {
            return None;
        }
        if self.scope.is_broad && self.is_beside_the_work(path, entry) {
            return Some(Why::NotProject);
        }
        if is_always_output(path) {
            return Some(Why::Output);
        }
        match self.ignored.of(path.parent()?).matches(path, true) {
            true if OUTPUT_IF_IGNORED.split(' ').any(|name| entry.name == name) => {
                Some(Why::Output)
            }
            true if !is_small(path) => Some(Why::IgnoredAndLarge),
            _ => None,
        }
    }

    /// Other programs' settings, which change all the time, and other file systems.
    fn is_beside_the_work(&self, path: &Path, entry: &Entry) -> bool {
        let is_hidden = entry.name.as_encoded_bytes().starts_with(b".") || entry.name == "Library";
        let parent = Entry::at(entry.folder, OsStr::new(".")).ok().flatten();
        (is_hidden && path.parent() == self.scope.home.as_deref())
            || parent.is_none_or(|parent| parent.device != entry.device)
    }

    /// Why the untracked file `entry` at `path` is left out.
    pub fn file(&self, path: &Path, entry: &Entry) -> Option<Why> {
        let is_left_out =
            entry.size > SMALL_FILE && self.ignored.of(path.parent()?).matches(path, false);
        is_left_out.then_some(Why::IgnoredAndLarge)
    }

    /// Matches the files in `folder` whose bytes may differ from their blobs' by an attribute.
    pub fn converted_in(&self, folder: &Path) -> Arc<Level> {
        self.converted.of(folder)
    }
}

fn is_always_output(folder: &Path) -> bool {
    ALWAYS_OUTPUT.iter().any(|name| folder.ends_with(name))
        || OUTPUT_MARKS.iter().any(|mark| folder.join(mark).is_file())
}

fn is_small(folder: &Path) -> bool {
    let (mut entries, mut bytes, mut folders) = (0, 0, vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(found) if found.is_dir() && is_always_output(&entry.path()) => {}
                Ok(found) if found.is_dir() => folders.push(entry.path()),
                Ok(found) if found.len() <= SMALL_FILE => bytes += found.len(),
                _ => {}
            }
            entries += 1;
            if entries > SMALL_FOLDER.0 || bytes > SMALL_FOLDER.1 {
                return false;
            }
        }
    }
    true
}

/// Patterns from a file of one name in each folder, read when a folder is first asked about.
struct Patterns<'a> {
    root: &'a Path,
    file_name: &'static str,
    /// One more file, which counts as the root's.
    extra: Option<PathBuf>,
    pattern_of: fn(&str) -> Option<&str>,
    levels: Mutex<HashMap<PathBuf, Arc<Level>>>,
}

/// The patterns that apply in one folder.
#[derive(Default)]
pub struct Level {
    is_matched_itself: bool,
    /// The nearest first.
    patterns: Vec<Arc<Gitignore>>,
}

impl Level {
    pub fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.patterns.iter().map(|patterns| patterns.matched(path, is_folder));
        self.is_matched_itself || verdicts.find(|it| !it.is_none()).is_some_and(|it| it.is_ignore())
    }
}

impl<'a> Patterns<'a> {
    fn new(
        layout: &'a Layout,
        file_name: &'static str,
        extra: Option<PathBuf>,
        pattern_of: fn(&str) -> Option<&str>,
    ) -> Self {
        Patterns { root: &layout.root, file_name, extra, pattern_of, levels: Mutex::default() }
    }

    fn of(&self, folder: &Path) -> Arc<Level> {
        if let Some(level) = self.levels.lock().get(folder) {
            return level.clone();
        }
        let above = folder.parent().filter(|parent| parent.starts_with(self.root));
        let extra = self.extra.clone().filter(|_| above.is_none());
        let above = above.map(|parent| self.of(parent)).unwrap_or_default();
        let own = self.read(folder, extra.into_iter().chain([folder.join(self.file_name)]));
        let is_matched_itself = above.matches(folder, true);
        let level = match own {
            None if is_matched_itself == above.is_matched_itself => above,
            _ => {
                let patterns = own.map(Arc::new).into_iter().chain(above.patterns.clone());
                Arc::new(Level { is_matched_itself, patterns: patterns.collect() })
            }
        };
        self.levels.lock().insert(folder.to_owned(), level.clone());
        level
    }

    fn read(&self, folder: &Path, files: impl Iterator<Item = PathBuf>) -> Option<Gitignore> {
        let mut builder = None;
        for bytes in files.filter_map(|file| read_bytes(&file).ok()) {
            let text = String::from_utf8_lossy(&bytes);
            let lines = text.trim_start_matches('\u{feff}').lines();
            for pattern in lines.filter(|line| !line.starts_with('#')).filter_map(self.pattern_of) {
                let builder = builder.get_or_insert_with(|| GitignoreBuilder::new(folder));
                // Git passes over a pattern that it cannot read, too.
                let _ = builder.add_line(None, pattern);
            }
        }
        builder?.build().ok()
    }
}
