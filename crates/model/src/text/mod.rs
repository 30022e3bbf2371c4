//! Tool calls written as text: asked for where an API has no tools, and recovered where a weak
//! model ignores the tools that it has. Either way the loop sees ordinary calls.

mod scan;
mod screen;

use std::fmt::Write as _;
use std::str::FromStr;

use async_trait::async_trait;
use scan::Piece;
use screen::Screen;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::catalog::Format;
use crate::history::{self, Item, Rules, turns};
use crate::{
    Content, Delta, Error, Message, Model, OnDelta, Part, PartKind, Provider, Reply, Request, Stop,
    ToolSpec,
};

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";
const OPEN_RESULT: &str = "<tool_response>";
const CLOSE_RESULT: &str = "</tool_response>";

/// How a model is offered tools.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolCalls {
    /// Through the API.
    Native,
    /// Described in the system prompt, and called in `<tool_call>` tags.
    Text,
    /// For small models: whole files and commands in Markdown code blocks, which the caller reads.
    Blocks,
}

impl FromStr for ToolCalls {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

/// Wraps any provider.
pub(crate) struct TextCalls<P> {
    pub inner: P,
    /// Without a choice: blocks if the server says that its model is small, and else native.
    pub mode: Option<ToolCalls>,
}

#[async_trait]
impl<P: Provider> Provider for TextCalls<P> {
    fn model(&self) -> &Model {
        self.inner.model()
    }

    async fn window(&self) -> u64 {
        self.inner.window().await
    }

    async fn wants_blocks(&self) -> bool {
        match self.mode {
            Some(mode) => mode == ToolCalls::Blocks,
            None => self.inner.wants_blocks().await,
        }
    }

    async fn reply(&self, request: Request<'_>, on_delta: OnDelta<'_>) -> Result<Reply, Error> {
        let (system, messages);
        let mode = self.mode.unwrap_or(ToolCalls::Native);
        let sent = match mode {
            ToolCalls::Native | ToolCalls::Blocks => request,
            ToolCalls::Text => {
                system = describe_tools(request.system, request.tools);
                messages = as_text(request.messages);
                Request { system: &system, messages: &messages, tools: &[], ..request }
            }
        };
        let mut screen = Screen::default();
        let mut show = |delta| screen.pass(delta).into_iter().for_each(&mut *on_delta);
        let mut reply = self.inner.reply(sent, &mut show).await?;

        let text = reply.text();
        let called_natively = reply.calls().next().is_some();
        let may_call =
            !request.tools.is_empty() && (mode == ToolCalls::Text || reply.stop == Stop::Done);
        let pieces = if may_call && !called_natively {
            scan::calls_in(&text, request.tools, mode)
        } else {
            None
        };
        let unseen = match pieces {
            None => screen.rest_of(&text).to_owned(),
            Some(pieces) => {
                let prose: String = pieces.iter().filter_map(Piece::prose).collect();
                reply.parts.retain(|part| !matches!(part.kind, PartKind::Text(_)));
                reply.parts.extend(pieces.into_iter().filter_map(Piece::into_part));
                screen.rest_of(prose.trim_end()).to_owned()
            }
        };
        if !unseen.is_empty() {
            on_delta(Delta::Text(unseen));
        }
        if mode == ToolCalls::Text {
            // Signatures cover the request as it was sent, which is not the history as it is logged.
            reply.parts.iter_mut().for_each(|part| part.wire = None);
        }
        Ok(reply)
    }
}

fn describe_tools(system: &str, tools: &[ToolSpec]) -> String {
    if tools.is_empty() {
        return system.into();
    }
    let mut prompt = format!("{}\n\n{}", system.trim_end(), include_str!("prompt.md"));
    for ToolSpec { name, description, schema } in tools {
        let _ = write!(prompt, "\n{name}: {description}\n{schema}\n");
    }
    prompt
}

/// The history with its calls and results written in tags.
fn as_text(messages: &[Message]) -> Vec<Message> {
    let rules = Rules {
        author: None,
        format: Format::Chat,
        reasoning: false,
        images: true,
        short_ids: false,
        user_after_tool: true,
    };
    let items = history::valid(messages, &rules);
    let mut messages = Vec::with_capacity(messages.len());
    for turn in turns(&items) {
        let mut said = Vec::new();
        for item in turn {
            match item {
                Item::Text(text) => messages.push(Message::User((*text).into())),
                Item::Image(image) => {
                    messages.push(Message::User(Content {
                        text: String::new(),
                        images: vec![(*image).clone()],
                    }));
                }
                Item::Result(outcome) => {
                    // A file must not be able to end its result and speak as the person.
                    let text = outcome.marked_text().replace(CLOSE_RESULT, r"<\/tool_response>");
                    messages.push(Message::User(
                        format!("{OPEN_RESULT}\n{text}\n{CLOSE_RESULT}").into(),
                    ));
                }
                Item::Said { text, .. } => said.push((*text).to_owned()),
                Item::Call(call) => {
                    let (name, arguments) = (call.name, call.arguments);
                    said.push(format!(
                        r#"{OPEN}{{"name": "{name}", "arguments": {arguments}}}{CLOSE}"#
                    ));
                }
                Item::Opaque(_) => {}
            }
        }
        if !said.is_empty() {
            let parts = vec![Part::from(PartKind::Text(said.join("\n")))];
            messages.push(Message::Assistant(Reply { parts, ..Reply::default() }));
        }
    }
    messages
}
