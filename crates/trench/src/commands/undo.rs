//! `trench undo`, `redo` and `diff`. They need no model and read no config, so they work whatever
//! state a project is in.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use trench_agent::Status;
use trench_agent::workspace::undo::{Action, History, Options, Settings, UndoError};

use crate::host::Host;
use crate::inert::inert;

pub fn restore(action: Action, force: bool, jobs: bool) -> Result<Status> {
    let (history, options) = (history()?, Options { force, jobs, session: None });
    let report = match action {
        Action::Undo => history.undo(&options)?,
        Action::Redo => history.redo(&options)?,
    };
    writeln!(io::stdout(), "{}", inert(&report.to_string()))?;
    Ok(if report.has_failed() { Status::Failed } else { Status::Done })
}

pub fn diff(jobs: bool) -> Result<Status> {
    let patch = match history()?.diff(&Options { jobs, ..Options::default() }) {
        Err(nothing @ UndoError::NothingToShow) => format!("# {nothing}\n"),
        diff => diff?.to_string(),
    };
    let mut out = io::BufWriter::new(io::stdout());
    // A patch for a file with CRLF needs its carriage returns, and before a line feed one is inert.
    let keeps_returns = !io::stdout().is_terminal();
    for line in patch.split_inclusive('\n') {
        match line.strip_suffix("\r\n").filter(|_| keeps_returns) {
            Some(text) => write!(out, "{}\r\n", inert(text))?,
            None => write!(out, "{}", inert(line))?,
        }
    }
    out.flush()?;
    Ok(Status::Done)
}

fn history() -> Result<History> {
    let Host { project, state_dir, .. } = Host::at(".".as_ref())?;
    Ok(History::new(project, state_dir, Settings::default()))
}
