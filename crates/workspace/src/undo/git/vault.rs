//! Holds on to a repository's object files, so that neither `rm -rf .git` nor `git gc` loses them.
//!
//! `held/` has a hard link to each, or a copy if the store is on another file system. A file that
//! leaves the repository moves to `gone/`, where its change time says when, until it is pruned.
//! `objects/ab/cd…` is held as `ab-cd…`.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType};
use rustix::io::Errno;

use crate::open::open_folder;
use crate::save::put_file;
use crate::undo::capture::{Entry, list, names_in, open_to_list, time};
use crate::undo::store::{Store, if_found, paths_in, private_folder, short_name};

pub struct Vault {
    folder: PathBuf,
    /// The repository's `objects` folder.
    source: PathBuf,
}

/// A file that has left the repository.
pub struct Gone {
    path: PathBuf,
    pub since: u64,
    pub size: u64,
}

/// What bringing a vault up to date found.
#[derive(Default)]
pub struct Update {
    pub lost: bool,
    /// Some object files could not be linked, and there was no room to copy them.
    pub incomplete: bool,
}

impl Vault {
    pub fn of(store: &Store, git_dir: &Path) -> Vault {
        let folder = store.folder.join("git").join(short_name(git_dir.as_os_str().as_bytes()));
        Vault { folder, source: git_dir.join("objects") }
    }

    pub fn all(store: &Path) -> io::Result<Vec<Vault>> {
        let with_source = |folder: PathBuf| {
            Some(Vault { source: fs::read_link(folder.join("source")).ok()?, folder })
        };
        Ok(paths_in(&store.join("git"))?.into_iter().filter_map(with_source).collect())
    }

    pub fn folders(&self) -> [PathBuf; 2] {
        ["held", "gone"].map(|name| self.folder.join(name))
    }

    /// Brings the whole vault up to date. `entering` hears of each folder before it is read.
    pub fn update(&self, store: &Store, entering: impl Fn(&Path)) -> io::Result<Update> {
        let [held, gone] = self.folders();
        if !held.exists() {
            private_folder(&gone)?;
            // Another agent may be doing the same.
            let _ = symlink(&self.source, self.folder.join("source"));
            private_folder(&held)?;
        }
        let held = open_to_list(&held)?;
        let mut unseen: HashSet<_> = list(&held)?.into_iter().collect();
        let mut keeper = Keeper::new(store, self, held);
        entering(&self.source);
        for group in names_in(&self.source) {
            let path = self.source.join(&group);
            let Ok(folder) = open_to_list(&path) else { continue };
            entering(&path);
            for name in list(&folder)? {
                match held_name(&group, &name) {
                    Some(held) if !unseen.remove(&held) => keeper.keep(&folder, &name, &held)?,
                    _ => {}
                }
            }
        }
        unseen.iter().try_for_each(|name| keeper.retire(name))?;
        Ok(keeper.update)
    }

    /// Brings the vault up to date with these names in one of the folders of `objects`.
    pub fn update_names<'a>(
        &self,
        store: &Store,
        group: &OsStr,
        names: impl Iterator<Item = &'a OsString>,
    ) -> io::Result<Update> {
        let Ok(folder) = open_to_list(&self.source.join(group)) else {
            return self.update(store, |_| {});
        };
        let mut keeper = Keeper::new(store, self, open_to_list(&self.folders()[0])?);
        for name in names {
            held_name(group, name).map_or(Ok(()), |held| keeper.keep(&folder, name, &held))?;
        }
        Ok(keeper.update)
    }

    /// Gives the repository every file that it has had since `since` and lacks. Returns how many.
    pub fn put_back(&self, since: u64) -> io::Result<usize> {
        let gone = self.gone()?.into_iter().filter(|file| file.since >= since);
        let mut files = paths_in(&self.folders()[0])?;
        files.extend(gone.map(|file| file.path));
        // Git takes a pack for whole as soon as it sees the index.
        files.sort_by_key(|path| path.extension().is_some_and(|it| it == "idx"));
        for group in ["info", "pack"] {
            open_folder(&self.source.join(group), true)?;
        }
        let mut count = 0;
        for path in files {
            let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
            let Some((group, name)) = name.split_once('-') else { continue };
            let folder = open_folder(&self.source.join(group), true)?;
            if Entry::at(folder.as_fd(), name.as_ref())?.is_none() {
                if rustix::fs::linkat(CWD, &path, &folder, name, AtFlags::empty()).is_err() {
                    copy(File::open(&path)?, &folder, name.as_ref(), 0o444)?;
                }
                count += 1;
            }
        }
        Ok(count)
    }

    pub fn gone(&self) -> io::Result<Vec<Gone>> {
        let describe = |path: PathBuf| {
            let file = path.symlink_metadata().ok()?;
            // File times lag behind the clock, by up to two seconds on some file systems.
            let since = time(file.ctime() as u32 + 2, file.ctime_nsec() as u32);
            Some(Gone { path, since, size: file.len() })
        };
        Ok(paths_in(&self.folders()[1])?.into_iter().filter_map(describe).collect())
    }

    /// Drops the files that left the repository before `oldest`.
    pub fn prune(&self, oldest: u64) -> io::Result<()> {
        let [held, gone] = self.folders();
        if !self.source.exists() {
            names_in(&held).iter().try_for_each(|it| fs::rename(held.join(it), gone.join(it)))?;
        }
        let mut old = self.gone()?.into_iter().filter(|file| file.since < oldest);
        old.try_for_each(|file| fs::remove_file(file.path))
    }
}

struct Keeper<'a> {
    store: &'a Store,
    vault: &'a Vault,
    held: OwnedFd,
    /// The room left for copies, once one has been needed.
    room: Option<u64>,
    update: Update,
}

impl<'a> Keeper<'a> {
    fn new(store: &'a Store, vault: &'a Vault, held: OwnedFd) -> Self {
        Keeper { store, vault, held, room: None, update: Update::default() }
    }

    fn keep(&mut self, folder: &OwnedFd, name: &OsStr, held: &OsStr) -> io::Result<()> {
        let entry = match Entry::at(folder.as_fd(), name) {
            Ok(Some(entry)) if entry.kind == FileType::RegularFile => entry,
            _ => return self.retire(held),
        };
        match rustix::fs::linkat(folder, name, &self.held, held, AtFlags::empty()) {
            Ok(()) | Err(Errno::EXIST | Errno::NOENT) => Ok(()),
            Err(_) => self.copy(&entry, held),
        }
    }

    fn copy(&mut self, entry: &Entry, held: &OsStr) -> io::Result<()> {
        let room = self.room.unwrap_or_else(|| {
            let files = fs::read_dir(&self.vault.folders()[0]).into_iter().flatten().flatten();
            let used = files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
            self.store.settings.max_store_bytes.saturating_sub(used)
        });
        self.room = Some(room);
        match entry.open() {
            Ok(file) if entry.size <= room => {
                self.room = Some(room - entry.size);
                copy(file, &self.held, held, 0o400)?;
            }
            _ => self.update.incomplete = true,
        }
        Ok(())
    }

    fn retire(&mut self, name: &OsStr) -> io::Result<()> {
        let [held, gone] = self.vault.folders().map(|folder| folder.join(name));
        // Renaming one link to a file over another does nothing at all.
        if held.exists() {
            if_found(fs::remove_file(&gone))?;
            if_found(fs::rename(held, &gone))?;
        }
        self.update.lost |= gone.exists();
        Ok(())
    }
}

fn copy(mut from: File, folder: &OwnedFd, name: &OsStr, mode: u32) -> io::Result<()> {
    put_file(folder, name, mode, None, |to| io::copy(&mut from, to).map(drop))
}

/// The vault's name for `objects/group/name`, unless that is temporary or can be rebuilt.
fn held_name(group: &OsStr, name: &OsStr) -> Option<OsString> {
    let (group, name) = (group.to_str()?, name.to_str()?);
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_kept = match group {
        "pack" => !name.starts_with(['.', 't', 'm']) && !name.ends_with(".keep"),
        "info" => name == "alternates",
        _ => group.len() == 2 && is_hex(group) && is_hex(name),
    };
    is_kept.then(|| format!("{group}-{name}").into())
}
