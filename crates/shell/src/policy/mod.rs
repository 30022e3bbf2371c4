//! What commands and the file tools may reach. One type serves both, so that they cannot disagree.

use std::path::{Path, PathBuf};

/// The folders of a session, from which every permission follows. All paths are absolute, with
/// links resolved.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The git work tree around the starting folder, or else that folder.
    pub project: PathBuf,
    /// Further folders that count as the project (`--add-dir`).
    pub add_dirs: Vec<PathBuf>,
    /// The person's home folder.
    pub home: PathBuf,
    /// Trench's config folder.
    pub config_dir: PathBuf,
    /// Trench's state folder.
    pub state_dir: PathBuf,
    /// Folders that may be read even inside the two above: saved output and skills.
    pub readable: Vec<PathBuf>,
    /// Whether every command gets the host's network (`--network`).
    pub network: bool,
    /// Variables that commands do not inherit, beyond the keys of the built-in providers.
    pub withheld_env: Vec<String>,
}

impl Policy {
    /// The default policy for `project`. The other fields can be set afterwards.
    pub fn new(project: &Path, home: &Path, config_dir: &Path, state_dir: &Path) -> Self {
        Self {
            project: resolve(project),
            home: resolve(home),
            config_dir: resolve(config_dir),
            state_dir: resolve(state_dir),
            ..Self::default()
        }
    }

    /// Whether a file tool may read the absolute `path` without approval.
    pub fn may_read(&self, path: &Path) -> bool {
        let path = resolve(path);
        self.may_write(&path) || self.readable.iter().any(|folder| path.starts_with(folder))
    }

    /// Whether a file tool may change the absolute `path` without approval.
    pub fn may_write(&self, path: &Path) -> bool {
        let path = resolve(path);
        self.add_dirs.iter().chain([&self.project]).any(|folder| path.starts_with(folder))
    }
}

/// What one command gets. The default is the sandbox of `auto` mode.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// The project cannot be changed (`plan` mode). Temporary space and caches still can.
    pub read_only: bool,
    /// The host's network, its loopback included.
    pub network: bool,
    /// Further absolute paths to read and write.
    pub paths: Vec<PathBuf>,
    /// No sandbox at all. The other fields then mean nothing.
    pub unconfined: bool,
}

impl Access {
    /// No sandbox at all.
    pub fn unconfined() -> Self {
        Self { unconfined: true, ..Self::default() }
    }
}

fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
