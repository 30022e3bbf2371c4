//! Shapes a command's output for a reader who pays for each token.
//!
//! Bytes become plain text, are masked, saved, folded and at last cut to a budget. Masking comes
//! before all that leaves this module, so no cut, saved file or live tail can hold a secret.

mod asked;
mod cut;
mod fold;
mod plain;
mod rules;
mod saved;
#[cfg(test)]
mod tests;
mod trouble;

use std::path::PathBuf;

use cut::Lines;
use fold::Folder;
use saved::Saved;

/// Output is worked on in pieces of about this size, and a longer line is wrapped.
const PIECE: usize = 64 << 10;
/// Output below this size has nothing worth folding, so that it need not pay for the rules.
const MIN_FOLDED: usize = 400;
/// Past this many bytes since the last read, pieces with no sign of trouble are only counted.
const FLOOD: usize = 4 << 20;
/// The bounds on a budget, and the part of it that the closing notes may take.
const BUDGETS: (usize, usize) = (1 << 10, 256 << 10);
const NOTE_BYTES: usize = 128;
/// The size of a live tail.
const TAIL_BYTES: usize = 2 << 10;

/// Hides secrets in one command's output, which it gets in order, in pieces. Where a piece ends
/// or starts inside a line, a `…` marks the place.
pub type Mask = Box<dyn FnMut(&str) -> String + Send>;

/// How a command's output is shaped.
pub struct Shaping {
    /// The most bytes that one result may take.
    pub budget: usize,
    /// Where the full text is saved when a result leaves some of it out.
    pub folder: PathBuf,
    /// Hides secrets.
    pub mask: Mask,
}

/// One command's output, in bounded memory.
pub(crate) struct Capture {
    command: String,
    /// Whether the model asked to see this output. Worked out when it first matters.
    is_asked_for: Option<bool>,
    mask: Mask,
    /// Bytes that are not text yet, and how many of them the last result showed.
    raw: Vec<u8>,
    raw_shown: usize,
    /// Masked text that is not folded yet.
    text: String,
    /// The end of all masked text.
    tail: String,
    /// Bytes that came in all, and since the last result.
    bytes: u64,
    unread: usize,
    saved: Saved,
    folder: Folder,
    lines: Lines,
}

impl Capture {
    pub fn new(command: &str, shaping: Shaping) -> Self {
        let budget = shaping.budget.clamp(BUDGETS.0, BUDGETS.1);
        let notes = NOTE_BYTES + shaping.folder.as_os_str().len();
        Self {
            command: command.to_owned(),
            is_asked_for: None,
            mask: shaping.mask,
            raw: Vec::new(),
            raw_shown: 0,
            text: String::new(),
            tail: String::new(),
            bytes: 0,
            unread: 0,
            saved: Saved::new(shaping.folder),
            folder: Folder::default(),
            lines: Lines::new(budget.saturating_sub(notes).max(budget / 2)),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        self.unread += bytes.len();
        for piece in bytes.chunks(PIECE) {
            self.raw.extend_from_slice(piece);
            if self.raw.len() >= PIECE {
                self.settle_lines();
            }
            if self.raw.len() >= PIECE {
                self.wrap();
            }
        }
    }

    /// How many bytes have come in all.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn has_unread(&self) -> bool {
        self.unread > 0
    }

    /// Whether output comes faster than anyone reads it.
    pub fn is_flooded(&self) -> bool {
        self.unread > saved::MAX_BYTES
    }

    /// The last few lines, for a person who watches.
    pub fn tail(&mut self) -> String {
        self.settle_lines();
        let unfinished = self.unfinished_line();
        let text = format!("{}{unfinished}", self.tail);
        end_of(&text, TAIL_BYTES).to_owned()
    }

    /// The shaped output since the last call. Unless it is the `last`, a line that is still being
    /// written is shown as far as it goes, and again when it has grown.
    pub fn take(&mut self, last: bool) -> String {
        self.settle_lines();
        let is_line_new = self.raw.len() > self.raw_shown;
        if last && !self.raw.is_empty() {
            self.settle(self.raw.len(), "\n");
        }
        let unfinished = (!last && is_line_new).then(|| self.unfinished_line());
        let whole = (self.unread.max(self.text.len()) <= self.lines.budget())
            .then(|| self.text.clone() + unfinished.as_deref().unwrap_or_default());
        self.fold(self.text.len());
        self.folder.finish(&mut self.lines);
        if let Some(line) = unfinished {
            self.lines.push(line, 0);
        }
        (self.unread, self.raw_shown) = (0, self.raw.len());

        let (mut text, is_cut) = self.lines.take(self.is_asked_for == Some(true));
        if is_cut | std::mem::take(&mut self.folder.hid_lines) {
            // Folding must save more than the note on it costs.
            match whole.filter(|whole| whole.len() <= text.len() + NOTE_BYTES) {
                Some(whole) => text = whole,
                None => {
                    let (lines, size) = (self.lines.count(), size(self.bytes));
                    text += &format!("[{lines} lines, {size}; {}]", self.saved.describe());
                }
            }
        }
        text.truncate(text.trim_end_matches('\n').len());
        text
    }

    fn is_asked_for(&mut self) -> bool {
        *self.is_asked_for.get_or_insert_with(|| asked::shows_text(&self.command))
    }

    fn unfinished_line(&mut self) -> String {
        if self.raw.is_empty() {
            return String::new();
        }
        let mut line = (self.mask)(&format!("{}…", plain::text(&self.raw, false)));
        line.pop();
        line
    }

    fn settle_lines(&mut self) {
        if let Some(newline) = memchr::memrchr(b'\n', &self.raw) {
            self.settle(newline + 1, "");
        }
    }

    /// Ends an overlong line: after its last redraw, or else between two characters.
    fn wrap(&mut self) {
        if let Some(redraw) = memchr::memrchr(b'\r', &self.raw).filter(|at| *at > PIECE / 2) {
            return self.settle(redraw + 1, "\n");
        }
        let last = self.raw.len() - 1;
        let is_boundary = |at: &usize| self.raw[*at] & 0xc0 != 0x80;
        self.settle((last - 3..=last).rfind(is_boundary).unwrap_or(last), "…\n");
        self.raw.splice(..0, "…".bytes());
    }

    /// Turns the first `bytes` of `raw`, and then `ending`, into masked text.
    fn settle(&mut self, bytes: usize, ending: &str) {
        let keeps_all = memchr::memchr(b'\r', &self.raw[..bytes]).is_some() && self.is_asked_for();
        let mut text = plain::text(&self.raw[..bytes], keeps_all);
        if !ending.is_empty() {
            text.to_mut().push_str(ending);
        }
        let text = (self.mask)(&text);
        self.raw.drain(..bytes);
        self.raw_shown = 0;
        self.saved.push(&text);
        self.tail = end_of(&(self.tail.clone() + end_of(&text, TAIL_BYTES)), TAIL_BYTES).to_owned();
        self.text.push_str(&text);
        // Enough is held back for the end of the output to be whole after a flood.
        if self.text.len() > 2 * BUDGETS.1 {
            let older = &self.text.as_bytes()[..BUDGETS.1];
            self.fold_older(memchr::memrchr(b'\n', older).map_or(self.text.len(), |at| at + 1));
        }
    }

    fn fold_older(&mut self, bytes: usize) {
        // The edges count too: what stands next to a failure explains it.
        let with_sequel = &self.text[..self.text.floor_char_boundary(bytes + TAIL_BYTES)];
        if self.unread < FLOOD || trouble::may_be_in(with_sequel) {
            return self.fold(bytes);
        }
        self.folder.finish(&mut self.lines);
        self.lines.skip(memchr::memchr_iter(b'\n', &self.text.as_bytes()[..bytes]).count() as u64);
        self.text.drain(..bytes);
    }

    /// Passes the first `bytes` of `text` on to `lines`.
    fn fold(&mut self, bytes: usize) {
        let stays_whole = self.unread < MIN_FOLDED || self.is_asked_for();
        let text = &self.text[..bytes];
        if stays_whole {
            text.lines().for_each(|line| self.lines.push(line.to_owned(), 1));
        } else {
            self.folder.push(text, &mut self.lines);
        }
        self.text.drain(..bytes);
    }
}

/// Whether `line` is a count of folded lines, or the note that ends a shaped output. Both differ
/// between runs that are alike, since tests end in any order.
pub fn is_note(line: &str) -> bool {
    let ends = [".txt]", " test]", " tests]"];
    line.starts_with('[') && ends.iter().any(|end| line.ends_with(end))
}

/// At most the last `bytes` of `text`, from the start of a line where there is one.
fn end_of(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let end = &text[text.ceil_char_boundary(text.len() - bytes)..];
    end.split_once('\n').map(|(_, lines)| lines).filter(|lines| !lines.is_empty()).unwrap_or(end)
}

fn size(bytes: u64) -> String {
    match bytes {
        ..10_000 => format!("{bytes} bytes"),
        10_000..10_000_000 => format!("{} KB", bytes / 1_000),
        _ => format!("{} MB", bytes / 1_000_000),
    }
}
