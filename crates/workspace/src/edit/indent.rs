//! From the model's indentation to the file's.

use std::ops::Range;

use super::Change;
use crate::lines::{ends_line, indent_of, is_blank, starts_line};

/// The widths that a tab may stand for, likeliest first.
const TAB_WIDTHS: [usize; 4] = [4, 2, 8, 3];

/// A uniform difference in indentation: tabs for spaces, a number of columns, or both.
pub(super) struct Shift<'a> {
    /// The indentation of each matched line, in the model's text and in the file.
    pairs: Vec<(&'a str, &'a str)>,
    tab_width: usize,
    columns: isize,
    use_tabs: bool,
}

impl<'a> Shift<'a> {
    /// The one shift that explains all of `pairs` and leaves room for each of `new_indents`.
    pub(super) fn find(
        pairs: Vec<(&'a str, &'a str)>,
        new_indents: &[&str],
        file_has_tabs: bool,
    ) -> Option<Self> {
        let written = || pairs.iter().map(|pair| pair.0).chain(new_indents.iter().copied());
        let fit = |tab_width: usize| {
            let gap = |(old, file): &(&str, &str)| width(file, tab_width) - width(old, tab_width);
            let columns = pairs.first().map_or(0, gap);
            let fits = pairs.iter().all(|pair| gap(pair) == columns)
                && new_indents.iter().all(|indent| width(indent, tab_width) + columns >= 0);
            fits.then_some((tab_width, columns))
        };
        // The likeliest width makes whole tabs of the model's levels, and needs no columns added.
        let oddness = |&(tab_width, columns): &(usize, isize)| {
            let uneven =
                |indent: &&str| (width(indent, tab_width) + columns) % tab_width as isize != 0;
            let is_step =
                written().any(|a| written().take(64).any(|b| a.len() == b.len() + tab_width));
            (written().filter(uneven).count(), !is_step, columns != 0)
        };
        let (tab_width, columns) = TAB_WIDTHS.into_iter().filter_map(fit).min_by_key(oddness)?;
        let mut in_file =
            pairs.iter().map(|pair| pair.1).filter(|indent| !indent.is_empty()).peekable();
        let use_tabs = match in_file.peek() {
            Some(_) => in_file.any(|indent| indent.contains('\t')),
            None => file_has_tabs,
        };
        Some(Shift { pairs, tab_width, columns, use_tabs })
    }

    /// How the file writes what the model wrote as `indent`.
    pub(super) fn apply(&self, indent: &str) -> String {
        if let Some((_, known)) = self.pairs.iter().find(|(old, _)| *old == indent) {
            return (*known).to_owned();
        } else if self.pairs.iter().all(|(old, file)| old == file) {
            return indent.to_owned();
        }
        let columns = (width(indent, self.tab_width) + self.columns).max(0) as usize;
        let tabs = if self.use_tabs { columns / self.tab_width } else { 0 };
        "\t".repeat(tabs) + &" ".repeat(columns - tabs * self.tab_width)
    }
}

fn width(indent: &str, tab_width: usize) -> isize {
    indent.chars().map(|blank| if blank == '\t' { tab_width as isize } else { 1 }).sum()
}

/// The change for an exact match at `place`.
///
/// One line that is quoted a level too shallow still matches exactly, from within its indentation.
/// The lines that are added after it then need the missing level too.
pub(super) fn deepen<'t>(view: &str, place: Range<usize>, new: &'t str) -> Change<'t> {
    let old = view[place.clone()].strip_suffix('\n').unwrap_or(&view[place.clone()]);
    let quoted = indent_of(old);
    let is_level = (quoted.len() > 1 || quoted == "\t") && quoted != old;
    if !is_level || old.contains('\n') || !view[..place.start].ends_with(is_blank) {
        return (place, new.into());
    }
    let start = view[..place.start].trim_end_matches(is_blank).len();
    let missing = &view[start..place.start];
    let is_whole_line = starts_line(view, start) && ends_line(view, place.start + old.len());
    let filled = || new.lines().filter(|line| !line.is_empty());
    if !is_whole_line || filled().count() < 2 || !filled().all(|line| line.starts_with(quoted)) {
        return (place, new.into());
    }
    let lines =
        new.split_inclusive('\n').flat_map(|line| [if line == "\n" { "" } else { missing }, line]);
    (start..place.end, lines.collect::<String>().into())
}
