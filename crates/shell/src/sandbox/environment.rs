//! The variables that commands start with.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::Policy;

const MODEL_KEYS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "DEEPSEEK_API_KEY",
    "GEMINI_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "TRENCH_API_KEY",
];

/// Variables that would lead a command to the person's terminal, or mislead it about its place.
const STALE: &[&str] = &["GPG_TTY", "SSH_TTY", "OLDPWD", "PWD"];

/// Nobody is there to page, edit or type a password. An editor that fails keeps git from taking
/// an unedited message or rebase plan as approved.
const UNATTENDED: &[(&str, &str)] = &[
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("EDITOR", "false"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_EDITOR", "false"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("MANPAGER", "cat"),
    ("PAGER", "cat"),
    ("PYTHONUNBUFFERED", "1"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("TERM", "dumb"),
    ("VISUAL", "false"),
];

pub fn for_commands(
    mut env: Vec<(OsString, OsString)>,
    policy: &Policy,
) -> Vec<(OsString, OsString)> {
    let withheld = policy.withheld_env.iter().map(String::as_str);
    let dropped: Vec<_> = MODEL_KEYS.iter().chain(STALE).copied().chain(withheld).collect();
    env.retain(|(name, _)| !dropped.iter().any(|dropped| name == dropped));
    env.extend(UNATTENDED.iter().map(|(name, value)| (name.into(), value.into())));
    // Without it, bash starts by asking the user database.
    if get(&env, "SHELL").is_none() {
        env.push(("SHELL".into(), "/bin/sh".into()));
    }
    env
}

pub fn get<'a>(env: &'a [(OsString, OsString)], name: &str) -> Option<&'a OsStr> {
    env.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_os_str())
}

/// Where `PATH` has `program`.
pub fn find<'a>(
    env: &'a [(OsString, OsString)],
    program: &'a str,
) -> impl Iterator<Item = PathBuf> {
    let folders = std::env::split_paths(get(env, "PATH").unwrap_or_default());
    folders
        .map(move |folder| folder.join(program))
        .filter(|path| path.is_absolute() && path.is_file())
}

/// `bash`, which models write for, or else `sh`. Never one that a command could have put in place.
pub fn shell(policy: &Policy) -> PathBuf {
    find(&policy.env, "bash")
        .chain(Some("/bin/bash".into()).filter(|bash: &PathBuf| bash.is_file()))
        .find(|bash| !policy.roots().any(|root| bash.starts_with(root) && root.parent().is_some()))
        .unwrap_or_else(|| "/bin/sh".into())
}
