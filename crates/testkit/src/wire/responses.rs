//! OpenAI Responses.

use serde_json::{Value, json};

use super::{Answer, Events, blocks, event, list, pieces, signature, string, text_of};
use crate::request::{Item, Parsed, ToolResult};
use crate::turn::{Block, Finish};

pub fn parse(body: &Value, parsed: &mut Parsed) {
    parsed.require(body["store"] == false, "store must be false");
    let limit = body["max_output_tokens"].as_u64();
    parsed.require(limit.is_none_or(|limit| limit >= 16), "max_output_tokens must be at least 16");
    parsed.system = string(&body["instructions"]).into();
    parsed.unit("system", &body["instructions"]);
    let input = list(&body["input"]);
    for (at, item) in input.iter().enumerate() {
        let id = string(&item["call_id"]);
        match item["type"].as_str().unwrap_or("message") {
            "message" if item["role"] == "assistant" => {
                parsed.items.push(Item::Assistant(text_of(&item["content"])));
            }
            "message" => {
                for block in blocks(&item["content"]) {
                    parsed.items.push(match block["image_url"].as_str() {
                        Some(url) => Item::Image(url.into()),
                        None => Item::User(string(&block["text"]).into()),
                    });
                }
            }
            "reasoning" => {
                let text = text_of(&item["summary"]);
                // The real service drops reasoning under an edited prefix, and does not refuse it.
                let own = &signature(&text, &[])[..16];
                let intact = string(&item["encrypted_content"]).starts_with(own);
                parsed.require(intact, "The encrypted content could not be verified");
                let followed = input.get(at + 1).is_some_and(|next| next["id"].is_string());
                parsed.require(
                    followed,
                    "Item of type 'reasoning' was provided without its required following item",
                );
                parsed.items.push(Item::Reasoning(text));
            }
            "function_call" => {
                parsed.require(id.len() <= 64, "call_id is too long");
                let arguments =
                    serde_json::from_str(string(&item["arguments"])).unwrap_or_default();
                parsed.call(id, string(&item["name"]), arguments);
            }
            "function_call_output" => {
                parsed.items.push(ToolResult::from_marked(id, &text_of(&item["output"])));
                let urls =
                    list(&item["output"]).iter().filter_map(|part| part["image_url"].as_str());
                parsed.items.extend(urls.map(|url| Item::Image(url.into())));
            }
            other => parsed.require(false, format!("unknown item type `{other}`")),
        }
        parsed.unit("item", item);
    }
}

pub fn events(answer: &Answer) -> Events {
    let id = format!("resp_{}", answer.request.index);
    let created = json!({"id": id, "object": "response", "status": "in_progress", "output": []});
    let mut content = vec![event(json!({"type": "response.created", "response": created}))];
    let mut output = Vec::new();
    for (index, block) in answer.blocks.iter().enumerate() {
        let serial = format!("{}_{index}", answer.request.index);
        let (item, partial, deltas, text) = match block {
            Block::Text(text) => {
                let phase = if answer.has_calls() { "commentary" } else { "final_answer" };
                let item = json!({"type": "message", "id": format!("msg_{serial}"),
                    "role": "assistant", "status": "completed", "phase": phase,
                    "content": [{"type": "output_text", "text": text, "annotations": []}]});
                (item, ("content", json!([])), "response.output_text.delta", text)
            }
            Block::Reasoning(text) => {
                let item = json!({"type": "reasoning", "id": format!("rs_{serial}"),
                    "summary": [{"type": "summary_text", "text": text}],
                    "encrypted_content": answer.sign(text)});
                (
                    item,
                    ("encrypted_content", json!("partial")),
                    "response.reasoning_summary_text.delta",
                    text,
                )
            }
            Block::Call { id, name, arguments } => {
                let item = json!({"type": "function_call", "id": format!("fc_{serial}"),
                    "call_id": id, "name": name, "arguments": arguments, "status": "completed"});
                (
                    item,
                    ("arguments", json!("")),
                    "response.function_call_arguments.delta",
                    arguments,
                )
            }
        };
        let mut added = item.clone();
        added[partial.0] = partial.1;
        content.push(event(
            json!({"type": "response.output_item.added", "output_index": index, "item": added}),
        ));
        content.extend(pieces(text).iter().map(|piece| {
            event(json!({"type": deltas, "output_index": index, "item_id": item["id"],
                "content_index": 0, "summary_index": 0, "delta": piece}))
        }));
        content.push(event(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        ));
        output.push(item);
    }
    let (status, details) = match answer.finish {
        Finish::Whole => ("completed", Value::Null),
        Finish::Length => ("incomplete", json!({"reason": "max_output_tokens"})),
        Finish::Refusal => ("incomplete", json!({"reason": "content_filter"})),
    };
    let usage = answer.usage;
    let last = event(json!({"type": format!("response.{status}"), "response": {
        "id": id, "object": "response", "status": status, "incomplete_details": details, "output": output,
        "usage": {"input_tokens": usage.prompt, "input_tokens_details": {"cached_tokens": usage.cached},
            "output_tokens": usage.output, "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.prompt + usage.output}}}));
    Events { content, ending: vec![last] }
}
