//! How each agent is started against a scripted server, and what it calls its tools.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use trench_testkit::{KEY, Turn, Value, json};

use crate::project::write;

const MODEL: &str = "claude-sonnet-4-6";
const PROMPT: &str = "Do the work.";

#[derive(Clone, PartialEq)]
enum Kind {
    Trench { mode: String, sandbox: Option<String> },
    Zerostack,
    Pi,
    ClaudeCode,
    Codex,
    Opencode,
}

pub struct Agent {
    pub name: String,
    pub program: PathBuf,
    kind: Kind,
}

/// What the scripted model asks for. Paths are relative to the project.
#[derive(Clone, Debug)]
pub enum Action {
    Read(String),
    /// Replaces one whole line.
    Edit {
        path: String,
        old: String,
        new: String,
    },
    Run(String),
    /// A tool by its own name, for work that only Trench is given.
    Call(&'static str, Value),
}

impl Agent {
    pub fn trench(program: &Path, mode: &str, sandbox: Option<String>) -> Self {
        let kind = Kind::Trench { mode: mode.to_owned(), sandbox };
        Self { name: format!("Trench, {mode}"), program: program.to_owned(), kind }
    }

    /// The other agents that `folder` holds.
    pub fn installed_in(folder: &Path) -> Vec<Self> {
        // Codex's own binary, without the Node script that starts it.
        let arch = std::env::consts::ARCH;
        let package = if arch == "aarch64" { "arm64" } else { "x64" };
        let codex = format!(
            "node_modules/@openai/codex-linux-{package}/vendor/{arch}-unknown-linux-musl/bin/codex"
        );
        [
            ("zerostack", "bin/zerostack", Kind::Zerostack),
            ("pi", "node_modules/.bin/pi", Kind::Pi),
            ("claude", "node_modules/.bin/claude", Kind::ClaudeCode),
            ("codex", &codex, Kind::Codex),
            ("opencode", "node_modules/.bin/opencode", Kind::Opencode),
        ]
        .into_iter()
        .map(|(name, program, kind)| Self {
            name: name.into(),
            program: folder.join(program),
            kind,
        })
        .filter(|agent| agent.program.exists())
        .collect()
    }

    pub fn is_trench(&self) -> bool {
        matches!(self.kind, Kind::Trench { .. })
    }

    /// Sets `command` and the fresh `home` up for one unattended task with the server at `url`.
    pub fn prepare(&self, command: &mut Command, home: &Path, url: &str) -> Result<()> {
        let model = format!("anthropic/{MODEL}");
        command.env("ANTHROPIC_API_KEY", KEY);
        match &self.kind {
            Kind::Trench { mode, sandbox } => {
                command.envs(sandbox.iter().map(|name| ("TRENCH_SANDBOX", name)));
                command.args(["--model", &model, "--base-url", url, "--mode", mode]);
                command.args(["--max-steps", "100000", "-p", PROMPT]);
            }
            Kind::Zerostack => {
                let config = format!(
                    "enable-exa-mcp = false\n[custom_providers.s]\nprovider_type = 'anthropic'\n\
                     base_url = '{url}'\napi_key_env = 'ANTHROPIC_API_KEY'\n"
                );
                write(&home.join(".config/zerostack/config.toml"), &config)?;
                command.args(["--provider", "s", "--model", MODEL, "--yolo"]);
                command.args(["--max-agent-turns", "100000", "-p", PROMPT]);
            }
            Kind::Pi => {
                let config = json!({"providers": {"anthropic": {"baseUrl": url}}});
                write(&home.join(".pi/agent/models.json"), &config.to_string())?;
                command.args(["--offline", "--model", &model, "-p", PROMPT]);
            }
            Kind::ClaudeCode => {
                command.env("ANTHROPIC_BASE_URL", url);
                command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
                command.args(["-p", PROMPT, "--model", MODEL]);
                command.args(["--allowedTools", "Bash,Read,Edit,Write"]);
            }
            Kind::Codex => {
                let config = format!(
                    "model = 'gpt-5.5'\nmodel_provider = 's'\n[features]\nplugins = false\n\
                     [model_providers.s]\nname = 's'\nbase_url = '{url}/v1'\n\
                     wire_api = 'responses'\nenv_key = 'SCRIPTED_KEY'\n"
                );
                write(&home.join(".codex/config.toml"), &config)?;
                command.env("SCRIPTED_KEY", KEY);
                command.args(["exec", "--sandbox", "workspace-write", PROMPT]);
            }
            Kind::Opencode => {
                let options = json!({"baseURL": format!("{url}/v1"), "apiKey": KEY});
                let config = json!({"provider": {"anthropic": {"options": options}}});
                write(&home.join(".config/opencode/opencode.json"), &config.to_string())?;
                command.env("OPENCODE_DISABLE_MODELS_FETCH", "1");
                command.args(["run", "--pure", "--title", "t", "-m", &model, PROMPT]);
            }
        }
        Ok(())
    }

    /// The reply that makes this agent do `action` in the project at `root`.
    pub fn call(&self, action: &Action, root: &Path) -> Turn {
        let (name, arguments) = match action {
            Action::Call(name, arguments) => (*name, arguments.clone()),
            Action::Run(command) => match self.kind {
                Kind::Trench { .. } => ("run_command", json!({"command": command})),
                Kind::Zerostack | Kind::Pi => ("bash", json!({"command": command})),
                Kind::ClaudeCode => ("Bash", json!({"command": command})),
                Kind::Codex => ("exec_command", json!({"cmd": command, "login": false})),
                Kind::Opencode => ("bash", json!({"command": command, "description": "Run"})),
            },
            Action::Read(path) => match self.kind {
                Kind::Trench { .. } => ("read_file", json!({"path": path})),
                Kind::Zerostack | Kind::Pi => ("read", json!({"path": path})),
                Kind::ClaudeCode => ("Read", json!({"file_path": root.join(path)})),
                Kind::Codex => return self.call(&Action::Run(format!("cat {path}")), root),
                Kind::Opencode => ("read", json!({"filePath": root.join(path)})),
            },
            Action::Edit { path, old, new } => match self.kind {
                Kind::Trench { .. } => {
                    ("edit_file", json!({"path": path, "old_str": old, "new_str": new}))
                }
                Kind::Zerostack => {
                    let block = format!("<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE");
                    ("edit", json!({"path": path, "block": block}))
                }
                Kind::Pi => {
                    ("edit", json!({"path": path, "edits": [{"oldText": old, "newText": new}]}))
                }
                Kind::ClaudeCode => (
                    "Edit",
                    json!({"file_path": root.join(path), "old_string": old, "new_string": new}),
                ),
                Kind::Codex => {
                    let patch = format!(
                        "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: {path}\n@@\n\
                         -{old}\n+{new}\n*** End Patch\nEOF"
                    );
                    return self.call(&Action::Run(patch), root);
                }
                Kind::Opencode => (
                    "edit",
                    json!({"filePath": root.join(path), "oldString": old, "newString": new}),
                ),
            },
        };
        Turn::call(name, arguments)
    }
}
