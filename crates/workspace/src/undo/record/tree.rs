//! The picture of the project as it was last seen, in memory and in a file.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::undo::state::{Id, State, Why, raw_path};
use crate::undo::store::{if_found, journal};

pub type Folder = BTreeMap<Box<OsStr>, Node>;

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

#[derive(Default)]
pub struct Tree {
    folders: HashMap<PathBuf, Folder>,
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
        journal::read(&file, |patch| tree.apply(patch, &mut |_, _, _| {}))?;
        Ok(Some(tree))
    }

    pub fn folder(&self, path: &Path) -> Option<&Folder> {
        self.folders.get(path)
    }

    pub fn state(&self, path: &Path) -> State {
        let node = || self.folder(path.parent()?)?.get(path.file_name()?);
        node().map_or(State::Absent, |node| node.state)
    }

    pub fn contents(&self) -> impl Iterator<Item = Id> {
        self.folders.values().flat_map(Folder::values).filter_map(|node| node.state.content())
    }

    pub fn len(&self) -> usize {
        self.entries
    }

    pub fn known_gap(&self, identity: impl FnOnce() -> u64) -> Option<Why> {
        if self.gaps.is_empty() { None } else { self.gaps.get(&identity()).copied() }
    }

    /// Takes in a patch, and tells `changed` the path, old state and new state of each difference.
    pub fn apply(&mut self, patch: Patch, changed: &mut impl FnMut(&Path, State, State)) {
        let mut folder = self.folders.remove(&patch.folder).unwrap_or_default();
        self.entries -= folder.len();
        let is_new = folder.is_empty();
        let (mut fresh, mut path) = (Vec::new(), patch.folder);
        for Named { name, node } in patch.entries {
            path.push(&*name);
            let old = match node.state {
                State::Absent => folder.remove(&name),
                _ if is_new => {
                    fresh.push((name, node));
                    None
                }
                _ => folder.insert(name, node),
            };
            let old = old.map_or(State::Absent, |old| old.state);
            if old.is_folder() && !node.state.is_folder() {
                self.remove_below(&path, changed);
            }
            if let State::Gap(gap) = node.state
                && gap.identity != 0
            {
                self.gaps.insert(gap.identity, gap.why);
            }
            if old != node.state {
                changed(&path, old, node.state);
            }
            path.pop();
        }
        if is_new {
            // Built at once, a map takes half the memory.
            folder = Folder::from_iter(fresh);
        }
        self.entries += folder.len();
        if !folder.is_empty() {
            self.folders.insert(path, folder);
        }
    }

    fn remove_below(&mut self, path: &Path, changed: &mut impl FnMut(&Path, State, State)) {
        for (name, node) in self.folders.remove(path).unwrap_or_default() {
            let path = path.join(&*name);
            self.entries -= 1;
            self.remove_below(&path, changed);
            changed(&path, node.state, State::Absent);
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
