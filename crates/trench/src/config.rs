//! The config file, described in `docs/usage.md`.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use trench_agent::mcp::{ServerConfig, parse_mcp_json};
use trench_agent::{Allow, Hook, Mode};
use trench_model::Catalog;
use trench_model::ToolCalls;

use crate::host::Host;
use crate::trust;

/// An unknown key is an error: a misspelt rule must not pass for one that holds.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub model: Option<String>,
    pub delegate_model: Option<String>,
    pub effort: Option<String>,
    pub tool_calls: Option<ToolCalls>,
    pub mode: Option<Mode>,
    pub network: bool,
    pub bell: Option<bool>,
    pub allow: Allow,
    pub secret_files: Vec<String>,
    pub hooks: Vec<Hook>,
    pub mcp: BTreeMap<String, ServerConfig>,
    providers: toml::Table,
    models: toml::Table,
}

impl Config {
    /// The person's own config, with the project's on top if that is trusted.
    pub fn load(host: &Host) -> Result<Self> {
        let path = host.config_dir.join("config.toml");
        let mut config = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Config::default(),
            bytes => Config::parse(&bytes.with_context(|| path.display().to_string())?, &path)?,
        };
        if let Some(file) = trust::trusted(host, trust::MCP) {
            let servers = parse_mcp_json(&encoding_rs::UTF_8.decode(&file.bytes).0);
            config
                .mcp
                .extend(servers.with_context(|| format!("Cannot use {}", file.path.display()))?);
        }
        if let Some(file) = trust::trusted(host, trust::CONFIG) {
            config = config.overlaid(Config::parse(&file.bytes, &file.path)?);
        }
        Ok(config)
    }

    /// The `project`'s values win; its lists and tables add to the person's.
    fn overlaid(self, mut project: Config) -> Self {
        fn both<T: IntoIterator + FromIterator<T::Item>>(own: T, project: T) -> T {
            own.into_iter().chain(project).collect()
        }
        // The agent can edit the scripts that they run.
        project.hooks.iter_mut().for_each(|hook| hook.confined = true);
        Config {
            model: project.model.or(self.model),
            delegate_model: project.delegate_model.or(self.delegate_model),
            effort: project.effort.or(self.effort),
            tool_calls: project.tool_calls.or(self.tool_calls),
            mode: project.mode.or(self.mode),
            network: project.network || self.network,
            bell: project.bell.or(self.bell),
            allow: Allow {
                network: both(self.allow.network, project.allow.network),
                unconfined: both(self.allow.unconfined, project.allow.unconfined),
                hosts: both(self.allow.hosts, project.allow.hosts),
            },
            secret_files: both(self.secret_files, project.secret_files),
            hooks: both(self.hooks, project.hooks),
            mcp: both(self.mcp, project.mcp),
            providers: both(self.providers, project.providers),
            models: both(self.models, project.models),
        }
    }

    fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        toml::from_str(&encoding_rs::UTF_8.decode(bytes).0)
            .with_context(|| format!("Cannot use {}", path.display()))
    }

    /// The built-in providers and models, with the config's rows on top.
    pub fn catalog(&self) -> Result<Catalog> {
        let rows = [("providers", &self.providers), ("models", &self.models)];
        let rows =
            toml::Table::from_iter(rows.map(|(key, rows)| (key.into(), rows.clone().into())));
        let mut catalog = Catalog::builtin();
        catalog.extend(rows.try_into().context("Cannot use the config's providers and models")?);
        Ok(catalog)
    }
}
