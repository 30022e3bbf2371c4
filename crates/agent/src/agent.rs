//! The agent as its users see it: one session, and what can be done to it between prompts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use trench_model::{Content, Model, Provider};
use trench_workspace::Seen;
use trench_workspace::secrets::Origin;

use crate::bill::Meter;
use crate::blocks::Part;
use crate::extension::consult;
use crate::route::{INTERRUPTED, Route};
use crate::session::{Entry, Repair};
use crate::sub_agent::Parent;
use crate::work::Halt;
use crate::{
    Bill, Breakdown, Control, Event, Extension, Mode, ModelChoice, Outcome, Output, Session,
    Settings, SetupError, Status, Todo, Tool, setup,
};

/// A model, a conversation and the tools between them.
pub struct Agent {
    pub(crate) provider: Arc<dyn Provider>,
    pub(crate) session: Session,
    pub(crate) route: Route,
    pub(crate) meter: Arc<Meter>,
    /// The context window, as last found out.
    pub(crate) window: u64,
    /// Whether the model acts through code blocks, as last found out.
    pub(crate) uses_blocks: bool,
    /// The files that the current prompt has changed.
    pub(crate) changed: BTreeSet<PathBuf>,
    /// What the model has seen of files, and in which [view](crate::Call::view).
    pub(crate) seen: Mutex<(u64, Seen)>,
    /// The parts of long files that a model which uses blocks was shown for the current prompt.
    pub(crate) parts: Mutex<BTreeMap<PathBuf, Part>>,
    pub(crate) parent: Option<Parent>,
}

impl Agent {
    /// Makes an agent with the built-in tools. `on_event` must not block for long.
    pub fn new(
        settings: &Settings,
        provider: Arc<dyn Provider>,
        mut session: Session,
        on_event: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Self, SetupError> {
        let route = setup::route(settings, &session, Control::new(settings.mode, on_event))?;
        session.take_damage().into_iter().for_each(|damage| route.control.notice(damage));
        Ok(Agent {
            window: provider.model().window,
            uses_blocks: false,
            provider,
            meter: Arc::new(Meter::new(settings.limits, session.bill())),
            session,
            route,
            changed: BTreeSet::new(),
            seen: Mutex::default(),
            parts: Mutex::default(),
            parent: None,
        })
    }

    /// Offers the model another tool. The list is frozen at a session's first prompt.
    pub fn add_tool(&mut self, tool: impl Tool) {
        self.route.tools.add(tool);
    }

    /// Lets an extension take part in the work.
    pub fn add_extension(&mut self, extension: Arc<dyn Extension>) {
        self.route.extensions.push(extension);
    }

    /// Gives sub-agents another model than the agent's own, usually a cheaper one.
    pub fn delegate_to(&mut self, provider: Arc<dyn Provider>) {
        self.add_tool(crate::tools::Delegate(Some(provider)));
    }

    /// The skills and Markdown commands that a prompt can call as `/name arguments`.
    pub fn shortcuts(&self) -> Arc<crate::Shortcuts> {
        Arc::clone(&self.route.shortcuts)
    }

    /// The text of the file at `path` with its secrets masked, for attaching it to a prompt.
    pub fn mask_file(&self, path: &std::path::Path, text: &str) -> String {
        self.route.secrets.mask(text, Origin::File(path)).into_owned()
    }

    /// What some command printed, with its secrets masked, for adding it to a prompt.
    pub fn mask_output(&self, text: &str) -> String {
        self.route.secrets.mask(text, Origin::Command("")).into_owned()
    }

    /// Masks each `(name, key)` from now on: keys that neither the environment nor the project holds.
    pub fn mask_keys(&self, keys: Vec<(String, String)>) {
        self.route.secrets.add_keys(keys);
    }

    /// Works on a prompt to its end. To stop early, use [`Control::cancel`] and keep awaiting.
    pub async fn prompt(&mut self, prompt: impl Into<Content>) -> Outcome {
        let prompt = prompt.into();
        self.route.control.begin();
        self.meter.begin_prompt();
        self.route.control.emit(Event::Prompt {
            text: prompt.text.clone(),
            session: self.session.id().to_owned(),
            model: self.model().name.clone(),
        });

        let ending = self.take_up(prompt).await;
        for extension in &self.route.extensions {
            extension.on_end().await;
        }
        self.flush();
        // The tools know only of their own edits; the checkpoints see what commands did too.
        let edited = std::mem::take(&mut self.changed).into_iter();
        let changed = self.route.checkpoints.end_prompt().unwrap_or_else(|| edited.collect());

        let (status, text) = match ending {
            Ok(answer) => (Status::Done, answer),
            Err(Halt::Failed(why)) => (Status::Failed, why),
            Err(Halt::Limit(why)) => (Status::Limit, why),
            Err(Halt::Interrupted) => (Status::Interrupted, "Interrupted.".to_owned()),
        };
        let outcome = Outcome {
            status,
            text,
            session: self.session.id().to_owned(),
            bill: self.meter.read().prompt,
            changed,
        };
        self.route.control.emit(Event::Result(outcome.clone()));
        outcome
    }

    async fn take_up(&mut self, mut prompt: Content) -> Result<String, Halt> {
        if prompt.text.trim().is_empty() && prompt.images.is_empty() {
            return Err(Halt::Failed("The prompt is empty.".to_owned()));
        }
        let verdicts = self.route.extensions.iter().map(|each| each.on_prompt(&prompt.text));
        let mut added =
            self.unless_cancelled(consult(verdicts.collect())).await?.map_err(Halt::Failed)?;
        self.route.shortcuts.check_spelling(&prompt.text).map_err(Halt::Failed)?;
        let expanded = self.route.shortcuts.expand(&prompt.text).transpose();
        let expanded = expanded.map_err(Halt::Failed)?;
        self.session.entitle(&prompt.text);
        prompt.text = expanded.unwrap_or(prompt.text);
        self.prepare();
        let missing = self.missing_tools().join(", ");
        if !missing.is_empty() {
            self.route.control.notice(format!(
                "This session began without {missing}. /compact or a new session adds them."
            ));
        }
        self.catch_up();
        self.size_up_model().await?;
        if self.uses_blocks {
            added.extend(self.read_ahead(&prompt.text).await.map(str::to_owned));
        }
        let text = prompt.text.clone();
        let id = self.record(Entry::Prompt(prompt));
        self.route.checkpoints.begin_prompt(id, &text);
        added.iter().for_each(|text| self.tell(text));
        self.work().await
    }

    /// Goes on with another model, from any provider.
    pub fn set_provider(&mut self, provider: Arc<dyn Provider>) {
        self.window = provider.model().window;
        self.provider = provider;
    }

    /// Notes in the log how the model was reached, so that a resumed session can do the same.
    pub fn remember_choice(&mut self, choice: ModelChoice) {
        if self.session.choice() != Some(&choice) {
            self.record(Entry::Choice(choice));
        }
    }

    /// The handle for cancelling, steering, answering and changing the mode.
    pub fn control(&self) -> Control {
        self.route.control.clone()
    }

    /// The model in use.
    pub fn model(&self) -> &Model {
        self.provider.model()
    }

    /// The mode in force.
    pub fn mode(&self) -> Mode {
        match &self.parent {
            Some(parent) if parent.read_only => Mode::Plan,
            _ => self.route.control.mode(),
        }
    }

    /// The conversation.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// What the whole session has used, sub-agents and summaries included.
    pub fn bill(&self) -> Bill {
        self.meter.read().session
    }

    /// What fills the context.
    pub fn breakdown(&self) -> Breakdown {
        self.session.context().breakdown(self.window)
    }

    /// The model's to-do list.
    pub fn todo(&self) -> &[Todo] {
        &self.session.context().kept.todo
    }

    /// Readies the log for a new message: it has a frame, and every call in it has a result.
    pub(crate) fn prepare(&mut self) {
        self.close_calls();
        if self.session.context().frame.system.is_empty() {
            self.record(Entry::Frame(self.frame()));
        }
        if self.session.take_need_for_repair() {
            self.record(Entry::Repair(Repair::Reasoning));
        }
    }

    /// The tools that have come since the frame was frozen, and so are not offered to the model.
    pub(crate) fn missing_tools(&self) -> Vec<String> {
        let frozen = &self.session.context().frame.tools;
        let names = self.route.tools.specs().into_iter().map(|tool| tool.name);
        names.filter(|name| frozen.iter().all(|tool| tool.name != *name)).collect()
    }

    /// Answers the calls that were running when an earlier process died. They are never rerun.
    pub(crate) fn close_calls(&mut self) {
        for call in self.session.context().unanswered() {
            self.record_result(&call, String::new(), Output::error(INTERRUPTED));
        }
    }

    pub(crate) fn record(&mut self, entry: Entry) -> u64 {
        self.session.append(entry, self.meter.read().session)
    }

    pub(crate) fn flush(&mut self) {
        if let Err(error) = self.session.flush() {
            self.route.control.notice(error.to_string());
        }
    }
}
