//! The wire formats. Each writes a request from a valid history, and decodes a reply's events.
//!
//! Requests are large and are written straight from borrowed data. Events are small, and are read
//! as loose JSON, so that no unknown field or value is an error.

mod chat;
mod chat_events;
mod draft;
mod messages;
mod messages_events;
mod responses;
mod responses_events;

use std::borrow::Cow;
use std::collections::BTreeMap;

pub(crate) use draft::{Draft, fresh_id};
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::catalog::{Entry, Format};
use crate::history::{Item, is_blank};
use crate::{Image, Request, ToolSpec, Usage};

/// What goes into one request.
pub(crate) struct Prompt<'a> {
    pub entry: &'a Entry,
    pub request: Request<'a>,
    pub items: &'a [Item<'a>],
    pub effort: Option<&'a str>,
    pub max_output: u64,
    /// A guessed limit may be more than the model allows, so it is sent only where one is required.
    pub knows_max_output: bool,
    /// Whether the server is Anthropic's own.
    pub first_party: bool,
}

impl Prompt<'_> {
    fn system(&self) -> Option<&str> {
        Some(self.request.system).filter(|system| !is_blank(system))
    }

    /// How much plain text the model is given.
    pub fn text_bytes(&self) -> usize {
        let tools =
            self.request.tools.iter().map(|tool| tool.description.len() + tool.schema.get().len());
        let items = self.items.iter().map(|item| match item {
            Item::Text(text) | Item::Said { text, .. } => text.len(),
            Item::Result(outcome) => outcome.text.len(),
            Item::Call(call) => call.arguments.get().len(),
            Item::Image(_) | Item::Opaque(_) => 0,
        });
        self.request.system.len() + tools.chain(items).sum::<usize>()
    }
}

/// Writes the request's body, and returns the path to post it to.
pub(crate) fn write(prompt: &Prompt, out: &mut Vec<u8>) -> &'static str {
    let (path, written) = match prompt.entry.provider.format {
        Format::Messages => ("messages", serde_json::to_writer(out, &messages::body(prompt))),
        Format::Responses => ("responses", serde_json::to_writer(out, &responses::body(prompt))),
        Format::Chat => ("chat/completions", serde_json::to_writer(out, &chat::body(prompt))),
    };
    written.expect("a request has only strings for keys");
    path
}

/// Builds a [`Draft`] from one stream's events.
pub(crate) trait Decoder: Send {
    fn event(&mut self, event: Value, draft: &mut Draft) -> Progress;

    /// Called once the stream has ended well.
    fn finish(&mut self, _draft: &mut Draft) {}
}

pub(crate) fn decoder(format: Format) -> Box<dyn Decoder> {
    match format {
        Format::Messages => Box::<messages_events::Events>::default(),
        Format::Responses => Box::<responses_events::Events>::default(),
        Format::Chat => Box::<chat_events::Events>::default(),
    }
}

/// What an event did for the reply.
pub(crate) enum Progress {
    /// Nothing: a ping, or something unknown.
    None,
    Some,
    /// The model is at work on something that the server may not stream.
    Unseen,
    /// The reply is whole, though token counts may follow.
    Finished,
    /// The reply is whole, and nothing follows.
    Over,
    /// The server reported this error.
    Failed(Value),
}

/// The fields of a stored JSON object, to be flattened into another.
#[derive(Clone, Copy, Default)]
struct Fields<'a>(Option<&'a RawValue>);

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = self.0.and_then(|raw| serde_json::from_str(raw.get()).ok());
        BTreeMap::<&str, &RawValue>::serialize(&fields.unwrap_or_default(), serializer)
    }
}

/// A message's content, as both of OpenAI's formats take it.
#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a, Part> {
    Text(Cow<'a, str>),
    Parts(Vec<Part>),
}

/// An image as a `data:` URL, written without a copy.
struct DataUrl<'a>(&'a Image);

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("data:{};base64,{}", self.0.media_type, self.0.data))
    }
}

/// `{"type": …}`, which is how these APIs spell a choice.
#[derive(Clone, Copy, Serialize)]
struct Kind {
    r#type: &'static str,
}

const EPHEMERAL: Kind = Kind { r#type: "ephemeral" };

/// A tool as both of OpenAI's formats declare it.
#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
}

impl<'a> From<&'a ToolSpec> for Function<'a> {
    fn from(tool: &'a ToolSpec) -> Self {
        Function { name: &tool.name, description: &tool.description, parameters: &tool.schema }
    }
}

/// Splits a prompt's count that includes its cached tokens, as both of OpenAI's formats give it.
fn usage(prompt: u64, details: &Value, cached: Option<u64>, output_tokens: u64) -> Usage {
    let cache_read_tokens = details["cached_tokens"].as_u64().or(cached).unwrap_or(0);
    let cache_write_tokens = count(&details["cache_write_tokens"]);
    let input_tokens = prompt.saturating_sub(cache_read_tokens).saturating_sub(cache_write_tokens);
    Usage { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens }
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// Moves a field out of `value`, which need not be an object.
fn take(value: &mut Value, field: &str) -> Value {
    value.as_object_mut().and_then(|fields| fields.shift_remove(field)).unwrap_or_default()
}

fn raw(value: &Value) -> Option<Box<RawValue>> {
    serde_json::value::to_raw_value(value).ok()
}

/// What `block` has besides the `known` fields, if anything.
fn other_fields(mut block: Value, known: &[&str]) -> Option<Box<RawValue>> {
    let fields = block.as_object_mut()?;
    fields.retain(|name, value| !known.contains(&name.as_str()) && !value.is_null());
    if fields.is_empty() { None } else { raw(&block) }
}
