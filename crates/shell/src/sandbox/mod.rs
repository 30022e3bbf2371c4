//! Starts processes under a [`Policy`], with whichever back end this machine offers.

mod cells;
pub(crate) mod environment;
mod hint;
#[cfg(target_os = "linux")]
pub(crate) mod linux;
mod scratch;
mod seatbelt;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError};

use crate::git::SharedGuard;
use crate::process::wire::Launch;
use crate::{Access, Policy, Process, Program, Spawn};
use cells::Cells;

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

impl std::fmt::Display for Backend {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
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

/// What is enforced on this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enforcement {
    /// The back end that proved itself.
    pub backend: Backend,
    /// Why each better one did not.
    pub failures: Vec<String>,
    /// What this back end, on this system, lets through or refuses beyond the policy.
    pub limits: Vec<&'static str>,
}

/// Starts a session's processes. Clones share one sandbox; processes end with the agent.
#[derive(Clone, Debug)]
pub struct Sandbox(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    guard: Arc<SharedGuard>,
    env: Arc<[(OsString, OsString)]>,
    shell: OnceLock<PathBuf>,
    warmed: Once,
    cells: Mutex<Cells>,
}

impl Sandbox {
    /// Does no work yet. `env` is the agent's environment; `wanted` rules out other back ends.
    pub fn new(policy: Policy, env: Vec<(OsString, OsString)>, wanted: Option<Backend>) -> Self {
        let env: Arc<[_]> = environment::for_commands(env, &policy).into();
        let guard = SharedGuard::new(policy);
        let cells = Mutex::new(Cells::new(guard.clone(), env.clone(), wanted));
        Self(Arc::new(Shared { guard, env, shell: OnceLock::new(), warmed: Once::new(), cells }))
    }

    /// The policy that is enforced.
    pub fn policy(&self) -> &Policy {
        &self.0.guard.policy
    }

    /// Builds the sandbox in the background, so that the first command need not wait for it.
    pub fn warm(&self) {
        self.0.warmed.call_once(|| {
            let sandbox = self.clone();
            // Whatever fails here fails again, and is reported, when a command is started.
            let build = move || {
                sandbox.cells().get(&Access::default()).map(|cell| cell.keeper.prepare_spare())
            };
            let _ = std::thread::Builder::new().spawn(build);
        });
    }

    /// Chooses and proves a back end, if that has not happened yet, and describes it.
    pub fn enforcement(&self) -> Enforcement {
        self.cells().enforcement()
    }

    /// For the model: what the sandbox probably denied a failed command, and how to ask for it.
    pub fn hint(&self, output: &str, access: &Access) -> Option<String> {
        let network = access.network || self.policy().network;
        hint::for_output(output, &Access { network, ..access.clone() }, self.policy())
    }

    /// Starts a process. A confined one is never started without its confinement.
    pub async fn spawn(&self, spawn: Spawn) -> Result<Process, SandboxError> {
        let cell = self.cells().get(&spawn.access)?;
        let mut argv = cell.wrapper.clone();
        match &spawn.program {
            Program::Script(script) => {
                let shell =
                    self.0.shell.get_or_init(|| environment::shell(&self.0.env, self.policy()));
                argv.extend([shell.into(), "-c".into(), script.into()]);
            }
            Program::Argv(given) => argv.extend_from_slice(given),
        }
        let env = [&cell.env[..], &spawn.env].concat();
        let launch = Launch { argv, cwd: spawn.cwd.clone().into(), env };
        // A server of the person's own runs all session long, and must not excuse every change.
        let is_server = spawn.access.unconfined && matches!(spawn.program, Program::Argv(_));
        let watch = if is_server { None } else { self.0.guard.watch(&spawn.cwd, &spawn.access) };
        let process = Process::start(cell.keeper.fork()?, launch, spawn, watch).await?;
        cell.keeper.prepare_spare();
        Ok(process)
    }

    fn cells(&self) -> MutexGuard<'_, Cells> {
        self.0.cells.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
