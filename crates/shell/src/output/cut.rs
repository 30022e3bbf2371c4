//! Fits lines into a budget by keeping the start, the end and the trouble between them.
//!
//! The same choice, with twice the budget, thins the lines while they still come in, which keeps
//! memory flat however much a command prints.

use std::collections::HashSet;
use std::fmt::Write;

use super::trouble::{self, Rank};

/// How many lines before and after a failure count as [`Rank::Nearby`].
const NEARBY: (usize, usize) = (3, 8);
/// What a note such as `[lines 1200-34000 cut]` takes.
const GAP_BYTES: usize = 30;
/// What a note such as `…[12000 bytes cut]…` takes.
const CLIP_BYTES: usize = 28;
/// Lines are first thinned when they take this much memory.
const MIN_THINNED: usize = 512 * 1024;

#[derive(Debug)]
struct Line {
    text: String,
    /// The numbers, in the full output, of the lines that it stands for.
    first: u64,
    last: u64,
    rank: Rank,
}

/// The lines that may be shown.
#[derive(Debug)]
pub(super) struct Lines {
    budget: usize,
    lines: Vec<Line>,
    /// How many of `lines` have their rank, which is worked out only if a cut is needed.
    ranked: usize,
    /// The number of the last line that came in, and of the last one before `lines`.
    count: u64,
    shown: u64,
    memory: usize,
    thin_at: usize,
    lost_failures: usize,
}

impl Lines {
    pub fn new(budget: usize) -> Self {
        Self::after(0, budget)
    }

    fn after(count: u64, budget: usize) -> Self {
        let (lines, thin_at) = (Vec::new(), MIN_THINNED.max(4 * budget));
        Self { budget, lines, ranked: 0, count, shown: count, memory: 0, thin_at, lost_failures: 0 }
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Adds `text`, which stands for `covers` lines of the full output.
    pub fn push(&mut self, text: String, covers: u64) {
        self.memory += size_of::<Line>() + text.len();
        let (first, last) = (self.count + 1, self.count + covers);
        self.lines.push(Line { text, first, last, rank: Rank::Plain });
        self.count = last;
        if self.memory > self.thin_at {
            self.keep(2 * self.budget, 2 * self.budget);
            self.memory = self.lines.iter().map(|line| size_of::<Line>() + line.text.len()).sum();
            self.thin_at = self.thin_at.max(2 * self.memory);
        }
    }

    /// Notes that `lines` lines went by unseen.
    pub fn skip(&mut self, lines: u64) {
        self.count += lines;
    }

    /// The text of the lines since the last call, and whether it was cut. Plain lines fill a cut
    /// text to the whole budget if it is `wanted`, and else to a third.
    pub fn take(&mut self, wanted: bool) -> (String, bool) {
        let mut this = std::mem::replace(self, Self::after(self.count, self.budget));
        let covered: u64 = this.lines.iter().map(|line| line.last + 1 - line.first).sum();
        let bytes: usize = this.lines.iter().map(|line| line.text.len() + 1).sum();
        let is_cut = bytes > this.budget || covered < this.count - this.shown;
        let mut width = usize::MAX;
        if is_cut {
            width = this.keep(this.budget, if wanted { this.budget } else { this.budget / 3 });
        }
        let mut text = String::new();
        for line in &this.lines {
            if line.first > this.shown + 1 {
                let _ = writeln!(text, "[lines {}-{} cut]", this.shown + 1, line.first - 1);
            }
            clip(&line.text, width, &mut text);
            text.push('\n');
            this.shown = line.last;
        }
        if this.lost_failures > 0 {
            let _ = writeln!(text, "[{} more error lines did not fit]", this.lost_failures);
        }
        (text, is_cut)
    }

    /// Drops all but the lines that best use `budget`, of which plain ones may fill `fill`.
    /// Returns the width that they must be clipped to.
    fn keep(&mut self, budget: usize, fill: usize) -> usize {
        self.rank();
        let all = 0..self.lines.len();
        let width = (budget / all.len().clamp(1, 16)).saturating_sub(2 * GAP_BYTES).max(200);
        let mut choice =
            Choice { lines: &self.lines, width, kept: vec![false; all.len()], spent: 0 };
        choice.keep_each(all.clone().take(1).chain(all.clone().next_back()), usize::MAX);
        choice.keep_while(all.clone(), choice.spent + budget / 24);
        choice.keep_while(all.clone().rev(), choice.spent + budget / 12);

        // Copies of one message must not crowd out another.
        let mut seen = HashSet::new();
        for rank in [Rank::Failure, Rank::Warning, Rank::Nearby, Rank::Mention] {
            let of_rank = all.clone().filter(|&at| {
                let line = &self.lines[at];
                line.rank == rank && (rank == Rank::Nearby || seen.insert(line.text.as_str()))
            });
            choice.keep_each(of_rank, budget);
        }
        choice.keep_while(all.clone(), choice.spent + fill.saturating_sub(choice.spent) * 2 / 5);
        choice.keep_while(all.clone().rev(), fill);

        let kept = choice.kept;
        let is_failure = |at: &usize| self.lines[*at].rank == Rank::Failure;
        let failures = |is_kept| -> HashSet<&str> {
            let chosen = all.clone().filter(is_failure).filter(|at| kept[*at] == is_kept);
            chosen.map(|at| self.lines[at].text.as_str()).collect()
        };
        self.lost_failures += failures(false).difference(&failures(true)).count();
        let mut kept = kept.into_iter();
        self.lines.retain(|_| kept.next() == Some(true));
        self.ranked = self.lines.len();
        width
    }

    fn rank(&mut self) {
        // The last ranked lines are visited again, as they may have a failure whose sequel is new.
        for at in self.ranked.saturating_sub(NEARBY.1)..self.lines.len() {
            let line = &mut self.lines[at];
            line.rank = line.rank.max(trouble::rank(&line.text));
            if line.rank == Rank::Failure {
                let around = self.lines.iter_mut().take(at + 1 + NEARBY.1);
                for line in around.skip(at.saturating_sub(NEARBY.0)) {
                    line.rank = line.rank.max(Rank::Nearby);
                }
            }
        }
    }
}

/// Which lines are kept so far, and the bytes that they and the notes on gaps take.
struct Choice<'a> {
    lines: &'a [Line],
    width: usize,
    kept: Vec<bool>,
    spent: usize,
}

impl Choice<'_> {
    /// Keeps those of `order` that fit within `limit`.
    fn keep_each(&mut self, order: impl Iterator<Item = usize>, limit: usize) {
        order.for_each(|at| _ = self.keep(at, limit));
    }

    /// Keeps lines in `order` up to the first that does not fit within `limit`.
    fn keep_while(&mut self, mut order: impl Iterator<Item = usize>, limit: usize) {
        order.all(|at| self.keep(at, limit));
    }

    fn keep(&mut self, at: usize, limit: usize) -> bool {
        if self.kept[at] {
            return true;
        }
        let follows_kept = |a: usize, b: usize, other: usize| {
            self.kept[other] && self.lines[a].last + 1 == self.lines[b].first
        };
        let joins_before = at > 0 && follows_kept(at - 1, at, at - 1);
        let joins_after = at + 1 < self.lines.len() && follows_kept(at, at + 1, at + 1);
        let gap = if joins_before || joins_after { 0 } else { GAP_BYTES };
        let spent = self.spent + self.lines[at].text.len().min(self.width) + 1 + gap;
        if spent <= limit {
            (self.kept[at], self.spent) = (true, spent);
        }
        self.kept[at]
    }
}

/// Appends at most `width` bytes of `line`: its start, its end, and its trouble if it has any.
fn clip(line: &str, width: usize, out: &mut String) {
    if line.len() <= width {
        return out.push_str(line);
    }
    let third = (width - 2 * CLIP_BYTES) / 3;
    let middle = trouble::position(line).map_or(third, |at| at.saturating_sub(third / 3));
    let mut done = 0;
    for start in [0, middle.max(third).min(line.len() - 2 * third), line.len() - third] {
        let (from, to) = (line.floor_char_boundary(start), line.floor_char_boundary(start + third));
        if from > done {
            let _ = write!(out, "…[{} bytes cut]…", from - done);
        }
        out.push_str(&line[from..to]);
        done = to;
    }
}
