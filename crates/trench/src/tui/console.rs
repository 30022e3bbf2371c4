//! The event loop: keys, events and signals change the state, and the state is drawn.
//!
//! It is offered as a few things to await ([`Console::read`], [`Console::pick`] and
//! [`Console::attend`]), so that commands are plain code from top to bottom.

use std::future::pending;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinHandle;
use trench_agent::{Agent, Control, Event, Mode};
use trench_workspace::Project;

use super::outside::Editing;
use super::prompt::{History, Prompt};
use super::state::{Intent, Queued, State};
use super::terminal::{Frame, Key, Terminal};
use super::widgets::menu::Item;
use super::widgets::picker::Picker;
use super::widgets::status::Status;
use super::{mentions, view};
use crate::front::signals::Signals;

/// A stream is drawn no more often than this. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(16);
const ACCEPTANCE: &str = "The plan is accepted. Carry it out.";

pub struct Console {
    pub state: State,
    pub terminal: Terminal,
    /// Set once the person, a signal or the loss of the terminal has ended the conversation.
    pub must_leave: bool,
    /// Whether that was a signal.
    pub is_signalled: bool,
    pub rings: bool,
    signals: Signals,
    project: Project,
    control: Option<Control>,
    sender: UnboundedSender<Event>,
    events: UnboundedReceiver<Event>,
    resized: Signal,
    continued: Signal,
    quit: Signal,
    editing: Option<Editing>,
    listing: Option<JoinHandle<Arc<[Item]>>>,
    /// The earliest that a change is drawn.
    next_frame: Instant,
}

impl Console {
    pub fn open(project: &Project, state_dir: &std::path::Path) -> io::Result<Self> {
        let (sender, events) = mpsc::unbounded_channel();
        let prompt = Prompt::new(History::new(state_dir, &project.root));
        let mut console = Console {
            signals: Signals::listen()?,
            resized: signal(SignalKind::window_change())?,
            continued: signal(SignalKind::from_raw(rustix::process::Signal::CONT.as_raw()))?,
            quit: signal(SignalKind::quit())?,
            terminal: Terminal::open()?,
            state: State::new(prompt, project.cwd.clone()),
            project: project.clone(),
            must_leave: false,
            is_signalled: false,
            rings: false,
            control: None,
            sender,
            events,
            editing: None,
            listing: None,
            next_frame: Instant::now(),
        };
        console.measure();
        Ok(console)
    }

    /// What an agent is given to report to.
    pub fn listener(&self) -> impl Fn(Event) + Send + Sync + use<> {
        let sender = self.sender.clone();
        move |event| drop(sender.send(event))
    }

    /// Makes `agent` the one that keys reach and that the status line describes.
    pub fn follow(&mut self, agent: &Agent) {
        self.take_events();
        self.control = Some(agent.control());
        self.state.status = Status::of(agent);
    }

    /// Waits for a line from the person. `None` means that it is time to leave.
    pub async fn read(&mut self) -> Option<String> {
        while !self.must_leave {
            if let Some(queued) = self.state.queue.pop_front() {
                return Some(queued.text);
            }
            match self.next().await {
                Intent::Send(text) => return Some(text),
                Intent::AcceptPlan => {
                    self.control.iter().for_each(|control| control.set_mode(Mode::Auto));
                    return Some(ACCEPTANCE.to_owned());
                }
                Intent::Interrupt => self.must_leave = self.state.prompt.editor.is_empty(),
                _ => {}
            }
        }
        None
    }

    /// Waits for a choice. `None` means that the person made none.
    pub async fn pick(&mut self, picker: Picker) -> Option<String> {
        self.pick_with(picker, pending()).await
    }

    /// Like [`Console::pick`], with `more` items that take a while to find.
    pub async fn pick_with(
        &mut self,
        picker: Picker,
        more: impl Future<Output = Vec<Item>>,
    ) -> Option<String> {
        let (mut more, mut has_all) = (pin!(more), false);
        self.state.picker = Some(picker);
        let picked = loop {
            tokio::select! {
                items = &mut more, if !has_all => {
                    has_all = true;
                    if let Some(picker) = &mut self.state.picker {
                        picker.menu.extend(items);
                    }
                }
                intent = self.next() => match intent {
                    Intent::Picked(value) => break value,
                    _ => break None,
                },
            }
        };
        self.state.picker = None;
        picked
    }

    /// Shows the agent's `work` until it is done, while the person types, steers and answers.
    /// `steer` makes a message of a line, or nothing of one that must wait for the end.
    pub async fn attend<T>(
        &mut self,
        work: impl Future<Output = T>,
        steer: impl Fn(&str) -> Option<trench_model::Content>,
    ) -> T {
        let (mut work, mut is_interrupted) = (pin!(work), false);
        self.state.working = Some(Instant::now());
        // The work starts first, since it forgets any cancel that came before it.
        let mut done = futures_util::FutureExt::now_or_never(&mut work);
        let done = loop {
            if let Some(done) = done.take() {
                break done;
            }
            if self.must_leave || is_interrupted {
                self.control.iter().for_each(Control::cancel);
            }
            tokio::select! {
                result = &mut work => done = Some(result),
                intent = self.next(), if !self.must_leave => match intent {
                    Intent::Send(text) => {
                        let steer = self.control.as_ref().zip(steer(&text));
                        let steer = steer.map(|(control, message)| control.steer(message));
                        self.state.queue.push_back(Queued { text, steer });
                    }
                    Intent::Interrupt => is_interrupted = true,
                    _ => {}
                },
            }
        };
        self.take_events();
        self.state.end_work();
        // What the model has not had becomes the next prompt.
        for id in self.state.queue.iter_mut().filter_map(|queued| queued.steer.take()) {
            self.control.as_ref().and_then(|control| control.withdraw(id));
        }
        if is_interrupted {
            self.take_back_all();
        }
        done
    }

    /// Returns every queued line to the editor.
    pub fn take_back_all(&mut self) {
        while let Some(queued) = self.state.queue.pop_back() {
            self.state.prompt.put_back(&queued.text);
        }
    }

    /// Tells a person who looks elsewhere that they are needed.
    pub fn ring(&self) {
        if self.rings {
            // A terminal that is gone is noticed when it is next read.
            let _ = self.terminal.ring();
        }
    }

    /// Runs until a key asks for something that only the caller can do. It may be given up at any
    /// point and begun again.
    async fn next(&mut self) -> Intent {
        let intent = self.run().await.unwrap_or(Intent::Leave);
        self.must_leave |= matches!(intent, Intent::Leave);
        intent
    }

    async fn run(&mut self) -> io::Result<Intent> {
        loop {
            self.finish_editing().await?;
            let (width, height) = self.measure();
            self.take_events();
            while let Some(key) = self.terminal.key()? {
                self.next_frame = Instant::now();
                if let Some(intent) = self.press(key)? {
                    return Ok(intent);
                }
                if self.editing.is_some() {
                    break;
                }
            }
            if self.editing.is_some() {
                continue;
            }
            if self.listing.is_none() && self.state.prompt.completion.wants_files() {
                let project = self.project.clone();
                self.listing = Some(tokio::task::spawn_blocking(move || mentions::files(&project)));
            }
            let now = Instant::now();
            // A question is drawn in the same breath as the last key is taken, so that no key
            // from before it can answer it.
            let asks = self.state.question_due().is_some_and(|due| due <= now);
            if asks {
                self.state.ask();
                self.ring();
            }
            let wake = if asks || self.next_frame <= now {
                let finished = self.state.transcript.take_finished();
                self.terminal.draw(&finished, view::frame(&self.state, width, height))?;
                self.next_frame = now + FRAME;
                let is_moving = self.state.working.is_some() && self.state.question().is_none();
                is_moving.then(|| now + view::TICK)
            } else {
                Some(self.next_frame)
            };
            let wake = if self.state.prompt.completion.advance() { Some(now) } else { wake };
            if let Some(intent) = self.wait(wake).await? {
                return Ok(intent);
            }
        }
    }

    /// Sleeps until something happens. At rest there is no time to `wake` at, and so no timer.
    async fn wait(&mut self, wake: Option<Instant>) -> io::Result<Option<Intent>> {
        tokio::select! {
            ready = self.terminal.wait() => ready?,
            Some(event) = self.events.recv() => self.state.show(event),
            Some(()) = maybe(wake.map(|wake| tokio::time::sleep_until(wake.into()))) => {}
            Some(files) = maybe(self.listing.as_mut()) => {
                self.listing = None;
                let Prompt { completion, editor, .. } = &mut self.state.prompt;
                completion.set_files(Some(files.unwrap_or_default()), editor);
            }
            _ = self.resized.recv() => self.next_frame = Instant::now(),
            _ = self.continued.recv() => self.terminal.take()?,
            _ = self.quit.recv() => self.is_signalled = true,
            () = self.signals.next() => match self.signals.must_leave {
                true => self.is_signalled = true,
                false => return Ok(Some(Intent::Interrupt)),
            },
        }
        Ok(self.is_signalled.then_some(Intent::Leave))
    }

    /// Acts on a key, and passes on what it cannot do itself.
    fn press(&mut self, key: Key) -> io::Result<Option<Intent>> {
        let key = match key {
            Key::Paste(text) => Key::Paste(mentions::dropped_image(&text).unwrap_or(text)),
            key => key,
        };
        match (self.state.press(&key), &self.control) {
            (Some(Intent::Answer(id, decision)), Some(control)) => control.answer(id, decision),
            (Some(Intent::SetMode(mode)), Some(control)) => {
                control.set_mode(mode);
                self.take_events();
            }
            (Some(Intent::Withdraw), Some(control)) => {
                let is_ours =
                    |it: &Queued| it.steer.is_none_or(|id| control.withdraw(id).is_some());
                if let Some(queued) = self.state.queue.pop_back().filter(is_ours) {
                    self.state.prompt.put_back(&queued.text);
                }
            }
            (Some(Intent::Clear), _) => self.terminal.clear()?,
            (Some(Intent::Suspend), _) => self.terminal.suspend()?,
            (Some(Intent::Edit), _) => {
                self.terminal.release()?;
                match Editing::start(&self.state.prompt.editor.contents()) {
                    Ok(editing) => self.editing = Some(editing),
                    Err(error) => self.edited(Err(error))?,
                }
            }
            (intent, _) => return Ok(intent),
        }
        Ok(None)
    }

    /// While an editor has the terminal, nothing is read or drawn. The agent works on.
    async fn finish_editing(&mut self) -> io::Result<()> {
        let Some(editing) = &mut self.editing else { return Ok(()) };
        let text = editing.finish().await;
        self.editing = None;
        self.edited(text)
    }

    fn edited(&mut self, text: anyhow::Result<String>) -> io::Result<()> {
        match text {
            Ok(text) => self.state.prompt.editor.set(&text),
            Err(error) => self.state.transcript.fail(&format!("{error:#}")),
        }
        self.state.prompt.completion.dismiss();
        self.terminal.take()
    }

    fn measure(&mut self) -> (usize, usize) {
        let (width, height) = self.terminal.size();
        self.state.transcript.width = width;
        (width, height)
    }

    fn take_events(&mut self) {
        while let Ok(event) = self.events.try_recv() {
            self.state.show(event);
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        let _ = self.terminal.draw(&self.state.transcript.take_finished(), Frame::default());
    }
}

/// What a future gives, or at once `None` for no future.
async fn maybe<F: Future>(future: Option<F>) -> Option<F::Output> {
    Some(future?.await)
}
