//! Searching one file, whatever its encoding.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use encoding_rs::Encoding;
use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};
use parking_lot::Mutex;
use rustix::fs::OFlags;

use super::search::{Found, Line, MAX_MATCHES};
use crate::lines::clip;
use crate::open::open_exact;
use crate::text::{SAMPLE, is_binary};
use crate::{FileError, Stop, Text};

/// How much of a line is shown, around its match.
const MAX_LINE: usize = 240;
/// A file up to this size is decoded first, when its bytes alone would mislead.
const MAX_DECODED: u64 = 4 << 20;

/// The matches in one file.
pub(super) struct Hits<'a> {
    matcher: &'a RegexMatcher,
    found: &'a Mutex<Found>,
    path: &'a Path,
    pub lines: Vec<Line>,
    pub count: usize,
    /// How many more bytes of lines are worth keeping.
    room: usize,
    /// Whether a line turned up that is not UTF-8 or holds a lone `\r`.
    is_odd: bool,
    /// Whether the search ended at a NUL.
    has_nul: bool,
}

impl<'a> Hits<'a> {
    pub fn new(
        matcher: &'a RegexMatcher,
        found: &'a Mutex<Found>,
        path: &'a Path,
        room: usize,
    ) -> Self {
        Hits {
            matcher,
            found,
            path,
            lines: Vec::new(),
            count: 0,
            room,
            is_odd: false,
            has_nul: false,
        }
    }

    /// Searches the raw bytes, which is fastest. A legacy encoding would hide a pattern beyond
    /// ASCII and garble what is shown, and a stray NUL would hide a whole text. In those cases the
    /// decoded text is searched after all.
    pub fn search(
        &mut self,
        searcher: &mut Searcher,
        is_ascii: bool,
        stop: Stop,
    ) -> Result<(), FileError> {
        let (file, room) = (File::from(open_exact(self.path, OFlags::RDONLY)?), self.room);
        let mut source = Source { file: &file, stop, wants_utf8: !is_ascii, is_legacy: false };
        // The searcher looks for a byte-order mark with a read of its own, which this makes free.
        searcher.search_reader(self.matcher, BufReader::new(&mut source), &mut *self)?;
        if (self.is_odd || source.is_legacy || (self.has_nul && starts_as_text(&file)?))
            && file.metadata()?.len() <= MAX_DECODED
        {
            *self = Hits::new(self.matcher, self.found, self.path, room);
            if let Ok(text) = Text::new(&crate::read_bytes(self.path)?) {
                searcher.search_slice(
                    self.matcher,
                    text.view().replace('\0', "␀").as_bytes(),
                    self,
                )?;
            }
        }
        Ok(())
    }

    fn note(&mut self, number: Option<u64>, bytes: &[u8], is_match: bool) -> io::Result<bool> {
        if self.count == 0 && self.lines.is_empty() && !self.found.lock().has_room_for(self.path) {
            self.room = 0;
        }
        self.count += usize::from(is_match);
        let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        self.is_odd |= memchr::memchr(b'\r', bytes).is_some();
        if self.room == 0 || self.count > MAX_MATCHES {
            return Ok(true);
        }
        let focus = self.matcher.find(bytes).ok().flatten().map_or(0, |found| found.start());
        // Only what lies near the match is decoded: the line may be a whole minified program.
        let from = focus.saturating_sub(4 * MAX_LINE);
        let near = &bytes[from..bytes.len().min(focus + 4 * MAX_LINE)];
        let text = clip(&String::from_utf8_lossy(near), focus - from, MAX_LINE).into_owned();
        self.is_odd |= text.contains('\u{FFFD}');
        self.room = self.room.saturating_sub(text.len() + 1).max(usize::from(self.count == 0));
        self.lines.push(Line { number: number.unwrap_or(0), is_match, text });
        Ok(true)
    }
}

impl Sink for Hits<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        self.note(line.line_number(), line.bytes(), true)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        self.note(line.line_number(), line.bytes(), false)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.has_nul = true;
        Ok(true)
    }
}

fn starts_as_text(file: &File) -> io::Result<bool> {
    let mut head = [0; SAMPLE];
    let length = file.read_at(&mut head, 0)?;
    Ok(!is_binary(&head[..length]))
}

/// A file being searched. It ends early once the search is stopped.
struct Source<'a> {
    file: &'a File,
    stop: Stop<'a>,
    /// Whether the pattern would miss text in another encoding.
    wants_utf8: bool,
    /// Whether such text has gone by.
    is_legacy: bool,
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = if (self.stop)() { 0 } else { self.file.read(buffer)? };
        if self.wants_utf8 && !self.is_legacy {
            // A character that the block's ends cut in two only costs a second look.
            let block = &buffer[..length];
            self.is_legacy = Encoding::utf8_valid_up_to(block) < length && !block.contains(&0);
        }
        Ok(length)
    }
}
