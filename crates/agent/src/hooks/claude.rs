//! Hooks that were written for Claude Code, which has other names for the same tools.

use std::io::BufReader;
use std::path::PathBuf;

use serde_json::Value;
use trench_workspace::open_file;

use crate::{HookEvent, Sessions, Settings};

/// Each of our tools, and what it is called there.
const NAMES: [(&str, &[&str]); 9] = [
    ("read_file", &["Read"]),
    ("write_file", &["Write"]),
    ("edit_file", &["Edit", "MultiEdit"]),
    ("list_files", &["Glob"]),
    ("search_files", &["Grep"]),
    ("run_command", &["Bash"]),
    ("fetch_url", &["WebFetch"]),
    ("delegate", &["Agent", "Task"]),
    ("todo", &["TodoWrite"]),
];
const ARGUMENTS: [(&str, &str); 3] =
    [("old_str", "old_string"), ("new_str", "new_string"), ("task", "prompt")];
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

pub(super) fn event_name(event: HookEvent) -> &'static str {
    match event {
        HookEvent::Prompt => "UserPromptSubmit",
        HookEvent::BeforeTool => "PreToolUse",
        HookEvent::AfterTool => "PostToolUse",
        HookEvent::Stop => "Stop",
    }
}

/// A call's `fields` as Claude Code would give them, if it has a name there that `is_wanted`.
pub(super) fn translate(fields: &Value, is_wanted: impl Fn(&str) -> bool) -> Option<Value> {
    let (tool, input) = (&fields["tool_name"], &fields["tool_input"]);
    let (name, input) = if tool == "call_tool" {
        let name = format!("mcp__{}", input["name"].as_str()?.replacen('/', "__", 1));
        (Some(name).filter(|name| is_wanted(name))?, input["arguments"].clone())
    } else {
        let (_, names) = NAMES.iter().find(|(ours, _)| tool == ours)?;
        let name = names.iter().find(|name| is_wanted(name))?;
        let renamed = input.as_object()?.iter().map(|(key, value)| {
            let theirs = ARGUMENTS.iter().find(|(ours, _)| ours == key);
            (theirs.map_or(key.as_str(), |(_, theirs)| theirs), value.clone())
        });
        (name.to_string(), renamed.collect())
    };
    let mut fields = fields.clone();
    (fields["tool_name"], fields["tool_input"]) = (name.into(), input);
    Some(fields)
}

/// Tells someone who starts on a project which of their guards do not hold here.
pub(crate) fn unused_guards(settings: &Settings) -> Option<String> {
    let project = &settings.project;
    let own = project.home.iter().map(|home| home.join(".claude/settings.json"));
    let names = [".claude/settings.json", ".claude/settings.local.json"];
    let has_guards = |path: &PathBuf| {
        let opened = path.canonicalize().ok().and_then(|real| open_file(&real).ok());
        let Some((file, ..MAX_SETTINGS_BYTES)) = opened else { return false };
        let json: Value = serde_json::from_reader(BufReader::new(file)).unwrap_or_default();
        json["hooks"].as_object().is_some_and(|hooks| !hooks.is_empty())
            || !json["permissions"]["deny"][0].is_null()
    };
    let file = names.map(|name| project.root.join(name)).into_iter().chain(own).find(has_guards)?;
    Sessions::new(&settings.state_dir).list(Some(&project.root)).next().is_none().then(|| {
        format!(
            "The hooks and deny rules in {} do not apply in Trench. To keep a hook, copy its \
             event, matcher and command to a [[hooks]] table in Trench's config.",
            project.name(&file)
        )
    })
}
