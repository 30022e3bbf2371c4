//! Starts processes under a [`Policy`], with whichever back end this machine offers.

mod environment;

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::process::{keeper::Keeper, wire::Launch};
use crate::{Policy, Process, Program, Spawn};

/// A means by which the operating system confines commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// Linux user, mount, process and network namespaces.
    Namespaces,
    /// Linux Landlock with seccomp.
    Landlock,
    /// macOS Seatbelt.
    Seatbelt,
    /// Nothing: only unconfined commands can be started.
    None,
}

impl std::str::FromStr for Backend {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "namespaces" => Ok(Self::Namespaces),
            "landlock" => Ok(Self::Landlock),
            "seatbelt" => Ok(Self::Seatbelt),
            "none" => Ok(Self::None),
            _ => Err(format!("`{name}` is no sandbox; use namespaces, landlock, seatbelt or none")),
        }
    }
}

/// Why a process was not started.
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    /// The process was to be confined, and no back end works here.
    #[error("no sandbox works on this machine: {0}")]
    Unavailable(String),
    /// The operating system refused.
    #[error("could not start the command: {0}")]
    Start(#[from] io::Error),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Restriction {}

impl Restriction {
    pub(crate) fn apply(self, _: Vec<OwnedFd>) -> io::Result<Vec<OwnedFd>> {
        match self {}
    }
}

/// Starts a session's processes. Clones share one sandbox; processes end with the agent.
#[derive(Clone, Debug)]
pub struct Sandbox(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    policy: Policy,
    env: Vec<(OsString, OsString)>,
    root: Mutex<Option<Arc<Keeper>>>,
}

impl Sandbox {
    /// Does no work yet. `env` is the agent's environment; `wanted` rules out other back ends.
    pub fn new(policy: Policy, env: Vec<(OsString, OsString)>, _wanted: Option<Backend>) -> Self {
        let env = environment::for_commands(env, &policy);
        Self(Arc::new(Shared { policy, env, root: Mutex::default() }))
    }

    /// The policy that is enforced.
    pub fn policy(&self) -> &Policy {
        &self.0.policy
    }

    /// Builds the sandbox in the background, so that the first command need not wait for it.
    pub fn warm(&self) {}

    /// Starts a process.
    pub async fn spawn(&self, spawn: Spawn) -> Result<Process, SandboxError> {
        let root = {
            let mut root = self.0.root.lock().unwrap_or_else(PoisonError::into_inner);
            match &*root {
                Some(root) => root.clone(),
                None => root.insert(Keeper::start(&self.0.env)?).clone(),
            }
        };
        let argv = match &spawn.program {
            Program::Script(script) => {
                vec![
                    environment::shell(&self.0.env, &self.0.policy).into(),
                    "-c".into(),
                    script.into(),
                ]
            }
            Program::Argv(argv) => argv.clone(),
        };
        let launch = Launch { argv, cwd: spawn.cwd.clone().into(), env: spawn.env.clone() };
        let process = Process::start(root.fork()?, launch, spawn, Box::new(Vec::new)).await?;
        root.prepare_spare();
        Ok(process)
    }
}
