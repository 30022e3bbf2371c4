//! One configured server, across however many connections it takes.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio_util::task::AbortOnDropHandle;
use trench_shell::Sandbox;

use crate::connection::Connection;
use crate::{Answer, Error, Offer, ServerConfig};

/// An attempt to connect. It runs on by itself, and everyone who needs it waits for the same one.
type Attempt = Shared<BoxFuture<'static, Result<Arc<Connection>, String>>>;

/// A server. Dropping it ends its process.
pub struct Server {
    name: String,
    config: Result<ServerConfig, String>,
    root: PathBuf,
    sandbox: Sandbox,
    attempt: Mutex<Option<Attempt>>,
}

impl Server {
    /// Does no work yet. A stdio server will start in `root`, unconfined, through `sandbox`.
    pub fn new(
        name: String,
        config: ServerConfig,
        env: &[(OsString, OsString)],
        root: PathBuf,
        sandbox: Sandbox,
    ) -> Self {
        Server { name, config: config.expanded(env), root, sandbox, attempt: Mutex::default() }
    }

    /// Its name in the config.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Connects, unless that is done or under way.
    pub async fn connect(&self) -> Result<(), Error> {
        self.connection().await.map(drop)
    }

    /// Lets the next use try again, if connecting has failed. Until then the failure is
    /// remembered, so that a silent server is waited for only once.
    pub fn forget_failure(&self) {
        let mut attempt = self.attempt.lock();
        attempt.take_if(|attempt| matches!(outcome(attempt), Some(Err(_))));
    }

    /// Asks what it offers now.
    pub async fn offer(&self) -> Result<Arc<Offer>, Error> {
        self.connection().await?.offer().await.map_err(|problem| self.error(problem))
    }

    /// Whether it has this tool. It is asked only if the last list lacks it.
    pub async fn has(&self, tool: &str) -> Result<bool, Error> {
        let lists = |offer: Arc<Offer>| offer.tools.iter().any(|each| each.name == tool);
        Ok(lists(self.connection().await?.last_offer()) || lists(self.offer().await?))
    }

    /// Calls a tool, once: a call that fails may have had its effect, so it is never repeated.
    /// Dropping the future tells the server to stop.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        on_progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Answer, Error> {
        let connection = self.connection().await?;
        connection.call(tool, arguments, on_progress).await.map_err(|problem| self.error(problem))
    }

    async fn connection(&self) -> Result<Arc<Connection>, Error> {
        let config = self.config.as_ref().map_err(|problem| self.error(problem.clone()))?;
        let attempt = {
            let mut attempt = self.attempt.lock();
            attempt.take_if(|attempt| matches!(outcome(attempt), Some(Ok(it)) if it.is_closed()));
            attempt.get_or_insert_with(|| self.start(config.clone())).clone()
        };
        attempt.await.map_err(|problem| self.error(problem))
    }

    fn start(&self, config: ServerConfig) -> Attempt {
        let (root, sandbox) = (self.root.clone(), self.sandbox.clone());
        let task = tokio::spawn(async move { Connection::open(&config, &root, &sandbox).await });
        let task = AbortOnDropHandle::new(task);
        async { task.await.map_err(|error| error.to_string())?.map(Arc::new) }.boxed().shared()
    }

    fn error(&self, problem: String) -> Error {
        // Hosted servers often take their token in the URL, which the model must not see.
        let url = self.config.as_ref().ok().and_then(|config| config.url.as_deref());
        let problem = match url.filter(|url| url.contains("://")) {
            Some(url) => problem.replace(url, "its URL"),
            None => problem,
        };
        Error { server: self.name.clone(), problem }
    }
}

fn outcome(attempt: &Attempt) -> Option<Result<Arc<Connection>, String>> {
    attempt.clone().now_or_never()
}
