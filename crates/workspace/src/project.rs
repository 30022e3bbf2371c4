//! Where the project is, found without running git.

use std::fs;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

/// The folders that a session works in. Every path is absolute and free of symlinks.
#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    /// Where Trench was started. Relative paths start here.
    pub cwd: PathBuf,
    /// The git work tree around `cwd`, or else `cwd` itself.
    pub root: PathBuf,
    /// What `~` stands for.
    pub home: Option<PathBuf>,
    /// Set when `root` is a git work tree.
    pub git: Option<GitDirs>,
}

/// Where git keeps a work tree's data.
#[derive(Clone, Debug, PartialEq)]
pub struct GitDirs {
    /// Holds this work tree's `HEAD` and index.
    pub dir: PathBuf,
    /// Holds objects, refs, hooks and config. It differs from `dir` in a linked worktree.
    pub common: PathBuf,
    /// Whether these folders lie in the work tree or name it as theirs. Whoever can write in a
    /// folder can point its `.git` at any repository, so grant access to them only when this holds.
    pub owned: bool,
}

impl Project {
    /// Finds the project around `cwd`. A work tree rooted at or above `home` does not count:
    /// a repository of dotfiles would otherwise make everything the person has one project.
    pub fn discover(cwd: &Path, home: Option<&Path>) -> io::Result<Project> {
        let cwd = cwd.canonicalize()?;
        let home = home.map(|home| home.canonicalize().unwrap_or_else(|_| home.to_owned()));
        let (root, git) = cwd
            .ancestors()
            .take_while(|folder| !holds_home(folder, home.as_deref()))
            .find_map(|folder| Some((folder.to_owned(), Some(GitDirs::of(folder)?))))
            .unwrap_or_else(|| (cwd.clone(), None));
        Ok(Project { cwd, root, home, git })
    }

    /// Whether the project is the home folder or lies above it.
    pub fn holds_home(&self) -> bool {
        holds_home(&self.root, self.home.as_deref())
    }

    /// The real place that `path` names, as [`real_path`](crate::real_path) finds it.
    /// A relative path starts from `cwd`, and `~` is the home folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let path = path.as_ref();
        match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => crate::real_path(&home.join(rest)),
            (Ok(_), None) => Err(io::Error::other("no home folder is set for ~ to stand for")),
            (Err(_), _) => crate::real_path(&self.cwd.join(path)),
        }
    }

    /// A short name for the real path `path`, which [`Project::resolve`] turns back into it.
    pub fn name(&self, path: &Path) -> String {
        let nearby = self.cwd.ancestors().take_while(|folder| folder.starts_with(&self.root));
        let relative = nearby.enumerate().find_map(|(ups, folder)| {
            let rest = path.strip_prefix(folder).ok()?;
            Some(std::iter::repeat_n("..".as_ref(), ups).chain(rest).collect::<PathBuf>())
        });
        match relative {
            Some(name) if name.as_os_str().is_empty() => ".".into(),
            Some(name) if name.starts_with("~") => format!("./{}", name.display()),
            Some(name) => name.display().to_string(),
            None => path.display().to_string(),
        }
    }
}

fn holds_home(folder: &Path, home: Option<&Path>) -> bool {
    folder.parent().is_none() || home.is_some_and(|home| home.starts_with(folder))
}

impl GitDirs {
    /// The git folders of the work tree rooted at `root`, if it is one.
    fn of(root: &Path) -> Option<GitDirs> {
        let dot_git = root.join(".git");
        let dir = match dot_git.is_dir() {
            true => dot_git.canonicalize().ok()?,
            false => follow(root, ".git", "gitdir:")?,
        };
        let common = follow(&dir, "commondir", "").unwrap_or_else(|| dir.clone());
        if !dir.join("HEAD").is_file() || !common.join("objects").is_dir() {
            return None;
        }
        let inside = dir.starts_with(root) && common.starts_with(root);
        let linked = || {
            dir.parent() == Some(&common.join("worktrees"))
                && follow(&dir, "gitdir", "").is_some_and(|back| back == dot_git)
        };
        let submodule = || {
            dir == common && follow(&dir, "config", "worktree =").is_some_and(|back| back == root)
        };
        let owned = inside || linked() || submodule();
        Some(GitDirs { dir, common, owned })
    }
}

/// The real path that follows `key` on a line of `folder/file`.
fn follow(folder: &Path, file: &str, key: &str) -> Option<PathBuf> {
    let file = folder.join(file);
    let mut text = Vec::new();
    // Opening a FIFO would wait for ever.
    file.is_file().then_some(())?;
    fs::File::open(file).ok()?.take(1 << 16).read_to_end(&mut text).ok()?;
    let value = text.lines().find_map(|line| line.trim_ascii().strip_prefix(key.as_bytes()))?;
    folder.join(std::ffi::OsStr::from_bytes(value.trim_ascii())).canonicalize().ok()
}
