//! The parts of the screen, one a file. None of them does any input or output.

pub mod approval;
pub mod diff;
pub mod menu;
pub mod outcome;
pub mod picker;
pub mod status;
pub mod todo;

use super::markdown::Highlighter;
use super::text::Line;
use super::text::style::DIM;

/// A command after `mark`, exactly as it is: no margin and no wrapping, so it can be copied.
pub fn command(mark: Line, script: &str) -> impl Iterator<Item = Line> {
    let (mut mark, mut shell) = (mark, Highlighter::new("sh"));
    let lines = script.trim_end_matches('\n').split('\n');
    lines.map(move |line| std::mem::take(&mut mark).then(&shell.line(line)))
}

/// Says that something is left out, and how to see it.
pub fn folded(lines: usize) -> Line {
    let lines = super::text::amounts::count(lines, "more line");
    Line::new(DIM, format!("  … {lines} (ctrl-o)"))
}
