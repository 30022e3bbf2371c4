//! The `/` commands.

mod changes;
mod help;
mod models;
mod reports;
mod sessions;
mod trust;

use anyhow::{Result, bail};
pub use sessions::recap;
use trench_agent::Shortcuts;

use super::conversation::Conversation;
use super::text::Line;
use super::text::style::{BOLD, DIM};
use super::widgets::menu::Item;

#[derive(Clone, Copy, PartialEq)]
pub enum Command {
    Help,
    Model,
    Mode,
    New,
    Resume,
    Fork,
    Compact,
    Context,
    Cost,
    Diff,
    Undo,
    Redo,
    Rewind,
    Jobs,
    Copy,
    Export,
    Init,
    Trust,
    Exit,
}

/// Each command, its name, what may follow it, and what it does.
const COMMANDS: [(Command, &str, &str, &str); 19] = [
    (Command::Help, "/help", "", "Commands and keys"),
    (Command::Model, "/model", "[NAME]", "Change the model"),
    (Command::Mode, "/mode", "[MODE]", "Change what is allowed without asking"),
    (Command::Diff, "/diff", "", "Show what the last prompt changed"),
    (Command::Undo, "/undo", "[force]", "Take back what the last prompt changed"),
    (Command::Redo, "/redo", "[force]", "Put back what was undone"),
    (Command::Rewind, "/rewind", "", "Go back to before an earlier prompt"),
    (Command::New, "/new", "", "Start a new session"),
    (Command::Resume, "/resume", "[ID]", "Go on with an earlier session"),
    (Command::Fork, "/fork", "", "Go on in a copy of this session"),
    (Command::Compact, "/compact", "[FOCUS]", "Summarise the conversation to free context"),
    (Command::Context, "/context", "", "Show what fills the context"),
    (Command::Cost, "/cost", "", "Show what this session has used"),
    (Command::Jobs, "/jobs", "[stop N]", "Show or stop background commands"),
    (Command::Copy, "/copy", "[code]", "Copy the last answer, or its last code block"),
    (Command::Export, "/export", "[FILE]", "Write the session as Markdown"),
    (Command::Init, "/init", "", "Draft an AGENTS.md for this project"),
    (Command::Trust, "/trust", "", "Show this project's config, and trust it"),
    (Command::Exit, "/exit", "", "Leave"),
];

impl Command {
    /// The command that `line` is, and what follows its name.
    pub fn of(line: &str) -> Option<(Command, &str)> {
        let (name, rest) = match line.trim() {
            "exit" | "quit" | "/quit" => ("/exit", ""),
            "/clear" => ("/new", ""),
            "?" => ("/help", ""),
            line => line.split_once(char::is_whitespace).unwrap_or((line, "")),
        };
        COMMANDS.iter().find(|row| row.1 == name).map(|row| (row.0, rest.trim()))
    }
}

/// The built-in commands, then skills and command files.
pub fn menu(shortcuts: &Shortcuts) -> Vec<Item> {
    let built_in = COMMANDS.iter().map(|(_, name, _, purpose)| Item::new(*name, *purpose));
    let added = shortcuts.list().map(|it| Item::new(format!("/{}", it.name), &it.description));
    built_in.chain(added.filter(|item| Command::of(&item.label).is_none())).collect()
}

/// Refuses a mistyped command, which would otherwise be paid for as a prompt. A path passes.
pub fn check_known(line: &str, shortcuts: &Shortcuts) -> Result<()> {
    let word = line.split(char::is_whitespace).next().unwrap_or_default();
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
    if word.strip_prefix('/').is_some_and(is_name)
        && shortcuts.expand(line).is_none()
        && !std::path::Path::new(word).exists()
    {
        bail!(
            "There is no command {word}. /help lists them. To send it as text, start with a space."
        );
    }
    Ok(())
}

impl Conversation {
    pub(super) async fn command(&mut self, command: Command, line: &str, rest: &str) -> Result<()> {
        if !matches!(command, Command::Exit | Command::Init) {
            self.console.state.transcript.print(vec![Line::new(DIM, "› ").with(BOLD, line.trim())]);
        }
        match command {
            Command::Help => help::show(self),
            Command::Model => models::model(self, rest).await?,
            Command::Mode => models::mode(self, rest).await?,
            Command::New => sessions::new(self)?,
            Command::Resume => sessions::resume(self, rest).await?,
            Command::Fork => sessions::fork(self)?,
            Command::Compact => sessions::compact(self, rest).await,
            Command::Export => sessions::export(self, rest)?,
            Command::Context => reports::context(self),
            Command::Cost => reports::cost(self),
            Command::Jobs => reports::jobs(self, rest).await?,
            Command::Copy => reports::copy(self, rest).await?,
            Command::Diff => changes::diff(self).await?,
            Command::Undo => changes::undo(self, rest).await?,
            Command::Redo => changes::redo(self, rest).await?,
            Command::Rewind => changes::rewind(self).await?,
            Command::Init => {
                self.prompt(format!("{}{rest}", include_str!("init.md")).trim()).await?
            }
            Command::Trust => trust::ask(self).await?,
            Command::Exit => self.console.must_leave = true,
        }
        Ok(())
    }

    fn note(&mut self, text: &str) {
        self.console.state.transcript.note(text);
    }

    fn print(&mut self, lines: Vec<Line>) {
        self.console.state.transcript.print(lines);
    }

    fn width(&self) -> usize {
        self.console.state.transcript.width
    }
}
