//! Showing part of a line that is too long to show whole.

use std::borrow::Cow;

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
