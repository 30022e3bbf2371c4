//! One attempt: send the request, and feed its events to a decoder while they keep coming.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, Response};
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout, timeout_at};

use crate::catalog::ProviderRow;
use crate::client::Client;
use crate::endpoint::start_of_body;
use crate::failure::{Complaint, Failure, root_cause};
use crate::wire::{self, Decoder, Draft, Progress};
use crate::{Error, OnDelta, Reply};

const MAX_ERROR_BYTES: usize = 64 << 10;
/// Events spend a few hundred bytes on each token.
const MAX_STREAM_BYTES: usize = 256 << 20;
const MAX_EVENT_BYTES: usize = 32 << 20;
/// How long to wait for an error's body, or for the token counts after a finished reply.
const AFTERTHOUGHT: Duration = Duration::from_secs(5);
/// How long to wait for the end of the body, without which the connection cannot be used again.
const LINGER: Duration = Duration::from_millis(20);

/// How long a server may stay silent. Pings are silence.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    first_token: Duration,
    stall: Duration,
}

impl Patience {
    pub fn of(provider: &ProviderRow) -> Patience {
        // A local server may have to load the model, and reads a long prompt slowly.
        let (first_token, stall) = if provider.local { (600.0, 120.0) } else { (120.0, 60.0) };
        let seconds = |set: Option<f64>, usual: f64| {
            Duration::from_secs_f64(set.filter(|set| *set > 0.0).unwrap_or(usual).min(86_400.0))
        };
        Patience {
            first_token: seconds(provider.first_token_seconds, first_token),
            stall: seconds(provider.stall_seconds, stall),
        }
    }

    pub fn doubled(self) -> Patience {
        Patience { first_token: self.first_token * 2, stall: self.stall * 2 }
    }
}

pub(crate) async fn attempt(
    client: &Client,
    http: &RequestBuilder,
    patience: Patience,
    on_delta: OnDelta<'_>,
) -> Result<Reply, Failure> {
    let sent = timeout(patience.first_token, send(client, http)).await;
    let response = sent.map_err(|_| Failure::Stalled(patience.first_token))??;
    if !response.status().is_success() {
        return Err(complaint(response).await.classify(client));
    }
    let mut draft = Draft::new(on_delta);
    let mut decoder = wire::decoder(client.entry.provider.format);
    let mut start = Vec::new();
    let events = events(response, &mut start);
    if let Err(failure) = read(client, events, patience, decoder.as_mut(), &mut draft).await {
        return Err(not_a_stream(client, &start).unwrap_or(failure));
    }
    decoder.finish(&mut draft);
    Ok(draft.into_reply(&client.entry.model.name))
}

async fn send(client: &Client, http: &RequestBuilder) -> Result<Response, Failure> {
    let invalid =
        || Error::fatal("The request is not valid. Check the provider's row in the config.");
    let mut result = http.try_clone().ok_or_else(invalid)?.send().await;
    // Servers drop idle connections as a matter of course, which is not worth a notice.
    if client.has_connected.swap(true, Relaxed)
        && result.as_ref().is_err_and(|error| !error.is_connect())
    {
        result = http.try_clone().ok_or_else(invalid)?.send().await;
    }
    result.map_err(|error| {
        let error = error.without_url();
        let cause = root_cause(&error);
        if cause.contains("certificate") {
            let address = client.endpoint.address();
            let advice =
                "If you trust it, add its authority to the system's roots or to SSL_CERT_FILE.";
            Error::fatal(format!("Cannot verify {address}: {cause}. {advice}")).into()
        } else if error.is_connect() {
            Failure::Unreachable(cause)
        } else {
            Failure::transient(format!("the connection failed: {cause}"))
        }
    })
}

async fn complaint(response: Response) -> Complaint {
    let status = Some(response.status().as_u16());
    let retry_after = retry_after(response.headers());
    let should_retry =
        header(response.headers(), "x-should-retry").and_then(|value| value.parse().ok());
    let body = timeout(AFTERTHOUGHT, start_of_body(response, MAX_ERROR_BYTES)).await;
    let body = String::from_utf8_lossy(&body.unwrap_or_default()).into_owned();
    Complaint { status, body, retry_after, should_retry }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let until_date = || {
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        let date = parser.parse_timestamp(header(headers, "retry-after")?).ok()?;
        Some(date.duration_since(Timestamp::now()).as_secs_f64())
    };
    let seconds = number("retry-after-ms").map(|ms| ms / 1000.0).or_else(|| number("retry-after"));
    Duration::try_from_secs_f64(seconds.or_else(until_date)?).ok()
}

/// The data of each event. Keeps the first bytes in `start`, in case they are no events.
fn events(response: Response, start: &mut Vec<u8>) -> impl Stream<Item = Result<String, Failure>> {
    let (mut total, mut in_line) = (0, 0);
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
        if total < MAX_ERROR_BYTES {
            start.extend_from_slice(&chunk);
        }
        total += chunk.len();
        in_line = if chunk.contains(&b'\n') { 0 } else { in_line + chunk.len() };
        if total > MAX_STREAM_BYTES || in_line > MAX_EVENT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok::<_, io::Error>(chunk)
    });
    // Some servers leave out the blank line after their last event.
    let chunks = chunks.chain(stream::iter([Ok("\n\n".into())]));
    SseByteStream::new(chunks).map(|event| match event {
        Ok(event) => Ok(event.data.unwrap_or_default()),
        Err(sse_stream::Error::Body(error))
            if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::FileTooLarge) =>
        {
            Err(too_large())
        }
        Err(error) => {
            Err(Failure::transient(format!("the reply was cut off: {}", root_cause(&error))))
        }
    })
}

async fn read(
    client: &Client,
    events: impl Stream<Item = Result<String, Failure>>,
    patience: Patience,
    decoder: &mut dyn Decoder,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    let mut events = std::pin::pin!(events);
    let (mut since, mut allowed, mut finished) = (Instant::now(), patience.first_token, false);
    loop {
        let data = match timeout_at(since + allowed, events.next()).await {
            Ok(Some(Ok(data))) => data,
            _ if finished => return Ok(()),
            Ok(Some(Err(failure))) => return Err(failure),
            Ok(None) => return Err(Failure::transient("the reply was cut off")),
            Err(_) => return Err(Failure::Stalled(allowed)),
        };
        let event = match data.trim() {
            "" => continue,
            "[DONE]" if finished => break,
            "[DONE]" => return Err(Failure::transient("the reply ended before it was finished")),
            json => serde_json::from_str(json)
                .map_err(|_| Failure::transient("the server sent a broken event"))?,
        };
        let progress = decoder.event(event, draft);
        if draft.is_too_large() {
            return Err(too_large());
        }
        allowed = match progress {
            Progress::None => continue,
            Progress::Some => patience.stall,
            Progress::Unseen => patience.stall * 5,
            Progress::Finished => {
                finished = true;
                AFTERTHOUGHT
            }
            Progress::Over => break,
            Progress::Failed(error) => {
                return Err(Complaint::in_stream(error.to_string()).classify(client));
            }
        };
        since = Instant::now();
    }
    let _ = timeout(LINGER, events.count()).await;
    Ok(())
}

/// Explains a body that came with status 200 but is a JSON document or a web page.
fn not_a_stream(client: &Client, start: &[u8]) -> Option<Failure> {
    let body = String::from_utf8_lossy(start);
    if !body.trim_start().starts_with(['{', '[', '<']) {
        return None;
    }
    if !body.trim_start().starts_with('<') && body.contains("\"error\"") {
        return Some(Complaint::in_stream(body.into_owned()).classify(client));
    }
    let address = client.endpoint.address();
    Some(
        Error::fatal(format!(
            "{address} did not answer with a stream of events. Check the base URL."
        ))
        .into(),
    )
}

fn too_large() -> Failure {
    Error::fatal("The reply grew larger than any model writes, and was dropped. Check the server.")
        .into()
}
