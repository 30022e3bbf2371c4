//! The conversation, in a form that belongs to no vendor.
//!
//! These types are also what the session log stores, so their serialised form is a file format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// One entry of a conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// What the person said, or news from the agent.
    User(Content),
    /// What the model said.
    Assistant(Reply),
    /// What came of one tool call.
    Tool(ToolResult),
}

/// Text, followed by any images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// May be empty.
    pub text: String,
    /// Already resized: resizing later would edit the prefix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl<T: Into<String>> From<T> for Content {
    fn from(text: T) -> Self {
        Content { text: text.into(), images: Vec::new() }
    }
}

/// An image, ready to send.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file's bytes in base64.
    pub data: Arc<str>,
}

/// One finished reply of a model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    /// `PROVIDER/ID`. Wire data is replayed only to the model that wrote it.
    pub model: String,
    /// In the order received.
    pub parts: Vec<Part>,
    /// Why the reply ended.
    pub stop: Stop,
    /// What the request used.
    #[serde(default)]
    pub usage: Usage,
}

impl Reply {
    /// The visible text.
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match &part.kind {
            PartKind::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// The tool calls, in order.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match &part.kind {
            PartKind::Call(call) => Some(call),
            _ => None,
        })
    }

    /// Leaves out the reasoning, and the vendor's ids and signatures that refer to it.
    pub fn strip_reasoning(&mut self) {
        self.parts.retain(|part| matches!(part.kind, PartKind::Text(_) | PartKind::Call(_)));
        self.parts.iter_mut().for_each(|part| part.wire = None);
    }
}

/// One block of a reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    /// What the block means.
    pub kind: PartKind,
    /// What the vendor needs back to recognise the block: signatures, ids and unknown fields.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wire: Option<Box<RawValue>>,
}

impl From<PartKind> for Part {
    fn from(kind: PartKind) -> Self {
        Part { kind, wire: None }
    }
}

/// The meaning of a [`Part`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    /// Text for the person.
    Text(String),
    /// Reasoning or its summary; empty where the vendor hides it.
    Reasoning(String),
    /// A request to run a tool.
    Call(ToolCall),
    /// A block that only its vendor understands.
    Other,
}

/// A request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Pairs the call with its result.
    pub id: String,
    /// The tool's name, which may be unknown.
    pub name: String,
    /// The text that the model wrote, which may not be valid JSON.
    pub arguments: String,
}

impl ToolCall {
    /// A call with an id of its own.
    pub fn new(name: impl Into<String>, arguments: impl ToString) -> ToolCall {
        ToolCall {
            id: crate::wire::fresh_id(),
            name: name.into(),
            arguments: arguments.to_string(),
        }
    }
}

/// What came of a [`ToolCall`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    /// The id of the call, in the latest reply before this result.
    pub call_id: String,
    /// What the model is told.
    pub content: Content,
    /// Whether the call failed or was refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}

/// Why a reply ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// The reply is whole. Its calls, if any, may run.
    #[default]
    Done,
    /// It ran out of output tokens. None of its calls may run.
    Length,
    /// The server paused it, and goes on when it is sent back unchanged.
    Paused,
    /// The vendor refused, for this reason. None of its calls may run.
    Refused(String),
    /// The person cut it short. It holds only the text shown so far.
    Interrupted,
}

/// Token counts. The four do not overlap, whatever the vendor's own way of counting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Input that was neither read from the cache nor written to it.
    pub input_tokens: u64,
    /// Input read from the cache.
    pub cache_read_tokens: u64,
    /// Input written to the cache.
    pub cache_write_tokens: u64,
    /// Output, reasoning included.
    pub output_tokens: u64,
}

impl Usage {
    /// All input, cached or not.
    pub fn prompt_tokens(&self) -> u64 {
        self.input_tokens + self.cache_read_tokens + self.cache_write_tokens
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Usage) {
        self.input_tokens += other.input_tokens;
        self.cache_read_tokens += other.cache_read_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.output_tokens += other.output_tokens;
    }
}

/// A tool as the model sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolSpec {
    /// At most 64 letters, digits, `_` and `-`.
    pub name: String,
    /// When and how to use it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Box<RawValue>,
}
