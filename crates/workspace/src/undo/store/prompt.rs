//! The log of one prompt: what it changed, and each undo and redo of it since.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Lock, Store, if_found, journal, paths_in, private_file};
use crate::undo::git::{Layout, Repository};
use crate::undo::restore::Action;
use crate::undo::state::{Author, Change, Id, raw_path};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Header {
    pub started: u64,
    pub session: String,
    /// What the session calls this prompt.
    pub id: String,
    /// The start of what the person asked.
    pub text: String,
    #[serde(with = "raw_path")]
    pub cwd: PathBuf,
    pub layout: Layout,
    pub was_repository: bool,
}

/// What changed between two looks at the project.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Step {
    pub changes: Vec<Change>,
    /// The repositories that it touched, as it left them.
    pub repositories: Vec<Repository>,
}

impl Step {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.repositories.is_empty()
    }
}

#[derive(Deserialize, Serialize)]
pub enum Record {
    Start(Header),
    Step(Author, Step),
    /// A checkpoint failed for this reason, so changes may be missing.
    Failed(String),
    /// An undo or redo is about to make these changes.
    Restoring(Action, u64, Step),
    /// It has ended.
    Restored(Outcome),
    /// The rest was dropped to make room.
    Pruned,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Outcome {
    /// The places in its list of the changes that were not made.
    pub failed: Vec<usize>,
    pub repositories: Vec<Repository>,
    /// Whether it left something that `force`, or `jobs`, would take.
    pub left_for_force: bool,
    pub left_for_jobs: bool,
}

/// An undo or a redo of a prompt.
pub struct Restoration {
    pub action: Action,
    pub at: u64,
    pub step: Step,
    /// `None` if it was killed half-way.
    pub outcome: Option<Outcome>,
}

/// A prompt's log, read.
pub struct Prompt {
    pub header: Header,
    pub steps: Vec<(Author, Step)>,
    pub failures: Vec<String>,
    pub restorations: Vec<Restoration>,
    pub pruned: bool,
}

impl Prompt {
    /// The logs in the store at `folder`, oldest first.
    pub fn paths(folder: &Path) -> io::Result<Vec<PathBuf>> {
        paths_in(&folder.join("prompts"))
    }

    /// Reads a log, and cuts off a record that a kill has torn.
    pub fn read(path: &Path) -> io::Result<Option<Prompt>> {
        let Some(file) = if_found(private_file().create(false).open(path))? else {
            return Ok(None);
        };
        let log = Lock::exclusive(file)?;
        let mut prompt = None;
        let whole = journal::read(&log.0, |record| match (record, &mut prompt) {
            (Record::Start(header), None) => prompt = Some(Prompt::new(header)),
            (record, Some(prompt)) => prompt.add(record),
            (_, None) => {}
        })?;
        if whole < log.0.metadata()?.len() {
            log.0.set_len(whole)?;
        }
        Ok(prompt)
    }

    fn new(header: Header) -> Prompt {
        Prompt { header, steps: vec![], failures: vec![], restorations: vec![], pruned: false }
    }

    fn add(&mut self, record: Record) {
        match record {
            Record::Start(_) => {}
            Record::Step(author, step) => self.steps.push((author, step)),
            Record::Failed(reason) if self.failures.contains(&reason) => {}
            Record::Failed(reason) => self.failures.push(reason),
            Record::Restoring(action, at, step) => {
                self.restorations.push(Restoration { action, at, step, outcome: None });
            }
            Record::Restored(outcome) => {
                if let Some(Restoration { step, outcome: slot, .. }) = self.restorations.last_mut()
                {
                    let mut places = 0..;
                    let is_made = |place| outcome.failed.binary_search(&place).is_err();
                    step.changes.retain(|_| places.next().is_some_and(is_made));
                    step.repositories.clone_from(&outcome.repositories);
                    *slot = Some(outcome);
                }
            }
            Record::Pruned => self.pruned = true,
        }
    }

    /// Whether any of its steps removed objects from a repository.
    pub fn lost_objects(&self) -> bool {
        self.steps.iter().flat_map(|(_, step)| &step.repositories).any(|it| it.lost_objects)
    }

    /// Every content that an undo or redo of this prompt could need.
    pub fn contents(&self) -> impl Iterator<Item = Id> {
        let steps = self.steps.iter().map(|(_, step)| step);
        let steps = steps.chain(self.restorations.iter().map(|restoration| &restoration.step));
        let states = steps.flat_map(|step| &step.changes).flat_map(|it| [it.before, it.after]);
        states.filter_map(|state| state.content())
    }
}

impl Store {
    pub fn log_path(&self, header: &Header) -> PathBuf {
        self.folder.join(format!("prompts/{:020}", header.started))
    }

    /// Adds to a prompt's log, which its first record creates.
    pub fn log(&self, header: &Header, record: &Record) -> io::Result<()> {
        let log = Lock::exclusive(private_file().append(true).open(self.log_path(header))?)?;
        if log.0.metadata()?.len() == 0 {
            journal::append(&log.0, &journal::frame(&Record::Start(header.clone()))?)?;
        }
        journal::append(&log.0, &journal::frame(record)?)
    }

    /// Waits until a prompt's log, and the contents that it names, are on the disk.
    pub fn flush_log(&self, header: &Header) -> io::Result<()> {
        let Some(log) = if_found(File::open(self.log_path(header)))? else { return Ok(()) };
        self.flush()?;
        log.sync_data()?;
        File::open(self.folder.join("prompts"))?.sync_all()
    }

    /// Shrinks a log to a note that it was pruned, so that undo can say so rather than pass on
    /// to an earlier prompt.
    pub(super) fn prune_log(&self, header: &Header) -> io::Result<()> {
        fs::remove_file(self.log_path(header))?;
        self.log(header, &Record::Pruned)
    }
}
