//! Takes back, puts back and shows what prompts changed.

mod apply;
mod chain;
mod diff;
mod news;
mod plan;
mod report;
mod repository;
mod restoration;

use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, Instant};

pub use self::diff::{FileDiff, PromptDiff};
pub use self::report::{Action, ChangeKind, ChangedFile, Report};
pub(super) use self::report::{changed_files, shown};
pub(super) use self::restoration::is_void;
use self::restoration::restore;
use super::Settings;
use super::record::recover;
use super::store::prompt::{Header, Prompt};
use super::store::run::{Found, runs_in};
use super::store::{Lock, Store, private_file};
use crate::Project;

/// How long a killed agent's processes may take to go.
const DYING: Duration = Duration::from_millis(500);

/// Why nothing was undone, redone or shown.
#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    /// No prompt's changes are left to show.
    #[error("No changes by Trench are on record.")]
    NothingToShow,
    /// No prompt's changes are left to take back.
    #[error("Nothing to undo: no changes by Trench are on record.")]
    NothingToUndo,
    /// No undo is left to take back.
    #[error("Nothing to redo.")]
    NothingToRedo,
    /// An agent is still working on the prompt.
    #[error("Trench is still working on {0}. Let it finish, or stop it, then try again.")]
    Working(String),
    /// The prompt's record made room for newer ones.
    #[error("The changes of {0} can no longer be undone: their record was dropped to make room.")]
    Pruned(String),
    /// A word that is no option followed the command.
    #[error("Only --force and --jobs can follow this command, not `{0}`.")]
    Usage(String),
    /// The store could not be read or written.
    #[error("The undo store cannot be used: {0}.")]
    Store(#[from] io::Error),
}

/// How far an undo or redo goes.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Overwrite what the person has changed since.
    pub force: bool,
    /// Include changes made while only a job ran.
    pub jobs: bool,
    /// Only this session's prompts, rather than the whole project's.
    pub session: Option<String>,
}

/// Reads what a person types after `/undo` or `/redo`.
impl FromStr for Options {
    type Err = UndoError;

    fn from_str(words: &str) -> Result<Options, UndoError> {
        let mut options = Options::default();
        for word in words.split_whitespace() {
            match word.trim_start_matches("--") {
                "force" => options.force = true,
                "jobs" => options.jobs = true,
                _ => return Err(UndoError::Usage(word.to_owned())),
            }
        }
        Ok(options)
    }
}

/// A recorded prompt, as [`Recorder::begin_prompt`](super::Recorder::begin_prompt) was told of it.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    /// Its session.
    pub session: &'a str,
    /// What that session calls it.
    pub id: &'a str,
    /// When it began, since 1970.
    pub started: Duration,
}

impl Header {
    fn origin(&self) -> Origin<'_> {
        Origin { session: &self.session, id: &self.id, started: Duration::from_nanos(self.started) }
    }
}

/// The recorded prompts of a project. Each call reads the store afresh.
#[derive(Clone)]
pub struct History {
    project: Project,
    state_dir: PathBuf,
    settings: Settings,
}

/// Where a prompt stands, which is all that choosing one needs.
struct Standing {
    header: Header,
    /// When its changes were last made, by the agent or by a redo.
    made: u64,
    /// The latest undo or redo, and when it was.
    last: Option<(Action, u64)>,
    is_unfinished: bool,
    /// Whether the options ask for something that the latest undo or redo left.
    has_more: bool,
}

impl Standing {
    fn of(Prompt { header, restorations, .. }: Prompt, options: &Options) -> Standing {
        let redone = restorations.iter().rfind(|it| it.action == Action::Redo);
        let outcome = restorations.last().map(|last| last.outcome.as_ref());
        Standing {
            made: redone.map_or(header.started, |redo| redo.at),
            header,
            last: restorations.last().map(|last| (last.action, last.at)),
            is_unfinished: matches!(outcome, Some(None)),
            has_more: outcome.flatten().is_some_and(|it| {
                (options.force && it.left_for_force) || (options.jobs && it.left_for_jobs)
            }),
        }
    }

    fn is_undone(&self) -> bool {
        matches!(self.last, Some((Action::Undo, _)))
    }

    fn time(&self) -> u64 {
        self.last.map_or(self.made, |(_, at)| at)
    }
}

/// The store, with this process alone undoing in it.
struct Turn {
    store: Store,
    standings: Vec<Standing>,
    _locks: [Lock; 2],
}

impl History {
    /// See [`Recorder::new`](super::Recorder::new).
    pub fn new(project: Project, state_dir: PathBuf, settings: Settings) -> History {
        History { project, state_dir, settings }
    }

    /// Takes back the latest prompt that is not yet undone.
    pub fn undo(&self, options: &Options) -> Result<Report, UndoError> {
        self.step(Action::Undo, options)?.ok_or(UndoError::NothingToUndo)
    }

    /// Takes back the latest undo.
    pub fn redo(&self, options: &Options) -> Result<Report, UndoError> {
        self.step(Action::Redo, options)?.ok_or(UndoError::NothingToRedo)
    }

    /// Undoes the `chosen` prompts of any session, the latest first, and tells the session in
    /// `options` too. Nothing is done if one of them is pruned.
    pub fn undo_all(
        &self,
        chosen: &dyn Fn(Origin) -> bool,
        options: &Options,
    ) -> Result<Vec<Report>, UndoError> {
        let Some(turn) = self.take_turn(options, None)? else { return Ok(Vec::new()) };
        if let Some(unfinished) = turn.unfinished() {
            let finished = self.run(&turn, unfinished, Action::Undo, options)?;
            drop(turn);
            return Ok([vec![finished], self.undo_all(chosen, options)?].concat());
        }
        let is_due =
            |it: &&Standing| chosen(it.header.origin()) && (!it.is_undone() || it.has_more);
        let mut due: Vec<_> = turn.standings.iter().filter(is_due).collect();
        due.sort_by_key(|standing| std::cmp::Reverse(standing.made));
        due.iter().try_for_each(|standing| turn.read(standing).map(drop))?;
        due.into_iter().map(|standing| self.run(&turn, standing, Action::Undo, options)).collect()
    }

    /// What [`History::undo`] would take back.
    pub fn diff(&self, options: &Options) -> Result<PromptDiff, UndoError> {
        let turn = self.take_turn(options, options.session.as_deref())?;
        let turn = turn.ok_or(UndoError::NothingToShow)?;
        let prompt = turn.read(turn.latest(false).ok_or(UndoError::NothingToShow)?)?;
        Ok(diff::diff(&turn.store, &prompt, options.jobs)?)
    }

    fn step(&self, action: Action, options: &Options) -> Result<Option<Report>, UndoError> {
        let Some(turn) = self.take_turn(options, options.session.as_deref())? else {
            return Ok(None);
        };
        let newest = turn.standings.iter().max_by_key(|standing| standing.time());
        let is_repeat =
            |it: &&Standing| it.has_more && it.last.is_some_and(|(last, _)| last == action);
        let chosen =
            turn.unfinished().or(newest.filter(is_repeat)).or(turn.latest(action == Action::Redo));
        chosen.map(|standing| self.run(&turn, standing, action, options)).transpose()
    }

    fn run(
        &self,
        turn: &Turn,
        standing: &Standing,
        action: Action,
        options: &Options,
    ) -> Result<Report, UndoError> {
        let header = &standing.header;
        let action = standing.last.filter(|_| standing.is_unfinished).map_or(action, |it| it.0);
        if is_working(&turn.store.folder, header)? {
            return Err(UndoError::Working(report::quoted(&header.text)));
        }
        let report = restore(&turn.store, &turn.read(standing)?, action, options)?;
        let asker = options.session.iter().filter(|session| **session != header.session);
        asker.chain([&header.session]).try_for_each(|session| self.tell(session, &report))?;
        Ok(report)
    }

    /// The standings are those of `session`'s prompts, or else of all.
    fn take_turn(&self, options: &Options, session: Option<&str>) -> io::Result<Option<Turn>> {
        let Some(root) = self.find_root()? else { return Ok(None) };
        let store = Store::open(&self.state_dir, &root, self.settings.clone())?;
        let alone = Lock::exclusive(private_file().open(store.folder.join("restore.lock"))?)?;
        let waited = Instant::now();
        let is_busy = |run: &Found| !run.is_dead() && run.status.working;
        while store.runs()?.iter().any(is_busy) && waited.elapsed() < DYING {
            std::thread::sleep(DYING / 25);
        }
        recover(&store)?;
        let _locks = [alone, store.using()?];
        let mut standings = standings(&store.folder, options)?;
        standings.retain(|it| session.is_none_or(|session| session == it.header.session));
        Ok(Some(Turn { store, standings, _locks }))
    }

    /// The root that the latest prompt here was recorded under. A command can change which folder
    /// is the project, by `rm -rf .git` or `git init`, and undoing that must still work.
    fn find_root(&self) -> io::Result<Option<PathBuf>> {
        let Project { cwd, root, git, .. } = &self.project;
        let mut latest = None;
        for folder in cwd.ancestors() {
            let store = Store::folder_for(&self.state_dir, folder);
            let logged =
                Prompt::paths(&store)?.last().map(|path| Prompt::read(path)).transpose()?;
            let running = runs_in(&store)?.into_iter().filter_map(|run| run.status.prompt);
            for header in logged.flatten().map(|prompt| prompt.header).into_iter().chain(running) {
                let lost_its_git = git.is_none() && header.was_repository;
                if folder == root || header.cwd == *cwd || lost_its_git {
                    latest = latest.max(Some((header.started, folder.to_owned())));
                }
            }
        }
        Ok(latest.map(|(_, root)| root))
    }
}

impl Turn {
    fn unfinished(&self) -> Option<&Standing> {
        self.standings.iter().find(|standing| standing.is_unfinished)
    }

    fn latest(&self, is_undone: bool) -> Option<&Standing> {
        self.standings.iter().filter(|it| it.is_undone() == is_undone).max_by_key(|it| it.time())
    }

    fn read(&self, standing: &Standing) -> Result<Prompt, UndoError> {
        let prompt = Prompt::read(&self.store.log_path(&standing.header))?;
        let pruned = || UndoError::Pruned(report::quoted(&standing.header.text));
        prompt.filter(|prompt| !prompt.pruned).ok_or_else(pruned)
    }
}

/// Those of the prompts in the store at `folder`, oldest first.
fn standings(folder: &Path, options: &Options) -> io::Result<Vec<Standing>> {
    let paths = Prompt::paths(folder)?;
    let prompts = paths.iter().filter_map(|path| Prompt::read(path).transpose());
    prompts.map(|prompt| Ok(Standing::of(prompt?, options))).collect()
}

fn is_working(store: &Path, header: &Header) -> io::Result<bool> {
    let mut runs = runs_in(store)?.into_iter().filter(|run| !run.is_dead() && run.status.working);
    Ok(runs.any(|run| run.status.prompt.is_some_and(|prompt| prompt.started == header.started)))
}
