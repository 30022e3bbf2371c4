//! What a running agent is doing, kept where it outlasts a kill.
//!
//! `runs/NAME` holds one [`Status`], and is locked for as long as its agent lives. While a command
//! runs, the file's time is kept current, so that it later tells when the agent died.
//! `runs/NAME.tree` is that agent's picture of the project.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::prompt::Header;
use super::{Lock, Store, if_found, journal, paths_in, private_file};
use crate::undo::capture::time;
use crate::undo::state::{Author, Change, now};

const BEAT: Duration = Duration::from_millis(50);
/// How long after its last beat an agent may still have been alive.
const GRACE: Duration = Duration::from_millis(250);

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Status {
    /// When the run began.
    pub started: u64,
    /// Whether it began in the home folder or above.
    pub is_broad: bool,
    /// The latest prompt.
    pub prompt: Option<Header>,
    /// Whether the agent is still working on it.
    pub working: bool,
    /// Who has made the changes that the picture does not show yet, if not the person.
    pub author: Option<Author>,
    /// What a file tool is about to change, as it is now.
    pub editing: Vec<Change>,
}

/// This process's run.
pub struct Run {
    pub tree: PathBuf,
    pulse: Arc<Pulse>,
    beater: Option<Thread>,
}

struct Pulse {
    file: File,
    beating: AtomicBool,
}

impl Run {
    pub fn begin(store: &Store) -> io::Result<Run> {
        let path = store.folder.join(format!("runs/{:020}-{}", now(), std::process::id()));
        // It gets its name once it is locked, or it could be taken for a dead one.
        let draft = tempfile::NamedTempFile::new_in(&store.folder)?;
        draft.as_file().lock()?;
        let pulse = Arc::new(Pulse { file: draft.persist(&path)?, beating: false.into() });
        Ok(Run { tree: path.with_extension("tree"), pulse, beater: None })
    }

    pub fn set(&mut self, status: &Status) -> io::Result<()> {
        self.pulse.file.write_all_at(&journal::frame(status)?, 0)?;
        let beating = status.author == Some(Author::Agent);
        self.pulse.beating.store(beating, Ordering::Relaxed);
        match &self.beater {
            Some(beater) if beating => beater.unpark(),
            None if beating => self.beater = Some(self.start_beater()?),
            _ => {}
        }
        Ok(())
    }

    fn start_beater(&self) -> io::Result<Thread> {
        let pulse = Arc::downgrade(&self.pulse);
        let beat = move || {
            loop {
                thread::sleep(BEAT);
                let Some(pulse) = pulse.upgrade() else { return };
                if pulse.beating.load(Ordering::Relaxed) {
                    // A missed beat only makes recovery more careful.
                    let _ = pulse.file.set_modified(SystemTime::now());
                } else {
                    drop(pulse);
                    thread::park();
                }
            }
        };
        Ok(thread::Builder::new().name("undo-beat".into()).spawn(beat)?.thread().clone())
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.pulse.file.unlock();
        self.pulse.beating.store(true, Ordering::Relaxed);
        self.beater.iter().for_each(Thread::unpark);
    }
}

/// A run as found in the store.
pub struct Found {
    pub status: Status,
    pub tree: PathBuf,
    /// The agent cannot have made a change later than this, if it is dead.
    pub last_alive: u64,
    path: PathBuf,
    /// Held if the agent is dead, so that only one process cleans up after it.
    claim: Option<Lock>,
}

impl Found {
    pub fn is_dead(&self) -> bool {
        self.claim.is_some()
    }

    /// Removes a dead run. Its picture stays, to spare the next run reading every file again.
    pub fn bury(self, store: &Store) -> io::Result<()> {
        if_found(fs::rename(&self.tree, store.last_tree()))?;
        if_found(fs::remove_file(self.tree.with_extension("draft")))?;
        if_found(fs::remove_file(&self.path)).map(drop)
    }
}

impl Store {
    pub fn last_tree(&self) -> PathBuf {
        self.folder.join("last.tree")
    }

    pub fn runs(&self) -> io::Result<Vec<Found>> {
        runs_in(&self.folder)
    }
}

pub fn runs_in(store: &Path) -> io::Result<Vec<Found>> {
    let mut runs = Vec::new();
    for path in paths_in(&store.join("runs"))?.into_iter().filter(|it| it.extension().is_none()) {
        let Some(file) = if_found(private_file().create(false).open(&path))? else { continue };
        let claim = Lock::if_free(file.try_clone()?)?;
        let mut statuses: Vec<Status> = Vec::new();
        journal::read(&file, |status| statuses.push(status))?;
        let status = statuses.into_iter().next();
        let found = file.metadata()?;
        if found.nlink() > 0 {
            let beat = time(found.mtime() as u32, found.mtime_nsec() as u32);
            let last_alive = beat + GRACE.as_nanos() as u64;
            let (status, tree) = (status.unwrap_or_default(), path.with_extension("tree"));
            runs.push(Found { status, tree, last_alive, path, claim });
        }
    }
    Ok(runs)
}
