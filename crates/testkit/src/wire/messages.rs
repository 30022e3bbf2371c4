//! Anthropic Messages.

use serde_json::{Value, json};

use super::{Answer, Events, blocks, event, list, pieces, signature, string, text_of};
use crate::request::{Item, Parsed, ToolResult, is_identifier};
use crate::turn::{Block, Finish};

const EMPTY_TEXT: &str = "text content blocks must contain non-whitespace text";

pub fn parse(body: &Value, parsed: &mut Parsed) {
    parsed.require(body["max_tokens"].is_u64(), "max_tokens: field required");
    parsed.require(body.get("temperature").is_none(), "temperature is not supported");
    parsed.system = text_of(&body["system"]);
    for block in blocks(&body["system"]) {
        parsed.require(!string(&block["text"]).trim().is_empty(), EMPTY_TEXT);
        parsed.unit("system", &block);
    }
    let messages = list(&body["messages"]);
    for message in messages {
        let (role, content) = (string(&message["role"]), blocks(&message["content"]));
        parsed.require(!content.is_empty(), "all messages must have non-empty content");
        let prefix = parsed.units.len();
        for block in &content {
            parse_block(role, block, prefix, parsed);
            parsed.unit(role, block);
        }
    }
    let role = |message: Option<&Value>| message.map(|message| message["role"].clone());
    parsed.require(
        role(messages.first()) == Some(json!("user")),
        "the first message must be the user's",
    );
    parsed.require(role(messages.last()) != Some(json!("assistant")), "prefill is not supported");
}

fn parse_block(role: &str, block: &Value, prefix: usize, parsed: &mut Parsed) {
    match string(&block["type"]) {
        "text" => {
            let text = string(&block["text"]).to_owned();
            parsed.require(!text.trim().is_empty(), EMPTY_TEXT);
            parsed.items.push(if role == "assistant" {
                Item::Assistant(text)
            } else {
                Item::User(text)
            });
        }
        "image" => parsed.items.push(Item::Image(string(&block["source"]["data"]).into())),
        "thinking" => {
            let (text, given) = (string(&block["thinking"]), string(&block["signature"]));
            let expected = signature(text, &parsed.units[..prefix]);
            parsed.require(
                given.len() == expected.len() && given.starts_with(&expected[..16]),
                "Invalid `signature` in `thinking` block",
            );
            parsed.require(
                given == expected,
                "The `thinking` block is bound to a different conversation",
            );
            parsed.items.push(Item::Reasoning(text.into()));
        }
        "tool_use" => {
            let id = string(&block["id"]);
            parsed.require(
                is_identifier(id),
                format!("tool_use.id does not match the pattern: {id}"),
            );
            parsed.call(id, string(&block["name"]), block["input"].clone());
        }
        "tool_result" => {
            let is_error = block["is_error"] == true;
            let (id, text) = (string(&block["tool_use_id"]).into(), text_of(&block["content"]));
            parsed.require(
                !(is_error && text.is_empty()),
                "content cannot be empty if is_error is true",
            );
            parsed.items.push(Item::Result(ToolResult { id, text, is_error }));
            for inner in list(&block["content"]) {
                if inner["type"] == "text" {
                    parsed.require(!string(&inner["text"]).trim().is_empty(), EMPTY_TEXT);
                } else {
                    parsed.require(!is_error, "all content must be text if is_error is true");
                    parse_block(role, inner, prefix, parsed);
                }
            }
        }
        other => parsed.require(false, format!("unknown block type `{other}`")),
    }
}

pub fn events(answer: &Answer) -> Events {
    let usage = answer.usage;
    let mut content = vec![event(json!({"type": "message_start", "message": {
        "id": format!("msg_{}", answer.request.index), "type": "message", "role": "assistant",
        "model": "scripted", "content": [], "stop_reason": null, "stop_sequence": null,
        "usage": {"input_tokens": usage.prompt - usage.cached, "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": usage.cached, "output_tokens": 1}}}))];
    for (index, block) in answer.blocks.iter().enumerate() {
        let (start, kind, field, text) = match block {
            Block::Text(text) => (json!({"type": "text", "text": ""}), "text_delta", "text", text),
            Block::Reasoning(text) => {
                let start = json!({"type": "thinking", "thinking": "", "signature": ""});
                (start, "thinking_delta", "thinking", text)
            }
            Block::Call { id, name, arguments } => {
                let start = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
                (start, "input_json_delta", "partial_json", arguments)
            }
        };
        let delta =
            |delta| event(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        content.push(event(
            json!({"type": "content_block_start", "index": index, "content_block": start}),
        ));
        content.extend(pieces(text).iter().map(|piece| delta(json!({"type": kind, field: piece}))));
        if let Block::Reasoning(text) = block {
            content.push(delta(json!({"type": "signature_delta", "signature": answer.sign(text)})));
        }
        content.push(event(json!({"type": "content_block_stop", "index": index})));
    }
    let delta = match answer.finish {
        Finish::Whole if answer.has_calls() => json!({"stop_reason": "tool_use"}),
        Finish::Whole => json!({"stop_reason": "end_turn"}),
        Finish::Length => json!({"stop_reason": "max_tokens"}),
        Finish::Refusal => json!({"stop_reason": "refusal",
            "stop_details": {"category": "scripted", "explanation": "The script says no."}}),
    };
    let usage = json!({"input_tokens": null, "output_tokens": usage.output});
    let ending = vec![
        event(json!({"type": "message_delta", "delta": delta, "usage": usage})),
        event(json!({"type": "message_stop"})),
    ];
    Events { content, ending }
}
