//! What the five file tools share: finding a path, walking a tree, and flushing.

mod change;
mod masks;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
pub(crate) use change::SYNTAX_WARNING;
pub(super) use change::{Change, Target};
use parking_lot::Mutex;
use trench_shell::Sandbox;
use trench_workspace::secrets::{Origin, Secrets};
use trench_workspace::{FileError, Project, Stop, Tree, TreeError, flush_file};

use crate::setup::Parts;
use crate::{Action, Call, Extension, ToolError};

/// Work on fewer bytes than this takes less time than handing it to another thread.
const LIGHT_WORK: usize = 128 << 10;
/// How long a listing or a search may take.
const MAX_WALK: Duration = Duration::from_secs(60);
/// How long is spent looking for what a wrong path meant.
const MAX_SUGGESTING: Duration = Duration::from_secs(1);

/// The project's files, as the tools of one session reach them.
pub(super) struct Files {
    project: Project,
    pub secrets: Arc<Secrets>,
    sandbox: Sandbox,
    /// A private folder for drafts.
    spare: PathBuf,
    /// Files written during this prompt.
    unflushed: Mutex<BTreeSet<PathBuf>>,
}

impl Files {
    pub fn new(parts: &mut Parts) -> Arc<Files> {
        let files = Arc::new(Files {
            project: parts.settings.project.clone(),
            secrets: Arc::clone(&parts.secrets),
            sandbox: parts.sandbox.clone(),
            spare: parts.settings.state_dir.clone(),
            unflushed: Mutex::default(),
        });
        parts.extensions.push(files.clone());
        files
    }

    /// The real place that `name` stands for.
    fn resolve(&self, name: &str) -> Result<PathBuf, ToolError> {
        let path = self.project.resolve(name).map_err(|error| about(name, error))?;
        // An edit may be about to remove the only copy of a value that its diff will show.
        if self.secrets.is_secret(&path) {
            self.secrets.refresh(Origin::File(&path));
        }
        Ok(path)
    }

    /// The real place that `name` stands for, once the call has leave to read it.
    pub async fn readable(&self, name: &str, call: &Call<'_>) -> Result<PathBuf, ToolError> {
        let path = self.resolve(name)?;
        call.permit(Action::Read(&path)).await.map_err(|ToolError(refusal)| {
            // Small models write `/src/main.rs` for `src/main.rs`.
            let relative = name.trim_start_matches('/');
            let meant = self.project.resolve(relative).ok().filter(|meant| meant.exists());
            match meant.filter(|meant| meant.starts_with(&self.project.root)) {
                Some(_) => format!("{refusal} Did you mean ./{relative}?"),
                None => refusal,
            }
        })?;
        Ok(path)
    }

    /// Says what is wrong with the file that the model called `name`, and what it may have meant.
    pub async fn explain(
        self: &Arc<Self>,
        name: &str,
        path: &Path,
        error: FileError,
        call: &Call<'_>,
    ) -> ToolError {
        if !matches!(error, FileError::Missing) {
            return about(name, error);
        }
        let (files, path) = (Arc::clone(self), path.to_owned());
        let near = in_background(call, MAX_SUGGESTING, move |stop| {
            let (project, base) = (&files.project, &files.project.root);
            Tree { project, base, glob: None, skip: &files.off_limits(base), stop }.near(&path)
        });
        match near.await.unwrap_or_default().join(", ") {
            near if near.is_empty() => about(name, error),
            near => about(name, format!("{error}. Did you mean {near}?")),
        }
    }

    /// What a walk from `base` leaves out: stores such as `~/.ssh`.
    fn off_limits(&self, base: &Path) -> impl Fn(&Path) -> bool + Sync + use<> {
        let hidden = self.sandbox.policy().hidden_below(base);
        move |path| hidden.iter().any(|store| store == path)
    }

    /// Looks through the tree at `name`.
    pub async fn walk(
        self: &Arc<Self>,
        name: Option<String>,
        glob: Option<String>,
        call: &Call<'_>,
        look: impl FnOnce(Tree) -> Result<String, TreeError> + Send + 'static,
    ) -> Result<String, ToolError> {
        let (name, glob) = match (name.as_deref().unwrap_or("."), glob) {
            // Models put `src/**/*.rs` in either argument.
            (name, None) if let Some(star) = name.find('*') => {
                let folder = name[..star].rfind('/').map_or(0, |slash| slash + 1);
                (&name[..folder], Some(name[folder..].to_owned()))
            }
            given => given,
        };
        let path = self.readable(name, call).await?;
        let (files, base) = (Arc::clone(self), path.clone());
        let walk = in_background(call, MAX_WALK, move |stop| {
            let skip = &files.off_limits(&base);
            let text = look(Tree {
                project: &files.project,
                base: &base,
                glob: glob.as_deref(),
                skip,
                stop,
            })?;
            Ok(if stop() {
                text + "[stopped early, so this is incomplete. Narrow path]"
            } else {
                text
            })
        });
        match walk.await? {
            Ok(text) => Ok(text.trim_end_matches('\n').to_owned()),
            Err(TreeError::File(error)) => Err(self.explain(name, &path, error, call).await),
            Err(error) => Err(error.into()),
        }
    }
}

#[async_trait]
impl Extension for Files {
    async fn on_end(&self) {
        let written = std::mem::take(&mut *self.unflushed.lock());
        // Together, so that they share the disk's round trips. One may be gone by now.
        let flush = |path: PathBuf| tokio::task::spawn_blocking(move || flush_file(&path));
        for some in Vec::from_iter(written).chunks(8) {
            futures_util::future::join_all(some.iter().cloned().map(flush)).await;
        }
    }
}

/// An error about the file that the model called `name`.
pub(super) fn about(name: &str, error: impl Display) -> ToolError {
    ToolError(format!("{name}: {error}"))
}

/// Does long work on another thread, so that the screen and Ctrl-C stay alive.
/// The work is told to stop at an interrupt, or after `limit`.
pub(super) async fn in_background<T: Send + 'static>(
    call: &Call<'_>,
    limit: Duration,
    work: impl FnOnce(Stop) -> T + Send + 'static,
) -> Result<T, ToolError> {
    let (cancel, started) = (call.agent.route.control.cancellation(), Instant::now());
    let stop = move || cancel.is_cancelled() || started.elapsed() > limit;
    Ok(tokio::task::spawn_blocking(move || work(&stop)).await?)
}

/// Does work on `bytes` bytes: here if it is light, or else on another thread.
async fn weighed<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ToolError> {
    Ok(if bytes < LIGHT_WORK { work() } else { tokio::task::spawn_blocking(work).await? })
}
