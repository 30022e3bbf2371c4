//! `trench demo`: the real loop and tools on a sample shop. Only the model's replies are recorded.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use tokio::sync::mpsc;
use trench_agent::{Agent, Decision, Event, Session, Settings, Status};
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
const PROMPT: &str =
    "A customer paid for shipping on an order of exactly $50.00. Find out why, and fix it.";
const OPENING: &str = "This is a replay: the model's replies are recorded, and need no key. \
    The loop and the tools are real, and work on a sample shop in a scratch folder.";
const CLOSING: &str = "That was a replay. `trench models` shows how to get a model of your own.";
const WORD_TIME: Duration = Duration::from_millis(35);

pub async fn run(is_json: bool) -> Result<Status> {
    let mut signals = Signals::listen()?;
    let scratch = tempfile::tempdir().context("Cannot make a scratch folder")?;
    let replay = Replay::new(serde_json::from_str(include_str!("replies.json"))?);
    let provider: Arc<dyn Provider> =
        if io::stdout().is_terminal() { Arc::new(Typing(replay)) } else { Arc::new(replay) };
    let (sender, mut events) = mpsc::unbounded_channel();
    let on_event = move |event| drop(sender.send(event));
    let mut agent =
        Agent::new(&open_shop(scratch.path())?, provider, Session::in_memory(), on_event)?;

    let mut lines = if is_json { Lines::progress() } else { Lines::conversation() };
    lines.line(Voice::Aside, OPENING)?;
    lines.line(Voice::Person, &format!("\n> {PROMPT}\n"))?;
    let control = agent.control();
    let mut passed = false;
    let mut show = |event: Event| {
        match &event {
            // Where there is no sandbox, commands need approval. These are our own.
            Event::Approval { id, .. } => {
                control.answer(*id, Decision::Once);
                return Ok(());
            }
            Event::ToolEnd { is_error, .. } => passed = !is_error,
            _ => {}
        }
        if is_json { json::print(&event) } else { show_in_full(&mut lines, &event) }
    };
    let mut work = pin!(signals.during(&control, agent.prompt(PROMPT)));
    let status = loop {
        tokio::select! {
            Some(event) = events.recv() => show(event)?,
            outcome = &mut work => break outcome.status,
        }
    };
    while let Ok(event) = events.try_recv() {
        show(event)?;
    }
    if status == Status::Done {
        // The recording claims success whatever happened.
        ensure!(passed, "The shop's tests did not pass here. `trench doctor` may say why.");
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
