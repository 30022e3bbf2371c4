//! The conversation as it is shown: events come in, and finished lines go out, each once.
//!
//! Nothing that has been printed is kept, so memory stays flat however long a session runs.

mod call;
mod folds;

use std::time::Instant;

use call::{Call, Ending, Shown};
use folds::{Fold, Folds, thought};
use trench_agent::{Event, Todo};

use super::markdown::Markdown;
use super::text::style::{BOLD, CYAN, DIM, MAGENTA, PLAIN, RED};
use super::text::{Line, amounts, keep_last, message, paragraph, tail};
use super::widgets::{folded, todo};

const THOUGHT_ROWS: usize = 3;
const PROMPT_ROWS: usize = 12;
const TODO_ROWS: usize = 6;

/// What was printed last, where that matters to what follows.
#[derive(Default, PartialEq)]
enum Last {
    #[default]
    Block,
    /// A call with nothing to show. Those stand close together.
    BriefCall,
    /// The question about this call, which need not be named again.
    Question(String),
}

#[derive(Default)]
pub struct Transcript {
    pub width: usize,
    finished: Vec<Line>,
    last: Last,
    /// Whether the model is at work, and not some command of the person's.
    is_prompted: bool,
    reply: Option<Markdown>,
    /// The model's latest text, as it wrote it.
    pub answer: String,
    reasoning: String,
    calls: Vec<Call>,
    /// The to-do list, if this prompt has changed it.
    todo: Vec<Todo>,
    folds: Folds,
}

impl Transcript {
    pub fn show(&mut self, event: Event) {
        match event {
            Event::Prompt { text, .. } | Event::Steered { text, .. } => self.prompt(&text),
            Event::Text { text } => self.text(&text),
            Event::Reasoning { text } => self.reasoning += &text,
            Event::Step { .. } => self.end_reply(),
            Event::Retry { attempt, wait_ms, reason } => {
                let void = if self.reply.is_some() { " The reply above is void." } else { "" };
                let (reason, wait) = (reason.trim_end_matches('.'), wait_ms.div_ceil(1000));
                self.end_reply();
                self.warn(&format!("{reason}.{void} Retry {attempt} in {wait}s."));
            }
            Event::ToolStart { id, name, title, .. } => self.calls.push(Call::new(id, name, title)),
            Event::ToolProgress { id, text } => {
                if let Some(call) = self.call(&id) {
                    call.tail = text;
                }
            }
            Event::ToolEnd { id, is_error, text, diff, .. } => {
                self.end_call(&id, Ending { is_error, text, diff });
            }
            Event::Todo { items } => self.todo = items,
            Event::Compacted { before, after } => {
                let [before, after] = [before, after].map(amounts::tokens);
                self.note(&format!("Compacted the conversation from {before} to {after} tokens."));
            }
            Event::Notice { text } => self.warn(&text),
            _ => {}
        }
    }

    /// Prints what is still open at the end of a prompt.
    pub fn settle(&mut self) {
        self.end_reply();
        self.calls.clear();
        self.is_prompted = false;
        let list = todo::render(&std::mem::take(&mut self.todo), usize::MAX, self.width);
        self.print(list);
    }

    /// Prints lines as a block of their own.
    pub fn print(&mut self, lines: Vec<Line>) {
        if !lines.is_empty() {
            self.last = Last::Block;
            self.finished.push(Line::default());
            self.finished.extend(lines);
        }
    }

    /// Prints a line directly under the last block.
    pub fn append(&mut self, line: Line) {
        self.finished.push(line);
    }

    pub fn note(&mut self, text: &str) {
        self.print(message(&Line::new(DIM, "· "), PLAIN, text, self.width));
    }

    pub fn warn(&mut self, text: &str) {
        self.print(message(&Line::new(BOLD | MAGENTA, "! "), PLAIN, text, self.width));
    }

    pub fn fail(&mut self, text: &str) {
        self.print(message(&Line::new(RED, "■ "), RED, text, self.width));
    }

    /// Prints the latest output in full. Each time, it goes one further back.
    pub fn unfold(&mut self) {
        match self.folds.open(self.width) {
            Some(lines) => self.print(lines),
            None => self.note("There is no more output to show."),
        }
    }

    /// Prints what a call asks leave for.
    pub fn ask(&mut self, call_id: &str, subject: Vec<Line>) {
        self.print(subject);
        self.last = Last::Question(call_id.to_owned());
        if let Some(call) = self.call(call_id) {
            call.is_reviewed = true;
        }
    }

    /// Starts a call's clock again, since the wait for an answer is none of its time.
    pub fn answered(&mut self, call_id: &str) {
        if let Some(call) = self.call(call_id) {
            call.since = Instant::now();
        }
    }

    pub fn take_finished(&mut self) -> Vec<Line> {
        std::mem::take(&mut self.finished)
    }

    /// What is under way, as it would follow the finished lines.
    pub fn unfinished(&self) -> Vec<Line> {
        let width = self.width;
        let reply = self.reply.iter().flat_map(|reply| reply.preview(width));
        let mut rows: Vec<_> = reply.flat_map(|line| line.chop(width)).collect();
        let reasoning = keep_last(thought(tail(&self.reasoning, 2048), width), THOUGHT_ROWS);
        let calls =
            self.calls.iter().filter(|call| !call.is_silent() && self.parent(call).is_none());
        let calls = calls.flat_map(|call| call.running(width)).collect();
        for block in [reasoning, calls, todo::render(&self.todo, TODO_ROWS, width)] {
            rows.extend((!block.is_empty()).then(Line::default));
            rows.extend(block);
        }
        rows
    }

    /// What the agent is doing, in a word.
    pub fn activity(&self) -> &'static str {
        match &self.reply {
            _ if !self.calls.is_empty() || !self.is_prompted => "Working",
            Some(_) => "Writing",
            None => "Thinking",
        }
    }

    fn prompt(&mut self, text: &str) {
        self.end_reply();
        self.is_prompted = true;
        let mut rows = paragraph(&Line::new(BOLD | CYAN, "› "), BOLD, text.trim(), self.width);
        if let more @ 2.. = rows.len().saturating_sub(PROMPT_ROWS) {
            rows.truncate(PROMPT_ROWS);
            rows.push(Line::new(DIM, format!("  … {more} more lines")));
        }
        self.print(rows);
    }

    fn text(&mut self, text: &str) {
        if self.reply.is_none() {
            if text.trim().is_empty() {
                return;
            }
            self.end_reply();
            self.answer.clear();
            self.last = Last::Block;
            self.finished.push(Line::default());
        }
        self.answer += text;
        self.reply.get_or_insert_default().push(text, self.width, &mut self.finished);
    }

    fn end_reply(&mut self) {
        if let Some(reply) = self.reply.take() {
            reply.finish(self.width, &mut self.finished);
        }
        let reasoning = std::mem::take(&mut self.reasoning);
        let mut rows = thought(&reasoning, self.width);
        if let more @ 2.. = rows.len().saturating_sub(THOUGHT_ROWS) {
            rows.truncate(THOUGHT_ROWS);
            rows.push(folded(more));
            self.folds.keep(Fold::Thought(reasoning));
        }
        self.print(rows);
    }

    fn call(&mut self, id: &str) -> Option<&mut Call> {
        self.calls.iter_mut().find(|call| call.id == id)
    }

    /// The call whose sub-agent made `call`.
    fn parent(&self, call: &Call) -> Option<usize> {
        let (parent, _) = call.id.split_once('/')?;
        self.calls.iter().position(|call| call.id == parent)
    }

    fn end_call(&mut self, id: &str, ending: Ending) {
        let Some(index) = self.calls.iter().position(|call| call.id == id) else { return };
        let call = self.calls.remove(index);
        if call.is_silent() && !ending.is_error {
            return;
        }
        // What a sub-agent reads passes by under its task. Only what it changes stays.
        if let Some(parent) = self.parent(&call).filter(|_| ending.diff.is_none()) {
            let recent = tail(&self.calls[parent].tail, 2048);
            self.calls[parent].tail = format!("{recent}{}\n", call.heading());
            return;
        }
        let Shown { heading, body } = call.ended(&ending, self.width);
        let is_brief = !call.is_command() && (body.is_empty() || ending.is_error);
        match std::mem::take(&mut self.last) {
            Last::Question(asked) if asked == id => self.finished.extend(body),
            last => {
                self.finished.extend((last != Last::BriefCall || !is_brief).then(Line::default));
                self.finished.extend(heading.into_iter().chain(body));
                self.last = if is_brief { Last::BriefCall } else { Last::Block };
            }
        }
        self.folds.keep(Fold::Call(call, ending));
    }
}
