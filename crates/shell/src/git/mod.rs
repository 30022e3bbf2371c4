//! The files through which git can be made to run a program.
//!
//! Committing needs most of `.git` to be writable, and the person's own git runs unconfined. So
//! hooks, config and the pointers that lead to them are watched here, all without running git.

mod config;
mod guard;
mod linked;
mod survey;
mod watch;

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub(crate) use guard::Guard;
pub(crate) use linked::Linked;
pub(crate) use watch::{SharedGuard, Watch};

use crate::Policy;

/// More than any config or hook script holds.
const MAX_FILE: u64 = 4 << 20;

/// The git folders of the project and of the added folders.
fn git_dirs(policy: &Policy) -> Vec<PathBuf> {
    let mut folders: Vec<_> = policy.roots().map(|root| root.join(".git")).collect();
    folders.retain(|folder| folder.symlink_metadata().is_ok_and(|found| found.is_dir()));
    folders.extend_from_slice(&policy.git_dirs);
    folders.sort();
    folders.dedup();
    folders
}

/// Every path that the back ends keep commands from changing, where they can.
fn controls(policy: &Policy, linked: &[PathBuf]) -> Vec<PathBuf> {
    let names = ["config", "config.worktree", "commondir", "gitdir", "hooks"];
    let inside =
        git_dirs(policy).into_iter().flat_map(|folder| names.map(|name| folder.join(name)));
    let pointers = policy.roots().map(|root| root.join(".git")).filter(|path| path.is_file());
    let mut controls: Vec<_> = inside.chain(pointers).chain(linked.iter().cloned()).collect();
    controls.retain(|path| path.symlink_metadata().is_ok_and(|found| !found.is_symlink()));
    controls
}

/// The start of a regular file. Never waits, whatever a command has put in its place.
fn read(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    let size = file.metadata().ok().filter(fs::Metadata::is_file)?.len().min(limit);
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
