//! The files through which git can be made to run a program.
//!
//! Committing needs most of `.git` to be writable, and the person's own git runs unconfined. So
//! hooks, config and the pointers that lead to them are watched here, all without running git.

mod config;
mod guard;
mod survey;
mod watch;

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::Policy;
use crate::policy::resolve;
pub(crate) use guard::Guard;
pub(crate) use watch::{SharedGuard, Watch};

/// More than any config or hook script holds.
const MAX_FILE: u64 = 4 << 20;
/// As in git.
const MAX_INCLUDES: usize = 10;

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

/// Hooks and config that live outside git's own folder: `core.hooksPath`, included files, and
/// the targets of links.
pub(crate) fn linked_controls(policy: &Policy) -> Vec<PathBuf> {
    let git_dirs = git_dirs(policy);
    let mut hook_folders: Vec<_> = git_dirs.iter().map(|folder| folder.join("hooks")).collect();
    let mut configs = vec![policy.home.join(".gitconfig"), policy.home.join(".config/git/config")];
    configs
        .extend(git_dirs.iter().flat_map(|dir| ["config", "config.worktree"].map(|n| dir.join(n))));
    let expand = |base: &Path, value: &str| match value.strip_prefix("~/") {
        Some(rest) => policy.home.join(rest),
        None => base.join(value),
    };
    let mut linked = Vec::new();
    for _ in 0..MAX_INCLUDES {
        for file in std::mem::take(&mut configs) {
            for (name, value) in config::entries(&read(&file, MAX_FILE).unwrap_or_default()) {
                if name == "core.hookspath" {
                    let folders = policy.roots().map(|root| resolve(&expand(root, &value)));
                    hook_folders.extend(
                        folders.filter(|path| policy.roots().all(|r| !r.starts_with(path))),
                    );
                } else if name == "include.path" || name == "includeif.path" {
                    let included = resolve(&expand(file.parent().unwrap_or(&file), &value));
                    if !linked.contains(&included) {
                        linked.push(included.clone());
                        configs.push(included);
                    }
                }
            }
        }
    }
    for folder in hook_folders {
        let hooks = fs::read_dir(&folder).into_iter().flatten().flatten();
        let links = hooks.filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink()));
        linked.extend(links.map(|link| resolve(&link.path())));
        // Husky's `_` holds only stubs, which run the scripts beside it.
        if folder.ends_with(".husky/_") {
            linked.extend(folder.parent().map(Path::to_owned));
        }
        linked.push(resolve(&folder));
    }
    linked.retain(|path| policy.roots().any(|root| path.starts_with(root) && path != root));
    linked
}

/// The start of a regular file. Never waits, whatever a command has put in its place.
fn read(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    let size = file.metadata().ok().filter(fs::Metadata::is_file)?.len().min(limit);
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
