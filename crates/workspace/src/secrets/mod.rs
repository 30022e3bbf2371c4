//! Keeps secret values out of what the model and the log get to see.
//!
//! [`Secrets`] learns values from the project's secret files and from the environment that it is
//! handed, and replaces each with `[masked:NAME]`. A value once learned stays masked, even after
//! its file changes or goes.

pub mod dotenv;
mod finder;
mod key_block;
mod known;
mod names;
mod new_names;
mod shown;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use finder::Finder;
use known::{Hit, Known};
pub use names::BadGlob;
use names::Names;
use parking_lot::{Mutex, MutexGuard};

const MASK_START: &str = "[masked:";
/// Values are not taken from a file larger than this.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// How many of the files that one text names are searched for private keys.
const MAX_KEY_FILES: usize = 64;

/// Where a text comes from, which decides whether short values are masked in it.
#[derive(Clone, Copy, Debug)]
pub enum Origin<'a> {
    /// This file or folder. Short values are masked only if it is a secret file.
    File(&'a Path),
    /// This command, which may have printed any file. Short values are masked where they stand
    /// as they do in their file.
    Command(&'a str),
    /// The system prompt. The first request waits for it, so no folder is searched on its account:
    /// the environment and the `.env` at the top of the project are what counts.
    Instructions,
    /// Anywhere else, treated like a command's output.
    Other,
}

/// A change that would put a mask where a secret belongs.
#[derive(Debug, thiserror::Error)]
#[error(
    "{MASK_START}{0}] only stands for a hidden value, and using it would lose that value. \
     Leave it out: edit the text around it, or have a command read the value from its source."
)]
pub struct MaskWritten(String);

/// The secret files of a project, and the masking of their values.
pub struct Secrets {
    names: Names,
    /// What relative paths start from.
    base: PathBuf,
    home: Option<PathBuf>,
    state: Mutex<State>,
}

struct State {
    /// The variables that have not been looked at yet.
    environment: Vec<(String, String)>,
    /// Likewise, values that are known to be secret.
    keys: Vec<(String, String)>,
    finder: Finder,
    known: Known,
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Secrets").field("names", &self.names).finish_non_exhaustive()
    }
}

impl Secrets {
    /// Covers the secret files under `roots`, the files that `globs` add, and `environment`.
    /// Nothing is read until something is masked.
    pub fn new(
        roots: &[PathBuf],
        globs: &[String],
        environment: Vec<(String, String)>,
    ) -> Result<Self, BadGlob> {
        let home = environment.iter().find(|(name, _)| name == "HOME").map(|(_, home)| home.into());
        let state = State {
            environment,
            keys: Vec::new(),
            finder: Finder::new(roots),
            known: Known::default(),
        };
        Ok(Self {
            names: Names::new(roots, globs)?,
            base: roots.first().cloned().unwrap_or_default(),
            home,
            state: Mutex::new(state),
        })
    }

    /// Sets the folder that relative paths start from, if that is not the first root.
    pub fn starting_in(self, base: PathBuf) -> Self {
        Self { base, ..self }
    }

    /// From now on also masks these values, each under its name, whatever they look like.
    pub fn add_keys(&self, keys: Vec<(String, String)>) {
        self.state.lock().keys.extend(keys);
    }

    /// Whether `path` names a secret file. Does not touch the disk.
    pub fn is_secret(&self, path: &Path) -> bool {
        self.names.format(path).is_some()
    }

    /// Learns the current values now, ahead of something that may move or remove their files.
    pub fn refresh(&self, origin: Origin) {
        drop(self.current(origin, &self.named_by(origin)));
    }

    /// `text` with its secrets masked. It keeps its number of lines.
    pub fn mask<'t>(&self, text: &'t str, origin: Origin) -> Cow<'t, str> {
        self.mask_piece(text, origin, &mut false)
    }

    /// Like [`Secrets::mask`], for text that comes in pieces of whole lines. `in_key` starts as
    /// `false`, and carries an unfinished private key over to the next piece.
    pub fn mask_piece<'t>(&self, text: &'t str, origin: Origin, in_key: &mut bool) -> Cow<'t, str> {
        let named = self.named_by(origin);
        let mut state = self.current(origin, &named);
        self.learn_keys_shown(text, &named, &mut state.known);
        let is_file = matches!(origin, Origin::File(_));
        let names_secret = !matches!(origin, Origin::Instructions)
            && named.iter().any(|path| {
                let is_link_to_secret =
                    || path.canonicalize().is_ok_and(|real| self.is_secret(&real));
                self.is_secret(path)
                    || (is_file && state.known.has_short_values() && is_link_to_secret())
            });
        let mut shown = Known::default();
        if let Origin::Command(command) = origin {
            shown.learn(shown::secrets_in(text, command, names_secret, &self.names));
        }

        let keys = key_block::bodies(text, in_key).into_iter();
        let mut hits: Vec<Hit> = keys.map(|range| (range, key_block::LABEL)).collect();
        for known in [&state.known, &shown] {
            known.find_long(text, &mut hits);
            if names_secret || !is_file {
                known.find_short(text, names_secret, &mut hits);
            }
        }
        replace(text, hits)
    }

    /// Refuses a change from `before` to `after` that adds one of our masks.
    pub fn check_write(&self, before: &[u8], after: &[u8]) -> Result<(), MaskWritten> {
        let labels: BTreeSet<&str> = (after.find_iter(MASK_START))
            .filter_map(|at| {
                let rest = &after[at + MASK_START.len()..];
                rest[..rest.iter().take(80).position(|byte| *byte == b']')?].to_str().ok()
            })
            .collect();
        if labels.is_empty() {
            return Ok(());
        }
        let state = self.current(Origin::Other, &[]);
        for label in labels {
            let count = |text: &[u8]| text.find_iter(&format!("{MASK_START}{label}]")).count();
            let is_ours = label == key_block::LABEL || state.known.has_label(label);
            if is_ours && count(after) > count(before) {
                return Err(MaskWritten(label.to_owned()));
            }
        }
        Ok(())
    }

    /// The paths that a text's origin may name. For a command, that is each of its words.
    fn named_by(&self, origin: Origin) -> Vec<PathBuf> {
        let path = |word: &str| {
            let in_home =
                ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| word.strip_prefix(home));
            self.home
                .as_ref()
                .zip(in_home)
                .map_or(self.base.join(word), |(home, rest)| home.join(rest))
        };
        match origin {
            Origin::File(path) => vec![self.base.join(path)],
            Origin::Command(command) => command
                .split(|c: char| c.is_whitespace() || "\"'`;|&<>()=:".contains(c))
                .filter(|word| !word.is_empty())
                .map(path)
                .collect(),
            Origin::Instructions => (self.names.roots().iter().chain([&self.base]))
                .flat_map(|folder| [folder.join(".env"), folder.join(".env.local")])
                .collect(),
            Origin::Other => Vec::new(),
        }
    }

    /// The state, up to date with the disk and with the secret files among `named`.
    fn current(&self, origin: Origin, named: &[PathBuf]) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        for (name, value) in std::mem::take(&mut state.environment) {
            state.known.learn(values::in_variable(&name, &value));
        }
        for (name, key) in std::mem::take(&mut state.keys) {
            state.known.learn(values::of_key(&name, &key));
        }
        for path in named.iter().filter(|path| self.is_secret(path)) {
            state.finder.follow(path.clone());
        }
        if !matches!(origin, Origin::Instructions) {
            state.finder.search(&self.names);
        }
        for path in state.finder.changed_files() {
            if let Some((text, format)) = read(&path).zip(self.names.format(&path)) {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                state.known.learn(values::in_file(&text, format, &name));
            }
        }
        state
    }

    /// The middle of a key looks like any base64, and a key can lie in a file of any name. So
    /// when `text` has such lines, the files that they may come from are searched for keys.
    fn learn_keys_shown(&self, text: &str, named: &[PathBuf], known: &mut Known) {
        let mut files = BTreeSet::new();
        for line in text.lines().filter(|line| key_block::could_be_inside(line)) {
            if files.is_empty() {
                files.extend(named.iter().cloned());
            }
            // Search results start with `path:line:`.
            files.extend(line.split_once(':').map(|(path, _)| self.base.join(path)));
        }
        for text in files.iter().filter_map(|path| read(path)).take(MAX_KEY_FILES) {
            known.learn(values::key_lines(&text));
        }
    }
}

/// The text of a regular file of ordinary size. Opening a pipe named `.env` would block.
fn read(path: &Path) -> Option<String> {
    let metadata = fs::metadata(path).ok()?;
    let is_ordinary = metadata.is_file() && metadata.len() <= MAX_FILE_BYTES;
    let text = dotenv::decode(&is_ordinary.then(|| fs::read(path))?.ok()?);
    (!text.contains('\0')).then_some(text)
}

/// Puts a mask in the place of each hit. Hits that overlap share one.
fn replace<'t>(text: &'t str, mut hits: Vec<Hit>) -> Cow<'t, str> {
    if hits.is_empty() {
        return Cow::Borrowed(text);
    }
    hits.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for (range, label) in hits {
        if range.start >= done {
            masked.extend([&text[done..range.start], MASK_START, label, "]"]);
        }
        done = done.max(range.end);
    }
    masked.push_str(&text[done..]);
    Cow::Owned(masked)
}
