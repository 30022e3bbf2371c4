//! `/model` and `/mode`.

use anyhow::{Error, Result};
use trench_agent::Mode;
use trench_model::Model;

use super::Conversation;
use crate::commands::models::{price, usable};
use crate::tui::welcome;
use crate::tui::widgets::menu::Item;
use crate::tui::widgets::picker::{Picker, Takes};

pub async fn model(talk: &mut Conversation, name: &str) -> Result<()> {
    let Some(mut name) = (if name.is_empty() { pick_model(talk).await } else { Some(name.into()) })
    else {
        return Ok(());
    };
    if talk.launcher.catalog.provider(&name).is_some_and(|row| row.default_model.is_some()) {
        let Some(chosen) = welcome::take_key(&mut talk.console, &talk.launcher, &name).await?
        else {
            return Ok(());
        };
        name = chosen.choice.model;
    }
    talk.chosen = talk.launcher.switch_model(&mut talk.agent, &name)?;
    talk.note(&format!("Using {}.", talk.chosen));
    Ok(())
}

/// Opens at once with what is known, and adds what local servers offer when they answer.
async fn pick_model(talk: &mut Conversation) -> Option<String> {
    let (launcher, current) = (&talk.launcher, &talk.chosen.choice.model);
    let item = |model: Model| Item::new(&model.name, price(&model));
    let has_key =
        |name: &str| launcher.catalog.provider(name).and_then(|row| launcher.key(row)).is_some();
    let is_on_offer =
        |model: &Model| model.name != *current && model.name.split('/').next().is_some_and(has_key);
    let mut items = vec![Item::new(current, "in use")];
    items.extend(launcher.catalog.models().filter(is_on_offer).map(item));
    let more = async {
        let models = usable(launcher).await.into_iter().map(item);
        models.chain(welcome::providers(launcher)).collect()
    };
    let picker = Picker::new("Choose a model, or type PROVIDER/ID", Takes::ItemOrText, items);
    talk.console.pick_with(picker, more).await
}

pub async fn mode(talk: &mut Conversation, name: &str) -> Result<()> {
    let mut name = Some(name.to_owned());
    if name.as_deref() == Some("") {
        let items = Mode::ALL.map(|mode| Item::new(mode.name(), purpose(mode))).into();
        name = talk.console.pick(Picker::new("Choose a mode", Takes::Item, items)).await;
    }
    if let Some(name) = name {
        let mode: Mode = name.parse().map_err(Error::msg)?;
        talk.agent.control().set_mode(mode);
        talk.note(&format!("In {} mode, the agent {}.", mode.name(), purpose(mode)));
    }
    Ok(())
}

fn purpose(mode: Mode) -> &'static str {
    match mode {
        Mode::Plan => "reads and proposes, and changes nothing",
        Mode::Ask => "asks before each change and command",
        Mode::Auto => "works freely inside the project and the sandbox",
        Mode::Full => "has no sandbox and never asks",
    }
}
