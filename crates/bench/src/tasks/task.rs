//! The tasks, and the hidden check of each.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use trench_testkit::{Project, Run};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub name: String,
    pub prompt: String,
    #[serde(default)]
    files: BTreeMap<String, String>,
    check: String,
    solution: String,
}

impl Task {
    pub fn all() -> Vec<Task> {
        let mut file: BTreeMap<String, Vec<Task>> =
            toml::from_str(include_str!("tasks.toml")).expect("the tasks are tested");
        file.remove("task").unwrap_or_default()
    }

    /// A fresh repository that holds the task's files.
    pub fn lay_out(&self) -> Project {
        let project = Project::at_steady_path("");
        for (path, text) in &self.files {
            project.write(path, text);
        }
        project.commit();
        project
    }

    pub fn is_solved(&self, project: &Project, answer: &str) -> bool {
        let mut check = limited(project, 60, "bash");
        Run::of(check.args(["-c", &self.check]).env("ANSWER", answer), "").code == Some(0)
    }

    /// Whether the check fails at first and passes after the known solution.
    pub fn is_sound(&self) -> bool {
        let fails_at_first = !self.is_solved(&self.lay_out(), "");
        let project = self.lay_out();
        let solved = Run::of(limited(&project, 60, "bash").args(["-c", &self.solution]), "");
        fails_at_first && self.is_solved(&project, &solved.stdout)
    }
}

/// `program` in the project, with a cleared environment, ended after `seconds`.
pub fn limited(project: &Project, seconds: u64, program: impl AsRef<OsStr>) -> Command {
    let mut command = project.program("timeout");
    command.args(["--kill-after=5", &seconds.to_string()]).arg(program);
    // The scratch home has no toolchain.
    let rustup = std::env::var_os("RUSTUP_HOME").map(PathBuf::from);
    let rustup = rustup.or_else(|| Some(Path::new(&std::env::var_os("HOME")?).join(".rustup")));
    command.envs(rustup.map(|folder| ("RUSTUP_HOME", folder)));
    command
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_tasks_parse_and_have_distinct_names() {
        let tasks = super::Task::all();
        let names: std::collections::HashSet<_> = tasks.iter().map(|task| &task.name).collect();
        assert!(names.len() == tasks.len() && names.len() >= 20);
    }
}
