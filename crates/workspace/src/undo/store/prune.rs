//! Keeps the stores within their limits, by dropping what is oldest.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::prompt::Prompt;
use super::run::runs_in;
use super::{Lock, Store, if_found, own_bytes, paths_in, private_file};
use crate::undo::git::Vault;
use crate::undo::record::Tree;
use crate::undo::state::{Id, now};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_AGE: Duration = DAY.saturating_mul(30);
const MAX_PROMPTS: usize = 1000;

/// The contents that must stay, and the room that they take.
#[derive(Default)]
struct Wanted {
    ids: HashSet<Id>,
    bytes: u64,
}

impl Store {
    /// Whether so little room is left that old prompts should make way before more is kept.
    pub fn is_nearly_full(&self) -> io::Result<bool> {
        Ok(self.blobs().size()? > self.settings.max_store_bytes / 4 * 3)
    }

    /// The disk that pruning can win back.
    fn weight(&self) -> io::Result<u64> {
        let logs = ["prompts", "borrowed"].map(|name| own_bytes(&self.folder.join(name)));
        Ok(self.blobs().size()? + logs.iter().sum::<u64>() + gone_bytes(&self.folder))
    }

    /// Prunes if the store has grown much since it last was, and else once a day.
    pub fn prune_if_due(&self) -> io::Result<()> {
        let mut mark = private_file().open(self.folder.join("pruned"))?;
        let weight = io::read_to_string(&mut mark)?.parse().unwrap_or(0);
        let has_grown = self.weight()? > weight + self.settings.max_store_bytes / 16;
        if has_grown || age(mark.metadata()?.modified()?) > DAY {
            return self.prune();
        }
        // Stores that were each used once would otherwise never be looked at again.
        let swept = private_file().open(self.state_dir.join("undo/swept"))?;
        if age(swept.metadata()?.modified()?) > DAY / 24 {
            swept.set_modified(SystemTime::now())?;
            self.prune_other_stores()?;
        }
        Ok(())
    }

    /// Prunes this store and the others, unless somebody is using it at this moment.
    pub fn prune(&self) -> io::Result<()> {
        let Some(_alone) = Lock::if_free(File::open(self.folder.join("lock"))?)? else {
            return Ok(());
        };
        self.blobs().catch_up()?;
        let mut wanted = Wanted::default();
        let runs = self.runs()?;
        for tree in runs.iter().map(|run| run.tree.clone()).chain([self.last_tree()]) {
            let tree = Tree::load(&tree)?.unwrap_or_default();
            wanted.bytes += self.want(&mut wanted.ids, tree.contents());
        }
        let edited = runs.iter().flat_map(|run| &run.status.editing);
        self.want(&mut wanted.ids, edited.filter_map(|change| change.before.content()));
        let working = runs.iter().map(|run| &run.status).filter(|status| status.working);
        let working = working.filter_map(|status| Some(status.prompt.as_ref()?.started)).min();
        let oldest_prompt = self.prune_prompts(&mut wanted, working.unwrap_or(u64::MAX))?;

        let oldest = runs.iter().map(|run| run.status.started).fold(oldest_prompt, u64::min);
        Vault::all(&self.folder)?.iter().try_for_each(|vault| vault.prune(oldest))?;
        let unwanted = self.all_borrowed()?.into_iter().filter(|(id, _)| !wanted.ids.contains(id));
        unwanted.map(|(id, _)| self.borrowed(id)).try_for_each(fs::remove_file)?;

        let mut blobs = self.blobs();
        let needed: u64 = wanted.ids.iter().filter_map(|&id| blobs.length_of(id)).sum();
        if blobs.size()?.saturating_sub(needed) > self.settings.max_store_bytes / 64 {
            blobs.compact(&wanted.ids)?;
        }
        drop(blobs);
        let mut mark = private_file().truncate(true).open(self.folder.join("pruned"))?;
        mark.write_all(self.weight()?.to_string().as_bytes())?;
        self.prune_other_stores()
    }

    /// The size of each borrowed file.
    fn all_borrowed(&self) -> io::Result<HashMap<Id, u64>> {
        let describe = |path: PathBuf| {
            Some((Id::parse(path.file_name()?.to_str()?)?, path.metadata().ok()?.len()))
        };
        Ok(paths_in(&self.folder.join("borrowed"))?.into_iter().filter_map(describe).collect())
    }

    /// Adds `ids` to `wanted`, and gives the room that the new ones take.
    fn want(&self, wanted: &mut HashSet<Id>, ids: impl Iterator<Item = Id>) -> u64 {
        let blobs = self.blobs();
        ids.filter(|&id| wanted.insert(id)).filter_map(|id| blobs.length_of(id)).sum()
    }

    /// Keeps the newest prompts that fit, and all that began at `working` or later.
    /// Returns when the oldest of them began.
    fn prune_prompts(&self, wanted: &mut Wanted, working: u64) -> io::Result<u64> {
        let vaults = Vault::all(&self.folder)?;
        let mut gone = Vec::new();
        vaults.iter().try_for_each(|vault| vault.gone().map(|files| gone.extend(files)))?;
        let (borrowed, mut oldest, mut fits) = (self.all_borrowed()?, now(), true);
        for (count, path) in Prompt::paths(&self.folder)?.iter().rev().enumerate() {
            let Some(prompt) = Prompt::read(path)? else { continue };
            let (log, started) = (path.metadata()?, prompt.header.started);
            if started < working && (count >= MAX_PROMPTS || age(log.modified()?) > MAX_AGE) {
                fs::remove_file(path)?;
            } else if !prompt.pruned {
                let mut ids: HashSet<_> = prompt.contents().collect();
                ids.retain(|id| !wanted.ids.contains(id));
                wanted.bytes += ids.iter().filter_map(|id| borrowed.get(id)).sum::<u64>();
                let objects = gone.extract_if(.., |file| file.since >= started).map(|it| it.size);
                let objects: u64 = objects.sum();
                // History that the agent removed is never too large to give back. Holding on to
                // it takes no more disk than the repository did.
                if !prompt.lost_objects() {
                    wanted.bytes += objects;
                }
                wanted.bytes += log.len() + self.want(&mut HashSet::new(), ids.iter().copied());
                fits &= wanted.bytes <= self.settings.max_store_bytes / 8 * 5;
                if fits || started >= working {
                    wanted.ids.extend(ids);
                    oldest = started;
                } else {
                    self.prune_log(&prompt.header)?;
                }
            }
        }
        Ok(oldest)
    }

    /// Removes the stores of other projects that are long unused, or that do not fit.
    fn prune_other_stores(&self) -> io::Result<()> {
        let mut others = paths_in(self.folder.parent().unwrap_or(&self.folder))?;
        others.retain(|store| *store != self.folder);
        if others.is_empty() {
            return Ok(());
        }
        let idle = |store: &Path| {
            let used = ["runs", "prompts"].map(|part| store.join(part).metadata()?.modified());
            used.into_iter().flatten().map(age).min().unwrap_or(Duration::ZERO)
        };
        others.sort_by_cached_key(|store| idle(store));
        let size_of = |store: &Path| own_bytes(store).saturating_sub(gone_bytes(store));
        let mut total = size_of(&self.folder);
        for store in others {
            let size = size_of(&store);
            if (total + size > self.settings.max_store_bytes * 2 || idle(&store) > MAX_AGE)
                && let Some(lock) = if_found(File::open(store.join("lock")))?
                && let Some(_alone) = Lock::if_free(lock)?
                && runs_in(&store)?.iter().all(|run| run.is_dead())
            {
                fs::remove_dir_all(store)?;
            } else {
                total += size;
            }
        }
        Ok(())
    }
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

/// The disk taken by object files that have left their repositories.
fn gone_bytes(store: &Path) -> u64 {
    Vault::all(store).iter().flatten().map(|vault| own_bytes(&vault.gone_folder())).sum()
}
