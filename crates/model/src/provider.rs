//! The seam between the agent and any model: one request in, one reply out.

use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;

use crate::{Message, Reply, ToolSpec, Usage};

/// A model that can be asked for a reply. Dropping a future cancels it.
#[async_trait]
pub trait Provider: Send + Sync {
    /// What is known of the model without asking its server.
    fn model(&self) -> &Model;

    /// Streams one reply through `on_delta` and returns it whole.
    async fn reply(&self, request: Request<'_>, on_delta: OnDelta<'_>) -> Result<Reply, Error>;

    /// The context window in tokens. A local server is asked, once, for the one it really has.
    async fn window(&self) -> u64 {
        self.model().window
    }

    /// Whether the model is to act through code blocks: see [`ToolCalls::Blocks`](crate::ToolCalls).
    async fn wants_blocks(&self) -> bool {
        false
    }
}

/// Receives a reply as it arrives.
pub type OnDelta<'a> = &'a mut (dyn FnMut(Delta) + Send);

/// Everything that a model is sent.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The system prompt.
    pub system: &'a str,
    /// The tools on offer.
    pub tools: &'a [ToolSpec],
    /// The history as it was logged. The provider makes it valid.
    pub messages: &'a [Message],
    /// Names the session, so that its requests find the same cache.
    pub cache_key: &'a str,
    /// How many tokens of the window are left for the reply.
    pub room: u64,
}

/// Progress of a reply.
#[derive(Clone, Debug, PartialEq)]
pub enum Delta {
    /// More visible text.
    Text(String),
    /// More reasoning.
    Reasoning(String),
    /// The attempt failed. What it streamed is void, and another starts after `wait`.
    Retry {
        /// How many attempts have failed.
        attempt: u32,
        /// The pause before the next.
        wait: Duration,
        /// What went wrong.
        reason: String,
    },
    /// An attempt that failed or was cancelled had used this much, as far as its server said.
    /// It is billed like any other.
    Wasted(Usage),
}

/// What is known of a model.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// `PROVIDER/ID`.
    pub name: String,
    /// The context window, in tokens.
    pub window: u64,
    /// The longest reply, in tokens.
    pub max_output: u64,
    /// Whether it takes images.
    pub images: bool,
    /// `None` where the price is unknown.
    pub price: Option<Price>,
}

/// US dollars per million tokens.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Price {
    /// Uncached input.
    pub input: f64,
    /// Output.
    pub output: f64,
    /// Input read from the cache.
    pub cache_read: f64,
    /// Input written to the cache.
    pub cache_write: f64,
    /// What a long prompt costs on top.
    pub long_context: Option<Surcharge>,
}

/// Factors on the price of a whole request, once its prompt is long.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Surcharge {
    /// The longest prompt at the ordinary price, in tokens.
    pub above: u64,
    /// The factor on input, cached or not.
    pub input: f64,
    /// The factor on output.
    pub output: f64,
}

impl Price {
    /// What one request cost, in US dollars. Add up costs, not usage: the tier is per request.
    pub fn cost(&self, usage: &Usage) -> f64 {
        let input = usage.input_tokens as f64 * self.input
            + usage.cache_read_tokens as f64 * self.cache_read
            + usage.cache_write_tokens as f64 * self.cache_write;
        let output = usage.output_tokens as f64 * self.output;
        match self.long_context {
            Some(long) if usage.prompt_tokens() > long.above => {
                (input * long.input + output * long.output) / 1e6
            }
            _ => (input + output) / 1e6,
        }
    }
}

/// A failure that retrying the same request did not cure, or cannot.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What the caller can do about it.
    pub kind: ErrorKind,
    /// What happened and what to do next, for the person.
    pub message: String,
}

impl Error {
    pub(crate) fn fatal(message: impl Into<String>) -> Error {
        Error { kind: ErrorKind::Fatal, message: message.into() }
    }

    pub(crate) fn unavailable(message: String) -> Error {
        Error { kind: ErrorKind::Unavailable, message }
    }
}

/// What the caller can do about an [`Error`].
#[derive(Clone, Debug, PartialEq)]
pub enum ErrorKind {
    /// The history does not fit: shorten it.
    Overflow {
        /// The real window, where the server gave it away.
        window: Option<u64>,
    },
    /// The server rejected replayed reasoning: send the history without.
    Reasoning,
    /// The server rejected an image: send the history without.
    Image,
    /// No request would be answered now: the key is refused, the quota spent or the server away.
    Unavailable,
    /// Nothing: the person must act.
    Fatal,
}
