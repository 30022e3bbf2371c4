//! The help that a small model needs: it acts before it looks, and stops before it is done.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Value, json};
use trench_model::{Message, Reply, ToolCall};

use super::show;
use crate::tools::{SYNTAX_WARNING, UNCHANGED};
use crate::{Agent, Mode};

/// A project within these limits is shown whole.
const TINY_FILES: usize = 12;
const TINY_BYTES: u64 = 3_000;
const MAX_NAMED_FILES: usize = 4;
/// How a request for an answer, and no change, begins.
const ASKING: &str = "what which who where when why how is are does do can tell explain describe \
    show list count find summarise summarize review read run hi hello thanks";
const CHANGING: &str =
    "fix add change rename create implement make remove update write delete move replace";
/// What a task about a failing command says.
const FAILING: [&str; 4] = ["fail", "crash", "an error", "compile"];
const MAX_NUDGES: usize = 2;

impl Agent {
    /// Shows the model the files that `prompt` names, or all of a tiny project.
    pub(crate) async fn read_ahead(&mut self, prompt: &str) {
        let Some(listing) = self.look("list_files", json!({})).await else { return };
        let cwd = &self.route.project.cwd;
        let size = |name: &&str| Some(cwd.join(name).metadata().ok()?).filter(|it| it.is_file());
        let is_open = |name: &&str| !self.route.secrets.is_secret(&cwd.join(name));
        let mut files: Vec<_> = listing.lines().filter(|it| size(it).is_some()).collect();
        let bytes: u64 = files.iter().filter_map(size).map(|it| it.len()).sum();
        if files.len() > TINY_FILES || bytes > TINY_BYTES {
            let words = prompt.split(|c: char| c.is_whitespace() || "`'\"(),:;?!".contains(c));
            let words: Vec<_> = words.map(|word| word.trim_end_matches('.')).collect();
            let is_named = |name: &Path, word: &&str| !word.is_empty() && name.ends_with(word);
            files.retain(|name| words.iter().any(|word| is_named(name.as_ref(), word)));
            // The listing of a large project is not whole.
            let paths = words.iter().map(|word| word.trim_start_matches("./"));
            let is_inside = |path: &&str| !path.starts_with('/') && !path.contains("..");
            files.extend(paths.filter(is_inside).filter(|it| size(it).is_some()));
            files.sort_unstable();
            files.dedup();
            files.truncate(MAX_NAMED_FILES);
        }
        files.retain(is_open);
        for path in files {
            let text = self.look("read_file", json!({"path": path})).await;
            if let Some(text) = text.filter(|text| !text.starts_with(UNCHANGED)) {
                self.tell(&show::file(path, &text));
            }
        }
    }

    /// Makes a call on the model's behalf. It takes the route, so hooks and masks apply.
    async fn look(&self, tool: &str, arguments: Value) -> Option<String> {
        let (_, output) = self.route.run(self, &ToolCall::new(tool, &arguments)).await;
        (!output.is_error && output.content.images.is_empty()).then_some(output.content.text)
    }

    /// Why the model should not stop yet, after it has been `sent_back` so often.
    pub(crate) fn unfinished_task(&self, sent_back: usize) -> Option<&'static str> {
        // In the other modes, that nothing has changed may be the person's wish.
        if !self.uses_blocks || !matches!(self.mode(), Mode::Auto | Mode::Full) {
            return None;
        }
        let context = self.session.context();
        let task = context.kept.words.last()?.to_lowercase();
        if sent_back >= MAX_NUDGES || only_asks(&task) {
            return None;
        }
        match context.messages.iter().nth_back(1) {
            Some(Message::Tool(last))
                if last.is_error || last.content.text.contains(SYNTAX_WARNING) =>
            {
                Some("The last step failed, so the task is not done. Mend it now.")
            }
            _ if self.changed.is_empty() => Some(
                "Nothing has been changed yet. Do it now: write \"File:\" with the path and the \
                 whole new file, or \"Run:\" with a command.",
            ),
            Some(Message::Tool(_))
                if FAILING.iter().any(|word| task.contains(word)) && !self.has_just_run() =>
            {
                Some("Check that it works now: write \"Run:\" with the command that failed.")
            }
            _ => None,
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

/// Whether a lower-case prompt wants an answer and no change. A wrong guess costs a nudge, or withholds one.
fn only_asks(prompt: &str) -> bool {
    let mut words = prompt.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let is_in = |list: &str, word| list.split_whitespace().any(|it| it == word);
    let asks = prompt.contains('?') || words.clone().next().is_some_and(|it| is_in(ASKING, it));
    asks && !words.any(|word| is_in(CHANGING, word))
}

/// Whether `new` looks like one part of the file `old`, sent in place of the whole.
pub(crate) fn leaves_out_lines(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|text| {
        text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<HashSet<_>>()
    });
    old.len() >= new.len() + 2 || (old.len() >= 3 && old.is_disjoint(&new))
}
