//! Local servers and their real windows.

use trench_model::{Catalog, ErrorKind, list_models};
use trench_testkit::{Server, Turn, json};

use crate::{Chat, agreeable, user};

#[tokio::test]
async fn each_local_server_is_asked_for_its_window() {
    let other =
        json!({"id": "other", "name": "other", "context_length": 1, "loaded_context_length": 1});
    for (model, path, page) in [
        ("llamacpp/any", "/v1/models", json!({"data": [{"id": "m", "meta": {"n_ctx": 4096}}]})),
        (
            "ollama/m",
            "/api/ps",
            json!({"models": [other, {"name": "m:latest", "context_length": 4096}]}),
        ),
        (
            "lmstudio/m",
            "/api/v0/models",
            json!({"data": [other, {"id": "m", "loaded_context_length": 4096}]}),
        ),
        ("compatible/m", "/v1/models", json!({"data": [{"id": "m", "max_model_len": 4096}]})),
    ] {
        let server = agreeable().page(path, page);
        assert_eq!(Chat::named(&server, model).provider.window().await, 4096, "{model}");
    }
}

/// What comes of a prompt of about 10,000 tokens, of which the server counts `counted`.
async fn long_prompt(counted: u64, window: Option<u64>) -> Result<u64, ErrorKind> {
    let server = Server::start([Turn::text("Fine.").usage(counted, 0, 1)]);
    let mut chat = Chat::named(&server, "ollama/m");
    assert_eq!(chat.provider.window().await, 32_768, "the model is not loaded yet");
    let _server =
        server.page("/api/ps", json!({"models": [{"name": "m", "context_length": window}]}));
    chat.messages = vec![user(&"word".repeat(10_000))];
    chat.try_ask().await.map_err(|error| error.kind)?;
    Ok(chat.provider.window().await)
}

#[tokio::test]
async fn a_prompt_that_was_cut_in_silence_is_an_overflow() {
    let overflow = |window| Err(ErrorKind::Overflow { window: Some(window) });
    assert_eq!(long_prompt(2050, Some(4096)).await, overflow(4096));
    assert_eq!(long_prompt(8191, Some(8192)).await, overflow(8192));
    assert_eq!(long_prompt(4096, None).await, overflow(4096));
}

#[tokio::test]
async fn a_low_count_alone_is_no_cut() {
    assert_eq!(long_prompt(30, Some(16_384)).await, Ok(16_384));
    assert_eq!(long_prompt(30, None).await, Ok(32_768));
}

#[tokio::test]
async fn a_servers_chat_models_are_listed() {
    let page = json!({"data": [{"id": "nomic-embed-text"}, {"id": "m"}]});
    let (server, catalog) = (agreeable().page("/v1/models", page), Catalog::builtin());
    let ollama = catalog.provider("ollama").unwrap();
    assert_eq!(list_models(ollama, Some(&server.url()), None).await.unwrap(), ["m"]);
    assert!(list_models(ollama, Some("http://127.0.0.1:0"), None).await.is_err());
}
