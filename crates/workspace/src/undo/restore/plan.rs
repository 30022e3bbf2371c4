//! Decides what an undo or redo will change, and what it must leave. Nothing is written here.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::chain::{Chain, Verdict};
use super::report::Reason;
use crate::undo::capture::{capture_path, names_in};
use crate::undo::git::refs::Packed;
use crate::undo::git::{Layout, Part};
use crate::undo::state::{Change, Gap, State, Why, renamed_gaps};
use crate::undo::store::Store;
use crate::undo::store::prompt::Step;

/// From the state that a path has now to the one that it is to have.
pub type Move = (State, State);

pub struct Plan<'a> {
    pub store: &'a Store,
    pub layout: &'a Layout,
    pub force: bool,
    pub moves: BTreeMap<PathBuf, Move>,
    pub left: BTreeMap<PathBuf, Reason>,
    packed: HashMap<PathBuf, Packed>,
}

/// The chain of each path that `steps` change.
pub fn chains<'a>(steps: &[&'a Step]) -> BTreeMap<&'a Path, Chain<State>> {
    let mut chains = BTreeMap::new();
    for Change { path, before, after } in steps.iter().flat_map(|step| &step.changes) {
        Chain::extend(&mut chains, path.as_path(), *before, *after);
    }
    chains.retain(|_, chain| !chain.is_void());
    chains
}

impl<'a> Plan<'a> {
    pub fn new(store: &'a Store, layout: &'a Layout, force: bool) -> Self {
        let (moves, left, packed) = Default::default();
        Plan { store, layout, force, moves, left, packed }
    }

    /// Plans to take back `steps`.
    pub fn reverse(&mut self, steps: &[&Step]) -> io::Result<()> {
        let chains = chains(steps);
        for (&path, chain) in &chains {
            let current = self.current(path, chain.last)?;
            let target = match chain.verdict(&current, self.force) {
                Verdict::Whole(target) => target,
                Verdict::Partly(target) => {
                    let reason = if target == current { Reason::Changed } else { Reason::Partly };
                    self.left.insert(path.to_owned(), reason);
                    target
                }
                Verdict::Changed => {
                    self.left.insert(path.to_owned(), Reason::Changed);
                    continue;
                }
            };
            self.aim(path, current, target);
        }
        self.mind_git(steps, &chains)?;
        self.mind_gaps(|path, current| chains.get(path).is_some_and(|it| it.last == current));
        self.mind_folders()
    }

    /// Plans the rest of `step`, which a killed undo or redo was making.
    pub fn finish(&mut self, step: &Step) -> io::Result<()> {
        for Change { path, before, after } in &step.changes {
            let current = self.current(path, *before)?;
            let is_half_done = match (*before, current, *after) {
                (_, State::Absent, _) => {
                    !matches!((before, after), (State::File(_), State::File(_)))
                }
                (_, State::Folder(_), _) => before.is_folder() || after.is_folder(),
                (_, State::File(now), State::File(to)) => {
                    now.shared != 0 && now.shared == to.shared
                }
                _ => false,
            };
            if current == *after || after.gap().is_some() && self.current(path, *after)? == *after {
                continue;
            } else if current == *before || is_half_done {
                self.moves.insert(path.clone(), (current, *after));
            } else {
                self.left.insert(path.clone(), Reason::Changed);
            }
        }
        self.mind_gaps(|_, _| true);
        self.mind_folders()
    }

    /// The state at `path`. Its content goes into the store, so that redo can bring it back.
    pub fn current(&mut self, path: &Path, expected: State) -> io::Result<State> {
        let state = capture_path(self.store, path, expected)?;
        let Some((git_dir, Part::Ref)) = self.layout.part(path) else { return Ok(state) };
        let packed = self.packed.entry(git_dir.to_owned()).or_insert_with(|| Packed::read(git_dir));
        packed.value(self.store, path, state)
    }

    pub fn aim(&mut self, path: &Path, current: State, target: State) {
        self.moves.remove(path);
        if current != target {
            self.moves.insert(path.to_owned(), (current, target));
        }
    }

    pub fn removes(&self, path: &Path) -> bool {
        self.moves.get(path).is_some_and(|(_, to)| *to == State::Absent)
    }

    pub fn leave(&mut self, path: &Path, reason: Reason) {
        if self.moves.remove(path).is_some() || self.left.contains_key(path) {
            self.left.insert(path.to_owned(), reason);
        }
    }

    /// What is not kept can be renamed, but neither made nor removed. It is overwritten only if it
    /// is a file that `is_agents` work made of one that is kept.
    fn mind_gaps(&mut self, is_agents: impl Fn(&Path, State) -> bool) {
        let renamed = renamed_gaps(self.moves.values().copied());
        let mut blocked = Vec::new();
        for (path, &(from, to)) in &self.moves {
            let is_replaceable = |gap: &Gap| {
                let is_overwrite = matches!(to, State::File(_)) && !gap.folder;
                (gap.why == Why::Special || is_overwrite) && is_agents(path, from)
            };
            let gaps = [from.gap().filter(|gap| !is_replaceable(gap)), to.gap()];
            let mut gaps =
                gaps.into_iter().flatten().filter(|gap| !renamed.contains(&gap.identity));
            blocked.extend(gaps.next_back().map(|gap| (path.clone(), gap.why, to)));
        }
        for (path, why, to) in blocked {
            self.leave(&path, Reason::NotCovered(why));
            if why == Why::Output && to == State::Absent {
                self.left.remove(&path);
            }
        }
    }

    /// A folder goes only when it ends up empty, and a file needs a folder to be in.
    fn mind_folders(&mut self) -> io::Result<()> {
        let removed =
            self.moves.iter().filter(|(_, (from, to))| from.is_folder() && !to.is_folder());
        for folder in removed.rev().map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let goes = |name: &OsString| {
                let path = folder.join(name);
                let is_disposable = |(_, part): (&Path, Part)| part.goes_with_its_folder();
                self.removes(&path) || self.layout.part(&path).is_some_and(is_disposable)
            };
            if let Some(name) = names_in(&folder).into_iter().filter(|name| !goes(name)).min() {
                self.leave(&folder, Reason::NotEmpty(name.into()));
            }
        }
        let mut usable = HashSet::new();
        for path in self.moves.keys().cloned().collect::<Vec<_>>() {
            let is_removal = self.removes(&path);
            let may_create = self.force || self.layout.git_folder(&path).is_some();
            if let Some(folder) = path.parent()
                && !self.provide(folder, may_create && !is_removal, &mut usable)?
                && !is_removal
            {
                self.leave(&path, Reason::NoFolder);
            }
        }
        Ok(())
    }

    /// Whether `folder` will be there to write in, planning what that takes.
    fn provide(
        &mut self,
        folder: &Path,
        may_create: bool,
        usable: &mut HashSet<PathBuf>,
    ) -> io::Result<bool> {
        if let Some((_, to)) = self.moves.get(folder) {
            return Ok(to.is_folder());
        } else if usable.contains(folder) {
            return Ok(true);
        }
        let current = match folder.parent() {
            Some(_) => capture_path(self.store, folder, State::Absent)?,
            None => State::Folder(0o755),
        };
        let planned = match (current, folder.parent()) {
            // A move that changes nothing still opens the folder up for the time being.
            (State::Folder(mode), _) => (mode & 0o700 != 0o700).then_some(current),
            (State::Absent, Some(parent))
                if (may_create || folder == self.layout.root)
                    && self.provide(parent, may_create, usable)? =>
            {
                Some(State::Folder(0o755))
            }
            _ => return Ok(false),
        };
        self.moves.extend(planned.map(|to| (folder.to_owned(), (current, to))));
        usable.insert(folder.to_owned());
        Ok(true)
    }
}
