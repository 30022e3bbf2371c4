//! Events as lines of text, for the plain conversation and for the progress of `-p`.

use std::io::{self, IsTerminal, Write};

use trench_agent::{Approval, Bill, Diff, Event, Outcome, Status};

use crate::host::variable;
use crate::inert::{inert, inert_line};

const TITLE_CHARS: usize = 200;
const DIFF_LINES: usize = 40;

/// Who is speaking.
#[derive(Clone, Copy)]
pub enum Voice {
    Person,
    Model,
    Tool,
    Added,
    Trouble,
    Aside,
}

pub struct Lines {
    out: Box<dyn Write + Send>,
    colour: bool,
    /// Whether the model's text is shown as it comes. If not, it is shown only when calls
    /// follow, since otherwise it is the answer, which goes elsewhere.
    streams: bool,
    held: String,
    mid_line: bool,
}

impl Lines {
    pub fn conversation() -> Self {
        Lines::new(io::stdout(), true)
    }

    pub fn progress() -> Self {
        Lines::new(io::stderr(), false)
    }

    fn new(out: impl Write + IsTerminal + Send + 'static, streams: bool) -> Self {
        let colour = out.is_terminal()
            && variable("NO_COLOR").is_none()
            && variable("TERM").as_deref() != Some("dumb");
        Lines { out: Box::new(out), colour, streams, held: String::new(), mid_line: false }
    }

    pub fn show(&mut self, event: &Event) -> io::Result<()> {
        match event {
            Event::Text { text } if self.streams => self.write(Voice::Model, text),
            Event::Text { text } => {
                self.held += text;
                Ok(())
            }
            Event::Step { .. } => self.end_line(),
            Event::Retry { attempt, wait_ms, reason } => {
                self.held.clear();
                let wait = *wait_ms as f64 / 1000.0;
                self.line(Voice::Trouble, &format!("! {reason}; retry {attempt} in {wait:.1} s"))
            }
            Event::ToolStart { id, name, title, .. } => {
                let said = std::mem::take(&mut self.held);
                if !said.trim().is_empty() {
                    self.line(Voice::Model, said.trim())?;
                }
                // A sub-agent's calls are `PARENT/ID`.
                let indent = if id.contains('/') { "  " } else { "" };
                let call = inert_line(&format!("{name} {title}"), TITLE_CHARS);
                self.line(Voice::Tool, &format!("{indent}• {call}"))
            }
            Event::ToolEnd { is_error: true, text, .. } => {
                let mut lines = text.lines().filter(|line| !line.trim().is_empty());
                let (first, last) = (lines.next(), lines.next_back());
                first.into_iter().chain(last).try_for_each(|line| {
                    self.line(Voice::Trouble, &format!("  {}", inert_line(line, TITLE_CHARS)))
                })
            }
            Event::ToolEnd { diff: Some(diff), .. } if self.streams => self.diff(diff, DIFF_LINES),
            Event::Todo { items } => {
                items.iter().try_for_each(|item| self.line(Voice::Aside, &format!("  {item}")))
            }
            Event::Approval { approval, .. } => self.approval(approval),
            Event::Mode { mode } => self.line(Voice::Aside, &format!("Mode: {}", mode.name())),
            Event::Compacting => self.line(Voice::Aside, "Compacting the conversation…"),
            Event::Compacted { before, after } => {
                self.line(Voice::Aside, &format!("Compacted from {before} to {after} tokens."))
            }
            Event::Notice { text } => self.line(Voice::Trouble, &format!("! {text}")),
            Event::Result(outcome) => self.outcome(outcome),
            _ => Ok(()),
        }
    }

    /// Writes text on a line of its own.
    pub fn line(&mut self, voice: Voice, text: &str) -> io::Result<()> {
        self.end_line()?;
        self.write(voice, &format!("{text}\n"))
    }

    /// Invites typing. The person's own Enter ends the line.
    pub fn invite(&mut self, text: &str) -> io::Result<()> {
        self.end_line()?;
        self.write(Voice::Person, text)?;
        self.mid_line = !io::stdin().is_terminal();
        Ok(())
    }

    fn approval(&mut self, approval: &Approval) -> io::Result<()> {
        self.line(Voice::Person, &approval.question)?;
        self.line(Voice::Model, &approval.subject)?;
        approval.diff.iter().try_for_each(|diff| self.diff(diff, usize::MAX))?;
        for reason in approval.reason.iter() {
            self.line(Voice::Aside, &format!("Reason: {}", inert_line(reason, 1000)))?;
        }
        let always = approval.always.iter().map(|what| format!(", [a]lways {what}"));
        self.invite(&format!(
            "[y]es{}, [n]o, or say what to do instead: ",
            always.collect::<String>()
        ))
    }

    fn diff(&mut self, diff: &Diff, most: usize) -> io::Result<()> {
        let mut lines = diff.unified.lines();
        for line in lines.by_ref().take(most) {
            let voice = match line.chars().next() {
                Some('+') => Voice::Added,
                Some('-') => Voice::Trouble,
                _ => Voice::Aside,
            };
            self.line(voice, &format!("  {line}"))?;
        }
        match lines.count() {
            0 => Ok(()),
            more => self.line(Voice::Aside, &format!("  … {more} more lines")),
        }
    }

    fn outcome(&mut self, outcome: &Outcome) -> io::Result<()> {
        self.held.clear();
        if outcome.status != Status::Done {
            self.line(Voice::Trouble, &outcome.text)?;
            if outcome.bill == Bill::default() {
                return Ok(());
            }
        }
        let changed = match outcome.changed.len() {
            0 => String::new(),
            1 => "1 file changed · ".to_owned(),
            files => format!("{files} files changed · "),
        };
        self.line(Voice::Aside, &format!("{changed}{} · session {}", outcome.bill, outcome.session))
    }

    fn end_line(&mut self) -> io::Result<()> {
        if self.mid_line { self.write(Voice::Model, "\n") } else { Ok(()) }
    }

    fn write(&mut self, voice: Voice, text: &str) -> io::Result<()> {
        let Some(last) = text.chars().next_back() else { return Ok(()) };
        self.mid_line = last != '\n';
        let text = inert(text);
        // The terminal's own palette suits its own background, light or dark.
        let code = match voice {
            Voice::Person => "1;34",
            Voice::Model => "39",
            Voice::Tool => "36",
            Voice::Added => "32",
            Voice::Trouble => "31",
            Voice::Aside => "2",
        };
        let text = if self.colour { format!("\x1b[{code}m{text}\x1b[0m").into() } else { text };
        self.out.write_all(text.as_bytes())?;
        self.out.flush()
    }
}
