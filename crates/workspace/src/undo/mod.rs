//! Taking back what the agent did to a project, shell commands included.
//!
//! A [`Recorder`] is told when each prompt, command and edit begins and ends. It keeps a picture
//! of the project, and writes down what changed in between and who changed it. A [`History`]
//! reads those records, in this process or a later one, and runs them backwards.
//!
//! | Module | Job |
//! |---|---|
//! | `record` | Notice changes: the picture, the watcher, what is covered, recovery after a kill |
//! | `store` | Keep them: contents, prompt logs, locks, pruning |
//! | `restore` | Decide what may go back, put it back, and say so |
//! | `git` | What is special about `.git`: objects, refs, the index |
//!
//! All of this runs unconfined on a tree that a confined command has shaped. So it never runs
//! git, follows no link, and opens nothing in a way that could wait.

mod capture;
mod git;
mod parallel;
mod record;
mod restore;
mod state;
mod store;
#[cfg(test)]
mod tests;

pub use record::Recorder;
pub use restore::{
    Action, ChangeKind, ChangedFile, FileDiff, History, Options, Origin, PromptDiff, Report,
    UndoError,
};

/// How much is kept, and how changes are noticed.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The most that one project's store holds. All stores together hold twice this.
    pub max_store_bytes: u64,
    /// The largest file that is copied into the store.
    pub max_file_bytes: u64,
    /// The most change events that one step reads; past that it scans the whole project instead.
    /// With zero nothing is watched.
    pub max_events: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Settings { max_store_bytes: 1 << 30, max_file_bytes: 128 << 20, max_events: 1 << 16 }
    }
}
