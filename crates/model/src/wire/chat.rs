//! Chat Completions: the request, with only the fields that its server is known to take.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{DataUrl, EPHEMERAL, Fields, Function, Prompt};
use crate::catalog::{ProviderRow, ReplayReasoning};
use crate::history::{Item, turns};

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Content<'a>,
    },
    Tool {
        tool_call_id: &'a str,
        content: Cow<'a, str>,
    },
    Assistant {
        content: Cow<'a, str>,
        #[serde(flatten)]
        reasoning: Fields<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'static str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
}

type Content<'a> = super::Content<'a, Part<'a>>;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: Cow<'a, str> },
    ImageUrl { image_url: Location<'a> },
}

#[derive(Serialize)]
struct Location<'a> {
    url: DataUrl<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Invocation<'a>,
    #[serde(flatten)]
    received: Fields<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub fn body<'a>(prompt: &'a Prompt) -> Body<'a> {
    let mut messages = Vec::with_capacity(prompt.items.len() + 1);
    messages.extend(prompt.system().map(|content| Message::System { content }));
    for turn in turns(prompt.items) {
        if turn[0].is_from_model() {
            messages.push(assistant(turn, &prompt.entry.provider));
            continue;
        }
        for item in turn {
            if let Item::Result(outcome) = item {
                messages.push(Message::Tool {
                    tool_call_id: &outcome.id,
                    content: outcome.marked_text(),
                });
            }
        }
        messages.extend(user(turn));
    }
    let tools = prompt.request.tools.iter().map(|tool| Tool { function: tool.into() }).collect();
    Body { model: &prompt.entry.id, stream: true, options: options(prompt), tools, messages }
}

fn options(prompt: &Prompt) -> Map<String, Value> {
    let provider = &prompt.entry.provider;
    let mut options = Map::new();
    let mut set = |field: &str, value| options.insert(field.into(), value);
    if provider.stream_options {
        set("stream_options", json!({"include_usage": true}));
    }
    if prompt.knows_max_output {
        set(&provider.limit_field, prompt.max_output.into());
    }
    if provider.cache_control_for.as_ref().is_some_and(|start| prompt.entry.id.starts_with(start)) {
        set("cache_control", json!(EPHEMERAL));
    }
    match prompt.effort {
        None => None,
        Some("none") if provider.thinking_switch => set("thinking", json!({"type": "disabled"})),
        Some(effort) if provider.nested_effort => set("reasoning", json!({"effort": effort})),
        Some(effort) => {
            if provider.thinking_switch {
                set("thinking", json!({"type": "enabled"}));
            }
            set("reasoning_effort", effort.into())
        }
    };
    options
}

/// All that the user's side said, in one message: many chat templates insist that roles alternate.
fn user<'a>(turn: &'a [Item]) -> Option<Message<'a>> {
    let mut parts = Vec::new();
    for item in turn {
        match (item, parts.last_mut()) {
            (Item::Text(more), Some(Part::Text { text })) => join(text, "\n\n", more),
            (Item::Text(text), _) => parts.push(Part::Text { text: Cow::Borrowed(text) }),
            (Item::Image(image), _) => {
                parts.push(Part::ImageUrl { image_url: Location { url: DataUrl(image) } })
            }
            _ => {}
        }
    }
    let content = match parts.as_mut_slice() {
        [] => return None,
        [Part::Text { text }] => Content::Text(std::mem::take(text)),
        _ => Content::Parts(parts),
    };
    Some(Message::User { content })
}

fn assistant<'a>(turn: &'a [Item], provider: &ProviderRow) -> Message<'a> {
    let (mut content, mut reasoning, mut tool_calls) = (Cow::Borrowed(""), None, Vec::new());
    for item in turn {
        match item {
            Item::Said { text, .. } => join(&mut content, "\n", text),
            Item::Opaque(wire) => reasoning = Some(*wire),
            Item::Call(call) => {
                // Gemini signs a reply's first call, and has this value for calls that are not its own.
                let unsigned =
                    provider.signed_calls && tool_calls.is_empty() && call.wire.is_none();
                let waiver =
                    || json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
                tool_calls.push(Call {
                    id: &call.id,
                    function: Invocation { name: call.name, arguments: call.arguments.get() },
                    received: Fields(call.wire),
                    extra_content: unsigned.then(waiver),
                });
            }
            _ => {}
        }
    }
    let needs_reasoning =
        provider.replay_reasoning == ReplayReasoning::Always && reasoning.is_none();
    let reasoning_content = needs_reasoning.then_some("");
    Message::Assistant { content, reasoning: Fields(reasoning), reasoning_content, tool_calls }
}

fn join<'a>(text: &mut Cow<'a, str>, separator: &str, more: &'a str) {
    if text.is_empty() {
        *text = more.into();
    } else {
        text.to_mut().extend([separator, more]);
    }
}
