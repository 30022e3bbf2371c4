//! A policy worked out into paths. Every back end enforces one of these.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// What may be done below a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    Hidden,
    Read,
    Write,
}

/// Levels for real paths. The deepest entry above a path decides; without one it can be read.
#[derive(Clone, Debug, Default)]
pub struct Layout(BTreeMap<PathBuf, Level>);

impl Layout {
    pub fn set(&mut self, path: impl Into<PathBuf>, level: Level) {
        self.0.insert(path.into(), level);
    }

    /// Makes `path` read-only where it could be written.
    pub fn protect(&mut self, path: &Path) {
        if self.level(path) == Level::Write {
            self.set(path, Level::Read);
        }
    }

    /// Makes `path` readable where it was hidden.
    pub fn reveal(&mut self, path: &Path) {
        if self.level(path) == Level::Hidden {
            self.set(path, Level::Read);
        }
    }

    pub fn level(&self, path: &Path) -> Level {
        path.ancestors().find_map(|above| self.0.get(above)).map_or(Level::Read, |level| *level)
    }

    /// The level that `path` would have without an entry of its own.
    pub fn inherited(&self, path: &Path) -> Level {
        path.parent().map_or(Level::Read, |parent| self.level(parent))
    }

    /// The entries that make a difference, each before those below it.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, Level)> {
        let rules = self.0.iter().map(|(path, level)| (path.as_path(), *level));
        rules.filter(|(path, level)| *level != self.inherited(path))
    }

    /// Writable folders that lead to a protected path. Renaming one would carry that path away
    /// and leave room for a false one, so they must stay in place.
    pub fn anchors(&self) -> Vec<&Path> {
        let protected = self.rules().filter(|(_, level)| *level < Level::Write);
        let mut anchors: Vec<_> =
            protected.flat_map(|(path, _)| path.ancestors().skip(1)).collect();
        anchors.sort();
        anchors.dedup();
        anchors.retain(|path| self.level(path).min(self.inherited(path)) == Level::Write);
        anchors
    }
}
