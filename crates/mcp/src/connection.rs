//! One live connection, in either protocol revision. Problems are sentences about the server.

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::redirect::{Attempt, Policy};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ContentBlock,
    Implementation, ProgressNotificationParam, ProtocolVersion, ResourceContents,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, NotificationContext, RunningService,
    serve_client_with_lifecycle,
};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{ClientHandler, RoleClient, ServiceError};
use serde_json::{Map, Value};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use trench_model::root_cause;
use trench_shell::{Access, Process, Program, Sandbox, Spawn, Stdin};

use crate::{Answer, Offer, RemoteTool, ServerConfig};

const CONNECT_SECONDS: u32 = 30;
const SILENCE_SECONDS: u32 = 60;
const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// How much of a process's error output is kept to explain its end.
const LAST_WORDS_BYTES: usize = 2000;
/// How long a process that has closed its output gets to exit, and the other way round.
const SETTLE: Duration = Duration::from_millis(200);

type Service = RunningService<RoleClient, Client>;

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
struct Client {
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

async fn over_http(
    url: &str,
    config: &ServerConfig,
    lifecycle: ClientLifecycleMode,
) -> Result<Service, String> {
    if config.transport.as_deref() == Some("sse") {
        return Err("the old SSE transport is not supported. Use its streamable HTTP URL.".into());
    }
    let url = Url::parse(url).map_err(|error| format!("its `url` is not valid: {error}."))?;
    let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES);
    for (name, value) in &config.headers {
        let header = name.parse().ok().zip(value.parse().ok());
        let (name, value) = header.ok_or_else(|| format!("its header {name:?} is not valid."))?;
        settings.custom_headers.insert(name, value);
    }
    // Frameworks redirect `/mcp` to `/mcp/`. No other origin may see the headers.
    let origin = url.origin();
    let redirects = Policy::custom(move |next: Attempt| {
        let stays = next.url().origin() == origin && next.previous().len() < 5;
        if stays { next.follow() } else { next.stop() }
    });
    let client = trench_model::client_builder(&url).redirect(redirects).build();
    let client = client.map_err(|error| error.to_string())?;
    let transport = StreamableHttpClientTransport::with_client(client, settings);
    serve_client_with_lifecycle(Client::default(), transport, lifecycle).await.map_err(refusal)
}

async fn over_stdio(
    command: &str,
    config: &ServerConfig,
    root: &Path,
    sandbox: &Sandbox,
    lifecycle: ClientLifecycleMode,
) -> Result<(Service, Option<Child>), String> {
    let argv = std::iter::once(command.into()).chain(config.args.iter().map(Into::into));
    let cwd = config.cwd.as_ref().map_or(root.to_owned(), |cwd| root.join(cwd));
    let mut spawn = Spawn::new(Program::Argv(argv.collect()), cwd, Access::unconfined());
    spawn.env = config.env.iter().map(|(name, value)| (name.into(), value.into())).collect();
    (spawn.stdin, spawn.stderr_apart) = (Stdin::Piped, true);
    let mut process = sandbox.spawn(spawn).await.map_err(|error| format!("{command}: {error}"))?;
    let (Some(input), Some(output), Some(errors)) =
        (process.stdin.take(), process.stdout.take(), process.stderr.take())
    else {
        unreachable!("all three pipes were asked for")
    };
    let (words, last_words) = watch::channel(Vec::new());
    tokio::spawn(keep_last_words(errors, words));
    let child = Child { process, last_words };
    let transport =
        AsyncRwTransport::new_client(output, input).with_max_line_length(MAX_MESSAGE_BYTES);
    match serve_client_with_lifecycle(Client::default(), transport, lifecycle).await {
        Ok(service) => Ok((service, Some(child))),
        Err(error) => Err(child.explain(refusal(error)).await),
    }
}

/// The process of a stdio server.
struct Child {
    process: Process,
    last_words: watch::Receiver<Vec<u8>>,
}

impl Child {
    /// Ends the process, and says how it failed if it did, and otherwise `problem`.
    async fn explain(&self, problem: String) -> String {
        let exit = timeout(SETTLE, self.process.wait()).await;
        self.process.kill();
        let mut words = self.last_words.clone();
        let _ = timeout(SETTLE, words.wait_for(|_| false)).await;
        let problem = match exit {
            Ok(exit) if exit.code != 0 || problem.is_empty() => {
                format!("it exited with code {}.", exit.code)
            }
            _ => problem,
        };
        format!("{problem} {}", String::from_utf8_lossy(&words.borrow())).trim_end().to_owned()
    }
}

async fn keep_last_words(mut errors: pipe::Receiver, words: watch::Sender<Vec<u8>>) {
    let mut piece = vec![0; 8 << 10];
    while let Ok(length @ 1..) = errors.read(&mut piece).await {
        words.send_modify(|words| {
            words.extend(&piece[..length]);
            if let Some(excess @ 1..) = words.len().checked_sub(LAST_WORDS_BYTES) {
                // The ellipsis lets a secret that is cut here still be masked.
                words.splice(..excess + 3, "…".bytes());
            }
        });
    }
}

fn refusal(error: ClientInitializeError) -> String {
    match error {
        _ if error.is_authorization_required() => {
            "it wants authorization. Put a token in its `headers` in the config.".to_owned()
        }
        ClientInitializeError::TransportError { error, .. } => transport_problem(&error),
        error => error.to_string(),
    }
}

/// The innermost cause says what happened. Those around it name Rust types.
fn transport_problem(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        // It hides its cause, and shows the URL, which may hold a token.
        Some(StreamableHttpError::Client(error)) if error.is_connect() => {
            format!("cannot connect: {}.", root_cause(error))
        }
        Some(StreamableHttpError::Client(error)) => root_cause(error),
        _ => root_cause(&*error.error),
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
