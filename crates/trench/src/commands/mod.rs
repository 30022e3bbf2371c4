//! The subcommands, one a file.

mod doctor;
pub mod export;
pub mod models;
mod sessions;
mod trust;
mod undo;

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use trench_agent::Status;
use trench_agent::workspace::undo::Action;

use crate::args::{Args, Command, Flags};
use crate::host::Host;
use crate::launcher::Launcher;

pub async fn run(command: &Command, flags: &Flags) -> Result<Status> {
    let launcher = || Launcher::new(flags.clone());
    match command {
        Command::Demo => return crate::demo::run(flags.json).await,
        Command::Acp => return crate::front::acp::run(flags).await,
        Command::Models => models::run(&launcher()?).await?,
        Command::Undo { force, jobs } => return undo::restore(Action::Undo, *force, *jobs),
        Command::Redo { force } => return undo::restore(Action::Redo, *force, false),
        Command::Diff { jobs } => return undo::diff(*jobs),
        Command::Sessions { all } => sessions::run(&launcher()?, *all)?,
        Command::Export { id } => export::run(&launcher()?, id.as_deref())?,
        Command::Doctor => doctor::run(&launcher()?).await?,
        Command::Trust { revoke } => trust::run(&Host::at(".".as_ref())?, *revoke)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Args::command(), "trench", &mut script);
            io::stdout().write_all(&script)?;
        }
    }
    Ok(Status::Done)
}
