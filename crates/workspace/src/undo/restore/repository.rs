//! The part of a plan that concerns git, where files do not stand alone.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::chain::{Chain, Verdict};
use super::plan::Plan;
use super::report::Reason;
use crate::undo::capture::names_in;
use crate::undo::git::refs::{Head, Packed};
use crate::undo::git::{Part, index, stash};
use crate::undo::state::{Change, FileState, State};
use crate::undo::store::prompt::Step;

impl Plan<'_> {
    pub(super) fn mind_git(
        &mut self,
        steps: &[&Step],
        chains: &BTreeMap<&Path, Chain<State>>,
    ) -> io::Result<()> {
        let layout = self.layout;
        for &path in chains.keys().filter(|it| matches!(layout.part(it), Some((_, Part::Index)))) {
            let changes = steps.iter().flat_map(|step| &step.changes).filter(|it| it.path == path);
            // An index that cannot be read by entries stays in the plan as the file that it is.
            let _ = self.merge_index(path, changes.collect());
        }
        let repositories = steps.iter().flat_map(|step| &step.repositories);
        let heads: BTreeMap<_, _> = repositories.map(|it| (&*it.git_dir, &it.head)).collect();
        for (git_dir, expected) in heads {
            let head = Head::read(git_dir);
            let is_moved = head != *expected && !self.force;
            let is_removed = self.removes(&git_dir.join("HEAD"));
            if (is_moved && (is_removed || head.is_none() || expected.is_none()))
                || (is_removed && self.has_persons_work(git_dir, chains))
            {
                self.leave_repository(git_dir);
            } else if is_moved || self.has_left(git_dir, |part| part == Part::RefTable) {
                self.leave_position(git_dir, head);
            }
        }
        for (&path, chain) in chains.iter().filter(|(path, _)| path.ends_with("logs/refs/stash")) {
            if self.left.get(path) == Some(&Reason::Changed) {
                self.merge_stashes(path, chain)?;
            }
        }
        self.mind_logs();
        Ok(())
    }

    /// Takes back the entries that were changed, and keeps what the person has staged since.
    fn merge_index(&mut self, path: &Path, changes: Vec<&Change>) -> io::Result<()> {
        let mut chains = BTreeMap::new();
        for change in &changes {
            let [before, after] =
                [change.before, change.after].map(|it| index::entries(self.store, it));
            let (before, after) = (before?, after?);
            for key in before.keys().chain(after.keys().filter(|key| !before.contains_key(key))) {
                let (before, after) = (before.get(key), after.get(key));
                if before != after {
                    Chain::extend(&mut chains, key.clone(), before.cloned(), after.cloned());
                }
            }
        }
        let current = self.current(path, State::Absent)?;
        let staged = index::entries(self.store, current)?;
        let (mut merged, mut is_whole) = (staged.clone(), true);
        for (key, chain) in chains.into_iter().filter(|(_, chain)| !chain.is_void()) {
            let verdict = chain.verdict(&staged.get(&key).cloned(), self.force);
            is_whole &= matches!(verdict, Verdict::Whole(_));
            match verdict {
                Verdict::Whole(Some(entry)) | Verdict::Partly(Some(entry)) => {
                    merged.insert(key, entry)
                }
                Verdict::Whole(None) | Verdict::Partly(None) => merged.remove(&key),
                Verdict::Changed => None,
            };
        }
        let first = changes.first().map_or(State::Absent, |change| change.before);
        let target = match merged == index::entries(self.store, first)? {
            true if merged != staged || first == State::Absent || current == State::Absent => first,
            _ if merged == staged => current,
            _ => self.new_file(&index::write(&merged))?,
        };
        self.left.remove(path);
        self.left.extend((!is_whole).then(|| (path.to_owned(), Reason::StagedSince)));
        self.aim(path, current, target);
        Ok(())
    }

    /// Gives back dropped stashes and drops made ones, where the person has used the stash since.
    fn merge_stashes(&mut self, log: &Path, chain: &Chain<State>) -> io::Result<()> {
        let Some((git_dir, _)) = self.layout.part(log) else { return Ok(()) };
        let (tip, current) = (git_dir.join("refs/stash"), self.current(log, State::Absent)?);
        let read = |state: State| state.content().map_or(Ok(Vec::new()), |id| self.store.read(id));
        let (text, commit) =
            stash::merge(&read(chain.recent)?, &read(chain.last)?, &read(current)?);
        for (path, bytes) in [(log, text), (&tip, commit)] {
            let target = if bytes.is_empty() { State::Absent } else { self.new_file(&bytes)? };
            let current = self.current(path, State::Absent)?;
            self.left.remove(path);
            self.aim(path, current, target);
        }
        Ok(())
    }

    fn new_file(&self, bytes: &[u8]) -> io::Result<State> {
        let (id, size) = (self.store.keep_bytes(bytes)?, bytes.len() as u64);
        Ok(State::File(FileState { id, mode: 0o644, size, shared: 0 }))
    }

    fn has_left(&self, git_dir: &Path, is_meant: impl Fn(Part) -> bool) -> bool {
        let is_there = |(owner, part): (&Path, Part)| owner == git_dir && is_meant(part);
        self.left.keys().any(|path| self.layout.part(path).is_some_and(is_there))
    }

    /// Whether a repository that is about to go holds anything that could not be brought back.
    fn has_persons_work(&self, git_dir: &Path, chains: &BTreeMap<&Path, Chain<State>>) -> bool {
        // In the sandbox `rm -rf .git` leaves the hooks and the config, and so does its redo.
        let is_whole = self.removes(git_dir);
        let is_kept =
            |part: Part| !part.goes_with_its_folder() && (is_whole || part != Part::Other);
        let mut paths: Vec<_> = Packed::read(git_dir).0.into_keys().collect();
        paths.push(git_dir.to_owned());
        while let Some(path) = paths.pop() {
            if self.layout.part(&path).is_some_and(|(_, part)| !is_kept(part)) {
                continue;
            }
            if !self.removes(&path) && (chains.contains_key(&*path) || !path.is_dir()) {
                return true;
            }
            paths.extend(names_in(&path).into_iter().map(|name| path.join(name)));
        }
        self.has_left(git_dir, is_kept)
    }

    fn leave_repository(&mut self, git_dir: &Path) {
        self.moves.retain(|path, _| !path.starts_with(git_dir));
        self.left.retain(|path, _| !path.starts_with(git_dir));
        let reason = if self.force { Reason::Used } else { Reason::Changed };
        self.left.insert(git_dir.to_owned(), reason);
    }

    /// The person has committed or switched branch: HEAD, the branch and the index are theirs.
    fn leave_position(&mut self, git_dir: &Path, head: Option<Head>) {
        let (layout, branch) = (self.layout, head.and_then(|head| head.branch_path(git_dir)));
        let is_position = |path: &PathBuf| {
            let is_here = |(owner, part): (&Path, Part)| {
                (owner == git_dir && part.is_per_worktree()) || part == Part::RefTable
            };
            Some(path) == branch.as_ref() || layout.part(path).is_some_and(is_here)
        };
        let planned = self.moves.len() + self.left.len();
        self.moves.retain(|path, _| !is_position(path));
        self.left.retain(|path, _| !is_position(path));
        if self.moves.len() + self.left.len() < planned {
            self.left.insert(git_dir.join("HEAD"), Reason::Moved);
        }
    }

    /// A ref's log goes with the ref, but is never cut short: it is how git finds a commit that
    /// undo took off a branch. The stash's log is the list of stashes, so it counts as the ref.
    fn mind_logs(&mut self) {
        let layout = self.layout;
        let paths: BTreeSet<_> = self.moves.keys().chain(self.left.keys()).cloned().collect();
        let has_left_files = self.left.keys().any(|path| layout.git_folder(path).is_none());
        let size = |state| if let State::File(file) = state { file.size } else { 0 };
        for path in &paths {
            let Some((git_dir, part)) = layout.part(path) else { continue };
            let Ok(name) = path.strip_prefix(git_dir.join("logs")) else {
                if part == Part::Scratch {
                    self.left.remove(path);
                }
                continue;
            };
            let (owner, head) = (git_dir.join(name), git_dir.join("HEAD"));
            if name == Path::new("refs/stash") {
                let is_dropped =
                    self.moves.get(path).is_some_and(|&(from, to)| size(to) < size(from));
                let is_changed = self.left.contains_key(path) || self.left.contains_key(&owner);
                if is_changed || (is_dropped && has_left_files) {
                    self.moves.retain(|other, _| other != path && *other != owner);
                    self.left.remove(path);
                    self.left
                        .insert(owner, if is_changed { Reason::Changed } else { Reason::Stashed });
                }
                continue;
            }
            self.left.remove(path);
            let read = |file: &FileState| self.store.read(file.id).unwrap_or_default();
            let stays = match self.moves.get(path) {
                Some((State::File(from), State::File(to))) => read(from).starts_with(&read(to)),
                Some((State::File(_), State::Absent)) => {
                    !self.removes(&owner) && !self.removes(&head)
                }
                _ => false,
            };
            if stays {
                self.moves.remove(path);
            }
        }
    }
}
