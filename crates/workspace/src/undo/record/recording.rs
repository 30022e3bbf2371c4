//! A recorder at work: its store, its run, and its picture of the project.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;

use super::coverage::Scope;
use super::picture::Picture;
use super::scan::Findings;
use super::{notice, recover};
use crate::undo::capture::{TICK, capture_path};
use crate::undo::git::as_step;
use crate::undo::restore::is_void;
use crate::undo::state::{Author, Change, State, now};
use crate::undo::store::Store;
use crate::undo::store::prompt::{Header, Prompt, Record, Step};
use crate::undo::store::run::{Run, Status};

type Waiter = Box<dyn FnOnce() + Send>;

pub struct Recording {
    pub store: Arc<Store>,
    scope: Scope,
    run: Run,
    status: Status,
    first: Option<FirstCheckpoint>,
    picture: Option<Picture>,
    /// How many commands are running.
    commands: usize,
    has_jobs: bool,
    /// When the picture was last brought up to date.
    looked: u64,
    notices: Vec<String>,
}

/// The first checkpoint, under way on a thread of its own.
struct FirstCheckpoint {
    thread: Option<JoinHandle<io::Result<(Picture, Findings)>>>,
    /// Who to tell when it is done; `None` once it is.
    waiters: Arc<Mutex<Option<Vec<Waiter>>>>,
    cancelled: Arc<AtomicBool>,
}

impl Recording {
    pub fn start(store: Store, scope: Scope) -> io::Result<Recording> {
        recover(&store)?;
        let status = Status { started: now(), is_broad: scope.is_broad, ..Status::default() };
        let (run, store) = (Run::begin(&store)?, Arc::new(store));
        let (first, picture, notices) = (None, None, Vec::new());
        Ok(Recording {
            store,
            scope,
            run,
            status,
            first,
            picture,
            commands: 0,
            has_jobs: false,
            looked: 0,
            notices,
        })
    }

    pub fn begin_prompt(&mut self, header: Header) -> io::Result<()> {
        (self.status.prompt, self.status.working) = (Some(header), true);
        self.publish()?;
        if self.store.is_nearly_full()? { self.store.prune() } else { Ok(()) }
    }

    pub fn prepare(&mut self, ready: Waiter) -> io::Result<bool> {
        self.start_first()?;
        let waiters = self.first.as_ref().map(|first| first.waiters.lock());
        Ok(waiters.and_then(|mut waiters| waiters.as_mut().map(|it| it.push(ready))).is_none())
    }

    pub fn before_command(&mut self) -> io::Result<()> {
        self.start_first()?;
        if let Some(thread) = self.first.as_mut().and_then(|first| first.thread.take()) {
            let (picture, found) =
                thread.join().map_err(|_| io::Error::other("a scan failed"))??;
            self.notices.extend(notice::left_out(&self.scope.layout.root, &found));
            (self.first, self.picture) = (None, Some(picture));
            outlast(&found.lost);
        }
        if self.store.is_nearly_full()? {
            self.store.prune_if_due()?;
        }
        self.look(self.author(), &[])?;
        self.commands += 1;
        self.publish()
    }

    pub fn after_command(&mut self, has_jobs: bool) -> io::Result<Vec<PathBuf>> {
        let changed = self.look(self.author(), &[])?;
        (self.commands, self.has_jobs) = (self.commands.saturating_sub(1), has_jobs);
        self.publish().map(|()| changed)
    }

    /// An edit needs no picture: the file, and the folders that it lacks, are looked at directly.
    pub fn before_edit(&mut self, path: &Path) -> io::Result<()> {
        self.catch_up()?;
        let _using = self.store.using()?;
        for place in path.ancestors() {
            let before = capture_path(&self.store, place, State::Absent)?;
            if place == path || before == State::Absent {
                self.status.editing.push(Change { path: place.to_owned(), before, after: before });
            }
            if before != State::Absent {
                break;
            }
        }
        self.publish()
    }

    pub fn after_edit(&mut self, path: &Path) -> io::Result<()> {
        let is_this_edit = |change: &mut Change| path.starts_with(&change.path);
        let mut changes: Vec<_> = self.status.editing.extract_if(.., is_this_edit).collect();
        if self.author().is_some() {
            self.look(self.author(), &changes)?;
        }
        let _using = self.store.using()?;
        for change in &mut changes {
            change.after = capture_path(&self.store, &change.path, change.before)?;
        }
        changes.retain(|change| change.before != change.after);
        self.log(Author::Agent, Step { changes, repositories: Vec::new() })?;
        self.publish()?;
        // A command is likely to follow, and the model's next reply gives time to get ready.
        self.start_first()
    }

    pub fn set_jobs(&mut self, has_jobs: bool) -> io::Result<()> {
        if has_jobs != self.has_jobs && self.picture.is_some() {
            self.catch_up()?;
            self.has_jobs = has_jobs;
            self.publish()?;
        }
        Ok(())
    }

    /// Returns the prompt's record, unless it has left nothing to undo.
    pub fn end_prompt(&mut self) -> io::Result<Option<Prompt>> {
        self.catch_up()?;
        let Some(header) = self.status.prompt.clone() else { return Ok(None) };
        let log = self.store.log_path(&header);
        let mut prompt = Prompt::read(&log)?;
        if prompt.take_if(|prompt| is_void(prompt)).is_some() {
            fs::remove_file(log)?;
        }
        self.store.flush_log(&header)?;
        self.store.prune_if_due()?;
        (self.commands, self.status.working) = (0, false);
        self.status.editing.clear();
        self.publish().map(|()| prompt)
    }

    /// Records the changes so far, if anything of the agent's is running.
    pub fn catch_up(&mut self) -> io::Result<()> {
        self.author().map_or(Ok(()), |author| self.look(Some(author), &[]).map(drop))
    }

    /// Passes over the changes so far, if they would otherwise be recorded.
    pub fn overlook(&mut self) -> io::Result<()> {
        self.author().map_or(Ok(()), |_| self.look(None, &[]).map(drop))
    }

    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }

    /// Whose a change made now would be, if not the person's.
    fn author(&self) -> Option<Author> {
        if self.commands > 0 {
            Some(Author::Agent)
        } else {
            self.has_jobs.then_some(Author::Either)
        }
    }

    fn publish(&mut self) -> io::Result<()> {
        self.status.author = self.author();
        self.run.set(&self.status)
    }

    /// Updates the picture, and logs what changed as `author`'s, but for the paths in `except`.
    fn look(&mut self, author: Option<Author>, except: &[Change]) -> io::Result<Vec<PathBuf>> {
        let Some(picture) = &mut self.picture else { return Ok(Vec::new()) };
        let _using = self.store.using()?;
        let Findings { mut changes, lost, unheld, patches, .. } =
            picture.look(&self.store, &self.scope)?;
        let (layout, mut changed) = (&self.scope.layout, Vec::new());
        self.notices.extend(notice::unheld(&layout.root, &unheld));
        if let Some(author) = author {
            changes.retain(|change| except.iter().all(|other| other.path != change.path));
            let step = as_step(&self.store, layout, changes, lost, self.looked)?;
            let files = step.changes.iter().filter(|it| matches!(it.after, State::File(_)));
            let files = files.filter(|it| layout.git_folder(&it.path).is_none());
            changed = files.map(|change| change.path.clone()).collect();
            self.log(author, step)?;
        } else {
            outlast(&lost);
        }
        self.looked = now();
        self.picture.iter().try_for_each(|picture| picture.save(&patches))?;
        Ok(changed)
    }

    fn log(&mut self, author: Author, step: Step) -> io::Result<()> {
        let Some(header) = self.status.prompt.as_ref().filter(|_| !step.is_empty()) else {
            return Ok(());
        };
        if author == Author::Agent {
            self.notices.extend(notice::beyond_undo(&self.scope.layout.root, &step.changes));
        }
        self.store.log(header, &Record::Step(author, step))
    }

    pub fn start_first(&mut self) -> io::Result<()> {
        if self.first.is_some() || self.picture.is_some() {
            return Ok(());
        }
        let waiters = Arc::new(Mutex::new(Some(Vec::new())));
        let cancelled = Arc::new(AtomicBool::new(false));
        let (store, scope, path) = (self.store.clone(), self.scope.clone(), self.run.tree.clone());
        let (tell, stop) = (Tell(waiters.clone()), cancelled.clone());
        let take = move || {
            let _tell = tell;
            Picture::take(&store, &scope, &path, &stop)
        };
        let thread = Some(thread::Builder::new().name("undo-first".into()).spawn(take)?);
        self.first = Some(FirstCheckpoint { thread, waiters, cancelled });
        Ok(())
    }
}

/// If the person has removed objects, lets the files' clock move on, so that an undo of what comes
/// next does not bring them back.
fn outlast(lost: &BTreeSet<PathBuf>) {
    if !lost.is_empty() {
        thread::sleep(Duration::from_nanos(TICK + 1));
    }
}

impl Drop for FirstCheckpoint {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

/// Tells the waiters when it is dropped, so that not even a panic leaves them waiting.
struct Tell(Arc<Mutex<Option<Vec<Waiter>>>>);

impl Drop for Tell {
    fn drop(&mut self) {
        let waiters = self.0.lock().take();
        waiters.into_iter().flatten().for_each(|waiter| waiter());
    }
}
