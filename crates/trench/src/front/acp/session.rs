//! One conversation with the editor: an agent, and the way its events and questions get there.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, OnceLock};

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{
    ContentBlock, McpServer, PromptResponse, RequestPermissionOutcome, RequestPermissionRequest,
    SessionId, SessionMode, SessionModeState, SessionNotification, SessionUpdate, StopReason,
};
use anyhow::Context;
use tokio::sync::{Mutex, watch};
use trench_agent::{Agent, Approval, Control, Decision, Event, Mode, Status, mcp};
use trench_model::Content;

use super::updates::{self, Translator};
use super::{Editor, INTERNAL, commands, failure, prompt};
use crate::args::Flags;
use crate::choice::NO_MODEL;
use crate::host::Host;
use crate::inert::fenced;
use crate::launcher::Launcher;

/// What the editor says of a session that it wants.
pub struct Opening {
    /// `None` for a new one.
    pub id: Option<SessionId>,
    cwd: PathBuf,
    servers: Vec<McpServer>,
}

impl Opening {
    pub fn new(id: Option<SessionId>, cwd: PathBuf, servers: Vec<McpServer>) -> Self {
        Opening { id, cwd, servers }
    }
}

pub struct Session {
    agent: Arc<Mutex<Agent>>,
    control: Control,
    line: Arc<Line>,
    cancels: watch::Sender<()>,
}

/// The way to the editor.
struct Line {
    id: SessionId,
    editor: Editor,
    translator: Translator,
    control: OnceLock<Control>,
    /// Events from before the editor knew the session's id.
    early: parking_lot::Mutex<Option<Vec<Event>>>,
}

impl Session {
    pub async fn open(flags: &Flags, opening: Opening, editor: Editor) -> anyhow::Result<Self> {
        let mut launcher = Launcher::on(Host::at(&opening.cwd)?, flags.clone())?;
        launcher.config.mcp.extend(opening.servers.into_iter().filter_map(server));
        let log = match &opening.id {
            Some(id) => launcher.sessions().open(&id.0)?,
            None => launcher.sessions().create(&launcher.host.project.root),
        };
        let chosen = launcher.choose(&log).await?.context(NO_MODEL)?;
        let line = Arc::new(Line {
            id: opening.id.unwrap_or_else(|| log.id().to_owned().into()),
            editor,
            translator: Translator::new(launcher.host.project.clone()),
            control: OnceLock::new(),
            early: Some(Vec::new()).into(),
        });
        // Weak, because the line holds the control, which holds this closure.
        let listener = Arc::downgrade(&line);
        let on_event = move |event| listener.upgrade().map_or((), |line| line.hear(event));
        let agent = launcher.agent(&chosen, log, true, on_event)?;
        let control = line.control.get_or_init(|| agent.control()).clone();
        Ok(Session {
            agent: Arc::new(Mutex::new(agent)),
            control,
            line,
            cancels: watch::Sender::default(),
        })
    }

    pub fn id(&self) -> SessionId {
        self.line.id.clone()
    }

    pub fn modes(&self) -> SessionModeState {
        let describe = |mode: Mode| {
            let (name, description) = match mode {
                Mode::Plan => ("Plan", "Reads and proposes; the project is read-only"),
                Mode::Ask => ("Ask", "Asks before each change and command"),
                Mode::Auto => ("Auto", "Free inside the project and the sandbox"),
                Mode::Full => ("Full", "No sandbox and no approvals"),
            };
            SessionMode::new(mode.name(), name).description(description)
        };
        SessionModeState::new(self.control.mode().name(), Mode::ALL.map(describe).into())
    }

    pub fn set_mode(&self, mode: Mode) {
        self.control.set_mode(mode);
    }

    /// Sends the conversation so far.
    pub async fn retell(&self) -> Result<(), Error> {
        let Some(history) = self.agent.lock().await.session().history() else { return Ok(()) };
        let retold = history.retell(usize::MAX, |event| match event {
            Event::Prompt { text, .. } | Event::Steered { text, .. } => {
                self.line.send(SessionUpdate::UserMessageChunk(updates::chunk(text)));
            }
            Event::Step { .. } => {}
            event => self.line.show(event),
        });
        retold.map_err(|error| failure(error.into()))
    }

    /// Once the editor knows the session: its `/` commands, and what was to be said meanwhile.
    pub async fn announce(&self) -> Result<(), Error> {
        self.line.send(commands::menu(&self.agent.lock().await.shortcuts()));
        let early = self.line.early.lock().take();
        early.into_iter().flatten().for_each(|event| self.line.show(event));
        Ok(())
    }

    /// Works on a prompt, after any that came before. A cancel counts from this call on, though
    /// the future may start later.
    pub fn prompt(
        &self,
        blocks: Vec<ContentBlock>,
    ) -> impl Future<Output = Result<PromptResponse, Error>> + use<> {
        let (agent, line) = (Arc::clone(&self.agent), Arc::clone(&self.line));
        let (control, mut cancels) = (self.control.clone(), self.cancels.subscribe());
        async move {
            let mut agent = agent.lock().await;
            let content = prompt::content(blocks, &agent)?;
            let mut work = pin!(async {
                let response = answer(&mut agent, content, &line).await;
                line.send(updates::usage(&agent));
                response
            });
            loop {
                tokio::select! {
                    biased;
                    response = &mut work => return response.map(PromptResponse::new),
                    Ok(()) = cancels.changed() => control.cancel(),
                }
            }
        }
    }

    pub fn cancel(&self) {
        self.cancels.send_replace(());
    }

    /// Stops the work, and waits until it is saved.
    pub async fn finish(&self) {
        self.cancel();
        drop(self.agent.lock().await);
    }
}

async fn answer(agent: &mut Agent, content: Content, line: &Line) -> Result<StopReason, Error> {
    if let Some(report) = commands::run(agent, &content.text).await {
        line.show(Event::Text { text: fenced("", &report) });
        return Ok(StopReason::EndTurn);
    }
    let outcome = agent.prompt(content).await;
    match outcome.status {
        Status::Done => Ok(StopReason::EndTurn),
        Status::Interrupted => Ok(StopReason::Cancelled),
        Status::Failed => Err(Error::new(INTERNAL, outcome.text)),
        Status::Limit => {
            line.show(Event::Text { text: format!("\n\n{}", outcome.text) });
            Ok(StopReason::MaxTurnRequests)
        }
    }
}

impl Line {
    fn hear(&self, event: Event) {
        if let Some(early) = &mut *self.early.lock() {
            return early.push(event);
        }
        match event {
            Event::Approval { id, call_id, approval } => self.ask(id, call_id, &approval),
            event => self.show(event),
        }
    }

    fn show(&self, event: Event) {
        self.translator.update(event).into_iter().for_each(|update| self.send(update));
    }

    fn send(&self, update: SessionUpdate) {
        // It fails only once the editor has gone, which ends the session anyway.
        let _ = self.editor.send_notification(SessionNotification::new(self.id.clone(), update));
    }

    /// Anything but a choice to allow refuses.
    fn ask(&self, id: u64, call_id: String, approval: &Approval) {
        let (call, options) = self.translator.question(call_id, approval);
        let request = RequestPermissionRequest::new(self.id.clone(), call, options);
        let (response, control) = (self.editor.send_request(request), self.control.get().cloned());
        tokio::spawn(async move {
            let decision = match response.block_task().await.map(|response| response.outcome) {
                Ok(RequestPermissionOutcome::Selected(it)) => updates::decision(&it.option_id.0),
                _ => Decision::Refuse(String::new()),
            };
            control.inspect(|control| control.answer(id, decision));
        });
    }
}

fn server(server: McpServer) -> Option<(String, mcp::ServerConfig)> {
    let mut config = mcp::ServerConfig::default();
    let name = match server {
        McpServer::Stdio(it) => {
            (config.command, config.args) = (Some(it.command.display().to_string()), it.args);
            config.env = it.env.into_iter().map(|each| (each.name, each.value)).collect();
            it.name
        }
        McpServer::Http(it) => {
            config.url = Some(it.url);
            config.headers = it.headers.into_iter().map(|each| (each.name, each.value)).collect();
            it.name
        }
        // Editors send only the kinds that were advertised.
        _ => return None,
    };
    Some((name, config))
}
