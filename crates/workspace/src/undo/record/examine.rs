//! Compares one folder on the disk with the picture of it.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rustix::fs::{Access, AtFlags, FileType};
use rustix::io::Errno;

use super::coverage::{Coverage, Level, Scope};
use super::scan::Visit;
use super::tree::{Named, Node, Patch, Remembered, Tree};
use super::watch::Watcher;
use crate::undo::capture::{Entry, is_gone, list, open_to_list, with_entry};
use crate::undo::git::{Part, TrackedFile, Update, Vault};
use crate::undo::state::{State, Why};
use crate::undo::store::{Store, room_for};

/// An index larger than this is linked rather than copied.
const LARGE_INDEX: u64 = 256 << 10;

pub struct Examiner<'a> {
    pub store: &'a Store,
    pub scope: &'a Scope,
    pub coverage: Coverage<'a>,
    pub watcher: Option<&'a Watcher>,
    pub started: u64,
    pub first: Option<First<'a>>,
}

/// What only the first checkpoint has.
pub struct First<'a> {
    /// Knows the content of the files that have not changed since the last run.
    pub last: Remembered,
    pub copied: AtomicU64,
    pub cancelled: &'a AtomicBool,
}

pub struct Finding {
    pub patch: Patch,
    /// The folders to enter.
    pub folders: Vec<PathBuf>,
    /// What was found, if the folder holds the objects of this git folder.
    pub objects: Option<(PathBuf, Update)>,
    pub has_other_names: bool,
}

/// The folder that is being examined.
struct Place<'a> {
    tree: &'a Tree,
    folder: &'a Path,
    tracked: &'a [TrackedFile],
    converted: OnceCell<Arc<Level>>,
}

impl Examiner<'_> {
    pub fn examine(&self, tree: &Tree, visit: &Visit) -> io::Result<Finding> {
        let (layout, folder) = (&self.scope.layout, &*visit.folder);
        let patch = Patch { folder: folder.to_owned(), entries: Vec::new() };
        let mut found = Finding { patch, folders: vec![], objects: None, has_other_names: false };
        if let Some((git_dir, Part::Objects)) = layout.part(folder) {
            found.objects = Some((git_dir.to_owned(), self.examine_objects(git_dir, visit)?));
            return Ok(found);
        }
        // Events still come from folders that have been moved away.
        if !tree.state(folder).is_folder() && layout.roots().all(|root| root != folder) {
            return Ok(found);
        }
        let in_git = layout.git_folder(folder).is_some();
        if self.first.is_some() && tree.len() > self.scope.max_entries() && !in_git {
            return Ok(Finding { patch: as_one_too_many(folder), ..found });
        }
        if visit.names.is_none() {
            self.watch(folder);
        }
        let old = tree.folder(folder);
        let opened = match open_to_list(folder) {
            Ok(opened) => Some(opened),
            Err(errno) if is_gone(errno) => None,
            // It is read again when its mode changes.
            Err(Errno::ACCESS) => return Ok(found),
            Err(errno) => return Err(errno.into()),
        };
        let mut names: Vec<OsString> = visit.names.iter().flatten().cloned().collect();
        if visit.names.is_none() {
            names = opened.as_ref().map_or(Ok(Vec::new()), list)?;
            names.extend(old.into_iter().flatten().map(|(name, _)| name.to_os_string()));
            names.sort_unstable();
            names.dedup();
        }

        let mut path = PathBuf::new();
        let tracked = self.coverage.tracked.folder(folder).filter(|_| !in_git).unwrap_or_default();
        let place = Place { tree, folder, tracked, converted: OnceCell::new() };
        found.patch.entries.reserve_exact(if old.is_none() { names.len() } else { 0 });
        for name in names {
            if self.first.as_ref().is_some_and(|first| first.cancelled.load(Ordering::Relaxed)) {
                return Err(io::ErrorKind::Interrupted.into());
            }
            folder.clone_into(&mut path);
            path.push(&name);
            let part = if in_git { layout.part(&path).map(|(_, part)| part) } else { None };
            let was = old.and_then(|old| old.get(&*name)).copied().unwrap_or(Node::ABSENT);
            if part == Some(Part::Unrecorded) {
                continue;
            }
            let entry = opened.as_ref().map_or(Ok(None), |it| Entry::at(it.as_fd(), &name));
            let node = match &entry {
                Err(_) if was == Node::ABSENT => Node { state: State::UNREADABLE, stamp: 0 },
                Err(_) => continue,
                Ok(None) => Node::ABSENT,
                Ok(Some(entry)) if entry.is_folder() => {
                    Node { state: self.folder_state(tree, &path, entry, was.state, part), stamp: 0 }
                }
                Ok(Some(entry)) => self.file_node(&place, &path, entry, was, part)?,
            };
            if node.state.is_folder() || (part == Some(Part::Objects) && was.state.is_folder()) {
                found.folders.push(path.clone());
            }
            if node != was {
                let is_shared = matches!(entry, Ok(Some(it)) if !it.is_folder() && it.links > 1);
                found.has_other_names |= is_shared && !in_git && node.state != was.state;
                found.patch.entries.push(Named { name: name.into(), node });
            }
        }
        Ok(found)
    }

    fn watch(&self, folder: &Path) {
        self.watcher.iter().for_each(|watcher| watcher.watch(folder));
    }

    fn examine_objects(&self, git_dir: &Path, visit: &Visit) -> io::Result<Update> {
        let vault = Vault::of(self.store, git_dir);
        let group = visit.folder.file_name().filter(|_| visit.folder.parent() != Some(git_dir));
        match (group, &visit.names) {
            (Some(group), Some(names)) => vault.update_names(self.store, group, names.iter()),
            // The first checkpoint saw to the project's own before it read the index.
            _ if self.first.is_some() && git_dir == self.scope.layout.common_dir => {
                Ok(Update::default())
            }
            // Git takes its lock for maintenance there after most commands.
            (None, Some(names)) if names.iter().all(|name| name == "maintenance.lock") => {
                Ok(Update::default())
            }
            _ => vault.update(self.store, |folder| self.watch(folder)),
        }
    }

    fn folder_state(
        &self,
        tree: &Tree,
        path: &Path,
        entry: &Entry,
        was: State,
        part: Option<Part>,
    ) -> State {
        let is_closed = || {
            let access = Access::READ_OK | Access::EXEC_OK;
            entry.mode & 0o555 != 0o555
                && rustix::fs::accessat(entry.folder, entry.name, access, AtFlags::empty()).is_err()
        };
        let why = match (was, tree.known_gap(|| entry.identity())) {
            _ if path == self.store.state_dir => return State::Absent,
            (_, Some(why)) => Some(why),
            (State::Gap(gap), _) if gap.folder => Some(gap.why),
            (State::Folder(_), _) => None,
            _ if is_closed() => Some(Why::Unreadable),
            _ if part.is_some() || (entry.name == ".git" && !self.scope.is_broad) => None,
            _ if tree.len() > self.scope.max_entries() => Some(Why::TooMany),
            _ => self.coverage.folder(path, entry),
        };
        why.map_or(State::Folder(entry.mode), |why| entry.gap(why))
    }

    fn file_node(
        &self,
        place: &Place,
        path: &Path,
        entry: &Entry,
        was: Node,
        part: Option<Part>,
    ) -> io::Result<Node> {
        let stamp = entry.stamp();
        if was.stamp == stamp {
            return Ok(was);
        }
        let state = match place.tree.known_gap(|| entry.identity()) {
            Some(why) if why != Why::Unreadable => entry.gap(why),
            _ if entry.kind != FileType::RegularFile => entry.capture(self.store, &[])?,
            _ => self.file_state(place, path, entry, was.state, part)?,
        };
        Ok(Node { state, stamp: if entry.is_settled(self.started) { stamp } else { 0 } })
    }

    fn file_state(
        &self,
        place: &Place,
        path: &Path,
        entry: &Entry,
        was: State,
        part: Option<Part>,
    ) -> io::Result<State> {
        let tracked = self.coverage.tracked.file(place.tracked, entry.name);
        let blob = tracked.and_then(|file| self.coverage.tracked.blob(file, entry.stamp()));
        if let Some((id, true)) = blob {
            let converted =
                place.converted.get_or_init(|| self.coverage.converted_in(place.folder));
            if !converted.matches(path, false) {
                return Ok(State::File(entry.file(id)));
            }
        }
        if part == Some(Part::Index)
            && entry.size > LARGE_INDEX
            && let Some(file) = self.store.borrow_file(entry)
        {
            return Ok(State::File(file));
        }
        if !matches!(was, State::File(_))
            && tracked.is_none()
            && let Some(why) = self.coverage.file(path, entry).filter(|_| part.is_none())
        {
            return Ok(entry.gap(why));
        }
        let blob = blob.map(|(id, _)| id);
        let Some(first) = &self.first else { return entry.capture(self.store, &[was.content()]) };

        let remembered = first.last.content(entry.stamp());
        if let Some(id) = remembered.filter(|&id| Some(id) == blob) {
            return Ok(State::File(entry.file(id)));
        }
        let room = room_for(entry, self.scope.max_first_copy(self.store.settings.max_store_bytes));
        let fits = first.copied.load(Ordering::Relaxed) + entry.size <= room || part.is_some();
        let state = match remembered.filter(|&id| self.store.holds(id)) {
            _ if !fits && entry.size <= self.store.settings.max_file_bytes => {
                entry.gap(Why::StoreFull)
            }
            Some(id) => State::File(entry.file(id)),
            None => entry.capture(self.store, &[blob])?,
        };
        if state.content().is_some_and(|id| Some(id) != blob) {
            first.copied.fetch_add(entry.size, Ordering::Relaxed);
        }
        Ok(state)
    }
}

/// Leaves out a folder that was taken in while the tree still had room.
fn as_one_too_many(folder: &Path) -> Patch {
    let state = with_entry(folder, |entry| entry.gap(Why::TooMany));
    let node = Node { state: state.ok().flatten().unwrap_or(State::UNREADABLE), stamp: 0 };
    let entries = folder.file_name().map(|name| Named { name: name.into(), node });
    Patch {
        folder: folder.parent().unwrap_or(folder).into(),
        entries: entries.into_iter().collect(),
    }
}
