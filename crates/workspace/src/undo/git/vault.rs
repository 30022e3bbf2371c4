//! Holds on to a repository's object files, so that neither `rm -rf .git` nor `git gc` loses them.
//!
//! `held/` has a hard link to each, or a copy if the store is on another file system. A file that
//! leaves the repository moves to `gone/`, where its change time says when, until it is pruned.
//!
//! `objects/ab/cd…` is called `ab-cd…` here, and is held on the shelf `held/a/`. The kernel makes
//! one link at a time in a folder, so shelves are what lets several threads share the work.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustix::fs::{AtFlags, CWD, FileType};
use rustix::io::Errno;

use crate::open::open_folder;
use crate::save::put_file;
use crate::undo::capture::{Entry, entries, is_before, names_in, open_to_list, time, with_entry};
use crate::undo::parallel;
use crate::undo::store::{Store, if_found, own_bytes, paths_in, private_folder, short_name};

/// The first letters of `00` to `ff`, `info` and `pack`.
const SHELVES: &[u8] = b"0123456789abcdefip";
/// With fewer of those folders, there are too few objects to be worth threads.
const MANY_GROUPS: usize = 200;
/// The mode that tells a copy from a link: git makes its objects read-only.
const COPY: u32 = 0o600;
/// The one file that may rightly change.
const ALTERNATES: &str = "info-alternates";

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
    /// Some object files were removed, or replaced by other bytes.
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

    /// Where files whose names begin with `letter` are held, and where they go from there.
    pub fn folders(&self, letter: u8) -> [PathBuf; 2] {
        [self.folder.join(format!("held/{}", char::from(letter))), self.gone_folder()]
    }

    pub fn gone_folder(&self) -> PathBuf {
        self.folder.join("gone")
    }

    /// Brings the whole vault up to date. `entering` hears of each folder before it is read.
    pub fn update(&self, store: &Store, entering: impl Fn(&Path) + Sync) -> io::Result<Update> {
        private_folder(&self.gone_folder())?;
        // It may be there already.
        let _ = symlink(&self.source, self.folder.join("source"));
        entering(&self.source);
        let (groups, keeper) = (names_in(&self.source), Keeper::new(store, self));
        let is_copied =
            self.source.metadata().ok().map(|it| it.dev()) != Some(self.folder.metadata()?.dev());
        let threads = if groups.len() < MANY_GROUPS { 1 } else { SHELVES.len() };
        parallel::map(SHELVES, threads, |&letter| {
            let shelf = self.shelf(letter)?;
            let mut unseen: HashMap<_, _> = entries(&shelf)?.into_iter().collect();
            for group in groups.iter().filter(|group| group.as_bytes().first() == Some(&letter)) {
                let path = self.source.join(group);
                let Ok(folder) = open_to_list(&path) else { continue };
                entering(&path);
                for (name, inode) in entries(&folder)? {
                    if let Some(held) = held_name(group, &name)
                        && unseen.remove(&held).is_none_or(|held| held != inode && !is_copied)
                    {
                        keeper.keep(&folder, &name, &shelf, &held)?;
                    }
                }
            }
            unseen.keys().try_for_each(|name| keeper.lose(name))
        })?;
        Ok(keeper.finish())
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
        let keeper = Keeper::new(store, self);
        for (name, held) in names.filter_map(|name| Some((name, held_name(group, name)?))) {
            keeper.keep(&folder, name, &self.shelf(held.as_bytes()[0])?, &held)?;
        }
        Ok(keeper.finish())
    }

    fn shelf(&self, letter: u8) -> io::Result<OwnedFd> {
        let [shelf, _] = self.folders(letter);
        private_folder(&shelf)?;
        Ok(open_to_list(&shelf)?)
    }

    fn held(&self) -> io::Result<Vec<PathBuf>> {
        let shelves = SHELVES.iter().map(|&letter| paths_in(&self.folders(letter)[0]));
        Ok(shelves.collect::<io::Result<Vec<_>>>()?.concat())
    }

    /// Gives the repository every file that it has had since `since` and lacks, and if it
    /// `repairs`, those that were replaced by other bytes. Returns how many.
    pub fn put_back(&self, since: u64, repairs: bool) -> io::Result<usize> {
        let gone = self.gone()?.into_iter().filter(|file| !is_before(file.since, since));
        let held =
            self.held()?.into_iter().map(|path| (repairs && !path.ends_with(ALTERNATES), path));
        let mut files: Vec<_> = held.chain(gone.map(|file| (false, file.path))).collect();
        // Git takes a pack for whole as soon as it sees the index.
        files.sort_by_key(|(_, path)| path.extension().is_some_and(|it| it == "idx"));
        for group in ["info", "pack"] {
            open_folder(&self.source.join(group), true)?;
        }
        let mut count = 0;
        for (repairs, path) in &files {
            let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
            let Some((group, name)) = name.split_once('-') else { continue };
            let folder = &open_folder(&self.source.join(group), true)?;
            let is_damaged =
                |there| with_entry(path, |held| differs(held, there)) == Ok(Some(true));
            match &Entry::at(folder.as_fd(), name.as_ref())? {
                Some(there) if *repairs && is_damaged(there) => self.drop_caches(),
                Some(_) => continue,
                None => {}
            }
            if rustix::fs::linkat(CWD, path, folder, name, AtFlags::empty()).is_err() {
                copy(File::open(path)?, folder, name.as_ref(), 0o444)?;
            }
            count += 1;
        }
        Ok(count)
    }

    /// What damaged an object may have damaged these too. They are not held, as git rebuilds them.
    fn drop_caches(&self) {
        for name in
            ["info/commit-graph", "info/commit-graphs/commit-graph-chain", "pack/multi-pack-index"]
        {
            let remove = |it: &Entry| rustix::fs::unlinkat(it.folder, it.name, AtFlags::empty());
            let _ = with_entry(&self.source.join(name), remove);
        }
    }

    pub fn gone(&self) -> io::Result<Vec<Gone>> {
        let describe = |path: PathBuf| {
            let file = path.symlink_metadata().ok()?;
            let since = time(file.ctime() as u32, file.ctime_nsec() as u32);
            Some(Gone { path, since, size: file.len() })
        };
        Ok(paths_in(&self.gone_folder())?.into_iter().filter_map(describe).collect())
    }

    /// Drops the files that left the repository before `oldest`.
    pub fn prune(&self, oldest: u64) -> io::Result<()> {
        if !self.source.exists() {
            let held = self.held()?;
            held.iter()
                .filter_map(|it| it.file_name())
                .try_for_each(|it| self.retire(it).map(drop))?;
        }
        let mut old = self.gone()?.into_iter().filter(|file| is_before(file.since, oldest));
        old.try_for_each(|file| fs::remove_file(file.path))
    }

    /// Moves a file to `gone/`, and says whether it is there.
    fn retire(&self, name: &OsStr) -> io::Result<bool> {
        let [held, gone] = self.folders(name.as_bytes()[0]).map(|folder| folder.join(name));
        // Renaming one link to a file over another does nothing at all.
        if held.exists() {
            if_found(fs::remove_file(&gone))?;
            if_found(fs::rename(held, &gone))?;
        }
        Ok(gone.exists())
    }
}

/// One update of a vault.
struct Keeper<'a> {
    store: &'a Store,
    vault: &'a Vault,
    /// The room left for copies, once one has been needed.
    room: Mutex<Option<u64>>,
    update: Mutex<Update>,
}

impl<'a> Keeper<'a> {
    fn new(store: &'a Store, vault: &'a Vault) -> Self {
        Keeper { store, vault, room: Mutex::default(), update: Mutex::default() }
    }

    fn keep(&self, from: &OwnedFd, name: &OsStr, shelf: &OwnedFd, held: &OsStr) -> io::Result<()> {
        let entry = match Entry::at(from.as_fd(), name) {
            Ok(Some(entry)) if entry.kind == FileType::RegularFile => entry,
            _ => return self.lose(held),
        };
        match rustix::fs::linkat(from, name, shelf, held, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => return Ok(()),
            Err(Errno::EXIST) => {}
            Err(_) => return self.copy(&entry, shelf, held),
        }
        let Some(old) = Entry::at(shelf.as_fd(), held)? else { return Ok(()) };
        match differs(&old, &entry) {
            // As after `sed -i` on every file. The first version is the one that git wrote.
            true if held != ALTERNATES => self.update.lock().lost = true,
            false if old.mode == COPY || old.inode == entry.inode => {}
            // As after a new clone. Sharing the new file frees the disk of the old.
            _ => {
                if_found(rustix::fs::unlinkat(shelf, held, AtFlags::empty()).map_err(Into::into))?;
                self.keep(from, name, shelf, held)?;
            }
        }
        Ok(())
    }

    fn copy(&self, entry: &Entry, shelf: &OwnedFd, held: &OsStr) -> io::Result<()> {
        let mut room = self.room.lock();
        let used = || own_bytes(&self.vault.folder.join("held"));
        let room =
            room.get_or_insert_with(|| self.store.settings.max_store_bytes.saturating_sub(used()));
        match entry.open() {
            Ok(file) if entry.size <= *room => {
                *room -= entry.size;
                copy(file, shelf, held, COPY)?;
            }
            _ => self.update.lock().incomplete = true,
        }
        Ok(())
    }

    fn lose(&self, name: &OsStr) -> io::Result<()> {
        let is_lost = self.vault.retire(name)?;
        self.update.lock().lost |= is_lost;
        Ok(())
    }

    fn finish(self) -> Update {
        std::mem::take(&mut self.update.lock())
    }
}

/// Whether a repository's file has other bytes than the `held` one. A copy is compared by its size
/// alone: git touches its packs often, and each time both would have to be read.
fn differs(held: &Entry, file: &Entry) -> bool {
    let is_replaced = held.mode != COPY && held.inode != file.inode;
    held.size != file.size || (is_replaced && held.id() != file.id())
}

fn copy(mut from: File, folder: &OwnedFd, name: &OsStr, mode: u32) -> io::Result<()> {
    put_file(folder, name, mode, None, |to| io::copy(&mut from, to).map(drop))
}

/// The vault's name for `objects/group/name`, unless that is temporary or can be rebuilt.
fn held_name(group: &OsStr, name: &OsStr) -> Option<OsString> {
    let (group, name) = (group.to_str()?, name.to_str()?);
    let is_hex = |text: &str| text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let is_kept = match group {
        "pack" => !name.starts_with(['.', 't', 'm']) && !name.ends_with(".keep"),
        "info" => name == "alternates",
        _ => group.len() == 2 && is_hex(group) && is_hex(name),
    };
    is_kept.then(|| [group, "-", name].concat().into())
}
