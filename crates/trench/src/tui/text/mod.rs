//! Styled lines: the only thing that reaches the screen.
//!
//! Text gets into a [`Line`] through [`Line::push`] alone, which makes it inert. So no widget can
//! pass an escape code on to the terminal, wherever its text came from.

pub mod amounts;
pub mod style;
mod wrap;

use style::{CYAN, DIM, PLAIN, Style, UNBROKEN};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::inert::inert;

/// One line of styled text. The terminal wraps one that is too wide, and then copies it whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    spans: Vec<(Style, String)>,
}

impl Line {
    pub fn new(style: Style, text: impl AsRef<str>) -> Line {
        Line::default().with(style, text)
    }

    pub fn spaces(count: usize) -> Line {
        Line::new(PLAIN, " ".repeat(count))
    }

    pub fn with(mut self, style: Style, text: impl AsRef<str>) -> Line {
        self.push(style, text.as_ref());
        self
    }

    pub fn push(&mut self, style: Style, text: &str) {
        let text = inert(text);
        if text.contains(['\t', '\n']) {
            self.push_inert(style, &text.replace('\t', "    ").replace('\n', "⏎"));
        } else {
            self.push_inert(style, &text);
        }
    }

    fn push_inert(&mut self, style: Style, text: &str) {
        match self.spans.last_mut() {
            _ if text.is_empty() => {}
            Some((last, span)) if *last == style => span.push_str(text),
            _ => self.spans.push((style, text.to_owned())),
        }
    }

    pub fn then(mut self, more: &Line) -> Line {
        more.spans.iter().for_each(|(style, text)| self.push_inert(*style, text));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// How many columns it takes.
    pub fn width(&self) -> usize {
        self.cells().map(|cell| cell.width).sum()
    }

    /// With spaces added up to `width`.
    pub fn pad(self, width: usize) -> Line {
        let gap = Line::spaces(width.saturating_sub(self.width()));
        self.then(&gap)
    }

    /// Cut to `width`, with an ellipsis where something is lost.
    pub fn clip(self, width: usize) -> Line {
        let fitting = |room: usize| {
            let mut used = 0;
            self.cells().take_while(move |cell| {
                used += cell.width;
                used <= room
            })
        };
        if self.cells().nth(fitting(width).count()).is_none() {
            return self;
        }
        Line::of(fitting(width.saturating_sub(1))).with(DIM, "…")
    }

    pub fn paint(&self, in_colour: bool, out: &mut String) {
        self.spans.iter().for_each(|(style, text)| style.paint(text, in_colour, out));
    }

    fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        self.spans.iter().flat_map(|(style, text)| {
            text.graphemes(true).map(|text| Cell { style: *style, text, width: text.width() })
        })
    }

    fn of<'a>(cells: impl IntoIterator<Item = Cell<'a>>) -> Line {
        let mut line = Line::default();
        cells.into_iter().for_each(|cell| line.push_inert(cell.style, cell.text));
        line
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.spans.iter().try_for_each(|(_, text)| f.write_str(text))
    }
}

/// What a reader takes for one character.
#[derive(Clone, Copy)]
struct Cell<'a> {
    style: Style,
    text: &'a str,
    width: usize,
}

/// `text` in one style, wrapped at words, after `mark` and then in line with its end.
pub fn paragraph(mark: &Line, style: Style, text: &str, width: usize) -> Vec<Line> {
    hang(mark, text.lines().map(|line| Line::new(style, line)), width)
}

/// A [`paragraph`] of Trench's own, in which backticks mark what can be typed.
pub fn message(mark: &Line, style: Style, text: &str, width: usize) -> Vec<Line> {
    let marked = |text: &str| {
        if text.matches('`').count() % 2 == 1 {
            return Line::new(style, text);
        }
        let pieces = text.split('`').zip([style, CYAN | UNBROKEN].into_iter().cycle());
        pieces.fold(Line::default(), |line, (piece, style)| line.with(style, piece))
    };
    hang(mark, text.lines().map(marked), width)
}

fn hang(mark: &Line, lines: impl Iterator<Item = Line>, width: usize) -> Vec<Line> {
    let indent = Line::spaces(mark.width());
    let leads = std::iter::once(mark).chain(std::iter::repeat(&indent));
    lines.zip(leads).flat_map(|(line, lead)| line.wrap(width, lead, &indent)).collect()
}

/// The last `bytes` of `text`, or a little less.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// Drops all but the last `count` of `rows`.
pub fn keep_last(mut rows: Vec<Line>, count: usize) -> Vec<Line> {
    rows.split_off(rows.len().saturating_sub(count))
}
