//! One tool call: a line and its latest output while it runs, and a line or a few when it is done.

use std::time::{Duration, Instant};

use trench_agent::Diff;

use crate::tui::text::style::{BOLD, CYAN, DIM, GREEN, PLAIN, RED};
use crate::tui::text::{Line, amounts, keep_last, paragraph};
use crate::tui::widgets::{command, diff, folded};

const SCRIPT_LINES: usize = 8;
const OUTPUT_LINES: usize = 5;
/// A person who runs a command does so to read its output.
const OWN_OUTPUT_LINES: usize = 200;
const DIFF_LINES: usize = 30;
const REASON_ROWS: usize = 3;
/// How the line starts that says why a command failed.
const FAILURES: [&str; 6] =
    ["Exit code", "Timed out", "Killed by", "Interrupted", "Not run", "The user refused"];
/// A shorter time is not worth a mention.
const NOTABLE: Duration = Duration::from_secs(2);

pub struct Call {
    pub id: String,
    name: String,
    title: String,
    pub since: Instant,
    pub tail: String,
    /// Whether an approval has shown its diff already.
    pub is_reviewed: bool,
}

/// What a call gave.
pub struct Ending {
    pub is_error: bool,
    pub text: String,
    pub diff: Option<Diff>,
}

/// How a call that has ended is shown.
pub struct Shown {
    pub heading: Vec<Line>,
    pub body: Vec<Line>,
}

impl Call {
    pub fn new(id: String, name: String, title: String) -> Self {
        Call { id, name, title, since: Instant::now(), tail: String::new(), is_reviewed: false }
    }

    /// The list that `todo` makes is shown in its place.
    pub fn is_silent(&self) -> bool {
        self.name == "todo"
    }

    pub fn is_command(&self) -> bool {
        self.name == "run_command" && !self.title.is_empty()
    }

    /// What it does, on one line.
    pub fn heading(&self) -> Line {
        let verb = match self.name.as_str() {
            "run_command" => "Run",
            "read_file" => "Read",
            "write_file" => "Write",
            "edit_file" => "Edit",
            "list_files" if self.title.is_empty() => "List files",
            "list_files" => "List",
            "search_files" => "Search",
            "fetch_url" => "Fetch",
            "delegate" => "Delegate",
            "job" => "Job",
            "find_tools" => "Find tools",
            "call_tool" => "Call",
            other => other,
        };
        let title = Some(&self.title).filter(|title| !title.is_empty());
        Line::new(BOLD, verb).with(PLAIN, title.map(|it| format!(" {it}")).unwrap_or_default())
    }

    pub fn running(&self, width: usize) -> Vec<Line> {
        let took = Some(self.since.elapsed()).filter(|took| took.as_secs() > 0);
        let took = took.map(|took| format!(" · {}", amounts::duration(took))).unwrap_or_default();
        let heading = match self.is_command() {
            true => Line::new(BOLD | CYAN, "$ ").with(PLAIN, &self.title),
            false => Line::new(CYAN, "• ").then(&self.heading()),
        };
        let heading = heading.clip(width.saturating_sub(took.len())).with(DIM, took);
        let tail = self.tail.lines().map(|line| Line::spaces(2).with(DIM, line)).collect();
        [vec![heading], keep_last(tail, OUTPUT_LINES)].concat()
    }

    pub fn ended(&self, ending: &Ending, width: usize) -> Shown {
        let colour = if ending.is_error { RED } else { GREEN };
        if self.is_command() {
            let heading = command(Line::new(BOLD | colour, "$ "), &self.title).take(SCRIPT_LINES);
            return Shown { heading: heading.collect(), body: self.output(ending, width) };
        }
        let summary = self.summary(ending).clip(width / 2);
        let heading = Line::new(colour, "• ").then(&self.heading());
        let heading = vec![heading.clip(width - summary.width()).then(&summary)];
        let (body, left_out) = match &ending.diff {
            _ if ending.is_error => {
                let reason = ending.text.lines().next().unwrap_or_default();
                let mut rows = paragraph(&Line::spaces(2), RED, reason, width);
                let left_out = rows.split_off(rows.len().min(REASON_ROWS)).len();
                (rows, left_out)
            }
            Some(Diff { unified, .. }) if !self.is_reviewed => {
                let left_out = unified.lines().count().saturating_sub(DIFF_LINES);
                (diff::render(unified, DIFF_LINES, width), left_out)
            }
            _ => (Vec::new(), 0),
        };
        let body = body.into_iter().chain((left_out > 0).then(|| folded(left_out)));
        Shown { heading, body: body.collect() }
    }

    /// How much it found or changed.
    fn summary(&self, ending: &Ending) -> Line {
        let is_number = |part: &str| part.parse::<u32>().is_ok();
        match (&ending.diff, ending.text.lines().count()) {
            _ if ending.is_error => Line::default(),
            (Some(change), _) => diff::tally(&change.unified),
            _ if self.name == "search_files" && !ending.text.split(':').any(is_number) => {
                Line::new(DIM, " · no matches")
            }
            (None, 1) if self.name == "search_files" => Line::new(DIM, " · 1 line"),
            (None, ..=1) => Line::default(),
            (None, lines) => Line::new(DIM, format!(" · {lines} lines")),
        }
    }

    /// The end of what a command printed, and how it went.
    fn output(&self, ending: &Ending, width: usize) -> Vec<Line> {
        let is_own = self.id == trench_agent::OWN_COMMAND;
        let text = ending.text.strip_prefix("Exit code 0, no output.").unwrap_or(&ending.text);
        let output: Vec<_> =
            text.lines().filter(|line| is_own || !line.trim().is_empty()).collect();
        let first =
            output.len().saturating_sub(if is_own { OWN_OUTPUT_LINES } else { OUTPUT_LINES });
        let mut lines = Vec::new();
        if let more @ 1.. = first + self.title.lines().count().saturating_sub(SCRIPT_LINES) {
            lines.push(folded(more));
        }
        let is_failure =
            |line: &str| ending.is_error && FAILURES.iter().any(|it| line.starts_with(it));
        lines.extend(output[first..].iter().map(|line| match is_own {
            _ if is_failure(line) => Line::spaces(2).with(RED, line).clip(width),
            true => Line::new(PLAIN, line),
            false => Line::spaces(2).with(DIM, line).clip(width),
        }));
        if self.since.elapsed() >= NOTABLE {
            let took = amounts::duration(self.since.elapsed());
            lines.push(Line::new(DIM, format!("  Took {took}.")));
        }
        lines
    }

    /// Everything, with nothing cut.
    pub fn in_full(&self, ending: &Ending, width: usize) -> Vec<Line> {
        let mut lines = match self.is_command() {
            true => command(Line::new(BOLD | CYAN, "$ "), &self.title).collect(),
            false => vec![Line::new(CYAN, "• ").then(&self.heading())],
        };
        lines
            .extend(ending.diff.iter().flat_map(|it| diff::render(&it.unified, usize::MAX, width)));
        lines.extend(ending.text.lines().map(|line| Line::new(PLAIN, line)));
        lines
    }

    /// About how much memory it and its ending hold.
    pub fn weight(&self, ending: &Ending) -> usize {
        self.title.len() + ending.text.len() + ending.diff.as_ref().map_or(0, |it| it.unified.len())
    }
}
