//! Tells with one system call whether a file is still as it was.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

/// What a stamp vouches for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// That the path names the same file, whatever is in it.
    Identity,
    /// Also that the file has not changed. For a folder, a new entry is a change.
    Exact,
    /// The same of what the path leads to, through any links.
    Target,
}

#[derive(Debug)]
pub struct Stamp {
    path: PathBuf,
    kind: Kind,
    seen: Option<(u64, Duration)>,
}

impl Stamp {
    pub fn new(path: &Path, kind: Kind) -> Self {
        Self { path: path.to_owned(), kind, seen: look(path, kind) }
    }

    pub fn holds(&self) -> bool {
        look(&self.path, self.kind) == self.seen
    }

    /// Whether the last change is so long ago that the next would get a different time.
    pub fn is_settled(&self) -> bool {
        self.seen.is_none_or(|(_, changed)| {
            let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2_000 } else { 20 });
            (UNIX_EPOCH + changed).elapsed().is_ok_and(|age| age > tick)
        })
    }
}

fn look(path: &Path, kind: Kind) -> Option<(u64, Duration)> {
    let found =
        if kind == Kind::Target { path.metadata() } else { path.symlink_metadata() }.ok()?;
    let changed = Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32);
    Some((found.ino(), if kind == Kind::Identity { Duration::ZERO } else { changed }))
}
