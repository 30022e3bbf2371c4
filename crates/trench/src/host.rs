//! What Trench learns from its process: the environment, its own folders and the project.

use std::path::PathBuf;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use trench_workspace::Project;

#[derive(Clone, Debug)]
pub struct Host {
    pub home: PathBuf,
    pub config_dir: PathBuf,
    pub state_dir: PathBuf,
    pub project: Project,
}

impl Host {
    /// The host as seen from the folder `cwd`.
    pub fn at(cwd: &std::path::Path) -> Result<Self> {
        let folders = etcetera::base_strategy::Xdg::new().context("No home folder. Set HOME")?;
        let home = folders.home_dir().to_owned();
        let project = Project::discover(cwd, Some(&home))
            .with_context(|| format!("Cannot work in the folder {}", cwd.display()))?;
        let state = folders.state_dir().unwrap_or_else(|| folders.data_dir());
        let (config_dir, state_dir) = (folders.config_dir().join("trench"), state.join("trench"));
        Ok(Host { home, config_dir, state_dir, project })
    }
}

/// A variable's value. One that is blank counts as not set.
pub fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}
