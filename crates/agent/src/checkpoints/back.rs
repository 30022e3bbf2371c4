//! Going back: undo, redo, and rewinding the files or the conversation to an earlier prompt.

use std::time::Duration;

use trench_workspace::undo::{History, Options, Origin, PromptDiff, Report, UndoError};

use crate::{Agent, RewindPoint, SessionError};

/// The longest that a prompt takes from the session's log to the recorder.
const LAG: Duration = Duration::from_secs(2);

impl Agent {
    /// Takes back what this session's latest prompt changed in the project; the next call takes
    /// the prompt before.
    pub async fn undo(&self, options: Options) -> Result<Report, UndoError> {
        self.with_history(options, History::undo).await
    }

    /// Takes back the latest undo of one of this session's prompts.
    pub async fn redo(&self, options: Options) -> Result<Report, UndoError> {
        self.with_history(options, History::redo).await
    }

    /// What [`Agent::undo`] would take back. Secrets in it are not masked.
    pub async fn diff(&self) -> Result<PromptDiff, UndoError> {
        self.with_history(Options::default(), History::diff).await
    }

    /// Takes the files back to just before an earlier prompt, with a report for each prompt since
    /// that changed any. To rewind the conversation too, do that afterwards.
    pub async fn rewind_files(
        &self,
        to: &RewindPoint,
        options: Options,
    ) -> Result<Vec<Report>, UndoError> {
        let (session, first) = (self.session.id().to_owned(), to.id);
        let mut since = self.rewind_points().map_err(std::io::Error::other)?;
        since.retain(|point| point.id >= first);
        // The files also hold the work of prompts that an earlier rewind took off the conversation.
        let is_since = move |prompt: Origin| {
            let is_later = prompt.id.parse().is_ok_and(|id: u64| id >= first);
            (prompt.session == session && is_later) || is_among(&since, prompt)
        };
        self.with_history(options, move |history, options| history.undo_all(&is_since, options))
            .await
    }

    /// Takes the conversation back to just before an earlier prompt. Files stay as they are.
    pub fn rewind_conversation(&mut self, to: &RewindPoint) -> Result<(), SessionError> {
        let choice = self.session.choice().cloned();
        self.session.rewind(to.parent, self.bill())?;
        choice.into_iter().for_each(|choice| self.remember_choice(choice));
        let (history, left) = (&self.route.checkpoints.history, self.rewind_points()?);
        if let Err(error) = history.retell(self.session.id(), &|prompt| is_among(&left, prompt)) {
            self.route.control.notice(format!("The model may not know what was undone: {error}."));
        }
        Ok(())
    }

    /// The prompts of the conversation, in order.
    pub fn rewind_points(&self) -> Result<Vec<RewindPoint>, SessionError> {
        self.session.history().map_or(Ok(Vec::new()), |history| history.prompts())
    }

    /// Works on this session's history, on a thread where that may take its time.
    async fn with_history<T: Send + 'static>(
        &self,
        options: Options,
        action: impl FnOnce(&History, &Options) -> Result<T, UndoError> + Send + 'static,
    ) -> Result<T, UndoError> {
        let own = self.route.checkpoints.clone();
        let options = Options { session: Some(own.session.clone()), ..options };
        let work = move || own.record(|recorder| recorder.aside(|| action(&own.history, &options)));
        tokio::task::spawn_blocking(work).await.map_err(std::io::Error::from)?
    }
}

/// A fork has the prompts of its original, with their ids and times, under another session's name.
fn is_among(points: &[RewindPoint], prompt: Origin) -> bool {
    let place =
        prompt.id.parse().ok().and_then(|id| points.binary_search_by_key(&id, |it| it.id).ok());
    let logged = place.map(|place| Duration::from_millis(points[place].at));
    logged.is_some_and(|logged| (logged..logged + LAG).contains(&prompt.started))
}
