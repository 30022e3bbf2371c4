//! The secret values learned so far, and where they or parts of them occur in a text.
//!
//! Every eight-byte window of a value is indexed, so one pass over a text finds whole values and
//! fragments alike, and learning one more value rebuilds nothing.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use memchr::memmem;

use super::key_block;
use super::values::{Secret, looks_random};

/// What every part of Trench puts where it cuts a line.
const CUT: &str = "…";
const WINDOW: usize = 8;
/// The shortest part of a secret that is hidden beside a cut.
const MIN_PART: usize = 3;
/// Past this many windows, ten times a large project's, only the two ends of each further value
/// are indexed: it is still found whole or cut, at a fraction of the memory.
const MAX_INDEXED: usize = 24 * 1024;
const FILTER_BITS: u32 = 17;

/// A stretch of text to hide, and what to call it.
pub(super) type Hit<'a> = (Range<usize>, &'a str);

#[derive(Debug, Default)]
pub(super) struct Known {
    seen: HashSet<Secret>,
    /// Values that are hidden wherever they occur.
    long: Vec<Secret>,
    /// Values that are hidden only after their lead.
    short: Vec<Secret>,
    /// For each window, the places where it occurs: an index into `long`, and an offset.
    windows: HashMap<u64, Vec<(u32, u32)>>,
    /// One bit for each hash of a window, which spares almost every look-up.
    filter: Vec<u64>,
}

impl Known {
    pub fn learn(&mut self, secrets: Vec<Secret>) {
        for secret in secrets {
            if !self.seen.insert(secret.clone()) {
                continue;
            }
            if secret.lead.is_some() {
                self.short.push(secret);
            } else {
                self.index(secret);
            }
        }
    }

    fn index(&mut self, secret: Secret) {
        self.filter.resize(1 << (FILTER_BITS - 6), 0);
        let is_full = self.windows.len() > MAX_INDEXED;
        let last = secret.text.len() - WINDOW;
        // Keys are long, and some projects keep hundreds for their tests.
        let stride = if secret.label == key_block::LABEL { WINDOW } else { 1 };
        for (offset, window) in windows(&secret.text) {
            if (!is_full && offset % stride == 0) || offset == 0 || offset == last {
                let (word, bit) = filter_slot(window);
                self.filter[word] |= bit;
                let places = self.windows.entry(window).or_default();
                // A value such as `aaaa…` repeats one window, and its first place serves.
                if places.last().is_none_or(|place| place.0 != self.long.len() as u32) {
                    places.push((self.long.len() as u32, offset as u32));
                }
            }
        }
        self.long.push(secret);
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.seen.iter().any(|secret| secret.label == label)
    }

    pub fn has_short_values(&self) -> bool {
        !self.short.is_empty()
    }

    /// Finds long values: whole, beside a cut, or a part that no other text would hold by chance.
    pub fn find_long<'a>(&'a self, text: &str, hits: &mut Vec<Hit<'a>>) {
        if self.long.is_empty() {
            return;
        }
        let mut hidden_to = 0;
        for (at, window) in windows(text) {
            let (word, bit) = filter_slot(window);
            if self.filter[word] & bit == 0 || at + WINDOW <= hidden_to {
                continue;
            }
            let places = self.windows.get(&window).into_iter().flatten();
            let matches = places.filter_map(|&(index, offset)| {
                let secret = &self.long[index as usize];
                let range = shared(text, at, &secret.text, offset as usize);
                gives_away(text, &range, secret).then_some((range, secret.label.as_str()))
            });
            if let Some(hit) = matches.min_by_key(|(range, _)| std::cmp::Reverse(range.len())) {
                hidden_to = hit.0.end;
                hits.push(hit);
            }
        }
        self.find_stubs(text, hits);
    }

    /// Finds the ends of long values, shorter than a window, that touch a cut.
    fn find_stubs<'a>(&'a self, text: &str, hits: &mut Vec<Hit<'a>>) {
        for cut in memmem::find_iter(text.as_bytes(), CUT) {
            let resume = cut + CUT.len();
            for Secret { label, text: value, .. } in &self.long {
                for length in MIN_PART..WINDOW {
                    if value.get(..length).is_some_and(|start| text[..cut].ends_with(start)) {
                        hits.push((cut - length..cut, label));
                    }
                    let end = value.get(value.len() - length..);
                    if end.is_some_and(|end| text[resume..].starts_with(end)) {
                        hits.push((resume..resume + length, label));
                    }
                }
            }
        }
    }

    /// Finds short values that stand as they do in their file. One with nothing before it is a
    /// plain word, which counts only `in_secret_file`.
    pub fn find_short<'a>(&'a self, text: &str, in_secret_file: bool, hits: &mut Vec<Hit<'a>>) {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        for Secret { label, text: value, lead } in &self.short {
            let lead = lead.as_deref().unwrap_or_default();
            if in_secret_file {
                let is_line = |range: &Range<usize>| {
                    (range.start == 0 || text[..range.start].ends_with('\n'))
                        && text[range.end..].chars().next().is_none_or(|c| c == '\n')
                };
                let found = text.match_indices(value).map(|(at, _)| at..at + value.len());
                hits.extend(found.filter(is_line).map(|range| (range, label.as_str())));
            } else if lead.is_empty() {
                continue;
            }
            let needle = if lead.is_empty() { value } else { lead };
            for at in memmem::find_iter(text.as_bytes(), needle) {
                let start = at + lead.len();
                let end =
                    text.floor_char_boundary(start + common(text[start..].bytes(), value.bytes()));
                let is_whole = end - start == value.len() && !text[end..].starts_with(is_word);
                if is_whole || (end > start && text[end..].starts_with(CUT)) {
                    hits.push((start..end, label));
                }
            }
        }
    }
}

fn windows(text: &str) -> impl Iterator<Item = (usize, u64)> {
    text.as_bytes().array_windows::<WINDOW>().map(|window| u64::from_le_bytes(*window)).enumerate()
}

fn filter_slot(window: u64) -> (usize, u64) {
    let hash = window.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - FILTER_BITS);
    ((hash >> 6) as usize, 1 << (hash & 63))
}

fn common(a: impl Iterator<Item = u8>, b: impl Iterator<Item = u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

/// The stretch of `text` around `at` that equals the stretch of `value` around `offset`.
fn shared(text: &str, at: usize, value: &str, offset: usize) -> Range<usize> {
    let (text_before, text_after) = text.as_bytes().split_at(at);
    let (value_before, value_after) = value.as_bytes().split_at(offset);
    let before = common(text_before.iter().rev().copied(), value_before.iter().rev().copied());
    let after = common(text_after.iter().copied(), value_after.iter().copied());
    text.ceil_char_boundary(at - before)..text.floor_char_boundary(at + after)
}

fn gives_away(text: &str, range: &Range<usize>, secret: &Secret) -> bool {
    let part = &text[range.clone()];
    part.len() == secret.text.len()
        || part.len() >= 20
        || looks_random(part)
        || text[range.end..].starts_with(CUT)
        || text[..range.start].ends_with(CUT)
}
