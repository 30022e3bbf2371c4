//! Replacing one piece of a text with another.
//!
//! A piece is looked for as it is. Failing that, it may differ from the file in spacing,
//! indentation and typographic punctuation, and in nothing else.

mod indent;
mod nearest;
mod tolerant;

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem;
pub use nearest::Nearest;

use crate::lines::line_of;
use crate::{FileError, Text};

/// The most places that one edit changes.
const MAX_PLACES: usize = 100_000;
/// The most places that a refusal names.
const MAX_NAMED: usize = 12;

/// A range of the view, and the text that it gets.
type Change<'t> = (Range<usize>, Cow<'t, str>);

/// The outcome of [`Text::edit`].
#[derive(Debug)]
pub struct Edited {
    /// The file's new content.
    pub bytes: Vec<u8>,
    /// The line where the first match starts.
    pub line: usize,
    /// How many matches were replaced.
    pub count: usize,
    /// Whether the match needed tolerance, so the new text took on the file's spelling.
    pub adapted: bool,
}

/// Why an edit was refused.
#[derive(Debug, thiserror::Error)]
pub enum EditError {
    /// The old text is not in the file.
    #[error("old_str not found.{0}")]
    Missing(Nearest),
    /// The old text starts on each of these lines, and perhaps on later ones.
    #[error("old_str occurs more than once, at lines {0}. Add lines around it or set replace_all")]
    Ambiguous(String),
    /// There are too many matches.
    #[error("old_str occurs over {MAX_PLACES} times; use a command")]
    TooMany,
    /// The file would stay as it is.
    #[error("the edit would change nothing")]
    NoChange,
    /// The file cannot take the new text.
    #[error(transparent)]
    File(#[from] FileError),
}

impl Text<'_> {
    /// Replaces the one occurrence of `old` with `new`, or each occurrence if `all` is set.
    pub fn edit(&self, old: &str, new: &str, all: bool) -> Result<Edited, EditError> {
        let (old, new) = match old.strip_prefix('\u{FEFF}') {
            Some(bare) if !self.view().contains(old) => (bare, new.trim_start_matches('\u{FEFF}')),
            _ => (old, new),
        };
        if old == new {
            return Err(EditError::NoChange);
        }
        let (old_view, new_view) = (self.as_view(old), self.as_view(new));
        if old_view == new_view {
            return self.edit_endings(old, new, all);
        }
        let view = self.view();
        let mut places = find(view, &old_view, all);
        if !all && places.len() > 1 {
            self.prefer_same_endings(&mut places, old);
        }
        let mut changes: Vec<Change> =
            places.into_iter().map(|place| indent::deepen(view, place, &new_view)).collect();
        if changes.is_empty() {
            changes = tolerant::changes(view, &old_view, &new_view, all);
        }
        let starts: Vec<_> = changes.iter().map(|(range, _)| range.start).collect();
        let line = self.first_line(view, &starts, all, &old_view, &new_view)?;
        if changes.iter().all(|(range, new)| view[range.clone()] == *new) {
            return Err(EditError::NoChange);
        }
        let adapted = changes.iter().any(|(_, new)| matches!(new, Cow::Owned(_)));
        Ok(Edited { bytes: self.changed(&changes)?, line, count: changes.len(), adapted })
    }

    /// An edit that alters line endings and nothing else means them, so it is taken literally.
    fn edit_endings(&self, old: &str, new: &str, all: bool) -> Result<Edited, EditError> {
        let places = find(self.decoded(), old, all);
        let starts: Vec<_> = places.iter().map(|place| place.start).collect();
        let line = self.first_line(self.decoded(), &starts, all, old, new)?;
        let splice = |mut place: Range<usize>| {
            // The `\n` of a `\r\n` stands for the pair, which must not become `\r\r\n`.
            if old.starts_with('\n') && self.decoded()[..place.start].ends_with('\r') {
                place.start -= 1;
            }
            (place, new.to_owned())
        };
        let bytes = self.spliced(places.into_iter().map(splice).collect())?;
        Ok(Edited { bytes, line, count: starts.len(), adapted: false })
    }

    /// Keeps the places whose line endings are also those of `old`, if that leaves just one.
    fn prefer_same_endings(&self, places: &mut Vec<Range<usize>>, old: &str) {
        let mut to_decoded = self.decoded_offsets();
        let is_exact = |place: &&Range<usize>| {
            old.contains('\n') && self.decoded()[to_decoded(place.start)..].starts_with(old)
        };
        let exact: Vec<_> = places.iter().filter(is_exact).cloned().collect();
        if exact.len() == 1 && places.len() <= MAX_NAMED {
            *places = exact;
        }
    }

    /// The line of the first of `starts`, if they are as many as the edit may have.
    fn first_line(
        &self,
        text: &str,
        starts: &[usize],
        all: bool,
        old: &str,
        new: &str,
    ) -> Result<usize, EditError> {
        match starts {
            [] => Err(EditError::Missing(Nearest::find(self.view(), old, new))),
            _ if starts.len() > MAX_PLACES => Err(EditError::TooMany),
            [first, more @ ..] if all || more.is_empty() => Ok(line_of(text, *first)),
            _ => {
                let named = starts.iter().take(MAX_NAMED).map(|&at| line_of(text, at).to_string());
                let more = if starts.len() > MAX_NAMED { " and more" } else { "" };
                Err(EditError::Ambiguous(named.collect::<Vec<_>>().join(", ") + more))
            }
        }
    }
}

/// Where `piece` lies in `text`, as far as it matters: one place more than can be used or named.
fn find(text: &str, piece: &str, all: bool) -> Vec<Range<usize>> {
    occurrences(text, piece, all).take(enough(all)).collect()
}

fn enough(all: bool) -> usize {
    1 + if all { MAX_PLACES } else { MAX_NAMED }
}

/// Unless they must lie `apart`, occurrences may overlap: `aa` is in `aaa` twice.
fn occurrences(text: &str, piece: &str, apart: bool) -> impl Iterator<Item = Range<usize>> {
    let (finder, mut from) = (memmem::Finder::new(piece), 0);
    std::iter::from_fn(move || {
        let start =
            from + finder.find(text.as_bytes().get(from..).filter(|_| !piece.is_empty())?)?;
        from = start + if apart { piece.len() } else { 1 };
        Some(start..start + piece.len())
    })
}
