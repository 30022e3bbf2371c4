//! What each provider is sent besides the history.

use trench_model::Connection;
use trench_testkit::{Item, KEY, Server, Turn, Value, Wire, json};

use crate::{Chat, agreeable, assistant, call, connection, result, user};

async fn body(model: &str, effort: Option<&str>) -> Value {
    let server = agreeable();
    let (model, effort) = (model.into(), effort.map(Into::into));
    Chat::with(Connection { model, effort, ..connection(&server, Wire::Chat) }, "").ask().await;
    server.request(0).json()
}

#[tokio::test]
async fn messages_marks_the_system_prompt_the_end_and_the_last_requests_end() {
    let server = Server::with(|_| Turn::call("read", json!({})));
    let mut chat = Chat::on(&server, Wire::Messages);
    for _ in 0..3 {
        chat.step().await;
    }
    let request = server.request(2);
    for marked in ["/system/0", "/messages/2/content/0", "/messages/4/content/0"] {
        assert_eq!(request.json().pointer(marked).unwrap()["cache_control"]["type"], "ephemeral");
    }
    assert_eq!(request.body().matches("cache_control").count(), 3);
    assert_eq!((request.path(), request.header("x-api-key")), ("/v1/messages", Some(KEY)));
    assert_eq!(request.header("authorization").unwrap(), format!("Bearer {KEY}"));
    assert_eq!(request.header("anthropic-version"), Some("2023-06-01"));
}

#[tokio::test]
async fn each_claude_is_asked_to_think_in_the_way_that_it_takes() {
    let opus = body("anthropic/claude-opus-5-6", Some("high")).await;
    assert_eq!(opus["thinking"], json!({"type": "adaptive", "display": "summarized"}));
    assert_eq!(
        (&opus["output_config"], &opus["max_tokens"]),
        (&json!({"effort": "high"}), &json!(20_000))
    );
    let haiku = body("anthropic/claude-haiku-4-5", Some("max")).await;
    assert_eq!(haiku["thinking"], json!({"type": "enabled", "budget_tokens": 10_000}));
    assert!(haiku.get("output_config").is_none());
    assert!(body("anthropic/unknown", None).await.get("thinking").is_none());
}

#[tokio::test]
async fn a_level_of_effort_that_a_model_would_refuse_becomes_the_nearest_that_it_takes() {
    for (model, wanted, field, sent) in [
        ("anthropic/claude-opus-4-6", "xhigh", "/output_config/effort", "high"),
        ("openai/gpt-6.2-sol", "none", "/reasoning/effort", "low"),
        ("openai/gpt-6-luna", "none", "/reasoning/effort", "none"),
        ("openai/gpt-6-luna-2026-09-01", "minimal", "/reasoning/effort", "low"),
        ("gemini/gemini-4-hydrogen", "max", "/reasoning_effort", "xhigh"),
        ("compatible/unknown", "minimal", "/reasoning_effort", "minimal"),
    ] {
        assert_eq!(body(model, Some(wanted)).await.pointer(field).unwrap(), sent, "{model}");
    }
}

#[tokio::test]
async fn responses_sets_effort_and_a_cache_key_and_gets_its_items_back_whole() {
    let server =
        Server::with(|_| Turn::reasoning("Hmm.").and_text("Look.").and_call("read", json!({})));
    let mut chat = Chat::on(&server, Wire::Responses);
    chat.step().await;
    chat.step().await;
    let body = server.request(1).json();
    assert_eq!(body["reasoning"], json!({"effort": "medium", "summary": "auto"}));
    assert_eq!(
        (&body["prompt_cache_key"], &body["tools"][0]["strict"]),
        (&json!("s1"), &json!(false))
    );
    assert_eq!(body["input"][2]["phase"], "commentary");
    assert_eq!(
        (&body["input"][3]["id"], &body["input"][3]["status"]),
        (&json!("fc_0_2"), &json!("completed"))
    );

    chat.provider = Chat::named(&server, "openai/gpt-6-luna").provider;
    chat.step().await;
    assert!(!server.request(2).body().contains(r#""id":"#));
}

#[tokio::test]
async fn chat_servers_get_only_the_fields_that_they_take() {
    for (model, effort, expected) in [
        ("compatible/x", None, "stream_options"),
        ("ollama/x", Some("low"), "stream_options max_tokens reasoning_effort"),
        ("groq/x", None, "stream_options max_completion_tokens"),
        ("mistral/x", None, "max_tokens"),
        ("openrouter/anthropic/x", Some("low"), "stream_options cache_control reasoning"),
        ("deepseek/x", Some("none"), "stream_options thinking"),
    ] {
        let body = body(model, effort).await;
        let fields: Vec<_> = body.as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(fields.join(" "), format!("model stream {expected} tools messages"), "{model}");
    }
}

#[tokio::test]
async fn each_chat_server_gets_another_models_history_in_its_own_way() {
    let server = agreeable();
    let log = [
        user("Go."),
        assistant([call("toolu_01", "read", "{}")]),
        result("toolu_01", "x"),
        user("And?"),
    ];
    for model in ["deepseek/x", "gemini/x", "mistral/x", "openrouter/x"] {
        Chat { messages: log.to_vec(), ..Chat::named(&server, model) }.ask().await;
    }
    let reply = |index| server.request(index).json()["messages"][2].clone();
    assert_eq!(reply(0)["reasoning_content"], "");
    let signature = &reply(1)["tool_calls"][0]["extra_content"]["google"]["thought_signature"];
    assert_eq!(signature, "skip_thought_signature_validator");
    assert_eq!(reply(2)["tool_calls"][0]["id"], "c00000000");
    assert!(matches!(server.request(2).items()[3], Item::Assistant(_)));
    assert_eq!(server.request(3).header("x-session-id"), Some("s1"));
}

#[tokio::test]
async fn groq_never_gets_reasoning_back() {
    let server = Server::with(|_| Turn::reasoning("Hmm.").and_call("read", json!({})));
    let mut chat = Chat::named(&server, "groq/x");
    chat.step().await;
    chat.step().await;
    assert!(!server.request(1).body().contains("reasoning"));
}

#[tokio::test]
async fn a_base_url_may_have_or_lack_its_version_and_its_last_slash() {
    let server = agreeable();
    for (model, tail, path) in [
        ("anthropic/x", "/v1/", "/v1/messages"),
        ("anthropic/x", "/proxy", "/proxy/v1/messages"),
        ("ollama/x", "/", "/v1/chat/completions"),
        ("compatible/x", "/api/v4?version=1", "/api/v4/chat/completions"),
    ] {
        let base_url = Some(server.url() + tail);
        Chat::with(Connection { model: model.into(), base_url, ..Connection::default() }, "")
            .ask()
            .await;
        let request = server.requests().pop().unwrap();
        assert_eq!((request.path(), request.header("authorization")), (path, None));
    }
}
