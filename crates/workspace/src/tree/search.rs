//! Searching a tree with ripgrep's engine, in path order and bounded memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use encoding_rs::Encoding;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use rustix::fs::OFlags;

use super::{Tree, TreeError, locked, one_line_name, tally, unreadable_note};
use crate::lines::clip;
use crate::open::{open_exact, open_file};
use crate::text::{SAMPLE, is_binary};
use crate::{FileError, Stop, Text};

/// The most matches that are shown.
const MAX_MATCHES: usize = 200;
/// The most lines of context on each side.
const MAX_CONTEXT: usize = 50;
/// How much of a line is shown, around its match.
const MAX_LINE: usize = 240;
/// A file with a longer line is reported as unreadable.
const LONGEST_LINE: usize = 64 << 20;
/// A file up to this size is decoded first, when its bytes alone would mislead.
const MAX_DECODED: u64 = 4 << 20;

/// What to search for.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    /// A regular expression for one line. One that is not valid is taken as plain text.
    pub pattern: &'a str,
    /// Lines to show before and after each match.
    pub context: usize,
    /// About the most bytes to show.
    pub max_bytes: usize,
}

/// The outcome of [`Tree::search`].
#[derive(Debug)]
pub struct Matches {
    /// `path:line: text` for a match and `path-line- text` for context, then notes in brackets.
    pub text: String,
    /// How many lines match, shown or not.
    pub total: usize,
}

struct Line {
    number: u64,
    is_match: bool,
    text: String,
}

#[derive(Default)]
struct Found {
    /// The lines of the first files, as many as could be shown.
    first: BTreeMap<PathBuf, Vec<Line>>,
    /// How many matches `first` holds.
    held: usize,
    counts: Vec<(PathBuf, usize)>,
    unreadable: Vec<PathBuf>,
}

impl Found {
    /// Whether lines of `path` could still be among those shown.
    fn has_room_for(&self, path: &Path) -> bool {
        self.held < MAX_MATCHES || self.first.last_key_value().is_some_and(|(last, _)| path < last)
    }

    fn add(&mut self, path: &Path, lines: Vec<Line>, count: usize) {
        let matches = |lines: &[Line]| lines.iter().filter(|line| line.is_match).count();
        self.counts.push((path.to_owned(), count));
        if !lines.is_empty() {
            self.held += matches(&lines);
            self.first.insert(path.to_owned(), lines);
        }
        while let Some(last) = self.first.last_entry()
            && self.held - matches(last.get()) >= MAX_MATCHES
        {
            self.held -= matches(&last.remove());
        }
    }
}

impl Tree<'_> {
    /// Finds the lines that match. Binary files are passed over.
    pub fn search(&self, query: Query) -> Result<Matches, TreeError> {
        let build = |is_plain| {
            let mut builder = RegexMatcherBuilder::new();
            builder
                .multi_line(true)
                .crlf(true)
                .line_terminator(Some(b'\n'))
                .fixed_strings(is_plain);
            builder.build(query.pattern)
        };
        let (matcher, is_plain) = match build(false) {
            Ok(matcher) => (matcher, None),
            Err(error) => (build(true).map_err(|_| error.clone())?, Some(error)),
        };
        if !self.base.is_dir() {
            open_file(self.base)?;
        }
        let (found, met_file) = (Mutex::new(Found::default()), AtomicBool::new(false));
        let mut unreadable = self.walk(|| {
            let context = query.context.min(MAX_CONTEXT);
            let mut searcher = SearcherBuilder::new()
                .binary_detection(BinaryDetection::quit(0))
                .heap_limit(Some(LONGEST_LINE))
                .before_context(context)
                .after_context(context)
                .build();
            let (matcher, found, met_file) = (matcher.clone(), &found, &met_file);
            move |entry: &ignore::DirEntry| {
                if entry.file_type().is_some_and(|kind| kind.is_file()) {
                    let path = entry.path();
                    met_file.store(true, Relaxed);
                    let mut hits = Hits::new(&matcher, found, path, query.max_bytes);
                    match hits.search(&mut searcher, query.pattern.is_ascii(), self.stop) {
                        Ok(()) if hits.count > 0 => locked(found).add(path, hits.lines, hits.count),
                        Ok(()) | Err(FileError::Missing) => {}
                        Err(_) => locked(found).unreadable.push(path.to_owned()),
                    }
                }
            }
        })?;
        let mut found = locked(&found);
        let mut matches = self.show(&found, query);
        unreadable.append(&mut found.unreadable);
        matches.text.extend(unreadable_note(self.project, &unreadable));
        if self.glob.is_some_and(|glob| !glob.is_empty()) && !met_file.into_inner() {
            matches.text += "[no file fits the glob; one looks like *.{c,h} or src/**/*.rs]\n";
        }
        match is_plain {
            Some(error) if matches.total == 0 => return Err(error.into()),
            Some(_) => matches.text += "[not a valid regex, so taken as plain text]\n",
            None => {}
        }
        Ok(matches)
    }

    fn show(&self, found: &Found, query: Query) -> Matches {
        let (mut text, mut shown, mut shown_in) = (String::new(), 0, BTreeMap::new());
        'files: for (path, lines) in &found.first {
            let name = one_line_name(self.project, path);
            for Line { number, is_match, text: line } in lines {
                let is_full = shown > 0 && text.len() + name.len() + line.len() > query.max_bytes;
                if is_full || (*is_match && shown == MAX_MATCHES) {
                    break 'files;
                }
                let mark = if *is_match { ':' } else { '-' };
                text += &format!("{name}{mark}{number}{mark} {line}\n");
                shown += usize::from(*is_match);
                *shown_in.entry(path).or_insert(0) += usize::from(*is_match);
            }
        }
        let counts = found.counts.iter();
        let left = counts.map(|(path, count)| (&**path, count - shown_in.get(path).unwrap_or(&0)));
        let left: Vec<_> = left.filter(|(_, count)| *count > 0).collect();
        let left_out: usize = left.iter().map(|(_, count)| count).sum();
        if left_out > 0 {
            let places = tally::places(self.project, &left, false);
            text += &format!("[{left_out} more matches: {places}. Narrow pattern, path or glob]\n");
        }
        Matches { text, total: shown + left_out }
    }
}

/// The matches in one file.
struct Hits<'a> {
    matcher: &'a RegexMatcher,
    found: &'a Mutex<Found>,
    path: &'a Path,
    lines: Vec<Line>,
    count: usize,
    /// How many more bytes of lines are worth keeping.
    room: usize,
    /// Whether a line turned up that is not UTF-8 or holds a lone `\r`.
    is_odd: bool,
    /// Whether the search ended at a NUL.
    has_nul: bool,
}

impl<'a> Hits<'a> {
    fn new(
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
    fn search(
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
        if self.count == 0 && self.lines.is_empty() && !locked(self.found).has_room_for(self.path) {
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
