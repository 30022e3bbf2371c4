//! Looking through a tree of files: listing, searching, and finding a mistyped path.
//!
//! All of them see the same files: those that no ignore file hides, dot files included, `.git`
//! left out, and no link followed. Threads find them in any order; results are sorted.

mod hits;
mod list;
mod names;
mod near;
mod search;
mod tally;
mod top;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use globset::{GlobBuilder, GlobSet};
use ignore::{DirEntry, WalkBuilder, WalkState};
pub use list::Listing;
use parking_lot::Mutex;
pub use search::{Matches, Query};
pub use top::top_of_tree;

use crate::{FileError, Project, Stop};

/// Folders that hold the history of a work tree.
const HISTORY: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

/// A part of the file system to look through.
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    /// Whose ignore files apply, and from where paths are named.
    pub project: &'a Project,
    /// The real path of a folder, or of one file. It is looked at even if it is ignored.
    pub base: &'a Path,
    /// Only files that match. Without a slash it matches names; a leading `!` turns it round.
    pub glob: Option<&'a str>,
    /// Files and folders to leave out, such as those with secrets.
    pub skip: &'a (dyn Fn(&Path) -> bool + Sync),
    /// Ends the walk early, with what has been found.
    pub stop: Stop<'a>,
}

/// Why a listing or a search did not start.
#[derive(Debug, thiserror::Error)]
pub enum TreeError {
    /// The glob is not valid.
    #[error(transparent)]
    Glob(#[from] globset::Error),
    /// The pattern is not valid.
    #[error("bad pattern: {0}")]
    Pattern(#[from] grep_regex::Error),
    /// The base cannot be read.
    #[error(transparent)]
    File(#[from] FileError),
}

impl Tree<'_> {
    /// Calls a visitor, one for each thread, with the entries below the base.
    /// Gives the paths that could not be read.
    fn walk<V>(&self, visitor: impl Fn() -> V + Sync) -> Result<Vec<PathBuf>, TreeError>
    where
        V: FnMut(&DirEntry) + Send,
    {
        let is_folder = self.base.symlink_metadata().map_err(FileError::from)?.is_dir();
        let glob =
            self.glob.filter(|glob| is_folder && !glob.is_empty()).map(Glob::new).transpose()?;
        let (met_any, unreadable) = (AtomicBool::new(false), Mutex::new(Vec::new()));
        let pass = |heed_ignores| {
            self.walker(heed_ignores).build_parallel().run(|| {
                let (mut visit, glob, met_any, unreadable) =
                    (visitor(), &glob, &met_any, &unreadable);
                Box::new(move |entry| {
                    match entry {
                        Ok(entry) if entry.depth() == 0 && is_folder => {}
                        Ok(entry) => {
                            met_any.store(true, Relaxed);
                            if (self.skip)(entry.path()) {
                                return WalkState::Skip;
                            }
                            if glob.as_ref().is_none_or(|glob| glob.takes(&entry, self)) {
                                visit(&entry);
                            }
                        }
                        Err(ignore::Error::WithPath { path, .. }) => unreadable.lock().push(path),
                        Err(_) => {}
                    }
                    if (self.stop)() { WalkState::Quit } else { WalkState::Continue }
                })
            });
        };
        pass(true);
        // Whoever names `dist` wants what is in it, even under a rule such as `dist/*`.
        if !met_any.load(Relaxed) && self.base != self.project.root && !(self.stop)() {
            pass(false);
        }
        Ok(std::mem::take(&mut *unreadable.lock()))
    }

    fn walker(&self, heed_ignores: bool) -> WalkBuilder {
        let Project { root, home, git, .. } = self.project;
        let in_project = self.base.starts_with(root);
        let in_git = in_project && git.is_some();
        let mut walker = WalkBuilder::new(self.base);
        walker.standard_filters(heed_ignores).hidden(false).git_global(false).current_dir(root);
        walker.filter_entry(|entry| !HISTORY.iter().any(|name| entry.file_name() == *name));
        // In git, rules from above end at the work tree. Elsewhere nothing would end them, and a
        // `*` in the home folder would hide everything, so those of the project are added by hand.
        walker.require_git(in_git).parents(in_git && heed_ignores);
        if heed_ignores && in_project {
            if let Some(home) = home {
                walker.add_ignore(home.join(".config/git/ignore"));
            }
            let above =
                self.base.ancestors().skip(1).filter(|folder| !in_git && folder.starts_with(root));
            for folder in above.collect::<Vec<_>>().into_iter().rev() {
                walker.current_dir(folder).add_ignore(folder.join(".gitignore"));
                walker.add_ignore(folder.join(".ignore"));
            }
        }
        walker
    }
}

struct Glob {
    matcher: GlobSet,
    by_name: bool,
    excludes: bool,
}

impl Glob {
    fn new(glob: &str) -> Result<Glob, globset::Error> {
        let (excludes, glob) = glob.strip_prefix('!').map_or((false, glob), |rest| (true, rest));
        let pattern = glob.trim_start_matches("./");
        let pattern = if pattern.ends_with('/') { &format!("{pattern}**") } else { pattern };
        let build = |pattern| GlobBuilder::new(pattern).literal_separator(true).build();
        // Web frameworks have folders such as `[id]`, so brackets may also stand for themselves.
        let literal = pattern.replace('[', r"\[");
        let literal = build(&literal).ok().filter(|_| pattern.contains(']'));
        let matcher = match (build(pattern), literal) {
            (Err(error), None) => return Err(error),
            (class, literal) => GlobSet::new(class.into_iter().chain(literal))?,
        };
        Ok(Glob { matcher, by_name: !glob.contains('/'), excludes })
    }

    /// A glob with folders in it may be meant from the base, the working folder or the root.
    fn takes(&self, entry: &DirEntry, tree: &Tree) -> bool {
        let starts = [tree.base, &tree.project.cwd, Path::new("")];
        let mut paths =
            starts.into_iter().filter_map(|start| entry.path().strip_prefix(start).ok());
        let matches = match (self.by_name, self.excludes) {
            (true, false) => self.matcher.is_match(entry.file_name()),
            (true, true) => {
                paths.next().into_iter().flatten().any(|name| self.matcher.is_match(name))
            }
            (false, _) => paths.any(|path| self.matcher.is_match(path)),
        };
        matches != self.excludes && !is_folder(entry)
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// The name of `path` on one line, whatever is in it.
fn one_line_name(project: &Project, path: &Path) -> String {
    let name = project.name(path);
    if name.contains(char::is_control) { format!("{name:?}") } else { name }
}

/// A note on the paths that could not be read, if there are any.
fn unreadable_note(project: &Project, paths: &[PathBuf]) -> Option<String> {
    let first = one_line_name(project, paths.iter().min()?);
    let more =
        if paths.len() > 1 { format!(" and {} more", paths.len() - 1) } else { String::new() };
    Some(format!("[could not read {first}{more}]\n"))
}
