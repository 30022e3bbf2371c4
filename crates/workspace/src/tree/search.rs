//! Searching a tree with ripgrep's engine, in path order and bounded memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use parking_lot::Mutex;

use super::hits::Hits;
use super::{Tree, TreeError, one_line_name, tally, unreadable_note};
use crate::FileError;
use crate::open::open_file;

/// The most matches that are shown.
pub(super) const MAX_MATCHES: usize = 200;
/// The most lines of context on each side.
const MAX_CONTEXT: usize = 50;
/// A file with a longer line is reported as unreadable.
const LONGEST_LINE: usize = 64 << 20;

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

pub(super) struct Line {
    pub number: u64,
    pub is_match: bool,
    pub text: String,
}

#[derive(Default)]
pub(super) struct Found {
    /// The lines of the first files, as many as could be shown.
    first: BTreeMap<PathBuf, Vec<Line>>,
    /// How many matches `first` holds.
    held: usize,
    counts: Vec<(PathBuf, usize)>,
    unreadable: Vec<PathBuf>,
}

impl Found {
    /// Whether lines of `path` could still be among those shown.
    pub fn has_room_for(&self, path: &Path) -> bool {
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
                        Ok(()) if hits.count > 0 => found.lock().add(path, hits.lines, hits.count),
                        Ok(()) | Err(FileError::Missing) => {}
                        Err(_) => found.lock().unreadable.push(path.to_owned()),
                    }
                }
            }
        })?;
        let mut found = found.lock();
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
