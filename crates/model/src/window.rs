//! Finds the context window that a local server really has, and whether its model is small.
//!
//! The window is often far smaller than the model's, and some servers cut a prompt to fit without a word.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::Value;
use tokio::sync::Mutex;

use crate::client::Client;
use crate::{Error, ErrorKind};

/// A model with fewer parameters does poorly with a tools API.
const SMALL_MODEL: u64 = 5_000_000_000;
/// Generous for code, so that an estimate errs low.
const BYTES_PER_TOKEN: u64 = 4;
/// Where a model's entry may name its window: llama.cpp twice, vLLM, LM Studio, Ollama.
const FIELDS: [&str; 5] = [
    "/meta/n_ctx",
    "/default_generation_settings/n_ctx",
    "/max_model_len",
    "/loaded_context_length",
    "/context_length",
];

#[derive(Default)]
pub(crate) struct Window {
    known: Mutex<Knowledge>,
    is_small: AtomicBool,
}

#[derive(Default)]
struct Knowledge {
    size: Option<u64>,
    asked_at_start: bool,
    asked_since: bool,
}

impl Window {
    /// Whether the server, when asked for the window, said that its model is small.
    pub fn is_of_small_model(&self) -> bool {
        self.is_small.load(Relaxed)
    }

    /// The real window if the server gives it away, and else the catalog's.
    pub async fn size(&self, client: &Client) -> u64 {
        let entry = &client.entry;
        let mut known = self.known.lock().await;
        // A distant server is not worth a round trip before the first request.
        let near = entry.provider.local || client.endpoint.is_loopback();
        if near && !std::mem::replace(&mut known.asked_at_start, true) && known.size.is_none() {
            known.size = self.ask(client, 1).await;
        }
        known.size.map_or(entry.model.window, |size| size.min(entry.row.window.unwrap_or(size)))
    }

    /// Fails if the server, which counted `counted` tokens, cannot have read all that was sent.
    pub async fn check_for_cut(
        &self,
        client: &Client,
        sent_bytes: usize,
        counted: u64,
    ) -> Result<(), Error> {
        let provider = &client.entry.provider;
        if provider.window_paths.is_empty() {
            return Ok(());
        }
        let estimate = sent_bytes as u64 / BYTES_PER_TOKEN;
        let mut known = self.known.lock().await;
        // A server that loads models on demand knows the window only now.
        let worth_asking = provider.local || (counted >= 512 && counted < estimate * 3 / 4);
        if known.size.is_none() && worth_asking && !std::mem::replace(&mut known.asked_since, true)
        {
            known.size = self.ask(client, usize::MAX).await;
        }
        let Some(window) = cut_to(known.size, estimate, counted) else { return Ok(()) };
        let name = &provider.name;
        Err(Error {
            kind: ErrorKind::Overflow { window: Some(window) },
            message: format!(
                "{name} cut a prompt of about {estimate} tokens to fit its window of {window}. \
                 Give the server a larger one (for Ollama, set OLLAMA_CONTEXT_LENGTH)."
            ),
        })
    }

    async fn ask(&self, client: &Client, pages: usize) -> Option<u64> {
        for path in client.entry.provider.window_paths.iter().take(pages) {
            let Some(page) = client.endpoint.page(path).await else { continue };
            let Some(model) = model_in(&page, &client.entry.id) else { continue };
            let number = |field| model.pointer(field)?.as_u64().filter(|&number| number > 0);
            self.is_small
                .fetch_or(number("/meta/n_params").is_some_and(|it| it < SMALL_MODEL), Relaxed);
            if let Some(size) = FIELDS.into_iter().find_map(number) {
                return Some(size);
            }
        }
        None
    }
}

/// The window, if the counts show that a prompt was cut to it or to half of it.
fn cut_to(window: Option<u64>, estimate: u64, counted: u64) -> Option<u64> {
    let stopped_at = |size: u64| counted.abs_diff(size) <= 16;
    match window {
        Some(window) => {
            let overfull = estimate > window && (counted < estimate * 3 / 4 || stopped_at(window));
            let halved = estimate > window * 3 / 4 && stopped_at(window / 2);
            (overfull || halved).then_some(window)
        }
        // A low count alone proves nothing: some servers leave out what they had cached.
        None => (10..=20)
            .map(|power| 1 << power)
            .find(|&size| stopped_at(size) && estimate > size * 3 / 2),
    }
}

fn model_in<'a>(page: &'a Value, id: &str) -> Option<&'a Value> {
    let is_ours = |model: &&Value| {
        let mut names =
            ["id", "name", "model"].into_iter().filter_map(|field| model[field].as_str());
        names.any(|name| name == id || name.strip_suffix(":latest") == Some(id))
    };
    match page["data"].as_array().or(page["models"].as_array()).map(Vec::as_slice) {
        // llama.cpp answers to any name.
        Some([only]) if only.get("meta").is_some() => Some(only),
        Some(models) => models.iter().find(is_ours),
        None => Some(page),
    }
}
