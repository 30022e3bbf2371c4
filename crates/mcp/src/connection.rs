//! One live connection, in either protocol revision. Problems are sentences about the server.

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ContentBlock,
    Implementation, ProgressNotificationParam, ProtocolVersion, ResourceContents,
};
use rmcp::service::{ClientLifecycleMode, NotificationContext, RunningService};
use rmcp::{ClientHandler, RoleClient, ServiceError};
use serde_json::{Map, Value};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use trench_shell::Sandbox;

use crate::transport::{Child, SETTLE, over_http, over_stdio, transport_problem};
use crate::{Answer, Offer, RemoteTool, ServerConfig};

const CONNECT_SECONDS: u32 = 30;
const SILENCE_SECONDS: u32 = 60;

pub(crate) type Service = RunningService<RoleClient, Client>;

pub(crate) struct Connection {
    service: Service,
    child: Option<Child>,
    patience: Duration,
    offer: watch::Sender<Arc<Offer>>,
}

impl Connection {
    pub async fn open(
        config: &ServerConfig,
        root: &Path,
        sandbox: &Sandbox,
    ) -> Result<Self, String> {
        let seconds = |default| Duration::from_secs(config.timeout.unwrap_or(default).into());
        let open = async |lifecycle| match (&config.command, &config.url) {
            (Some(command), None) => over_stdio(command, config, root, sandbox, lifecycle).await,
            (None, Some(url)) => Ok((over_http(url, config, lifecycle).await?, None)),
            _ => Err("its config needs either `command` or `url`.".to_owned()),
        };
        let negotiate = async {
            let either = ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::LATEST],
                legacy_version: None,
            };
            match open(either).await {
                // Some older servers exit, or answer out of turn, when asked for their revision.
                Err(_) => open(ClientLifecycleMode::Initialize).await,
                opened => opened,
            }
        };
        let (service, child) = within(seconds(CONNECT_SECONDS), negotiate).await??;
        let (patience, offer) = (seconds(SILENCE_SECONDS), watch::Sender::default());
        Ok(Connection { service, child, patience, offer })
    }

    pub fn is_closed(&self) -> bool {
        self.service.is_closed() || self.service.is_transport_closed()
    }

    pub fn last_offer(&self) -> Arc<Offer> {
        self.offer.borrow().clone()
    }

    pub async fn offer(&self) -> Result<Arc<Offer>, String> {
        let listed = within(self.patience, self.request(self.service.list_all_tools())).await??;
        let tools = listed.into_iter().map(|tool| RemoteTool {
            name: tool.name.into_owned(),
            description: tool.description.unwrap_or_default().into_owned(),
            schema: Value::Object(Arc::unwrap_or_clone(tool.input_schema)).to_string(),
        });
        let instructions = self.service.peer_info().and_then(|info| info.instructions.clone());
        let offer =
            Offer { instructions: instructions.unwrap_or_default(), tools: tools.collect() };
        self.offer.send_replace(Arc::new(offer));
        Ok(self.last_offer())
    }

    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        on_progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Answer, String> {
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let mut progress = self.service.service().progress.subscribe();
        let mut call = pin!(self.request(self.service.call_tool(params)));
        let result = loop {
            tokio::select! {
                result = within(self.patience, &mut call) => break result.and_then(|it| it),
                Ok(()) = progress.changed() => on_progress(&progress.borrow_and_update()),
            }
        };
        result.map(answer)
    }

    /// Awaits a response, or the end of the process that owes it.
    async fn request<T>(
        &self,
        response: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, String> {
        let exited = async {
            let Some(child) = &self.child else { return std::future::pending().await };
            child.process.wait().await;
            sleep(SETTLE).await;
        };
        let problem = tokio::select! {
            biased;
            response = response => match response {
                Ok(response) => return Ok(response),
                Err(ServiceError::McpError(error)) => return Err(error.message.into_owned()),
                Err(ServiceError::TransportSend(error)) => transport_problem(&error),
                Err(error @ ServiceError::TransportClosed) => error.to_string(),
                Err(error) => return Err(error.to_string()),
            },
            () = exited => String::new(),
        };
        self.service.cancellation_token().cancel();
        let problem = match &self.child {
            Some(child) => child.explain(problem).await,
            None => problem,
        };
        Err(format!("{problem}\nThe request may have partly run. The next one connects anew."))
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, String> {
    let seconds = limit.as_secs();
    let silent = |_| format!("no answer in {seconds} s. Its `timeout` in the config allows more.");
    timeout(limit, work).await.map_err(silent)
}

/// Our side of the protocol. It declares no capabilities, so a server has nothing to ask of it.
#[derive(Default)]
pub(crate) struct Client {
    progress: watch::Sender<String>,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let trench = Implementation::new("trench", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), trench)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_progress(&self, it: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let total = it.total.map(|total| format!(" of {total}")).unwrap_or_default();
        self.progress.send_replace(it.message.unwrap_or_else(|| format!("{}{total}", it.progress)));
    }
}

fn answer(result: CallToolResult) -> Answer {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in result.content {
        match block {
            ContentBlock::Text(block) => texts.push(block.text),
            ContentBlock::Image(block) => images.push(block.data),
            ContentBlock::ResourceLink(link) => {
                texts.push(format!("[{}]({})", link.name, link.uri))
            }
            ContentBlock::Resource(block) => match block.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => {
                    texts.push(format!("{uri}:\n{text}"));
                }
                _ => texts.push("[A binary resource was left out.]".to_owned()),
            },
            _ => texts.push("[Audio or other content was left out.]".to_owned()),
        }
    }
    // Servers are told to repeat structured content as text, so it is sent only where they do not.
    if texts.is_empty() {
        texts.extend(result.structured_content.map(|value| value.to_string()));
    }
    Answer { text: texts.join("\n"), images, is_error: result.is_error == Some(true) }
}
