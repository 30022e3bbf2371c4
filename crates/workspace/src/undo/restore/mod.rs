//! Takes back, puts back and shows what prompts changed.

mod apply;
mod chain;
mod diff;
mod plan;
mod report;
mod repository;
mod restoration;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use self::diff::{FileDiff, PromptDiff};
pub use self::report::{Action, ChangeKind, ChangedFile, Report};
pub(super) use self::report::{changed_files, shown};
use self::restoration::restore;
use super::Settings;
use super::record::recover;
use super::store::prompt::{Header, Prompt};
use super::store::run::{Found, runs_in};
use super::store::{Lock, Store, private_file, private_folder, short_name};
use crate::Project;

/// How long a killed agent's processes may take to go.
const DYING: Duration = Duration::from_millis(500);
/// How many files of each sort the model is told about by name.
const FILES_IN_NEWS: usize = 30;

/// Why nothing was undone, redone or shown.
#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    /// No prompt's changes are left to take back or show.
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
    /// The latest undo or redo, and when it was.
    last: Option<(Action, u64)>,
    is_unfinished: bool,
    /// Whether the options ask for something that the latest undo or redo left.
    has_more: bool,
}

impl Standing {
    fn is_undone(&self) -> bool {
        matches!(self.last, Some((Action::Undo, _)))
    }

    fn time(&self) -> u64 {
        self.last.map_or(self.header.started, |(_, at)| at)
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

    /// Undoes the prompts whose ids are `chosen`, the latest first. Nothing is done if one is pruned.
    pub fn undo_all(
        &self,
        chosen: &dyn Fn(&str) -> bool,
        options: &Options,
    ) -> Result<Vec<Report>, UndoError> {
        let Some(turn) = self.take_turn(options)? else { return Ok(Vec::new()) };
        let mut reports = Vec::new();
        if let Some(unfinished) = turn.standings.iter().find(|it| it.is_unfinished) {
            reports.push(self.run(&turn, unfinished, Action::Undo, options)?);
            drop(turn);
            return self.undo_all(chosen, options).map(|rest| [reports, rest].concat());
        }
        let is_due = |it: &&Standing| chosen(&it.header.id) && (!it.is_undone() || it.has_more);
        let due: Vec<_> = turn.standings.iter().rev().filter(is_due).collect();
        due.iter().try_for_each(|standing| turn.read(standing).map(drop))?;
        due.into_iter().map(|standing| self.run(&turn, standing, Action::Undo, options)).collect()
    }

    /// What [`History::undo`] would take back.
    pub fn diff(&self, options: &Options) -> Result<PromptDiff, UndoError> {
        let turn = self.take_turn(options)?.ok_or(UndoError::NothingToUndo)?;
        let prompt = turn.read(turn.latest(false).ok_or(UndoError::NothingToUndo)?)?;
        Ok(diff::diff(&turn.store, &prompt, options.jobs)?)
    }

    /// What has been undone or redone of `session`'s prompts, in words for its model, since this
    /// was last called.
    pub fn take_news(&self, session: &str) -> Option<String> {
        let path = self.news_path(session);
        let news = fs::read_to_string(&path).ok()?;
        fs::remove_file(path).ok().map(|()| news.trim_end().to_owned())
    }

    fn news_path(&self, session: &str) -> PathBuf {
        self.state_dir.join("undo/news").join(short_name(session.as_bytes()))
    }

    fn step(&self, action: Action, options: &Options) -> Result<Option<Report>, UndoError> {
        let Some(turn) = self.take_turn(options)? else { return Ok(None) };
        let newest = turn.standings.iter().max_by_key(|standing| standing.time());
        let is_repeat =
            |it: &&Standing| it.has_more && it.last.is_some_and(|(last, _)| last == action);
        let chosen = (turn.standings.iter().find(|it| it.is_unfinished))
            .or(newest.filter(is_repeat))
            .or(turn.latest(action == Action::Redo));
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

        let verb = if action == Action::Undo { "undid" } else { "put back" };
        let lines = report.lines(FILES_IN_NEWS).join("\n");
        let news = format!(
            "The user {verb} your changes for {}:\n{lines}\n",
            report::quoted(&header.text)
        );
        let path = self.news_path(&header.session);
        path.parent().map_or(Ok(()), private_folder)?;
        private_file().append(true).open(path)?.write_all(news.as_bytes())?;
        Ok(report)
    }

    fn take_turn(&self, options: &Options) -> io::Result<Option<Turn>> {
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
        let mut standings = Vec::new();
        for path in Prompt::paths(&store.folder)? {
            let Some(Prompt { header, restorations, .. }) = Prompt::read(&path)? else { continue };
            let outcome = restorations.last().map(|last| last.outcome.as_ref());
            let has_more = outcome.flatten().is_some_and(|it| {
                (options.force && it.left_for_force) || (options.jobs && it.left_for_jobs)
            });
            if options.session.as_ref().is_none_or(|session| *session == header.session) {
                let last = restorations.last().map(|last| (last.action, last.at));
                standings.push(Standing {
                    header,
                    last,
                    is_unfinished: matches!(outcome, Some(None)),
                    has_more,
                });
            }
        }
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
    fn latest(&self, is_undone: bool) -> Option<&Standing> {
        self.standings.iter().filter(|it| it.is_undone() == is_undone).max_by_key(|it| it.time())
    }

    fn read(&self, standing: &Standing) -> Result<Prompt, UndoError> {
        let prompt = Prompt::read(&self.store.log_path(&standing.header))?;
        let pruned = || UndoError::Pruned(report::quoted(&standing.header.text));
        prompt.filter(|prompt| !prompt.pruned).ok_or_else(pruned)
    }
}

fn is_working(store: &Path, header: &Header) -> io::Result<bool> {
    let mut runs = runs_in(store)?.into_iter().filter(|run| !run.is_dead() && run.status.working);
    Ok(runs.any(|run| run.status.prompt.is_some_and(|prompt| prompt.started == header.started)))
}
