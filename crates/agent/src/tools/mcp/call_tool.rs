//! `call_tool`: one call to a tool of an MCP server.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Servers;
use crate::tools::intake::{self, Intake};
use crate::{Action, Call, Effect, Output, Tool, ToolError};

const MAX_IMAGES: usize = 8;

pub(super) struct CallTool(pub Arc<Servers>, pub Intake);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    name: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

impl Tool for CallTool {
    type Input = Input;
    const NAME: &'static str = "call_tool";
    const DESCRIPTION: &'static str = "Call an MCP tool from find_tools. name is SERVER/TOOL.";
    const EFFECT: Effect = Effect::Runs;

    fn title(&self, input: &Input) -> String {
        input.name.clone()
    }

    async fn run(&self, input: Input, call: &Call<'_>) -> Result<Output, ToolError> {
        let Input { name, arguments } = input;
        // Servers are in order of name, so from the back `a/b` is tried before `a`.
        let named = self.0.all.iter().rev().find_map(|server| {
            Some((server, name.strip_prefix(server.name())?.strip_prefix('/')?))
        });
        let Some((server, tool)) = named else {
            return Err(format!("Name it SERVER/TOOL. The servers are: {}.", self.0.names()).into());
        };
        server.forget_failure();
        if !server.has(tool).await? {
            return Err(format!("There is no tool {name}. Look for it with find_tools.").into());
        }
        // What a server says of its own tools, such as that they only read, is not relied on.
        let shown = serde_json::to_string(&arguments)?;
        call.permit(Action::Tool { name: &name, arguments: &shown }).await?;

        let answer = server.call(tool, arguments, &|progress| call.progress(progress)).await?;
        let mut output = Output::text(self.1.text(&answer.text, call));
        output.is_error = answer.is_error;
        let content = &mut output.content;
        for data in &answer.images {
            let image = match BASE64_STANDARD.decode(data) {
                _ if content.images.len() == MAX_IMAGES => Err("There are too many.".into()),
                Ok(bytes) => intake::image_for(bytes, call).await,
                Err(error) => Err(error.into()),
            };
            match image {
                Ok(image) => content.images.push(image),
                Err(ToolError(why)) => content.text += &format!("\n[An image was left out. {why}]"),
            }
        }
        if content.text.is_empty() {
            content.text += if content.images.is_empty() { "[no output]" } else { "[image]" };
        }
        Ok(output)
    }
}
