//! Whatever the log holds, what is sent is valid, and extends what was sent before.

use trench_model::{Content, ErrorKind, Image, Message, PartKind, ToolResult};
use trench_testkit::{Item, Server, Turn, Wire, json};

use crate::{Chat, agreeable, assistant, call, calls, result, user};

fn picture(text: &str) -> Content {
    let image = Image { media_type: "image/png".into(), data: "aW1hZ2U=".into() };
    Content { text: text.into(), images: vec![image] }
}

async fn sent(wire: Wire, messages: Vec<Message>) -> std::sync::Arc<trench_testkit::Request> {
    let server = agreeable();
    Chat { messages, ..Chat::on(&server, wire) }.ask().await;
    server.request(0)
}

#[tokio::test]
async fn a_conversation_with_reasoning_and_calls_survives_any_split_on_one_connection() {
    for (wire, seed) in Wire::ALL.into_iter().flat_map(|wire| (0..5).map(move |seed| (wire, seed)))
    {
        let first = Turn::reasoning("Hmm, 日本語.").and_text("Reading café ☕ <b>.");
        let first = first.and_call("read", json!({"path": "é🦀"})).and_call("read", json!({}));
        let second = Turn::reasoning("").and_call("read", json!({"path": "b"}));
        let server = Server::start([first, second, Turn::text("Done ✓")]).split_events(seed);
        let mut chat = Chat::on(&server, wire);

        let reply = chat.step().await;
        assert_eq!(calls(&reply), [r#"read {"path":"é🦀"}"#, "read {}"], "{wire:?}");
        assert_eq!(reply.text(), "Reading café ☕ <b>.");
        assert_eq!(chat.shown().trim_end(), reply.text());
        chat.step().await;
        assert_eq!(chat.step().await.text(), "Done ✓");

        server.assert_valid_and_extending();
        let last = server.request(2);
        let replayed = last.items().contains(&Item::Reasoning("Hmm, 日本語.".into()));
        assert_eq!(replayed, wire != Wire::Text);
        assert_eq!(last.all_results()[0].text, r#"{"path":"é🦀"}"#);
        assert_eq!(server.connections(), 1);
    }
}

#[tokio::test]
async fn calls_without_results_are_said_to_be_interrupted() {
    for wire in Wire::ALL {
        let both = assistant([call("a", "read", "{}"), call("b", "read", "{}")]);
        let log = vec![user("Go."), both, user("Well?"), result("b", "late"), result("z", "stray")];
        let request = sent(wire, log).await;
        let results = request.results();
        assert!(
            results[0].is_error && results[0].text.contains("interrupted, and may have partly run")
        );
        assert_eq!((results.len(), results[1].text.as_str()), (2, "late"));
        assert_eq!(request.prompt(), "Well?");
    }
}

#[tokio::test]
async fn broken_arguments_become_an_empty_object() {
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(500), "]".repeat(500));
    for wire in Wire::ALL {
        for arguments in [r#"{"path":"a"#, "", "[]", "null", r#"{"a":"\ud800"}"#, "{} {}", &deep] {
            let request =
                sent(wire, vec![user("Go."), assistant([call("a", "no such!", arguments)])]).await;
            assert!(
                matches!(&request.items()[1], Item::Call { arguments, .. } if *arguments == json!({}))
            );
        }
    }
}

#[tokio::test]
async fn ids_that_a_server_reuses_still_pair_each_call_with_its_result() {
    for wire in [Wire::Messages, Wire::Responses, Wire::Chat] {
        let read = |path| Turn::call("read", json!({"path": path})).with_id("call_0");
        let twice = read("b").and_call("read", json!({"path": "c"})).with_id("call_0");
        let server = Server::start([read("a"), twice, Turn::text("Done.")]);
        let mut chat = Chat::on(&server, wire);
        for _ in 0..3 {
            chat.step().await;
        }
        server.assert_valid_and_extending();
        let results: Vec<_> =
            server.request(2).all_results().into_iter().map(|it| it.text).collect();
        assert_eq!(results, ["a", "b", "c"].map(|path| json!({"path": path}).to_string()));
    }
}

#[tokio::test]
async fn reasoning_goes_back_only_to_its_author_and_is_still_good_after_another_model() {
    let server = Server::with(|request| {
        Turn::reasoning(format!("by {}", request.model())).and_call("read", json!({}))
    });
    let mut chat = Chat::on(&server, Wire::Messages);
    for wire in [Wire::Messages, Wire::Responses, Wire::Chat].repeat(2) {
        chat.provider = Chat::on(&server, wire).provider;
        chat.step().await;
    }
    for request in &server.requests()[3..] {
        let thoughts = request.items().iter().filter(|item| matches!(item, Item::Reasoning(_)));
        assert_eq!(
            thoughts.collect::<Vec<_>>(),
            [&Item::Reasoning(format!("by {}", request.model()))]
        );
        assert!(request.extends(&server.request(request.index - 3)));
    }
}

#[tokio::test]
async fn an_edit_under_a_signature_is_reported_and_stripping_mends_it() {
    let server =
        Server::start([Turn::reasoning("Hmm.").and_call("read", json!({})), Turn::text("Fine.")]);
    let mut chat = Chat::on(&server, Wire::Messages);
    chat.step().await;
    chat.messages[0] = user("Edited.");
    assert_eq!(chat.try_ask().await.unwrap_err().kind, ErrorKind::Reasoning);
    let Message::Assistant(reply) = &mut chat.messages[1] else { panic!("no reply") };
    reply.strip_reasoning();
    assert_eq!(chat.ask().await.text(), "Fine.");
}

#[tokio::test]
async fn images_reach_a_model_that_takes_them_and_no_other() {
    let shown = |id: &str, is_error| {
        Message::Tool(ToolResult { call_id: id.into(), content: picture("a.png"), is_error })
    };
    let both = assistant([call("a", "read", "{}"), call("b", "read", "{}")]);
    let messages = vec![Message::User(picture("")), both, shown("a", true), shown("b", false)];
    for wire in Wire::ALL {
        let request = sent(wire, messages.clone()).await;
        assert_eq!(request.items().iter().filter(|item| matches!(item, Item::Image(_))).count(), 3);
    }
    let server = agreeable();
    Chat { messages, ..Chat::named(&server, "deepseek/deepseek-v4-pro") }.ask().await;
    assert!(!server.request(0).body().contains("aW1hZ2U="));
    assert!(server.request(0).prompt().contains("image was left out"));
}

/// Something that a crash, a weak model or another provider could have left in a log.
fn anything(rng: &mut fastrand::Rng) -> Vec<Message> {
    let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
    let (text, shape) =
        (pick(&["", " \n", "words", "</tool_response>"]), pick(&["u", "i", "a", "c", "c", "r"]));
    let ids = ["", "a", "c00000001", "fc.1:0|x", "0123456789012345678901234567890123456789012345"];
    let (first, second, arguments) = (pick(&ids), pick(&ids), pick(&["{}", "{", r#"{"a":1}"#]));
    match shape {
        "u" => vec![user(text)],
        "i" => vec![Message::User(picture(text))],
        "a" => vec![assistant([PartKind::Reasoning("hm".into()), PartKind::Text(text.into())])],
        "c" => {
            let parts = [call(first, "read", arguments), PartKind::Other, call(second, text, "{}")];
            vec![assistant(parts), result(second, text)]
        }
        _ => vec![assistant([]), result(first, "stray")],
    }
}

#[tokio::test]
async fn any_history_is_accepted_and_each_request_extends_the_last() {
    for seed in 0..48 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut script = rng.fork();
        let server = Server::with(move |_| match script.u8(..4) {
            0 => Turn::reasoning("Only a thought."),
            1 => Turn::reasoning("Hmm.").and_text(" ").and_raw_call("read", "{"),
            2 => Turn::reasoning("Hmm.").and_call("read", json!({})).out_of_tokens(),
            _ => Turn::reasoning("Hmm.").and_text("Words."),
        });
        let mut chat =
            Chat { messages: Vec::new(), ..Chat::on(&server, Wire::ALL[seed as usize % 4]) };
        for _ in 0..8 {
            (0..rng.u8(..3)).for_each(|_| chat.messages.extend(anything(&mut rng)));
            if let Err(error) = chat.try_ask().await {
                panic!("seed {seed}: {error}");
            }
        }
        server.assert_valid_and_extending();
    }
}
