//! OpenAI Responses: the request, with nothing stored on the server.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{DataUrl, Fields, Function, Prompt};
use crate::Image;
use crate::history::Item;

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
