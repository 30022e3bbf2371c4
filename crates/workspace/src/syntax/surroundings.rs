//! The part of a file that decides whether a change is sound, found by layout alone.
//!
//! Parsing is most of the cost of an edit, so the rest is left out. A wrong guess here gives a
//! text that does not parse, and then the whole file is parsed after all.

use std::ops::Range;

use crate::lines::{indent_of, line_around};

/// A definition of this size is not worth narrowing.
const SMALL: usize = 1000;
/// Words that go on with the statement before them.
const SEQUELS: [&str; 6] = ["else", "elif", "except", "finally", "catch", "while"];

/// `change`, which is whole lines, widened to the top-level definitions that it touches.
pub(super) fn definitions_around(text: &str, change: &Range<usize>) -> Range<usize> {
    members_around(text, &(0..text.len()), "", change)
}

/// What must stand before and after `change` for it to parse as it does in `scope`: the head and
/// the end of each block around it, and in each block one neighbour on either side.
pub(super) fn frame(text: &str, mut scope: Range<usize>, change: &Range<usize>) -> [String; 2] {
    let (mut before, mut after) = (String::new(), String::new());
    while scope.len() > SMALL
        && let Some((body, indent)) = body_around(text, &scope, change)
    {
        let own = members_around(text, &body, indent, change);
        // A neighbour shows up a dropped comma or a wrong indentation.
        let wider = own.start.saturating_sub(1).max(body.start)..own.end;
        let near = members_around(text, &body, indent, &wider);
        before.extend([&text[scope.start..body.start], &text[near.start..own.start]]);
        after = [&text[own.end..near.end], &text[body.end..scope.end], &after].concat();
        scope = own;
    }
    [before + &text[scope.start..change.start], text[change.end..scope.end].to_owned() + &after]
}

/// The lines of the first block in `scope` and their indentation, if they hold `change`.
fn body_around<'t>(
    text: &'t str,
    scope: &Range<usize>,
    change: &Range<usize>,
) -> Option<(Range<usize>, &'t str)> {
    let outer = indent_of(&text[scope.clone()]).len();
    let mut start = scope.start;
    text[start..change.start].split_inclusive('\n').find(|line| {
        start += line.len();
        line.trim_end().ends_with(['{', ':']) && !line.trim_start().starts_with(['/', '#', '*'])
    })?;
    let indent = indent_of(text[start..scope.end].trim_start_matches('\n'));
    let last = text[..scope.end].rfind(&format!("\n{indent}"))?;
    let end = scope.end.min(line_around(text, last + 1).end + 1);
    (indent.len() > outer && change.end <= end).then_some((start..end, indent))
}

/// `change` widened, within `body`, to lines that seem to start a member at `indent`.
fn members_around(
    text: &str,
    body: &Range<usize>,
    indent: &str,
    change: &Range<usize>,
) -> Range<usize> {
    let starts_member = |&at: &usize| {
        let Some(line) = text[at..].strip_prefix(indent) else { return false };
        line.starts_with(|c: char| c.is_alphabetic() || "#@/_".contains(c))
            && ["\n\n", "}\n", ";\n"].iter().any(|end| text[..at].ends_with(end))
            && !SEQUELS.iter().any(|word| line.starts_with(word))
    };
    let (before, after) = (body.start..change.start, change.end..body.end);
    let mut back =
        memchr::memrchr_iter(b'\n', &text.as_bytes()[before]).map(|at| body.start + at + 1);
    let mut on = memchr::memchr_iter(b'\n', &text.as_bytes()[after]).map(|at| change.end + at + 1);
    back.find(starts_member).unwrap_or(body.start)..on.find(starts_member).unwrap_or(body.end)
}
