//! Explaining a missed prompt cache, which is the usual cause of a surprising bill.

use trench_model::Reply;

use crate::session::now;

/// Some providers cache nothing shorter, and a miss of less costs next to nothing.
const MIN_TOKENS: u64 = 4_096;
/// The shortest life that a provider gives a cache entry.
const LIFE_MINUTES: u64 = 5;

/// What the provider should have in its cache.
#[derive(Default)]
pub(crate) struct Cache {
    model: String,
    /// Zero until this provider has shown that it caches.
    tokens: u64,
    at: u64,
    broken: Option<&'static str>,
}

impl Cache {
    pub fn observe(&mut self, reply: &Reply, at: u64) {
        let usage = reply.usage;
        if usage.prompt_tokens() > 0 {
            let caches = usage.cache_read_tokens + usage.cache_write_tokens > 0;
            let tokens = if caches { usage.prompt_tokens() } else { 0 };
            *self = Cache { model: reply.model.clone(), tokens, at, broken: None };
        }
    }

    pub fn break_for(&mut self, cause: &'static str) {
        self.broken = Some(cause);
    }

    /// A notice, if the request for `reply` paid again for what should have been cached.
    pub fn explain_miss(&self, reply: &Reply) -> Option<String> {
        let expected = self.tokens.min(reply.usage.prompt_tokens());
        if expected < MIN_TOKENS || reply.usage.cache_read_tokens >= expected / 2 {
            return None;
        }
        let idle = now().saturating_sub(self.at) / 60_000;
        let cause = if reply.model != self.model {
            "the model changed".to_owned()
        } else if let Some(cause) = self.broken {
            cause.to_owned()
        } else if idle >= LIFE_MINUTES {
            format!("it expired in the {idle} minutes since the last request")
        } else {
            "the provider dropped it, though the request extended the last".to_owned()
        };
        let missed = expected - reply.usage.cache_read_tokens;
        Some(format!("The prompt cache was missed for {missed} tokens: {cause}."))
    }
}
