//! A prompt's changes as a unified diff, in git's form.

use std::fmt::{self, Write};
use std::io;
use std::path::{Path, PathBuf};

use super::plan::chains;
use super::report::{git_line, quoted, shown};
use super::restoration::steps_of;
use crate::undo::state::{State, Why};
use crate::undo::store::Store;
use crate::undo::store::prompt::Prompt;
use crate::unified_diff;

/// Larger files are named, not compared.
const MAX_TEXT: u64 = 8 << 20;

/// What a prompt changed. It displays as a patch.
#[derive(Clone, Debug)]
pub struct PromptDiff {
    /// Which prompt this is, then what is not a file's change: folders, git, what is not covered.
    pub notes: Vec<String>,
    /// The files and links.
    pub files: Vec<FileDiff>,
}

/// What a prompt changed in one file.
#[derive(Clone, Debug)]
pub struct FileDiff {
    /// Where it is.
    pub path: PathBuf,
    /// The lines before the hunks: its names, its modes, and whether it is binary.
    pub header: String,
    /// Empty if it is binary, or its content is the same.
    pub hunks: String,
}

impl fmt::Display for PromptDiff {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.notes.iter().try_for_each(|note| writeln!(out, "# {note}"))?;
        self.files.iter().try_for_each(|file| write!(out, "{}{}", file.header, file.hunks))
    }
}

pub fn diff(store: &Store, prompt: &Prompt, jobs: bool) -> io::Result<PromptDiff> {
    let (layout, steps) = (&prompt.header.layout, steps_of(prompt, jobs));
    let (mut notes, mut files) =
        (vec![format!("Changes of {}", quoted(&prompt.header.text))], vec![]);
    if steps.len() < prompt.steps.len() {
        notes.push("more changed while only a job ran; `trench diff --jobs` shows that too".into());
    }
    let failed = |error| format!("a checkpoint failed, so changes may be missing: {error}");
    notes.extend(prompt.failures.iter().map(failed));
    for (path, chain) in chains(&steps) {
        let (before, after, name) = (chain.first, chain.last, shown(&layout.root, path));
        let is_file = |state: State| state.content().is_some();
        let note = match before.gap().or(after.gap()) {
            _ if layout.git_folder(path).is_some() => {
                let is_ref = layout.part(path).is_some_and(|(_, part)| part.is_position());
                let is_named = is_ref || git_line(layout, path, None).is_some();
                (is_named && (is_file(before) || is_file(after))).then(|| format!("changed {name}"))
            }
            Some(gap) if gap.why == Why::Output && before == State::Absent => None,
            Some(gap) => Some(format!("changed {name} (not covered by undo: {})", gap.why)),
            None if is_file(before) || is_file(after) => {
                files.push(file_diff(store, &layout.root, path, before, after)?);
                None
            }
            None if before == State::Absent => Some(format!("created {name}/")),
            None if after == State::Absent => Some(format!("removed {name}/")),
            None => Some(format!("changed the mode of {name}/")),
        };
        notes.extend(note);
    }
    Ok(PromptDiff { notes, files })
}

fn file_diff(
    store: &Store,
    root: &Path,
    path: &Path,
    old: State,
    new: State,
) -> io::Result<FileDiff> {
    let side = |side: &str| {
        let near = path.strip_prefix(root).or(path.strip_prefix("/")).unwrap_or(path);
        shown(root, &Path::new(side).join(near))
    };
    let mode = |state| match state {
        State::File(file) => Some(0o100_000 | file.mode),
        State::Link(_) => Some(0o120_000),
        _ => None,
    };
    let mut out = format!("diff --git {} {}\n", side("a"), side("b"));
    let _ = match (mode(old), mode(new)) {
        (None, Some(new)) => writeln!(out, "new file mode {new:o}"),
        (Some(old), None) => writeln!(out, "deleted file mode {old:o}"),
        (Some(old), Some(new)) if old != new => writeln!(out, "old mode {old:o}\nnew mode {new:o}"),
        _ => Ok(()),
    };
    let mut hunks = String::new();
    if old.content() != new.content() {
        let name =
            |state: State, letter| state.content().map_or("/dev/null".into(), |_| side(letter));
        let (from, to) = (name(old, "a"), name(new, "b"));
        let _ = match text(store, old)?.zip(text(store, new)?) {
            Some((old, new)) if old == new => Ok(()),
            Some((old, new)) => {
                hunks = unified_diff(&old, &new);
                writeln!(out, "--- {from}\n+++ {to}")
            }
            None => writeln!(out, "Binary files {from} and {to} differ"),
        };
    }
    Ok(FileDiff { path: path.to_owned(), header: out, hunks })
}

/// `None` if it is binary or too large. Bytes that are not UTF-8 are shown as escapes.
fn text(store: &Store, state: State) -> io::Result<Option<String>> {
    let bytes = match (state, state.content()) {
        (State::File(file), _) if file.size > MAX_TEXT => return Ok(None),
        (_, id) => id.map_or(Ok(Vec::new()), |id| store.read(id))?,
    };
    let escaped =
        |chunk: std::str::Utf8Chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    Ok((!bytes.contains(&0)).then(|| bytes.utf8_chunks().map(escaped).collect()))
}
