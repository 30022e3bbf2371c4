//! Rows of data, and what a user's config adds to them.

use trench_model::{Catalog, Connection, Usage, connect};

fn extended(config: &str) -> Catalog {
    let mut catalog = Catalog::builtin();
    catalog.extend(toml::from_str(config).unwrap());
    catalog
}

fn cost(model: &str, usage: [u64; 4]) -> Option<String> {
    let [input_tokens, cache_read_tokens, cache_write_tokens, output_tokens] = usage;
    let usage = Usage { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens };
    Catalog::builtin().model(model).unwrap().price.map(|price| format!("{:.4}", price.cost(&usage)))
}

#[test]
fn providers_come_in_order_of_preference_and_each_default_model_has_a_price() {
    let catalog = extended("[providers.acme]\nbase_url = 'http://127.0.0.1:0/v1'");
    let names: Vec<_> = catalog.providers().map(|row| row.name.as_str()).collect();
    assert_eq!(
        names.join(" "),
        "anthropic openai openrouter gemini deepseek groq mistral ollama llamacpp lmstudio compatible acme"
    );
    for row in catalog.providers() {
        let Some(id) = &row.default_model else { continue };
        assert!(catalog.model(&format!("{}/{id}", row.name)).unwrap().price.is_some(), "{id}");
    }
}

#[test]
fn each_kind_of_token_has_its_price() {
    assert_eq!(cost("anthropic/claude-opus-5-6", [1000, 100_000, 2000, 500]).unwrap(), "0.0440");
    assert_eq!(cost("anthropic/claude-haiku-4-5-20251001", [10_000, 0, 0, 0]).unwrap(), "0.0100");
    assert_eq!(cost("ollama/anything", [1000, 0, 0, 1000]).unwrap(), "0.0000");
    assert_eq!(cost("anthropic/claude-of-next-year", [1, 0, 0, 1]), None);
    assert_eq!(cost("compatible/anything", [1, 0, 0, 1]), None);
}

#[test]
fn a_long_prompt_raises_the_price_of_the_whole_request() {
    assert_eq!(cost("openai/gpt-6.2-sol", [72_000, 200_000, 0, 1000]).unwrap(), "0.1740");
    assert_eq!(cost("openai/gpt-6.2-sol", [73_000, 200_000, 0, 1000]).unwrap(), "0.3470");
    assert_eq!(cost("anthropic/claude-haiku-5-5", [200_000, 0, 0, 10_000]).unwrap(), "0.1250");
}

#[test]
fn a_config_changes_only_the_fields_that_it_sets() {
    let catalog = extended(
        r#"
        [providers.ollama]
        local = false
        [models."anthropic/claude-opus-5-6"]
        window = 200000
        [models."compatible/big"]
        price = { input = 1, output = 2 }
        "#,
    );
    let ollama = catalog.provider("ollama").unwrap();
    assert_eq!((ollama.name.as_str(), ollama.local), ("ollama", false));
    assert_eq!(ollama.base_url.as_deref(), Some("http://127.0.0.1:11434/v1"));
    let opus = catalog.model("anthropic/claude-opus-5-6").unwrap();
    assert_eq!((opus.window, opus.price.unwrap().input), (200_000, 4.0));
    assert_eq!(catalog.model("compatible/big").unwrap().price.unwrap().cache_read, 1.0);
}

#[test]
fn a_misspelt_field_is_named() {
    let error = toml::from_str::<Catalog>("[providers.acme]\nbaseurl = 'x'").unwrap_err();
    assert!(error.to_string().contains("baseurl"), "{error}");
}

#[test]
fn what_is_missing_is_said_before_any_request() {
    let key = Some("sk-secret\nline".to_owned());
    for (model, connection, expected) in [
        ("opus", Connection::default(), "PROVIDER/ID"),
        ("acme/x", Connection::default(), "one of anthropic, openai"),
        ("groq/x", Connection::default(), "Set GROQ_API_KEY"),
        ("compatible/x", Connection::default(), "--base-url"),
        (
            "ollama/x",
            Connection { base_url: Some("localhost:1".into()), ..Default::default() },
            "http://",
        ),
        ("ollama/x", Connection { effort: Some("hard".into()), ..Default::default() }, "xhigh"),
        ("ollama/x", Connection { headers: key.clone(), ..Default::default() }, "Name: value"),
        ("groq/x", Connection { key, ..Default::default() }, "line break"),
    ] {
        let connection = Connection { model: model.into(), ..connection };
        let message = connect(&Catalog::builtin(), connection).err().unwrap().message;
        assert!(message.contains(expected) && !message.contains("secret"), "{message}");
    }
}
