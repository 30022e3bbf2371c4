//! What to show when the old text is not there. Similarity is used here, and only here.

use std::collections::HashMap;
use std::fmt;

use super::occurrences;
use super::tolerant::folded;
use crate::lines::{clip, line_of};

const MAX_LINES: usize = 24;
const MAX_LINE: usize = 300;
/// How many words of the old text are looked for.
const MAX_WORDS: usize = 400;

/// The real lines that are most like a text which was not found.
#[derive(Debug)]
pub struct Nearest {
    first_line: usize,
    lines: Vec<String>,
    /// Where the new text already stands, as it does when an edit is sent twice.
    already_at: Option<usize>,
    /// What the file has at the first difference, if the eye could miss it.
    unseen: Option<char>,
}

impl Nearest {
    pub(super) fn find(view: &str, old: &str, new: &str) -> Nearest {
        let is_telling = new.trim().len() > 12 && !old.contains(new);
        let already_at = view.find(new).filter(|_| is_telling).map(|at| line_of(view, at));
        let old_lines: Vec<_> = old.trim_matches('\n').lines().collect();
        // Showing a short file saves the step of reading it.
        let is_short = view.len() < 1000 && view.lines().count() <= MAX_LINES;
        let Some((start, rarest)) = best_start(view, &old_lines) else {
            let lines = view.lines().take_while(|_| is_short).map(str::to_owned).collect();
            return Nearest { first_line: 1, lines, already_at, unseen: None };
        };
        let from_start = || view.lines().skip(start);
        // In a long piece, skip to where it departs from the file.
        let agreed =
            from_start().zip(&old_lines).take_while(|(a, b)| folded(a) == folded(b)).count();
        let skip = if old_lines.len() < MAX_LINES {
            0
        } else {
            agreed.saturating_sub(3) % old_lines.len()
        };
        // An invented body may be shorter than the real one: go on to the true last line.
        let last = old_lines.last().map(|line| line.trim());
        let to_last = from_start().take(MAX_LINES).position(|line| Some(line.trim()) == last);
        let count = old_lines.len().max(to_last.map_or(0, |at| at + 1)).saturating_sub(skip);
        let first = (start + skip).saturating_sub(1);
        let shown = |line: &str| clip(line, line.find(rarest).unwrap_or(0), MAX_LINE).into_owned();
        let lines = view.lines().skip(first).take(MAX_LINES.min(count + 2)).map(shown).collect();
        let differing = from_start().nth(agreed).zip(old_lines.get(agreed));
        let unseen = differing.and_then(|(real, old)| unseen_difference(real, old));
        Nearest { first_line: first + 1, lines, already_at, unseen }
    }
}

/// Accents that are stored apart from their letter, and characters of no width, look like nothing.
fn unseen_difference(real: &str, old: &str) -> Option<char> {
    let is_unseen = |c| matches!(c, '\u{AD}' | '\u{300}'..='\u{36F}' | '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FEFF}');
    real.chars().find(|&c| is_unseen(c) && !old.contains(c))
}

/// The line, from 0, where `old_lines` best fit, and their rarest word that the file has.
///
/// Each word votes for the starts that would put it where the file has it. Rare words count more.
fn best_start<'o>(view: &str, old_lines: &[&'o str]) -> Option<(usize, &'o str)> {
    let is_gap = |c: char| !c.is_alphanumeric();
    let words = old_lines.iter().enumerate().flat_map(|(row, line)| {
        let words = line.split(is_gap).chain([line.trim()]).filter(|word| !word.is_empty());
        words.map(move |word| (row, word))
    });
    // Each word is one pass over the file, so a large file gets fewer.
    let affordable = ((256 << 20) / (view.len() + 1)).min(MAX_WORDS);
    let mut votes = HashMap::<usize, usize>::new();
    let mut rarest = (0, "");
    for (row, word) in words.take(affordable) {
        let (mut line, mut counted) = (0, 0);
        let line_at = |place: std::ops::Range<usize>| {
            line += line_of(&view[counted..], place.start - counted) - 1;
            counted = place.start;
            line
        };
        let mut lines: Vec<_> = occurrences(view, word, true).take(2000).map(line_at).collect();
        let weight = 2000 * word.len() / lines.len().max(1);
        lines.dedup();
        for line in lines {
            *votes.entry(line.saturating_sub(row)).or_default() += weight;
            rarest = rarest.max((weight, word));
        }
    }
    let best = votes.into_iter().max_by_key(|&(start, votes)| (votes, std::cmp::Reverse(start)))?;
    Some((best.0, rarest.1))
}

impl fmt::Display for Nearest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.already_at {
            write!(f, " new_str is already at line {line}.")?;
        }
        if let Some(character) = self.unseen {
            write!(f, " The file has an invisible U+{:04X} there.", u32::from(character))?;
        }
        if self.lines.is_empty() {
            return write!(f, " Nothing is like it; read the file.");
        }
        let (first, last) = (self.first_line, self.first_line + self.lines.len() - 1);
        write!(f, " Nearest, lines {first}-{last}:\n{}", self.lines.join("\n"))
    }
}
