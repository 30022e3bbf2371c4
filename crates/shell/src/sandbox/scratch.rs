//! What commands may write outside the project: temporary space and build caches.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::environment;
use crate::Policy;
use crate::policy::layout::{Layout, Level};
use crate::policy::{places, resolve};

/// Protecting a folder costs a mount, so in a crowded `/tmp` only the newest are.
const MAX_NEIGHBOURS: usize = 200;

#[derive(Debug)]
pub struct Scratch {
    /// The session's own temporary folder, which commands get as `TMPDIR`.
    pub own: PathBuf,
    /// `/tmp`, which so many commands name outright; on macOS also the user's temporary folder,
    /// which `mktemp` and Xcode's tools use whatever `TMPDIR` says.
    shared: Vec<PathBuf>,
    /// The folders that those held when the session began. They are other programs'.
    neighbours: Vec<PathBuf>,
    caches: Vec<PathBuf>,
}

impl Scratch {
    pub fn make(policy: &Policy) -> io::Result<Self> {
        let chosen = environment::get(&policy.env, "TMPDIR").map(Path::new);
        let chosen = chosen.filter(|folder| folder.is_absolute());
        let users = chosen.filter(|_| cfg!(target_os = "macos")).map(resolve);
        let users = users.filter(|folder| folder.starts_with("/private/var/folders"));
        let shared: Vec<_> = [resolve(Path::new("/tmp"))].into_iter().chain(users).collect();
        let neighbours = newest_folders(&shared);
        let mut builder = tempfile::Builder::new();
        builder.prefix("trench-").permissions(fs::Permissions::from_mode(0o700));
        let own = chosen.and_then(|folder| builder.tempdir_in(folder).ok());
        let own = resolve(&own.map_or_else(|| builder.tempdir_in("/tmp"), Ok)?.keep());
        let caches = caches(policy, &shared);
        Ok(Self { own, shared, neighbours, caches })
    }

    /// `can_nest` says whether the back end can protect a part of a writable folder. Without
    /// that, `/tmp` is given whole, or not at all if the person's folders are in it.
    pub fn layout(&self, policy: &Policy, can_nest: bool) -> Layout {
        let persons = policy.roots().chain(&policy.git_dirs);
        let persons = persons.chain([&policy.home, &policy.config_dir, &policy.state_dir]);
        let top = |path: &PathBuf| {
            let entry = |shared: &PathBuf| {
                Some(shared.join(path.strip_prefix(shared).ok()?.iter().next()?))
            };
            self.shared.iter().find_map(entry)
        };
        let holders: Vec<_> = persons.filter_map(top).collect();
        let mut layout = Layout::default();
        if can_nest || holders.is_empty() {
            self.shared.iter().for_each(|folder| layout.set(folder, Level::Write));
        }
        if can_nest {
            for folder in self.neighbours.iter().chain(&holders) {
                if !policy.roots().any(|root| folder.starts_with(root)) {
                    layout.set(folder, Level::Read);
                }
            }
        }
        for folder in self.caches.iter().chain([&self.own]) {
            layout.set(folder, Level::Write);
        }
        layout
    }
}

fn newest_folders(parents: &[PathBuf]) -> Vec<PathBuf> {
    let user = rustix::process::geteuid();
    let folder = |entry: fs::DirEntry| {
        entry.file_type().ok().filter(fs::FileType::is_dir)?;
        let found = entry.metadata().ok()?;
        (user.is_root() || found.uid() == user.as_raw()).then(|| (-found.mtime(), entry.path()))
    };
    let entries = parents.iter().flat_map(fs::read_dir).flatten().flatten();
    let mut folders: Vec<_> = entries.filter_map(folder).collect();
    folders.sort();
    folders.into_iter().take(MAX_NEIGHBOURS).map(|(_, path)| path).collect()
}

fn caches(policy: &Policy, shared: &[PathBuf]) -> Vec<PathBuf> {
    // A link that a command could have made must not decide what later commands may write.
    let is_planted = |link: &Path| {
        let folder = link.parent().filter(|_| link.is_symlink()).map(resolve);
        folder.is_some_and(|folder| {
            shared.contains(&folder) || policy.roots().any(|root| folder.starts_with(root))
        })
    };
    let cache = |(place, program): &(&str, Option<&str>)| {
        let path = places::expand(place, &policy.home, &policy.env).into_iter().next()?;
        if !path.exists() {
            environment::find(&policy.env, (*program)?).next()?;
            policy.roots().all(|root| !path.starts_with(root)).then_some(())?;
            DirBuilder::new().recursive(true).mode(0o700).create(&path).ok()?;
        }
        let real = resolve(&path);
        (real == path || !path.ancestors().any(is_planted)).then_some(real)
    };
    let mut caches: Vec<_> = places::CACHES.iter().filter_map(cache).collect();
    caches.retain(|cache| {
        !policy.roots().any(|root| cache.starts_with(root)) && !policy.home.starts_with(cache)
    });
    caches
}
