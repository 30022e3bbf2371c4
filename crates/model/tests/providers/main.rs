//! The providers against a scripted server that refuses what the real services refuse.

#![allow(clippy::unwrap_used, reason = "a panic is how a test reports")]

mod catalog;
mod failures;
mod history;
mod recorded;
mod requests;
mod streams;
mod text;
mod windows;

use std::sync::Arc;

use serde_json::value::to_raw_value;
use trench_model::{
    Catalog, Connection, Delta, Error, Message, PartKind, Provider, Reply, Request, ToolCall,
    ToolCalls, ToolResult, ToolSpec, connect,
};
use trench_testkit::{KEY, Server, Turn, Value, Wire, json};

/// A conversation with one model at a time.
struct Chat {
    provider: Arc<dyn Provider>,
    messages: Vec<Message>,
    deltas: Vec<Delta>,
    /// The name of its one tool.
    tool: &'static str,
}

impl Chat {
    fn on(server: &Server, wire: Wire) -> Chat {
        Chat::with(connection(server, wire), "")
    }

    /// With a model whose base URL ends in `/v1`.
    fn named(server: &Server, model: &str) -> Chat {
        Chat::with(Connection { model: model.into(), ..connection(server, Wire::Chat) }, "")
    }

    fn with(connection: Connection, config: &str) -> Chat {
        let mut catalog = Catalog::builtin();
        catalog.extend(toml::from_str(config).unwrap());
        let provider = connect(&catalog, connection).unwrap();
        Chat { provider, messages: vec![user("Go.")], deltas: Vec::new(), tool: "read" }
    }

    async fn try_ask(&mut self) -> Result<Reply, Error> {
        let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}});
        let schema = to_raw_value(&schema).unwrap();
        let tools = [ToolSpec { name: self.tool.into(), description: "Reads.".into(), schema }];
        let messages = &self.messages;
        let request =
            Request { system: "Be good.", tools: &tools, messages, cache_key: "s1", room: 20_000 };
        self.deltas.clear();
        let reply = self.provider.reply(request, &mut |delta| self.deltas.push(delta)).await?;
        self.messages.push(Message::Assistant(reply.clone()));
        Ok(reply)
    }

    async fn ask(&mut self) -> Reply {
        self.try_ask().await.unwrap()
    }

    /// Asks, and answers each call with its own arguments.
    async fn step(&mut self) -> Reply {
        let reply = self.ask().await;
        self.messages.extend(reply.calls().map(|call| result(&call.id, &call.arguments)));
        reply
    }

    /// The text that stands on the screen after the latest request.
    fn shown(&self) -> String {
        self.deltas.iter().fold(String::new(), |shown, delta| match delta {
            Delta::Text(text) => shown + text,
            Delta::Reasoning(_) | Delta::Wasted(_) => shown,
            Delta::Retry { .. } => String::new(),
        })
    }

    fn retries(&self) -> Vec<&Delta> {
        self.deltas.iter().filter(|delta| matches!(delta, Delta::Retry { .. })).collect()
    }
}

fn connection(server: &Server, wire: Wire) -> Connection {
    Connection {
        model: wire.model().into(),
        key: Some(KEY.into()),
        base_url: Some(server.base_url(wire)),
        headers: None,
        effort: None,
        tool_calls: (wire == Wire::Text).then_some(ToolCalls::Text),
    }
}

/// A server that says "Fine." to everything valid.
fn agreeable() -> Server {
    Server::with(|_| Turn::text("Fine."))
}

/// A stream of exactly these events.
fn stream(events: impl IntoIterator<Item = Value>) -> Turn {
    Turn::raw(200, events.into_iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
}

fn user(text: &str) -> Message {
    Message::User(text.into())
}

fn assistant(parts: impl IntoIterator<Item = PartKind>) -> Message {
    let parts = parts.into_iter().map(Into::into).collect();
    Message::Assistant(Reply { model: "other/model".into(), parts, ..Reply::default() })
}

fn call(id: &str, name: &str, arguments: &str) -> PartKind {
    PartKind::Call(ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() })
}

fn result(id: &str, text: &str) -> Message {
    Message::Tool(ToolResult { call_id: id.into(), content: text.into(), is_error: false })
}

/// Each call as `name arguments`.
fn calls(reply: &Reply) -> Vec<String> {
    reply.calls().map(|call| format!("{} {}", call.name, call.arguments)).collect()
}
