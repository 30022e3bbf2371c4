//! Tells when a path has come to name another file.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub struct Stamp {
    path: PathBuf,
    /// Whether any change counts, such as a new entry in a folder.
    exact: bool,
    seen: Option<(u64, i64, i64)>,
}

impl Stamp {
    pub fn new(path: &Path, exact: bool) -> Self {
        Self { path: path.to_owned(), exact, seen: look(path, exact) }
    }

    /// Holds for as long as `path` names the same file, whatever is in it.
    pub fn of_identity(path: &Path) -> Self {
        Self::new(path, false)
    }

    pub fn holds(&self) -> bool {
        look(&self.path, self.exact) == self.seen
    }
}

fn look(path: &Path, exact: bool) -> Option<(u64, i64, i64)> {
    let found = path.symlink_metadata().ok()?;
    Some(if exact { (found.ino(), found.ctime(), found.ctime_nsec()) } else { (found.ino(), 0, 0) })
}
