//! What a small model is shown before its first reply, since it would guess rather than look.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};
use trench_model::ToolCall;
use trench_workspace::MAX_LOADED;

use super::definitions::definition_about;
use super::task::{self, Task};
use super::{Part, show, text_of};
use crate::Agent;
use crate::context::cut_middle;
use crate::tools::UNCHANGED;

/// A project within these limits is shown whole.
const TINY_FILES: usize = 12;
const TINY_BYTES: u64 = 3_000;
const MAX_NAMED_FILES: usize = 4;
const MAX_FOUND_FILES: usize = 3;
const MAX_SEARCHES: usize = 4;
const LISTING_BYTES: usize = 1_000;
const BY_COMMAND: &str = "To move, copy or delete files, write \"Run:\" and a shell command.";
const NO_GUESS: &str = "Do not guess. Find out: write \"Run:\" and a shell command.";

impl Agent {
    /// Shows the model all of a tiny project, or the files that `prompt` names, or else those that
    /// hold its words. Returns advice that is to follow the prompt, where it is heeded best.
    pub(crate) async fn read_ahead(&mut self, prompt: &str) -> Option<&'static str> {
        self.parts.lock().clear();
        let listing = self.look("list_files", json!({})).await?;
        let task = Task::new(prompt);
        let (listed, sizes): (Vec<_>, Vec<_>) =
            listing.lines().filter_map(|name| Some((name, self.size_of(name)?))).unzip();
        // Shown what files hold, it would copy them out by hand.
        if task.handles_files(|word| listed.iter().any(|it| it.eq_ignore_ascii_case(word))) {
            self.tell(&format!(
                "The files are:\n{}",
                cut_middle(&listed.join("\n"), LISTING_BYTES)
            ));
            return Some(BY_COMMAND);
        }
        let bytes: u64 = sizes.iter().sum();
        let mut files = match listed.len() <= TINY_FILES && bytes <= TINY_BYTES {
            true => listed.iter().map(|name| name.to_string()).collect(),
            false => self.named_in(prompt, &listed),
        };
        if files.is_empty() && !listed.is_empty() {
            files = self.found_for(&task, &listed).await;
        }
        for path in files {
            if let Some(shown) = self.read_for(&task, &path).await {
                self.tell(&shown);
            }
        }
        task.asks_for_output().then_some(NO_GUESS)
    }

    /// The size of the file `name`, unless it is a secret one.
    fn size_of(&self, name: &str) -> Option<u64> {
        let path = self.route.project.cwd.join(name);
        let file = path.metadata().ok().filter(|it| it.is_file())?;
        (!self.route.secrets.is_secret(&path)).then_some(file.len())
    }

    fn named_in(&self, prompt: &str, listed: &[&str]) -> Vec<String> {
        let mut named = BTreeSet::new();
        for word in task::paths_in(prompt) {
            named.extend(listed.iter().copied().filter(|name| Path::new(name).ends_with(word)));
            // The listing of a large project is not whole.
            named.extend(self.size_of(word).map(|_| word));
        }
        named.into_iter().take(MAX_NAMED_FILES).map(str::to_owned).collect()
    }

    /// The files with the task's words in their name or text. A rare word counts for more.
    async fn found_for(&self, task: &Task, listed: &[&str]) -> Vec<String> {
        let mut scores = BTreeMap::<String, f32>::new();
        for word in task.keywords().into_iter().take(MAX_SEARCHES) {
            let matches =
                self.look("search_files", json!({"pattern": format!("(?i){word}")})).await;
            let matches = matches.filter(|it| !it.contains(" more matches: ")).unwrap_or_default();
            let holders = matches.lines().filter_map(|line| Some(line.split_once(':')?.0));
            let holders = holders.filter(|name| self.size_of(name).is_some()).collect();
            let namesakes = listed.iter().copied().filter(|it| it.to_lowercase().contains(word));
            for files in [holders, BTreeSet::from_iter(namesakes)] {
                for name in &files {
                    *scores.entry(name.to_string()).or_default() += 1.0 / files.len() as f32;
                }
            }
        }
        let mut ranked = Vec::from_iter(scores);
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let least = ranked.first().map_or(0.0, |(_, best)| best / 4.0);
        let likely = ranked.into_iter().take_while(|(_, score)| *score >= least);
        likely.take(MAX_FOUND_FILES).map(|(name, _)| name).collect()
    }

    /// The file as it is shown: whole, or the part of a long one that the task is about.
    async fn read_for(&self, task: &Task, path: &str) -> Option<String> {
        let size = self.size_of(path)?;
        let whole = if task.only_asks() { self.result_budget() } else { show::LONG_FILE_BYTES };
        let real = self.route.project.resolve(path).ok()?;
        let choose = || definition_about(&text_of(&real)?, &task.keywords());
        let lines = (whole as u64 + 1..MAX_LOADED).contains(&size).then(choose).flatten();
        let (offset, limit) = lines.map(|lines| (lines.start + 1, lines.len())).unzip();
        let text = self.look("read_file", json!({"path": path, "offset": offset, "limit": limit}));
        let text = text.await.filter(|text| !text.starts_with(UNCHANGED))?;
        Some(match text.rsplit_once("\n[lines ").filter(|_| limit.is_some()) {
            Some((lines, _)) => {
                self.parts.lock().insert(real, Part::new(lines));
                show::part(path, lines)
            }
            None => show::file(path, &text),
        })
    }

    /// Makes a call on the model's behalf. It takes the route, so hooks and masks apply.
    async fn look(&self, tool: &str, arguments: Value) -> Option<String> {
        let (_, output) = self.route.run(self, &ToolCall::new(tool, &arguments)).await;
        (!output.is_error && output.content.images.is_empty()).then_some(output.content.text)
    }
}
