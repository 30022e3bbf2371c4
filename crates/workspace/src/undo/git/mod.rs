//! What is special about git's folders.
//!
//! Most files in them are recorded like any other. Three kinds are not, because git rewrites them
//! without changing what they mean, or shares one file among many things:
//!
//! - **Objects** never change, so a [`Vault`] holds them by hard links. Undo only ever adds them.
//! - **Refs** are recorded by their value, as if each were a loose file, wherever git has put it.
//! - **The index** is compared, and taken back, entry by entry.

pub mod index;
mod objects;
pub mod refs;
pub mod stash;
mod step;
mod tracked;
mod tracks;
mod vault;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::objects::Objects;
use self::refs::Head;
pub use self::step::as_step;
pub use self::tracked::{Tracked, TrackedFile};
pub use self::vault::{Update, Vault};
use super::state::raw_path;
use crate::Project;

/// Where a project's files and git folders are.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Layout {
    #[serde(with = "raw_path")]
    pub root: PathBuf,
    /// The folder of its `HEAD` and index, whether or not there is one yet.
    #[serde(with = "raw_path")]
    pub git_dir: PathBuf,
    /// The folder of its refs and objects. For a linked worktree it lies outside the root.
    #[serde(with = "raw_path")]
    pub common_dir: PathBuf,
}

/// A repository as a step left it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Repository {
    #[serde(with = "raw_path")]
    pub git_dir: PathBuf,
    pub head: Option<Head>,
    /// Whether the step removed any of its objects.
    pub lost_objects: bool,
    /// When the step began. Objects that had left by then were the person's to remove.
    pub since: u64,
}

/// What a path in a git folder is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Head,
    Index,
    Ref,
    PackedRefs,
    /// Refs in the reftable format, which go back all together or not at all.
    RefTable,
    Log,
    Objects,
    /// A merge, rebase or the like that is under way.
    Operation,
    /// What git notes in passing, such as the last commit message.
    Scratch,
    /// Locks, which must never be put back, and downloads, which can be fetched again.
    Unrecorded,
    /// Configuration, hooks and the rest.
    Other,
}

impl Layout {
    pub fn of(project: &Project) -> Layout {
        let (git_dir, common_dir) = match project.git.as_ref().filter(|git| git.owned) {
            Some(git) => (git.dir.clone(), git.common.clone()),
            None => (project.root.join(".git"), project.root.join(".git")),
        };
        Layout { root: project.root.clone(), git_dir, common_dir }
    }

    /// The folders that hold everything that commands' changes are recorded for.
    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        let outside = !self.common_dir.starts_with(&self.root);
        std::iter::once(&*self.root).chain(outside.then_some(&*self.common_dir))
    }

    /// The outermost git folder that is `path` or holds it.
    pub fn git_folder<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let inside = |folder: &&Path| *folder != self.root;
        let is_git = |folder: &&Path| folder.ends_with(".git") || *folder == self.common_dir;
        path.ancestors().take_while(inside).filter(is_git).last()
    }

    /// If `path` lies in a git folder: that of the repository, worktree or submodule that it
    /// belongs to, and what it is there.
    pub fn part<'a>(&self, path: &'a Path) -> Option<(&'a Path, Part)> {
        let top = self.git_folder(path)?;
        let names: Vec<_> = path.strip_prefix(top).ok()?.iter().collect();
        let last = names.last()?.as_bytes();
        let mut start = 0;
        while let Some(&name) = names.get(start) {
            if (name == "modules" || name == "worktrees") && start + 2 < names.len() {
                start += 2;
            } else if let Some(part) = Part::named(name) {
                let git_dir = path.ancestors().nth(names.len() - start)?;
                return Some((
                    git_dir,
                    if last.ends_with(b".lock") { Part::Unrecorded } else { part },
                ));
            } else if start > 0 {
                // A submodule's name can have several parts.
                start += 1;
            } else {
                break;
            }
        }
        Some((top, if last.ends_with(b".lock") { Part::Unrecorded } else { Part::Other }))
    }
}

impl Part {
    fn named(name: &OsStr) -> Option<Part> {
        Some(match name.to_str()? {
            "HEAD" => Part::Head,
            "index" => Part::Index,
            "refs" => Part::Ref,
            "packed-refs" => Part::PackedRefs,
            "reftable" => Part::RefTable,
            "logs" => Part::Log,
            "objects" => Part::Objects,
            "rebase-merge" | "rebase-apply" | "sequencer" => Part::Operation,
            "COMMIT_EDITMSG" | "FETCH_HEAD" | "ORIG_HEAD" | "AUTO_MERGE" => Part::Scratch,
            "lfs" | "gc.pid" | "gc.log" | "fsmonitor--daemon" => Part::Unrecorded,
            name if name.ends_with("_HEAD") || name.starts_with("MERGE_") => Part::Operation,
            name if name.starts_with("BISECT_") || name == "SQUASH_MSG" => Part::Operation,
            _ => return None,
        })
    }

    /// Whether it says which commit is checked out, or which a name stands for.
    pub fn is_position(self) -> bool {
        matches!(self, Part::Head | Part::Ref | Part::RefTable)
    }

    /// Whether it is removed with a git folder although no change names it.
    pub fn goes_with_its_folder(self) -> bool {
        matches!(self, Part::Objects | Part::PackedRefs | Part::Log | Part::Scratch)
    }

    /// Whether it belongs to one work tree, rather than to all of a repository's.
    pub fn is_per_worktree(self) -> bool {
        matches!(self, Part::Head | Part::Index | Part::Operation | Part::Scratch)
    }
}

/// The folder of the refs and objects that go with the `HEAD` in `git_dir`.
pub fn common_dir(git_dir: &Path) -> &Path {
    let worktrees = git_dir.parent().filter(|parent| parent.ends_with("worktrees"));
    let linked = !git_dir.ends_with(".git");
    worktrees.filter(|_| linked).and_then(Path::parent).unwrap_or(git_dir)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_told_apart_by_their_place_in_a_git_folder() {
        let (git_dir, common_dir) = ("/main/.git/worktrees/w".into(), "/main/.git".into());
        let layout = Layout { root: "/w".into(), git_dir, common_dir };
        let cases = [
            ("/w/src/HEAD", None),
            ("/w/.git", None),
            ("/main/.git/refs/heads/objects/a", Some(("/main/.git", Part::Ref))),
            ("/main/.git/refs/heads/a.lock", Some(("/main/.git", Part::Unrecorded))),
            ("/main/.git/hooks/index", Some(("/main/.git", Part::Other))),
            ("/main/.git/worktrees/logs/index", Some(("/main/.git/worktrees/logs", Part::Index))),
            ("/w/a/.git/modules/b/c/objects/pack", Some(("/w/a/.git/modules/b/c", Part::Objects))),
        ];
        for (path, part) in cases {
            let part = part.map(|(git_dir, part)| (Path::new(git_dir), part));
            assert_eq!(layout.part(Path::new(path)), part, "{path}");
        }
    }
}
