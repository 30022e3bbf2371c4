//! `/diff`, `/undo`, `/redo` and `/rewind`.

use anyhow::{Result, ensure};
use trench_workspace::undo::UndoError;

use super::Conversation;
use crate::tui::text::Line;
use crate::tui::text::style::{BOLD, DIM};
use crate::tui::widgets::diff;
use crate::tui::widgets::menu::Item;
use crate::tui::widgets::picker::{Picker, Takes};

const BOTH: &str = "Files and conversation";
const CONVERSATION: &str = "Conversation only";
const FILES: &str = "Files only";

pub async fn diff(talk: &mut Conversation) -> Result<()> {
    let changes = match talk.console.attend(talk.agent.diff(), |_| None).await {
        Err(nothing @ UndoError::NothingToShow) => {
            talk.note(&nothing.to_string());
            return Ok(());
        }
        changes => changes?,
    };
    for file in &changes.files {
        let mut lines =
            vec![Line::new(BOLD, file.path.to_string_lossy()).then(&diff::tally(&file.hunks))];
        // What the rest of the header says, the heading and the hunks say too.
        let is_news =
            |line: &&str| !["diff ", "--- ", "+++ "].iter().any(|it| line.starts_with(it));
        lines.extend(
            file.header.lines().filter(is_news).map(|line| Line::spaces(2).with(DIM, line)),
        );
        lines.extend(diff::render(&file.hunks, usize::MAX, talk.width()));
        talk.print(lines);
    }
    changes.notes.iter().for_each(|note| talk.note(note));
    Ok(())
}

pub async fn undo(talk: &mut Conversation, rest: &str) -> Result<()> {
    let report = talk.console.attend(talk.agent.undo(rest.parse()?), |_| None).await?;
    talk.note(&report.to_string());
    Ok(())
}

pub async fn redo(talk: &mut Conversation, rest: &str) -> Result<()> {
    let report = talk.console.attend(talk.agent.redo(rest.parse()?), |_| None).await?;
    talk.note(&report.to_string());
    Ok(())
}

pub async fn rewind(talk: &mut Conversation) -> Result<()> {
    let prompts = talk.agent.rewind_points()?;
    ensure!(!prompts.is_empty(), "This session has no prompts to go back to.");
    let item = |(index, point): (usize, &trench_agent::RewindPoint)| {
        Item::new(&point.text, format!("prompt {}", index + 1)).giving(index.to_string())
    };
    let items = prompts.iter().enumerate().rev().map(item).collect();
    let picked = talk.console.pick(Picker::new("Go back to before…", Takes::Item, items)).await;
    let Some(point) = picked.and_then(|index| prompts.get(index.parse::<usize>().ok()?)) else {
        return Ok(());
    };
    let items = [BOTH, CONVERSATION, FILES].map(|what| Item::new(what, "")).into();
    let Some(what) = talk.console.pick(Picker::new("What goes back?", Takes::Item, items)).await
    else {
        return Ok(());
    };
    if what != CONVERSATION {
        let reports = talk
            .console
            .attend(talk.agent.rewind_files(point, Default::default()), |_| None)
            .await?;
        reports.iter().for_each(|report| talk.note(&report.to_string()));
        if reports.is_empty() {
            talk.note("No changes to files since then are on record.");
        }
    }
    if what != FILES {
        talk.agent.rewind_conversation(point)?;
        talk.console.state.offers_plan = false;
        talk.console.state.prompt.put_back(&point.text);
        talk.note("The model has forgotten that prompt and all after it. Here it is, to edit.");
    }
    Ok(())
}
