//! What a parser can tell the model: the syntax error that a change added, and a file's outline.

mod faults;
mod language;
mod outline;

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;

use tree_sitter::Node;

pub use outline::outline;

use crate::clip::clip;
use crate::diff::{changed_lines, line_around, line_of};
use faults::{Fault, faults};
use language::Language;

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
    let around = definitions_around(old, in_old);
    let old_part = &old[around.clone()];
    let new_part = &new[around.start..around.end + new.len() - old.len()];
    let is_code = !matches!(language, Language::Json | Language::LooseJson | Language::Toml);
    let is_sound = |part| faults(language, part).is_some_and(|faults| faults.is_empty());

    // Parsing is most of the cost of an edit. Nearly always, the definitions around the change
    // are sound before and after it, and then the rest of the file cannot matter.
    let (start, fault) =
        if is_code && around.len() < old.len() / 2 && is_sound(new_part) && is_sound(old_part) {
            return None;
        } else if is_code && new.len() > MAX_PARSED && is_sound(old_part) {
            (around.start, added_fault(language, old_part, new_part)?)
        } else {
            (0, added_fault(language, old, new)?)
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

/// `change` widened to the nearest lines that seem to start a top-level definition.
fn definitions_around(text: &str, change: Range<usize>) -> Range<usize> {
    let starts_definition = |&at: &usize| {
        let ends_previous = ["\n\n", "}\n", ";\n"].iter().any(|end| text[..at].ends_with(end));
        let rest = &text[at..];
        let goes_on = ["else", "elif", "except", "finally", "catch", "while"]
            .iter()
            .any(|word| rest.starts_with(word));
        ends_previous
            && !goes_on
            && rest.starts_with(|c: char| c.is_alphabetic() || "#@/_".contains(c))
    };
    let (before, after) = (&text.as_bytes()[..change.start], &text.as_bytes()[change.end..]);
    let mut back = memchr::memrchr_iter(b'\n', before).map(|at| at + 1);
    let mut on = memchr::memchr_iter(b'\n', after).map(|at| change.end + at + 1);
    back.find(starts_definition).unwrap_or(0)..on.find(starts_definition).unwrap_or(text.len())
}

/// Calls `enter` on `root` and the nodes below it in order, going into those for which it says so.
/// It uses no recursion, since a file can nest without limit.
fn visit<'tree>(root: Node<'tree>, mut enter: impl FnMut(Node<'tree>) -> bool) {
    let mut cursor = root.walk();
    loop {
        if enter(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}
