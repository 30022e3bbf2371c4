//! Keeps calls out of the text that is shown while a reply streams.
//!
//! Text passes until something might be a call. The rest waits for the whole reply, since only
//! that tells a call from a quoted example.

use super::OPEN;
use crate::Delta;

/// How the JSON of a call with no tags begins, less its white space.
const BARE_CALL: &str = r#"{"name""#;

#[derive(Default)]
pub struct Screen {
    /// How many bytes of the reply's text have been shown.
    shown: usize,
    held: String,
    closed: bool,
}

impl Screen {
    /// What may be shown now of `delta`.
    pub fn pass(&mut self, delta: Delta) -> Option<Delta> {
        match delta {
            Delta::Text(more) => self.text(&more).map(Delta::Text),
            Delta::Reasoning(_) | Delta::Wasted(_) => Some(delta),
            Delta::Retry { .. } => {
                *self = Screen::default();
                Some(delta)
            }
        }
    }

    /// What has yet to be shown of `text`, which begins as the reply does.
    pub fn rest_of<'a>(&self, text: &'a str) -> &'a str {
        text.get(self.shown..).unwrap_or_default()
    }

    fn text(&mut self, more: &str) -> Option<String> {
        if self.closed {
            return None;
        }
        self.held.push_str(more);
        if self.shown == 0 && may_be_lone_call(&self.held) {
            // Past this length it is one, and need not be looked at again.
            self.closed = self.held.len() > 200;
            return None;
        }
        let tag = self.held.find(OPEN);
        self.closed = tag.is_some();
        let start_of_tag = || self.held.rfind('<').filter(|&at| OPEN.starts_with(&self.held[at..]));
        let clear = tag.or_else(start_of_tag).unwrap_or(self.held.len());
        self.shown += clear;
        (clear > 0).then(|| self.held.drain(..clear).collect())
    }
}

/// Whether a reply that starts so may be nothing but a call, bare or in a code block.
fn may_be_lone_call(start: &str) -> bool {
    let mut start = start.trim_start();
    if "```".starts_with(start) {
        return true;
    }
    if start.starts_with("```") {
        start = start.split_once('\n').map_or("", |(_, code)| code);
    }
    let agrees = |opening: &str| {
        start.chars().filter(|c| !c.is_whitespace()).zip(opening.chars()).all(|(a, b)| a == b)
    };
    agrees(BARE_CALL) || agrees(OPEN)
}
