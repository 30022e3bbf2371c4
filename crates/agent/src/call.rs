//! What a running tool may ask of the agent.

use std::path::PathBuf;

use parking_lot::Mutex;
use trench_model::{Model, ToolCall};
use trench_workspace::Seen;

use crate::checkpoints::Checkpoint;
use crate::permissions::Action;
use crate::{Agent, Event, Mode, ToolError};

/// One call in progress.
pub struct Call<'a> {
    pub(crate) agent: &'a Agent,
    id: String,
    checkpoints: Mutex<Vec<Checkpoint>>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(agent: &'a Agent, request: &ToolCall) -> Self {
        let id = match &agent.parent {
            Some(parent) => format!("{}/{}", parent.call_id, request.id),
            None => request.id.clone(),
        };
        Call { agent, id, checkpoints: Mutex::default() }
    }

    /// Names the call in events. A sub-agent's calls are `PARENT/ID`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Gets leave for an action: from the mode, or else from the person. What the call
    /// changes from then on can be undone.
    pub async fn permit(&self, action: Action<'_>) -> Result<(), ToolError> {
        let route = &self.agent.route;
        route.permissions.check(&action, self).await?;
        let checkpoint = route.checkpoints.before(&action, self.mode()).await;
        self.checkpoints.lock().extend(checkpoint);
        Ok(())
    }

    /// Closes the checkpoints that [`Call::permit`] opened, and returns what commands changed.
    pub(crate) fn close_checkpoints(&self) -> Vec<PathBuf> {
        let mut open = self.checkpoints.lock();
        open.drain(..).flat_map(|mut checkpoint| checkpoint.close()).collect()
    }

    /// The mode that this call runs in.
    pub fn mode(&self) -> Mode {
        self.agent.mode()
    }

    /// The model that will read the result.
    pub fn model(&self) -> &Model {
        self.agent.model()
    }

    /// The most bytes of text that a result should have. It follows the model's window.
    pub fn budget(&self) -> usize {
        self.agent.result_budget()
    }

    /// Stays the same for as long as earlier results are still before the model's eyes.
    /// Compaction, a repair or a rewind changes it, and each sub-agent has its own.
    pub fn view(&self) -> u64 {
        self.agent.session.context().view
    }

    /// Uses the record of the files that are before the model's eyes.
    pub(crate) fn seen<T>(&self, with: impl FnOnce(&mut Seen) -> T) -> T {
        let (view, seen) = &mut *self.agent.seen.lock();
        if std::mem::replace(view, self.view()) != self.view() {
            *seen = Seen::default();
        }
        with(seen)
    }

    /// Shows the person the latest lines of a long call.
    pub fn progress(&self, text: &str) {
        let route = &self.agent.route;
        route.control.emit(Event::ToolProgress { id: self.id.clone(), text: route.mask(text) });
    }

    /// Resolves when the person interrupts. A tool that then returns at once keeps its result;
    /// any other is dropped.
    pub async fn cancelled(&self) {
        self.agent.route.control.cancellation().cancelled().await;
    }
}

impl Agent {
    /// The most bytes of text that one result or piece of news should have.
    pub fn result_budget(&self) -> usize {
        (self.window / 2).clamp(1_500, 48_000) as usize
    }
}
