//! Where the editor's text falls on the screen.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::editor::Editor;
use crate::inert::is_active;
use crate::tui::text::Line;
use crate::tui::text::amounts::count;
use crate::tui::text::style::{CYAN, PLAIN};

/// One character, or the end of the text, and where it is.
struct Place {
    offset: usize,
    row: usize,
    column: usize,
}

pub struct Layout<'a> {
    editor: &'a Editor,
    places: Vec<Place>,
}

impl<'a> Layout<'a> {
    /// Wraps at words, and keeps the last column free for the caret.
    pub fn new(editor: &'a Editor, width: usize) -> Self {
        let room = width.saturating_sub(1);
        let mut places: Vec<Place> = Vec::new();
        let (mut row, mut column, mut word) = (0, 0, 0);
        for (offset, text) in editor.text().grapheme_indices(true) {
            let is_ordinary = !text.contains(|c| c == '\t' || c > '\u{fffff}' || is_active(c));
            let size = if is_ordinary { text.width() } else { shown(editor, text).width() };
            let is_gap = matches!(text, " " | "\n");
            if column + size > room + usize::from(is_gap) && column > 0 {
                // The word moves down whole, unless it fills the row by itself.
                let start = places.get(word).map_or(column, |first| first.column);
                if start == 0 {
                    word = places.len();
                }
                let shift = if start == 0 { column } else { start };
                (row, column) = (row + 1, column - shift);
                for place in &mut places[word..] {
                    (place.row, place.column) = (row, place.column - shift);
                }
            }
            places.push(Place { offset, row, column });
            (row, column) = if text == "\n" { (row + 1, 0) } else { (row, column + size) };
            if is_gap || size > 1 {
                word = places.len();
            }
        }
        let (row, column) = if column > room { (row + 1, 0) } else { (row, column) };
        places.push(Place { offset: editor.text().len(), row, column });
        Layout { editor, places }
    }

    pub fn height(&self) -> usize {
        self.places.last().map_or(1, |end| end.row + 1)
    }

    /// The caret's row and column.
    pub fn caret(&self) -> (usize, usize) {
        let place = self.places.iter().find(|place| place.offset >= self.editor.caret());
        place.map_or((0, 0), |place| (place.row, place.column))
    }

    /// Where the caret would be some rows further down or up, if there is such a row.
    pub fn caret_moved(&self, rows: isize) -> Option<usize> {
        let (row, column) = self.caret();
        let row = row.checked_add_signed(rows)?;
        let place = self.places.iter().rfind(|place| place.row == row && place.column <= column);
        Some(place?.offset)
    }

    pub fn row(&self, row: usize) -> Line {
        let first = self.places.partition_point(|place| place.row < row);
        let pairs = self.places[first..].windows(2).take_while(|pair| pair[0].row == row);
        pairs.fold(Line::default(), |line, pair| {
            line.then(&shown(self.editor, &self.editor.text()[pair[0].offset..pair[1].offset]))
        })
    }
}

fn shown(editor: &Editor, text: &str) -> Line {
    match text.chars().next().and_then(|c| editor.folded(c)) {
        Some(paste) => match paste.lines().count() {
            ..=1 => {
                Line::new(CYAN, format!("[pasted {}]", count(paste.chars().count(), "character")))
            }
            lines => Line::new(CYAN, format!("[pasted {lines} lines]")),
        },
        None => Line::new(PLAIN, text.trim_end_matches('\n')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str, width: usize) -> (Vec<String>, (usize, usize)) {
        let mut editor = Editor::default();
        editor.set(text);
        let layout = Layout::new(&editor, width);
        ((0..layout.height()).map(|row| layout.row(row).to_string()).collect(), layout.caret())
    }

    #[test]
    fn words_move_down_whole_and_the_caret_follows() {
        assert_eq!(rows("one two three", 10), (vec!["one two ".into(), "three".into()], (1, 5)));
        assert_eq!(rows("abcdefg", 5), (vec!["abcd".into(), "efg".into()], (1, 3)));
        assert_eq!(rows("日本語\n", 6), (vec!["日本".into(), "語".into(), "".into()], (2, 0)));
    }

    #[test]
    fn no_text_is_lost_and_the_caret_is_on_the_screen() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let pieces = ["a", "word", " ", " ", "\n", "日", "e\u{301}"];
            let text: String = (0..30).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let width = random.usize(4..20);
            let (rows, (_, column)) = rows(&text, width);
            assert_eq!(rows.concat(), text.replace('\n', ""));
            assert!(column < width && rows.iter().all(|row| row.width() <= width), "{text:?}");
        }
    }
}
