//! The line between a front end and a working agent: input goes in, events come out.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use trench_model::Content;

use crate::{Approval, Decision, Event, Mode};

/// Reaches an agent while it works. Cheap to clone, and usable from any thread.
#[derive(Clone)]
pub struct Control {
    input: Arc<Mutex<Input>>,
    on_event: Arc<dyn Fn(Event) + Send + Sync>,
}

#[derive(Default)]
struct Input {
    cancel: CancellationToken,
    mode: Mode,
    steers: BTreeMap<u64, Content>,
    questions: HashMap<u64, oneshot::Sender<Decision>>,
    last_id: u64,
}

impl Input {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

impl Control {
    pub(crate) fn new(mode: Mode, on_event: impl Fn(Event) + Send + Sync + 'static) -> Self {
        let input = Input { mode, ..Input::default() };
        Control { input: Arc::new(Mutex::new(input)), on_event: Arc::new(on_event) }
    }

    /// Stops the current prompt and keeps what was done.
    pub fn cancel(&self) {
        self.input.lock().cancel.cancel();
    }

    /// Queues a message for the model's next step, and returns its id.
    pub fn steer(&self, message: impl Into<Content>) -> u64 {
        let mut input = self.input.lock();
        let id = input.next_id();
        input.steers.insert(id, message.into());
        id
    }

    /// Takes a queued message back, unless the model already has it.
    pub fn withdraw(&self, id: u64) -> Option<Content> {
        self.input.lock().steers.remove(&id)
    }

    /// Answers an [`Event::Approval`].
    pub fn answer(&self, id: u64, decision: Decision) {
        if let Some(question) = self.input.lock().questions.remove(&id) {
            // A cancelled call no longer listens.
            let _ = question.send(decision);
        }
    }

    /// The mode in force.
    pub fn mode(&self) -> Mode {
        self.input.lock().mode
    }

    /// Changes the mode, from the next call on.
    pub fn set_mode(&self, mode: Mode) {
        self.input.lock().mode = mode;
        self.emit(Event::Mode { mode });
    }

    pub(crate) fn emit(&self, event: Event) {
        (self.on_event)(event);
    }

    pub(crate) fn notice(&self, text: impl Into<String>) {
        self.emit(Event::Notice { text: text.into() });
    }

    /// Forgets any earlier cancel, as new work begins.
    pub(crate) fn begin(&self) {
        let mut input = self.input.lock();
        input.cancel = CancellationToken::new();
        input.questions.clear();
    }

    pub(crate) fn cancellation(&self) -> CancellationToken {
        self.input.lock().cancel.clone()
    }

    pub(crate) fn take_steers(&self) -> BTreeMap<u64, Content> {
        std::mem::take(&mut self.input.lock().steers)
    }

    /// Puts a question to the person. `None` means that they cancelled instead.
    pub(crate) async fn ask(&self, call_id: &str, approval: Approval) -> Option<Decision> {
        let (sender, answer) = oneshot::channel();
        let id = self.input.lock().next_id();
        self.input.lock().questions.insert(id, sender);
        self.emit(Event::Approval { id, call_id: call_id.to_owned(), approval });
        self.cancellation().run_until_cancelled(answer).await?.ok()
    }
}
