//! `trench demo`: the real loop and tools on a sample shop. Only the model's replies are recorded.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use tempfile::TempDir;
use tokio::sync::mpsc;
use trench_agent::{Agent, Control, Decision, Event, Session, Settings, Status};
use trench_model::{Delta, Error, Model, OnDelta, Provider, Replay, Reply, Request};

use crate::front::json;
use crate::front::lines::{Lines, Voice};
use crate::front::signals::Signals;
use crate::host::variable;

const SHOP: [(&str, &str); 3] = [
    ("README.md", include_str!("shop/README.md")),
    ("shipping.sh", include_str!("shop/shipping.sh")),
    ("test.sh", include_str!("shop/test.sh")),
];
pub const PROMPT: &str =
    "A customer paid for shipping on an order of exactly $50.00. Find out why, and fix it.";
pub const OPENING: &str = "This is a replay: the model's replies are recorded, and need no key. \
    The loop and the tools are real, and work on a sample shop in a scratch folder.";
pub const CLOSING: &str =
    "That was a replay. `trench models` shows how to get a model of your own.";
const WORD_TIME: Duration = Duration::from_millis(35);

/// An agent in the shop, ready for [`PROMPT`].
pub struct Demo {
    pub agent: Agent,
    pub shop: PathBuf,
    /// Whether the latest call went well.
    passed: Arc<AtomicBool>,
    _scratch: TempDir,
}

impl Demo {
    pub fn new(on_event: impl Fn(Event) + Send + Sync + 'static) -> Result<Self> {
        let scratch = tempfile::tempdir().context("Cannot make a scratch folder")?;
        let settings = open_shop(scratch.path())?;
        let replay = Replay::new(serde_json::from_str(include_str!("replies.json"))?);
        let provider: Arc<dyn Provider> =
            if io::stdout().is_terminal() { Arc::new(Typing(replay)) } else { Arc::new(replay) };
        let (passed, control) = (Arc::<AtomicBool>::default(), Arc::<OnceLock<Control>>::default());
        let (noted, answerer) = (passed.clone(), control.clone());
        let watch = move |event| match (&event, answerer.get()) {
            // Where there is no sandbox, commands need approval. These are our own.
            (Event::Approval { id, .. }, Some(control)) => control.answer(*id, Decision::Once),
            (Event::ToolEnd { is_error, .. }, _) => {
                noted.store(!is_error, Relaxed);
                on_event(event);
            }
            _ => on_event(event),
        };
        let agent = Agent::new(&settings, provider, Session::in_memory(), watch)?;
        control.get_or_init(|| agent.control());
        Ok(Demo { agent, shop: settings.project.root, passed, _scratch: scratch })
    }

    /// The recording claims success whatever happened, so this looks at what did.
    pub fn check(&self, status: Status) -> Result<Status> {
        ensure!(
            status != Status::Done || self.passed.load(Relaxed),
            "The shop's tests did not pass here. `trench doctor` may say why."
        );
        Ok(status)
    }
}

/// Plays the demo line by line.
pub async fn run(is_json: bool) -> Result<Status> {
    let mut signals = Signals::listen()?;
    let (sender, mut events) = mpsc::unbounded_channel();
    let mut demo = Demo::new(move |event| drop(sender.send(event)))?;

    let mut lines = if is_json { Lines::progress() } else { Lines::conversation() };
    lines.line(Voice::Aside, OPENING)?;
    lines.line(Voice::Person, &format!("\n> {PROMPT}\n"))?;
    let control = demo.agent.control();
    let mut show =
        |event: Event| if is_json { json::print(&event) } else { show_in_full(&mut lines, &event) };
    let status = {
        let mut work = pin!(signals.during(&control, demo.agent.prompt(PROMPT)));
        loop {
            tokio::select! {
                Some(event) = events.recv() => show(event)?,
                outcome = &mut work => break outcome.status,
            }
        }
    };
    while let Ok(event) = events.try_recv() {
        show(event)?;
    }
    if demo.check(status)? == Status::Done {
        lines.line(Voice::Aside, CLOSING)?;
    }
    Ok(status)
}

/// Writes the shop. It gets a home of its own, so no config applies and nothing is left behind.
fn open_shop(scratch: &Path) -> io::Result<Settings> {
    let scratch = scratch.canonicalize()?;
    let (shop, home) = (scratch.join("shop"), scratch.join("home"));
    fs::create_dir(&shop)?;
    fs::create_dir(&home)?;
    for (name, content) in SHOP {
        fs::write(shop.join(name), content)?;
    }
    let mut settings = Settings::new(&shop, &home)?;
    // Temporary space may itself lie in somebody's repository.
    (settings.project.root, settings.project.git) = (shop, None);
    let path = variable("PATH").unwrap_or_default() + ":/usr/bin:/bin";
    settings.env =
        vec![("PATH".into(), path.trim_start_matches(':').into()), ("HOME".into(), home.into())];
    settings.attended = true;
    Ok(settings)
}

/// What the tools found is the point of a demo, so it is shown whole.
fn show_in_full(lines: &mut Lines, event: &Event) -> io::Result<()> {
    match event {
        Event::ToolEnd { is_error, text, diff: None, .. } => {
            let voice = if *is_error { Voice::Trouble } else { Voice::Aside };
            text.lines().try_for_each(|line| lines.line(voice, &format!("  {line}")))?;
        }
        Event::ToolEnd { .. } => lines.show(event)?,
        Event::Result(outcome) if outcome.status == Status::Done => {}
        _ => return lines.show(event),
    }
    lines.line(Voice::Aside, "")
}

/// Slows a replay down to the pace of a model, for a person who watches.
struct Typing(Replay);

#[async_trait]
impl Provider for Typing {
    fn model(&self) -> &Model {
        self.0.model()
    }

    async fn reply(&self, request: Request<'_>, on_delta: OnDelta<'_>) -> Result<Reply, Error> {
        let reply = self.0.reply(request, &mut drop).await?;
        for word in reply.text().split_inclusive(' ') {
            tokio::time::sleep(WORD_TIME).await;
            on_delta(Delta::Text(word.into()));
        }
        Ok(reply)
    }
}
