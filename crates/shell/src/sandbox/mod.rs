//! Starts processes under a [`Policy`], with whichever back end this machine offers.

mod cells;
pub(crate) mod environment;
mod hint;
#[cfg(target_os = "linux")]
pub(crate) mod linux;
mod scratch;
mod seatbelt;
mod standby;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};

use cells::{Cell, Cells};
use parking_lot::Mutex;
use standby::Standby;

use crate::git::SharedGuard;
use crate::process::starting::Starting;
use crate::process::wire::Launch;
use crate::{Access, Policy, Process, Program, Spawn, Stdin};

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
    shell: OnceLock<PathBuf>,
    warmed: Once,
    cells: Mutex<Cells>,
    standby: Mutex<Option<Standby>>,
}

impl Sandbox {
    /// Does no work yet. `env` is the agent's environment; `wanted` rules out other back ends.
    pub fn new(policy: Policy, env: Vec<(OsString, OsString)>, wanted: Option<Backend>) -> Self {
        let env = environment::for_commands(env, &policy);
        let guard = SharedGuard::new(policy.with_env(env));
        let cells = Mutex::new(Cells::new(guard.clone(), wanted));
        let (shell, warmed, standby) = (OnceLock::new(), Once::new(), Mutex::default());
        Self(Arc::new(Shared { guard, shell, warmed, cells, standby }))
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
            let build = move || sandbox.0.cells.lock().get(&Access::default()).map(drop);
            let _ = std::thread::Builder::new().spawn(build);
        });
    }

    /// Chooses and proves a back end, if that has not happened yet, and describes it.
    pub fn enforcement(&self) -> Enforcement {
        self.0.cells.lock().enforcement()
    }

    /// For the model: what the sandbox probably denied a failed command, and how to ask for it.
    pub fn hint(&self, output: &str, access: &Access) -> Option<String> {
        let network = access.network || self.policy().network;
        hint::for_output(output, &Access { network, ..access.clone() }, self.policy())
    }

    /// Starts a process. A confined one is never started without its confinement.
    pub async fn spawn(&self, spawn: Spawn) -> Result<Process, SandboxError> {
        let cell = self.0.cells.lock().get(&spawn.access)?;
        // A server of the person's own runs all session long, and must not excuse every change.
        let is_server = spawn.access.unconfined && matches!(spawn.program, Program::Argv(_));
        let watch = if is_server { None } else { self.0.guard.watch(&spawn.cwd, &spawn.access) };
        Ok(self.start(&cell, &spawn)?.follow(spawn.stdin, watch).await?)
    }

    fn start(&self, cell: &Cell, spawn: &Spawn) -> io::Result<Starting> {
        let launch = |argv: &[OsString]| Launch {
            argv: [&cell.wrapper, argv].concat(),
            cwd: spawn.cwd.clone().into(),
            env: [&cell.env[..], &spawn.env].concat(),
        };
        let shell = |script: &str| launch(&[self.shell().into(), "-c".into(), script.into()]);
        let launch = match &spawn.program {
            Program::Script(script)
                if standby::suits(script, spawn, self.shell(), &self.policy().env) =>
            {
                return self.hand_over(
                    script,
                    cell,
                    shell(standby::WAIT_FOR_SCRIPT),
                    &spawn.access,
                );
            }
            Program::Script(script) => shell(script),
            Program::Argv(argv) => launch(argv),
        };
        let has_input = !matches!(spawn.stdin, Stdin::Null);
        Starting::new(&cell.keeper, launch, has_input, spawn.stderr_apart)
    }

    /// Gives `script` to the shell that waits for one, or else to a new one, and starts the next.
    fn hand_over(
        &self,
        script: &str,
        cell: &Cell,
        waiter: Launch,
        access: &Access,
    ) -> io::Result<Starting> {
        let start = || Standby::start(&cell.keeper, waiter.clone());
        let mut slot = self.0.standby.lock();
        let waiting = slot.take_if(|standby| standby.stands_for(&cell.keeper, &waiter));
        let running = waiting.and_then(|standby| standby.run(script).ok());
        let running = running.map_or_else(|| start()?.run(script), Ok)?;
        // No shell waits with what was granted for one command, within reach of jobs that lack it.
        if !access.network && access.paths.is_empty() {
            *slot = start().ok();
        }
        Ok(running)
    }

    fn shell(&self) -> &Path {
        self.0.shell.get_or_init(|| environment::shell(self.policy()))
    }
}
