//! What an undo or redo did, in words for the person and the model.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::plan::{Move, chains};
use crate::undo::git::{Layout, Part};
use crate::undo::state::{Author, State, Why};
use crate::undo::store::prompt::Prompt;

/// Which way changes are taken.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Action {
    /// A prompt's changes are taken back.
    Undo,
    /// They are put back.
    Redo,
}

/// What happened to a path.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// Nothing was there before.
    Created,
    /// Its content, mode or type differs.
    Modified,
    /// Nothing is there now.
    Deleted,
}

/// A file, link or folder that changed.
#[derive(Clone, Debug, PartialEq)]
pub struct ChangedFile {
    /// Where it is.
    pub path: PathBuf,
    /// What happened to it.
    pub kind: ChangeKind,
    /// Whether it is, or was, a folder.
    pub is_folder: bool,
}

impl ChangedFile {
    pub(super) fn new(path: &Path, (from, to): Move) -> ChangedFile {
        let (kind, state) = match (from, to) {
            (State::Absent, _) => (ChangeKind::Created, to),
            (_, State::Absent) => (ChangeKind::Deleted, from),
            _ => (ChangeKind::Modified, to),
        };
        let is_folder = state.is_folder() || state.gap().is_some_and(|gap| gap.folder);
        ChangedFile { path: path.to_owned(), kind, is_folder }
    }
}

/// The files and links outside git's folders that the agent changed in a prompt.
pub fn changed_files(prompt: &Prompt) -> Vec<ChangedFile> {
    let steps = prompt.steps.iter().filter(|(author, _)| *author == Author::Agent);
    let chains = chains(&steps.map(|(_, step)| step).collect::<Vec<_>>());
    let files = chains.into_iter().map(|(path, it)| ChangedFile::new(path, (it.first, it.last)));
    let layout = &prompt.header.layout;
    files.filter(|file| !file.is_folder && layout.git_folder(&file.path).is_none()).collect()
}

/// Why a path was not put back, or not wholly.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Changed,
    Partly,
    Moved,
    StagedSince,
    Stashed,
    Either,
    NotCovered(Why),
    /// With a name in it that stays.
    NotEmpty(PathBuf),
    Used,
    NoFolder,
    Inexact,
    Failed(String),
}

impl Reason {
    pub fn yields_to_force(&self) -> bool {
        use Reason as R;
        matches!(
            self,
            R::Changed | R::Partly | R::Moved | R::StagedSince | R::Stashed | R::NoFolder
        )
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Reason::Changed => out.write_str("you have changed it since"),
            Reason::Partly => out.write_str("went back only as far as a change in between"),
            Reason::Moved => {
                out.write_str("you have moved it since, so the branch and index stay too")
            }
            Reason::StagedSince => out.write_str("what you have staged since stays staged"),
            Reason::Stashed => out.write_str("it may hold your work on a file that was skipped"),
            Reason::Either => {
                out.write_str("changed while only a job ran, or after Trench was killed")
            }
            Reason::NotCovered(why) => write!(out, "not covered by undo: {why}"),
            Reason::NotEmpty(name) => write!(out, "it still holds {}", shown("/".as_ref(), name)),
            Reason::Used => out.write_str("it holds work of yours that redo could not bring back"),
            Reason::NoFolder => out.write_str("its folder is no longer there"),
            Reason::Inexact => out.write_str("restored as git holds it, without git's conversions"),
            Reason::Failed(error) => write!(out, "failed: {error}"),
        }
    }
}

/// What an undo or redo did. It displays as a list for the person.
#[derive(Clone, Debug)]
pub struct Report {
    /// Whether it was an undo or a redo.
    pub action: Action,
    /// The start of the prompt.
    pub prompt: String,
    /// What it did to files outside git's folders.
    pub files: Vec<ChangedFile>,
    pub(super) root: PathBuf,
    /// Whether it finished one that had been killed.
    pub(super) resumed: bool,
    pub(super) git: Vec<String>,
    pub(super) left: Vec<(PathBuf, Reason)>,
    /// Why the prompt's checkpoints failed.
    pub(super) failures: Vec<String>,
}

impl Report {
    /// Whether something that should have come back did not.
    pub fn has_failed(&self) -> bool {
        !self.failures.is_empty() || self.left.iter().any(|(_, it)| matches!(it, Reason::Failed(_)))
    }

    /// The paths that were left as they are, or went back only in part.
    pub fn skipped(&self) -> impl Iterator<Item = &Path> {
        self.left.iter().map(|(path, _)| path.as_path())
    }

    /// The first line of the report.
    pub fn title(&self) -> String {
        let verb = match (self.action, self.resumed) {
            (Action::Undo, false) => "Undid",
            (Action::Redo, false) => "Redid",
            (Action::Undo, true) => "Finished the interrupted undo of",
            (Action::Redo, true) => "Finished the interrupted redo of",
        };
        format!("{verb} {}:", quoted(&self.prompt))
    }

    /// A line for each thing that was done or left, with at most `limit` files of each sort.
    pub fn lines(&self, limit: usize) -> Vec<String> {
        let done = self.files.iter().map(|file| {
            let verb = if file.kind == ChangeKind::Deleted { "removed" } else { "restored" };
            format!(
                "{verb:9}{}{}",
                shown(&self.root, &file.path),
                if file.is_folder { "/" } else { "" }
            )
        });
        let left = self
            .left
            .iter()
            .map(|(path, why)| format!("skipped  {} ({why})", shown(&self.root, path)));
        let git = self.git.iter().map(|line| format!("git      {line}"));
        let failures = self.failures.iter().map(|error| {
            format!("warning  a checkpoint failed, so other changes may remain: {error}")
        });
        let mut lines = [first(done, limit), first(git, limit), first(left, limit)].concat();
        lines.extend(failures);
        if lines.is_empty() {
            lines.push("nothing was left to change".into());
        }
        lines
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.title())?;
        self.lines(usize::MAX).iter().try_for_each(|line| write!(out, "\n  {line}"))?;
        if self.left.iter().any(|(_, reason)| reason.yields_to_force()) {
            out.write_str(
                "\nRepeat with --force to overwrite your changes; that can be taken back too.",
            )?;
        }
        if self.left.iter().any(|(_, reason)| *reason == Reason::Either) {
            out.write_str("\nRepeat with --jobs to take back what may be a job's work, or yours.")?;
        }
        Ok(())
    }
}

fn first(lines: impl ExactSizeIterator<Item = String>, limit: usize) -> Vec<String> {
    let more = lines.len().checked_sub(limit).filter(|&more| more > 0);
    lines.take(limit).chain(more.map(|more| format!("and {more} more"))).collect()
}

/// What moving `path` in a git folder means, where it is not HEAD or a detail.
pub(super) fn git_line(layout: &Layout, path: &Path, to: Option<Vec<u8>>) -> Option<String> {
    let (git_dir, part) = layout.part(path)?;
    let name = shown(git_dir, path);
    let name = name.strip_prefix("logs/").filter(|it| *it == "refs/stash").unwrap_or(&name);
    let line = match (part, name, to) {
        (_, "refs/stash", _) => "restored the stash".to_owned(),
        (Part::Index, ..) => "restored the index".to_owned(),
        (Part::Ref, _, None) => format!("removed {name}"),
        (Part::Ref, _, Some(id)) if id.starts_with(b"ref:") => format!("restored {name}"),
        (Part::Ref, _, Some(id)) => format!("set {name} to {:.7}", id.to_str_lossy()),
        (Part::Other, _, None) => format!("removed {name}"),
        (Part::Other, ..) => format!("restored {name}"),
        _ => return None,
    };
    Some(line + &elsewhere(layout, git_dir))
}

/// Says which repository is meant, unless it is the project's own.
pub(super) fn elsewhere(layout: &Layout, git_dir: &Path) -> String {
    let is_own = git_dir == layout.git_dir || git_dir == layout.common_dir;
    if is_own { String::new() } else { format!(" in {}", shown(&layout.root, git_dir)) }
}

/// A path from `root`, in quotes and escaped if it holds anything but plain text.
pub fn shown(root: &Path, path: &Path) -> String {
    let near = path.strip_prefix(root).ok().filter(|near| !near.as_os_str().is_empty());
    let bytes = near.unwrap_or(path).as_os_str().as_bytes();
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains(char::is_control) => text.to_owned(),
        _ => format!("{:?}", bytes.as_bstr()),
    }
}

/// The start of a prompt, on one line.
pub(super) fn quoted(prompt: &str) -> String {
    const LENGTH: usize = 60;
    let line = prompt.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("\"{line:.LENGTH$}{}\"", if line.chars().count() > LENGTH { "…" } else { "" })
}
