//! Makes a logged history valid for one model, just before it is sent.
//!
//! What becomes of a message depends only on the messages before it and on its own results, so
//! a longer history comes out as a longer list with the same start. Caches and signed reasoning
//! both depend on that.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::value::RawValue;

use crate::catalog::{Entry, Format, ReplayReasoning};
use crate::{Content, Image, Message, Part, PartKind, Reply, Stop, ToolCall, ToolResult};

const GO_ON: &str = "Continue.";
const ACKNOWLEDGED: &str = "Noted.";
const INTERRUPTED: &str = "The call was interrupted, and may have partly run.";
const NOT_RUN: &str = "The call was not run, because the reply did not finish.";
const NO_OUTPUT: &str = "(no output)";
const NO_IMAGES: &str = "[An image was left out: this model takes none.]";
const UNNAMED_TOOL: &str = "unnamed_tool";

/// What one model accepts.
pub(crate) struct Rules<'a> {
    /// The model whose wire data is replayed, if any is.
    pub author: Option<&'a str>,
    pub format: Format,
    pub reasoning: bool,
    pub images: bool,
    pub short_ids: bool,
    pub user_after_tool: bool,
}

impl Rules<'_> {
    pub fn of(Entry { model, provider, .. }: &Entry) -> Rules<'_> {
        Rules {
            author: Some(&model.name),
            format: provider.format,
            reasoning: provider.replay_reasoning != ReplayReasoning::Never,
            images: model.images,
            short_ids: provider.short_ids,
            user_after_tool: provider.user_after_tool,
        }
    }

    fn accepts_id(&self, id: &str, own: bool) -> bool {
        match self.format {
            _ if self.short_ids => {
                id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
            }
            // Some models read meaning into their own ids, such as `functions.read_file:0`.
            Format::Chat => (1..=40).contains(&id.len()) && (own || is_identifier(id)),
            Format::Messages | Format::Responses => is_identifier(id),
        }
    }
}

/// One block of a valid history. No text is blank.
#[derive(Debug)]
pub(crate) enum Item<'a> {
    /// From the person or the agent.
    Text(&'a str),
    Image(&'a Image),
    /// Comes before all else on its side of the conversation.
    Result(Outcome<'a>),
    /// From the model.
    Said {
        text: &'a str,
        wire: Option<&'a RawValue>,
    },
    Call(Call<'a>),
    /// Reasoning, or a block that only the vendor knows.
    Opaque(&'a RawValue),
}

#[derive(Debug)]
pub(crate) struct Call<'a> {
    pub id: Cow<'a, str>,
    pub name: &'a str,
    /// Always an object.
    pub arguments: &'a RawValue,
    pub wire: Option<&'a RawValue>,
}

#[derive(Debug)]
pub(crate) struct Outcome<'a> {
    pub id: Cow<'a, str>,
    pub text: &'a str,
    pub is_error: bool,
    /// Empty where the format wants them after the results.
    pub images: &'a [Image],
}

impl<'a> Outcome<'a> {
    /// The text for a format that has no flag for failure.
    pub fn marked_text(&self) -> Cow<'a, str> {
        if self.is_error { format!("Error: {}", self.text).into() } else { self.text.into() }
    }
}

impl Item<'_> {
    pub fn is_from_model(&self) -> bool {
        matches!(self, Item::Said { .. } | Item::Call(_) | Item::Opaque(_))
    }
}

/// The runs of items that belong to one side of the conversation.
pub(crate) fn turns<'s, 'a>(items: &'s [Item<'a>]) -> impl Iterator<Item = &'s [Item<'a>]> {
    items.chunk_by(|one, next| one.is_from_model() == next.is_from_model())
}

/// The history as the model will accept it: it starts and ends on the user's side, and every
/// call has a result, a fitting id that no other has, and an object for arguments.
pub(crate) fn valid<'a>(messages: &'a [Message], rules: &Rules) -> Vec<Item<'a>> {
    let items = Vec::with_capacity(messages.len() * 2);
    let ids = HashSet::with_capacity(messages.len() / 2);
    let mut history = History { rules, items, ids, paused: false };
    for exchange in messages.chunk_by(|_, next| !matches!(next, Message::Assistant(_))) {
        if let [Message::Assistant(reply), answers @ ..] = exchange {
            history.add_reply(reply, answers);
        }
        for message in exchange {
            if let Message::User(content) = message {
                history.add_user(content);
            }
        }
    }
    history.give_the_model_its_turn();
    history.items
}

struct History<'a, 'r> {
    rules: &'r Rules<'r>,
    items: Vec<Item<'a>>,
    ids: HashSet<Cow<'a, str>>,
    /// Whether the latest reply is one that the server will go on with.
    paused: bool,
}

impl<'a> History<'a, '_> {
    fn add_user(&mut self, content: &'a Content) {
        if !is_blank(&content.text) {
            self.push_user(Item::Text(&content.text));
        }
        self.add_images(&content.images);
    }

    fn add_images(&mut self, images: &'a [Image]) {
        for image in images {
            self.push_user(if self.rules.images {
                Item::Image(image)
            } else {
                Item::Text(NO_IMAGES)
            });
        }
    }

    fn push_user(&mut self, item: Item<'a>) {
        if !self.rules.user_after_tool && matches!(self.items.last(), Some(Item::Result(_))) {
            self.items.push(Item::Said { text: ACKNOWLEDGED, wire: None });
        }
        self.items.push(item);
    }

    fn give_the_model_its_turn(&mut self) {
        if !self.paused && self.items.last().is_none_or(Item::is_from_model) {
            self.items.push(Item::Text(GO_ON));
        }
    }

    fn add_reply(&mut self, reply: &'a Reply, answers: &'a [Message]) {
        self.give_the_model_its_turn();
        let own = self.rules.author == Some(reply.model.as_str());
        let paused = own && reply.stop == Stop::Paused && self.rules.format == Format::Messages;
        // Reasoning that led to nothing is refused, and so is an empty reply.
        let ends_it = |part: &Part| is_substance(part) || (paused && part.wire.is_some());
        let Some(last) = reply.parts.iter().rposition(ends_it) else { return };
        self.paused = paused;

        let start = self.items.len();
        let parts = &reply.parts[..=last];
        // Responses accepts reasoning and the items that followed it together or not at all.
        let replayed =
            own && (self.rules.format != Format::Responses || parts.iter().all(has_wire));
        for part in parts {
            let wire = part.wire.as_deref().filter(|_| replayed);
            let item = match &part.kind {
                PartKind::Text(text) => (!is_blank(text)).then_some(Item::Said { text, wire }),
                PartKind::Call(call) => Some(Item::Call(self.call(call, own, wire))),
                PartKind::Reasoning(_) => wire.filter(|_| self.rules.reasoning).map(Item::Opaque),
                PartKind::Other => wire.map(Item::Opaque),
            };
            self.items.extend(item);
        }
        self.add_results(reply, start, answers);
    }

    fn call(&mut self, call: &'a ToolCall, own: bool, wire: Option<&'a RawValue>) -> Call<'a> {
        let mut id = Cow::Borrowed(call.id.as_str());
        let mut serial = self.ids.len();
        while !self.rules.accepts_id(&id, own) || !self.ids.insert(id.clone()) {
            id = format!("c{serial:08}").into();
            serial += 1;
        }
        let name = if is_identifier(&call.name) { &call.name } else { UNNAMED_TOOL };
        Call { id, name, arguments: object_or_empty(&call.arguments), wire }
    }

    /// Answers each call of `reply`, whose items begin at `start`. Results of no call are dropped.
    fn add_results(&mut self, reply: &'a Reply, start: usize, answers: &'a [Message]) {
        let result = |message: &'a Message| match message {
            Message::Tool(result) => Some(result),
            _ => None,
        };
        let mut results: Vec<&ToolResult> = answers.iter().filter_map(result).collect();
        let mut calls = reply.calls();
        let mut later_images = Vec::new();
        for at in start..self.items.len() {
            let Item::Call(Call { id, .. }) = &self.items[at] else { continue };
            let logged_id = calls.next().map(|call| &call.id);
            let found = results.iter().position(|result| Some(&result.call_id) == logged_id);
            let text = if reply.stop == Stop::Done { INTERRUPTED } else { NOT_RUN };
            let mut outcome = Outcome { id: id.clone(), text, is_error: true, images: &[] };
            if let Some(ToolResult { content, is_error, .. }) = found.map(|at| results.remove(at)) {
                outcome.text = if is_blank(&content.text) { NO_OUTPUT } else { &content.text };
                outcome.is_error = *is_error;
                if self.rules.images && self.rules.format != Format::Chat && !is_error {
                    outcome.images = &content.images;
                } else {
                    later_images.extend(content.images.chunks(1));
                }
            }
            self.items.push(Item::Result(outcome));
        }
        later_images.into_iter().for_each(|image| self.add_images(image));
    }
}

fn has_wire(part: &Part) -> bool {
    part.wire.is_some()
}

fn is_substance(part: &Part) -> bool {
    match &part.kind {
        PartKind::Text(text) => !is_blank(text),
        PartKind::Call(_) => true,
        PartKind::Reasoning(_) | PartKind::Other => false,
    }
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.chars().all(char::is_whitespace)
}

fn is_identifier(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    (1..=64).contains(&text.len()) && text.bytes().all(allowed)
}

fn object_or_empty(arguments: &str) -> &RawValue {
    // Skimming is quick, but passes what servers refuse: half a surrogate pair, and deep nesting.
    let brackets = || arguments.bytes().filter(|byte| matches!(byte, b'[' | b'{')).count();
    let is_sound = || {
        (!arguments.contains("\\u") && brackets() < 100)
            || serde_json::from_str::<serde_json::Value>(arguments).is_ok()
    };
    match serde_json::from_str::<&RawValue>(arguments) {
        Ok(raw) if raw.get().starts_with('{') && is_sound() => raw,
        _ => serde_json::from_str("{}").expect("an empty object is JSON"),
    }
}
