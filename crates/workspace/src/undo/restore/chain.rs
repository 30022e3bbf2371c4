//! Follows one thing through a series of changes, to see how far back it can go.

use std::collections::BTreeMap;

/// The states that one file, or one entry of git's index, went through.
#[derive(Clone)]
pub struct Chain<T> {
    /// Before the first change.
    pub first: T,
    /// Before the last run of changes with nobody else's in between.
    pub recent: T,
    /// After the last change.
    pub last: T,
    previous: T,
}

/// What may be done with a thing, given how it is now.
pub enum Verdict<T> {
    /// It can have this state.
    Whole(T),
    /// It can go back as far as a change that somebody else made in between.
    Partly(T),
    /// Somebody else has changed it since.
    Changed,
}

impl<T: Clone + PartialEq> Chain<T> {
    /// Adds a change of `key` to its chain.
    pub fn extend<K: Ord>(chains: &mut BTreeMap<K, Chain<T>>, key: K, before: T, after: T) {
        let Some(chain) = chains.get_mut(&key) else {
            let (first, recent) = (before.clone(), before.clone());
            chains.insert(key, Chain { first, recent, last: after, previous: before });
            return;
        };
        // Recovery after a kill can record the last change a second time.
        let is_repeat = chain.previous == before && chain.last == after;
        if chain.last != before && !is_repeat {
            chain.recent = before.clone();
        }
        (chain.previous, chain.last) = (before, after);
    }

    /// Whether the changes cancel out.
    pub fn is_void(&self) -> bool {
        self.first == self.last && self.recent == self.last
    }

    pub fn verdict(&self, current: &T, force: bool) -> Verdict<T> {
        if *current == self.last && self.recent != self.first && !force {
            Verdict::Partly(self.recent.clone())
        } else if *current == self.last || *current == self.first || force {
            Verdict::Whole(self.first.clone())
        } else {
            Verdict::Changed
        }
    }
}
