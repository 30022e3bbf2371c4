//! `trench acp`: serves an editor over version 1 of the Agent Client Protocol.
//!
//! Standard output carries the protocol and nothing else. Handlers run one at a time, so only a
//! prompt, which must hear cancels and approvals while it runs, gets a task of its own.

mod commands;
mod prompt;
mod session;
mod updates;

use std::collections::HashMap;
use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, CloseSessionRequest, CloseSessionResponse,
    Implementation, InitializeRequest, InitializeResponse, ListSessionsRequest,
    ListSessionsResponse, LoadSessionRequest, LoadSessionResponse, McpCapabilities,
    NewSessionRequest, NewSessionResponse, PromptCapabilities, PromptRequest, ResumeSessionRequest,
    ResumeSessionResponse, SessionCapabilities, SessionCloseCapabilities, SessionId, SessionInfo,
    SessionListCapabilities, SessionResumeCapabilities, SetSessionModeRequest,
    SetSessionModeResponse,
};
use agent_client_protocol::{
    Agent, Client, Error, Stdio, on_receive_notification, on_receive_request,
};
use parking_lot::Mutex;
use session::{Opening, Session};
use trench_agent::{SessionError, Sessions, Status};

use super::signals::Signals;
use crate::args::Flags;
use crate::host::Host;

type Editor = agent_client_protocol::v1::ConnectionTo<Client>;

/// The protocol's code for something that does not exist.
const NOT_FOUND: i32 = -32002;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL: i32 = -32603;
const SESSIONS_A_PAGE: usize = 100;

pub async fn run(flags: &Flags) -> anyhow::Result<Status> {
    let mut signals = Signals::listen()?;
    let server = &Server { flags: flags.clone(), sessions: Mutex::default() };
    let connection = Agent
        .v1()
        .on_receive_request(
            async |_: InitializeRequest, responder, _| responder.respond(introduction()),
            on_receive_request!(),
        )
        .on_receive_request(
            async |it: NewSessionRequest, responder, editor| {
                let opening = Opening::new(None, it.cwd, it.mcp_servers);
                let session = server.open(opening, editor).await?;
                responder.respond(NewSessionResponse::new(session.id()).modes(session.modes()))?;
                session.announce().await
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |it: LoadSessionRequest, responder, editor| {
                let opening = Opening::new(Some(it.session_id), it.cwd, it.mcp_servers);
                let session = server.open(opening, editor).await?;
                session.retell().await?;
                responder.respond(LoadSessionResponse::new().modes(session.modes()))?;
                session.announce().await
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |it: ResumeSessionRequest, responder, editor| {
                let opening = Opening::new(Some(it.session_id), it.cwd, it.mcp_servers);
                let session = server.open(opening, editor).await?;
                responder.respond(ResumeSessionResponse::new().modes(session.modes()))?;
                session.announce().await
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |it: ListSessionsRequest, responder, _| responder.respond(list(&it)?),
            on_receive_request!(),
        )
        .on_receive_request(
            async |it: CloseSessionRequest, responder, _| {
                server.close(&it.session_id).await;
                responder.respond(CloseSessionResponse::new())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |it: SetSessionModeRequest, responder, _| {
                let mode = it.mode_id.0.parse().map_err(|why| Error::new(INVALID_PARAMS, why))?;
                server.find(&it.session_id)?.set_mode(mode);
                responder.respond(SetSessionModeResponse::new())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |it: PromptRequest, responder, editor| {
                let answer = server.find(&it.session_id)?.prompt(it.prompt);
                editor.spawn(async move { responder.respond_with_result(answer.await) })
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |it: CancelNotification, _| {
                server.find(&it.session_id).iter().for_each(|session| session.cancel());
                Ok(())
            },
            on_receive_notification!(),
        );
    let until_told_to_leave = async |editor: Editor| {
        let status = tokio::select! {
            () = editor.incoming_closed() => Status::Done,
            () = signals.next() => Status::Interrupted,
        };
        let open: Vec<_> = server.sessions.lock().keys().cloned().collect();
        for id in open {
            server.close(&id).await;
        }
        Ok(status)
    };
    Ok(connection.connect_with(Stdio::new(), until_told_to_leave).await?)
}

struct Server {
    flags: Flags,
    sessions: Mutex<HashMap<SessionId, Arc<Session>>>,
}

impl Server {
    async fn open(&self, opening: Opening, editor: Editor) -> Result<Arc<Session>, Error> {
        // A log has one writer, and the editor may bring other MCP servers this time.
        if let Some(id) = &opening.id {
            self.close(id).await;
        }
        let session = Arc::new(Session::open(&self.flags, opening, editor).await.map_err(failure)?);
        self.sessions.lock().insert(session.id(), Arc::clone(&session));
        Ok(session)
    }

    async fn close(&self, id: &SessionId) {
        let session = self.sessions.lock().remove(id);
        if let Some(session) = session {
            session.finish().await;
        }
    }

    fn find(&self, id: &SessionId) -> Result<Arc<Session>, Error> {
        let missing = || Error::new(NOT_FOUND, format!("No session {id} is open."));
        self.sessions.lock().get(id).cloned().ok_or_else(missing)
    }
}

fn introduction() -> InitializeResponse {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .resume(SessionResumeCapabilities::new())
        .close(SessionCloseCapabilities::new());
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(Implementation::new("trench", env!("CARGO_PKG_VERSION")).title("Trench"))
}

/// One page of saved sessions, newest first. The cursor counts those before it.
fn list(request: &ListSessionsRequest) -> Result<ListSessionsResponse, Error> {
    let cwd = request.cwd.as_deref();
    let host = Host::at(cwd.unwrap_or(".".as_ref())).map_err(failure)?;
    let skipped = request.cursor.as_deref().map_or(Ok(0), str::parse::<usize>);
    let skipped = skipped.map_err(|_| Error::new(INVALID_PARAMS, "That is no cursor of ours."))?;
    let store = Sessions::new(&host.state_dir);
    let mut saved = store.list(cwd.and(Some(&host.project.root))).skip(skipped);
    let page = saved.by_ref().take(SESSIONS_A_PAGE).map(|session| {
        let time = jiff::Timestamp::try_from(session.modified).ok().map(|time| time.to_string());
        let cwd = cwd.unwrap_or(&session.project);
        SessionInfo::new(session.id, cwd).title(session.title).updated_at(time)
    });
    let page = ListSessionsResponse::new(page.collect());
    Ok(page.next_cursor(saved.next().map(|_| (skipped + SESSIONS_A_PAGE).to_string())))
}

/// Editors show an error's message, so that is where the cause goes.
fn failure(error: anyhow::Error) -> Error {
    let is_missing = matches!(error.downcast_ref(), Some(SessionError::Missing(_)));
    Error::new(if is_missing { NOT_FOUND } else { INTERNAL }, format!("{error:#}"))
}
