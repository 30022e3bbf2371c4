//! Reaching a server over HTTP or as a process, and saying why that failed.

use std::path::Path;
use std::time::Duration;

use reqwest::Url;
use reqwest::redirect::{Attempt, Policy};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, serve_client_with_lifecycle};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio::time::timeout;
use trench_model::root_cause;
use trench_shell::{Access, Process, Program, Sandbox, Spawn, Stdin};

use crate::ServerConfig;
use crate::connection::{Client, Service};

const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// How much of a process's error output is kept to explain its end.
const LAST_WORDS_BYTES: usize = 2000;
/// How long a process that has closed its output gets to exit, and the other way round.
pub const SETTLE: Duration = Duration::from_millis(200);

pub async fn over_http(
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

pub async fn over_stdio(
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
pub struct Child {
    pub process: Process,
    last_words: watch::Receiver<Vec<u8>>,
}

impl Child {
    /// Ends the process, and says how it failed if it did, and otherwise `problem`.
    pub async fn explain(&self, problem: String) -> String {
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
pub fn transport_problem(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        // It hides its cause, and shows the URL, which may hold a token.
        Some(StreamableHttpError::Client(error)) if error.is_connect() => {
            format!("cannot connect: {}.", root_cause(error))
        }
        Some(StreamableHttpError::Client(error)) => root_cause(error),
        _ => root_cause(&*error.error),
    }
}
