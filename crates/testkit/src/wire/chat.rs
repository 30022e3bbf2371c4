//! Chat Completions.

use serde_json::{Value, json};

use super::{Answer, Events, blocks, event, list, pieces, string, text_of};
use crate::request::{Item, Parsed, ToolResult};
use crate::turn::{Block, Finish};

pub fn parse(body: &Value, parsed: &mut Parsed) {
    parsed.require(body["tools"] != json!([]), "tools must not be an empty list");
    let messages = list(&body["messages"]);
    for message in messages {
        let text = text_of(&message["content"]);
        match string(&message["role"]) {
            "system" | "developer" => parsed.system += &text,
            "user" => {
                for block in blocks(&message["content"]) {
                    parsed.items.push(match block["image_url"]["url"].as_str() {
                        Some(url) => Item::Image(url.into()),
                        None => Item::User(string(&block["text"]).into()),
                    });
                    parsed.unit("user", block.get("text").unwrap_or(&block));
                }
                continue;
            }
            "assistant" => parse_assistant(message, text, parsed),
            "tool" => {
                parsed.items.push(ToolResult::from_marked(string(&message["tool_call_id"]), &text))
            }
            other => parsed.require(false, format!("unknown role `{other}`")),
        }
        parsed.unit("message", message);
    }
    let prefilled = messages.last().is_some_and(|message| message["role"] == "assistant");
    parsed.require(!prefilled, "the last message must be the user's or a tool's");
}

fn parse_assistant(message: &Value, text: String, parsed: &mut Parsed) {
    let calls = list(&message["tool_calls"]);
    parsed.require(!text.is_empty() || !calls.is_empty(), "an assistant message is empty");
    let reasoning = string(&message["reasoning_content"]);
    parsed.items.extend((!reasoning.is_empty()).then(|| Item::Reasoning(reasoning.into())));
    parsed.items.extend((!text.is_empty()).then_some(Item::Assistant(text)));
    for call in calls {
        let (id, function) = (string(&call["id"]), &call["function"]);
        parsed.require(id.len() <= 40, "a tool call's id is too long");
        let arguments = serde_json::from_str(string(&function["arguments"])).unwrap_or_default();
        parsed.call(id, string(&function["name"]), arguments);
    }
}

pub fn events(answer: &Answer) -> Events {
    let chunk = |choices: Value, usage: Value| {
        event(json!({"id": format!("chatcmpl-{}", answer.request.index), "model": "scripted",
            "object": "chat.completion.chunk", "choices": choices, "usage": usage}))
    };
    let delta =
        |delta| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]), Value::Null);
    let mut content = vec![delta(json!({"role": "assistant", "content": null}))];
    let mut index = 0;
    for block in answer.blocks {
        match block {
            Block::Text(text) => {
                content.extend(pieces(text).iter().map(|piece| delta(json!({"content": piece}))));
            }
            Block::Reasoning(text) => {
                content.extend(
                    pieces(text).iter().map(|piece| delta(json!({"reasoning_content": piece}))),
                );
            }
            Block::Call { id, name, arguments } => {
                content.push(delta(json!({"tool_calls": [{"index": index, "id": id,
                    "type": "function", "function": {"name": name, "arguments": ""}}]})));
                content.extend(pieces(arguments).iter().map(|piece| {
                    delta(
                        json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}),
                    )
                }));
                index += 1;
            }
        }
    }
    let reason = match answer.finish {
        Finish::Whole if answer.has_calls() => "tool_calls",
        Finish::Whole => "stop",
        Finish::Length => "length",
        Finish::Refusal => "content_filter",
    };
    let usage = json!({"prompt_tokens": answer.usage.prompt, "completion_tokens": answer.usage.output,
        "prompt_tokens_details": {"cached_tokens": answer.usage.cached}});
    let ending = vec![
        chunk(json!([{"index": 0, "delta": {}, "finish_reason": reason}]), Value::Null),
        chunk(json!([]), usage),
        "data: [DONE]\n\n".into(),
    ];
    Events { content, ending }
}
