//! What the model has been shown of each file.
//!
//! It decides two things: whether a file may be overwritten, and whether reading it again would
//! only repeat what is in the context.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// Contents are kept, to show what the person changed, until they take this much.
const MAX_KEPT: usize = 2 << 20;

/// The files that one conversation has seen, by real path. Start anew when the context is cut.
#[derive(Debug, Default)]
pub struct Seen {
    files: HashMap<PathBuf, Version>,
    /// At least as much as the kept contents take.
    kept: usize,
    /// Counts the versions recorded, to tell their age.
    clock: u64,
}

#[derive(Debug)]
struct Version {
    hash: blake3::Hash,
    bytes: Option<Vec<u8>>,
    recorded: u64,
    /// The lines that were read, in order, with neighbours joined.
    shown: Vec<Range<usize>>,
    is_whole: bool,
}

/// How well the model knows a file as it is now.
#[derive(Debug, PartialEq)]
pub enum Knowledge {
    /// It has seen or written every line.
    Whole,
    /// It has seen the lines before this one, and not this one.
    Before(usize),
    /// The file has changed since. These are the earlier bytes, if they are still kept.
    Stale(Option<Vec<u8>>),
    /// It has seen nothing.
    Unread,
}

impl Seen {
    /// Notes that `lines` were shown of a file with these `bytes` and `total` lines.
    /// Gives whether they had all been shown before.
    pub fn read(&mut self, path: &Path, bytes: &[u8], lines: Range<usize>, total: usize) -> bool {
        let version = self.version(path, bytes);
        let touches = |old: &mut Range<usize>| old.start <= lines.end && lines.start <= old.end;
        let touched: Vec<_> = version.shown.extract_if(.., touches).collect();
        let joined = touched.iter().fold(lines, |a, b| a.start.min(b.start)..a.end.max(b.end));
        version.is_whole |= joined.start <= 1 && joined.end > total;
        let is_repeat = touched == [joined.clone()];
        version.shown.insert(version.shown.partition_point(|old| old.start < joined.start), joined);
        is_repeat
    }

    /// Notes that the model wrote all of `bytes`.
    pub fn wrote(&mut self, path: &Path, bytes: &[u8]) {
        self.version(path, bytes).is_whole = true;
    }

    /// Notes that the model edited `old` into `new`. If it knew the one, it knows the other.
    pub fn edited(&mut self, path: &Path, old: &[u8], new: &[u8]) {
        let is_current = |version: &&Version| version.hash == blake3::hash(old);
        if let Some(is_whole) = self.files.get(path).filter(is_current).map(|old| old.is_whole) {
            self.version(path, new).is_whole = is_whole;
        }
    }

    /// How well the model knows the file that now holds `bytes`.
    pub fn knowledge(&self, path: &Path, bytes: &[u8]) -> Knowledge {
        match self.files.get(path) {
            None => Knowledge::Unread,
            Some(seen) if seen.hash != blake3::hash(bytes) => Knowledge::Stale(seen.bytes.clone()),
            Some(seen) if seen.is_whole => Knowledge::Whole,
            Some(seen) => {
                let from_start = seen.shown.first().filter(|lines| lines.start <= 1);
                Knowledge::Before(from_start.map_or(1, |lines| lines.end))
            }
        }
    }

    /// The record of `path` with these `bytes`. It replaces that of any other content.
    fn version(&mut self, path: &Path, bytes: &[u8]) -> &mut Version {
        let hash = blake3::hash(bytes);
        if self.files.get(path).is_none_or(|version| version.hash != hash) {
            self.files.remove(path);
            self.make_room(bytes.len());
        }
        self.clock += 1;
        self.files.entry(path.to_owned()).or_insert_with(|| Version {
            hash,
            bytes: (bytes.len() <= MAX_KEPT).then(|| bytes.to_vec()),
            recorded: self.clock,
            shown: Vec::new(),
            is_whole: false,
        })
    }

    /// Drops the oldest contents. It frees a quarter more than it must, so that it seldom has to.
    fn make_room(&mut self, needed: usize) {
        let needed = if needed <= MAX_KEPT { needed } else { 0 };
        self.kept += needed;
        if self.kept <= MAX_KEPT {
            return;
        }
        let mut kept: Vec<_> =
            self.files.values_mut().filter(|file| file.bytes.is_some()).collect();
        kept.sort_by_key(|version| std::cmp::Reverse(version.recorded));
        self.kept = needed;
        for version in kept {
            version.bytes.take_if(|bytes| self.kept + bytes.len() > MAX_KEPT / 4 * 3);
            self.kept += version.bytes.as_ref().map_or(0, Vec::len);
        }
    }
}
