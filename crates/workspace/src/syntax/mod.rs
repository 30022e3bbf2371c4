//! The syntax error that a change added.

mod faults;
mod language;
mod surroundings;

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;

use faults::{Fault, faults};
use language::Language;
use surroundings::{definitions_around, frame};

use crate::diff::changed_lines;
use crate::lines::{clip, line_around, line_of};

/// No more is parsed at once: a syntax tree takes some twenty times the memory of its text.
const MAX_PARSED: usize = 1 << 20;

/// A syntax error that a change added.
#[derive(Debug)]
pub struct SyntaxError {
    /// Its line in the new text, from 1.
    pub line: usize,
    reason: String,
    source: String,
    /// The parser sees the text before the preprocessor does.
    has_macros: bool,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "syntax error at line {}", self.line)?;
        if !self.reason.is_empty() {
            write!(f, " ({})", self.reason)?;
        }
        let doubt = if self.has_macros { ", unless a macro explains it" } else { "" };
        write!(f, "{doubt}: {}", self.source)
    }
}

/// The first syntax error in `new` that `old` did not have, for the file at `path`.
pub fn added_syntax_error(path: &Path, old: &str, new: &str) -> Option<SyntaxError> {
    let language = Language::of(path, new)?;
    let (in_old, in_new) = changed_lines(old, new);
    let around = definitions_around(old, &in_old);
    let old_part = &old[around.clone()];
    let new_part = &new[around.start..around.end + new.len() - old.len()];
    let is_code = !matches!(language, Language::Json | Language::LooseJson | Language::Toml);
    let is_sound = |part: &str| faults(language, part).is_some_and(|faults| faults.is_empty());

    // Nearly always, what is around the change is sound before and after it, and then the rest of
    // the file cannot matter.
    let is_sound_between = |[before, after]: [&str; 2]| {
        let is_sound_with = |change: &str| is_sound(&[before, change, after].concat());
        before.len() + in_old.len() + after.len() < old.len() / 2
            && is_sound_with(&new[in_new.clone()])
            && is_sound_with(&old[in_old.clone()])
    };
    if is_code {
        let [before, after] = frame(old, around.clone(), &in_old);
        let wide = [&old[around.start..in_old.start], &old[in_old.end..around.end]];
        let narrow = [before.as_str(), &after];
        if is_sound_between(narrow) || (wide != narrow && is_sound_between(wide)) {
            return None;
        }
    }
    let (start, fault) = match is_code && new.len() > MAX_PARSED && is_sound(old_part) {
        true => (around.start, added_fault(language, old_part, new_part)?),
        false => (0, added_fault(language, old, new)?),
    };

    // An unclosed bracket spoils what is around it. The change is then the better place to name.
    let (range, onset) = (start + fault.range.start..start + fault.range.end, start + fault.onset);
    let at = if range.start >= in_new.end { onset } else { range.start };
    let at = new.floor_char_boundary(at.max(in_new.start.min(range.end)).min(new.trim_end().len()));
    let line = line_around(new, at);
    Some(SyntaxError {
        line: line_of(new, at),
        reason: fault.reason,
        source: clip(&new[line.clone()], at - line.start, 160).trim().to_owned(),
        has_macros: matches!(language, Language::C | Language::Cpp),
    })
}

/// The first fault of `new` that is not one of those of `old`.
fn added_fault(language: Language, old: &str, new: &str) -> Option<Fault> {
    let after = faults(language, new).filter(|faults| !faults.is_empty())?;
    let before = faults(language, old)?;
    if language == Language::Json && !before.is_empty() {
        // The strict parser stops at the first error, which may be just a comment.
        return added_fault(Language::LooseJson, old, new);
    }
    let (in_old, in_new) = changed_lines(old, new);
    let touches = |fault: &Fault, change: &Range<usize>| {
        fault.onset < change.end && change.start <= fault.range.end
    };
    // A parser recovers in another way after any change, so an old error may move. With no more
    // errors than before, only one in a part that had none is new.
    let has_more = after.len() > before.len();
    let was_sound = !before.iter().any(|fault| touches(fault, &in_old));
    let source = |text: &str, fault: &Fault| {
        let start = text.floor_char_boundary(fault.range.start);
        let rest = &text[start..text.floor_char_boundary(start + 40)];
        rest.lines().next().unwrap_or_default().to_owned()
    };
    let mut known = HashMap::<String, usize>::new();
    for fault in before.iter().filter(|fault| !touches(fault, &in_old)) {
        *known.entry(source(old, fault)).or_default() += 1;
    }
    after.into_iter().find(|fault| {
        if touches(fault, &in_new) {
            return has_more || was_sound;
        }
        let left = known.entry(source(new, fault)).or_default();
        has_more && std::mem::replace(left, left.saturating_sub(1)) == 0
    })
}
