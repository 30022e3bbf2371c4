//! The tools of MCP servers, behind two tools of ours.
//!
//! However many tools the servers have, and whenever they connect, the model's list stays the
//! same. So the prompt is small, the cache stays valid, and no request waits for a server.

mod call_tool;
mod find_tools;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio_util::task::AbortOnDropHandle;
use trench_mcp::Server;

use super::intake::Intake;
use crate::context::cut_middle;
use crate::setup::Parts;
use crate::toolbox::Toolbox;
use crate::{Extension, Fact};

/// Starting servers takes the processor for a while, so the first request goes out before.
const HEAD_START: Duration = Duration::from_millis(10);
const MAX_NAMES_BYTES: usize = 400;

struct Servers {
    all: Arc<[Server]>,
    _connecting: Option<AbortOnDropHandle<()>>,
}

/// Adds the two tools if any server is configured, and connects in the background.
pub(super) fn add(tools: &mut Toolbox, parts: &mut Parts) {
    let settings = parts.settings;
    let configured = settings.mcp.iter().filter(|(_, config)| !config.disabled);
    let all: Arc<[Server]> = Arc::from_iter(configured.map(|(name, config)| {
        let (root, sandbox) = (settings.project.root.clone(), parts.sandbox.clone());
        Server::new(name.clone(), config.clone(), &settings.env, root, sandbox)
    }));
    if all.is_empty() {
        return;
    }
    let (servers, control) = (Arc::clone(&all), parts.control.clone());
    let secrets = Arc::clone(&parts.secrets);
    let connect = async move {
        tokio::time::sleep(HEAD_START).await;
        let connect = async |server: &Server| {
            if let Err(error) = server.connect().await {
                let origin = trench_workspace::secrets::Origin::Other;
                control.notice(secrets.mask(&error.to_string(), origin));
            }
        };
        join_all(servers.iter().map(connect)).await;
    };
    // Outside a runtime, each server connects when it is first used.
    let connecting = tokio::runtime::Handle::try_current().ok().map(|it| it.spawn(connect));
    let servers = Arc::new(Servers { all, _connecting: connecting.map(AbortOnDropHandle::new) });
    tools.add(find_tools::FindTools(Arc::clone(&servers)));
    tools.add(call_tool::CallTool(Arc::clone(&servers), Intake(parts.folder.clone())));
    parts.extensions.push(servers);
}

impl Servers {
    fn names(&self) -> String {
        self.all.iter().map(Server::name).collect::<Vec<_>>().join(", ")
    }
}

impl Extension for Servers {
    fn facts(&self) -> Vec<Fact> {
        let names = cut_middle(&self.names(), MAX_NAMES_BYTES);
        vec![Fact::new("mcp", format!("MCP servers: {names}"))]
    }
}
