//! Hooks and config that live outside git's own folder: `core.hooksPath`, included files, and the
//! targets of links.

use std::fs;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::{MAX_FILE, config, git_dirs, read};
use crate::Policy;
use crate::policy::resolve;
use crate::stamp::{Kind, Stamp};

/// As in git.
const MAX_INCLUDES: usize = 10;

/// Every edit and command asks, so the answer is kept while the files behind it stay the same.
#[derive(Debug, Default)]
pub struct Linked(Mutex<Option<Found>>);

#[derive(Debug)]
struct Found {
    git_dirs: Vec<PathBuf>,
    sources: Vec<Stamp>,
    paths: Vec<PathBuf>,
}

impl Clone for Linked {
    /// The copy may come to serve another project, and so starts empty.
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Linked {
    /// Those in the project and the added folders.
    pub fn paths(&self, policy: &Policy) -> Vec<PathBuf> {
        let git_dirs = git_dirs(policy);
        let mut kept = self.0.lock();
        let holds =
            |found: &&Found| found.git_dirs == git_dirs && found.sources.iter().all(Stamp::holds);
        if let Some(found) = kept.as_ref().filter(holds) {
            return found.paths.clone();
        }
        let (mut sources, mut is_settled) = (Vec::new(), true);
        let paths = find(policy, &git_dirs, |path| {
            let stamp = Stamp::new(path, Kind::Target);
            is_settled &= stamp.is_settled();
            sources.push(stamp);
        });
        *kept = is_settled.then(|| Found { git_dirs, sources, paths: paths.clone() });
        paths
    }
}

/// `consult` hears of each path before the answer comes to depend on it.
fn find(policy: &Policy, git_dirs: &[PathBuf], mut consult: impl FnMut(&Path)) -> Vec<PathBuf> {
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
            consult(&file);
            for (name, value) in config::entries(&read(&file, MAX_FILE).unwrap_or_default()) {
                let mut place = |base: &Path| {
                    let path = expand(base, &value);
                    consult(&path);
                    resolve(&path)
                };
                if name == "core.hookspath" {
                    let folders = policy.roots().map(|root| place(root));
                    hook_folders.extend(
                        folders.filter(|path| policy.roots().all(|r| !r.starts_with(path))),
                    );
                } else if name == "include.path" || name == "includeif.path" {
                    let included = place(file.parent().unwrap_or(&file));
                    if !linked.contains(&included) {
                        linked.push(included.clone());
                        configs.push(included);
                    }
                }
            }
        }
    }
    for folder in hook_folders {
        consult(&folder);
        let hooks = fs::read_dir(&folder).into_iter().flatten().flatten();
        let links = hooks.filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink()));
        for link in links.map(|link| link.path()) {
            consult(&link);
            // Read by hand, since its target may not exist yet.
            linked.extend(link.read_link().map(|target| resolve(&folder.join(target))));
        }
        // Husky's `_` holds only stubs, which run the scripts beside it.
        if folder.ends_with(".husky/_") {
            linked.extend(folder.parent().map(Path::to_owned));
        }
        linked.push(resolve(&folder));
    }
    linked.retain(|path| policy.roots().any(|root| path.starts_with(root) && path != root));
    linked
}
