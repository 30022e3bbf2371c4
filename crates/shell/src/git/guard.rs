//! Takes back what confined commands do to git's hooks and config.
//!
//! Landlock cannot protect a part of a writable folder, and no back end can protect a file that
//! does not exist yet. The guard covers both: it compares those files with how they were before
//! any confined process ran. What it takes back is kept in the state folder, since a change made
//! while a command runs may be the person's own.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{
    AtFlags, CWD, Mode, OFlags, fchmod, fstat, mkdirat, openat, renameat, symlinkat, unlinkat,
};

use super::config;
use super::survey::{Content, Control, Role, Survey, Surveyor};
use crate::Policy;
use crate::policy::resolve;

/// Watches over all of a session's confined commands.
#[derive(Debug)]
pub struct Guard {
    surveyor: Surveyor,
    /// The files as the person left them.
    accepted: Survey,
    /// The controls of the repositories that the session began with.
    pinned: Vec<PathBuf>,
    /// Whether the back end itself keeps commands from changing those.
    pub pins_hold: bool,
    /// How many confined trees are running.
    pub running: usize,
    /// How many commands that the person let out of the sandbox are running.
    pub excused: usize,
    /// What the person has let running commands change.
    granted: Vec<PathBuf>,
    began: i64,
    notes: Vec<String>,
}

impl Guard {
    pub fn new() -> Self {
        Self {
            surveyor: Surveyor::default(),
            accepted: Survey::new(),
            pinned: Vec::new(),
            pins_hold: false,
            running: 0,
            excused: 0,
            granted: Vec::new(),
            began: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |t| t.as_secs() as i64),
            notes: Vec::new(),
        }
    }

    /// The paths for a back end to protect. A repository made during the session is left out,
    /// so that it can still be given an identity and a remote.
    pub fn pins(&mut self, policy: &Policy) -> &[PathBuf] {
        if self.running == 0 {
            self.surveyor.linked = policy.linked.paths(policy);
            if self.accepted.is_empty() || !self.pinned.is_empty() {
                self.pinned = super::controls(policy, &self.surveyor.linked);
            }
        }
        &self.pinned
    }

    /// Call before a confined command starts.
    pub fn enter(&mut self, policy: &Policy, cwd: &Path, granted: &[PathBuf]) {
        if policy.roots().any(|root| cwd.starts_with(root) && cwd != root) {
            self.surveyor.work_trees.insert(cwd.to_owned());
        }
        if self.running == 0 {
            self.granted.clear();
            self.accept(policy);
        } else {
            self.review(policy, false);
        }
        self.granted.extend_from_slice(granted);
        self.running += 1;
    }

    /// Takes the files as they are now for the person's own.
    pub fn accept(&mut self, policy: &Policy) {
        self.accepted = self.surveyor.survey(policy);
    }

    /// Sentences about what was taken back since this was last called.
    pub fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }

    /// Takes back changes. Harmless settings may stay, as the person goes on using git beside
    /// a long job; `strict` takes those back too, where no back end kept them out.
    pub fn review(&mut self, policy: &Policy, strict: bool) {
        let now = self.surveyor.survey(policy);
        let gone = self.accepted.keys().filter(|path| !now.contains_key(*path));
        let mut paths: Vec<_> = now.keys().chain(gone).cloned().collect();
        paths.sort();
        for path in paths {
            let (before, after) = (self.accepted.get(&path), now.get(&path));
            let content = |control: Option<&Control>| control.map(|c| c.content.clone());
            if before.map(|control| &control.content) == after.map(|control| &control.content) {
                continue;
            }
            let wanted = match after {
                _ if self.is_the_persons(&path, before.or(after)) => content(after),
                None if !is_missed(&path) => continue,
                None => content(before),
                Some(after) => self.judge(policy, &path, before, after, strict),
            };
            let known = before.or(after).map(|control| (control.role, control.changed));
            if wanted != content(after) {
                self.take_back(policy, &path, after, wanted.as_ref());
            }
            match known.zip(wanted) {
                Some(((role, changed), content)) => {
                    self.accepted.insert(path, Control { role, content, changed })
                }
                None => self.accepted.remove(&path),
            };
        }
    }

    fn is_the_persons(&self, path: &Path, control: Option<&Control>) -> bool {
        let within = |folders: &[PathBuf]| folders.iter().any(|folder| path.starts_with(folder));
        let is_hook = control.is_some_and(|control| control.role == Role::Hook);
        // An older repository comes into view when it is added to the index.
        let older =
            !self.accepted.contains_key(path) && control.is_some_and(|c| c.changed < self.began);
        let granted = |grant: &PathBuf| {
            path.starts_with(grant) && grant.iter().any(|part| part == ".git")
                || self.surveyor.linked.iter().any(|l| path.starts_with(l) && grant.starts_with(l))
        };
        // A pinned config is still reviewed: its mount lapses when the person's git replaces it.
        older
            || self.granted.iter().any(granted)
            || self.pins_hold && is_hook && within(&self.pinned)
    }

    /// What should be at `path`, now that `after` is.
    fn judge(
        &self,
        policy: &Policy,
        path: &Path,
        before: Option<&Control>,
        after: &Control,
        strict: bool,
    ) -> Option<Content> {
        let old = before.map(|control| control.content.clone());
        let folder = path.parent()?;
        match (after.role, &after.content, &old) {
            _ if strict && !self.pins_hold && self.pinned.iter().any(|pin| pin == path) => old,
            (Role::Config, Content::File { bytes, mode }, None | Some(Content::File { .. })) => {
                let known = match &old {
                    Some(Content::File { bytes, .. }) => String::from_utf8_lossy(bytes),
                    _ => "".into(),
                };
                let (known, text) = (config::lines(&known), String::from_utf8_lossy(bytes));
                let inside = |tree: &str| resolve(&folder.join(tree)).starts_with(&policy.project);
                let mut lines = config::lines(&text);
                let count = lines.len();
                lines.retain(|line| line.is_harmless(inside) || known.contains(line));
                if lines.len() == count && (bytes.len() as u64) < super::MAX_FILE {
                    return Some(after.content.clone());
                }
                let kept: String = lines.iter().flat_map(|line| [line.text(), "\n"]).collect();
                old.or(Some(Content::File { bytes: kept.into(), mode: *mode }))
            }
            (Role::Hook, Content::Folder, None) => Some(Content::Folder),
            (Role::Pointer, Content::File { bytes, .. }, None) => {
                // Only `git worktree add` and `git submodule` have reason to write a pointer.
                let written = bytes.strip_prefix(b"gitdir: ").unwrap_or(bytes).trim_ascii_end();
                let target = resolve(&folder.join(OsStr::from_bytes(written)));
                let expected = |git_dir: PathBuf| match path.ends_with("commondir") {
                    true => folder.parent() == Some(&target.join("worktrees")),
                    false => ["worktrees", "modules"].iter().any(|kind| {
                        target.starts_with(git_dir.join(kind)) && target.join("HEAD").is_file()
                    }),
                };
                super::git_dirs(policy).into_iter().any(expected).then(|| after.content.clone())
            }
            _ => old,
        }
    }

    fn take_back(
        &mut self,
        policy: &Policy,
        path: &Path,
        found: Option<&Control>,
        wanted: Option<&Content>,
    ) {
        let copy = match found.map(|control| &control.content) {
            Some(Content::File { bytes, .. }) => keep_copy(policy, path, bytes).ok(),
            _ => None,
        };
        let name = path.strip_prefix(&policy.project).unwrap_or(path).display();
        let mut note = match replace(path, wanted) {
            Ok(()) => format!("The sandbox took back a change to {name}"),
            Err(error) => {
                format!("Tell the user to check {name}: a change could not be taken back ({error})")
            }
        };
        note.extend(copy.map(|copy| format!(" (kept as {})", copy.display())));
        note += ". Changing git's hooks or config needs access \"unconfined\".";
        if !self.notes.iter().any(|known| known.contains(&format!(" {name} ")) || *known == note) {
            self.notes.push(note);
        }
    }
}

/// Whether a removed control leaves a gap, rather than having gone with its whole repository.
fn is_missed(path: &Path) -> bool {
    let in_git_dir = path.ancestors().skip(1).find(|folder| folder.ends_with(".git"));
    path.parent().is_some_and(Path::is_dir)
        && in_git_dir.is_none_or(|dir| dir.join("HEAD").exists())
}

fn keep_copy(policy: &Policy, path: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
    let folder = policy.state_dir.join("taken-back");
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let copy = tempfile::Builder::new().prefix(&format!("{name}.")).tempfile_in(folder)?;
    fs::write(&copy, bytes)?;
    Ok(copy.keep()?.1)
}

/// Puts `content`, or nothing, at `path`. A running job may swap any folder on the way for a
/// link, so none is followed.
fn replace(path: &Path, content: Option<&Content>) -> io::Result<()> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
    let folder = open_without_links(parent)?;
    // The command may have made the folder read-only. If this fails, the next step tells.
    let _ = fchmod(&folder, Mode::from_raw_mode(fstat(&folder)?.st_mode) | Mode::RWXU);
    if unlinkat(&folder, name, AtFlags::empty()).is_err() && path.is_dir() {
        let aside = format!("{}.taken-back.{}", name.display(), std::process::id());
        renameat(&folder, name, &folder, aside)?;
    }
    match content {
        Some(Content::File { bytes, mode }) => {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(openat(&folder, name, flags, Mode::RUSR)?);
            file.write_all(bytes)?;
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(*mode))
        }
        Some(Content::Link(target)) => Ok(symlinkat(target, &folder, name)?),
        Some(Content::Folder) => Ok(mkdirat(&folder, name, Mode::from_raw_mode(0o777))?),
        None if path.symlink_metadata().is_ok() => Err(io::ErrorKind::AlreadyExists.into()),
        None => Ok(()),
    }
}

fn open_without_links(folder: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let opened = openat(CWD, folder, flags | OFlags::NOFOLLOW, Mode::empty())?;
    // Checked after the opening: the folder that we hold must be the one at its real path.
    let (held, named) = (fstat(&opened)?, rustix::fs::lstat(folder)?);
    if folder.canonicalize()? != folder
        || (held.st_dev, held.st_ino) != (named.st_dev, named.st_ino)
    {
        return Err(io::Error::other("a link stands in the way"));
    }
    Ok(opened)
}
