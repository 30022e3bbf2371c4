//! `list_files`: the files below a folder.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use trench_workspace::Tree;

use super::files::Files;
use crate::{Call, Effect, Output, Tool, ToolError};

pub(super) struct ListFiles(pub Arc<Files>);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    path: Option<String>,
    glob: Option<String>,
}

impl Tool for ListFiles {
    type Input = Input;
    const NAME: &'static str = "list_files";
    const DESCRIPTION: &'static str = "List files recursively.";
    const EFFECT: Effect = Effect::Reads;

    fn title(&self, input: &Input) -> String {
        [&input.path, &input.glob].into_iter().flatten().cloned().collect::<Vec<_>>().join(" ")
    }

    async fn run(&self, input: Input, call: &Call<'_>) -> Result<Output, ToolError> {
        // A listing is a way to something else, and should leave room for that.
        let max_bytes = call.budget() / 2;
        let list = move |tree: Tree| {
            let listing = tree.list(max_bytes)?;
            let none =
                if listing.total == 0 { "No files (ignored ones are skipped).\n" } else { "" };
            Ok(listing.text + none)
        };
        Ok(Output::text(self.0.walk(input.path, input.glob, call, list).await?))
    }
}
