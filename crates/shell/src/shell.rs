//! Runs commands so that they never hang, flood or linger.

use std::path::PathBuf;
use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior};

use crate::jobs::{Jobs, MAX_RUNNING, now};
use crate::output::{Capture, Shaping};
use crate::running::{KILL_WAIT, Running};
use crate::{Access, Exit, Sandbox, SandboxError, Spawn};

/// How often the live tail is renewed. A command that is done sooner never pays for one.
const TAIL_EVERY: Duration = Duration::from_millis(100);
/// Time for a helper such as `>(tee log)` to finish, before it is taken for a survivor.
const SURVIVOR_GRACE: Duration = Duration::from_millis(50);
/// The person who cancels wants an answer at once. What ignores TERM is ended meanwhile.
const CANCEL_WAIT: Duration = Duration::from_millis(30);

/// A shell command to run.
pub struct Command {
    /// The script.
    pub script: String,
    /// The folder to start in.
    pub cwd: PathBuf,
    /// What it may reach.
    pub access: Access,
    /// What becomes of its output.
    pub shaping: Shaping,
}

/// Why a foreground command is over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Its shell exited.
    Exited,
    /// It ran out of time, and its whole tree was ended.
    TimedOut,
    /// It was cancelled, and its whole tree was ended.
    Cancelled,
}

/// What came of a foreground command.
#[derive(Debug)]
pub struct Finished {
    /// Its output, shaped, as far as it got.
    pub output: String,
    /// Why it is over.
    pub ending: Ending,
    /// How its shell ended, with [`Ending::Exited`].
    pub exit: Exit,
    /// The job that its surviving processes became.
    pub job: Option<u32>,
}

/// Why a job was not started.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// The limit on jobs is reached.
    #[error("{MAX_RUNNING} jobs are running already; stop one first")]
    TooMany,
    /// The process could not be started.
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
}

/// A session's commands and jobs. Dropping it ends the jobs.
pub struct Shell {
    sandbox: Sandbox,
    jobs: Jobs,
}

impl Shell {
    /// A shell whose commands run in `sandbox`.
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, jobs: Jobs::default() }
    }

    /// What runs in the background.
    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    /// Runs a command until its shell exits, `timeout` passes or `cancel` completes. `show` gets
    /// the last few lines of output whenever they have changed.
    pub async fn run(
        &self,
        command: Command,
        timeout: Duration,
        cancel: impl Future<Output = ()>,
        mut show: impl FnMut(String),
    ) -> Result<Finished, SandboxError> {
        let script = command.script.clone();
        let running = self.spawn(command).await?;
        let mut ticks = tokio::time::interval_at(Instant::now() + TAIL_EVERY, TAIL_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut shown = 0;
        let watch = async {
            loop {
                ticks.tick().await;
                let mut capture = running.capture();
                if std::mem::replace(&mut shown, capture.bytes()) != capture.bytes() {
                    show(capture.tail());
                }
            }
        };
        let ending = tokio::select! {
            biased;
            _ = running.process.wait() => Ending::Exited,
            () = cancel => Ending::Cancelled,
            () = tokio::time::sleep(timeout) => Ending::TimedOut,
            never = watch => never,
        };
        match ending {
            Ending::Exited => {}
            Ending::TimedOut => running.kill(KILL_WAIT).await,
            Ending::Cancelled => running.kill(CANCEL_WAIT).await,
        }
        let exit = now(running.process.wait()).unwrap_or_default();
        let survives = ending == Ending::Exited
            && exit.survivors
            && tokio::time::timeout(SURVIVOR_GRACE, running.process.ended()).await.is_err();
        let output = running.capture().take(!survives);
        let job = survives.then(|| self.jobs.add(script, running, true));
        Ok(Finished { output, ending, exit, job })
    }

    /// Starts a command in the background, and returns its job's number.
    pub async fn start(&self, command: Command) -> Result<u32, JobError> {
        if self.jobs.running() >= MAX_RUNNING {
            return Err(JobError::TooMany);
        }
        let script = command.script.clone();
        Ok(self.jobs.add(script, self.spawn(command).await?, false))
    }

    async fn spawn(&self, command: Command) -> Result<Running, SandboxError> {
        let Command { script, cwd, access, shaping } = command;
        let capture = Capture::new(&script, shaping);
        let process = self.sandbox.spawn(Spawn::script(script, cwd, access)).await?;
        Ok(Running::new(process, capture)?)
    }
}
