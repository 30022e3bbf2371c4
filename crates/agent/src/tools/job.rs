//! `job`: read, wait for or stop a background command. Also tells the model when one ends.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use trench_shell::{Job, JobState, Shell};

use super::run_command::seconds;
use crate::{Call, Effect, Extension, Output, Tool, ToolError};

/// How long `read` waits when there is nothing new, which saves the model a round of polling.
const READ_WAIT: Duration = Duration::from_secs(2);
const DEFAULT_WAIT: Duration = Duration::from_secs(60);
/// Output comes in bursts, and a read should get the whole burst.
const BURST: Duration = Duration::from_millis(30);
const TAIL_EVERY: Duration = Duration::from_millis(250);
/// How much of a command names its job.
const NAME_CHARS: usize = 60;

#[derive(Clone)]
pub(crate) struct JobTool(pub Arc<Shell>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    id: u32,
    action: Option<Request>,
    /// Seconds
    timeout: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Request {
    #[default]
    Read,
    Wait,
    #[serde(alias = "kill")]
    Stop,
}

impl Tool for JobTool {
    type Input = Input;
    const NAME: &'static str = "job";
    const DESCRIPTION: &'static str =
        "Read a background job's new output, wait for its end, or stop it.";
    const EFFECT: Effect = Effect::Runs;

    fn title(&self, input: &Input) -> String {
        format!("{:?} {}", input.action.unwrap_or_default(), input.id).to_lowercase()
    }

    async fn run(&self, input: Input, call: &Call<'_>) -> Result<Output, ToolError> {
        let job = self.0.jobs().get(input.id).ok_or_else(|| self.unknown(input.id))?;
        let waited = job.state() == JobState::Running;
        let patience = |default| seconds(input.timeout).unwrap_or(default);
        match input.action.unwrap_or_default() {
            Request::Read => {
                let burst = async {
                    job.has_news().await;
                    let _ = tokio::time::timeout(BURST, job.ended()).await;
                };
                watch(&job, burst, patience(READ_WAIT), call).await;
            }
            Request::Wait => watch(&job, job.ended(), patience(DEFAULT_WAIT), call).await,
            Request::Stop => job.stop().await,
        }
        let (output, state) = job.read();
        let output = if output.is_empty() { "No new output." } else { &output };
        let text = format!("{output}\nJob {} {}.", job.id, describe(state));
        let is_error = matches!(state, JobState::Ended(Some(code)) if code != 0);
        Ok(Output { is_error, waited, ..Output::text(text) })
    }
}

impl JobTool {
    fn unknown(&self, id: u32) -> String {
        let line = |job: &Arc<Job>| format!("\n{} {}.", name(job), describe(job.state()));
        let known: String = self.0.jobs().all().iter().map(line).collect();
        let why = if known.is_empty() { " Jobs end when Trench exits." } else { &known };
        format!("There is no job {id}.{why}")
    }
}

impl Extension for JobTool {
    fn news(&self) -> Vec<String> {
        let tell = |job: &Arc<Job>| {
            let unread = if job.has_unread() { " It has output to read." } else { "" };
            format!("{} {}.{unread}", name(job), describe(job.state()))
        };
        self.0.jobs().newly_ended().iter().map(tell).collect()
    }
}

/// Waits for `until`, for at most `patience`, and shows the person the job's output meanwhile.
async fn watch(job: &Job, until: impl Future<Output = ()>, patience: Duration, call: &Call<'_>) {
    let show = async {
        let mut shown = String::new();
        loop {
            tokio::time::sleep(TAIL_EVERY).await;
            if std::mem::replace(&mut shown, job.tail()) != shown {
                call.progress(&shown);
            }
        }
    };
    tokio::select! {
        _ = tokio::time::timeout(patience, until) => {}
        () = call.cancelled() => {}
        () = show => {}
    }
}

fn name(job: &Job) -> String {
    let start: String = job.command.chars().take_while(|c| *c != '\n').take(NAME_CHARS).collect();
    let cut = if start.len() < job.command.len() { "…" } else { "" };
    format!("Job {} (`{start}{cut}`)", job.id)
}

fn describe(state: JobState) -> String {
    match state {
        JobState::Running => "is still running".to_owned(),
        JobState::Ended(Some(code)) => format!("ended with exit code {code}"),
        JobState::Ended(None) => "ended".to_owned(),
        JobState::Stopped => "was stopped".to_owned(),
    }
}
