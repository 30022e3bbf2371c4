//! Sending a small model back to work, since it stops before it is done.

use serde_json::json;
use trench_model::{Message, Reply};

use super::task::Task;
use crate::tools::SYNTAX_WARNING;
use crate::{Agent, Mode};

const MAX_NUDGES: usize = 3;
const FAILED: &str = "The last step failed, so the task is not done. Mend it now.";
const UNSEEN: &str = "First see why it fails: write \"Run:\" with the command that fails.";
const UNLABELLED: &str = "That code block did nothing. Write it again, after \"Run:\" if it is a \
    command, or after \"File:\" and the path if it is a file.";
const UNCHANGED: &str = "Nothing has been changed yet. Do it now: write \"File:\" with the path \
    and the whole new file, or \"Run:\" with a command.";
const UNCHECKED: &str = "Check that it works now: write \"Run:\" with the command that failed.";

impl Agent {
    /// Why the model should not stop at `answer`, after it has been `sent_back` so often.
    pub(crate) fn unfinished_task(&self, answer: &str, sent_back: usize) -> Option<&'static str> {
        // In the other modes, that nothing has changed may be the person's wish.
        if !self.uses_blocks || !matches!(self.mode(), Mode::Auto | Mode::Full) {
            return None;
        }
        let context = self.session.context();
        let task = Task::new(context.kept.words.last()?);
        if sent_back >= MAX_NUDGES || task.only_asks() {
            return None;
        }
        let last = match context.messages.iter().nth_back(1) {
            Some(Message::Tool(result)) => Some(result),
            _ => None,
        };
        let must_run = last.is_some() && task.is_about_a_failure() && !self.has_just_run();
        if last.is_some_and(|it| it.is_error || it.content.text.contains(SYNTAX_WARNING)) {
            Some(FAILED)
        } else if !self.changed.is_empty() {
            must_run.then_some(UNCHECKED)
        } else if must_run {
            Some(UNSEEN)
        } else {
            Some(if answer.contains("```") { UNLABELLED } else { UNCHANGED })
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
        self.earlier_replies().take(1).flat_map(Reply::calls).any(|it| it.name == "run_command")
    }

    /// Whether the model has just sent this very file, and so means it.
    pub(crate) fn insists_on(&self, path: &str, content: &str) -> bool {
        let same = json!({"path": path, "content": content}).to_string();
        self.earlier_replies().take(2).flat_map(Reply::calls).any(|call| call.arguments == same)
    }
}
