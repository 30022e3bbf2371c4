//! `/new`, `/resume`, `/fork`, `/compact` and `/export`.

use std::collections::VecDeque;
use std::fs::File;

use anyhow::{Context, Result, ensure};
use trench_agent::{History, SessionSummary};

use super::Conversation;
use crate::tui::text::amounts;
use crate::tui::widgets::menu::Item;
use crate::tui::widgets::picker::{Picker, Takes};

/// How much of a resumed session is shown again.
const RECAP_PROMPTS: usize = 3;
const RECAP_EVENTS: usize = 200;

pub fn new(talk: &mut Conversation) -> Result<()> {
    let session = talk.launcher.sessions().create(&talk.launcher.host.project.root);
    talk.enter(session, talk.chosen.clone())?;
    talk.note("This is a new session. /resume goes back to an earlier one.");
    talk.begin()
}

pub async fn resume(talk: &mut Conversation, id: &str) -> Result<()> {
    let sessions = talk.launcher.sessions();
    let mut id = Some(id.to_owned());
    if id.as_deref() == Some("") {
        let item = |session: SessionSummary| {
            let age = amounts::ago(session.modified.elapsed().unwrap_or_default());
            Item::new(session.title, age).giving(session.id)
        };
        let all = sessions.list(Some(&talk.launcher.host.project.root));
        let items: Vec<_> = all.filter(|it| it.id != talk.agent.session().id()).map(item).collect();
        ensure!(!items.is_empty(), "This project has no other sessions.");
        id = talk.console.pick(Picker::new("Resume a session", Takes::Item, items)).await;
    }
    let Some(id) = id else { return Ok(()) };
    talk.open(sessions.open(&id)?).await
}

/// Shows the end of a session that has a past.
pub fn recap(talk: &mut Conversation) -> Result<()> {
    let Some(history) = talk.agent.session().history() else { return Ok(()) };
    let mut events = VecDeque::new();
    history.retell(RECAP_PROMPTS, |event| {
        if events.len() == RECAP_EVENTS {
            events.pop_front();
        }
        events.push_back(event);
    })?;
    let transcript = &mut talk.console.state.transcript;
    events.into_iter().for_each(|event| transcript.show(event));
    transcript.settle();
    talk.note(&format!("Resumed session {}.", talk.agent.session().id()));
    Ok(())
}

pub fn fork(talk: &mut Conversation) -> Result<()> {
    history(talk)?;
    let original = talk.agent.session().id().to_owned();
    talk.enter(talk.launcher.sessions().fork(&original)?, talk.chosen.clone())?;
    talk.note(&format!("This is a copy. `/resume {original}` goes back to the original."));
    Ok(())
}

pub async fn compact(talk: &mut Conversation, focus: &str) {
    let work = talk.agent.compact(Some(focus).filter(|focus| !focus.is_empty()));
    if !talk.console.attend(work, |_| None).await {
        talk.note("Nothing was compacted.");
    }
}

pub fn export(talk: &mut Conversation, name: &str) -> Result<()> {
    let history = history(talk)?;
    let usual = format!("trench-{}.md", talk.agent.session().id());
    let name = if name.is_empty() { &usual } else { name };
    let path = talk.launcher.host.project.resolve(name)?;
    let file = File::create_new(path).with_context(|| format!("Cannot create {name}"))?;
    crate::commands::export::write(&history, file)?;
    talk.note(&format!("Wrote {name}."));
    Ok(())
}

pub fn history(talk: &Conversation) -> Result<History> {
    talk.agent.session().history().context("This session has no prompts yet.")
}
