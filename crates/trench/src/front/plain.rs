//! The conversation line by line, for pipes and screen readers.

use std::io::{self, BufRead, IsTerminal};
use std::pin::pin;

use anyhow::{Context, Result};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::JoinHandle;
use trench_agent::{Agent, Control, Decision, Event, Status};

use super::json;
use super::lines::{Lines, Voice};
use super::rewind::rewind;
use super::signals::Signals;
use crate::choice::NO_MODEL;
use crate::inert::inert_line;
use crate::launcher::Launcher;

const HELP: &str = "Type a prompt, or /undo [--force], /redo, /diff, /rewind, \
    /compact [FOCUS], /context, /cost, /mode MODE, /model PROVIDER/ID or exit.";

pub async fn run(launcher: &Launcher, first: String) -> Result<Status> {
    let session = launcher.session()?;
    let chosen = launcher.choose(&session).await?.context(NO_MODEL)?;
    let (sender, events) = mpsc::unbounded_channel();
    let mut agent =
        launcher.agent(&chosen, session, true, move |event| drop(sender.send(event)))?;
    let is_json = launcher.flags.json;
    let mut talk = Talk {
        lines: if is_json { Lines::progress() } else { Lines::conversation() },
        is_json,
        events,
        control: agent.control(),
        signals: Signals::listen()?,
        input: Input::default(),
    };
    talk.lines.line(Voice::Aside, &format!("Using {chosen}, in {} mode.", agent.mode().name()))?;

    let mut status = Status::Done;
    let mut next = Some(first).filter(|first| !first.is_empty());
    while !talk.signals.must_leave {
        let line = match next.take() {
            Some(line) => line,
            None => match talk.read_prompt().await? {
                Some(line) => line,
                None => break,
            },
        };
        match line.trim() {
            "" => {}
            "exit" | "quit" | "/exit" | "/quit" => break,
            line if talk.command(line, launcher, &mut agent).await? => {}
            line => status = talk.attend(agent.prompt(line)).await?.status,
        }
    }
    // A person has seen how each prompt ended; a script learns of the last from the exit code.
    Ok(if io::stdin().is_terminal() && !talk.signals.must_leave { Status::Done } else { status })
}

struct Talk {
    lines: Lines,
    is_json: bool,
    events: UnboundedReceiver<Event>,
    control: Control,
    signals: Signals,
    input: Input,
}

impl Talk {
    async fn read_prompt(&mut self) -> Result<Option<String>> {
        self.show_pending()?;
        if io::stdin().is_terminal() {
            self.lines.invite("> ")?;
        }
        tokio::select! {
            line = self.input.line() => Ok(line?),
            () = self.signals.next() => Ok(None),
        }
    }

    /// Runs a `/` command, or returns `false` if the line is not one.
    async fn command(
        &mut self,
        line: &str,
        launcher: &Launcher,
        agent: &mut Agent,
    ) -> Result<bool> {
        let (name, rest) =
            line.split_once(' ').map_or((line, ""), |(name, rest)| (name, rest.trim()));
        let reply = match name {
            "/help" => agent.shortcuts().list().fold(HELP.to_owned(), |help, it| {
                format!("{help}\n/{}  {}", it.name, inert_line(&it.description, 100))
            }),
            "/context" => agent.breakdown().to_string(),
            "/cost" => format!("This session: {}", agent.bill()),
            "/undo" => said(async { agent.undo(rest.parse()?).await }.await),
            "/redo" => said(async { agent.redo(rest.parse()?).await }.await),
            "/rewind" => said(rewind(agent, rest).await),
            "/diff" => said(agent.diff().await),
            "/compact" => {
                let focus = Some(rest).filter(|focus| !focus.is_empty());
                if self.attend(agent.compact(focus)).await? {
                    return Ok(true);
                }
                "Nothing was compacted.".to_owned()
            }
            "/mode" | "/model" if rest.is_empty() => {
                format!("Using {}, in {} mode.", agent.model().name, agent.mode().name())
            }
            "/mode" => match rest.parse() {
                Ok(mode) => {
                    self.control.set_mode(mode);
                    return Ok(true);
                }
                Err(error) => error,
            },
            "/model" => match launcher.switch_model(agent, rest) {
                Ok(chosen) => format!("Using {chosen}."),
                Err(error) => format!("{error:#}"),
            },
            _ => return Ok(false),
        };
        self.lines.line(Voice::Aside, &reply)?;
        Ok(true)
    }

    /// Shows the agent's events until its `work` is done, and takes the answers to its questions.
    async fn attend<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = pin!(work);
        let (mut question, mut failure) = (None, None);
        let done = loop {
            tokio::select! {
                biased;
                Some(event) = self.events.recv(), if question.is_none() => {
                    if let Event::Approval { id, .. } = event {
                        question = Some(id);
                        // What was typed before the question is no answer to it.
                        let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
                    }
                    if let Err(error) = self.show(&event) {
                        failure = Some(error);
                        self.control.cancel();
                    }
                }
                done = &mut work => break done,
                () = self.signals.next() => self.control.cancel(),
                line = self.input.line(), if question.is_some() => {
                    self.control.answer(question.take().unwrap_or_default(), decide(line.ok().flatten()));
                }
            }
        };
        failure.map_or_else(|| self.show_pending(), Err)?;
        Ok(done)
    }

    fn show_pending(&mut self) -> io::Result<()> {
        while let Ok(event) = self.events.try_recv() {
            self.show(&event)?;
        }
        Ok(())
    }

    fn show(&mut self, event: &Event) -> io::Result<()> {
        if self.is_json { json::print(event) } else { self.lines.show(event) }
    }
}

fn said(outcome: Result<impl ToString, impl ToString>) -> String {
    outcome.map_or_else(|error| error.to_string(), |done| done.to_string())
}

fn decide(answer: Option<String>) -> Decision {
    let answer = answer.unwrap_or_default();
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Decision::Once,
        "a" | "always" => Decision::Always,
        "n" | "no" => Decision::Refuse(String::new()),
        _ => Decision::Refuse(answer.trim().to_owned()),
    }
}

/// Standard input, read only on demand. A read that is given up goes on, and serves the next.
#[derive(Default)]
struct Input(Option<JoinHandle<io::Result<Vec<u8>>>>);

impl Input {
    async fn line(&mut self) -> io::Result<Option<String>> {
        let read = || {
            let mut line = Vec::new();
            io::stdin().lock().read_until(b'\n', &mut line).map(|_| line)
        };
        let line = self.0.get_or_insert_with(|| tokio::task::spawn_blocking(read)).await;
        self.0 = None;
        let line = line??;
        let text = String::from_utf8_lossy(&line);
        Ok((!line.is_empty()).then(|| text.trim_start_matches('\u{feff}').to_owned()))
    }
}
