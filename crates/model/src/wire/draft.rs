//! A reply while it arrives.

use std::collections::HashSet;
use std::mem::take;

use crate::history::is_blank;
use crate::{Delta, OnDelta, Part, PartKind, Reply, Stop, ToolCall, Usage};

/// Several times the longest reply of any model.
const MAX_BYTES: usize = 8 << 20;
const MAX_PARTS: usize = 1024;

pub(crate) struct Draft<'a> {
    pub parts: Vec<Part>,
    pub stop: Stop,
    pub usage: Usage,
    on_delta: OnDelta<'a>,
    bytes: usize,
    /// The parts whose text and whose reasoning were shown last.
    shown: [Option<usize>; 2],
}

impl<'a> Draft<'a> {
    pub fn new(on_delta: OnDelta<'a>) -> Self {
        Draft {
            parts: Vec::new(),
            stop: Stop::Done,
            usage: Usage::default(),
            on_delta,
            bytes: 0,
            shown: [None; 2],
        }
    }

    /// Starts a part, and returns its place.
    pub fn open(&mut self, kind: PartKind) -> usize {
        self.parts.push(kind.into());
        self.parts.len() - 1
    }

    pub fn open_call(&mut self, id: &str, name: &str) -> usize {
        self.open(PartKind::Call(ToolCall {
            id: id.into(),
            name: name.into(),
            arguments: String::new(),
        }))
    }

    /// Adds to a part's text, reasoning or arguments, and shows the first two.
    pub fn append(&mut self, at: usize, more: &str) {
        self.bytes += more.len();
        let (text, shown, delta): (_, _, fn(String) -> Delta) = match &mut self.parts[at].kind {
            _ if more.is_empty() => return,
            PartKind::Text(text) => (text, &mut self.shown[0], Delta::Text),
            PartKind::Reasoning(text) => (text, &mut self.shown[1], Delta::Reasoning),
            PartKind::Call(call) => return call.arguments.push_str(more),
            PartKind::Other => return,
        };
        text.push_str(more);
        // What is shown adds up to `Reply::text`, which puts a line break between parts.
        let is_another_part = shown.replace(at).is_some_and(|last| last != at);
        (self.on_delta)(delta(if is_another_part { format!("\n{more}") } else { more.into() }));
    }

    /// Sets a part's whole text, for a server that did not stream all of it.
    pub fn complete(&mut self, at: usize, whole: &str) {
        let (PartKind::Text(text)
        | PartKind::Reasoning(text)
        | PartKind::Call(ToolCall { arguments: text, .. })) = &mut self.parts[at].kind
        else {
            return;
        };
        match whole.strip_prefix(text.as_str()) {
            Some(rest) => self.append(at, rest),
            None if whole.is_empty() => {}
            None => whole.clone_into(text),
        }
    }

    pub fn is_too_large(&self) -> bool {
        self.bytes > MAX_BYTES || self.parts.len() > MAX_PARTS
    }

    /// The finished reply, in which each call has an id of its own.
    pub fn into_reply(mut self, model: &str) -> Reply {
        self.parts.retain(|part| !matches!(&part.kind, PartKind::Text(text) if text.is_empty()));
        let mut ids = HashSet::new();
        for part in &mut self.parts {
            let PartKind::Call(call) = &mut part.kind else { continue };
            if call.id.is_empty() || !ids.insert(call.id.clone()) {
                call.id = fresh_id();
            }
            // This is how servers stream a call that has no arguments.
            if is_blank(&call.arguments) {
                call.arguments = "{}".into();
            }
        }
        let (parts, stop) = (take(&mut self.parts), take(&mut self.stop));
        Reply { model: model.into(), parts, stop, usage: take(&mut self.usage) }
    }
}

/// However an attempt ends without a reply, a cancel included, what it used is reported.
impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if self.usage != Usage::default() {
            (self.on_delta)(Delta::Wasted(self.usage));
        }
    }
}

/// An id for a call that came without one, in the form that every provider accepts.
pub(crate) fn fresh_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(9).collect()
}
