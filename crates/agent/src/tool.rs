//! What a tool is: a typed input, a description and a function.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use trench_model::Content;

use crate::{Call, Diff, Todo};

/// Something that the model can call.
pub trait Tool: Send + Sync + 'static {
    /// The arguments. Their schema is derived, and their doc comments are sent to the model.
    type Input: DeserializeOwned + JsonSchema + Send + 'static;

    /// What the model calls it.
    const NAME: &'static str;
    /// When and how to use it. Every request pays for these words.
    const DESCRIPTION: &'static str;
    /// What a call may do.
    const EFFECT: Effect = Effect::Unknown;

    /// The subject of a call, for the person: a path, a pattern, a command.
    fn title(&self, _input: &Self::Input) -> String {
        String::new()
    }

    /// Does the work. An error is a result like any other: the model reads it and goes on.
    fn run(
        &self,
        input: Self::Input,
        call: &Call<'_>,
    ) -> impl Future<Output = Result<Output, ToolError>> + Send;
}

/// What a tool may do, which decides how its calls are scheduled and approved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Changes nothing, so neighbouring calls run concurrently.
    Reads,
    /// Changes a file, after [`Call::permit`]. If it fails, the rest of its batch is skipped.
    Edits,
    /// May change anything, after [`Call::permit`].
    Runs,
    /// Makes no promise, so each call needs approval in `plan` and `ask`.
    Unknown,
}

/// What a call produced.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// What the model is told.
    pub content: Content,
    /// Whether the call failed.
    pub is_error: bool,
    /// What the person is shown of an edit.
    pub diff: Option<Diff>,
    /// The files that it changed. Their names outlast compaction.
    pub changed: Vec<PathBuf>,
    /// The new to-do list, which outlasts compaction.
    pub todo: Option<Vec<Todo>>,
    /// The call only waited, so repeating it is not going in circles.
    pub waited: bool,
}

impl Output {
    /// A result that is only text.
    pub fn text(text: impl Into<String>) -> Self {
        Output { content: Content::from(text), ..Output::default() }
    }

    /// A failure, with what happened and what to do next.
    pub fn error(text: impl Into<String>) -> Self {
        Output { is_error: true, ..Output::text(text) }
    }
}

/// Why a call failed, in words for the model. `?` makes one from anything that can be displayed.
#[derive(Debug)]
pub struct ToolError(pub String);

impl<E: std::fmt::Display> From<E> for ToolError {
    fn from(error: E) -> Self {
        ToolError(error.to_string())
    }
}
