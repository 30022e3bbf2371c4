//! Markdown, rendered as it streams.
//!
//! What is printed cannot be taken back, so each line of source is rendered once, when it is
//! whole, from that line and a little state. Only a table waits for its end.

mod highlight;
mod inline;
mod languages;
mod table;

pub use highlight::Highlighter;
use inline::inline;

use super::text::style::{BOLD, CYAN, DIM, GREEN, ITALIC, PLAIN, UNDERLINE};
use super::text::{Line, tail};

/// Prose that goes on longer than this without a line break gets one, and code shows only this
/// much while it is unfinished. That keeps the work for each piece of the stream constant.
const MAX_UNFINISHED: usize = 4096;
/// A longer table is printed in parts.
const MAX_TABLE_ROWS: usize = 200;
/// How many rows of an unfinished table are shown.
const PREVIEW_TABLE_ROWS: usize = 20;

#[derive(Default)]
pub struct Markdown {
    unfinished: String,
    table: Vec<String>,
    blocks: Blocks,
}

/// What a line needs to know of those before it.
#[derive(Clone, Default)]
struct Blocks {
    fence: Option<Fence>,
    in_list: bool,
    has_begun: bool,
    /// Blank lines are printed only before more text, and several as one.
    owes_blank: bool,
}

#[derive(Clone)]
struct Fence {
    marker: String,
    indent: usize,
    highlighter: Highlighter,
}

impl Markdown {
    /// Takes more source, and adds the lines that it completes to `out`.
    pub fn push(&mut self, source: &str, width: usize, out: &mut Vec<Line>) {
        for piece in source.split_inclusive('\n') {
            self.unfinished += piece;
            let is_overlong = self.unfinished.len() > MAX_UNFINISHED && self.blocks.fence.is_none();
            if piece.ends_with('\n') {
                let line = std::mem::take(&mut self.unfinished);
                self.line(line.trim_end_matches(['\r', '\n']), width, out);
            } else if is_overlong && let Some(space) = piece.rfind(' ') {
                let rest =
                    self.unfinished.split_off(self.unfinished.len() - piece.len() + space + 1);
                let line = std::mem::replace(&mut self.unfinished, rest);
                self.line(&line, width, out);
            }
        }
    }

    /// Adds whatever is left to `out`.
    pub fn finish(mut self, width: usize, out: &mut Vec<Line>) {
        if !self.unfinished.is_empty() {
            self.push("\n", width, out);
        }
        self.end_table(width, out);
    }

    /// How the part that is not yet printed looks so far.
    pub fn preview(&self, width: usize) -> Vec<Line> {
        let mut out = Vec::new();
        let table = self.table[self.table.len().saturating_sub(PREVIEW_TABLE_ROWS)..].to_vec();
        let mut unfinished = tail(&self.unfinished, MAX_UNFINISHED).to_owned();
        if !table.is_empty() || unfinished.chars().all(|c| "`~#*-|> ".contains(c)) {
            // Half a row or half a marker would only flash.
            unfinished.clear();
        } else if self.blocks.fence.is_none() {
            inline::close_open_marks(&mut unfinished);
        }
        Markdown { unfinished, table, blocks: self.blocks.clone() }.finish(width, &mut out);
        out
    }

    fn line(&mut self, source: &str, width: usize, out: &mut Vec<Line>) {
        let is_row = self.blocks.fence.is_none() && source.trim_start().starts_with('|');
        if !is_row || self.table.len() >= MAX_TABLE_ROWS {
            self.end_table(width, out);
        }
        if is_row {
            self.table.push(source.to_owned());
        } else {
            let lines = self.blocks.render(source, width);
            self.blocks.print(lines, out);
        }
    }

    fn end_table(&mut self, width: usize, out: &mut Vec<Line>) {
        let lines = table::render(&std::mem::take(&mut self.table), width);
        self.blocks.print(lines, out);
    }
}

impl Blocks {
    fn print(&mut self, lines: Vec<Line>, out: &mut Vec<Line>) {
        if !lines.is_empty() {
            if std::mem::take(&mut self.owes_blank) && self.has_begun {
                out.push(Line::default());
            }
            self.has_begun = true;
            out.extend(lines);
        }
    }

    fn render(&mut self, source: &str, width: usize) -> Vec<Line> {
        let text = source.trim_start_matches([' ', '\t']);
        let indent = source.len() - text.len();
        // Code gets no margin and no wrapping, so that it is copied as it was written.
        if let Some(fence) = &mut self.fence {
            let closes = text.starts_with(&fence.marker)
                && indent < fence.indent + 4
                && text.trim_end().trim_start_matches(&fence.marker[..1]).is_empty();
            if !closes {
                return vec![fence.highlighter.line(&source[indent.min(fence.indent)..])];
            }
            self.fence = None;
            return vec![Line::new(DIM, "└─")];
        }
        if let Some((marker, language)) = opening_fence(text) {
            let highlighter = Highlighter::new(language);
            self.fence = Some(Fence { marker: marker.to_owned(), indent, highlighter });
            return vec![Line::new(DIM, format!("┌─ {language}").trim_end())];
        }
        if text.is_empty() {
            self.owes_blank = true;
            return Vec::new();
        }
        if is_rule(text) {
            return vec![Line::new(DIM, "─".repeat(width.min(40)))];
        }
        if indent >= 4 && !self.in_list && list_item(text).is_none() {
            return vec![Line::new(PLAIN, source)];
        }
        self.in_list &= indent > 0;
        self.prose(text, Line::spaces(indent.min(width / 3)), width)
    }

    fn prose(&mut self, mut text: &str, mut lead: Line, width: usize) -> Vec<Line> {
        let mut style = PLAIN;
        while let Some(quoted) = text.strip_prefix('>').filter(|_| lead.width() < width / 2) {
            (text, lead, style) = (quoted.trim_start(), lead.with(DIM, "│ "), ITALIC);
        }
        let mut mark = Line::default();
        let level = text.bytes().take_while(|byte| *byte == b'#').count();
        if let Some(title) = text[level..].strip_prefix(' ').filter(|_| (1..=6).contains(&level)) {
            (text, self.owes_blank) = (title, true);
            style = [BOLD | CYAN | UNDERLINE, BOLD | CYAN, BOLD][level.min(3) - 1];
        } else if let Some(item) = list_item(text) {
            (mark, text) = item;
            self.in_list = true;
        }
        let rest = lead.clone().then(&Line::spaces(mark.width()));
        inline(text, style).wrap(width, &lead.then(&mark), &rest)
    }
}

fn opening_fence(text: &str) -> Option<(&str, &str)> {
    let symbol = text.chars().next().filter(|symbol| matches!(symbol, '`' | '~'))?;
    let info = text.trim_start_matches(symbol);
    let marker = &text[..text.len() - info.len()];
    (marker.len() >= 3 && !info.contains(symbol)).then(|| (marker, info.trim()))
}

fn is_rule(text: &str) -> bool {
    let symbols = || text.chars().filter(|c| *c != ' ');
    ['-', '*', '_'].iter().any(|rule| symbols().all(|c| c == *rule)) && symbols().count() >= 3
}

/// The mark that a list item gets, and its text.
fn list_item(text: &str) -> Option<(Line, &str)> {
    let (marker, text) = text.split_once(' ')?;
    let text = text.trim_start();
    if matches!(marker, "-" | "*" | "+") {
        return Some(match text.split_at_checked(4) {
            Some(("[ ] ", task)) => (Line::new(DIM, "○ "), task),
            Some(("[x] " | "[X] ", task)) => (Line::new(GREEN, "✓ "), task),
            _ => (Line::new(DIM, "- "), text),
        });
    }
    marker.strip_suffix(['.', ')'])?.parse::<u16>().ok()?;
    Some((Line::new(DIM, format!("{marker} ")), text))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "# Title\n\n\nSome **bold** `co de` and [a link](https://x.example).\r\n\
        1. one two three four five six\n   ```sh\n   ls  -l # all\n\n   ```\n- [x] done\n\
        > quoted\n\n| a | b |\n|---|--:|\n| 日本 | 1 |\n\n---\n__init__ a*b <T>";

    fn rendered<'a>(pieces: impl IntoIterator<Item = &'a str>, width: usize) -> Vec<Line> {
        let (mut markdown, mut out) = (Markdown::default(), Vec::new());
        for piece in pieces {
            markdown.push(piece, width, &mut out);
            markdown.preview(width);
        }
        markdown.finish(width, &mut out);
        out
    }

    #[test]
    fn every_kind_of_block_is_rendered() {
        let lines: Vec<_> = rendered([SAMPLE], 24).iter().map(Line::to_string).collect();
        let expected = "Title\n\nSome bold co de and a\nlink\n(https://x.example).\n\
            1. one two three four\n   five six\n┌─ sh\nls  -l # all\n\n└─\n✓ done\n│ quoted\n\n\
            a     b\n────  ─\n日本  1\n\n────────────────────────\n__init__ a*b <T>";
        assert_eq!(lines.join("\n"), expected);
    }

    #[test]
    fn what_is_code_to_a_programmer_loses_no_character() {
        let shown = |source| rendered([source], 80).last().map(Line::to_string);
        for source in ["2*3*4", "a**2 + b**2", "(a)*b*c", "*.rs and *.py", "~/a ~/b", "a_b_c"] {
            assert_eq!(shown(source).as_deref(), Some(source));
        }
        assert_eq!(shown("| `a|b` | c\\|d<br>e |").as_deref(), Some("a|b  c|d e"));
    }

    #[test]
    fn where_the_stream_is_cut_makes_no_difference() {
        for width in [1, 2, 7, 24, 80] {
            assert_eq!(
                rendered(SAMPLE.split_inclusive(|_| true), width),
                rendered([SAMPLE], width)
            );
        }
    }

    #[test]
    fn what_waits_to_be_printed_stays_small() {
        for piece in ["word ", "| a | b |\n", "- item\n"] {
            let mut markdown = Markdown::default();
            (0..2000).for_each(|_| markdown.push(piece, 80, &mut Vec::new()));
            assert!(markdown.unfinished.len() <= MAX_UNFINISHED);
            assert!(markdown.table.len() <= MAX_TABLE_ROWS);
        }
    }
}
