//! One run of one agent through a script, with a check that each step had its effect.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use trench_testkit::{Request, Server, Turn};

use crate::agents::{Action, Agent};
use crate::memory;
use crate::project::Project;

const PATIENCE: Duration = Duration::from_secs(30 * 60);

#[derive(Clone)]
pub struct Step {
    pub action: Action,
    /// What its result must hold. An edit is checked on the disk instead.
    pub shows: String,
}

/// What was measured in a run in which every step had its effect.
pub struct Run {
    pub start: Duration,
    /// For each step, from the end of the reply to the next request.
    pub steps: Vec<Duration>,
    pub whole: Duration,
    pub memory: u64,
    pub first_bytes: usize,
    pub all_bytes: usize,
    pub last_request: String,
}

/// What all runs share.
pub struct Bench {
    scratch: TempDir,
    path: OsString,
}

impl Bench {
    pub fn new(scratch: &Path, peers: Option<&Path>) -> Result<Self> {
        // Version managers' shims do not work in a fresh home, so their targets come first.
        let ask = |program: &str, args: &[&str]| {
            let output = Command::new(program).args(args).output().ok()?;
            let path = PathBuf::from(String::from_utf8(output.stdout).ok()?.trim());
            Some(path.parent()?.to_owned())
        };
        let folders = [
            peers.map(|peers| peers.join("node_modules/.bin")),
            Path::new(env!("CARGO")).parent().map(Path::to_owned),
            ask("python3", &["-c", "import sys; print(sys.executable)"]),
            ask("node", &["-p", "process.execPath"]),
        ];
        let system = ["/usr/bin", "/bin"].map(PathBuf::from);
        Ok(Self {
            scratch: TempDir::with_prefix_in(
                "bench",
                scratch.canonicalize().context("--scratch")?,
            )?,
            path: std::env::join_paths(folders.into_iter().flatten().chain(system))?,
        })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// `program` with nothing of our environment, and its new home folder.
    pub fn command(&self, program: &Path) -> Result<(Command, TempDir)> {
        let home = TempDir::with_prefix_in("h", self.scratch())?;
        let mut command = Command::new(program);
        command.env_clear().env("HOME", home.path()).env("PATH", &self.path).env("LANG", "C.UTF-8");
        command.current_dir(home.path()).stdin(Stdio::null());
        Ok((command, home))
    }

    pub fn version(&self, agent: &Agent) -> Result<String> {
        let (mut command, _home) = self.command(&agent.program)?;
        let output = String::from_utf8(command.arg("--version").output()?.stdout)?;
        let number = output.split_whitespace().find(|word| word.starts_with(char::is_numeric));
        Ok(format!("{} {}", agent.name, number.unwrap_or("of unknown version")))
    }

    pub fn run(&self, agent: &Agent, project: &Project, steps: &Arc<[Step]>) -> Result<Run> {
        project.reset()?;
        self.run_in(agent, project.root(), steps)
    }

    /// The same in a folder as it is.
    pub fn run_in(&self, agent: &Agent, root: &Path, steps: &Arc<[Step]>) -> Result<Run> {
        let calls = steps.iter().map(|step| agent.call(&step.action, root)).collect();
        let script = Script { steps: steps.clone(), calls, root: root.into(), ..Script::default() };
        let script = Arc::new(Mutex::new(script));
        let shared = script.clone();
        let server = Server::with(move |request| shared.lock().answer(request)).unchecked();

        let (mut command, home) = self.command(&agent.program)?;
        agent.prepare(&mut command, home.path(), &server.url())?;
        let log = self.scratch().join("log");
        let output = File::create(&log)?;
        command.current_dir(root).stdout(output.try_clone()?).stderr(output);
        let began = Instant::now();
        let (status, ended) = finish(&mut command, |pid| {
            script.lock().pid = pid;
        })?;

        let mut script = script.lock();
        if let Some(fault) = script.fault.take() {
            bail!(fault);
        } else if !status.success() || script.requests.len() <= steps.len() {
            let said = String::from_utf8_lossy(&fs::read(log)?).into_owned();
            let (done, said) = (script.requests.len(), end_of(&said));
            bail!("{status} after {done} requests: {said:?}");
        }
        let all = server.timings();
        let timings: Vec<_> = script.requests.iter().map(|&index| all[index]).collect();
        Ok(Run {
            start: timings[0].received - began,
            steps: timings.windows(2).map(|pair| pair[1].received - pair[0].answered).collect(),
            whole: ended - began - script.measuring,
            memory: script.memory,
            first_bytes: timings[0].bytes,
            all_bytes: all.iter().map(|timing| timing.bytes).sum(),
            last_request: std::mem::take(&mut script.last_request),
        })
    }
}

/// Runs `command` to its end, in a process group of its own that is gone afterwards.
fn finish(command: &mut Command, started: impl FnOnce(u32)) -> Result<(ExitStatus, Instant)> {
    let mut child = command.process_group(0).spawn()?;
    let group = Pid::from_child(&child);
    started(child.id());
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send((child.wait(), Instant::now())));
    let outcome = receiver.recv_timeout(PATIENCE);
    // It fails when nothing is left, as is usual.
    let _ = kill_process_group(group, Signal::KILL);
    let (status, ended) = outcome.map_err(|_| anyhow!("still running after {PATIENCE:?}"))?;
    Ok((status?, ended))
}

/// The model's side of a run.
#[derive(Default)]
struct Script {
    steps: Arc<[Step]>,
    calls: Vec<Turn>,
    root: PathBuf,
    pid: u32,
    /// The server's number for each request that belongs to the task.
    requests: Vec<usize>,
    fault: Option<String>,
    memory: u64,
    /// The time that reading the memory took.
    measuring: Duration,
    last_request: String,
}

impl Script {
    fn answer(&mut self, request: &Request) -> Turn {
        // A small count keeps every agent from compacting, which is not what is timed here.
        self.next(request).usage(1_000, 0, 10)
    }

    fn next(&mut self, request: &Request) -> Turn {
        let (body, done) = (request.body(), self.requests.len());
        let offers_tools = body.contains(r#""tools":[{"#);
        if !offers_tools || self.fault.is_some() || done > self.steps.len() {
            return Turn::text("Done.");
        }
        self.requests.push(request.index);
        if let Some(step) = done.checked_sub(1)
            && !self.had_effect(step, body)
        {
            let result = request.results().pop().map(|result| result.text).unwrap_or_default();
            let action = &self.steps[step].action;
            self.fault =
                Some(format!("step {done}, {action:?}, had no effect: {:?}", end_of(&result)));
        } else if let Some(call) = self.calls.get(done) {
            return call.clone().with_id(&call_id(done));
        }
        let began = Instant::now();
        (self.memory, self.last_request) = (memory::of_tree(self.pid), body.to_owned());
        self.measuring = began.elapsed();
        Turn::text("Done.")
    }

    fn had_effect(&self, step: usize, body: &str) -> bool {
        let Step { action, shows } = &self.steps[step];
        if let Action::Edit { path, new, .. } = action {
            return fs::read_to_string(self.root.join(path)).is_ok_and(|text| text.contains(new));
        }
        // Parsing would add to the whole run's time, so the request is only searched.
        let earlier = step.checked_sub(1).and_then(|step| body.rfind(&call_id(step)));
        body[earlier.unwrap_or(0)..].contains(shows)
    }
}

fn call_id(step: usize) -> String {
    format!("call_{step:06}")
}

fn end_of(text: &str) -> &str {
    text[text.ceil_char_boundary(text.len().saturating_sub(400))..].trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_counts_only_if_its_own_result_shows_its_effect() {
        let step = || Step { action: Action::Run("echo $((6*7))".into()), shows: "42".into() };
        let script = Script { steps: [step(), step()].into(), ..Script::default() };
        let (first, second) = (call_id(0), call_id(1));
        assert!(script.had_effect(1, &format!("{first} 42 {first} {second} 42")));
        assert!(!script.had_effect(1, &format!("{first} 42 {first} {second} refused")));
    }
}
