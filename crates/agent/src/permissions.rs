//! What the agent may do on its own, and how it asks for the rest.

use std::path::Path;

use serde::{Deserialize, Serialize};
use trench_shell::{Access, Sandbox};

use crate::{Call, Diff, ToolError};

/// How much the agent may do without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Reads files and runs commands, with the project read-only.
    Plan,
    /// Each change and each command is approved.
    Ask,
    /// Free inside the project and the sandbox.
    #[default]
    Auto,
    /// No sandbox and no approvals, for disposable machines.
    Full,
}

impl Mode {
    /// Every mode, from the least trusting to the most.
    pub const ALL: [Mode; 4] = [Mode::Plan, Mode::Ask, Mode::Auto, Mode::Full];

    /// Its name in flags and config.
    pub fn name(self) -> &'static str {
        match self {
            Mode::Plan => "plan",
            Mode::Ask => "ask",
            Mode::Auto => "auto",
            Mode::Full => "full",
        }
    }
}

impl std::str::FromStr for Mode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let mode = Mode::ALL.into_iter().find(|mode| mode.name() == name);
        mode.ok_or_else(|| format!("`{name}` is no mode; use plan, ask, auto or full"))
    }
}

/// What a tool is about to do. Paths are real ones, with every link resolved.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Action<'a> {
    /// Read this file or folder.
    Read(&'a Path),
    /// Change or create a file.
    Write(&'a Diff),
    /// Run a command with this access, for the reason that the model gave.
    Run { command: &'a str, access: &'a Access, reason: Option<&'a str> },
    /// Contact this host.
    Fetch { host: &'a str, url: &'a str },
    /// Call a tool whose effects are unknown.
    Tool { name: &'a str, arguments: &'a str },
}

/// A question for the person.
#[derive(Clone, Debug, Serialize)]
pub struct Approval {
    /// What is asked, in one line.
    pub question: String,
    /// The exact command, path, URL or arguments.
    pub subject: String,
    /// The change, where a file is to be written.
    pub diff: Option<Diff>,
    /// Why the model wants it.
    pub reason: Option<String>,
    /// What [`Decision::Always`] would allow from now on, where that is on offer.
    pub always: Option<String>,
}

/// The person's answer to an [`Approval`].
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// Allow this one.
    Once,
    /// Allow this and its like.
    Always,
    /// Refuse, with a comment for the model that may be empty.
    Refuse(String),
}

pub(crate) struct Permissions {
    pub sandbox: Sandbox,
    /// Whether there is anyone to ask.
    pub attended: bool,
}

impl Permissions {
    /// What the model is told of a mode.
    pub fn describe(&self, mode: Mode) -> String {
        let rules = match mode {
            Mode::Plan => "the project is read-only. Investigate, then propose a plan.",
            Mode::Ask => "the user approves each change and command.",
            Mode::Auto => "commands are sandboxed.",
            Mode::Full => "nothing is sandboxed.",
        };
        format!("Mode: {}; {rules}", mode.name())
    }

    pub async fn check(&self, action: &Action<'_>, call: &Call<'_>) -> Result<(), ToolError> {
        let (mode, policy) = (call.mode(), self.sandbox.policy());
        let (question, subject) = match *action {
            _ if mode == Mode::Full => return Ok(()),
            Action::Read(path) if policy.may_read(path) => return Ok(()),
            Action::Read(path) => ("Read outside the project", path.display().to_string()),
            Action::Write(_) if mode == Mode::Plan => return Err("Refused: plan mode.".into()),
            Action::Write(diff) if !policy.may_write(&diff.path) => {
                ("Write outside the project", diff.path.display().to_string())
            }
            Action::Run { access, .. } if mode == Mode::Auto && *access == Access::default() => {
                return Ok(());
            }
            Action::Write(_) | Action::Tool { .. } if mode == Mode::Auto => return Ok(()),
            Action::Write(diff) => ("Change this file", diff.path.display().to_string()),
            Action::Run { command, .. } => ("Run this command", command.to_owned()),
            Action::Fetch { url, .. } => ("Fetch from a new host", url.to_owned()),
            Action::Tool { name, arguments } => ("Call this tool", format!("{name} {arguments}")),
        };
        if !self.attended {
            return Err(format!("Refused: \"{question}\" needs approval; nobody is here.").into());
        }
        let diff = if let Action::Write(diff) = action { Some((*diff).clone()) } else { None };
        let approval = Approval {
            question: format!("{question}?"),
            subject,
            diff,
            reason: None,
            always: None,
        };
        match call.agent.route.control.ask(call.id(), approval).await {
            Some(Decision::Once | Decision::Always) => Ok(()),
            Some(Decision::Refuse(comment)) => Err(format!("The user refused. {comment}").into()),
            None => Err("Not run: the user interrupted.".into()),
        }
    }
}
