//! Anthropic Messages: the request.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{EPHEMERAL, Fields, Kind, Prompt};
use crate::Image;
use crate::catalog::Thinking;
use crate::history::{Item, turns};

const MIN_THINKING_BUDGET: u64 = 1024;

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    max_tokens: u64,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[Block<'a>; 1]>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a RawValue,
    /// Without it, a long file arrives after minutes of pings.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    eager_input_streaming: bool,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Block<'a> {
    Built {
        #[serde(flatten)]
        content: Content<'a>,
        #[serde(flatten)]
        received: Fields<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Kind>,
    },
    Received(&'a RawValue),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Output<'a>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<'a> {
    Text(&'a str),
    Blocks(Vec<Content<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub fn body<'a>(prompt: &'a Prompt) -> Body<'a> {
    let message = |turn: &'a [Item]| Message {
        role: if turn[0].is_from_model() { "assistant" } else { "user" },
        content: turn.iter().map(block).collect(),
    };
    let mut messages: Vec<_> = turns(prompt.items).map(message).collect();
    let mut system = prompt.system().map(|text| [built(Content::Text { text }, None)]);

    // The cache is marked after the system prompt, which other sessions share; at the end; and
    // where the last request ended, since the server looks back only twenty blocks for that.
    let user_turns = messages.iter_mut().rev().filter(|message| message.role == "user");
    let ends = user_turns.take(2).filter_map(|message| message.content.last_mut());
    for block in ends.chain(system.iter_mut().flatten()) {
        if let Block::Built { cache_control, .. } = block {
            *cache_control = Some(EPHEMERAL);
        }
    }

    let tools = prompt.request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.schema,
        eager_input_streaming: prompt.first_party,
    });
    let (thinking, output_config) = thinking(prompt);
    let (model, max_tokens) = (&prompt.entry.id, prompt.max_output);
    Body {
        model,
        max_tokens,
        stream: true,
        thinking,
        output_config,
        tools: tools.collect(),
        system,
        messages,
    }
}

/// The `thinking` and `output_config` fields.
fn thinking(prompt: &Prompt) -> (Option<Value>, Option<Value>) {
    match (prompt.entry.row.thinking, prompt.effort) {
        (None, None)
        | (None | Some(Thinking::Budget), Some("none"))
        | (Some(Thinking::Budget), None) => (None, None),
        (Some(Thinking::Budget), Some(effort)) => {
            let wanted = match effort {
                "minimal" | "low" => 2048,
                "medium" => 8192,
                "high" => 16_384,
                _ => 32_000,
            };
            let budget = wanted.min(prompt.max_output / 2);
            let thinking = json!({"type": "enabled", "budget_tokens": budget});
            ((budget >= MIN_THINKING_BUDGET).then_some(thinking), None)
        }
        (_, effort) => {
            // Current models cannot stop thinking, and unless asked they hide it, progress notes too.
            let effort = effort
                .map(|effort| if matches!(effort, "none" | "minimal") { "low" } else { effort });
            let thinking = json!({"type": "adaptive", "display": "summarized"});
            (Some(thinking), effort.map(|effort| json!({"effort": effort})))
        }
    }
}

fn block<'a>(item: &'a Item) -> Block<'a> {
    match item {
        Item::Text(text) => built(Content::Text { text }, None),
        Item::Image(picture) => built(image(picture), None),
        Item::Said { text, wire } => built(Content::Text { text }, *wire),
        Item::Opaque(wire) => Block::Received(wire),
        Item::Call(call) => built(
            Content::ToolUse { id: &call.id, name: call.name, input: call.arguments },
            call.wire,
        ),
        Item::Result(outcome) => {
            let text = outcome.text;
            let content = match outcome.images {
                [] => Output::Text(text),
                images => Output::Blocks(
                    [Content::Text { text }].into_iter().chain(images.iter().map(image)).collect(),
                ),
            };
            built(
                Content::ToolResult {
                    tool_use_id: &outcome.id,
                    content,
                    is_error: outcome.is_error,
                },
                None,
            )
        }
    }
}

fn built<'a>(content: Content<'a>, received: Option<&'a RawValue>) -> Block<'a> {
    Block::Built { content, received: Fields(received), cache_control: None }
}

fn image(image: &Image) -> Content<'_> {
    Content::Image { source: Source { media_type: &image.media_type, data: &image.data } }
}
