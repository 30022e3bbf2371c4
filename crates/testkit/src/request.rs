//! A request as the server understood it, in terms that belong to no wire format.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

use serde_json::Value;

use crate::http::Incoming;
use crate::wire::Format;

/// One request for a reply.
#[derive(Debug)]
pub struct Request {
    /// How many requests came before it.
    pub index: usize,
    pub(crate) incoming: Incoming,
    pub(crate) format: Format,
    /// Parsed on demand, so that a benchmark need not pay for it.
    pub(crate) parsed: OnceLock<Parsed>,
}

/// One block of a request's history.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// Text from the person or the agent.
    User(String),
    /// An image: its base64, or its data URL.
    Image(String),
    /// Text from the model.
    Assistant(String),
    /// Replayed reasoning.
    Reasoning(String),
    /// A tool call.
    Call {
        /// Empty in the text protocol.
        id: String,
        /// The tool.
        name: String,
        /// Always an object.
        arguments: Value,
    },
    /// What came of a call.
    Result(ToolResult),
}

/// What the model was told of a call.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    /// Empty in the text protocol.
    pub id: String,
    /// Without the `Error: ` that marks a failure where a format has no flag for it.
    pub text: String,
    /// Whether the call failed.
    pub is_error: bool,
}

impl ToolResult {
    pub(crate) fn from_marked(id: &str, text: &str) -> Item {
        let failure = text.strip_prefix("Error: ");
        let text = failure.unwrap_or(text).to_owned();
        Item::Result(ToolResult { id: id.into(), text, is_error: failure.is_some() })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Parsed {
    pub model: String,
    pub system: String,
    pub tools: Vec<String>,
    pub items: Vec<Item>,
    /// Everything that a cache or a signature covers, block by block, less the cache markers.
    pub units: Vec<String>,
    /// The first thing that the real service would refuse.
    pub refusal: Option<String>,
}

impl Parsed {
    pub fn require(&mut self, holds: bool, otherwise: impl Into<String>) {
        if !holds {
            self.refusal.get_or_insert_with(|| otherwise.into());
        }
    }

    pub fn unit(&mut self, role: &str, block: &Value) {
        let mut block = block.clone();
        if let Some(fields) = block.as_object_mut() {
            fields.shift_remove("cache_control");
        }
        self.units.push(match block {
            Value::String(text) => format!("{role} {text}"),
            other => format!("{role} {other}"),
        });
    }

    pub fn call(&mut self, id: &str, name: &str, arguments: Value) {
        let is_call = |item: &Item| matches!(item, Item::Call { id: other, .. } if other == id);
        self.require(!id.is_empty(), "a tool call has no id");
        self.require(
            !self.items.iter().any(is_call),
            format!("tool call ids must be unique: {id}"),
        );
        self.require(is_identifier(name), format!("a tool call has an invalid name: {name}"));
        self.require(arguments.is_object(), format!("the arguments of {id} are no JSON object"));
        self.items.push(Item::Call { id: id.into(), name: name.into(), arguments });
    }

    /// Every call is answered, once, before anything else is said.
    pub fn check_pairing(&mut self) {
        let mut open: Vec<&str> = Vec::new();
        let mut answering = false;
        let mut stray = None;
        for item in &self.items {
            match item {
                Item::Result(result) => match open.iter().position(|id| *id == result.id) {
                    Some(at) => {
                        open.remove(at);
                        answering = !open.is_empty();
                    }
                    None => stray = Some(result.id.clone()),
                },
                Item::Image(_) => {}
                Item::User(_) if !open.is_empty() => break,
                _ if answering => break,
                Item::Call { id, .. } => open.push(id),
                _ => {}
            }
        }
        let unanswered = open.join(", ");
        self.require(stray.is_none(), format!("a tool result answers no call: {stray:?}"));
        self.require(unanswered.is_empty(), format!("tool calls have no result: {unanswered}"));
    }

    /// An estimate for the first `units` blocks, at four bytes a token.
    pub fn tokens(&self, units: usize) -> u64 {
        let is_image = |unit: &str| unit.contains(r#""base64""#) || unit.contains(";base64,");
        let cap = |unit: &String| if is_image(unit) { 4000 } else { usize::MAX };
        self.units[..units].iter().map(|unit| unit.len().min(cap(unit)) as u64).sum::<u64>() / 4
    }
}

pub(crate) fn is_identifier(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    (1..=64).contains(&text.len()) && text.chars().all(allowed)
}

pub(crate) fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

impl Request {
    pub(crate) fn parsed(&self) -> &Parsed {
        self.parsed.get_or_init(|| self.format.parse(&self.incoming))
    }

    /// The path, such as `/v1/messages`.
    pub fn path(&self) -> &str {
        &self.incoming.path
    }

    /// A header, by its lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.incoming.header(name)
    }

    /// The body as it was sent.
    pub fn body(&self) -> &str {
        &self.incoming.body
    }

    /// The body, for what only one wire format has.
    pub fn json(&self) -> Value {
        serde_json::from_str(self.body()).unwrap()
    }

    /// The model's id.
    pub fn model(&self) -> &str {
        &self.parsed().model
    }

    /// The system prompt.
    pub fn system(&self) -> &str {
        &self.parsed().system
    }

    /// The names of the tools sent to the API.
    pub fn tools(&self) -> &[String] {
        &self.parsed().tools
    }

    /// The history.
    pub fn items(&self) -> &[Item] {
        &self.parsed().items
    }

    /// The results of the latest reply's calls.
    pub fn results(&self) -> Vec<ToolResult> {
        results(self.news())
    }

    /// Every result in the history.
    pub fn all_results(&self) -> Vec<ToolResult> {
        results(self.items())
    }

    /// What the person and the agent said since the latest reply.
    pub fn prompt(&self) -> String {
        user_text(self.news())
    }

    /// All that the person and the agent said.
    pub fn user_text(&self) -> String {
        user_text(self.items())
    }

    /// Why the real service would refuse this request, if it would.
    pub fn refusal(&self) -> Option<&str> {
        self.parsed().refusal.as_deref()
    }

    /// Whether this request is `previous`, exactly, with nothing changed but what is added at its end.
    pub fn extends(&self, previous: &Request) -> bool {
        let (now, before) = (&self.parsed().units, &previous.parsed().units);
        let Some((last, rest)) = before.split_last() else { return true };
        // Where neighbouring user messages are joined, the last block itself grows.
        now.starts_with(rest) && now.get(rest.len()).is_some_and(|unit| unit.starts_with(last))
    }

    fn news(&self) -> &[Item] {
        let from_model = |item: &Item| matches!(item, Item::Assistant(_) | Item::Call { .. });
        let items = self.items();
        &items[items.iter().rposition(from_model).map_or(0, |at| at + 1)..]
    }
}

fn results(items: &[Item]) -> Vec<ToolResult> {
    let result = |item: &Item| match item {
        Item::Result(result) => Some(result.clone()),
        _ => None,
    };
    items.iter().filter_map(result).collect()
}

fn user_text(items: &[Item]) -> String {
    let texts = items.iter().filter_map(|item| match item {
        Item::User(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n\n")
}
