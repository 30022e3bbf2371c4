//! The folder of sessions: making, finding, opening and forking them.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::reader::{folder_of, read_header};
use super::record::VERSION;
use super::writer::{Writer, create_private};
use super::{Entry, History, Session};

/// Why a session could not be found, read or written.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum SessionError {
    #[error("No session matches {0:?}. `trench sessions` lists them.")]
    Missing(String),
    #[error("Several sessions start with {0:?}. Give more of the id.")]
    Ambiguous(String),
    #[error("Session {0} is in use by another Trench. Close that one, or add --fork.")]
    Busy(String),
    #[error("{0} has format {1}, which is newer than this Trench reads. Upgrade Trench.")]
    Newer(PathBuf, u32),
    #[error("This session is not saved, so it cannot be rewound.")]
    Unsaved,
    #[error("Cannot read the session {0}: {1}")]
    Read(PathBuf, io::Error),
    #[error("Cannot save the session to {0}: {1}. What it holds is whole; mend that and go on.")]
    Write(PathBuf, io::Error),
}

/// One line of the list of sessions.
#[derive(Clone, Debug)]
pub struct SessionSummary {
    /// What `--resume` takes.
    pub id: String,
    /// The project that it began in.
    pub project: PathBuf,
    /// The start of its first prompt.
    pub title: String,
    /// When it was last written.
    pub modified: SystemTime,
}

/// All of a person's sessions.
#[derive(Clone, Debug)]
pub struct Sessions {
    folder: PathBuf,
}

impl Sessions {
    /// The sessions under Trench's state folder.
    pub fn new(state_dir: &Path) -> Self {
        Sessions { folder: state_dir.join("sessions") }
    }

    /// A new session. Nothing is written before its first prompt.
    pub fn create(&self, project: &Path) -> Session {
        let mut session = Session::in_memory();
        session.project = project.to_string_lossy().into_owned();
        session.writer = Some(Writer::new(self.path(&session.id)));
        session
    }

    /// The sessions of one project, or of all, newest first. Each is read only when it is reached.
    pub fn list(&self, project: Option<&Path>) -> impl Iterator<Item = SessionSummary> {
        let dated = |(id, entry): (String, fs::DirEntry)| {
            Some((entry.metadata().ok()?.modified().ok()?, id))
        };
        let mut logs: Vec<_> = self.logs().filter_map(dated).collect();
        logs.sort_unstable_by(|a, b| b.cmp(a));
        let project = project.map(|project| project.to_string_lossy().into_owned());
        logs.into_iter().filter_map(move |(modified, id)| {
            let header = read_header(&File::open(self.path(&id)).ok()?)?;
            let wanted = project.as_ref().is_none_or(|project| *project == header.project);
            let (project, title) = (header.project.into(), header.title);
            wanted.then_some(SessionSummary { id, project, title, modified })
        })
    }

    /// Opens a session to go on with it. Any unique start of its id will do.
    pub fn open(&self, id: &str) -> Result<Session, SessionError> {
        let id = self.complete(id)?;
        let path = self.path(&id);
        History::open(&path)?;
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::WouldBlock => SessionError::Busy(id.clone()),
            _ => SessionError::Read(path.clone(), error),
        };
        let (writer, torn) = Writer::reopen(path.clone()).map_err(failed)?;
        let mut session = Session { id: id.clone(), writer: Some(writer), ..Session::default() };
        session.load(&path, u64::MAX).map_err(failed)?;
        if torn && session.damage.is_none() {
            let damage = "The session log was damaged: its torn last record was dropped.";
            session.damage = Some(damage.to_owned());
        }
        Ok(session)
    }

    /// Opens a copy of a session, which leaves the original as it is, even while it is in use.
    pub fn fork(&self, id: &str) -> Result<Session, SessionError> {
        let from = self.path(&self.complete(id)?);
        let id = Session::in_memory().id;
        let to = self.path(&id);
        let (old, new) = (folder_of(&from), folder_of(&to));
        let copied = copy(&from, &to).and_then(|()| copy(&old, &new));
        copied.map_err(|error| SessionError::Write(to, error))?;
        let mut session = self.open(&id)?;
        if new.exists() {
            // The model knows saved output and compacted history by their paths.
            let text = format!("The files in {} are now in {}.", old.display(), new.display());
            session.append(Entry::News { key: None, text }, session.bill);
        }
        Ok(session)
    }

    /// A session's whole conversation, for reading only.
    pub fn history(&self, id: &str) -> Result<History, SessionError> {
        History::open(&self.path(&self.complete(id)?))
    }

    fn path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.jsonl"))
    }

    fn logs(&self) -> impl Iterator<Item = (String, fs::DirEntry)> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(|entry| {
            Some((entry.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned(), entry))
        })
    }

    fn complete(&self, start: &str) -> Result<String, SessionError> {
        if !start.contains('/') && self.path(start).is_file() {
            return Ok(start.to_owned());
        }
        let mut ids = self.logs().map(|(id, _)| id).filter(|id| id.starts_with(start));
        match (ids.next(), ids.next()) {
            (Some(id), None) => Ok(id),
            (Some(_), Some(_)) => Err(SessionError::Ambiguous(start.to_owned())),
            (None, _) => Err(SessionError::Missing(start.to_owned())),
        }
    }
}

/// Copies a file, or the files in and below a folder, if there is one.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    match from.symlink_metadata() {
        Ok(found) if found.is_file() => {
            io::copy(&mut File::open(from)?, &mut create_private(to)?).map(drop)
        }
        Ok(found) if found.is_dir() => fs::read_dir(from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name))
        }),
        _ => Ok(()),
    }
}

/// Refuses a log that a later release wrote, before anything is mended in it.
pub(super) fn check_version(path: &Path, file: &File) -> Result<(), SessionError> {
    match read_header(file).map(|header| header.trench_session) {
        Some(version) if version > VERSION => Err(SessionError::Newer(path.to_owned(), version)),
        _ => Ok(()),
    }
}
