//! The config file, described in `docs/config.md`.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use trench_agent::mcp::ServerConfig;
use trench_agent::{Hook, Mode};
use trench_model::Catalog;

use crate::args::ToolCalls;
use crate::host::Host;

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
    pub secret_files: Vec<String>,
    pub hooks: Vec<Hook>,
    pub mcp: BTreeMap<String, ServerConfig>,
    providers: toml::Table,
    models: toml::Table,
}

impl Config {
    /// The person's own config.
    pub fn load(host: &Host) -> Result<Self> {
        let path = host.config_dir.join("config.toml");
        match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Config::default()),
            bytes => Config::parse(&bytes.with_context(|| path.display().to_string())?, &path),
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
