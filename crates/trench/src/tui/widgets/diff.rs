//! A diff in colour, with line numbers and with the changed words marked.

use similar::{Algorithm, DiffTag};
use unicode_segmentation::UnicodeSegmentation;

use crate::tui::text::Line;
use crate::tui::text::style::{DIM, GREEN, PLAIN, RED, REVERSE, Style};

/// Longer lines are not compared word by word.
const MAX_COMPARED: usize = 1000;

/// `+3 −1`.
pub fn tally(unified: &str) -> Line {
    let mut line = Line::default();
    for (sign, shown, style) in [('+', '+', GREEN), ('-', '−', RED)] {
        if let count @ 1.. = unified.lines().filter(|line| line.starts_with(sign)).count() {
            line.push(style, &format!(" {shown}{count}"));
        }
    }
    line
}

/// The rows for the first `most` lines of hunks in unified format.
pub fn render(unified: &str, most: usize, width: usize) -> Vec<Line> {
    let lines: Vec<_> = unified.lines().take(most).collect();
    let last =
        lines.iter().filter_map(|line| hunk_start(line)).map(|(old, new)| old.max(new)).max();
    let digits = (last.unwrap_or(0) + lines.len()).to_string().len().max(2);
    let (mut rows, mut old, mut new) = (Vec::new(), 1, 1);
    let is_change = |line: &&str| line.starts_with(['-', '+']);
    for run in lines.chunk_by(|a, b| is_change(a) && is_change(b)) {
        let removed = run.iter().take_while(|line| line.starts_with('-')).count();
        for (index, line) in run.iter().enumerate() {
            // The nth line that goes is compared with the nth that comes.
            let other = if index < removed { index + removed } else { index - removed };
            let other = run.get(other).filter(|other| other.get(..1) != line.get(..1));
            let other = other.map(|other| &other[1..]);
            let (number, sign, text) = match line.split_at_checked(1) {
                Some(("-", text)) => (&mut old, Line::new(RED, "- "), marked(text, other, RED)),
                Some(("+", text)) => (&mut new, Line::new(GREEN, "+ "), marked(text, other, GREEN)),
                Some((" ", text)) => {
                    old += 1;
                    (&mut new, Line::spaces(2), Line::new(PLAIN, text))
                }
                _ => {
                    let start = hunk_start(line);
                    (old, new) = start.unwrap_or((old, new));
                    let note = if start.is_some() { "⋮" } else { line };
                    if start.is_none() || !rows.is_empty() {
                        rows.push(Line::spaces(digits + 1).with(DIM, note));
                    }
                    continue;
                }
            };
            let mut margin = Line::new(DIM, format!("  {number:>digits$} ")).then(&sign);
            *number += 1;
            let room = width.saturating_sub(digits + 5).max(8);
            for piece in if text.width() > room { text.fill(room) } else { vec![text] } {
                rows.push(std::mem::replace(&mut margin, Line::spaces(digits + 5)).then(&piece));
            }
        }
    }
    rows
}

/// The first old and new line of `@@ -1,2 +3,4 @@`.
fn hunk_start(line: &str) -> Option<(usize, usize)> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let start = |span: &str| span.split([',', ' ']).next()?.parse::<u32>().ok();
    Some((start(old)? as usize, start(new)? as usize))
}

/// `text`, with what `other` lacks marked, if the two are alike enough for that to help.
fn marked(text: &str, other: Option<&str>, style: Style) -> Line {
    let whole = Line::new(style, text);
    let Some(other) = other.filter(|other| other.len().max(text.len()) <= MAX_COMPARED) else {
        return whole;
    };
    let words = |text| -> Vec<&str> {
        let pieces = UnicodeSegmentation::split_word_bounds(text);
        pieces.flat_map(|piece: &str| piece.split_inclusive(['.', ':'])).collect()
    };
    let (ours, theirs) = (words(text), words(other));
    let (mut line, mut shared) = (Line::default(), 0);
    for step in similar::capture_diff_slices(Algorithm::Myers, &ours, &theirs) {
        let piece = ours[step.old_range()].concat();
        let is_shared = step.tag() == DiffTag::Equal;
        shared += if is_shared { piece.trim().len() } else { 0 };
        line.push(if is_shared { style } else { style | REVERSE }, &piece);
    }
    if shared * 6 >= text.trim().len() + other.trim().len() { line } else { whole }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_and_hunks_kept_apart() {
        let rows = render("@@ -8,2 +8,3 @@\n a\n-b\n+c\n+d\n@@ -20 +21 @@\n-é\n+ü\n", 99, 80);
        let rows: Vec<_> = rows.iter().map(Line::to_string).collect();
        let expected =
            ["   8   a", "   9 - b", "   9 + c", "  10 + d", "   ⋮", "  20 - é", "  21 + ü"];
        assert_eq!(rows, expected);
    }

    #[test]
    fn only_the_changed_word_of_a_like_line_is_marked() {
        let expected = Line::new(RED, "let total = ").with(RED | REVERSE, "old").with(RED, ";");
        assert_eq!(marked("let total = old;", Some("let total = new;"), RED), expected);
        assert_eq!(marked("one thing", Some("quite another"), RED), Line::new(RED, "one thing"));
    }
}
