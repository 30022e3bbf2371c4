//! The `/` commands in an editor: the person's own, and those that it has no button for.

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, SessionUpdate,
    UnstructuredCommandInput,
};
use trench_agent::{Agent, Shortcuts};

/// Each with its description and a hint at its arguments.
const BUILT_IN: [[&str; 3]; 3] = [
    ["undo", "Take back what the last prompt changed", "--force, to override your own changes"],
    ["redo", "Put back what was undone", "--force, to override your own changes"],
    ["compact", "Summarise the conversation to free the context", "what to keep in mind"],
];

pub fn menu(shortcuts: &Shortcuts) -> SessionUpdate {
    let own = shortcuts.list().map(|it| [&it.name, &it.description, &it.hint].map(String::as_str));
    let own = own.filter(|[name, ..]| !BUILT_IN.iter().any(|[taken, ..]| taken == name));
    let command = |[name, description, hint]: [&str; 3]| {
        let input = AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(hint));
        AvailableCommand::new(name, description).input(input)
    };
    let commands = own.chain(BUILT_IN).map(command).collect();
    SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands))
}

/// Runs a built-in command and returns its report, or `None` if `line` is none.
pub async fn run(agent: &mut Agent, line: &str) -> Option<String> {
    let (name, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    let rest = Some(rest.trim()).filter(|rest| !rest.is_empty());
    let report = match name {
        "/undo" => async { agent.undo(rest.unwrap_or("").parse()?).await }.await,
        "/redo" => async { agent.redo(rest.unwrap_or("").parse()?).await }.await,
        "/compact" if agent.compact(rest).await => return Some("Compacted.".to_owned()),
        "/compact" => return Some("Nothing was compacted.".to_owned()),
        _ => return None,
    };
    Some(report.map_or_else(|error| error.to_string(), |report| report.to_string()))
}
