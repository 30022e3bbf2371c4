//! Command prefixes that get more without asking: from the config, and from "always" answers.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use trench_shell::{Access, Part};

use super::commands::describe;
use crate::Settings;

/// The config's `[allow]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Allow {
    /// Command prefixes that get the network.
    pub network: Vec<String>,
    /// Command prefixes that run outside the sandbox.
    pub unconfined: Vec<String>,
    /// Hosts that `fetch_url` may contact, each with its port if that is not the usual one.
    pub hosts: Vec<String>,
}

/// What commands that start with `prefix` may have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Rule {
    pub prefix: String,
    pub network: bool,
    pub paths: Vec<PathBuf>,
    pub unconfined: bool,
    /// Whether it also stands in for the approval that `ask` mode wants of every command.
    pub in_ask_mode: bool,
}

impl Rule {
    pub fn covers(&self, part: &Part, access: &Access) -> bool {
        let has_path = |path: &PathBuf| self.paths.iter().any(|allowed| allowed == path);
        let confined = !access.unconfined
            && (self.network || !access.network)
            && access.paths.iter().all(has_path);
        (self.unconfined || confined) && part.starts_with(&self.prefix)
    }
}

impl Settings {
    /// In words, each command prefix that gets more without asking in this project.
    pub fn allowed_commands(&self) -> Vec<String> {
        let rules = Rules::new(self);
        let words = |(index, rule): (usize, Rule)| {
            let Rule { prefix, network, paths, unconfined, in_ask_mode } = rule;
            let access = describe(&Access { read_only: false, network, paths, unconfined });
            let mode = if in_ask_mode { ", in ask mode too" } else { "" };
            let source = match index < rules.configured.len() {
                true => String::new(),
                false => format!(" (an \"always\" answer, kept in {})", rules.file.display()),
            };
            format!("`{prefix}`{access}{mode}{source}")
        };
        rules.all().into_iter().enumerate().map(words).collect()
    }
}

/// A line of the file of "always" answers.
#[derive(Serialize, Deserialize)]
struct Saved {
    version: u32,
    project: String,
    #[serde(flatten)]
    rule: Rule,
}

const VERSION: u32 = 1;

pub(super) struct Rules {
    configured: Vec<Rule>,
    file: PathBuf,
    project: String,
    /// Read when the first command runs.
    all: Mutex<Option<Vec<Rule>>>,
}

impl Rules {
    pub fn new(settings: &Settings) -> Self {
        let rule = |prefix: &String, unconfined| Rule {
            prefix: prefix.clone(),
            network: true,
            unconfined,
            ..Rule::default()
        };
        let network = settings.allow.network.iter().map(|prefix| rule(prefix, false));
        let unconfined = settings.allow.unconfined.iter().map(|prefix| rule(prefix, true));
        Self {
            configured: network.chain(unconfined).collect(),
            file: settings.state_dir.join("allowed.jsonl"),
            project: settings.project.root.display().to_string(),
            all: Mutex::default(),
        }
    }

    pub fn all(&self) -> Vec<Rule> {
        self.loaded().clone().unwrap_or_default()
    }

    /// Adds rules for this project, now and in later sessions.
    pub fn remember(&self, rules: Vec<Rule>) -> io::Result<()> {
        self.loaded().get_or_insert_default().extend_from_slice(&rules);
        // Each starts its own line, however the file ends.
        let mut lines = String::new();
        for rule in rules {
            let saved = Saved { version: VERSION, project: self.project.clone(), rule };
            lines += &format!("\n{}", serde_json::to_string(&saved)?);
        }
        self.file
            .parent()
            .map(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))
            .transpose()?;
        let mut file = File::options().append(true).create(true).mode(0o600).open(&self.file)?;
        file.write_all(lines.as_bytes())
    }

    fn loaded(&self) -> MutexGuard<'_, Option<Vec<Rule>>> {
        let mut all = self.all.lock();
        all.get_or_insert_with(|| {
            // A line that cannot be read allows nothing, so the person is just asked again.
            let text = fs::read_to_string(&self.file).unwrap_or_default();
            let saved = text.lines().filter_map(|line| serde_json::from_str::<Saved>(line).ok());
            let ours =
                saved.filter(|saved| saved.version == VERSION && saved.project == self.project);
            self.configured.iter().cloned().chain(ours.map(|saved| saved.rule)).collect()
        });
        all
    }
}
