//! The wire formats: each reads and checks a request, and writes a reply as events.

mod chat;
mod messages;
mod responses;
mod text;

use serde_json::{Value, json};
pub(crate) use text::write_calls_as_text;

use crate::http::Incoming;
use crate::request::{Parsed, Request, digest, is_identifier};
use crate::turn::{Block, Finish, Usage};

/// A way for Trench to talk to the server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    /// Anthropic Messages.
    Messages,
    /// OpenAI Responses.
    Responses,
    /// Chat Completions.
    Chat,
    /// Chat Completions, with tool calls written as text.
    Text,
}

impl Wire {
    /// For running one scenario on each.
    pub const ALL: [Wire; 4] = [Wire::Messages, Wire::Responses, Wire::Chat, Wire::Text];

    /// The `PROVIDER/ID` that tests use. The first two have prices.
    pub fn model(self) -> &'static str {
        match self {
            Wire::Messages => "anthropic/claude-opus-5-6",
            Wire::Responses => "openai/gpt-6.2-sol",
            Wire::Chat | Wire::Text => "compatible/scripted",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Messages,
    Responses,
    Chat,
}

/// A reply to write.
pub(crate) struct Answer<'a> {
    pub request: &'a Request,
    pub blocks: &'a [Block],
    pub finish: Finish,
    pub usage: Usage,
}

impl Answer<'_> {
    fn has_calls(&self) -> bool {
        self.blocks.iter().any(|block| matches!(block, Block::Call { .. }))
    }

    fn sign(&self, reasoning: &str) -> String {
        signature(reasoning, &self.request.parsed().units)
    }
}

/// A reply's events: those that carry its content, and those that end it.
#[derive(Default)]
pub(crate) struct Events {
    pub content: Vec<String>,
    pub ending: Vec<String>,
}

impl Format {
    pub fn at(path: &str) -> Option<Format> {
        match path.rsplit('/').next()? {
            "messages" => Some(Format::Messages),
            "responses" => Some(Format::Responses),
            "completions" => Some(Format::Chat),
            _ => None,
        }
    }

    pub fn parse(self, incoming: &Incoming) -> Parsed {
        let body: Value = serde_json::from_str(&incoming.body).unwrap_or_default();
        let mut parsed = Parsed { model: string(&body["model"]).into(), ..Parsed::default() };
        parsed.require(!parsed.model.is_empty(), "the body is no JSON object with a model");
        parsed.unit("model", &body["model"]);
        for tool in list(&body["tools"]) {
            let name = tool.get("function").unwrap_or(tool).get("name").unwrap_or(&tool["type"]);
            parsed.require(is_identifier(string(name)), format!("invalid tool name: {name}"));
            parsed.tools.push(string(name).into());
            parsed.unit("tool", tool);
        }
        match self {
            Format::Messages => messages::parse(&body, &mut parsed),
            Format::Responses => responses::parse(&body, &mut parsed),
            Format::Chat => chat::parse(&body, &mut parsed),
        }
        parsed.require(!parsed.items.is_empty(), "at least one message is required");
        parsed.check_pairing();
        text::read_calls_from_text(&mut parsed);
        parsed
    }

    pub fn events(self, answer: &Answer) -> Events {
        match self {
            Format::Messages => messages::events(answer),
            Format::Responses => responses::events(answer),
            Format::Chat => chat::events(answer),
        }
    }

    pub fn error(self, code: &str, message: &str) -> Value {
        match self {
            Format::Messages => {
                json!({"type": "error", "error": {"type": code, "message": message}})
            }
            _ => json!({"error": {"message": message, "type": code, "code": code}}),
        }
    }

    pub fn overflow(self, tokens: u64, window: u64) -> Value {
        let message = match self {
            Format::Messages => {
                let message = format!("prompt is too long: {tokens} tokens > {window} maximum");
                return self.error("invalid_request_error", &message);
            }
            Format::Responses => "Your input exceeds the context window of this model.".into(),
            Format::Chat => format!(
                "This model's maximum context length is {window} tokens. You sent {tokens} tokens."
            ),
        };
        self.error("context_length_exceeded", &message)
    }

    pub fn overload_event(self) -> String {
        match self {
            Format::Messages => event(self.error("overloaded_error", "Overloaded")),
            Format::Responses => event(json!({"type": "response.failed", "response":
                {"status": "failed", "error": {"code": "server_error", "message": "Overloaded"}}})),
            Format::Chat => event(json!({"error": {"code": 502, "message": "Overloaded"}})),
        }
    }

    pub fn ping_event(self) -> String {
        match self {
            Format::Messages => event(json!({"type": "ping"})),
            _ => ": still here\n\n".into(),
        }
    }
}

/// Covers the reasoning and, in its second half, everything that came before the reply.
fn signature(reasoning: &str, prefix: &[String]) -> String {
    digest(reasoning) + &digest(prefix)
}

fn event(data: Value) -> String {
    match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    }
}

/// Cuts text into deltas, small enough to part a tag and few enough to be quick.
fn pieces(text: &str) -> Vec<String> {
    let chars: Vec<char> = text.chars().collect();
    chars.chunks((chars.len() / 64).max(8)).map(String::from_iter).collect()
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Content as a list of blocks, where a bare string stands for one block of text.
fn blocks(content: &Value) -> Vec<Value> {
    match content {
        Value::String(text) => vec![json!({"type": "text", "text": text})],
        other => list(other).to_vec(),
    }
}

/// The text of all the blocks of `content`.
fn text_of(content: &Value) -> String {
    let blocks = blocks(content);
    blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}
