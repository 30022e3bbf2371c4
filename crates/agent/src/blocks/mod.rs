//! Working with a small model, which acts through Markdown code blocks.
//!
//! Such a model writes good code in a code block and poor code inside JSON, and it rarely gets an
//! `old_str` right. So it is asked for whole files and commands as blocks. They become ordinary
//! calls, and the loop, the route and the log are the same as for any model.

mod ahead;
mod coaching;
mod definitions;
mod parse;
mod part;
mod show;
mod task;

use std::path::Path;

pub(crate) use part::{Part, leaves_out_lines};
use serde_json::{Value, json};
use trench_model::{Error, OnDelta, PartKind, Reply, Request, Stop, ToolCall};
use trench_workspace::{Text, read_bytes};

use crate::Agent;
use crate::surroundings::FOLDER;

const ORDERS: &str = include_str!("../../prompts/blocks.md");

impl Agent {
    /// Gets one reply, in the way that the model calls tools.
    pub(crate) async fn exchange(
        &self,
        request: Request<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<Reply, Error> {
        if !self.uses_blocks {
            return self.provider.reply(request, on_delta).await;
        }
        // The first paragraph holds the usual orders; facts and instructions follow.
        let (_, rest) = request.system.split_once("\n\n").unwrap_or_default();
        // Told where it is, a small model writes absolute paths, and gets them wrong.
        let place = self.session.context().frame.facts.get(FOLDER);
        let rest =
            place.map_or(rest.to_owned(), |place| rest.replacen(&format!("{place}\n"), "", 1));
        let (system, messages) = (format!("{ORDERS}\n{rest}"), show::history(request.messages));
        // A small model that starts to repeat itself goes on until it is stopped.
        let room = request.room.min(self.window / 4);
        let sent = Request { system: &system, messages: &messages, tools: &[], room, ..request };
        let mut reply = self.provider.reply(sent, on_delta).await?;

        let text = reply.text();
        let (calls, end) = parse::calls_in(&text);
        if reply.stop == Stop::Done && !calls.is_empty() {
            reply.parts.retain(|part| !matches!(part.kind, PartKind::Text(_)));
            reply.parts.push(PartKind::Text(text[..end].trim_end().to_owned()).into());
            let meant = |call| self.as_edit(&call).unwrap_or(call);
            reply.parts.extend(calls.into_iter().map(|call| PartKind::Call(meant(call)).into()));
        }
        Ok(reply)
    }

    /// `call` as an edit, if it writes the part of a long file that the model was shown.
    fn as_edit(&self, call: &ToolCall) -> Option<ToolCall> {
        let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
        let (name, content) = arguments["path"].as_str().zip(arguments["content"].as_str())?;
        let (path, mut parts) = (self.route.project.resolve(name).ok()?, self.parts.lock());
        let (old, new) = parts.get_mut(&path)?.edit(&text_of(&path)?, content)?;
        Some(ToolCall::new("edit_file", json!({"path": name, "old_str": old, "new_str": new})))
    }
}

/// For deciding only: what the model is shown takes the route, which masks it.
fn text_of(path: &Path) -> Option<String> {
    Some(Text::new(&read_bytes(path).ok()?).ok()?.view().to_owned())
}
