//! Turns what a program wrote for a terminal into plain text.

use std::borrow::Cow;

use vte::{Params, Parser, Perform};

use super::trouble;

/// `bytes` without escape codes. Of a line that was redrawn only the last state stays, unless
/// `keeps_all` is set: in a file that is being shown, a lone `\r` may well end each line.
pub(super) fn text(bytes: &[u8], keeps_all: bool) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes);
    if !has_controls(&text) {
        return text;
    }
    let mut screen = Screen { keeps_all, ..Screen::default() };
    for line in text.split_inclusive('\n') {
        if has_controls(line) {
            screen.draw(line);
        } else {
            screen.done.push_str(line);
        }
    }
    Cow::Owned(screen.done)
}

fn has_controls(text: &str) -> bool {
    // Not stopping early lets the compiler look at many bytes at once.
    text.bytes().fold(false, |found, byte| found | (byte < b' ' && byte != b'\n' && byte != b'\t'))
}

#[derive(Default)]
struct Screen {
    done: String,
    line: String,
    keeps_all: bool,
    /// The cursor went back to the start, so the next character begins the line anew.
    returned: bool,
    /// Whether a NUL separates items, as from `find -print0`, or pads the characters of UTF-16.
    nul_separates: bool,
}

impl Screen {
    /// Each line gets a new parser, so that a broken escape code cannot swallow later lines.
    fn draw(&mut self, line: &str) {
        let content = line.strip_suffix('\n');
        self.nul_separates = line.matches('\0').count() * 3 < line.len();
        self.returned = false;
        Parser::new().advance(self, content.unwrap_or(line).as_bytes());
        self.done.push_str(&self.line);
        self.done.extend(content.map(|_| '\n'));
        self.line.clear();
    }
}

impl Perform for Screen {
    fn print(&mut self, c: char) {
        if std::mem::take(&mut self.returned) {
            // A progress bar must not paint over an error.
            if (self.keeps_all && !self.line.is_empty()) || trouble::is_reported_in(&self.line) {
                self.done.extend([&self.line, "\n"]);
            }
            self.line.clear();
        }
        self.line.push(c);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.returned = true,
            b'\t' => self.print('\t'),
            0 if self.nul_separates => self.print(' '),
            0x08 => drop(self.line.pop()),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: char) {
        let first = params.iter().next().and_then(|param| param.first().copied()).unwrap_or(0);
        // "To the first column" and "erase the line" are how other programs redraw.
        self.returned |= matches!((action, first), ('G', 0 | 1) | ('K', 2));
    }
}
