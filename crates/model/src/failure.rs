//! Sorts what servers say when they fail by what can be done about it.

use std::time::Duration;

use serde_json::Value;

use crate::client::Client;
use crate::{Error, ErrorKind};

const MAX_MESSAGE_CHARS: usize = 500;
/// A smaller number is something else.
const MIN_WINDOW: u64 = 256;

const QUOTA: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "billing_hard_limit",
    "spend_limit_reached",
    "credit balance is too low",
    "insufficient balance",
    "insufficient credits",
    "requestsperday",
];
const BAD_KEY: &[&str] =
    &["authentication_error", "invalid_api_key", "api key not valid", "valid api key"];
const THROTTLED: &[&str] = &["rate limit", "rate_limit", "too many requests", "throttl"];
const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "prompt too long",
    "request_too_large",
    "context_length_exceeded",
    "exceed_context_size",
    "exceed context limit",
    "exceeds the context window",
    "exceeds the available context size",
    "exceeds the maximum number of tokens",
    "input token count",
    "maximum context length",
    "greater than the context length",
    "reduce the length of the messages",
    "too large for model with",
    "context size has been exceeded",
];
/// In the text of an overflow, the window is the number that follows one of these.
const BEFORE_WINDOW: &[&str] = &[
    "\"n_ctx\":",
    "tokens > ",
    "maximum context length is ",
    "available context size (",
    "context length of only ",
    "context length of ",
    "n_ctx: ",
    "tokens allowed (",
    "for model with ",
];
const REASONING: &[&str] = &[
    "signature",
    "bound to a different conversation",
    "thinking block",
    "thinking` block",
    "encrypted content",
    "encrypted_content",
    "type 'reasoning'",
    "'reasoning' item",
    "reasoning_content",
    "reasoning_details",
];
const IMAGE: &[&str] = &["image", "multimodal", "multi-modal"];
/// Errors inside a stream have no status, and are worth another try unless they say one of these.
const HOPELESS: &[&str] =
    &["invalid_prompt", "invalid_request", "_policy", "permission_error", "not_found"];

/// Why one attempt gave no reply.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The same request may work later: `after` this long, if the server said.
    Transient {
        reason: String,
        after: Option<Duration>,
    },
    /// Nothing came for this long.
    Stalled(Duration),
    /// No connection could be made, for this reason.
    Unreachable(String),
    Final(Error),
}

impl Failure {
    pub fn transient(reason: impl Into<String>) -> Failure {
        Failure::Transient { reason: reason.into(), after: None }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Final(error)
    }
}

/// An error as a server sent it.
#[derive(Debug, Default)]
pub(crate) struct Complaint {
    pub status: Option<u16>,
    pub body: String,
    pub retry_after: Option<Duration>,
    pub should_retry: Option<bool>,
}

impl Complaint {
    /// An error in a response whose status was 200.
    pub fn in_stream(body: String) -> Complaint {
        Complaint { body, ..Complaint::default() }
    }

    pub fn classify(self, client: &Client) -> Failure {
        let json: Value = serde_json::from_str(&self.body).unwrap_or_default();
        // Gemini wraps its error in an array, and vLLM does not wrap it at all.
        let outer = json.get(0).unwrap_or(&json);
        let error = outer.get("error").unwrap_or(outer);
        let status = self.status.or_else(|| error["code"].as_u64()?.try_into().ok());
        let body = page_title(&self.body).unwrap_or(&self.body);
        // Written anew, since some servers escape the `>` and `'` that the phrases hold.
        let text = if json.is_null() { body.into() } else { json.to_string() }.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));

        let (provider, address) = (&client.entry.provider, client.endpoint.address());
        let words = client.endpoint.without_key(&words(error, body));
        let words: String = words.chars().take(MAX_MESSAGE_CHARS).collect();
        let code = status.map(|status| format!(" ({status})")).unwrap_or_default();
        let reason = format!("{}{code}: {}", provider.name, words.trim_end_matches('.'));
        let stop = |kind, advice: &str| {
            Failure::Final(Error { kind, message: format!("{reason}. {advice}").trim_end().into() })
        };
        let fatal = |advice: &str| stop(ErrorKind::Fatal, advice);

        let throttled = status == Some(429) || says(THROTTLED);
        let about_request = !throttled && !matches!(status, Some(502..));
        let passing = match status {
            Some(status) => throttled || matches!(status, 408 | 409 | 500..),
            None => !says(HOPELESS),
        };
        if status == Some(402) || says(QUOTA) {
            stop(
                ErrorKind::Unavailable,
                "The account's quota or credit is spent. Add to it, or choose another model with --model.",
            )
        } else if status == Some(401) || says(BAD_KEY) {
            let variables = provider.key_variables.join(" or ");
            let place = if variables.is_empty() { "the API key" } else { &variables };
            let problem =
                if client.endpoint.has_key() { "The key was refused" } else { "No key was sent" };
            stop(ErrorKind::Unavailable, &format!("{problem}. Check {place}."))
        } else if status == Some(413) || (!throttled && says(OVERFLOW)) {
            let window = BEFORE_WINDOW
                .iter()
                .filter_map(|marker| number_after(&text, marker))
                .find(|&size| size >= MIN_WINDOW);
            stop(ErrorKind::Overflow { window }, "")
        } else if status == Some(403) {
            fatal("Check that the key may use this model, or choose another with --model.")
        } else if about_request && says(REASONING) {
            stop(ErrorKind::Reasoning, "")
        } else if about_request && says(IMAGE) {
            stop(ErrorKind::Image, "")
        } else if self.should_retry.unwrap_or(passing) {
            // Gemini names the wait in its message alone.
            let named = number_after(&text, "please retry in ")
                .map(|seconds| Duration::from_secs(seconds.saturating_add(1)));
            Failure::Transient { reason, after: self.retry_after.or(named) }
        } else if matches!(status, Some(300..400)) {
            fatal(&format!(
                "{address} redirects, and a key never follows. Pass the final address as --base-url."
            ))
        } else if status == Some(404) {
            fatal(&format!(
                "Check the model's name, `{}`, and the base URL, {address}.",
                client.entry.id
            ))
        } else if says(&["retention"]) {
            fatal(
                "Choose a model without that condition, such as --model anthropic/claude-opus-5-5.",
            )
        } else if says(&["support tools", "support tool use", "enable-auto-tool-choice", "--jinja"])
        {
            fatal("Try --tool-calls text.")
        } else if says(&["max_tokens", "max_completion_tokens", "max_output_tokens"]) {
            fatal("In the config, set this model's `max_output` or its provider's `limit_field`.")
        } else if says(&["effort"]) {
            fatal("Choose another level with --effort.")
        } else if says(&["stream_options"]) {
            fatal("In the config, set `stream_options = false` for this provider.")
        } else {
            fatal("If only this session is refused, /compact sends it afresh.")
        }
    }
}

/// The message of an error, on one line.
fn words(error: &Value, body: &str) -> String {
    let mut message = match error.get("message").or(error.get("detail")).unwrap_or(error) {
        Value::String(message) => message.clone(),
        Value::Null if body.trim().is_empty() => "no explanation".into(),
        Value::Null => body.into(),
        other => other.to_string(),
    };
    // OpenRouter's own message says only that the provider behind it failed.
    if let Some(upstream) = error["metadata"]["raw"].as_str() {
        message = format!("{message}: {upstream}");
    }
    let words = message.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// A gateway's error page says all that it has to say in its title.
fn page_title(body: &str) -> Option<&str> {
    let title = body.split_once("<title>").and_then(|(_, rest)| rest.split('<').next());
    body.trim_start().starts_with('<').then(|| title.unwrap_or("a web page"))
}

fn number_after(text: &str, marker: &str) -> Option<u64> {
    let rest = text.split_once(marker)?.1.trim_start();
    let digits = rest.chars().take_while(|c| c.is_ascii_digit() || *c == ',');
    digits.filter(char::is_ascii_digit).collect::<String>().parse().ok()
}

/// The innermost error, which says what happened and does not repeat the URL.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
