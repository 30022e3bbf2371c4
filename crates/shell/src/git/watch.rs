//! The guard's hold on one command, from its start to the end of its tree.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Guard;
use crate::{Access, Policy};

/// A session's guard, and the policy that it serves.
#[derive(Debug)]
pub struct SharedGuard {
    pub policy: Policy,
    guard: Mutex<Guard>,
}

impl SharedGuard {
    pub fn new(policy: Policy) -> Arc<Self> {
        Arc::new(Self { policy, guard: Mutex::new(Guard::new()) })
    }

    /// The paths for the back end to protect; `hold` says whether it can.
    pub fn pins(&self, hold: bool) -> Vec<PathBuf> {
        let mut guard = self.guard.lock();
        guard.pins_hold = hold;
        guard.pins(&self.policy).to_vec()
    }

    /// Starts watching a command, if anything depends on it.
    pub fn watch(self: &Arc<Self>, cwd: &Path, access: &Access) -> Option<Watch> {
        let mut guard = self.guard.lock();
        if !access.unconfined {
            guard.enter(&self.policy, cwd, &access.paths);
        } else if guard.running > 0 {
            guard.review(&self.policy, false);
            guard.excused += 1;
        } else {
            return None;
        }
        Some(Watch { shared: self.clone(), confined: !access.unconfined })
    }
}

/// Held for as long as a command can change files.
#[derive(Debug)]
pub struct Watch {
    shared: Arc<SharedGuard>,
    /// An unconfined command is watched only so that its changes are not blamed on a job.
    pub confined: bool,
}

impl Watch {
    /// See [`Guard::review`].
    pub fn review(&self, strict: bool) {
        let mut guard = self.shared.guard.lock();
        if !self.confined {
            guard.accept(&self.shared.policy);
        } else if guard.excused == 0 || strict {
            guard.review(&self.shared.policy, strict);
        }
    }

    pub fn take_notes(&self) -> Vec<String> {
        self.shared.guard.lock().take_notes()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut guard = self.shared.guard.lock();
        *(if self.confined { &mut guard.running } else { &mut guard.excused }) -= 1;
    }
}
