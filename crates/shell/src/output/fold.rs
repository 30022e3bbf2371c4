//! Folds repeated lines, and the passing and progress lines of `rules.toml`, into counts.

use super::cut::Lines;
use super::rules::Rule;
use super::trouble::{self, Rank};

/// The most lines in a row that are taken for headings.
const MAX_HEADINGS: usize = 12;

/// What is being counted. It becomes one line when something else comes.
#[derive(Debug, Default)]
pub(super) struct Folder {
    /// The latest line that was not folded, and how often it has come again since.
    previous: Option<(String, u64)>,
    run: Option<Run>,
    /// Lines after the run that join it, if they turn out to be the headings of more of it.
    headings: Vec<String>,
    /// Whether a count has taken the place of lines that differ from each other.
    pub hid_lines: bool,
}

/// Lines in a row that rules matched.
#[derive(Debug)]
struct Run {
    /// The latest of them that a rule matched by itself.
    last: String,
    lines: u64,
    counts: Vec<(&'static str, u64)>,
    latest: &'static Rule,
    /// The folded headings that its end stands under, outermost first.
    groups: Vec<String>,
}

impl Folder {
    pub fn push(&mut self, text: &str, out: &mut Lines) {
        let rules = Rule::for_text(text);
        for line in text.lines() {
            if let Some((previous, repeats)) = &mut self.previous
                && previous == line
            {
                *repeats += 1;
                continue;
            }
            self.end_repeats(out);
            if !self.absorb(line, &rules, out) && !self.hold(line) {
                self.end_run(line, out);
                out.push(line.to_owned(), 1);
                self.previous = Some((line.to_owned(), 0));
            }
        }
    }

    pub fn finish(&mut self, out: &mut Lines) {
        self.end_repeats(out);
        self.end_run("", out);
    }

    /// Adds `line` to the run, if a rule covers it.
    fn absorb(&mut self, line: &str, rules: &[&'static Rule], out: &mut Lines) -> bool {
        if let Some(run) = self.run.as_mut().filter(|run| run.latest.goes_on_with(line)) {
            run.lines += 1;
            return true;
        }
        let Some(&rule) = rules.iter().find(|rule| rule.matches(line)) else { return false };
        if trouble::is_reported_in(line) {
            return false;
        }
        let joins = self.headings.is_empty() || (rule.headed && self.is_below_headings(line));
        if !joins {
            self.end_run(line, out);
        }
        let new = || Run {
            last: String::new(),
            lines: 0,
            counts: Vec::new(),
            latest: rule,
            groups: Vec::new(),
        };
        let run = self.run.get_or_insert_with(new);
        (run.lines, run.latest) = (run.lines + 1 + self.headings.len() as u64, rule);
        for heading in self.headings.drain(..).filter(|heading| !heading.is_empty()) {
            run.groups.retain(|group| indent(group) < indent(&heading));
            run.groups.push(heading);
        }
        run.groups.retain(|group| indent(group) < indent(line));
        line.clone_into(&mut run.last);
        if let Some(what) = &rule.counts {
            match run.counts.iter_mut().find(|(counted, _)| counted == what) {
                Some((_, count)) => *count += 1,
                None => run.counts.push((what, 1)),
            }
        }
        true
    }

    /// Keeps `line` back, if it may be the name of the next group of tests or a gap before that.
    fn hold(&mut self, line: &str) -> bool {
        let may_head = self.run.as_ref().is_some_and(|run| run.latest.headed)
            && self.headings.len() < MAX_HEADINGS
            && (line.is_empty() || (line.starts_with(' ') && self.is_below_headings(line)))
            && trouble::rank(line) < Rank::Warning;
        if may_head {
            self.headings.push(line.to_owned());
        }
        may_head
    }

    fn is_below_headings(&self, line: &str) -> bool {
        self.headings.iter().all(|heading| heading.is_empty() || indent(heading) < indent(line))
    }

    /// Ends the run before the line `next`.
    fn end_run(&mut self, next: &str, out: &mut Lines) {
        let Some(run) = self.run.take() else { return };
        // A line that announces a test, with no result after it, names the one whose failure,
        // output or hang comes next.
        let keeps_last = run.lines == 1 || run.latest.counts.is_none();
        let folded = run.lines - u64::from(keeps_last);
        if folded > 0 {
            self.hid_lines = true;
            let mut counts: Vec<_> = run.counts.into_iter().map(count).collect();
            if counts.is_empty() {
                counts.push(count(("progress lines", folded)));
            }
            out.push(format!("[{}]", counts.join(", ")), folded);
        }
        if keeps_last {
            out.push(run.last, 1);
        }
        // A failure must not seem to belong to the last group that happened to be shown.
        let next = self.headings.iter().find(|line| !line.is_empty()).map_or(next, String::as_str);
        let groups = run.groups.into_iter().filter(|group| indent(group) < indent(next));
        groups.for_each(|group| out.push(group, 0));
        self.headings.drain(..).for_each(|line| out.push(line, 1));
    }

    fn end_repeats(&mut self, out: &mut Lines) {
        let Some((line, repeats @ 1..)) = self.previous.take() else { return };
        let note = format!("[repeated: {} times in all]", repeats + 1);
        if repeats > 1 && repeats * (line.len() as u64 + 1) > note.len() as u64 {
            out.push(note, repeats);
        } else {
            (0..repeats).for_each(|_| out.push(line.clone(), 1));
        }
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn count((plural, number): (&str, u64)) -> String {
    format!("{number} {}", plural.strip_suffix('s').filter(|_| number == 1).unwrap_or(plural))
}
