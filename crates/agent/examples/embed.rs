//! Trench inside another program, with a tool and an extension of that program's own.
//! The replies are scripted, so it needs no key; `model::connect` gives a real model.

use std::sync::Arc;

use trench_agent::model::{PartKind, Replay, Reply, ToolCall};
use trench_agent::{
    Agent, Call, Event, Extension, Output, Session, Settings, Tool, ToolError, Verdict,
};

struct CountWords;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Input {
    text: String,
}

impl Tool for CountWords {
    type Input = Input;
    const NAME: &str = "count_words";
    const DESCRIPTION: &str = "Count the words in a text.";

    async fn run(&self, input: Input, _: &Call<'_>) -> Result<Output, ToolError> {
        Ok(Output::text(input.text.split_whitespace().count().to_string()))
    }
}

struct Audit;

#[async_trait::async_trait]
impl Extension for Audit {
    async fn before_tool(&self, call: &ToolCall) -> Verdict {
        println!("allowed: {}", call.name);
        Verdict::Pass
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = r#"{"text": "to be or not"}"#.into();
    let call = ToolCall { id: "1".into(), name: "count_words".into(), arguments };
    let script = [PartKind::Call(call), PartKind::Text("Four words.".into())]
        .map(|part| Reply { parts: vec![part.into()], ..Reply::default() });
    let model = Arc::new(Replay::new(script.into()));

    let (project, home) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let settings = Settings::new(project.path(), home.path())?;
    let mut agent = Agent::new(&settings, model, Session::in_memory(), |event| {
        if let Event::ToolEnd { name, text, .. } = event {
            println!("{name}: {text}");
        }
    })?;
    agent.add_tool(CountWords);
    agent.add_extension(Arc::new(Audit));
    println!("{}", agent.prompt("How many words has 'to be or not'?").await.text);
    Ok(())
}
