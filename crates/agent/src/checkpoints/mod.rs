//! Where the agent meets undo: a checkpoint around everything that may change a file.

mod back;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use trench_shell::Shell;
use trench_workspace::undo::{self, History, Recorder};

use crate::permissions::Action;
use crate::{Control, Extension, Mode, Settings};

/// How many of a command's changed files go into the session's log, for summaries.
const MAX_LOGGED_FILES: usize = 50;
/// By then a prompt's first request has gone out, and no real model has answered.
const WHILE_THINKING: Duration = Duration::from_millis(50);

pub(crate) struct Checkpoints {
    recorder: Mutex<Recorder>,
    history: History,
    session: String,
    shell: Arc<Shell>,
    control: Control,
}

/// Until this is closed or dropped, changes are the agent's.
pub(crate) struct Checkpoint {
    checkpoints: Arc<Checkpoints>,
    /// `None` once closed.
    step: Option<Step>,
}

enum Step {
    Command,
    Edit(PathBuf),
}

impl Checkpoints {
    pub fn new(settings: &Settings, session: &str, shell: Arc<Shell>, control: Control) -> Self {
        let (project, state_dir) = (&settings.project, &settings.state_dir);
        let recorder = Recorder::new(project.clone(), state_dir.clone(), undo::Settings::default());
        let history = History::new(project.clone(), state_dir.clone(), undo::Settings::default());
        Checkpoints { recorder: recorder.into(), history, session: session.into(), shell, control }
    }

    /// `id` is that of the prompt's record in the session.
    pub fn begin_prompt(self: &Arc<Self>, id: u64, text: &str) {
        self.record(|recorder| {
            recorder.set_jobs(self.has_jobs());
            recorder.begin_prompt(&self.session, &id.to_string(), text);
        });
        if self.control.mode() != Mode::Plan {
            let checkpoints = Arc::downgrade(self);
            tokio::spawn(async move {
                tokio::time::sleep(WHILE_THINKING).await;
                checkpoints.upgrade().inspect(|checkpoints| checkpoints.record(Recorder::warm));
            });
        }
    }

    /// Returns the files that the prompt changed, unless a checkpoint failed.
    pub fn end_prompt(&self) -> Option<Vec<PathBuf>> {
        let files = self.record(|recorder| {
            recorder.set_jobs(self.has_jobs());
            recorder.end_prompt()
        });
        Some(files?.into_iter().map(|file| file.path).collect())
    }

    /// Opens a checkpoint for an action that has been permitted, if it may change anything.
    pub async fn before(self: &Arc<Self>, action: &Action<'_>, mode: Mode) -> Option<Checkpoint> {
        match action {
            Action::Write(diff) => Some(self.before_edit(&diff.path)),
            Action::Run { .. } if mode == Mode::Plan => None,
            Action::Run { .. } | Action::Tool { .. } => Some(self.before_command().await),
            _ if mode == Mode::Plan => None,
            // The model may have answered before the time to get ready had come.
            _ => {
                self.record(Recorder::warm);
                None
            }
        }
    }

    fn before_edit(self: &Arc<Self>, path: &Path) -> Checkpoint {
        self.record(|recorder| recorder.before_edit(path));
        Checkpoint { checkpoints: self.clone(), step: Some(Step::Edit(path.to_owned())) }
    }

    /// Opens a checkpoint for anything that may change any file. Only the first has to wait.
    pub async fn before_command(self: &Arc<Self>) -> Checkpoint {
        let (tell, told) = tokio::sync::oneshot::channel();
        if !self.record(|recorder| recorder.prepare(move || _ = tell.send(()))) {
            let _ = told.await;
        }
        self.record(Recorder::before_command);
        Checkpoint { checkpoints: self.clone(), step: Some(Step::Command) }
    }

    fn has_jobs(&self) -> bool {
        self.shell.jobs().running() > 0
    }

    fn record<T>(&self, action: impl FnOnce(&mut Recorder) -> T) -> T {
        let mut recorder = self.recorder.lock();
        let result = action(&mut recorder);
        recorder.take_notices().into_iter().for_each(|notice| self.control.notice(notice));
        result
    }
}

impl Extension for Checkpoints {
    fn news(&self) -> Vec<String> {
        self.history.take_news(&self.session).into_iter().collect()
    }
}

impl Checkpoint {
    /// Returns the first of the files that a command changed.
    pub fn close(&mut self) -> Vec<PathBuf> {
        let checkpoints = &self.checkpoints;
        let mut changed = Vec::new();
        checkpoints.record(|recorder| match self.step.take() {
            Some(Step::Command) => changed = recorder.after_command(checkpoints.has_jobs()),
            Some(Step::Edit(path)) => recorder.after_edit(&path),
            None => {}
        });
        changed.truncate(MAX_LOGGED_FILES);
        changed
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        self.close();
    }
}
