//! The built-in tools, one a file.

mod delegate;
mod edit_file;
mod fetch_url;
mod files;
mod intake;
mod job;
mod list_files;
mod mcp;
mod read_file;
mod run_command;
mod search_files;
mod todo;
mod write_file;

use std::sync::Arc;

pub(crate) use delegate::Delegate;
pub(crate) use files::SYNTAX_WARNING;
pub use intake::image;
pub(crate) use read_file::UNCHANGED;
pub use run_command::OWN_COMMAND;
pub(crate) use run_command::RunCommand;

use crate::setup::Parts;
use crate::toolbox::Toolbox;

/// The tools in the order that the model sees them.
pub(crate) fn built_in(parts: &mut Parts) -> Toolbox {
    let mut tools = Toolbox::default();
    let files = files::Files::new(parts);
    tools.add(read_file::ReadFile(files.clone()));
    tools.add(write_file::WriteFile(files.clone()));
    tools.add(edit_file::EditFile(files.clone()));
    tools.add(list_files::ListFiles(files.clone()));
    tools.add(search_files::SearchFiles(files));
    tools.add(RunCommand::new(parts));
    let jobs = job::JobTool(parts.shell.clone());
    parts.extensions.push(Arc::new(jobs.clone()));
    tools.add(jobs);
    tools.add(todo::TodoList);
    tools.add(Delegate(None));
    tools.add(fetch_url::FetchUrl(intake::Intake(parts.folder.clone())));
    mcp::add(&mut tools, parts);
    tools
}
