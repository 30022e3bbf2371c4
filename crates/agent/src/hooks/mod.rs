//! Hooks: the person's own commands, run at four points of the work. See `docs/hooks.md`.
//!
//! The input's field names are those that hook scripts written for other agents already read.

mod claude;
mod run;

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
pub(crate) use claude::unused_guards;
use regex::Regex;
use run::Runner;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trench_model::ToolCall;

use crate::setup::Parts;
use crate::{Extension, Output, Verdict};

/// A command to run at one point of the work.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    /// When it runs.
    pub event: HookEvent,
    /// A script for `sh -c`.
    pub command: String,
    /// The tools that it runs for, if not all.
    pub matcher: Option<Matcher>,
    /// How many seconds it may take.
    pub timeout: Option<f64>,
    /// Whether it runs in the sandbox, as a project's must: the agent can edit their scripts.
    #[serde(skip)]
    pub confined: bool,
}

/// A point at which hooks run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookEvent {
    /// The person has sent a prompt.
    #[serde(alias = "UserPromptSubmit")]
    Prompt,
    /// A call is about to be approved and run.
    #[serde(alias = "PreToolUse")]
    BeforeTool,
    /// A call has run.
    #[serde(alias = "PostToolUse")]
    AfterTool,
    /// The model has given its answer.
    #[serde(alias = "Stop")]
    Stop,
}

/// Matches whole tool names: a regular expression, or names with `*` that are joined by `|`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Matcher(Regex);

impl TryFrom<String> for Matcher {
    type Error = regex::Error;

    fn try_from(pattern: String) -> Result<Self, regex::Error> {
        let is_names = pattern.chars().all(|c| c.is_alphanumeric() || "_-/|* ".contains(c));
        let pattern = match pattern.as_str() {
            "" => ".*".to_owned(),
            _ if is_names => pattern.replace(' ', "").replace('*', ".*"),
            _ => pattern,
        };
        Regex::new(&format!("^(?:{pattern})$")).map(Matcher)
    }
}

pub(crate) struct Hooks {
    hooks: Vec<Hook>,
    runner: Runner,
    /// Whether a `stop` hook has already sent the agent back during this prompt.
    sent_back: AtomicBool,
}

impl Hooks {
    pub fn new(parts: &Parts, session: &str) -> Self {
        let hooks = parts.settings.hooks.clone();
        Hooks { hooks, runner: Runner::new(parts, session), sent_back: AtomicBool::new(false) }
    }

    /// Runs the hooks of `event` that match one of `tools`, in order, until one blocks.
    async fn fire(&self, event: HookEvent, tools: &[&str], fields: Value) -> Verdict {
        let mut added = Vec::new();
        for hook in self.hooks.iter().filter(|hook| hook.event == event) {
            let fields = match &hook.matcher {
                Some(Matcher(names))
                    if !tools.is_empty() && !tools.iter().any(|it| names.is_match(it)) =>
                {
                    claude::translate(&fields, |name| names.is_match(name))
                }
                _ => Some(fields.clone()),
            };
            let Some(fields) = fields else { continue };
            match self.runner.run(hook, fields).await {
                Verdict::Pass => {}
                Verdict::Add(text) => added.push(text),
                block => return block,
            }
        }
        if added.is_empty() { Verdict::Pass } else { Verdict::Add(added.join("\n")) }
    }

    async fn fire_for_call(&self, event: HookEvent, call: &ToolCall, mut fields: Value) -> Verdict {
        let mut input: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        let mut remote = None;
        if call.name == "call_tool" {
            remote = input["name"].as_str().map(str::to_owned);
            // Quoted arguments are unquoted before they are used, so a guard must see them so too.
            if let Some(Ok(unquoted)) = input["arguments"].as_str().map(serde_json::from_str) {
                input["arguments"] = unquoted;
            }
        }
        if let Some(path) = input["path"].as_str().and_then(|path| self.runner.resolve(path)) {
            input["file_path"] = path.into();
        }
        fields["tool_name"] = call.name.as_str().into();
        fields["tool_input"] = input;
        let tools = [call.name.as_str(), remote.as_deref().unwrap_or(&call.name)];
        self.fire(event, &tools, fields).await
    }
}

#[async_trait]
impl Extension for Hooks {
    async fn on_prompt(&self, prompt: &str) -> Verdict {
        self.sent_back.store(false, Ordering::Relaxed);
        self.fire(HookEvent::Prompt, &[], json!({"prompt": prompt})).await
    }

    async fn before_tool(&self, call: &ToolCall) -> Verdict {
        self.fire_for_call(HookEvent::BeforeTool, call, json!({})).await
    }

    async fn after_tool(&self, call: &ToolCall, output: &Output) -> Verdict {
        // A formatter must not touch a file whose change was refused.
        if output.is_error && matches!(call.name.as_str(), "write_file" | "edit_file") {
            return Verdict::Pass;
        }
        let response = self.runner.mask(&output.content.text);
        let fields = json!({"tool_response": response, "is_error": output.is_error});
        self.fire_for_call(HookEvent::AfterTool, call, fields).await
    }

    async fn on_stop(&self, answer: &str) -> Verdict {
        let again = self.sent_back.swap(true, Ordering::Relaxed);
        self.fire(HookEvent::Stop, &[], json!({"answer": answer, "stop_hook_active": again})).await
    }
}
