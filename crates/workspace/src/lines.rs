//! Finding, measuring and shortening the lines of a text.

use std::borrow::Cow;
use std::ops::Range;

/// The lines of `text`, each with its newline.
pub(crate) fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// The number, from 1, of the line that holds `offset`.
pub(crate) fn line_of(text: &str, offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count()
}

/// Where the line that holds `offset` lies, without its newline.
pub(crate) fn line_around(text: &str, offset: usize) -> Range<usize> {
    let (before, after) = text.as_bytes().split_at(offset);
    let start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
    start..memchr::memchr(b'\n', after).map_or(text.len(), |at| offset + at)
}

pub(crate) fn starts_line(text: &str, at: usize) -> bool {
    at == 0 || text[..at].ends_with('\n')
}

pub(crate) fn ends_line(text: &str, at: usize) -> bool {
    at == text.len() || text[at..].starts_with('\n')
}

/// Whitespace within a line.
pub(crate) fn is_blank(character: char) -> bool {
    character != '\n' && character.is_whitespace()
}

/// The blanks at the start of `line`.
pub(crate) fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches(is_blank).len()]
}

/// At most `max` bytes of `line` that include the offset `focus`. Each cut is marked with `…`,
/// which is also how masking knows that half a secret may lie beside it.
pub(crate) fn clip(line: &str, focus: usize, max: usize) -> Cow<'_, str> {
    if line.len() <= max {
        return line.into();
    }
    let start = focus.saturating_sub(max / 3).min(line.len() - max);
    let (start, end) = (line.floor_char_boundary(start), line.floor_char_boundary(start + max));
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", mark(start > 0), &line[start..end], mark(end < line.len())).into()
}
