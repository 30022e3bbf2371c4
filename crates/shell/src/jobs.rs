//! Commands that go on in the background.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use parking_lot::Mutex;

use crate::running::{KILL_WAIT, Running};

/// The most jobs that are started in the background at once.
pub(crate) const MAX_RUNNING: usize = 32;
/// How many jobs that have ended can still be read.
const MAX_ENDED: usize = 16;

/// How a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobState {
    /// Some process of it is running.
    Running,
    /// All its processes have ended. Those that outlived their command leave no exit code.
    Ended(Option<i32>),
    /// It was told to stop.
    Stopped,
}

/// A background command, or the processes that outlived a foreground one.
pub struct Job {
    /// Its number, from 1.
    pub id: u32,
    /// The command that started it.
    pub command: String,
    running: Running,
    is_survivor: bool,
    is_stopped: AtomicBool,
    /// Whether its end has been made known.
    is_reported: AtomicBool,
}

impl Job {
    /// How it stands now.
    pub fn state(&self) -> JobState {
        let process = &self.running.process;
        if self.is_stopped.load(Ordering::Relaxed) {
            JobState::Stopped
        } else if now(process.ended()).is_some() {
            let exit = now(process.wait()).filter(|_| !self.is_survivor);
            JobState::Ended(exit.map(|exit| exit.code))
        } else {
            JobState::Running
        }
    }

    /// The shaped output since the last read, and how the job stands. An end that this shows is
    /// not among [`Jobs::newly_ended`].
    pub fn read(&self) -> (String, JobState) {
        let state = self.state();
        let has_ended = state != JobState::Running;
        self.is_reported.store(has_ended, Ordering::Relaxed);
        (self.running.capture().take(has_ended), state)
    }

    /// Whether it has output that no read has shown.
    pub fn has_unread(&self) -> bool {
        self.running.capture().has_unread()
    }

    /// The last few lines, for a person who watches.
    pub fn tail(&self) -> String {
        self.running.capture().tail()
    }

    /// Waits until it has ended.
    pub async fn ended(&self) {
        self.running.process.ended().await;
    }

    /// Waits until it has new output or has ended.
    pub async fn has_news(&self) {
        tokio::select! {
            () = self.running.has_news() => {}
            () = self.ended() => {}
        }
    }

    /// Ends its whole tree.
    pub async fn stop(&self) {
        if self.state() == JobState::Running {
            self.running.kill(KILL_WAIT).await;
            self.is_stopped.store(true, Ordering::Relaxed);
        }
    }
}

/// What `future` gives without waiting, even in a task that has used up its turn.
pub(crate) fn now<T>(future: impl Future<Output = T>) -> Option<T> {
    tokio::task::unconstrained(future).now_or_never()
}

/// A session's jobs. Dropping it ends them.
#[derive(Default)]
pub struct Jobs(Mutex<Vec<Arc<Job>>>);

impl Jobs {
    pub(crate) fn add(&self, command: String, running: Running, is_survivor: bool) -> u32 {
        running.move_to_background();
        let mut jobs = self.0.lock();
        let id = jobs.last().map_or(1, |job| job.id + 1);
        let is_done = |job: &Arc<Job>| job.is_reported.load(Ordering::Relaxed);
        let mut excess = jobs.iter().filter(|job| is_done(job)).count().saturating_sub(MAX_ENDED);
        jobs.retain(|job| {
            let goes = excess > 0 && is_done(job);
            excess -= usize::from(goes);
            !goes
        });
        let (is_stopped, is_reported) = Default::default();
        jobs.push(Arc::new(Job { id, command, running, is_survivor, is_stopped, is_reported }));
        id
    }

    /// The job with this number.
    pub fn get(&self, id: u32) -> Option<Arc<Job>> {
        self.0.lock().iter().find(|job| job.id == id).cloned()
    }

    /// The running jobs and the latest ones that ended, oldest first.
    pub fn all(&self) -> Vec<Arc<Job>> {
        self.0.lock().clone()
    }

    /// How many are running.
    pub fn running(&self) -> usize {
        self.0.lock().iter().filter(|job| job.state() == JobState::Running).count()
    }

    /// The jobs whose end has not been made known. Each is returned once.
    pub fn newly_ended(&self) -> Vec<Arc<Job>> {
        let is_new = |job: &&Arc<Job>| {
            job.state() != JobState::Running && !job.is_reported.swap(true, Ordering::Relaxed)
        };
        self.0.lock().iter().filter(is_new).cloned().collect()
    }
}
