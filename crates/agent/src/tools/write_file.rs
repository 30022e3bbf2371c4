//! `write_file`: a new file, or new content for one that the model knows as it now is.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use trench_workspace::{Knowledge, MAX_LOADED, Text, unified_diff};

use super::files::{Change, Files, Target, about};
use crate::blocks::leaves_out_lines;
use crate::{Call, Effect, Output, Tool, ToolError};

const A_PART: &str = "that leaves lines out. Send the whole file, from its first line to its last. \
    If the task is to remove them, send the same again.";
const NOT_THE_PART: &str = "send the part that you were shown, from its first line to its last, \
    with your change and nothing else.";

pub(super) struct WriteFile(pub Arc<Files>);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    path: String,
    content: String,
}

impl Tool for WriteFile {
    type Input = Input;
    const NAME: &'static str = "write_file";
    const DESCRIPTION: &'static str = "Create a file, or overwrite one you have read.";
    const EFFECT: Effect = Effect::Edits;

    fn title(&self, input: &Input) -> String {
        input.path.clone()
    }

    async fn run(&self, input: Input, call: &Call<'_>) -> Result<Output, ToolError> {
        let target = self.0.target(input.path, call).await?;
        let knowledge = match &target.old {
            Some(old) if !old.is_empty() => call.seen(|seen| seen.knowledge(&target.path, old)),
            _ => Knowledge::Whole,
        };
        let budget = call.budget();
        let may_be_a_part = call.agent.uses_blocks
            && knowledge == Knowledge::Whole
            && !call.agent.insists_on(&target.name, &input.content);
        let has_a_part = matches!(knowledge, Knowledge::Before(_))
            && call.agent.parts.lock().contains_key(&target.path);
        let plan = move |files: &Files, target: &Target| {
            let content = files.unmask(target, &input.content);
            let change =
                Change::whole(target, &content).map_err(|error| about(&target.name, error))?;
            let old = target.old.as_deref().unwrap_or_default();
            let is_a_part = may_be_a_part && leaves_out_lines(Text::new(old)?.view(), &content);
            let part = is_a_part.then_some(A_PART).or(has_a_part.then_some(NOT_THE_PART));
            let part = part.map(str::to_owned);
            match part.or_else(|| objection(knowledge, old, budget)).filter(|_| change.new != old) {
                Some(objection) => {
                    Err(about(&target.name, format!("not overwritten: {objection}")))
                }
                None => Ok(change),
            }
        };
        self.0.change(target, call, plan).await
    }
}

/// Why overwriting a file that holds `bytes` could lose something that the model never saw.
fn objection(knowledge: Knowledge, bytes: &[u8], budget: usize) -> Option<String> {
    let is_cut = |text: Text| text.view().lines().any(|line| line.len() > budget);
    Some(match knowledge {
        Knowledge::Whole => return None,
        // Advice to read it would send the model in circles.
        _ if bytes.len() as u64 > MAX_LOADED || Text::new(bytes).is_ok_and(is_cut) => {
            "it is too large to read whole. Use edit_file, or remove it first.".into()
        }
        Knowledge::Unread => {
            "it exists and you have not read it. Read it first, or use edit_file.".into()
        }
        Knowledge::Before(line) => {
            format!("you have read only part of it. Read on from offset={line}, or use edit_file.")
        }
        Knowledge::Stale(earlier) => {
            let diff = |earlier: Vec<u8>| {
                Some(unified_diff(Text::new(&earlier).ok()?.view(), Text::new(bytes).ok()?.view()))
            };
            let diff = earlier.and_then(diff).unwrap_or_default();
            format!(
                "it changed since you read it. Keep the changes: read it again, or use edit_file.\n{diff}"
            )
        }
    })
}
