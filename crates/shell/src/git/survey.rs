//! Reads every file that steers git in a session's repositories.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata, Permissions};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::{MAX_FILE, read};
use crate::Policy;

/// Enough for an index of several million files.
const MAX_INDEX: u64 = 512 << 20;

/// What a path means to git.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Config,
    Hook,
    /// A `.git` or `commondir` file, or a link in place of a git folder.
    Pointer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    File { bytes: Vec<u8>, mode: u32 },
    Link(PathBuf),
    Folder,
}

#[derive(Clone, Debug)]
pub struct Control {
    pub role: Role,
    pub content: Content,
    /// Its change time in seconds, which no process can set back.
    pub changed: i64,
}

pub type Survey = BTreeMap<PathBuf, Control>;

/// Where to look, which is remembered from one survey to the next.
#[derive(Debug, Default)]
pub struct Surveyor {
    /// Work trees beyond the policy's: folders that commands started in, and nested repositories.
    pub work_trees: BTreeSet<PathBuf>,
    /// See [`super::Linked`]. Not found afresh, or a command could choose what is read.
    pub linked: Vec<PathBuf>,
    /// The change time of each index that was searched for nested repositories.
    indexes: BTreeMap<PathBuf, (i64, i64)>,
}

impl Surveyor {
    pub fn survey(&mut self, policy: &Policy) -> Survey {
        let mut walk = Walk::default();
        for folder in &policy.git_dirs {
            walk.git_dir(folder);
            self.find_nested(&policy.project, folder);
        }
        for root in policy.roots() {
            self.find_nested(root, &root.join(".git"));
        }
        for tree in policy.roots().chain(&self.work_trees) {
            // With links on the way, the tree may be anywhere by now.
            if policy.roots().any(|root| root == tree)
                || tree.canonicalize().is_ok_and(|t| t == *tree)
            {
                walk.git_dir(&tree.join(".git"));
                // Git takes a folder that holds these for a bare repository, and obeys its config.
                if tree.join("HEAD").is_file() && tree.join("refs").is_dir() {
                    walk.git_dir(tree);
                }
            }
        }
        for path in &self.linked {
            walk.hooks(path);
        }
        walk.found
    }

    /// `git status` enters every nested repository that the index names, and obeys its config.
    fn find_nested(&mut self, tree: &Path, git_dir: &Path) {
        let index = git_dir.join("index");
        let Ok(changed) = index.metadata().map(|found| (found.ctime(), found.ctime_nsec())) else {
            return;
        };
        if self.indexes.insert(index.clone(), changed) == Some(changed) {
            return;
        }
        // An entry's mode is followed by 34 bytes (46 with SHA-256), perhaps two of flags, and
        // its path. A false match names no folder, and is dropped.
        let bytes = read(&index, MAX_INDEX).unwrap_or_default();
        for mode in memchr::memmem::find_iter(&bytes, &0o160000_u32.to_be_bytes()) {
            for rest in [38, 40, 50, 52].into_iter().filter_map(|skip| bytes.get(mode + skip..)) {
                let name = rest.split(|&byte| byte == 0).next().unwrap_or_default();
                let nested = tree.join(OsStr::from_bytes(name));
                if nested.starts_with(tree) && nested != tree && nested.is_dir() {
                    self.work_trees.insert(nested);
                }
            }
        }
    }
}

#[derive(Default)]
struct Walk {
    found: Survey,
    visited: BTreeSet<PathBuf>,
}

impl Walk {
    fn git_dir(&mut self, folder: &Path) {
        if !self.visited.insert(folder.to_owned()) || !self.is_folder(folder) {
            return;
        }
        self.add(&folder.join("config"), Role::Config);
        self.add(&folder.join("config.worktree"), Role::Config);
        self.add(&folder.join("commondir"), Role::Pointer);
        self.hooks(&folder.join("hooks"));
        self.git_dirs_below(&folder.join("worktrees"));
        self.git_dirs_below(&folder.join("modules"));
    }

    /// A submodule's name may hold slashes, so its folder may lie deeper.
    fn git_dirs_below(&mut self, folder: &Path) {
        if self.is_folder(folder) {
            for child in children(folder).into_iter().filter(|child| child.is_dir()) {
                match child.join("HEAD").symlink_metadata() {
                    Ok(head) if !head.is_dir() => self.git_dir(&child),
                    _ => self.git_dirs_below(&child),
                }
            }
        }
    }

    /// Whether `path` is a real folder. Anything else in its place is noted as a pointer.
    fn is_folder(&mut self, path: &Path) -> bool {
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => return open_up(path, &found),
            Ok(_) => self.add(path, Role::Pointer),
            Err(_) => None,
        };
        false
    }

    fn hooks(&mut self, path: &Path) {
        if !self.found.contains_key(path)
            && self
                .add(path, Role::Hook)
                .is_some_and(|found| found.is_dir() && open_up(path, &found))
        {
            for hook in children(path) {
                if hook.extension().is_none_or(|extension| extension != "sample") {
                    self.add(&hook, Role::Hook);
                }
            }
        }
    }

    fn add(&mut self, path: &Path, role: Role) -> Option<Metadata> {
        let found = path.symlink_metadata().ok()?;
        let content = if found.is_dir() {
            Content::Folder
        } else if found.is_symlink() {
            Content::Link(path.read_link().ok()?)
        } else {
            Content::File { bytes: read(path, MAX_FILE).unwrap_or_default(), mode: found.mode() }
        };
        self.found.insert(path.to_owned(), Control { role, content, changed: found.ctime() });
        Some(found)
    }
}

/// A folder that can be entered but not listed would hide its hooks from us, though not from git.
fn open_up(folder: &Path, found: &Metadata) -> bool {
    found.mode() & 0o500 == 0o500
        || fs::set_permissions(folder, Permissions::from_mode(found.mode() | 0o500))
            .err()
            .is_none_or(|error| error.kind() != ErrorKind::NotFound)
}

fn children(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
