//! A provider that plays back recorded replies.

use std::collections::VecDeque;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{Delta, Error, Model, OnDelta, PartKind, Price, Provider, Reply, Request};

/// Answers each request with the next recorded reply, whatever was asked. It costs nothing.
pub struct Replay {
    model: Model,
    replies: Mutex<VecDeque<Reply>>,
}

impl Replay {
    /// Plays `replies` in order.
    pub fn new(replies: Vec<Reply>) -> Replay {
        let model = Model {
            name: "replay/recording".into(),
            // So large that no compaction takes a reply that was meant for something else.
            window: 100_000_000,
            max_output: 128_000,
            images: true,
            price: Some(Price::default()),
        };
        Replay { model, replies: Mutex::new(replies.into()) }
    }
}

#[async_trait]
impl Provider for Replay {
    fn model(&self) -> &Model {
        &self.model
    }

    async fn reply(&self, _: Request<'_>, on_delta: OnDelta<'_>) -> Result<Reply, Error> {
        let next = self.replies.lock().pop_front();
        let reply = next.ok_or_else(|| Error::fatal("The recording has no more replies."))?;
        for part in &reply.parts {
            if let PartKind::Reasoning(text) = &part.kind {
                on_delta(Delta::Reasoning(text.clone()));
            }
        }
        let text = reply.text();
        if !text.is_empty() {
            on_delta(Delta::Text(text));
        }
        // Under another name, its signatures are never sent to a model that did not see this history.
        Ok(Reply { model: self.model.name.clone(), ..reply })
    }
}
