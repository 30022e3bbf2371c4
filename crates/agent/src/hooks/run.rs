//! Running one hook, and reading its verdict.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::{Instant, timeout_at};
use trench_shell::{Access, Process, Program, Sandbox, Spawn, Stdin};
use trench_workspace::Project;
use trench_workspace::secrets::{Origin, Secrets};

use super::{Hook, HookEvent};
use crate::checkpoints::Checkpoints;
use crate::context::cut_middle;
use crate::setup::Parts;
use crate::{Control, Mode, Verdict};

const BLOCKS: i32 = 2;
const SECONDS: f64 = 60.0;
/// A `stop` hook often runs the tests.
const STOP_SECONDS: f64 = 600.0;
const MAX_SECONDS: f64 = 86_400.0;
/// How much of each stream is kept, from its end.
const KEPT_BYTES: usize = 1 << 20;
/// How much of that the model is told.
const TOLD_BYTES: usize = 10_000;

pub(super) struct Runner {
    project: Project,
    session: String,
    sandbox: Sandbox,
    checkpoints: Arc<Checkpoints>,
    secrets: Arc<Secrets>,
    control: Control,
}

struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Runner {
    pub fn new(parts: &Parts, session: &str) -> Self {
        Runner {
            project: parts.settings.project.clone(),
            session: session.to_owned(),
            sandbox: parts.sandbox.clone(),
            checkpoints: Arc::clone(&parts.checkpoints),
            secrets: Arc::clone(&parts.secrets),
            control: parts.control.clone(),
        }
    }

    pub fn resolve(&self, path: &str) -> Option<String> {
        self.project.resolve(path).ok()?.into_os_string().into_string().ok()
    }

    pub fn mask(&self, text: &str) -> String {
        self.secrets.mask(text, Origin::Other).into_owned()
    }

    /// Runs `hook` with the fields of its event.
    pub async fn run(&self, hook: &Hook, fields: Value) -> Verdict {
        // What a formatter changes is undone with the edit, and not taken for the person's work.
        let checkpoint = match hook.event {
            HookEvent::Prompt => None,
            _ => Some(self.checkpoints.before_command().await),
        };
        let verdict = self.judge(hook, fields).await;
        let changed = checkpoint.map(|mut it| it.close()).unwrap_or_default();
        if hook.event != HookEvent::AfterTool || changed.is_empty() {
            return verdict;
        }
        // Or else the model's next edit would quote text that is gone.
        let names: Vec<_> = changed.iter().map(|path| self.project.name(path)).collect();
        let news = format!("Then a hook changed {}.", cut_middle(&names.join(", "), 500));
        match verdict {
            Verdict::Pass => Verdict::Add(news),
            Verdict::Add(text) => Verdict::Add(format!("{text}\n{news}")),
            Verdict::Block(reason) => Verdict::Block(format!("{reason}\n{news}")),
        }
    }

    async fn judge(&self, hook: &Hook, fields: Value) -> Verdict {
        let told = |text: &str| cut_middle(&self.mask(text.trim()), TOLD_BYTES);
        let name = cut_middle(hook.command.lines().next().unwrap_or_default(), 200);
        let blocked = |reason: &str| {
            let reason = if reason.trim().is_empty() { &name } else { reason };
            let lead = match hook.event {
                HookEvent::Prompt | HookEvent::BeforeTool => "Blocked by a hook",
                HookEvent::AfterTool => "The call ran, but a hook objects",
                HookEvent::Stop => "Not done yet, says a hook",
            };
            Verdict::Block(format!("{lead}: {}", told(reason)))
        };
        let trouble = match self.execute(hook, fields).await {
            Ok(Ran { code: 0, stdout, .. }) => {
                return match read_output(stdout) {
                    Verdict::Add(text) => Verdict::Add(told(&text)),
                    Verdict::Block(reason) => blocked(&reason),
                    Verdict::Pass => Verdict::Pass,
                };
            }
            Ok(Ran { code: BLOCKS, stdout, stderr }) => {
                return blocked(if stderr.trim().is_empty() { &stdout } else { &stderr });
            }
            Ok(Ran { code, stderr, .. }) => format!("exited with code {code}. {stderr}"),
            // A guard that has not answered has not let the call through.
            Err(why) if hook.event == HookEvent::BeforeTool => {
                return blocked(&format!("`{name}` {why}"));
            }
            Err(why) => why,
        };
        self.control.notice(told(&format!("The hook `{name}` {trouble}")));
        Verdict::Pass
    }

    async fn execute(&self, hook: &Hook, fields: Value) -> Result<Ran, String> {
        let usual = if hook.event == HookEvent::Stop { STOP_SECONDS } else { SECONDS };
        let seconds = hook.timeout.filter(|it| *it > 0.0).unwrap_or(usual).min(MAX_SECONDS);
        let deadline = Instant::now() + Duration::from_secs_f64(seconds);
        let started = self.sandbox.spawn(self.spawn(hook, fields)).await;
        let mut process = started.map_err(|error| format!("did not start: {error}."))?;
        let ran = timeout_at(deadline, collect(&mut process)).await;
        // What it left running, such as a notification, gets the rest of its time.
        tokio::spawn(async move { timeout_at(deadline, process.ended()).await });
        ran.map_err(|_| format!("timed out after {seconds} s. Its `timeout` allows more."))
    }

    fn spawn(&self, hook: &Hook, mut input: Value) -> Spawn {
        let Project { cwd, root, .. } = &self.project;
        let mode = self.control.mode();
        let access = match hook.confined && mode != Mode::Full {
            true => Access { read_only: mode == Mode::Plan, ..Access::default() },
            false => Access::unconfined(),
        };
        let argv = ["/bin/sh", "-c", &hook.command].map(Into::into);
        let mut spawn = Spawn::new(Program::Argv(argv.into()), root, access);
        spawn.stderr_apart = true;
        spawn.env =
            ["TRENCH_PROJECT_DIR", "CLAUDE_PROJECT_DIR"].map(|it| (it.into(), root.into())).into();
        let file = input["tool_input"]["file_path"].as_str().unwrap_or_default();
        spawn.env.push(("TRENCH_FILE".into(), file.into()));
        input["event"] = json!(hook.event);
        input["hook_event_name"] = super::claude::event_name(hook.event).into();
        input["session_id"] = json!(self.session);
        input["mode"] = json!(mode);
        input["cwd"] = json!(cwd.to_string_lossy());
        spawn.stdin = Stdin::Bytes(format!("{input}\n").into_bytes());
        spawn
    }
}

/// What a hook that succeeded has to say: plain text, or a decision as JSON.
fn read_output(stdout: String) -> Verdict {
    const KEYS: [&str; 4] =
        ["hookSpecificOutput", "decision", "permissionDecision", "additionalContext"];
    let json: Value = serde_json::from_str(&stdout).unwrap_or_default();
    // A denial that is written one level too high must not let the call through.
    let specific = json.get("hookSpecificOutput").unwrap_or(&json);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let added = if json["decision"] == "block" {
        return Verdict::Block(text(&json["reason"]));
    } else if specific["permissionDecision"] == "deny" || specific["permissionDecision"] == "ask" {
        return Verdict::Block(text(&specific["permissionDecisionReason"]));
    } else if KEYS.iter().any(|key| json.get(key).is_some()) {
        text(&specific["additionalContext"])
    } else {
        stdout
    };
    if added.trim().is_empty() { Verdict::Pass } else { Verdict::Add(added) }
}

/// Reads both streams until the shell exits. What it leaves running may hold them open for longer.
async fn collect(process: &mut Process) -> Ran {
    let [mut out, mut err] = [process.stdout.take(), process.stderr.take()].map(Stream::new);
    let code = loop {
        tokio::select! {
            exit = process.wait() => break exit.code,
            () = out.read() => {}
            () = err.read() => {}
        }
    };
    Ran { code, stdout: out.finish(), stderr: err.finish() }
}

struct Stream {
    pipe: Option<pipe::Receiver>,
    bytes: Vec<u8>,
}

impl Stream {
    fn new(pipe: Option<pipe::Receiver>) -> Self {
        Stream { pipe, bytes: Vec::new() }
    }

    async fn read(&mut self) {
        let Some(pipe) = &mut self.pipe else { return std::future::pending().await };
        self.bytes.reserve(8 << 10);
        if !matches!(pipe.read_buf(&mut self.bytes).await, Ok(1..)) {
            self.pipe = None;
        }
        if self.bytes.len() > 2 * KEPT_BYTES {
            self.bytes.splice(..self.bytes.len() - KEPT_BYTES, "…".bytes());
        }
    }

    /// Adds what is in the pipe now. The runtime may not have heard of it yet, so it is not asked.
    fn finish(mut self) -> String {
        if let Some(Ok(pipe)) = self.pipe.map(pipe::Receiver::into_nonblocking_fd) {
            let mut rest = std::io::Read::take(std::fs::File::from(pipe), KEPT_BYTES as u64);
            let _would_block = std::io::Read::read_to_end(&mut rest, &mut self.bytes);
        }
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}
