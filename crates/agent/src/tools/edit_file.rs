//! `edit_file`: one piece of a file for another.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use trench_workspace::{EditError, Edited, FileError, Text};

use super::files::{Change, Files, Target, about};
use crate::{Call, Effect, Output, Tool, ToolError};

pub(super) struct EditFile(pub Arc<Files>);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    path: String,
    old_str: String,
    new_str: String,
    #[serde(default)]
    replace_all: bool,
}

impl Tool for EditFile {
    type Input = Input;
    const NAME: &'static str = "edit_file";
    const DESCRIPTION: &'static str =
        "Replace old_str, which must occur once in the file, with new_str.";
    const EFFECT: Effect = Effect::Edits;

    fn title(&self, input: &Input) -> String {
        input.path.clone()
    }

    async fn run(&self, input: Input, call: &Call<'_>) -> Result<Output, ToolError> {
        let target = self.0.target(input.path.clone(), call).await?;
        if target.old.is_none() && !input.old_str.is_empty() {
            return Err(self.0.explain(&target.name, &target.path, FileError::Missing, call).await);
        }
        let plan = move |files: &Files, target: &Target| {
            plan(files, target, &input).map_err(|ToolError(error)| about(&target.name, error))
        };
        self.0.change(target, call, plan).await
    }
}

fn plan(files: &Files, target: &Target, input: &Input) -> Result<Change, ToolError> {
    let text = Text::new(target.old.as_deref().unwrap_or_default())?;
    match (text.view(), input.old_str.as_str()) {
        ("", "") => return Ok(Change::whole(target, &input.new_str)?),
        ("", _) => return Err("it is empty, so old_str must be too".into()),
        (_, "") => return Err("it exists, so old_str must quote some of it".into()),
        _ => {}
    }
    let (old, new) = (files.unmask(target, &input.old_str), files.unmask(target, &input.new_str));
    let edited = text.edit(&old, &new, input.replace_all);
    if let Err(EditError::Missing(_)) = edited {
        // The nearest lines would show the very mask that was not found.
        files.secrets.check_write(b"", old.as_bytes())?;
    }
    let Edited { bytes, line, count, adapted } = edited?;
    let place = if count == 1 { format!("line {line}") } else { format!("{count} places") };
    let note = match adapted {
        true => " old_str differed in indentation, whitespace or punctuation; the file's was kept.",
        false => "",
    };
    Ok(Change {
        new: bytes,
        summary: format!("Edited {} at {place}.{note}", target.name),
        is_whole: false,
    })
}
