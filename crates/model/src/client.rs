//! One model behind one URL, as a [`Provider`].

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use async_trait::async_trait;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, RequestBuilder};

use crate::catalog::Entry;
use crate::endpoint::Endpoint;
use crate::history::{self, Rules};
use crate::text::TextCalls;
use crate::window::Window;
use crate::wire::{self, Prompt};
use crate::{
    Catalog, Delta, Error, Model, OnDelta, Provider, Reply, Request, ToolCalls, effort, retry,
};

/// Below this a reply is of no use, so let the server say that the window is full.
const MIN_OUTPUT_TOKENS: u64 = 256;

/// Which model to talk to, and how.
#[derive(Clone, Default)]
pub struct Connection {
    /// `PROVIDER/ID`.
    pub model: String,
    /// The API key.
    pub key: Option<String>,
    /// In place of the provider's usual one.
    pub base_url: Option<String>,
    /// More headers for each request, as lines of `Name: value`.
    pub headers: Option<String>,
    /// How hard to think, from `none` to `max`.
    pub effort: Option<String>,
    /// How tools are offered, if not in the way that suits the model's size.
    pub tool_calls: Option<ToolCalls>,
}

/// Makes a provider that retries, and that recovers calls written as text. Does no I/O.
pub fn connect(catalog: &Catalog, connection: Connection) -> Result<Arc<dyn Provider>, Error> {
    let Connection { model, key, base_url, headers, effort, tool_calls } = connection;
    let entry = catalog.entry(&model)?;
    let provider = &entry.provider;
    let mut endpoint = Endpoint::new(provider, base_url.as_deref(), key.as_deref())?;
    endpoint.add_headers(headers.as_deref().unwrap_or_default())?;
    // Somebody's own server may well need no key.
    let needs_key = !provider.key_optional && base_url.is_none();
    if let Some(variable) =
        provider.key_variables.first().filter(|_| needs_key && !endpoint.has_key())
    {
        return Err(Error::fatal(format!("{model} needs an API key. Set {variable}.")));
    }
    let effort = effort.as_ref().or(entry.row.effort.as_ref());
    let effort = effort.map(|it| effort::fit(it, entry.row.efforts.as_deref())).transpose()?;
    let client = Client {
        entry,
        endpoint,
        effort,
        window: Window::default(),
        has_connected: AtomicBool::new(false),
        last_body_bytes: AtomicUsize::new(0),
    };
    Ok(Arc::new(TextCalls { inner: client, mode: tool_calls }))
}

pub(crate) struct Client {
    pub entry: Entry,
    pub endpoint: Endpoint,
    /// Whether a connection may have been kept alive.
    pub has_connected: AtomicBool,
    effort: Option<&'static str>,
    window: Window,
    last_body_bytes: AtomicUsize,
}

#[async_trait]
impl Provider for Client {
    fn model(&self) -> &Model {
        &self.entry.model
    }

    async fn reply(&self, request: Request<'_>, on_delta: OnDelta<'_>) -> Result<Reply, Error> {
        let (http, text_bytes) = self.prepare(request)?;
        let reply = retry::until_whole(self, http, on_delta).await?;
        let checked = self.window.check_for_cut(self, text_bytes, reply.usage.prompt_tokens());
        checked.await.inspect_err(|_| on_delta(Delta::Wasted(reply.usage)))?;
        Ok(reply)
    }

    async fn window(&self) -> u64 {
        self.window.size(self).await
    }

    async fn wants_blocks(&self) -> bool {
        self.window.size(self).await;
        self.window.is_of_small_model()
    }
}

impl Client {
    /// The HTTP request, and how many bytes of text the model should find in it.
    fn prepare(&self, request: Request<'_>) -> Result<(RequestBuilder, usize), Error> {
        let Entry { model, provider, row, .. } = &self.entry;
        let items = history::valid(request.messages, &Rules::of(&self.entry));
        let prompt = Prompt {
            entry: &self.entry,
            request,
            items: &items,
            effort: self.effort,
            max_output: request.room.max(MIN_OUTPUT_TOKENS).min(model.max_output),
            knows_max_output: row.max_output.or(provider.max_output).is_some()
                || self.window.is_of_small_model(),
            first_party: self.endpoint.is_anthropic(),
        };
        // Each request is a little longer than the last, so this is its only allocation.
        let mut body = Vec::with_capacity(self.last_body_bytes.load(Relaxed) + (64 << 10));
        let path = wire::write(&prompt, &mut body);
        self.last_body_bytes.store(body.len(), Relaxed);

        let mut http = self.endpoint.request(Method::POST, path)?;
        http = http.header(CONTENT_TYPE, "application/json").header(ACCEPT, "text/event-stream");
        if let Some(header) = &provider.session_header {
            http = http.header(header, request.cache_key);
        }
        Ok((http.body(body), prompt.text_bytes()))
    }
}
