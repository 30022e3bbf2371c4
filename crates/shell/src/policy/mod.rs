//! What commands and the file tools may reach. One type serves both, so that they cannot disagree.

pub(crate) mod layout;
pub(crate) mod places;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use layout::{Layout, Level};

use crate::git::Linked;

/// The folders of a session, from which every permission follows. All paths are absolute, with
/// links resolved. Set the fields before the first use.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The git work tree around the starting folder, or else that folder.
    pub project: PathBuf,
    /// Where git keeps the project's data, which for a linked worktree is outside the project.
    pub git_dirs: Vec<PathBuf>,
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
    /// The variables that commands start with. Some of them move a cache or a credential store.
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) linked: Linked,
    for_file_tools: OnceLock<Layout>,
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

    pub(crate) fn with_env(self, env: Vec<(OsString, OsString)>) -> Self {
        Self { env, for_file_tools: OnceLock::new(), ..self }
    }

    /// Whether a file tool may read the absolute `path` without approval.
    pub fn may_read(&self, path: &Path) -> bool {
        let path = resolve(path);
        let reached = self.roots().chain(&self.readable).any(|folder| path.starts_with(folder));
        reached && self.level(&path) >= Level::Read
    }

    /// Whether a file tool may change the absolute `path` without approval.
    pub fn may_write(&self, path: &Path) -> bool {
        let path = resolve(path);
        // Some file systems take `.GIT` for `.git`.
        let in_git = |root: &PathBuf| {
            let inside = path.strip_prefix(root).ok()?;
            Some(inside.iter().any(|part| part.eq_ignore_ascii_case(".git")))
        };
        self.roots().filter_map(in_git).min() == Some(false)
            && self.level(&path) == Level::Write
            && !self.git_dirs.iter().any(|folder| path.starts_with(folder))
            && !self.linked.paths(self).iter().any(|control| path.starts_with(control))
    }

    /// Whether the absolute `path` is in a credential store or in Trench's own folders.
    pub fn is_hidden(&self, path: &Path) -> bool {
        self.level(&resolve(path)) == Level::Hidden
    }

    /// The hidden places inside the real path `folder`, which a walk from there must pass over.
    pub fn hidden_below(&self, folder: &Path) -> Vec<PathBuf> {
        let hidden = self.file_layout().rules().filter(|(_, level)| *level == Level::Hidden);
        let below = hidden.filter(|(path, _)| path.starts_with(folder) && *path != folder);
        below.map(|(path, _)| path.to_owned()).collect()
    }

    /// The project and the added folders.
    pub(crate) fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.project).chain(&self.add_dirs).filter(|root| root.is_absolute())
    }

    fn level(&self, path: &Path) -> Level {
        self.file_layout().level(path)
    }

    fn file_layout(&self) -> &Layout {
        self.for_file_tools.get_or_init(|| self.layout(Layout::default(), false))
    }

    /// Lays the project over `layout`, and the protections over both.
    pub(crate) fn layout(&self, mut layout: Layout, read_only: bool) -> Layout {
        let all = |list: &'static [&str]| {
            list.iter().flat_map(|p| places::expand(p, &self.home, &self.env))
        };
        for root in self.roots().chain(&self.git_dirs) {
            layout.set(root, if read_only { Level::Read } else { Level::Write });
        }
        for setting in all(places::SETTINGS) {
            // Starting in one of these, or adding it, is the way to work on it.
            if !self.roots().any(|root| *root == setting) {
                layout.protect(&setting);
            }
        }
        let own =
            [&self.config_dir, &self.state_dir, &resolve(&self.config_dir.join("config.toml"))];
        for folder in own.into_iter().filter(|folder| folder.is_absolute()) {
            layout.set(folder, Level::Hidden);
        }
        let mut known = HashMap::new();
        let credentials: Vec<_> =
            all(places::CREDENTIALS).map(|path| resolve_among(&path, &mut known)).collect();
        for folder in &self.readable {
            if !credentials.iter().any(|store| folder.starts_with(store)) {
                layout.reveal(folder);
            }
        }
        // A history file is often a link to the null device.
        for store in credentials.into_iter().filter(|store| !store.starts_with("/dev")) {
            layout.set(store, Level::Hidden);
        }
        layout
    }
}

/// What one command gets. The default is the sandbox of `auto` mode.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// The project cannot be changed (`plan` mode). Temporary space and caches still can.
    pub read_only: bool,
    /// The host's network, its loopback included.
    pub network: bool,
    /// Further real paths to read and write. They must exist; protected paths below them stay so.
    pub paths: Vec<PathBuf>,
    /// No sandbox at all. The other fields then mean nothing.
    pub unconfined: bool,
}

impl Access {
    /// The sandbox, with the host's network.
    pub fn network() -> Self {
        Self { network: true, ..Self::default() }
    }

    /// No sandbox at all.
    pub fn unconfined() -> Self {
        Self { unconfined: true, ..Self::default() }
    }
}

/// `path` with the links resolved in as much of it as exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let real = |above: &Path| {
        let mut real = above.canonicalize().ok()?;
        for part in path.strip_prefix(above).ok()? {
            if part == ".." {
                real.pop();
            } else {
                real.push(part);
            }
        }
        Some(real)
    };
    path.ancestors().find_map(real).unwrap_or_else(|| path.to_owned())
}

/// [`resolve`] for one of many paths in few folders, each of which is looked at once.
fn resolve_among(path: &Path, known: &mut HashMap<PathBuf, PathBuf>) -> PathBuf {
    if let Some(real) = known.get(path) {
        return real.clone();
    }
    let real = match path.parent().zip(path.file_name()) {
        Some((folder, name)) if !path.is_symlink() => resolve_among(folder, known).join(name),
        _ => resolve(path),
    };
    known.insert(path.to_owned(), real.clone());
    real
}
