//! `/trust`.

use anyhow::{Context, Result};

use super::Conversation;
use crate::launcher::Launcher;
use crate::trust::RISK;
use crate::tui::text::Line;
use crate::tui::text::style::{BOLD, PLAIN};
use crate::tui::widgets::menu::Item;
use crate::tui::widgets::picker::{Picker, Takes};

const YES: &str = "Yes";

pub async fn ask(talk: &mut Conversation) -> Result<()> {
    let mut files = talk.launcher.files_that_take_trust();
    files.retain(|file| !file.is_trusted());
    if files.is_empty() {
        talk.note("Nothing in this project waits for trust.");
        return Ok(());
    }
    for file in &files {
        let mut lines = vec![Line::new(BOLD, talk.launcher.host.project.name(&file.path))];
        lines.extend(file.shown().lines().map(|line| Line::spaces(2).with(PLAIN, line)));
        talk.print(lines);
    }
    talk.console.state.transcript.warn(RISK);
    // A second Enter that was pressed blind says no.
    let items = vec![Item::new("No", "go on without it"), Item::new(YES, "until it changes")];
    let answer = talk.console.pick(Picker::new("Trust this?", Takes::Item, items)).await;
    if answer.as_deref() != Some(YES) {
        talk.note("Nothing was trusted.");
        return Ok(());
    }
    files.iter().try_for_each(|file| file.trust()).context("Cannot record the trust")?;
    let Launcher { host, flags, trust_command, .. } = talk.launcher.clone();
    talk.launcher = Launcher { trust_command, ..Launcher::on(host, flags)? };
    // A session's tools are fixed at its first prompt.
    if talk.agent.session().history().is_some() {
        talk.note("Trusted. It applies from the next session on: /new starts one.");
        return Ok(());
    }
    let session = talk.launcher.sessions().create(&talk.launcher.host.project.root);
    talk.open(session).await?;
    talk.note("Trusted, and in use from now on.");
    Ok(())
}
