//! Running processes whose whole tree can be ended, and ends with the agent.

mod follower;
pub(crate) mod keeper;
mod reaper;
pub(crate) mod starting;
mod tree;
pub(crate) mod wire;

use std::ffi::OsString;
use std::net::Shutdown;
use std::path::PathBuf;
use std::sync::Arc;

use keeper::Keeper;
use tokio::net::unix::pipe;

use crate::Access;

/// What to start, and how.
#[derive(Clone, Debug)]
pub struct Spawn {
    /// What to run.
    pub program: Program,
    /// The folder to start in.
    pub cwd: PathBuf,
    /// What the process may reach.
    pub access: Access,
    /// What it reads.
    pub stdin: Stdin,
    /// Whether stderr goes to [`Process::stderr`] rather than into [`Process::stdout`].
    pub stderr_apart: bool,
    /// Variables on top of the sandbox's.
    pub env: Vec<(OsString, OsString)>,
}

impl Spawn {
    /// A shell script with no input, and stderr merged into stdout.
    pub fn script(script: impl Into<String>, cwd: impl Into<PathBuf>, access: Access) -> Self {
        Self::new(Program::Script(script.into()), cwd, access)
    }

    /// Any program with no input, and stderr merged into stdout.
    pub fn new(program: Program, cwd: impl Into<PathBuf>, access: Access) -> Self {
        let (stdin, env) = (Stdin::Null, Vec::new());
        Self { program, cwd: cwd.into(), access, stdin, stderr_apart: false, env }
    }
}

/// What a process runs.
#[derive(Clone, Debug)]
pub enum Program {
    /// A script for `bash`, or for `sh` where there is no `bash`.
    Script(String),
    /// A program, looked up in `PATH`, and its arguments.
    Argv(Vec<OsString>),
}

/// What a process reads.
#[derive(Clone, Debug)]
pub enum Stdin {
    /// Nothing: end of input at once.
    Null,
    /// These bytes, then end of input.
    Bytes(Vec<u8>),
    /// Whatever is written to [`Process::stdin`].
    Piped,
}

/// How the first process of a tree ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exit {
    /// Its exit code; 128 plus the signal's number if a signal ended it.
    pub code: i32,
    /// The signal that ended it.
    pub signal: Option<i32>,
    /// Whether processes that it started were still running.
    pub survivors: bool,
    /// Sentences for the model about changes that the sandbox took back.
    pub notes: Vec<String>,
}

/// A running process and all that it starts. Dropping it ends them.
#[derive(Debug)]
pub struct Process {
    /// Its input, with [`Stdin::Piped`].
    pub stdin: Option<pipe::Sender>,
    /// Its output, always there to be taken. Survivors hold it open past [`Process::wait`].
    pub stdout: Option<pipe::Receiver>,
    /// Its error output, with [`Spawn::stderr_apart`].
    pub stderr: Option<pipe::Receiver>,
    reaper: Arc<Keeper>,
    exit: tokio::sync::watch::Receiver<Option<Exit>>,
}

impl Process {
    /// Waits for the first process (the shell) to exit. Safe to cancel and to call again.
    pub async fn wait(&self) -> Exit {
        let mut exit = self.exit.clone();
        let exit = exit.wait_for(Option::is_some).await.map(|exit| exit.clone());
        exit.ok().flatten().unwrap_or_else(follower::killed)
    }

    /// Waits until no process of the tree is left. Safe to cancel and to call again.
    pub async fn ended(&self) {
        let mut exit = self.exit.clone();
        while exit.changed().await.is_ok() {}
    }

    /// Ends the whole tree: TERM at once, and KILL for whatever is left a moment later.
    /// [`Process::ended`] tells when it is done.
    pub fn kill(&self) {
        // It fails only if the reaper is gone, and the tree with it.
        let _ = self.reaper.socket().shutdown(Shutdown::Write);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
