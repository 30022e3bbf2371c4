//! The log's format, described in `docs/sessions.md`. Logs of every release must keep opening,
//! so a change here adds an optional field, or else raises [`VERSION`].

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use trench_model::{Content, Reply, ToolResult};

use crate::context::{Frame, Kept};
use crate::{Bill, Diff, Todo};

pub(super) const VERSION: u32 = 1;

/// The first line. It is short, so that listing sessions reads next to nothing.
#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub trench_session: u32,
    pub project: String,
    pub title: String,
}

/// Every other line: one node of the tree.
#[derive(Serialize, Deserialize)]
pub(super) struct Record<E = Entry> {
    pub id: u64,
    /// Zero at the root.
    pub parent: u64,
    /// Milliseconds since 1970.
    pub at: u64,
    /// The session's total so far, where it may have changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bill: Option<Bill>,
    /// Absent when it is large, and so kept in a file of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<E>,
}

/// Something that happened to the conversation.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    Frame(Frame),
    Prompt(Content),
    /// What the person added during the work.
    Steer(Content),
    News {
        /// Present for a [`Fact`](crate::Fact).
        #[serde(skip_serializing_if = "Option::is_none")]
        key: Option<String>,
        text: String,
    },
    Reply(Reply),
    Result {
        result: ToolResult,
        title: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        diff: Option<Diff>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        changed: Vec<PathBuf>,
        #[serde(skip_serializing_if = "Option::is_none")]
        todo: Option<Vec<Todo>>,
    },
    /// Holds all that is needed to go on, so that resuming reads no further back.
    Compaction {
        frame: Frame,
        content: Content,
        kept: Kept,
    },
    Repair(Repair),
    Window {
        model: String,
        tokens: u64,
    },
    Choice(ModelChoice),
    /// Starts a branch: its parent is not the record before it.
    Rewind,
}

/// How a session reaches its model. Resuming with the same keeps the prompt cache.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelChoice {
    /// `PROVIDER/ID`.
    pub model: String,
    /// Set where it is not the provider's own.
    pub base_url: Option<String>,
    /// How hard the model should think.
    pub effort: Option<String>,
    /// How the model calls tools, where the person chose.
    pub tool_calls: Option<trench_model::ToolCalls>,
}

/// What to leave out of everything before.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Repair {
    Reasoning,
    Images,
}

impl Entry {
    pub(super) fn has_images(&self) -> bool {
        match self {
            Entry::Prompt(content) | Entry::Steer(content) | Entry::Compaction { content, .. } => {
                !content.images.is_empty()
            }
            Entry::Result { result, .. } => !result.content.images.is_empty(),
            _ => false,
        }
    }
}

/// Milliseconds since 1970.
pub(crate) fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}
