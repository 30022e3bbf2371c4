//! Matching that forgives spacing, uniform indentation and typographic punctuation.
//!
//! Both texts are *folded*, which erases those differences, and compared exactly. At a match, only
//! what differs between the old and the new text is changed; the rest keeps the file's spelling.

use std::ops::Range;

use similar::DiffTag;

use super::indent::Shift;
use super::{Change, MAX_NAMED, MAX_PLACES, enough, occurrences};
use crate::diff::operations;
use crate::lines::{ends_line, indent_of, is_blank, starts_line};

/// The most text that is compared at candidates. A piece with more is far from unique anyway.
const MAX_COMPARED: usize = 4 << 20;

/// What a keyboard has for a typographic character.
fn plain(character: char) -> Option<&'static str> {
    match character {
        '‘' | '’' | '‚' | '‛' | '′' => Some("'"),
        '“' | '”' | '„' | '‟' | '″' => Some("\""),
        '\u{2010}'..='\u{2015}' | '−' => Some("-"),
        '…' => Some("..."),
        _ => None,
    }
}

/// The pieces of the folded `text`, each with the range that it stands for. Blanks at either end of
/// a line vanish, and a run of them inside it becomes one space.
fn fold(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let (start, first) = (at, text[at..].chars().next()?);
            if !is_blank(first) {
                at += first.len_utf8();
                return Some((plain(first).unwrap_or(&text[start..at]), start..at));
            }
            at += indent_of(&text[at..]).len();
            if !starts_line(text, start) && !ends_line(text, at) {
                return Some((" ", start..at));
            }
        }
    })
}

pub(super) fn folded(text: &str) -> String {
    fold(text).map(|(piece, _)| piece).collect()
}

/// The changes that replace `old` with `new` wherever it matches tolerantly.
pub(super) fn changes(view: &str, old: &str, new: &str, all: bool) -> Vec<Change<'static>> {
    let (mut haystack, needle) = (folded(view), folded(old));
    if needle.trim().is_empty() {
        return Vec::new();
    }
    // A last line is often quoted with a newline that it lacks.
    if !view.ends_with('\n') {
        haystack.push('\n');
    }
    let most = (MAX_COMPARED / needle.len()).clamp(MAX_NAMED, 2 * MAX_PLACES);
    let candidates: Vec<_> = occurrences(&haystack, &needle, false).take(most + 1).collect();
    if candidates.is_empty() || candidates.len() > most {
        return Vec::new();
    }
    let file_has_tabs = view.matches("\n\t").count() > view.matches("\n  ").count();
    let (mut starts, mut ends) = (unfolder(view), unfolder(view));
    let mut taken = 0;
    let change = |found: Range<usize>| {
        let (first, last) = (starts(found.start)?, ends(found.end - 1));
        let (old, new, end) = match last {
            Some(last) => (old, new, last.end),
            None => (old.strip_suffix('\n')?, new.strip_suffix('\n').unwrap_or(new), view.len()),
        };
        let change = adapt(view, first.start..end, old, new, file_has_tabs)?;
        (!all || change.0.start >= taken).then(|| taken = change.0.end)?;
        Some(change)
    };
    candidates.into_iter().filter_map(change).take(enough(all)).collect()
}

/// Turns rising offsets in the folded `text` into the ranges that they stand for.
fn unfolder(text: &str) -> impl FnMut(usize) -> Option<Range<usize>> {
    let (mut pieces, mut passed) = (fold(text).peekable(), 0);
    move |offset| {
        while let Some((piece, _)) = pieces.next_if(|(piece, _)| passed + piece.len() <= offset) {
            passed += piece.len();
        }
        pieces.peek().map(|(_, range)| range.clone())
    }
}

/// The change at `core`, a match without the blanks around it, unless its spacing rules it out.
fn adapt(
    view: &str,
    core: Range<usize>,
    old: &str,
    new: &str,
    file_has_tabs: bool,
) -> Option<Change<'static>> {
    let before = view[..core.start].trim_end_matches(is_blank).len();
    let after = core.end + indent_of(&view[core.end..]).len();
    let (blank_before, blank_after) = (old.starts_with(is_blank), old.ends_with(is_blank));
    // ` x = 1` is not in `max = 1`.
    let joined_before =
        before == core.start && !starts_line(view, before) && !ends_line(view, before);
    let joined_after = after == core.end && !ends_line(view, after) && !starts_line(view, after);
    if (blank_before && joined_before) || (blank_after && joined_after) {
        return None;
    }
    let end = if blank_after { after } else { core.end };
    // A first line that is quoted bare may be part of a shifted block, or just start at its text.
    let whole_lines = starts_line(view, before) && (blank_before || old.trim().contains('\n'));
    let attempts = [
        whole_lines.then_some((before, true)),
        (!whole_lines || !blank_before)
            .then_some((if blank_before { before } else { core.start }, false)),
    ];
    attempts.into_iter().flatten().find_map(|(start, from_line_start)| {
        let [file, old, new] =
            [&view[start..end], old, new].map(|text| tokens(text, from_line_start));
        Some((start..end, respell(&file, &old, &new, file_has_tabs)?.into()))
    })
}

/// Texts that fold to the same have the same number of tokens in each line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Token<'a> {
    /// What a line with text starts with; perhaps nothing.
    Indent(&'a str),
    /// A word, a run of blanks or of dots, or another character.
    Text(&'a str),
    /// Trailing blanks, and the newline if there is one.
    End(&'a str),
}

type Line<'a> = Vec<Token<'a>>;

fn tokens(text: &str, from_line_start: bool) -> Vec<Line<'_>> {
    let unfinished = if text.is_empty() || text.ends_with('\n') { Some("") } else { None };
    let lines = text.split_inclusive('\n').chain(unfinished).enumerate();
    let split = |(number, line): (usize, _)| {
        let (body, end) = str::split_at(line, line.trim_end().len());
        let (indent, mut rest) = body.split_at(indent_of(body).len());
        let mut tokens = Vec::new();
        if !body.is_empty() {
            let is_indent = number > 0 || from_line_start;
            tokens.push(if is_indent { Token::Indent(indent) } else { Token::Text(indent) });
        }
        while let Some(first) = rest.chars().next() {
            let runs = [char::is_alphanumeric, is_blank, |c| c == '.' || c == '…'];
            let run = runs.into_iter().find(|run| run(first));
            let length =
                run.map_or(first.len_utf8(), |run| rest.len() - rest.trim_start_matches(run).len());
            tokens.push(Token::Text(&rest[..length]));
            rest = &rest[length..];
        }
        tokens.push(Token::End(end));
        tokens
    };
    lines.map(split).collect()
}

/// `new`, with what it shares with `old` spelled as in `file`, and the rest indented to fit.
fn respell(file: &[Line], old: &[Line], new: &[Line], file_has_tabs: bool) -> Option<String> {
    fn indent<'a>(line: &Line<'a>) -> Option<&'a str> {
        line.first()
            .and_then(|token| if let Token::Indent(indent) = token { Some(*indent) } else { None })
    }
    if !file.iter().map(Vec::len).eq(old.iter().map(Vec::len)) {
        return None;
    }
    let pairs = old.iter().zip(file).filter_map(|(old, file)| indent(old).zip(indent(file)));
    let new_indents: Vec<_> = new.iter().filter_map(indent).collect();
    let shift = Shift::find(pairs.collect(), &new_indents, file_has_tabs)?;

    let mut text = String::new();
    for lines in operations(old, new) {
        let (file, old) = (file[lines.old_range()].concat(), old[lines.old_range()].concat());
        let new = new[lines.new_range()].concat();
        for op in operations(&old, &new) {
            let is_kept = op.tag() == DiffTag::Equal;
            for token in if is_kept { &file[op.old_range()] } else { &new[op.new_range()] } {
                match token {
                    Token::Indent(indent) if !is_kept => text += &shift.apply(indent),
                    Token::Indent(piece) | Token::Text(piece) | Token::End(piece) => text += piece,
                }
            }
        }
    }
    Some(text)
}
