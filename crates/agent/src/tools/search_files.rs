//! `search_files`: the lines that match a pattern.

use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use trench_workspace::{Query, Tree};

use super::files::Files;
use crate::{Call, Effect, Output, Tool, ToolError};

pub(super) struct SearchFiles(pub Arc<Files>);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    #[serde(default)]
    context: usize,
}

impl Tool for SearchFiles {
    type Input = Input;
    const NAME: &'static str = "search_files";
    const DESCRIPTION: &'static str = "Find lines matching a regex.";
    const EFFECT: Effect = Effect::Reads;

    fn title(&self, input: &Input) -> String {
        let places = [&input.path, &input.glob].into_iter().flatten();
        places.fold(input.pattern.clone(), |title, place| format!("{title} in {place}"))
    }

    async fn run(&self, input: Input, call: &Call<'_>) -> Result<Output, ToolError> {
        let Input { pattern, path, glob, context } = input;
        let max_bytes = call.budget() / 2;
        let secrets = Arc::clone(&self.0.secrets);
        let search = move |tree: Tree| {
            // Even whether a pattern matches would tell of a secret.
            let skip = &|path: &Path| secrets.is_secret(path) || (tree.skip)(path);
            let matches =
                Tree { skip, ..tree }.search(Query { pattern: &pattern, context, max_bytes })?;
            let none = match matches.total {
                0 => {
                    "No matches (ignored, binary and secret files are skipped). Try one word, or (?i).\n"
                }
                _ => "",
            };
            Ok(matches.text + none)
        };
        Ok(Output::text(self.0.walk(path, glob, call, search).await?))
    }
}
