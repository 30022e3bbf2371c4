//! `run_command`: a shell command, in the foreground or as a job.

mod access;
mod by_person;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use by_person::OWN_COMMAND;
use schemars::JsonSchema;
use serde::Deserialize;
use trench_shell::{Command, Ending, Finished, Shaping, Shell};
use trench_workspace::Project;
use trench_workspace::secrets::{Origin, Secrets};

use crate::setup::Parts;
use crate::{Call, Effect, Output, Tool, ToolError};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_TIMEOUT: Duration = Duration::from_secs(3_600);

pub(crate) struct RunCommand {
    shell: Arc<Shell>,
    secrets: Arc<Secrets>,
    project: Project,
    /// Where full output is saved.
    folder: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    command: String,
    /// Seconds, default 120
    timeout: Option<f64>,
    /// For servers and long work
    background: Option<bool>,
    /// Leave out, unless the sandbox has denied something: "network", a path or "unconfined"
    #[schemars(with = "Option<String>")]
    access: Option<access::Wish>,
    /// Why access is needed
    reason: Option<String>,
}

impl Tool for RunCommand {
    type Input = Input;
    const NAME: &'static str = "run_command";
    const DESCRIPTION: &'static str = "Run bash in the working folder, with no stdin. cd and variables do not persist. \
         Long output is shortened for you.";
    const EFFECT: Effect = Effect::Runs;

    fn title(&self, input: &Input) -> String {
        input.command.clone()
    }

    async fn run(&self, input: Input, call: &Call<'_>) -> Result<Output, ToolError> {
        let script = input.command;
        if script.trim().is_empty() {
            return Err("Not run: the command is empty.".into());
        }
        self.secrets.check_write(b"", script.as_bytes())?;
        let wanted = input.access.map(|wish| wish.to_access(&self.project)).transpose()?;
        let reason = input.reason.as_deref();
        let access = access::grant(call, &script, wanted.unwrap_or_default(), reason).await?;
        // The command may print a secret file and then remove it.
        self.secrets.refresh(Origin::Command(&script));

        let shaping = self.shaping(&script, call.budget());
        let command = Command {
            script: script.clone(),
            cwd: self.project.cwd.clone(),
            access: access.clone(),
            shaping,
        };
        if input.background == Some(true) {
            let id = self.shell.start(command).await?;
            return Ok(Output::text(format!("Started job {id}. You will be told when it ends.")));
        }
        let timeout = seconds(input.timeout).unwrap_or(DEFAULT_TIMEOUT);
        let show = |tail: String| call.progress(&tail);
        let mut output =
            report(self.shell.run(command, timeout, call.cancelled(), show).await?, timeout);
        let advice = call.agent.route.permissions.advice(&script, &access, &output);
        output.content.text.extend(advice.map(|advice| format!("\n{advice}")));
        Ok(output)
    }
}

impl RunCommand {
    pub fn new(parts: &Parts) -> Self {
        Self {
            shell: parts.shell.clone(),
            secrets: parts.secrets.clone(),
            project: parts.settings.project.clone(),
            folder: parts.folder.join("out"),
        }
    }

    fn shaping(&self, script: &str, budget: usize) -> Shaping {
        let (secrets, script, mut in_key) = (self.secrets.clone(), script.to_owned(), false);
        let mask = move |text: &str| {
            secrets.mask_piece(text, Origin::Command(&script), &mut in_key).into_owned()
        };
        Shaping { budget, folder: self.folder.clone(), mask: Box::new(mask) }
    }
}

/// A `timeout` argument, if it is a usable one.
pub(super) fn seconds(timeout: Option<f64>) -> Option<Duration> {
    let seconds = timeout.filter(|seconds| *seconds > 0.0)?;
    Some(Duration::from_secs_f64(seconds.min(MAX_TIMEOUT.as_secs_f64())))
}

fn report(finished: Finished, timeout: Duration) -> Output {
    let Finished { output, ending, exit, job } = finished;
    let failure = match (ending, exit.signal) {
        (Ending::TimedOut, _) => Some(format!(
            "Timed out after {timeout:?} and was ended. If it needs longer, raise timeout or use \
             background."
        )),
        (Ending::Cancelled, _) => Some("Interrupted by the user, and may have partly run.".into()),
        (Ending::Exited, Some(signal)) => Some(format!("Killed by signal {signal}.")),
        (Ending::Exited, None) => (exit.code != 0).then(|| format!("Exit code {}.", exit.code)),
    };
    let is_error = failure.is_some();
    let output = match output.is_empty() {
        true => (!is_error).then(|| "Exit code 0, no output.".to_owned()),
        false => Some(output),
    };
    let survivors = job.map(|id| format!("What it left running is now job {id}."));
    let lines: Vec<_> =
        [output, failure, survivors].into_iter().flatten().chain(exit.notes).collect();
    Output { is_error, ..Output::text(lines.join("\n")) }
}
