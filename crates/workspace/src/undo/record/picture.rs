//! A [`Tree`] together with what keeps it current: the watcher, and its file in the store.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use super::coverage::{Coverage, Scope};
use super::examine::{Examiner, First};
use super::scan::{Findings, Visits, walk};
use super::tree::{Remembered, Tree};
use super::watch::Watcher;
use crate::undo::git::{Tracked, Vault};
use crate::undo::state::now;
use crate::undo::store::{Store, if_found, journal, private_file};

pub struct Picture {
    tree: Tree,
    file: File,
    watcher: Option<Watcher>,
}

impl Picture {
    /// Takes the first checkpoint, and writes it to `path`. What it finds are the gaps.
    pub fn take(
        store: &Store,
        scope: &Scope,
        path: &Path,
        cancelled: &AtomicBool,
    ) -> io::Result<(Picture, Findings)> {
        let _using = store.using()?;
        let (layout, started) = (&scope.layout, now());
        let watcher = (store.settings.max_events > 0).then(|| Watcher::new(&layout.root)).flatten();
        let watch = |folder: &Path| watcher.iter().for_each(|watcher| watcher.watch(folder));
        let is_repository = !scope.is_broad && layout.common_dir.join("objects").is_dir();
        let objects =
            is_repository.then(|| Vault::of(store, &layout.common_dir).update(store, watch));
        let (objects, mut found) = (objects.transpose()?, Findings::default());
        let is_held = objects.as_ref().is_some_and(|update| !update.incomplete);
        objects.into_iter().for_each(|update| found.add_objects(&layout.common_dir, update));
        let tracked = Tracked::read(layout, scope.home.as_deref(), is_held);

        let last = Remembered::load(&store.last_tree());
        let first = Some(First { last, copied: 0.into(), cancelled });
        let coverage = Coverage::new(scope, &tracked);
        let examiner =
            Examiner { store, scope, coverage, watcher: watcher.as_ref(), started, first };
        let mut tree = Tree::default();
        // A tree that is not whole must never be taken for a checkpoint.
        let draft = path.with_extension("draft");
        if_found(fs::remove_file(&draft))?;
        let file = private_file().append(true).open(&draft)?;
        walk(&examiner, &mut tree, Visits::whole(layout.roots()), Some(&file), &mut found)?;
        fs::rename(draft, path)?;
        if_found(fs::remove_file(store.last_tree()))?;
        Ok((Picture { tree, file, watcher }, found))
    }

    /// The picture that a killed run left at `path`.
    pub fn load(path: &Path) -> io::Result<Option<Picture>> {
        let Some(tree) = Tree::load(path)? else { return Ok(None) };
        Ok(Some(Picture { tree, file: private_file().append(true).open(path)?, watcher: None }))
    }

    /// Finds what changed since the last look. Pass the findings' patches to [`Picture::save`].
    pub fn look(&mut self, store: &Store, scope: &Scope) -> io::Result<Findings> {
        self.watcher.take_if(|watcher| watcher.is_blind());
        let (layout, watcher) = (&scope.layout, self.watcher.as_ref());
        let events = watcher.and_then(|it| it.drain(&layout.root, store.settings.max_events));
        let mut found = Findings::default();
        if events.as_ref().is_some_and(Visits::is_empty) {
            return Ok(found);
        }
        let tracked = Tracked::default();
        let coverage = Coverage::new(scope, &tracked);
        let examiner = Examiner { store, scope, coverage, watcher, started: now(), first: None };
        let is_partial = events.is_some();
        if let Some(events) = events {
            walk(&examiner, &mut self.tree, events, None, &mut found)?;
        }
        if !is_partial || found.needs_rescan {
            walk(&examiner, &mut self.tree, Visits::whole(layout.roots()), None, &mut found)?;
        }
        Ok(found)
    }

    pub fn save(&self, patches: &[u8]) -> io::Result<()> {
        if patches.is_empty() { Ok(()) } else { journal::append(&self.file, patches) }
    }
}
