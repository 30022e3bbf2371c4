//! `todo`: the model's list of steps, which the person sees and which outlasts compaction.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Call, Effect, Output, Todo, TodoStatus, Tool, ToolError};

const MAX_ITEMS: usize = 100;
const MAX_ITEM_BYTES: usize = 1000;

pub(super) struct TodoList;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    items: Vec<Todo>,
}

impl Tool for TodoList {
    type Input = Input;
    const NAME: &'static str = "todo";
    const DESCRIPTION: &'static str = "Set the whole to-do list of a long task.";
    const EFFECT: Effect = Effect::Reads;

    fn title(&self, Input { items }: &Input) -> String {
        let done = items.iter().filter(|item| item.status == TodoStatus::Done).count();
        format!("{done} of {} done", items.len())
    }

    async fn run(&self, input: Input, _call: &Call<'_>) -> Result<Output, ToolError> {
        let items = &input.items;
        if items.len() > MAX_ITEMS || items.iter().any(|item| item.text.len() > MAX_ITEM_BYTES) {
            return Err(format!("Keep to {MAX_ITEMS} items of {MAX_ITEM_BYTES} bytes.").into());
        }
        let output = Output::text(format!("{}.", self.title(&input)));
        Ok(Output { todo: Some(input.items), ..output })
    }
}
