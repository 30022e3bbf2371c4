//! `fetch_url`: a page as Markdown.

mod markdown;

use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Response, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use trench_workspace::{Text, is_image, size};

use super::intake::{self, Intake};
use crate::context::cut_middle;
use crate::{Action, Call, Effect, Output, Tool, ToolError};

const MAX_BYTES: usize = 8 << 20;
const MAX_REDIRECTS: usize = 10;
/// For each request with its body, and for converting it. A wait for approval does not count.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct FetchUrl(pub Intake);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    url: String,
}

impl Tool for FetchUrl {
    type Input = Input;
    const NAME: &'static str = "fetch_url";
    const DESCRIPTION: &'static str = "Get a web page as Markdown.";
    const EFFECT: Effect = Effect::Reads;

    fn title(&self, input: &Input) -> String {
        input.url.clone()
    }

    async fn run(&self, input: Input, call: &Call<'_>) -> Result<Output, ToolError> {
        let asked = Url::parse(input.url.trim())
            .map_err(|error| format!("Not a URL ({error}). Start it with https://."))?;
        let mut response = follow(asked.clone(), call).await?;
        let (body, is_whole) = read_body(&mut response).await?;
        let status = response.status();
        if status.is_success() && is_image(&body) {
            let mut output = Output::text("[image]");
            output.content.images.push(intake::image_for(body, call).await?);
            return Ok(output);
        }

        let url = response.url();
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let kind = kind.unwrap_or_default().to_ascii_lowercase();
        let moved = if url.path() == asked.path() && url.origin() == asked.origin() {
            String::new()
        } else {
            format!("[redirected to {url}]\n")
        };
        let page = as_text(&body, &kind).await;
        if !status.is_success() {
            let page = call.agent.route.mask(&page.unwrap_or_default());
            return Err(format!("{moved}HTTP {status}\n{}", cut_middle(&page, 1000)).into());
        }
        let page = Some(page?).filter(|page| !page.trim().is_empty());
        let page =
            self.0.text(page.as_deref().unwrap_or("[no text; it may need JavaScript]"), call);
        let cut = format!("\n[only the first {} were fetched]", size(MAX_BYTES as u64));
        Ok(Output::text(moved + &page + if is_whole { "" } else { &cut }))
    }
}

/// Gets `url`. Redirects are followed here, so that no host is contacted without leave.
async fn follow(mut url: Url, call: &Call<'_>) -> Result<Response, ToolError> {
    let mut allowed = Vec::new();
    for _ in 0..=MAX_REDIRECTS {
        let host = url.host_str().filter(|_| matches!(url.scheme(), "http" | "https"));
        let host = host.ok_or_else(|| format!("Only http and https are fetched, not {url}."))?;
        let host = url.port().map_or(host.to_owned(), |port| format!("{host}:{port}"));
        if !allowed.contains(&host) {
            call.permit(Action::Fetch { host: &host, url: url.as_str() }).await?;
            allowed.push(host);
        }

        let client = trench_model::client_builder(&url).timeout(PATIENCE).build()?;
        let accepted = "text/markdown, text/html;q=0.9, */*;q=0.8";
        let response = client.get(url.clone()).header(ACCEPT, accepted).send().await;
        let response = response.map_err(failure)?;
        match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
            Some(next) => url = url.join(&String::from_utf8_lossy(next.as_bytes()))?,
            None => return Ok(response),
        }
    }
    Err(format!("Gave up after {MAX_REDIRECTS} redirects.").into())
}

/// The body up to the limit, and whether that is all of it.
async fn read_body(response: &mut Response) -> Result<(Vec<u8>, bool), ToolError> {
    let mut body = Vec::new();
    while let Some(piece) = response.chunk().await.map_err(failure)? {
        body.extend_from_slice(&piece);
        if body.len() > MAX_BYTES {
            body.truncate(MAX_BYTES);
            return Ok((body, false));
        }
    }
    Ok((body, true))
}

fn failure(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "The server took too long.".to_owned();
    }
    format!("The request failed: {}.", trench_model::root_cause(&error))
}

/// Decodes a body of the media type `kind`. HTML that will not convert stays as it is.
async fn as_text(body: &[u8], kind: &str) -> Result<String, String> {
    let label = kind.split(';').find_map(|part| part.trim().strip_prefix("charset="));
    let declared =
        label.and_then(|it| encoding_rs::Encoding::for_label(it.trim_matches('"').as_ref()));
    let text = match (declared, Text::new(body)) {
        (_, Err(_)) => return Err(format!("Not text: {} of {kind:?}.", size(body.len() as u64))),
        (Some(encoding), _) => encoding.decode(body).0.into_owned(),
        (None, Ok(text)) => text.view().to_owned(),
    };
    let is_html = kind.contains("html") || kind.is_empty() && text.trim_start().starts_with('<');
    if !is_html {
        return Ok(text);
    }
    let html = text.clone();
    let converting = tokio::task::spawn_blocking(move || markdown::convert(&html));
    let converted = tokio::time::timeout(PATIENCE, converting).await;
    Ok(if let Ok(Ok(Some(markdown))) = converted { markdown } else { text })
}
