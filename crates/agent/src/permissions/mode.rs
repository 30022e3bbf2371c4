//! The four modes.

use serde::{Deserialize, Serialize};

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

    /// What the model is told of it.
    pub(crate) fn describe(self) -> String {
        let rules = match self {
            Mode::Plan => "the project is read-only. Investigate, then propose a plan.",
            Mode::Ask => "the user approves each change and command.",
            Mode::Auto => "commands are sandboxed.",
            Mode::Full => "nothing is sandboxed.",
        };
        format!("Mode: {}; {rules}", self.name())
    }
}

impl std::str::FromStr for Mode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let mode = Mode::ALL.into_iter().find(|mode| mode.name() == name);
        mode.ok_or_else(|| format!("`{name}` is no mode; use plan, ask, auto or full"))
    }
}
