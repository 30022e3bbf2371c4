//! What the agent may do on its own, and how it asks for the rest.

mod commands;
mod mode;
mod rules;
mod warming;

use std::path::{Path, PathBuf};

pub use mode::Mode;
use parking_lot::Mutex;
pub use rules::Allow;
use rules::{Rule, Rules};
use serde::Serialize;
use trench_shell::{Access, Sandbox};
pub(crate) use warming::Warming;

use crate::{Call, Diff, Settings, ToolError};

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

/// What "always" allows.
#[derive(Clone, Debug, PartialEq)]
enum Leave {
    /// These last beyond the session.
    Commands(Vec<Rule>),
    ReadIn(PathBuf),
    ChangeProject,
    Host(String),
    Tool(String),
}

/// Why an action cannot go ahead by itself.
struct Question {
    /// Completes "May the agent …?".
    text: String,
    subject: String,
    /// What "always" would allow, and words for it.
    always: Option<(Leave, String)>,
    /// How an unattended run could have been allowed it.
    remedy: &'static str,
}

pub(crate) struct Permissions {
    sandbox: Sandbox,
    /// Whether there is anyone to ask.
    pub attended: bool,
    rules: Rules,
    /// What the person has allowed for the rest of the session.
    given: Mutex<Vec<Leave>>,
}

impl Permissions {
    pub fn new(settings: &Settings, sandbox: Sandbox) -> Self {
        let given = Mutex::new(settings.allow.hosts.iter().cloned().map(Leave::Host).collect());
        Self { sandbox, attended: settings.attended, rules: Rules::new(settings), given }
    }

    /// Returns once `action` is allowed, by the mode, a rule or the person.
    pub async fn check(&self, action: &Action<'_>, call: &Call<'_>) -> Result<(), ToolError> {
        let Some(Question { text, subject, always, remedy }) = self.question(action, call)? else {
            return Ok(());
        };
        let (leave, always) = always.unzip();
        if leave.as_ref().is_some_and(|leave| self.given.lock().contains(leave)) {
            return Ok(());
        }
        if !self.attended {
            return Err(format!(
                "Refused: \"{text}\" needs approval, and nobody is here to give it. Do without, or \
                 tell the user that it takes {remedy}."
            )
            .into());
        }
        let (diff, reason) = match *action {
            Action::Write(diff) => (Some(diff.clone()), None),
            Action::Run { reason, .. } => (None, reason.map(str::to_owned)),
            _ => (None, None),
        };
        let approval = Approval { question: format!("{text}?"), subject, diff, reason, always };
        let control = &call.agent.route.control;
        match (control.ask(call.id(), approval).await, leave) {
            (Some(Decision::Always), Some(Leave::Commands(rules))) => {
                if let Err(error) = self.rules.remember(rules) {
                    control.notice(format!("The rule holds for this session only: {error}"));
                }
            }
            (Some(Decision::Always), Some(leave)) => self.given.lock().push(leave),
            (Some(Decision::Once | Decision::Always), _) => {}
            (Some(Decision::Refuse(comment)), _) if comment.is_empty() => {
                return Err("The user refused. Do not try it another way.".into());
            }
            (Some(Decision::Refuse(comment)), _) => {
                return Err(format!("The user refused: {comment}").into());
            }
            (None, _) => return Err("Not run: the user interrupted.".into()),
        }
        Ok(())
    }

    fn question(
        &self,
        action: &Action<'_>,
        call: &Call<'_>,
    ) -> Result<Option<Question>, ToolError> {
        let (mode, policy) = (call.mode(), self.sandbox.policy());
        let ask = |text: &str, subject: &dyn std::fmt::Display, always, remedy| {
            Some(Question { text: text.to_owned(), subject: subject.to_string(), always, remedy })
        };
        Ok(match *action {
            _ if mode == Mode::Full => None,
            Action::Read(path) if policy.may_read(path) => None,
            Action::Read(path) if policy.is_hidden(path) => {
                ask("Read credentials or Trench's own files", &path.display(), None, "--mode full")
            }
            Action::Read(path) => {
                let covers = |leave: &Leave| matches!(leave, Leave::ReadIn(folder) if path.starts_with(folder));
                let folder = path.ancestors().find(|above| above.is_dir()).unwrap_or(path);
                let always =
                    (Leave::ReadIn(folder.to_owned()), format!("read in {}", folder.display()));
                ask("Read outside the project", &path.display(), Some(always), "--add-dir")
                    .filter(|_| !self.given.lock().iter().any(covers))
            }
            Action::Write(_) if mode == Mode::Plan => {
                return Err(
                    "Refused: nothing is changed in plan mode. Describe the change instead.".into(),
                );
            }
            Action::Write(Diff { path, .. }) => match policy.may_write(path) {
                true if mode == Mode::Auto => None,
                true => {
                    let always = (Leave::ChangeProject, "change the project's files".to_owned());
                    ask("Change this file", &path.display(), Some(always), "--mode auto")
                }
                false if policy.may_read(path) || policy.is_hidden(path) => {
                    ask("Change a protected file", &path.display(), None, "--mode full")
                }
                false => ask("Write outside the project", &path.display(), None, "--add-dir"),
            },
            Action::Run { command, access, .. } => self.about_command(command, access, call),
            Action::Fetch { .. } if policy.network && !is_asking(call) => None,
            Action::Fetch { host, url } => {
                let always = (Leave::Host(host.to_owned()), format!("fetch from {host}"));
                ask("Fetch from a new host", &url, Some(always), "--network")
            }
            Action::Tool { .. } if mode == Mode::Auto => None,
            Action::Tool { name, arguments } => {
                let always = (Leave::Tool(name.to_owned()), format!("call {name}"));
                ask("Call this tool", &format!("{name} {arguments}"), Some(always), "--mode auto")
            }
        })
    }
}

/// A read-only sub-agent works in `plan` mode, but is still bound by a session in `ask` mode.
fn is_asking(call: &Call<'_>) -> bool {
    call.agent.route.control.mode() == Mode::Ask
}
