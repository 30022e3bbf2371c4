//! The picture of the project as it was last seen, in memory and in a file.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::undo::state::{Id, State, Why, raw_path};
use crate::undo::store::{if_found, journal};

pub type Folder = BTreeMap<Box<OsStr>, Node>;

/// Hears the folder, the name, and the old and new state of something that changed.
type Changed<'a> = dyn FnMut(&Path, &OsStr, State, State) + 'a;

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
pub struct Node {
    pub state: State,
    /// While `stat` gives this stamp, the content is as in `state`. Zero proves nothing.
    #[serde(with = "postcard::fixint::le")]
    pub stamp: u64,
}

impl Node {
    pub const ABSENT: Node = Node { state: State::Absent, stamp: 0 };
}

/// News about one folder. A tree's file is a series of these.
#[derive(Deserialize, Serialize)]
pub struct Patch {
    #[serde(with = "raw_path")]
    pub folder: PathBuf,
    pub entries: Vec<Named>,
}

#[derive(Deserialize, Serialize)]
pub struct Named {
    #[serde(with = "raw_path")]
    pub name: Box<OsStr>,
    pub node: Node,
}

/// A folder in a tree. Most are never looked at again, so until then each stays the record of its
/// first patch, in half the memory.
struct Slot {
    record: Box<[u8]>,
    folder: OnceLock<Folder>,
}

impl Slot {
    fn folder(&self) -> &Folder {
        self.folder.get_or_init(|| self.decode())
    }

    fn into_folder(mut self) -> Folder {
        self.folder.take().unwrap_or_else(|| self.decode())
    }

    fn decode(&self) -> Folder {
        let patch: Patch = journal::unframe(&self.record).expect("this process encoded it");
        patch.entries.into_iter().map(|Named { name, node }| (name, node)).collect()
    }
}

#[derive(Default)]
pub struct Tree {
    folders: HashMap<PathBuf, Slot>,
    entries: usize,
    /// The identity of each gap that has been seen. One that is renamed must stay a gap, or it
    /// would look newly made and undo would delete it.
    gaps: HashMap<u64, Why>,
}

impl Tree {
    /// The tree in the file at `path`, if there is one.
    pub fn load(path: &Path) -> io::Result<Option<Tree>> {
        let Some(file) = if_found(File::open(path))? else { return Ok(None) };
        let mut tree = Tree::default();
        journal::read(&file, |patch| tree.apply(patch, None, &mut |_, _, _, _| {}))?;
        Ok(Some(tree))
    }

    pub fn folder(&self, path: &Path) -> Option<&Folder> {
        self.folders.get(path).map(Slot::folder)
    }

    pub fn state(&self, path: &Path) -> State {
        let node = || self.folder(path.parent()?)?.get(path.file_name()?);
        node().map_or(State::Absent, |node| node.state)
    }

    pub fn contents(&self) -> impl Iterator<Item = Id> {
        self.folders
            .values()
            .flat_map(|slot| slot.folder().values())
            .filter_map(|node| node.state.content())
    }

    pub fn len(&self) -> usize {
        self.entries
    }

    pub fn known_gap(&self, identity: impl FnOnce() -> u64) -> Option<Why> {
        if self.gaps.is_empty() { None } else { self.gaps.get(&identity()).copied() }
    }

    /// Takes in a patch, whose `record` may be at hand, and tells `changed` of each difference.
    pub fn apply(&mut self, patch: Patch, record: Option<&[u8]>, changed: &mut Changed) {
        let Patch { folder: path, entries } = patch;
        let mut folder = self.take(&path);
        for Named { name, node } in &entries {
            let old = folder.get(name).map_or(State::Absent, |old| old.state);
            if old.is_folder() && !node.state.is_folder() {
                self.remove_below(&path.join(&**name), changed);
            }
            self.gaps.extend(
                node.state.gap().filter(|it| it.identity != 0).map(|it| (it.identity, it.why)),
            );
            if old != node.state {
                changed(&path, name, old, node.state);
            }
        }
        if let Some(record) = record.filter(|_| folder.is_empty()) {
            self.entries += entries.len();
            self.folders.insert(path, Slot { record: record.into(), folder: OnceLock::new() });
            return;
        }
        for Named { name, node } in entries {
            match node.state {
                State::Absent => folder.remove(&name),
                _ => folder.insert(name, node),
            };
        }
        self.entries += folder.len();
        if !folder.is_empty() {
            self.folders.insert(path, Slot { record: Box::default(), folder: folder.into() });
        }
    }

    fn take(&mut self, path: &Path) -> Folder {
        let folder = self.folders.remove(path).map(Slot::into_folder).unwrap_or_default();
        self.entries -= folder.len();
        folder
    }

    fn remove_below(&mut self, path: &Path, changed: &mut Changed) {
        for (name, node) in self.take(path) {
            if node.state.is_folder() {
                self.remove_below(&path.join(&*name), changed);
            }
            changed(path, &name, node.state, State::Absent);
        }
    }
}

/// The contents of the files in an earlier run's tree, by stamp, in a quarter of a tree's memory.
#[derive(Default)]
pub struct Remembered(Vec<(u64, Id)>);

impl Remembered {
    /// It only saves time, so what cannot be read is left out.
    pub fn load(path: &Path) -> Remembered {
        let mut known = Vec::new();
        let learn = |patch: Patch| {
            let nodes = patch.entries.into_iter().map(|entry| entry.node);
            known.extend(nodes.filter_map(|node| Some((node.stamp, node.state.content()?))));
        };
        let _ = File::open(path).and_then(|file| journal::read(&file, learn));
        known.sort_unstable_by_key(|(stamp, _)| *stamp);
        Remembered(known)
    }

    pub fn content(&self, stamp: u64) -> Option<Id> {
        let place = self.0.binary_search_by_key(&stamp, |(stamp, _)| *stamp).ok()?;
        Some(self.0[place].1)
    }
}
