//! What the agent tells the world. Every front end, and `--json`, consumes this one type.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trench_model::Usage;

use crate::{Approval, Bill, Mode};

/// Something that happened. Text in it comes from models, files and commands: show it as text.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Event {
    /// The agent took up a prompt.
    Prompt { text: String, session: String, model: String },
    /// A message sent during the work has reached the model, and can no longer be withdrawn.
    Steered { id: u64, text: String },
    /// More of the model's text.
    Text { text: String },
    /// More of the model's reasoning.
    Reasoning { text: String },
    /// A request failed. The text streamed since the last `Step` is void.
    Retry { attempt: u32, wait_ms: u64, reason: String },
    /// A reply is complete. It brings what it used, and how full the context now is.
    Step { usage: Usage, cost_usd: Option<f64>, context_tokens: u64, window: u64 },
    /// A call begins. `title` is its subject: a path, a pattern, a command.
    ToolStart { id: String, name: String, title: String, arguments: serde_json::Value },
    /// The latest lines of a running call. They replace the ones before.
    ToolProgress { id: String, text: String },
    /// A call ended. `text` is what the model is told.
    ToolEnd {
        id: String,
        name: String,
        is_error: bool,
        text: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        diff: Option<Diff>,
    },
    /// The whole to-do list, as it now stands.
    Todo { items: Vec<Todo> },
    /// The call `call_id` waits until `id` is given to [`Control::answer`](crate::Control::answer).
    Approval { id: u64, call_id: String, approval: Approval },
    /// The mode changed.
    Mode { mode: Mode },
    /// The conversation is being summarised.
    Compacting,
    /// The context shrank from `before` to `after` tokens.
    Compacted { before: u64, after: u64 },
    /// Something that the person should know.
    Notice { text: String },
    /// The prompt is over. Always its last event.
    Result(Outcome),
}

/// A change to one file, for the person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    /// The file.
    pub path: PathBuf,
    /// Hunks in unified format, each starting with its `@@` line.
    pub unified: String,
}

/// One item of the to-do list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "comments here would be sent with every request")]
#[schemars(description = "")]
pub struct Todo {
    #[serde(alias = "content")]
    pub text: String,
    pub status: TodoStatus,
}

/// How far a [`Todo`] has got.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "comments here would be sent with every request")]
#[schemars(description = "")]
pub enum TodoStatus {
    Pending,
    InProgress,
    #[serde(alias = "completed")]
    Done,
}

impl std::fmt::Display for Todo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mark = match self.status {
            TodoStatus::Pending => ' ',
            TodoStatus::InProgress => '>',
            TodoStatus::Done => 'x',
        };
        write!(f, "- [{mark}] {}", self.text)
    }
}

/// How a prompt ended.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// Whether the work was finished.
    pub status: Status,
    /// The final answer, or else why there is none.
    pub text: String,
    /// The session's id.
    pub session: String,
    /// What this prompt used.
    #[serde(flatten)]
    pub bill: Bill,
    /// The files that it changed.
    pub changed: Vec<PathBuf>,
}

/// Whether the work was finished.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The model gave its answer.
    Done,
    /// Something went wrong that the person must mend.
    Failed,
    /// A limit was reached, or the model went in circles.
    Limit,
    /// The person stopped it.
    Interrupted,
}
