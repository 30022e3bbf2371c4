//! The first lines, and the first run, when there is no model yet.

use anyhow::{Context, Result};

use super::console::Console;
use super::text::style::{BOLD, CYAN, DIM};
use super::text::{Line, paragraph};
use super::widgets::menu::Item;
use super::widgets::picker::{Picker, Takes};
use crate::choice::Chosen;
use crate::host::Host;
use crate::keys;
use crate::launcher::Launcher;

const DEMO: &str = "Watch the demo";
const LOCAL: &str = "Use a local server";

pub fn greet(console: &mut Console, host: &Host) {
    let cwd = &host.project.cwd;
    let place = cwd.strip_prefix(&host.home).map(|rest| std::path::Path::new("~").join(rest));
    title(console, place.as_deref().unwrap_or(cwd).to_string_lossy().trim_end_matches('/'));
}

pub fn title(console: &mut Console, place: &str) {
    let name = Line::new(BOLD | CYAN, "Trench");
    let facts = format!(" {} · {place}", env!("CARGO_PKG_VERSION"));
    console.state.transcript.print(vec![name.with(DIM, facts)]);
}

/// Says which model was chosen, and where its key came from.
pub fn introduce(console: &mut Console, chosen: &Chosen) {
    let transcript = &mut console.state.transcript;
    for line in paragraph(&Line::default(), DIM, &chosen.to_string(), transcript.width) {
        transcript.append(line);
    }
}

/// Helps the person to a model. `None` means that they left without one.
pub async fn first_run(console: &mut Console, launcher: &Launcher) -> Option<Chosen> {
    let mut has_watched = false;
    while !console.must_leave {
        let local = Item::new(LOCAL, "Ollama, llama.cpp or LM Studio");
        let mut items = vec![Item::new(DEMO, "a replay; needs no key"), local];
        items.extend(providers(launcher));
        let mut title = "No model is set up yet. How shall we start?";
        if has_watched {
            items.rotate_left(1);
            title = "That was a replay. Now a model of your own?";
        }
        let outcome = match console.pick(Picker::new(title, Takes::Item, items)).await?.as_str() {
            DEMO => {
                has_watched = true;
                super::demo::play(console).await.map(|_| None)
            }
            LOCAL => look_again(launcher).await.map(Some),
            provider => take_key(console, launcher, provider).await,
        };
        match outcome {
            Ok(None) => {}
            Ok(chosen) => return chosen,
            Err(error) => console.state.transcript.fail(&format!("{error:#}")),
        }
    }
    None
}

/// The providers that need only a key.
pub fn providers(launcher: &Launcher) -> impl Iterator<Item = Item> {
    launcher.catalog.providers().filter_map(|row| {
        let (model, _) = row.default_model.as_ref().zip(row.key_variables.first())?;
        Some(Item::new(format!("Paste a key for {}", row.name), model).giving(&row.name))
    })
}

/// Asks for a provider's key, stores it, and connects to the provider's usual model.
pub async fn take_key(
    console: &mut Console,
    launcher: &Launcher,
    provider: &str,
) -> Result<Option<Chosen>> {
    let row = launcher.catalog.provider(provider).context("There is no such provider")?;
    let picker = Picker::new(format!("Paste your {provider} API key"), Takes::Secret, Vec::new());
    let Some(key) = console.pick(picker).await else { return Ok(None) };
    keys::save(&launcher.host, row, &key)?;
    console.state.transcript.note("The key is stored, for you alone.");
    let model = row.default_model.as_deref().unwrap_or_default();
    launcher.connect(&format!("{provider}/{model}"), None).map(Some)
}

async fn look_again(launcher: &Launcher) -> Result<Chosen> {
    launcher.choose(&trench_agent::Session::in_memory()).await?.context(
        "No local server answers. Start Ollama, llama.cpp or LM Studio and choose this again, or \
         name any server: trench --model compatible/ID --base-url URL",
    )
}
