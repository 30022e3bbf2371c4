//! What the model sees. It is computed from the log, entry by entry, and by nothing else, so a
//! resumed session is the same as one that never stopped.

mod briefing;
mod cache;
mod size;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use briefing::{Briefing, cut_middle, transcribe};
use serde::{Deserialize, Serialize};
pub use size::Breakdown;
pub(crate) use size::tokens_of;
use trench_model::{Content, Message, Request, ToolCall, ToolSpec};

use crate::Todo;
use crate::session::{Entry, ModelChoice, Repair};

/// Marks a message as the agent's own, not the person's.
pub(crate) const NEWS: &str = "[Trench] ";

/// The part of every request that is frozen for the session.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub system: String,
    pub tools: Vec<ToolSpec>,
    /// The facts that `system` states, by key.
    pub facts: BTreeMap<String, String>,
}

/// What outlasts compaction as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Kept {
    /// The person's messages, in order.
    pub words: Vec<String>,
    /// The model's latest notes.
    pub notes: String,
    pub todo: Vec<Todo>,
    pub changed: BTreeSet<PathBuf>,
    /// Windows learned from overflows, by model.
    pub windows: BTreeMap<String, u64>,
    pub choice: Option<ModelChoice>,
}

#[derive(Default)]
pub(crate) struct Context {
    pub frame: Frame,
    pub messages: Vec<Message>,
    pub kept: Kept,
    /// The facts that the model knows, by key.
    pub told: BTreeMap<String, String>,
    /// See [`Call::view`](crate::Call::view).
    pub view: u64,
    pub cache: cache::Cache,
    size: size::Size,
}

impl Context {
    /// Takes in an entry that was logged `at` this many milliseconds since 1970.
    pub fn apply(&mut self, entry: Entry, at: u64) {
        match entry {
            Entry::Frame(frame) => self.set_frame(frame),
            Entry::Prompt(content) | Entry::Steer(content) => {
                self.kept.words.push(content.text.clone());
                self.push(Message::User(content));
            }
            Entry::News { key, text } => {
                self.push(Message::User(Content::from(format!("{NEWS}{text}"))));
                self.told.extend(key.map(|key| (key, text)));
            }
            Entry::Reply(reply) => {
                self.cache.observe(&reply, at);
                self.push(Message::Assistant(reply));
            }
            Entry::Result { result, changed, todo, .. } => {
                self.kept.changed.extend(changed);
                if let Some(todo) = todo {
                    self.kept.todo = todo;
                }
                self.push(Message::Tool(result));
            }
            Entry::Compaction { frame, content, kept } => {
                *self = Context { kept, ..Context::default() };
                self.set_frame(frame);
                self.push(Message::User(content));
            }
            Entry::Repair(repair) => self.repair(repair),
            Entry::Window { model, tokens } => drop(self.kept.windows.insert(model, tokens)),
            Entry::Choice(choice) => {
                if self.kept.choice.replace(choice).is_some() {
                    self.cache.break_for("the effort, the address or the way of calling changed");
                }
            }
            Entry::Rewind => self.cache.break_for("the conversation was rewound"),
        }
    }

    pub fn request<'a>(&'a self, session: &'a str, window: u64) -> Request<'a> {
        Request {
            system: &self.frame.system,
            tools: &self.frame.tools,
            messages: &self.messages,
            cache_key: session,
            // Many servers refuse a limit that overshoots the window, and the count is an estimate.
            room: (window.saturating_sub(self.tokens()) * 7 / 8).max(window / 16),
        }
    }

    /// The calls of the last reply that have no result: the agent died while it ran them.
    pub fn unanswered(&self) -> Vec<ToolCall> {
        let mut latest = self.messages.iter().rev().enumerate();
        match latest.find(|(_, message)| !matches!(message, Message::Tool(_))) {
            Some((answered, Message::Assistant(reply))) => {
                reply.calls().skip(answered).cloned().collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether any reply still has parts in its vendor's own form.
    pub fn has_reasoning(&self) -> bool {
        self.messages.iter().any(|message| {
            matches!(message, Message::Assistant(reply) if reply.parts.iter().any(|part| part.wire.is_some()))
        })
    }

    pub fn has_images(&self) -> bool {
        self.size.images > 0
    }

    fn set_frame(&mut self, frame: Frame) {
        self.told = frame.facts.clone();
        self.frame = frame;
        self.recount();
    }

    fn push(&mut self, message: Message) {
        self.size.add(&message);
        self.messages.push(message);
    }

    fn repair(&mut self, repair: Repair) {
        for message in &mut self.messages {
            let content = match message {
                Message::User(content) => content,
                Message::Tool(result) => &mut result.content,
                // Signatures cover all that came before them, so any repair voids them.
                Message::Assistant(reply) => {
                    reply.strip_reasoning();
                    continue;
                }
            };
            if repair == Repair::Images && !content.images.is_empty() {
                content.images.clear();
                content.text += "\n[Image removed: the provider rejected it.]";
            }
        }
        self.cache.break_for("the history was repaired");
        self.recount();
    }

    /// Follows a change that was not an append.
    fn recount(&mut self) {
        static VIEWS: AtomicU64 = AtomicU64::new(1);
        self.view = VIEWS.fetch_add(1, Ordering::Relaxed);
        self.size = size::Size::of(&self.frame, &self.messages);
    }
}
