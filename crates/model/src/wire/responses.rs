//! OpenAI Responses, with nothing stored on the server.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{
    DataUrl, Decoder, Draft, Fields, Function, Progress, Prompt, count, list, other_fields, raw,
    string, take, usage,
};
use crate::history::Item;
use crate::{Image, PartKind, Stop};

const MAX_CACHE_KEY_BYTES: usize = 64;

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    /// Some servers send reasoning back only if asked.
    include: [&'static str; 1],
    #[serde(skip_serializing_if = "str::is_empty")]
    prompt_cache_key: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Vec<Input<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    function: Function<'a>,
    /// Strict schemas cannot have optional arguments.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Input<'a> {
    Message {
        role: &'static str,
        content: Content<'a>,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
        #[serde(flatten)]
        received: Fields<'a>,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Content<'a>,
    },
    #[serde(untagged)]
    Received(&'a RawValue),
}

type Content<'a> = super::Content<'a, Part<'a>>;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText { text: &'a str },
    InputImage { image_url: DataUrl<'a>, detail: &'static str },
}

pub fn body<'a>(prompt: &'a Prompt) -> Body<'a> {
    let (tools, key) = (prompt.request.tools, prompt.request.cache_key);
    Body {
        model: &prompt.entry.id,
        stream: true,
        store: false,
        include: ["reasoning.encrypted_content"],
        prompt_cache_key: &key[..key.floor_char_boundary(MAX_CACHE_KEY_BYTES)],
        max_output_tokens: prompt.knows_max_output.then_some(prompt.max_output),
        reasoning: prompt.effort.map(|effort| json!({"effort": effort, "summary": "auto"})),
        tools: tools.iter().map(|tool| Tool { function: tool.into(), strict: false }).collect(),
        instructions: prompt.system(),
        input: prompt.items.iter().map(input).collect(),
    }
}

fn input<'a>(item: &'a Item) -> Input<'a> {
    let message =
        |role, text: &'a str| Input::Message { role, content: Content::Text(text.into()) };
    match item {
        Item::Text(text) => message("user", text),
        Item::Image(picture) => {
            Input::Message { role: "user", content: Content::Parts(vec![image(picture)]) }
        }
        Item::Said { wire: Some(wire), .. } | Item::Opaque(wire) => Input::Received(wire),
        Item::Said { text, wire: None } => message("assistant", text),
        Item::Call(call) => Input::FunctionCall {
            call_id: &call.id,
            name: call.name,
            arguments: call.arguments.get(),
            received: Fields(call.wire),
        },
        Item::Result(outcome) => {
            let text = [Part::InputText { text: outcome.text }];
            let output = match outcome.images {
                [] => Content::Text(outcome.marked_text()),
                images => {
                    Content::Parts(text.into_iter().chain(images.iter().map(image)).collect())
                }
            };
            Input::FunctionCallOutput { call_id: &outcome.id, output }
        }
    }
}

fn image(image: &Image) -> Part<'_> {
    Part::InputImage { image_url: DataUrl(image), detail: "auto" }
}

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
