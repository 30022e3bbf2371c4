//! A coding agent for the terminal: arguments and config, then one front end.

mod args;
mod choice;
mod commands;
mod config;
mod demo;
mod front;
mod host;
mod inert;
mod keys;
mod launcher;
mod trust;
mod tui;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use args::{Args, Command, Misuse};
use inert::inert;
use launcher::Launcher;
use trench_agent::Status;

fn main() -> ExitCode {
    let args = Args::read();
    let json = args.flags.json;
    let run = || -> Result<Status> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let status = runtime.block_on(run(args));
        // A thread that waits for input must not hold up the exit.
        runtime.shutdown_background();
        status
    };
    ExitCode::from(match run() {
        Ok(Status::Done) => 0,
        Ok(Status::Failed) => 1,
        Ok(Status::Limit) => 3,
        Ok(Status::Interrupted) => 130,
        Err(error) => report(&error, json),
    })
}

async fn run(args: Args) -> Result<Status> {
    let Args { command, flags, .. } = &args;
    let draws = !args.plain && !flags.json && tui::is_possible();
    match command {
        Some(Command::Demo) if draws => return tui::demo::run().await,
        Some(command) => return commands::run(command, flags).await,
        None => {}
    }
    let launcher = Launcher::new(flags.clone())?;
    if args.print.is_some() {
        front::print::run(&launcher, args.prompt()).await
    } else if draws {
        tui::run(launcher, args.prompt()).await
    } else {
        front::plain::run(&launcher, args.prompt()).await
    }
}

fn report(error: &anyhow::Error, json: bool) -> u8 {
    if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe) {
        return 0;
    }
    let message = format!("{error:#}");
    let _ = writeln!(io::stderr(), "trench: {}", inert(&message));
    if json {
        front::json::print_unstarted(Status::Failed, message);
    }
    if error.is::<Misuse>() { 2 } else { 1 }
}
