//! Anthropic Messages.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{
    Decoder, Draft, EPHEMERAL, Fields, Kind, Progress, Prompt, count, other_fields, raw, string,
    take,
};
use crate::catalog::Thinking;
use crate::history::{Item, turns};
use crate::{Image, PartKind, Stop, Usage};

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

#[derive(Default)]
pub struct Events {
    /// By the server's index.
    blocks: HashMap<u64, OpenBlock>,
    has_stop_reason: bool,
}

struct OpenBlock {
    /// Its place in the draft.
    at: usize,
    fields: Value,
    /// The input of a tool that the server runs itself.
    server_input: String,
}

impl Decoder for Events {
    fn event(&mut self, mut event: Value, draft: &mut Draft) -> Progress {
        let index = count(&event["index"]);
        match string(&event["type"]) {
            "message_start" => update_usage(&event["message"]["usage"], &mut draft.usage),
            "content_block_start" => {
                return self.start(index, take(&mut event, "content_block"), draft);
            }
            "content_block_delta" => return self.extend(index, &event["delta"], draft),
            "message_delta" => {
                update_usage(&event["usage"], &mut draft.usage);
                if event["delta"]["stop_reason"].is_string() {
                    self.has_stop_reason = true;
                    return stop(&event, draft);
                }
            }
            "message_stop" if self.has_stop_reason => return Progress::Over,
            "error" => return Progress::Failed(event),
            _ => {}
        }
        Progress::None
    }

    fn finish(&mut self, draft: &mut Draft) {
        for (_, OpenBlock { at, mut fields, server_input }) in self.blocks.drain() {
            let part = &mut draft.parts[at];
            part.wire = match &mut part.kind {
                PartKind::Text(_) => other_fields(fields, &["type", "text", "citations"]),
                PartKind::Call(call) => {
                    // Some gateways send the input whole, with the block's start.
                    if call.arguments.is_empty() && fields["input"].is_object() {
                        call.arguments = fields["input"].to_string();
                    }
                    other_fields(fields, &["type", "id", "name", "input"])
                }
                PartKind::Reasoning(_) if fields["type"] == "redacted_thinking" => raw(&fields),
                PartKind::Reasoning(_) if string(&fields["signature"]).is_empty() => None,
                PartKind::Reasoning(text) => {
                    fields["thinking"] = text.as_str().into();
                    raw(&fields)
                }
                PartKind::Other => {
                    if let Ok(input) = serde_json::from_str(&server_input) {
                        fields["input"] = input;
                    }
                    raw(&fields)
                }
            };
        }
    }
}

impl Events {
    fn start(&mut self, index: u64, fields: Value, draft: &mut Draft) -> Progress {
        let at = match string(&fields["type"]) {
            "" => return Progress::None,
            "text" => draft.open(PartKind::Text(String::new())),
            "thinking" | "redacted_thinking" => draft.open(PartKind::Reasoning(String::new())),
            "tool_use" => draft.open_call(string(&fields["id"]), string(&fields["name"])),
            _ => draft.open(PartKind::Other),
        };
        draft.append(at, string(fields.get("text").unwrap_or(&fields["thinking"])));
        let progress = if fields["type"] == "text" { Progress::Some } else { Progress::Unseen };
        self.blocks.insert(index, OpenBlock { at, fields, server_input: String::new() });
        progress
    }

    fn extend(&mut self, index: u64, delta: &Value, draft: &mut Draft) -> Progress {
        let Some(OpenBlock { at, fields, server_input }) = self.blocks.get_mut(&index) else {
            return Progress::None;
        };
        match string(&delta["type"]) {
            "text_delta" => draft.append(*at, string(&delta["text"])),
            "input_json_delta" if fields["type"] == "tool_use" => {
                draft.append(*at, string(&delta["partial_json"]));
                // Without eager streaming, each argument is held back until it is whole.
                return Progress::Unseen;
            }
            "input_json_delta" => server_input.push_str(string(&delta["partial_json"])),
            "thinking_delta" => {
                draft.append(*at, string(&delta["thinking"]));
                return Progress::Unseen;
            }
            "signature_delta" => match &mut fields["signature"] {
                Value::String(signature) => signature.push_str(string(&delta["signature"])),
                missing => *missing = delta["signature"].clone(),
            },
            _ => {}
        }
        Progress::Some
    }
}

fn stop(event: &Value, draft: &mut Draft) -> Progress {
    let delta = &event["delta"];
    draft.stop = match string(&delta["stop_reason"]) {
        "max_tokens" => Stop::Length,
        "pause_turn" | "compaction" => Stop::Paused,
        "refusal" => {
            let details = delta.get("stop_details").unwrap_or(&event["stop_details"]);
            let words = ["category", "explanation"].map(|field| details[field].as_str());
            let reason = words.into_iter().flatten().collect::<Vec<_>>().join(": ");
            Stop::Refused(if reason.is_empty() { "no reason was given".into() } else { reason })
        }
        "model_context_window_exceeded" => {
            return Progress::Failed(json!({"message": "the reply exceeds the context window"}));
        }
        reason @ ("schema_enforcement_failed" | "server_timeout") => {
            return Progress::Failed(json!({"message": format!("the reply ended with {reason}")}));
        }
        "tool_use" | "end_turn" | "stop_sequence" => Stop::Done,
        // Nobody knows whether a call is whole after a reason that nobody knows.
        _ if draft.parts.iter().any(|part| matches!(part.kind, PartKind::Call(_))) => Stop::Length,
        _ => Stop::Done,
    };
    Progress::Some
}

/// Counts are totals so far, and any may be missing.
fn update_usage(counts: &Value, usage: &mut Usage) {
    for (field, total) in [
        ("input_tokens", &mut usage.input_tokens),
        ("cache_read_input_tokens", &mut usage.cache_read_tokens),
        ("cache_creation_input_tokens", &mut usage.cache_write_tokens),
        ("output_tokens", &mut usage.output_tokens),
    ] {
        *total = counts[field].as_u64().unwrap_or(*total);
    }
}
