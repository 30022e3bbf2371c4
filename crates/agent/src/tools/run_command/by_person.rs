//! A command that the person runs between prompts. It is theirs, so it is not confined.

use std::sync::Arc;

use trench_shell::{Access, Command, Shell};
use trench_workspace::secrets::Origin;

use super::{MAX_TIMEOUT, report};
use crate::{Agent, Event, Output, Tool};

/// The id that such a command has in events.
pub const OWN_COMMAND: &str = "own-command";

impl Agent {
    /// Runs `script` for the person, reports it as a call, and tells the model what came of it.
    pub async fn run_for_person(&mut self, script: &str) {
        let (control, tool) = (self.control(), Arc::clone(&self.route.commands));
        let (id, name) = (|| OWN_COMMAND.to_owned(), || super::RunCommand::NAME.to_owned());
        control.begin();
        let arguments = serde_json::json!({ "command": script });
        control.emit(Event::ToolStart { id: id(), name: name(), title: script.into(), arguments });

        tool.secrets.refresh(Origin::Command(script));
        let command = Command {
            script: script.to_owned(),
            cwd: tool.project.cwd.clone(),
            access: Access::unconfined(),
            shaping: tool.shaping(script, self.result_budget()),
        };
        let show = |text| control.emit(Event::ToolProgress { id: id(), text });
        let cancellation = control.cancellation();
        let ran = tool.shell.run(command, MAX_TIMEOUT, cancellation.cancelled(), show).await;
        let Output { content, is_error, .. } = match ran {
            Ok(finished) => report(finished, MAX_TIMEOUT),
            Err(error) => Output::error(error.to_string()),
        };
        let text = tool.secrets.mask(&content.text, Origin::Command(script)).into_owned();
        self.tell(&format!("The user ran a command:\n$ {script}\n{text}"));
        control.emit(Event::ToolEnd { id: id(), name: name(), is_error, text, diff: None });
    }

    /// Where commands run, and the jobs that they have left.
    pub fn shell(&self) -> &Shell {
        &self.route.commands.shell
    }
}
