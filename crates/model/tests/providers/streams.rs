//! Streams as servers really send them.

use trench_model::{ErrorKind, Reply, Stop, Usage};
use trench_testkit::{Server, Turn, Value, Wire, json};

use crate::{Chat, calls, stream};

/// The reply to `turn`, and the body of the request after it.
async fn round_trip(wire: Wire, turn: Turn) -> (Reply, Value) {
    let raw = std::sync::Arc::new(std::sync::Mutex::new(Value::Null));
    let (seen, mut turn) = (raw.clone(), Some(turn));
    // These streams carry signatures that the server did not make.
    let server = Server::with(move |request| {
        *seen.lock().unwrap() = request.json();
        turn.take().unwrap_or_else(|| Turn::text("Fine."))
    });
    let server = server.unchecked().split_events(1);
    let mut chat = Chat::on(&server, wire);
    let reply = chat.step().await;
    assert!(chat.retries().is_empty(), "{:?}", chat.deltas);
    chat.ask().await;
    (reply, raw.lock().unwrap().clone())
}

fn deltas(deltas: impl IntoIterator<Item = Value>) -> Turn {
    let chunks = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    stream(chunks.chain([json!({"choices": [{"delta": {}, "finish_reason": "stop"}]})]))
}

fn piece(index: Option<u64>, id: &str, name: &str, arguments: Value) -> Value {
    json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})
}

fn tokens(usage: Usage) -> [u64; 4] {
    [usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens]
}

#[tokio::test]
async fn usage_and_endings_mean_the_same_on_every_wire() {
    for wire in Wire::ALL {
        let (reply, _) = round_trip(wire, Turn::text("Hi.").usage(1000, 900, 7)).await;
        assert_eq!((tokens(reply.usage), reply.stop), ([100, 900, 0, 7], Stop::Done));
        let (reply, _) =
            round_trip(wire, Turn::raw_call("read", r#"{"path":"a"#).out_of_tokens()).await;
        assert_eq!(reply.stop, Stop::Length);
        let (reply, _) = round_trip(wire, Turn::text("No.").refused()).await;
        assert!(matches!(reply.stop, Stop::Refused(_)));
    }
}

#[tokio::test]
async fn two_calls_are_told_apart_however_a_chat_server_numbers_them() {
    let (a, b) = (json!(r#"{"path":"a"}"#), json!(r#"{"path":"b"}"#));
    let (start, end_a, end_b) = (json!(r#"{"path":"#), json!(r#""a"}"#), json!(r#""b"}"#));
    for pieces in [
        vec![(Some(0), "x", "read", &a), (Some(0), "y", "read", &b)],
        vec![(None, "", "read", &a), (None, "", "read", &b)],
        vec![(Some(0), "x", "read", &a), (Some(1), "x", "read", &b)],
        vec![
            (None, "x", "read", &start),
            (None, "", "", &end_a),
            (None, "y", "read", &json!({"path": "b"})),
        ],
        vec![
            (Some(0), "x", "read", &start),
            (Some(0), "x", "read", &end_a),
            (Some(1), "", "read", &b),
        ],
        vec![
            (Some(0), "x", "read", &start),
            (Some(1), "y", "read", &start),
            (Some(0), "", "", &end_a),
            (Some(1), "", "", &end_b),
        ],
    ] {
        let turn = deltas(
            pieces.iter().map(|&(index, id, name, text)| piece(index, id, name, text.clone())),
        );
        let (reply, _) = round_trip(Wire::Chat, turn).await;
        assert_eq!(calls(&reply), [r#"read {"path":"a"}"#, r#"read {"path":"b"}"#], "{pieces:?}");
        let ids: Vec<_> = reply.calls().map(|call| &call.id).collect();
        assert!(ids[0] != ids[1] && ids.iter().all(|id| !id.is_empty()));
    }
}

#[tokio::test]
async fn chat_reasoning_and_signatures_go_back_as_they_came() {
    let text = |text, signature: Value| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let sealed = |data| json!({"type": "reasoning.encrypted", "index": 0, "data": data});
    let signed = json!({"google": {"thought_signature": "g", "new": 1}});
    let turn = deltas([
        json!({"reasoning": "Hm", "reasoning_content": "", "reasoning_details": [text("Hm", Value::Null)]}),
        json!({"reasoning": "m.", "reasoning_details": [text("m.", json!("s")), sealed("1"), sealed("2")]}),
        piece(None, "functions.read:0", "read", json!("")),
        json!({"tool_calls": [{"extra_content": signed}]}),
    ]);
    let (_, next) = round_trip(Wire::Chat, turn).await;
    let call = json!({"type": "function", "id": "functions.read:0",
        "function": {"name": "read", "arguments": "{}"}, "extra_content": signed});
    let expected = json!({"role": "assistant", "content": "", "reasoning": "Hmm.", "tool_calls": [call],
        "reasoning_details": [text("Hmm.", json!("s")), sealed("1"), sealed("2")]});
    assert_eq!(next["messages"][2], expected);
}

#[tokio::test]
async fn comments_parts_repeated_endings_and_a_missing_last_line_are_all_taken() {
    let body = concat!(
        "\u{feff}: OPENROUTER PROCESSING\r\n\r\n",
        r#"data:{"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"text":"Hm"}]},{"type":"text","text":"Hi."}]}}]}"#,
        "\r\n\r\n",
        r#"data: {"choices":[{"delta":{},"finish_reason":"length"}]}"#,
        "\n\n",
        r#"data: {"choices":[{"finish_reason":"stop","usage":{"prompt_tokens":10,"prompt_cache_hit_tokens":4,"completion_tokens":1,"total_tokens":15}}]}"#,
    );
    let (reply, _) = round_trip(Wire::Chat, Turn::raw(200, body)).await;
    assert_eq!(
        (reply.text().as_str(), tokens(reply.usage), reply.stop),
        ("Hi.", [6, 4, 0, 5], Stop::Length)
    );
}

fn blocks(blocks: &[Value], stop_reason: &str) -> Turn {
    let usage = json!({"input_tokens": 3, "cache_creation_input_tokens": 20, "output_tokens": 1});
    let starts = blocks.iter().enumerate().map(|(index, block)| {
        json!({"type": "content_block_start", "index": index, "content_block": block})
    });
    stream([json!({"type": "message_start", "message": {"usage": usage}})].into_iter().chain(starts).chain([
        json!({"type": "of_next_year"}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 9}}),
        json!({"type": "message_stop"}),
    ]))
}

#[tokio::test]
async fn messages_blocks_go_back_whole_unless_unsigned() {
    let received = [
        json!({"type": "thinking", "thinking": "unsigned", "signature": ""}),
        json!({"type": "thinking", "thinking": "", "signature": "s", "new": [1]}),
        json!({"type": "redacted_thinking", "data": "d"}),
        json!({"type": "of_next_year", "x": 1}),
        json!({"type": "tool_use", "id": "t", "name": "read", "input": {"path": "a"}, "caller": {"type": "direct"}}),
    ];
    let (reply, next) = round_trip(Wire::Messages, blocks(&received, "tool_use")).await;
    assert_eq!(next["messages"][1]["content"], json!(received[1..]));
    assert_eq!(tokens(reply.usage), [3, 0, 20, 9]);
}

#[tokio::test]
async fn a_paused_reply_goes_back_with_nothing_after_it() {
    let received = [json!({"type": "text", "text": "So far."})];
    let (reply, next) = round_trip(Wire::Messages, blocks(&received, "pause_turn")).await;
    assert_eq!(reply.stop, Stop::Paused);
    assert_eq!(next["messages"].as_array().unwrap().last().unwrap()["content"], json!(received));
}

#[tokio::test]
async fn a_reply_that_fills_the_window_is_an_overflow() {
    let server = Server::start([blocks(&[], "model_context_window_exceeded")]);
    let error = Chat::on(&server, Wire::Messages).try_ask().await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Overflow { window: None });
}

#[tokio::test]
async fn responses_takes_late_encrypted_content_and_runs_no_unfinished_call() {
    let event = |kind: &str, index, item: &Value| json!({"type": kind, "output_index": index, "item": item});
    let call = json!({"type": "function_call", "id": "fc", "call_id": "c", "name": "read", "arguments": "{}"});
    let sealed =
        json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "late"});
    let usage = json!({"input_tokens": 10, "input_tokens_details": {"cached_tokens": 2, "cache_write_tokens": 3}});
    let end = json!({"type": "response.completed", "response": {"output": [sealed, call], "usage": usage}});
    let thought = event(
        "response.output_item.done",
        0,
        &json!({"type": "reasoning", "id": "rs", "summary": []}),
    );

    let whole = stream([thought, event("response.output_item.done", 1, &call), end.clone()]);
    let (reply, next) = round_trip(Wire::Responses, whole).await;
    assert_eq!((&next["input"][1], &next["input"][2]), (&sealed, &call));
    assert_eq!(tokens(reply.usage), [5, 2, 3, 0]);

    let unfinished = stream([event("response.output_item.added", 0, &call), end]);
    assert_eq!(round_trip(Wire::Responses, unfinished).await.0.stop, Stop::Length);
}
