//! From a path as written to the place that it would touch.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use crate::open::has_no_links;

/// The most links that Linux follows in one path.
const MAX_LINKS: usize = 40;
/// The longest path that Linux takes.
const MAX_PATH: usize = 4096;

/// The place that reading or creating the absolute `path` would touch, with no `..` or symlink
/// left in it. The place need not exist: a dangling link resolves to where it points.
///
/// Check the result against a policy, then hand it to this crate. Its functions follow no links,
/// so one that is swapped in after the check makes them fail instead of leading elsewhere.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    if path.as_os_str().len() > MAX_PATH {
        return Err(Errno::NAMETOOLONG.into());
    }
    // Most paths are real already, which takes one call to find out and not one for each step.
    if path.is_absolute() && path.iter().all(|step| step != "..") && has_no_links(path) {
        return Ok(path.components().collect());
    }
    match path.canonicalize() {
        Err(error) if is_missing(&error) => {}
        found => return found,
    }
    let steps = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let (mut real, mut todo, mut links) = (PathBuf::new(), steps(path), 0);
    while let Some(step) = todo.pop() {
        if step == ".." {
            real.pop();
            continue;
        }
        real.push(step);
        match fs::read_link(&real) {
            Ok(_) if links == MAX_LINKS => return Err(Errno::LOOP.into()),
            Ok(target) => {
                links += 1;
                real.pop();
                todo.extend(steps(&target));
            }
            // It is there and is no link. Where case is ignored, this gives the true spelling.
            Err(error) if error.kind() == ErrorKind::InvalidInput => real = real.canonicalize()?,
            Err(error) if is_missing(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(real.components().collect())
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
