//! The inline screen: finished lines are printed once, and a few live rows below them are redrawn.
//!
//! Every move is relative to the cursor, and nothing above the live rows is ever touched, so the
//! scrollback stays the terminal's own.

use std::fmt::Write;

use crate::tui::text::Line;

/// The live rows. None is wider than the screen, and together they are not taller.
#[derive(Default, PartialEq)]
pub struct Frame {
    pub rows: Vec<Line>,
    /// The row and column of the cursor. Without one it is hidden at the top left, the one place
    /// from which the live rows can be found again however a terminal rewraps them.
    pub caret: Option<(usize, usize)>,
}

#[derive(Default)]
pub struct Screen {
    pub width: usize,
    pub height: usize,
    pub in_colour: bool,
    /// Whether the terminal rewraps its rows when it is narrowed, or else cuts them off.
    pub rewraps: bool,
    shown: Frame,
    /// How many rows the cursor is below the first live one.
    depth: usize,
    /// Whether the rows on the screen may differ from `shown`.
    is_stale: bool,
}

impl Screen {
    pub fn resize(&mut self, width: usize, height: usize) {
        if (width, height) == (self.width, self.height) {
            return;
        }
        if let Some((row, column)) = self.shown.caret.filter(|_| self.rewraps) {
            let above = self.shown.rows[..row].iter().map(|row| row.chop(width).len());
            self.depth = above.sum::<usize>() + column / width;
        }
        (self.width, self.height, self.is_stale) = (width, height, true);
    }

    /// Makes the next update draw every live row.
    pub fn invalidate(&mut self) {
        self.is_stale = true;
    }

    /// The codes that print `finished` and turn the live rows into `frame`, as one update.
    pub fn update(&mut self, finished: &[Line], frame: Frame) -> String {
        if finished.is_empty() && !self.is_stale && frame == self.shown {
            return String::new();
        }
        let mut out = String::from("\x1b[?2026h\x1b[?25l\r");
        step(&mut out, self.depth, 'A');
        if std::mem::take(&mut self.is_stale) || !finished.is_empty() {
            // tmux takes an erase from the screen's corner for `clear`, and saves what it erases.
            out += "\x1b[2K\x1b[C\x1b[J\r";
            self.shown.rows.clear();
        }
        for line in finished {
            line.paint(self.in_colour, &mut out);
            out += "\r\n";
        }

        // With wrapping off, a terminal that finds an emoji wider than we do still keeps the rows.
        out += "\x1b[?7l";
        let height = frame.rows.len().max(self.shown.rows.len());
        for index in 0..height {
            out += if index == 0 { "" } else { "\r\n" };
            let row = frame.rows.get(index);
            if row != self.shown.rows.get(index) {
                out += "\x1b[2K";
                row.inspect(|row| row.paint(self.in_colour, &mut out));
            }
        }
        out += "\x1b[?7h\r";

        let (row, column) = frame.caret.unwrap_or_default();
        step(&mut out, height.saturating_sub(row + 1), 'A');
        step(&mut out, column, 'C');
        out += if frame.caret.is_some() { "\x1b[?25h" } else { "" };
        (self.shown, self.depth) = (frame, row);
        out + "\x1b[?2026l"
    }
}

fn step(out: &mut String, count: usize, direction: char) {
    if count > 0 {
        let _ = write!(out, "\x1b[{count}{direction}");
    }
}
