//! Finds the body of a private key in text, also with its first or last line missing, with line
//! numbers or `+` before each line, or on one line with `\n` written out.
//!
//! Only runs of base64 that follow closely on each other count, so source code that merely
//! mentions a key's first line is left alone.

use std::ops::Range;

use memchr::memmem;

/// What the mask of a key calls it.
pub(super) const LABEL: &str = "private-key";

/// The most text between two lines of one key: a path, a line number, encryption headers.
const MAX_GAP: usize = 240;
/// More than the longest key takes, with a path before each line.
const MAX_BLOCK: usize = 32 * 1024;

/// Where the lines of private keys lie in `text`. `open` carries "inside a key" from one piece
/// of a stream to the next.
pub(super) fn bodies(text: &str, open: &mut bool) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut from = 0;
    for (marker, begins) in markers(text) {
        let between = from..marker.start.max(from);
        if *open {
            forwards(text, between.clone(), &mut found);
        }
        if !begins {
            backwards(text, between, &mut found);
        }
        (*open, from) = (begins, marker.end);
    }
    if *open {
        *open = forwards(text, from..text.len(), &mut found);
    }
    found
}

/// Whether `line` could be from the middle of a key.
pub(super) fn could_be_inside(line: &str) -> bool {
    line.len() >= 64
        && runs(line, 0..line.len()).any(|run| {
            (64..=77).contains(&run.len()) && !line[run].bytes().all(|b| b.is_ascii_hexdigit())
        })
}

/// Each first and last line of a key, and whether it is a first one.
fn markers(text: &str) -> impl Iterator<Item = (Range<usize>, bool)> {
    memmem::find_iter(text.as_bytes(), "PRIVATE KEY").filter_map(|at| {
        let before =
            text[..at].trim_end_matches(|c: char| matches!(c, 'A'..='Z' | '0'..='9' | ' '));
        let words = text[before.len()..at].trim_start();
        let after = text[at..].trim_start_matches(|c: char| c.is_ascii_uppercase() || c == ' ');
        let begins = words.starts_with("BEGIN ");
        let is_marker = before.ends_with("--") && (begins || words.starts_with("END "));
        is_marker.then_some((before.len()..text.len() - after.len(), begins))
    })
}

/// Takes body lines from the start of `span`. Returns whether the key may go on after it.
fn forwards(text: &str, span: Range<usize>, found: &mut Vec<Range<usize>>) -> bool {
    let mut last = span.start;
    for run in runs(text, span.clone()) {
        if run.start - last > MAX_GAP {
            break;
        }
        if is_body(text, &run) || (last > span.start && text[run.clone()].ends_with('=')) {
            last = run.end;
            found.push(run);
        }
    }
    span.end - last <= MAX_GAP
}

/// Takes body lines from the end of `span`, which a key's last line follows.
fn backwards(text: &str, span: Range<usize>, found: &mut Vec<Range<usize>>) {
    let start = text.ceil_char_boundary(span.end.saturating_sub(MAX_BLOCK).max(span.start));
    let runs: Vec<_> = runs(text, start..span.end).collect();
    let mut next = span.end;
    for run in runs.iter().rev() {
        if next - run.end > MAX_GAP {
            break;
        }
        if is_body(text, run) {
            if next == span.end {
                found.extend(short_last_line(text, run.end..span.end));
            }
            next = run.start;
            found.push(run.clone());
        }
    }
}

/// The rest of a key in `span`, which lies between its last full line and its end.
fn short_last_line(text: &str, span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    runs(text, span).filter(|run| {
        let after = &text[run.end..];
        run.len() >= 4
            && (after.starts_with(['\n', '\r', '\\', '"', '\'']) || after.starts_with(" --"))
    })
}

fn is_body(text: &str, run: &Range<usize>) -> bool {
    let word = &text[run.clone()];
    let is_path_or_call = text[run.end..].starts_with(['.', ':', '(', '_']);
    let is_unlike_a_name = word.len() >= 40
        || word.contains(|c: char| c.is_ascii_digit())
        || !word.contains(|c: char| c.is_ascii_lowercase());
    word.len() >= 16 && is_unlike_a_name && !is_path_or_call
}

/// The runs of base64 characters in `span`. The `n` of a written-out `\n` belongs to none.
fn runs(text: &str, span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let is_base64 = move |at: &usize| {
        let is_escape = *at > 0 && bytes[at - 1] == b'\\' && matches!(bytes[*at], b'n' | b'r');
        !is_escape && (bytes[*at].is_ascii_alphanumeric() || b"+/=".contains(&bytes[*at]))
    };
    let mut from = span.start;
    std::iter::from_fn(move || {
        let start = (from..span.end).find(is_base64)?;
        from = (start..span.end).find(|at| !is_base64(at)).unwrap_or(span.end);
        Some(start..from)
    })
}
