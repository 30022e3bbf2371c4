//! What differs between two texts.

use std::fmt::Write;
use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

use crate::lines::{clip, line_around, line_of, lines};

/// Lines shown around a change.
const CONTEXT: usize = 3;
/// A diff shows this much of a line, around its first difference.
const MAX_LINE: usize = 16 << 10;

/// The hunks of a unified diff, without the two header lines. Empty when the texts are equal.
pub fn unified_diff(old: &str, new: &str) -> String {
    let (mut in_old, mut in_new) = changed_lines(old, new);
    let first_difference = common_prefix(old.as_bytes(), new.as_bytes()) - in_old.start;
    let before: usize =
        old[..in_old.start].split_inclusive('\n').rev().take(CONTEXT).map(str::len).sum();
    let after: usize = old[in_old.end..].split_inclusive('\n').take(CONTEXT).map(str::len).sum();
    in_old = in_old.start - before..in_old.end + after;
    in_new = in_new.start - before..in_new.end + after;
    let skipped = line_of(old, in_old.start) - 1;
    let (old, new) = (lines(&old[in_old]), lines(&new[in_new]));

    let mut diff = String::new();
    for hunk in similar::group_diff_ops(operations(&old, &new), CONTEXT) {
        let span = |side: fn(&DiffOp) -> Range<usize>| {
            let length: usize = hunk.iter().map(|op| side(op).len()).sum();
            let start = hunk.first().map_or(0, |op| side(op).start);
            format!("{},{length}", skipped + start + usize::from(length > 0))
        };
        let _ = writeln!(diff, "@@ -{} +{} @@", span(DiffOp::old_range), span(DiffOp::new_range));
        for (tag, in_old, in_new) in hunk.iter().map(DiffOp::as_tag_tuple) {
            let sides = match tag {
                DiffTag::Equal => [(' ', &old[in_old]), (' ', &[])],
                _ => [('-', &old[in_old]), ('+', &new[in_new])],
            };
            for (sign, lines) in sides {
                for line in lines {
                    let text = line.strip_suffix('\n');
                    let shown = clip(text.unwrap_or(line), first_difference, MAX_LINE);
                    let end = if text.is_some() { "" } else { "\n\\ No newline at end of file" };
                    let _ = writeln!(diff, "{sign}{shown}{end}");
                }
            }
        }
    }
    diff
}

/// The steps from `old` to `new`. When the best ones take too long to find, these are coarser.
pub(crate) fn operations<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    let deadline = Instant::now() + Duration::from_secs(1);
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline))
}

pub(crate) fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let blocks = a.chunks_exact(64).zip(b.chunks_exact(64)).take_while(|(a, b)| a == b);
    let rough = blocks.count() * 64;
    rough + a[rough..].iter().zip(&b[rough..]).take_while(|(a, b)| a == b).count()
}

pub(crate) fn common_suffix(a: &[u8], b: &[u8]) -> usize {
    let blocks = a.rchunks_exact(64).zip(b.rchunks_exact(64)).take_while(|(a, b)| a == b);
    let rough = blocks.count() * 64;
    let rest = a[..a.len() - rough].iter().rev().zip(b[..b.len() - rough].iter().rev());
    rough + rest.take_while(|(a, b)| a == b).count()
}

/// The parts of `old` and `new` between their common start and their common end.
pub(crate) fn changed(old: &str, new: &str) -> (Range<usize>, Range<usize>) {
    let start = old.floor_char_boundary(common_prefix(old.as_bytes(), new.as_bytes()));
    let same = common_suffix(&old.as_bytes()[start..], &new.as_bytes()[start..]);
    let end = old.ceil_char_boundary(old.len() - same);
    (start..end, start..new.len() - (old.len() - end))
}

/// As [`changed`], widened to whole lines.
pub(crate) fn changed_lines(old: &str, new: &str) -> (Range<usize>, Range<usize>) {
    let (in_old, in_new) = changed(old, new);
    let start = line_around(old, in_old.start).start;
    let end = old.len().min(line_around(old, in_old.end).end + 1);
    (start..end, start..in_new.end + (end - in_old.end))
}
