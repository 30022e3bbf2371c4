//! `AGENTS.md`, or else `CLAUDE.md`: the person's, and those of the folders that are worked in.
//! Beside them count `CLAUDE.local.md` and the rules in `.claude/rules`.
//!
//! Each is a [`Fact`]. Those known at the first prompt are part of the system prompt; one that is
//! found or edited later is appended, and so the cache stays valid.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use trench_model::ToolCall;

use super::{Owner, Shelf, front_matter, markdown_in};
use crate::{Extension, Fact, Output, Verdict};

/// What lies below these was not written for this project.
const FOREIGN: [&str; 3] = [".git", "node_modules", "site-packages"];
/// The most files that one `CLAUDE.md` brings in with `@path`.
const MAX_IMPORTS: usize = 20;
/// The most rules that are taken from one `.claude/rules`.
const MAX_RULES: usize = 100;
/// How many words of a command are tried as paths.
const MAX_WORDS: usize = 32;

pub(crate) struct Instructions {
    shelf: Arc<Shelf>,
    /// By the folders that have been looked in during this prompt, or that had something.
    found: Mutex<BTreeMap<PathBuf, Option<Fact>>>,
}

impl Instructions {
    pub fn new(shelf: Arc<Shelf>) -> Self {
        Instructions { shelf, found: Mutex::default() }
    }

    /// Looks in every folder down to the file or folder `path`.
    fn visit(&self, path: &Path) {
        let Ok(real) = trench_workspace::real_path(path) else { return };
        let is_ours = |folder: &&Path| {
            self.shelf.project.cwd.starts_with(folder)
                || !FOREIGN.iter().any(|it| folder.ends_with(it))
        };
        let mut found = self.found.lock();
        for folder in self.shelf.down_to(&real).into_iter().take_while(is_ours) {
            found.entry(folder.to_owned()).or_insert_with(|| self.of_folder(folder));
        }
    }

    /// Reads everything afresh, so that an edit holds from now on.
    fn reload(&self) {
        let Shelf { config_dir, project, .. } = &*self.shelf;
        let mut earlier = std::mem::take(&mut *self.found.lock());
        earlier.retain(|folder, fact| fact.is_some() && folder != config_dir);
        self.found.lock().insert(config_dir.clone(), self.of_person());
        earlier.keys().chain([&project.cwd]).for_each(|folder| self.visit(folder));
    }

    /// Someone who has written none for Trench gets those that they wrote for another agent.
    fn of_person(&self) -> Option<Fact> {
        let Shelf { config_dir, project, .. } = &*self.shelf;
        let own = ["AGENTS.md", "CLAUDE.md"].map(|name| config_dir.join(name));
        let mut parts = Vec::from_iter(self.first_of(own, Owner::Person, ""));
        if let Some(home) = project.home.as_ref().filter(|_| parts.is_empty()) {
            let others = [".claude/CLAUDE.md", ".codex/AGENTS.md"].map(|name| home.join(name));
            parts.extend(self.first_of(others, Owner::Person, ""));
            parts.extend(self.rules(home, Owner::Person, ""));
        }
        (!parts.is_empty()).then(|| Fact::new("rules", parts.join("\n")))
    }

    fn of_folder(&self, folder: &Path) -> Option<Fact> {
        let Shelf { project, .. } = &*self.shelf;
        let scope = if project.cwd.starts_with(folder) { "" } else { ", for that folder" };
        let first_of = |names: &[&str]| {
            self.first_of(names.iter().map(|name| folder.join(name)), Owner::Project, scope)
        };
        // In the home folder, `.claude` is the person's.
        let has_own = project.home.as_deref() != Some(folder) && folder.join(".claude").is_dir();
        let mut parts = Vec::from_iter(first_of(&["AGENTS.md", "CLAUDE.md"]));
        if has_own {
            if parts.is_empty() {
                parts.extend(first_of(&[".claude/CLAUDE.md"]));
            }
            parts.extend(self.rules(folder, Owner::Project, scope));
        }
        parts.extend(first_of(&["CLAUDE.local.md"]));
        let key = format!("rules {}", folder.display());
        (!parts.is_empty()).then(|| Fact::new(key, parts.join("\n")))
    }

    /// What the model is told of the first of `paths` that holds anything.
    fn first_of(
        &self,
        paths: impl IntoIterator<Item = PathBuf>,
        owner: Owner,
        scope: &str,
    ) -> Option<String> {
        paths.into_iter().find_map(|path| {
            let (real, text) =
                self.shelf.read(&path, owner).filter(|(_, text)| !text.is_empty())?;
            let mut told =
                format!("\nInstructions from {}{scope}:\n{text}", self.shelf.name(&path));
            if !path.ends_with("AGENTS.md") {
                self.import(&text, path.parent()?, owner, &mut vec![real], &mut told);
            }
            Some(told)
        })
    }

    /// A rule that holds only for some `paths` says so, and the model heeds it there.
    fn rules(&self, base: &Path, owner: Owner, scope: &str) -> Vec<String> {
        let folder = base.join(".claude/rules");
        let files = markdown_in(&folder, "", owner);
        if files.len() > MAX_RULES {
            self.shelf.say(&folder, &format!("is cut after {MAX_RULES} rules"));
        }
        let rule = |(_, path): &(String, PathBuf)| {
            let (_, text) = self.shelf.read(path, owner)?;
            let (head, body) = front_matter::split(&text);
            let scope = head.get("paths").map_or(scope.into(), |it| format!(", for paths {it}"));
            Some(format!("\nInstructions from {}{scope}:\n{body}", self.shelf.name(path)))
        };
        files.iter().take(MAX_RULES).filter_map(rule).collect()
    }

    /// Appends the files that `text` names as `@path`, outside code, and those that they name.
    fn import(
        &self,
        text: &str,
        base: &Path,
        owner: Owner,
        seen: &mut Vec<PathBuf>,
        told: &mut String,
    ) {
        let prose = text.split("```").step_by(2).flat_map(|part| part.split('`').step_by(2));
        for name in prose.flat_map(str::split_whitespace).filter_map(|word| word.strip_prefix('@'))
        {
            let name = name.trim_end_matches(['.', ',', ':', ';', ')']);
            let path = match (name.strip_prefix("~/"), &self.shelf.project.home) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => base.join(name),
            };
            if seen.len() <= MAX_IMPORTS
                && path.is_file()
                && let Some((real, text)) = self.shelf.read(&path, owner)
                && !seen.contains(&real)
            {
                *told += &format!("\n\nFrom {}:\n{text}", self.shelf.name(&real));
                seen.push(real.clone());
                if real.extension().is_some_and(|it| it == "md") {
                    self.import(&text, real.parent().unwrap_or(base), owner, seen, told);
                }
            }
        }
    }
}

#[async_trait]
impl Extension for Instructions {
    fn facts(&self) -> Vec<Fact> {
        // A compaction can come before any prompt.
        if self.found.lock().is_empty() {
            self.reload();
        }
        self.found.lock().values().flatten().cloned().collect()
    }

    async fn on_prompt(&self, _prompt: &str) -> Verdict {
        self.reload();
        Verdict::Pass
    }

    async fn after_tool(&self, call: &ToolCall, output: &Output) -> Verdict {
        #[derive(Default, Deserialize)]
        struct Subject {
            path: Option<String>,
            command: Option<String>,
        }
        let Subject { path, command } = serde_json::from_str(&call.arguments).unwrap_or_default();
        let is_gap = |c: char| c.is_whitespace() || "\"';&|()<>=".contains(c);
        let words = command.iter().flat_map(|command| command.split(is_gap));
        let words = words.filter(|word| !word.is_empty()).take(MAX_WORDS);
        let named = words.chain(path.as_deref()).map(|name| self.shelf.project.cwd.join(name));
        named.filter(|path| path.exists()).for_each(|path| self.visit(&path));
        output.changed.iter().take(MAX_WORDS).for_each(|path| self.visit(path));
        Verdict::Pass
    }
}
