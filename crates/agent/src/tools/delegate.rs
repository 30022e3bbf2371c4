//! `delegate`: a task for a sub-agent, of which only the report enters this conversation.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use trench_model::Provider;

use crate::context::cut_middle;
use crate::{Call, Effect, Output, Tool, ToolError};

const BRIEF: &str = "You are a sub-agent, and nobody can answer questions. Only your last message \
    is passed on: make it a short report of what you found or did, with paths.";
const MAX_REPORT_BYTES: usize = 12_000;

/// Holds the sub-agents' model, where it is not the parent's.
pub(crate) struct Delegate(pub Option<Arc<dyn Provider>>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    task: String,
    write: Option<bool>,
}

impl Tool for Delegate {
    type Input = Input;
    const NAME: &'static str = "delegate";
    const DESCRIPTION: &'static str =
        "Give a self-contained task to a sub-agent and get its report. Read-only unless write.";
    // The call itself changes nothing, so several run at once. A sub-agent's own calls take the
    // route, where changes go one at a time.
    const EFFECT: Effect = Effect::Reads;

    fn title(&self, input: &Input) -> String {
        input.task.trim().lines().next().unwrap_or_default().to_owned()
    }

    async fn run(&self, input: Input, call: &Call<'_>) -> Result<Output, ToolError> {
        if input.task.trim().is_empty() {
            return Err("The task is empty. Say all that the sub-agent needs to know.".into());
        }
        let task = format!("{}\n\n{BRIEF}", input.task);
        let read_only = input.write != Some(true);
        // Boxed, so that a call's future is not as large as a whole agent's.
        let work = call.sub_agent(&task, self.0.clone(), read_only, &[Self::NAME, "todo"]);
        let mut output = Box::pin(work).await;
        let report = &mut output.content.text;
        *report = match report.trim() {
            "" => "The sub-agent gave no report.".to_owned(),
            report => cut_middle(report, call.budget().min(MAX_REPORT_BYTES)),
        };
        Ok(output)
    }
}
