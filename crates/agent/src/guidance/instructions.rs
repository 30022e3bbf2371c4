//! `AGENTS.md`, or else `CLAUDE.md`: the person's, and those of the folders that are worked in.
//!
//! Each is a [`Fact`]. Those known at the first prompt are part of the system prompt; one that is
//! found or edited later is appended, and so the cache stays valid.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde::Deserialize;
use trench_model::ToolCall;

use super::{Owner, Shelf};
use crate::control::lock;
use crate::{Extension, Fact, Output, Verdict};

/// What lies below these was not written for this project.
const FOREIGN: [&str; 3] = [".git", "node_modules", "site-packages"];
/// The most files that one `CLAUDE.md` brings in with `@path`.
const MAX_IMPORTS: usize = 20;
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
        let mut found = lock(&self.found);
        for folder in self.shelf.down_to(&real).into_iter().take_while(is_ours) {
            found.entry(folder.to_owned()).or_insert_with(|| self.load(folder, Owner::Project));
        }
    }

    fn load(&self, folder: &Path, owner: Owner) -> Option<Fact> {
        let (path, real, text) = ["AGENTS.md", "CLAUDE.md"].into_iter().find_map(|name| {
            let path = folder.join(name);
            let (real, text) =
                self.shelf.read(&path, owner).filter(|(_, text)| !text.is_empty())?;
            Some((path, real, text))
        })?;
        let (key, scope) = match owner {
            Owner::Person => ("rules".to_owned(), ""),
            Owner::Project => {
                let is_deeper = !self.shelf.project.cwd.starts_with(folder);
                (
                    format!("rules {}", folder.display()),
                    if is_deeper { ", for that folder" } else { "" },
                )
            }
        };
        let mut told = format!("\nInstructions from {}{scope}:\n{text}", self.shelf.name(&path));
        if path.ends_with("CLAUDE.md") {
            self.import(&text, folder, owner, &mut vec![real], &mut told);
        }
        Some(Fact::new(key, told))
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
        lock(&self.found).values().flatten().cloned().collect()
    }

    /// Reads everything afresh, so that an edit holds from the next prompt on.
    async fn on_prompt(&self, _prompt: &str) -> Verdict {
        let Shelf { config_dir, project, .. } = &*self.shelf;
        let mut earlier = std::mem::take(&mut *lock(&self.found));
        earlier.retain(|folder, fact| fact.is_some() && folder != config_dir);
        lock(&self.found).insert(config_dir.clone(), self.load(config_dir, Owner::Person));
        earlier.keys().chain([&project.cwd]).for_each(|folder| self.visit(folder));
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
