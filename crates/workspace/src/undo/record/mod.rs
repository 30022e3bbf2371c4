//! Notices what changes while the agent works, and whose each change is.

mod coverage;
mod examine;
mod notice;
mod picture;
mod recording;
mod recover;
mod scan;
mod tree;
mod watch;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use self::coverage::Scope;
use self::recording::Recording;
pub(super) use self::recover::recover;
pub(super) use self::tree::Tree;
use super::Settings;
use super::git::Layout;
use super::restore::{ChangedFile, changed_files};
use super::state::now;
use super::store::Store;
use super::store::prompt::{Header, Record};
use crate::Project;

/// How much of a prompt is kept, to remind the person which one is being undone.
const PROMPT_CHARS: usize = 200;

/// Records what one agent changes in a project.
///
/// It touches no disk before the first change, unless it is [warmed](Recorder::warm). No method fails: a checkpoint that does is noted in
/// the prompt's log and among the [notices](Recorder::take_notices), and the next starts afresh.
pub struct Recorder {
    project: Project,
    state_dir: PathBuf,
    settings: Settings,
    prompt: Option<Header>,
    recording: Option<Recording>,
    is_changing: bool,
    notices: Vec<String>,
    /// The notices given during the current prompt.
    told: HashSet<String>,
}

impl Recorder {
    /// `state_dir` is Trench's state folder; the store goes in its `undo` folder.
    pub fn new(project: Project, state_dir: PathBuf, settings: Settings) -> Recorder {
        let (prompt, recording, is_changing, notices, told) = Default::default();
        Recorder { project, state_dir, settings, prompt, recording, is_changing, notices, told }
    }

    /// Changes from now on belong to the prompt that `session` knows as `id`.
    pub fn begin_prompt(&mut self, session: &str, id: &str, text: &str) {
        self.catch_up();
        self.is_changing = false;
        self.told.clear();
        self.prompt = Some(Header {
            started: now(),
            session: session.to_owned(),
            id: id.to_owned(),
            text: text.chars().take(PROMPT_CHARS).collect(),
            cwd: self.project.cwd.clone(),
            layout: Layout::of(&self.project),
            was_repository: self.project.git.is_some(),
        });
    }

    /// Whether the current prompt has set out to change anything.
    pub fn is_changing(&self) -> bool {
        self.is_changing
    }

    /// Starts the first checkpoint early, if git holds most of what it would otherwise copy.
    /// A failure is not told: nothing depends on it yet, and the first change tries again.
    pub fn warm(&mut self) {
        if self.recording.is_none() && self.project.git.is_some() {
            let start = |mut recording: Recording| recording.start_first().map(|()| recording);
            self.recording = self.start().and_then(start).ok();
        }
    }

    /// Starts the first checkpoint if need be, and says whether [`Recorder::before_command`] can
    /// now return without waiting for it. Until then, `ready` will be called when it can.
    pub fn prepare(&mut self, ready: impl FnOnce() + Send + 'static) -> bool {
        self.changing(|recording| recording.prepare(Box::new(ready))).unwrap_or(true)
    }

    /// Call before anything runs that may change any file. Calls may overlap.
    pub fn before_command(&mut self) {
        self.changing(Recording::before_command);
    }

    /// Call when it has ended, with whether any job is still running. Returns what it changed.
    pub fn after_command(&mut self, has_jobs: bool) -> Vec<PathBuf> {
        self.attempt(|recording| recording.after_command(has_jobs)).unwrap_or_default()
    }

    /// Call before writing the file at the real path `path`, wherever it is.
    pub fn before_edit(&mut self, path: &Path) {
        self.changing(|recording| recording.before_edit(path));
    }

    /// Call when it has been written, or has not.
    pub fn after_edit(&mut self, path: &Path) {
        self.attempt(|recording| recording.after_edit(path));
    }

    /// Says whether any job is running. Changes made while only jobs run could be anybody's.
    pub fn set_jobs(&mut self, has_jobs: bool) {
        self.attempt(|recording| recording.set_jobs(has_jobs));
    }

    /// Ends the prompt, and flushes its record to the disk. Returns the files that it changed,
    /// unless a checkpoint failed.
    pub fn end_prompt(&mut self) -> Option<Vec<ChangedFile>> {
        if !std::mem::take(&mut self.is_changing) {
            return Some(Vec::new());
        }
        let Some(prompt) = self.attempt(Recording::end_prompt)? else { return Some(Vec::new()) };
        prompt.failures.is_empty().then(|| changed_files(&prompt))
    }

    /// Runs `restore`, an undo or redo by this process, without taking its writes for a job's.
    pub fn aside<T>(&mut self, restore: impl FnOnce() -> T) -> T {
        self.catch_up();
        let result = restore();
        self.attempt(Recording::overlook);
        result
    }

    /// What the person should be told: what is not covered, and checkpoints that failed.
    pub fn take_notices(&mut self) -> Vec<String> {
        self.notices.extend(self.recording.iter_mut().flat_map(Recording::take_notices));
        self.notices.drain(..).filter(|notice| self.told.insert(notice.clone())).collect()
    }

    fn catch_up(&mut self) {
        self.attempt(Recording::catch_up);
    }

    /// Runs `action` on the recording, which is started and told of the prompt if need be.
    fn changing<T>(&mut self, action: impl FnOnce(&mut Recording) -> io::Result<T>) -> Option<T> {
        let header = self.prompt.clone()?;
        let is_new = !std::mem::replace(&mut self.is_changing, true) || self.recording.is_none();
        if self.recording.is_none() {
            self.recording = self.start().map_err(|error| self.fail(&error)).ok();
        }
        self.attempt(|recording| {
            if is_new {
                recording.begin_prompt(header)?;
            }
            action(recording)
        })
    }

    fn start(&self) -> io::Result<Recording> {
        let Project { root, home, .. } = &self.project;
        let store = Store::open(&self.state_dir, root, self.settings.clone())?;
        let (layout, is_broad) = (Layout::of(&self.project), self.project.holds_home());
        Recording::start(store, Scope { layout, home: home.clone(), is_broad })
    }

    fn attempt<T>(&mut self, action: impl FnOnce(&mut Recording) -> io::Result<T>) -> Option<T> {
        action(self.recording.as_mut()?).map_err(|error| self.fail(&error)).ok()
    }

    fn fail(&mut self, error: &io::Error) {
        if let Some((mut recording, header)) = self.recording.take().zip(self.prompt.as_ref()) {
            self.notices.extend(recording.take_notices());
            // If the log cannot be written either, the notice is all that can be done.
            let _ = recording.store.log(header, &Record::Failed(error.to_string()));
        }
        let folder = self.state_dir.join("undo");
        self.notices.push(format!(
            "The checkpoint failed, so undo may miss what this step changes: {error}. \
             Check that {} has room and can be written.",
            folder.display()
        ));
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.set_jobs(false);
    }
}
