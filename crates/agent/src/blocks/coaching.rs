//! Sending a small model back to work, since it stops before it is done.

use std::ffi::OsStr;
use std::path::Path;

use serde_json::json;
use trench_model::{Message, Reply};

use super::task::{self, Task};
use super::{parse, show};
use crate::context::NEWS;
use crate::tools::SYNTAX_WARNING;
use crate::{Agent, Mode};

const MAX_NUDGES: usize = 3;
const CHANGING_PROGRAMS: &str = "chmod cp find git ln mkdir mv rm sed touch";
const FAILED: &str = "The last step failed, so the task is not done. Mend it now.";
const UNSEEN: &str = "First see why it fails: write \"Run:\" with the command that fails.";
const UNCHANGED: &str = "Nothing has been changed yet. Do it now: write \"File:\" with the path \
    and the new content, or \"Run:\" with a command.";
const NOT_RUN: &str =
    "No command has been run yet. Do the rest of the task: write \"Run:\" with the command.";
const EITHER_LABEL: &str = "Write it again, after \"Run:\" if it is a command, or after \"File:\" \
    and the path if it is a file.";
const UNCHECKED: &str = "Check that it works now: write \"Run:\" with the command that failed.";

impl Agent {
    /// Why the model should not stop at `answer`, after it has been `sent_back` so often.
    pub(crate) fn unfinished_task(&self, answer: &str, sent_back: usize) -> Option<String> {
        // In the other modes, that nothing has changed may be the person's wish.
        if !self.uses_blocks || !matches!(self.mode(), Mode::Auto | Mode::Full) {
            return None;
        }
        let context = self.session.context();
        let prompt = context.kept.words.last()?;
        let task = Task::new(prompt);
        if sent_back >= MAX_NUDGES || task.only_asks() {
            return None;
        }
        let last = match context.messages.iter().nth_back(1) {
            Some(Message::Tool(result)) => Some(result),
            _ => None,
        };
        let must_run = last.is_some() && task.is_about_a_failure() && !self.has_just_run();
        let has_failed =
            last.is_some_and(|it| it.is_error || it.content.text.contains(SYNTAX_WARNING));
        if let Some(block) =
            parse::first_block(answer).filter(|_| has_failed || self.changed.is_empty())
        {
            return Some(format!(
                "That code block did nothing. {}",
                self.how_to_label(&block, prompt)
            ));
        }
        let nudge = match (self.changed.is_empty(), must_run) {
            _ if has_failed => FAILED,
            (true, true) => UNSEEN,
            (true, false) => UNCHANGED,
            (false, true) => UNCHECKED,
            (false, false) if sent_back == 0 && task.takes_a_command() && !self.has_run() => {
                NOT_RUN
            }
            (false, false) => return None,
        };
        Some(nudge.to_owned())
    }

    /// What to write so that `block` takes effect. A small model copies better than it obeys.
    fn how_to_label(&self, block: &str, prompt: &str) -> String {
        let first = block.lines().find(|line| !line.starts_with('#')).unwrap_or_default();
        if first.split(' ').next().is_some_and(|program| task::is_in(CHANGING_PROGRAMS, program)) {
            return format!("To run it, write:\n\n{}", show::run(block));
        }
        let is_to_be_made = |name: &&str| {
            let ending = Path::new(name).extension().and_then(OsStr::to_str).unwrap_or_default();
            let is_ending =
                (1..=4).contains(&ending.len()) && ending.chars().all(char::is_alphabetic);
            is_ending && !self.route.project.cwd.join(name).exists()
        };
        let new = || task::paths_in(prompt).find(is_to_be_made).map(str::to_owned);
        match show::file_like(block, &self.session.context().messages).or_else(new) {
            Some(path) => format!("Write it again, with the line \"File: {path}\" before it."),
            None => EITHER_LABEL.to_owned(),
        }
    }

    /// The model's replies, the latest first, but for the one in hand.
    fn earlier_replies(&self) -> impl Iterator<Item = &Reply> {
        let replies = self.session.context().messages.iter().rev().filter_map(|it| match it {
            Message::Assistant(reply) => Some(reply),
            _ => None,
        });
        replies.skip(1)
    }

    fn has_just_run(&self) -> bool {
        self.earlier_replies().take(1).any(runs_a_command)
    }

    /// Whether the model has run any command since the person last spoke.
    fn has_run(&self) -> bool {
        let is_persons =
            |it: &&Message| matches!(it, Message::User(it) if !it.text.starts_with(NEWS));
        self.session
            .context()
            .messages
            .iter()
            .rev()
            .take_while(|it| !is_persons(it))
            .any(|it| matches!(it, Message::Assistant(reply) if runs_a_command(reply)))
    }

    /// Whether the model has just sent this very file, and so means it.
    pub(crate) fn insists_on(&self, path: &str, content: &str) -> bool {
        let same = json!({"path": path, "content": content}).to_string();
        self.earlier_replies().take(2).flat_map(Reply::calls).any(|call| call.arguments == same)
    }
}

fn runs_a_command(reply: &Reply) -> bool {
    reply.calls().any(|call| call.name == "run_command")
}
