//! Anthropic Messages: the stream.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Decoder, Draft, Progress, count, other_fields, raw, string, take};
use crate::{PartKind, Stop, Usage};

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
