//! The git repository that agents work in.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

pub struct Project(TempDir);

impl Project {
    /// Commits `files`, each a path and its text, to a new repository in `scratch`.
    pub fn new(scratch: &Path, files: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let project = Self(TempDir::with_prefix_in("p", scratch)?);
        for (path, text) in files {
            write(&project.root().join(path), &text)?;
        }
        project.git(&["init", "-q", "-b", "main"])?;
        project.git(&["add", "-A"])?;
        project.git(&["commit", "-q", "-m", "Start"])?;
        Ok(project)
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// Lets git do now what it would have begun in the background after the commit: pack the
    /// objects, if there are more than 6,700.
    pub fn settle(&self) -> Result<()> {
        self.git(&["-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "-q", "--auto"])
    }

    /// Takes back what an agent did. Ignored files, such as a build's, stay.
    pub fn reset(&self) -> Result<()> {
        self.git(&["reset", "-q", "--hard"])?;
        self.git(&["clean", "-q", "-f", "-d"])
    }

    fn git(&self, args: &[&str]) -> Result<()> {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        // A clean-up in the background would run into the timings.
        for setting in [
            "user.name=Bench",
            "user.email=bench@example.com",
            "gc.auto=0",
            "maintenance.auto=false",
        ] {
            git.args(["-c", setting]);
        }
        let status =
            git.args(args).current_dir(self.root()).status().context("could not run git")?;
        ensure!(status.success(), "git {} failed", args[0]);
        Ok(())
    }
}

/// Writes a file, and makes its folders.
pub fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().context("no folder")?)?;
    Ok(fs::write(path, text)?)
}
