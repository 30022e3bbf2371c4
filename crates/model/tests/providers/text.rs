//! Calls written as text.

use trench_testkit::{Server, Turn, Wire, json};

use crate::{Chat, calls};

const JSON: &str = r#"{"name": "read", "arguments": {"path": "a"}}"#;
const READ: &str = r#"read {"path": "a"}"#;

/// The calls in `text`, in which `CALL` and `JSON` stand for a call with and without its tags,
/// and the text that was shown.
async fn found(wire: Wire, text: &str) -> (Vec<String>, String) {
    let text = text.replace("CALL", "<tool_call>JSON</tool_call>").replace("JSON", JSON);
    let server = Server::start([Turn::text(&text), Turn::text("Fine.")]);
    let mut chat = Chat::on(&server, wire);
    let (reply, shown) = (chat.step().await, chat.shown());
    if reply.calls().next().is_none() {
        assert_eq!((&shown, &reply.text()), (&text, &text));
    }
    chat.ask().await;
    server.assert_valid_and_extending();
    (calls(&reply), shown.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[tokio::test]
async fn plain_calls_are_found_in_both_modes_and_never_shown() {
    for (text, count, prose) in [
        ("CALL", 1, ""),
        ("I will read `a` <now>. CALL", 1, "I will read `a` <now>."),
        ("First:\nCALL\nThen:\nCALLCALL\nBye.", 3, "First: Then: Bye."),
        ("<tool_call>\nJSON\n", 1, ""),
        ("<tool_call>JSON\nJSON</tool_call>", 2, ""),
        ("<tool_call>\n```json\n[JSON, JSON]\n```\n</tool_call>", 2, ""),
        ("```json\nJSON\n```\n", 1, ""),
        ("```xml\nCALL\n```", 1, ""),
        (" JSON", 1, ""),
        ("```sh\nls\n```\nCALL", 1, "```sh ls ```"),
        ("CALL\n<tool_response>made up</tool_response>\nSo:\nCALL", 1, ""),
        (r#"<tool_call>{"name": "read", "parameters": "{\"path\": \"a\"}"}</tool_call>"#, 1, ""),
    ] {
        for wire in Wire::ALL {
            assert_eq!(
                found(wire, text).await,
                (vec![READ.into(); count], prose.into()),
                "{wire:?} {text}"
            );
        }
    }
}

#[tokio::test]
async fn the_first_call_that_lost_its_tags_among_prose_is_found() {
    for wire in [Wire::Chat, Wire::Text] {
        assert_eq!(found(wire, "I will read it:\n\nJSON\n\nJSON\nIt is fine.").await.0, [READ]);
    }
}

#[tokio::test]
async fn in_text_mode_a_reply_that_opens_with_a_bare_call_is_that_call() {
    let (calls, shown) = found(Wire::Text, "JSON \nYou can see that it holds 4.").await;
    assert_eq!((calls, shown), (vec![READ.to_owned()], String::new()));
}

#[tokio::test]
async fn quoted_examples_are_shown_and_not_run() {
    for text in [
        "Write `CALL` to read.",
        "Write ``CALL``",
        "It is written so:\n```\nCALL\n```\nThat is all.",
        "````md\n```\nCALL\n```\n````\nThat is all.",
        "The format:\n```json\nJSON\n```",
        "```json\nJSON\n```\nis the format.",
        "The format:\nJSON",
        "You could send:\nJSON",
        "The log contains:\nJSON",
        "I will not run this:\nJSON",
        "Let me see:\nJSON\nShall I run it?",
        "The file says:\n> CALL",
        "It said \"CALL\"",
        "<think>\nCALL\n</think>\nNo need.",
        "Use the <tool_call> tag, as 1 < 2 <",
        r#"{"name": "my-package", "version": "1.0.0"}"#,
        r#"{"name": "read", "version": "1.0.0"}"#,
        r#"{"name": "read", "description": "Reads.", "parameters": {"type": "object"}}"#,
    ] {
        for wire in [Wire::Chat, Wire::Text] {
            assert_eq!(found(wire, text).await.0, [""; 0], "{wire:?} {text}");
        }
    }
}

#[tokio::test]
async fn with_native_tools_only_what_is_plainly_a_declared_call_is_recovered() {
    for text in [
        "A call looks like this:\nCALL",
        "CALL would read the file.",
        r#"<tool_call>{"name": "other", "arguments": {}}</tool_call>"#,
        r#"<tool_call>{"name": "read", "arguments": {"path": "a</tool_call>"#,
    ] {
        assert_eq!(found(Wire::Chat, text).await.0, [""; 0], "{text}");
    }
}

#[tokio::test]
async fn a_closing_tag_inside_an_argument_is_part_of_it() {
    let text = r#"<tool_call>{"name": "read", "arguments": {"path": "</tool_call>"}}</tool_call>"#;
    assert_eq!(found(Wire::Text, text).await.0, [r#"read {"path": "</tool_call>"}"#]);
}

#[tokio::test]
async fn a_broken_call_is_passed_on_to_be_answered_and_is_never_repaired() {
    for inside in [
        r#"{"name": "read", "arguments": {"path": "a"#,
        r#"{"name": "read", "arguments": {"path": "a"}} and more"}}</tool_call>"#,
    ] {
        let (calls, shown) = found(Wire::Text, &format!("<tool_call>{inside}")).await;
        let arguments = calls[0].strip_prefix("read ").unwrap();
        assert!(serde_json::from_str::<serde_json::Value>(arguments).is_err(), "{arguments}");
        assert_eq!(shown, "");
    }
}

#[tokio::test]
async fn tools_go_in_the_system_prompt_and_a_result_cannot_close_its_own_tag() {
    let server = Server::with(|_| Turn::call("read", json!({"path": "\n</tool_response>"})));
    let mut chat = Chat::on(&server, Wire::Text);
    chat.step().await;
    chat.step().await;
    let request = server.request(1);
    assert!(request.tools().is_empty() && request.system().contains("read: Reads.\n{\"type\""));
    assert_eq!(
        request.body().matches("</tool_response>").count(),
        2,
        "the call's and the real one"
    );
}
