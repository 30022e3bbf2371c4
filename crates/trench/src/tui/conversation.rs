//! The conversation: read a line, act on it, repeat.

use anyhow::Result;
use trench_agent::{Agent, Mode, Session, Status};
use trench_model::Content;

use super::commands::{self, Command};
use super::console::Console;
use super::{mentions, welcome};
use crate::choice::Chosen;
use crate::launcher::Launcher;

pub struct Conversation {
    pub launcher: Launcher,
    pub console: Console,
    pub agent: Agent,
    pub chosen: Chosen,
}

pub async fn run(launcher: Launcher, first: String) -> Result<Status> {
    let launcher = Launcher { trust_command: "/trust", ..launcher };
    let (host, flags) = (&launcher.host, &launcher.flags);
    let wants_picker = flags.resume.as_deref() == Some("") && !flags.fork;
    let fresh = || Ok(launcher.sessions().create(&host.project.root));
    let session = if wants_picker { fresh() } else { launcher.session() }?;
    let chosen = launcher.choose(&session).await?;

    let mut console = Console::open(&host.project, &host.state_dir)?;
    console.rings = launcher.config.bell.unwrap_or(true);
    welcome::greet(&mut console, host);
    let chosen = match chosen {
        Some(chosen) => chosen,
        None => match welcome::first_run(&mut console, &launcher).await {
            Some(chosen) => chosen,
            None => return Ok(Status::Done),
        },
    };
    welcome::introduce(&mut console, &chosen);
    let agent = launcher.agent(&chosen, session, true, console.listener())?;
    let mut talk = Conversation { launcher, console, agent, chosen };
    talk.begin()?;
    if wants_picker {
        talk.act("/resume").await;
    }
    if !first.is_empty() && !talk.console.must_leave {
        talk.console.state.prompt.history.add(&first);
        talk.act(&first).await;
    }
    while let Some(line) = talk.console.read().await {
        talk.act(&line).await;
    }
    if talk.agent.session().history().is_some() {
        let id = talk.agent.session().id();
        talk.console.state.transcript.note(&format!("To go on: trench --resume {id}"));
    }
    Ok(if talk.console.is_signalled { Status::Interrupted } else { Status::Done })
}

impl Conversation {
    async fn act(&mut self, line: &str) {
        let acted = if let Some((command, rest)) = Command::of(line) {
            self.command(command, line, rest).await
        } else if let Some(script) = line.strip_prefix('!').map(str::trim) {
            if !script.is_empty() {
                self.console.attend(self.agent.run_for_person(script), |_| None).await;
            }
            Ok(())
        } else {
            self.prompt(line).await
        };
        if let Err(error) = acted {
            self.console.state.transcript.fail(&format!("{error:#}"));
        }
        self.console.follow(&self.agent);
    }

    /// Has the agent work on `line`. A line that cannot be sent goes back into the editor.
    pub async fn prompt(&mut self, line: &str) -> Result<()> {
        let (project, takes_images) = (&self.launcher.host.project, self.agent.model().images);
        let shortcuts = self.agent.shortcuts();
        let message = |line: &str| -> Result<Content> {
            commands::check_known(line, &shortcuts)?;
            mentions::attach(line, project, takes_images)
        };
        let content = message(line).inspect_err(|_| self.console.state.prompt.put_back(line))?;
        mentions::tell_of_files(line, project, &mut self.agent);
        // A command, or a line with a fault, waits for the end and is dealt with then.
        let steer = |line: &str| {
            let is_command = Command::of(line).is_some() || line.starts_with('!');
            message(line).ok().filter(|_| !is_command && shortcuts.expand(line).is_none())
        };
        let outcome = self.console.attend(self.agent.prompt(content), steer).await;
        let is_done = outcome.status == Status::Done;
        self.console.state.offers_plan = is_done && self.agent.mode() == Mode::Plan;
        if !is_done {
            self.console.take_back_all();
        }
        if outcome.status != Status::Interrupted && self.console.state.queue.is_empty() {
            self.console.ring();
        }
        Ok(())
    }

    /// Goes on in another session, in the same mode.
    pub fn enter(&mut self, session: Session, chosen: Chosen) -> Result<()> {
        let agent = self.launcher.agent(&chosen, session, true, self.console.listener())?;
        agent.control().set_mode(self.agent.mode());
        (self.agent, self.chosen) = (agent, chosen);
        self.console.state.offers_plan = false;
        self.console.state.transcript.answer.clear();
        Ok(())
    }

    /// Goes on in `session` as a new run would: with the model that it or the config names.
    pub async fn open(&mut self, session: Session) -> Result<()> {
        let chosen = self.launcher.choose(&session).await?.unwrap_or_else(|| self.chosen.clone());
        self.enter(session, chosen)?;
        self.begin()
    }

    /// Shows where the session stands.
    pub fn begin(&mut self) -> Result<()> {
        commands::recap(self)?;
        self.console.follow(&self.agent);
        let commands = commands::menu(&self.agent.shortcuts());
        self.console.state.prompt.completion.commands = commands.into();
        Ok(())
    }
}
