//! The seam for everything that is neither the loop nor a tool: instructions, skills, hooks, jobs.

use async_trait::async_trait;
use trench_model::ToolCall;

use crate::Output;

/// Takes part in the work at fixed points. Every method is optional.
#[async_trait]
pub trait Extension: Send + Sync {
    /// Text for the system prompt. Asked for once, since the prompt is frozen per session.
    fn instructions(&self) -> Option<String> {
        None
    }

    /// What holds now. Asked before each request; the model is told whatever it does not know.
    fn facts(&self) -> Vec<Fact> {
        Vec::new()
    }

    /// What has happened since it was last asked. Sub-agents do not ask.
    fn news(&self) -> Vec<String> {
        Vec::new()
    }

    /// The person sent a prompt. Blocking drops it.
    async fn on_prompt(&self, _prompt: &str) -> Verdict {
        Verdict::Pass
    }

    /// A valid call is about to be approved and run. Blocking fails it.
    async fn before_tool(&self, _call: &ToolCall) -> Verdict {
        Verdict::Pass
    }

    /// A call has run. Blocking marks its result as an error.
    async fn after_tool(&self, _call: &ToolCall, _output: &Output) -> Verdict {
        Verdict::Pass
    }

    /// The model has given its answer. Blocking sends it back to work, a bounded number of times.
    async fn on_stop(&self, _answer: &str) -> Verdict {
        Verdict::Pass
    }

    /// The prompt is over, however it ended. This is the time to flush to disk.
    async fn on_end(&self) {}
}

/// Something that stays true until its key gets another text.
#[derive(Clone, Debug, PartialEq)]
pub struct Fact {
    /// What it is about.
    pub key: String,
    /// What the model is told.
    pub text: String,
}

impl Fact {
    /// A fact about `key`.
    pub fn new(key: impl Into<String>, text: impl Into<String>) -> Self {
        Fact { key: key.into(), text: text.into() }
    }
}

/// What an [`Extension`] says at one of its points.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// Go on.
    Pass,
    /// Go on, and tell the model this.
    Add(String),
    /// Do not go on, for this reason.
    Block(String),
}

/// Gathers verdicts in order: the texts to add, or the first reason to block.
pub(crate) async fn consult<F: Future<Output = Verdict>>(
    verdicts: Vec<F>,
) -> Result<Vec<String>, String> {
    let mut added = Vec::new();
    for verdict in verdicts {
        match verdict.await {
            Verdict::Pass => {}
            Verdict::Add(text) => added.push(text),
            Verdict::Block(reason) => return Err(reason),
        }
    }
    Ok(added)
}
