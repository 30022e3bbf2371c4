//! OpenAI Responses: the stream.

use serde_json::{Value, json};

use super::{Decoder, Draft, Progress, count, list, other_fields, raw, string, take, usage};
use crate::{PartKind, Stop};

#[derive(Default)]
pub struct Events {
    /// One for each part of the draft.
    items: Vec<Output>,
}

struct Output {
    /// llama.cpp gives no index, and other servers no id or a new one with every event.
    index: Option<u64>,
    id: String,
    /// The item, once it is whole.
    done: Option<Value>,
}

impl Decoder for Events {
    fn event(&mut self, mut event: Value, draft: &mut Draft) -> Progress {
        let index = event["output_index"].as_u64();
        let (item, response) = (take(&mut event, "item"), take(&mut event, "response"));
        if let counts @ Value::Object(_) = &response["usage"] {
            let (prompt, output) =
                (count(&counts["input_tokens"]), count(&counts["output_tokens"]));
            draft.usage = usage(prompt, &counts["input_tokens_details"], None, output);
        }
        let kind = string(&event["type"]);
        match kind.strip_prefix("response.").unwrap_or(kind) {
            "output_item.added" => {
                self.open(index, &item, draft);
                if item["type"] == "reasoning" { Progress::Unseen } else { Progress::Some }
            }
            "output_item.done" => {
                self.close(index, item, draft);
                Progress::Some
            }
            "output_text.delta" | "refusal.delta" | "function_call_arguments.delta" => {
                let streamed = if kind.contains("arguments") { "function_call" } else { "message" };
                self.extend(streamed, &event, string(&event["delta"]), draft);
                Progress::Some
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.extend("reasoning", &event, string(&event["delta"]), draft);
                Progress::Unseen
            }
            "reasoning_summary_part.added" if count(&event["summary_index"]) > 0 => {
                self.extend("reasoning", &event, "\n\n", draft);
                Progress::Unseen
            }
            "completed" | "incomplete" => self.end(kind, response, draft),
            "failed" => Progress::Failed(response["error"].clone()),
            _ if kind == "error" || event["error"].is_object() => Progress::Failed(event),
            _ => Progress::None,
        }
    }

    fn finish(&mut self, draft: &mut Draft) {
        for (part, output) in draft.parts.iter_mut().zip(self.items.drain(..)) {
            let Some(item) = output.done else {
                // A call that the server never finished must not run.
                if matches!(part.kind, PartKind::Call(_)) && draft.stop == Stop::Done {
                    draft.stop = Stop::Length;
                }
                continue;
            };
            part.wire = match &part.kind {
                PartKind::Call(_) => other_fields(item, &["type", "call_id", "name", "arguments"]),
                PartKind::Reasoning(_) if string(&item["encrypted_content"]).is_empty() => None,
                _ => raw(&item),
            };
            // Leaving out an empty message would part the reasoning from the item that followed it.
            if matches!(&part.kind, PartKind::Text(text) if text.trim().is_empty()) {
                part.kind = PartKind::Other;
            }
        }
    }
}

impl Events {
    fn find(&self, index: Option<u64>, id: &str) -> Option<usize> {
        let by_id = || self.items.iter().rposition(|item| !id.is_empty() && item.id == id);
        by_id()
            .or_else(|| self.items.iter().rposition(|item| index.is_some() && item.index == index))
    }

    fn open(&mut self, index: Option<u64>, item: &Value, draft: &mut Draft) -> usize {
        self.items.push(Output { index, id: identity(item).into(), done: None });
        match string(&item["type"]) {
            "message" => draft.open(PartKind::Text(String::new())),
            "reasoning" => draft.open(PartKind::Reasoning(String::new())),
            "function_call" => draft.open_call(string(&item["call_id"]), string(&item["name"])),
            _ => draft.open(PartKind::Other),
        }
    }

    /// Adds a delta to its item, which is of type `kind`.
    fn extend(&mut self, kind: &str, event: &Value, more: &str, draft: &mut Draft) {
        let (index, id) = (event["output_index"].as_u64(), string(&event["item_id"]));
        let at = self.find(index, id).or_else(|| self.unfinished());
        let at = at.unwrap_or_else(|| self.open(index, &json!({"type": kind, "id": id}), draft));
        draft.append(at, more);
    }

    fn unfinished(&self) -> Option<usize> {
        self.items.iter().rposition(|item| item.done.is_none())
    }

    fn close(&mut self, index: Option<u64>, item: Value, draft: &mut Draft) {
        let anonymous = index.is_none() && identity(&item).is_empty();
        let at = if anonymous { self.unfinished() } else { self.find(index, identity(&item)) };
        let at = at.unwrap_or_else(|| self.open(index, &item, draft));
        let texts = |field: &str| {
            let parts = list(&item[field]).iter();
            parts
                .filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()))
                .collect::<Vec<_>>()
        };
        let whole = match &mut draft.parts[at].kind {
            PartKind::Call(call) => {
                (call.id, call.name) =
                    (string(&item["call_id"]).into(), string(&item["name"]).into());
                string(&item["arguments"]).into()
            }
            PartKind::Reasoning(_) => [texts("summary"), texts("content")].concat().join("\n\n"),
            _ => texts("content").concat(),
        };
        draft.complete(at, &whole);
        if let Some(refusal) =
            list(&item["content"]).iter().find_map(|part| part["refusal"].as_str())
        {
            draft.stop = Stop::Refused(refusal.into());
        }
        self.items[at].done = Some(item).filter(|item| item["status"] != "incomplete");
    }

    fn end(&mut self, kind: &str, response: Value, draft: &mut Draft) -> Progress {
        let streamed_nothing = self.items.is_empty();
        for (index, item) in list(&response["output"]).iter().enumerate() {
            if streamed_nothing {
                self.close(Some(index as u64), item.clone(), draft);
            } else if item["encrypted_content"].is_string()
                && let Some(at) = self.find(None, identity(item))
                && let Some(Value::Object(done)) = &mut self.items[at].done
                && done.get("encrypted_content").is_none_or(|content| string(content).is_empty())
            {
                // Azure sends it only here.
                done.insert("encrypted_content".into(), item["encrypted_content"].clone());
            }
        }
        if kind.ends_with("incomplete") || response["status"] == "incomplete" {
            draft.stop = match string(&response["incomplete_details"]["reason"]) {
                "content_filter" => Stop::Refused("the content filter stopped the reply".into()),
                _ => Stop::Length,
            };
        }
        Progress::Over
    }
}

fn identity(item: &Value) -> &str {
    string(item.get("id").unwrap_or(&item["call_id"]))
}
