//! What is retried, what is handed back to be mended, and what stops at once.

use std::time::Duration;

use futures_util::future::join_all;
use trench_model::{Connection, Delta, Error, ErrorKind};
use trench_testkit::{KEY, Server, Turn, Wire, json};

use crate::{Chat, agreeable, calls, connection};

const IMPATIENT: &str = "[providers]
anthropic = { first_token_seconds = 2, stall_seconds = 0.3 }
openai = { first_token_seconds = 2, stall_seconds = 0.3 }
compatible = { first_token_seconds = 2, stall_seconds = 0.3 }";

/// The error that `turn` gives, with no second request.
async fn final_error(turn: Turn) -> Error {
    let server = Server::start([turn]);
    let error = Chat::on(&server, Wire::Chat).try_ask().await.unwrap_err();
    assert_eq!(server.requests().len(), 1, "{error}");
    error
}

#[tokio::test]
async fn a_reply_that_does_not_finish_is_void_and_is_asked_for_again() {
    let faults: [fn(Turn) -> Turn; 7] = [
        Turn::cut,
        Turn::stall,
        Turn::pings,
        Turn::overloaded,
        |_| Turn::hang_up(),
        |_| Turn::default().pings(),
        |_| Turn::raw(200, "data: {\"cho\n\n"),
    ];
    let cases = Wire::ALL.into_iter().flat_map(|wire| faults.map(|fault| (wire, fault)));
    join_all(cases.map(|(wire, fault)| async move {
        let mut broken = Some(fault(Turn::text("Void.").and_call("read", json!({"path": "void"}))));
        let server = Server::with(move |_| broken.take().unwrap_or_else(|| Turn::text("Whole.")));
        let mut chat = Chat::with(connection(&server, wire), IMPATIENT);
        let reply = chat.ask().await;
        assert_eq!((chat.shown().as_str(), calls(&reply).len()), ("Whole.", 0), "{wire:?}");
        assert!(!chat.retries().is_empty());
        assert_eq!(server.request(0).body(), server.request(1).body());
    }))
    .await;
}

#[tokio::test]
async fn a_dropped_kept_alive_connection_is_replaced_at_once() {
    let server = Server::start([Turn::text("One."), Turn::hang_up(), Turn::text("Two.")]);
    let mut chat = Chat::on(&server, Wire::Chat);
    chat.ask().await;
    assert_eq!(chat.ask().await.text(), "Two.");
    assert!(chat.retries().is_empty());
}

#[tokio::test]
async fn the_wait_that_a_server_asks_for_is_announced_and_can_be_cancelled() {
    let date = jiff::Timestamp::now() + Duration::from_secs(100);
    let date =
        jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&date).unwrap();
    for (name, value) in
        [("retry-after", "100"), ("retry-after-ms", "100000"), ("retry-after", &date)]
    {
        let server =
            Server::start([Turn::error(429, "rate_limit_error", "Slow down.").header(name, value)]);
        let provider = Chat::on(&server, Wire::Messages).provider;
        let request =
            trench_model::Request { system: "", tools: &[], messages: &[], cache_key: "", room: 9 };
        let (sender, mut deltas) = tokio::sync::mpsc::unbounded_channel();
        let mut on_delta = |delta| sender.send(delta).unwrap();
        tokio::select! {
            reply = provider.reply(request, &mut on_delta) => panic!("no wait: {reply:?}"),
            delta = deltas.recv() => {
                let Some(Delta::Retry { attempt: 1, wait, reason }) = delta else { panic!("{delta:?}") };
                assert!((60..=100).contains(&wait.as_secs()), "{wait:?}");
                assert_eq!(reason, "anthropic (429): Slow down");
            }
        }
    }
}

#[tokio::test]
async fn endless_overload_is_given_up_on() {
    let server = Server::with(|_| {
        Turn::error(529, "overloaded_error", "Overloaded").header("retry-after", "0")
    });
    let mut chat = Chat::on(&server, Wire::Messages);
    assert!(chat.try_ask().await.unwrap_err().message.contains("Gave up after 9 attempts"));
    assert_eq!(chat.retries().len(), 8);
}

#[tokio::test]
async fn what_only_the_person_can_mend_stops_at_once_and_says_how() {
    for (turn, advice) in [
        (Turn::error(401, "invalid_api_key", &format!("Wrong key: {KEY}")), "Check TRENCH_API_KEY"),
        (
            Turn::raw(400, r#"[{"error":{"code":400,"message":"API key not valid."}}]"#),
            "Check TRENCH_API_KEY",
        ),
        (Turn::error(402, "", "Pay."), "quota or credit is spent"),
        (Turn::error(429, "insufficient_quota", "You exceeded it."), "quota or credit is spent"),
        (Turn::error(429, "workspace_spend_limit_reached", "No."), "quota or credit is spent"),
        (Turn::error(429, "", "Later.").header("retry-after", "86400"), "spent for 24 hours"),
        (Turn::error(429, "", "Please retry in 599.5s."), "spent for 10 minutes"),
        (Turn::error(404, "not_found_error", "No such model."), "model's name, `scripted`"),
        (Turn::error(400, "", "Your organization caps effort at high."), "--effort"),
        (Turn::error(400, "", "gemma does not support tools"), "--tool-calls text"),
        (Turn::error(500, "", "Broken.").header("x-should-retry", "false"), "Broken"),
        (
            Turn::raw(422, r#"{"object":"error","message":{"detail":"extra_forbidden"}}"#),
            "extra_forbidden",
        ),
        (
            Turn::raw(
                200,
                "data: {\"error\":{\"code\":\"bio_policy\",\"message\":\"No\\u001b.\"}}\n\n",
            ),
            "No",
        ),
        (Turn::raw(200, "<html>Sign in</html>"), "Check the base URL"),
        (Turn::raw(200, r#"{"error":{"code":402,"message":"Pay."}}"#), "quota or credit is spent"),
    ] {
        let Error { kind, message } = final_error(turn).await;
        let is_about_account = advice.contains("KEY") || advice.contains("spent");
        assert_eq!(kind, if is_about_account { ErrorKind::Unavailable } else { ErrorKind::Fatal });
        assert!(
            message.contains(advice) && !message.contains(KEY) && !message.contains('\u{1b}'),
            "{message}"
        );
    }
}

#[tokio::test]
async fn each_vendors_overflow_is_known_and_gives_the_window_away() {
    for (status, message, window) in [
        (400, "prompt is too long: 9000 tokens > 8000 maximum", Some(8000)),
        (
            400,
            "This endpoint's maximum context length is 8,000 tokens. You sent 9000 (10 of image input).",
            Some(8000),
        ),
        (400, "request (9000 tokens) exceeds the available context size (8000 tokens)", Some(8000)),
        (
            400,
            "The input token count (9000) exceeds the maximum number of tokens allowed (8000).",
            Some(8000),
        ),
        (
            400,
            "Prompt contains 9000 tokens, too large for model with 8000 maximum context length",
            Some(8000),
        ),
        (400, "The number of tokens to keep is greater than the context length", None),
        (400, "Please reduce the length of the messages or completion.", None),
        (413, "Too large.", None),
    ] {
        assert_eq!(
            final_error(Turn::error(status, "", message)).await.kind,
            ErrorKind::Overflow { window }
        );
    }
}

#[tokio::test]
async fn an_overflow_is_read_through_a_gateways_escapes() {
    let body = r#"{"error":{"message":"prompt is too long: 9000 tokens \u003e 8000 maximum"}}"#;
    let kind = final_error(Turn::raw(400, body)).await.kind;
    assert_eq!(kind, ErrorKind::Overflow { window: Some(8000) });
}

#[tokio::test]
async fn what_a_failed_attempt_used_is_reported() {
    let failed = json!({"type": "response.failed", "response":
        {"error": {"code": "server_error"}, "usage": {"input_tokens": 700}}});
    for (wire, failure) in [
        (Wire::Messages, Turn::text("Void.").usage(700, 0, 5).cut()),
        (Wire::Responses, crate::stream([failed])),
    ] {
        let server = Server::start([failure, Turn::text("Whole.")]);
        let mut chat = Chat::on(&server, wire);
        chat.ask().await;
        let wasted = chat.deltas.iter().filter_map(|delta| match delta {
            Delta::Wasted(usage) => Some(usage.input_tokens),
            _ => None,
        });
        assert_eq!(wasted.collect::<Vec<_>>(), [700], "{wire:?}");
    }
}

#[tokio::test]
async fn rate_limit_wording_is_no_overflow() {
    let message = "Rate limit reached. Please reduce the length of the messages.";
    let server = Server::start([
        Turn::error(429, "", message).header("retry-after", "0"),
        Turn::text("Fine."),
    ]);
    assert_eq!(Chat::on(&server, Wire::Chat).ask().await.text(), "Fine.");
}

#[tokio::test]
async fn an_error_page_is_known_by_its_title_alone() {
    let page = "<html><title>Server Error</title><img type=image/png></html>";
    let server =
        Server::start([Turn::raw(500, page).header("retry-after", "0"), Turn::text("Fine.")]);
    let mut chat = Chat::on(&server, Wire::Chat);
    chat.ask().await;
    let reason = "compatible (500): Server Error".into();
    assert_eq!(chat.retries(), [&Delta::Retry { attempt: 1, wait: Duration::ZERO, reason }]);
}

#[tokio::test]
async fn rejected_reasoning_and_images_are_named() {
    for (status, message, kind) in [
        (400, "Invalid `signature` in `thinking` block", ErrorKind::Reasoning),
        (400, "The encrypted content could not be verified.", ErrorKind::Reasoning),
        (400, "image_dimensions_too_large", ErrorKind::Image),
        (500, "image input is not supported", ErrorKind::Image),
    ] {
        assert_eq!(final_error(Turn::error(status, "", message)).await.kind, kind);
    }
}

#[tokio::test]
async fn a_key_never_follows_a_redirect() {
    let elsewhere = agreeable();
    let location = elsewhere.url() + "/v1/chat/completions";
    let error = final_error(Turn::raw(307, "").header("location", &location)).await;
    assert!(error.message.contains("redirects"), "{error}");
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn a_server_that_is_not_running_is_named_without_the_secrets_in_its_url() {
    let base_url = Some("http://me:hunter2@127.0.0.1:0/v1?key=hunter2".into());
    let mut chat =
        Chat::with(Connection { model: "ollama/x".into(), base_url, ..Connection::default() }, "");
    let message = chat.try_ask().await.unwrap_err().message;
    assert!(
        message.contains("http://127.0.0.1:0/v1: ") && message.contains("Start the server"),
        "{message}"
    );
    assert!(!message.contains("hunter2"));
}

#[tokio::test]
async fn a_reply_larger_than_any_model_writes_is_dropped() {
    let chunk = json!({"choices": [{"delta": {"reasoning": "x".repeat(1 << 20)}}]});
    let error = final_error(Turn::raw(200, format!("data: {chunk}\n\n").repeat(9))).await;
    assert!(error.message.contains("larger than any model writes"), "{error}");
}
