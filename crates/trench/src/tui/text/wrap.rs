//! Breaking a line into rows.

use super::style::UNBROKEN;
use super::{Cell, Line};

impl Line {
    /// Breaks it between words, with `first` before the first row and `rest` before the others.
    ///
    /// A word that fits no row, such as a URL or a command, stays whole for the terminal to wrap.
    pub fn wrap(&self, width: usize, first: &Line, rest: &Line) -> Vec<Line> {
        let cells: Vec<_> = self.cells().collect();
        let is_gap = |cell: &Cell| cell.text == " " && !cell.style.has(UNBROKEN);
        // Scripts with wide characters have no spaces, and may break anywhere.
        let ends_word = |cell: &Cell| is_gap(cell) || (cell.width > 1 && !cell.style.has(UNBROKEN));
        let mut rows = Vec::new();
        let mut end_row = |cells: &[Cell]| {
            let end = cells.iter().rposition(|cell| !is_gap(cell)).map_or(0, |last| last + 1);
            let lead = if rows.is_empty() { first } else { rest };
            rows.push(lead.clone().then(&Line::of(cells[..end].iter().copied())));
        };
        let (mut start, mut end, mut used) = (0, 0, first.width());
        for word in cells.split_inclusive(ends_word) {
            let whole: usize = word.iter().map(|cell| cell.width).sum();
            let ink = whole - usize::from(word.last().is_some_and(is_gap));
            if ink > 0 && used + ink > width && end > start {
                end_row(&cells[start..end]);
                (start, used) = (end, rest.width());
            }
            (end, used) = (end + word.len(), used + whole);
        }
        end_row(&cells[start..]);
        rows
    }

    /// Breaks it wherever a row is full, as the terminal would.
    pub fn chop(&self, width: usize) -> Vec<Line> {
        let (mut rows, mut row, mut used) = (Vec::new(), Line::default(), 0);
        for cell in self.cells() {
            if used + cell.width > width && used > 0 {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            row.push_inert(cell.style, cell.text);
            used += cell.width;
        }
        rows.push(row);
        rows
    }

    /// Breaks it between words where it can, and inside them where it must.
    pub fn fill(&self, width: usize) -> Vec<Line> {
        let none = Line::default();
        self.wrap(width, &none, &none).iter().flat_map(|row| row.chop(width)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::style::PLAIN;
    use super::*;

    fn wrapped(line: Line, width: usize) -> Vec<String> {
        let rows = line.wrap(width, &Line::new(PLAIN, "- "), &Line::spaces(2));
        rows.iter().map(Line::to_string).collect()
    }

    #[test]
    fn words_wrap_under_their_mark() {
        assert_eq!(wrapped(Line::new(PLAIN, "one two three"), 9), ["- one two", "  three"]);
        assert_eq!(wrapped(Line::new(PLAIN, "日本語の文"), 9), ["- 日本語", "  の文"]);
    }

    #[test]
    fn code_is_never_broken() {
        let line = Line::new(PLAIN, "run ").with(UNBROKEN, "git log --all").with(PLAIN, " now");
        assert_eq!(wrapped(line, 9), ["- run", "  git log --all", "  now"]);
    }

    #[test]
    fn a_wide_character_is_not_cut_in_half() {
        assert_eq!(Line::new(PLAIN, "a日本語").clip(5).to_string(), "a日…");
        assert_eq!(Line::new(PLAIN, "a日本").clip(5).to_string(), "a日本");
        assert_eq!(Line::new(PLAIN, "a日本").chop(2).len(), 3);
    }
}
