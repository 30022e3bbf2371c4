//! `-p`: one task, unattended. The answer alone goes to stdout, and progress to stderr.

use std::io::{self, IsTerminal, Read, Write};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use trench_agent::{Control, Event, Status};
use trench_model::{Content, Model};
use trench_workspace::{Text, is_image};

use super::json;
use super::lines::{Lines, Voice};
use super::signals::Signals;
use crate::args::Misuse;
use crate::choice::NO_MODEL;
use crate::inert::inert;
use crate::launcher::Launcher;

/// Several times what the largest window holds.
const MAX_PIPED_BYTES: u64 = 32 << 20;
const PATIENCE: Duration = Duration::from_millis(300);

pub async fn run(launcher: &Launcher, prompt: String) -> Result<Status> {
    let mut signals = Signals::listen()?;
    let mut progress = Lines::progress();
    let is_json = launcher.flags.json;
    let session = launcher.session()?;
    let chosen = launcher.choose(&session).await?.context(NO_MODEL)?;
    let piped = tokio::select! {
        piped = piped_input(&mut progress) => piped?,
        () = signals.next() => {
            if is_json {
                json::print_unstarted(Status::Interrupted, "Interrupted.".to_owned());
            }
            return Ok(Status::Interrupted);
        }
    };
    let Content { text: piped, images } = as_content(&piped, chosen.provider.model())?;
    if prompt.trim().is_empty() && piped.is_empty() {
        bail!(Misuse("-p needs a prompt, as an argument or on standard input.".to_owned()));
    }
    let _ = progress.line(Voice::Aside, &format!("Using {chosen}"));

    let control = Arc::new(OnceLock::<Control>::new());
    let (progress, reader_left) = (Mutex::new(progress), Arc::clone(&control));
    let (failures, failure) = mpsc::channel();
    let on_event = move |event: Event| {
        let is_trouble = matches!(&event, Event::Result(it) if it.status != Status::Done);
        if !is_json || is_trouble {
            let _ = progress.lock().show(&event);
        }
        if is_json && let Err(error) = json::print(&event) {
            let _ = failures.send(error);
            reader_left.get().inspect(|control| control.cancel());
        }
    };
    let mut agent = launcher.agent(&chosen, session, false, on_event)?;
    // Masking searches the project, which a prompt with no piped text need not wait for.
    let piped = if piped.is_empty() { piped } else { agent.mask_output(&piped) };
    let texts: Vec<_> = [prompt, piped].into_iter().filter(|it| !it.trim().is_empty()).collect();
    let prompt = Content { text: texts.join("\n\n"), images };
    let outcome =
        signals.during(control.get_or_init(|| agent.control()), agent.prompt(prompt)).await;
    if let Some(error) = failure.try_iter().find(|it| it.kind() != io::ErrorKind::BrokenPipe) {
        return Err(error).context("Cannot write the events");
    }
    if outcome.status == Status::Done && !is_json {
        writeln!(io::stdout(), "{}", inert(outcome.text.trim_end()))?;
    }
    Ok(outcome.status)
}

/// What was piped in: text in any encoding, or an image. Other bytes would only cost money.
fn as_content(piped: &[u8], model: &Model) -> Result<Content> {
    if is_image(piped) {
        ensure!(model.images, "Piped input is an image, and {} takes none.", model.name);
        let image = trench_agent::image(piped).context("Cannot use the piped image")?;
        return Ok(Content { text: String::new(), images: vec![image] });
    }
    let Ok(piped) = Text::new(piped) else {
        bail!("Piped input is no text. Save it in the project, and name the file in the prompt.");
    };
    Ok(if piped.view().trim().is_empty() { "" } else { piped.decoded() }.into())
}

/// Reads what is piped in. A pipe that stays open looks like a hang, so the wait is announced.
async fn piped_input(progress: &mut Lines) -> Result<Vec<u8>> {
    let kind = rustix::fs::fstat(io::stdin())
        .map(|stat| rustix::fs::FileType::from_raw_mode(stat.st_mode));
    if io::stdin().is_terminal()
        || matches!(kind, Ok(rustix::fs::FileType::CharacterDevice) | Err(_))
    {
        return Ok(Vec::new());
    }
    let mut reading = tokio::task::spawn_blocking(|| {
        let mut bytes = Vec::new();
        io::stdin().take(MAX_PIPED_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
    });
    let bytes = match tokio::time::timeout(PATIENCE, &mut reading).await {
        Ok(bytes) => bytes,
        Err(_) => {
            let _ = progress.line(
                Voice::Aside,
                "Waiting for piped input on stdin to end (add </dev/null if there is none)…",
            );
            reading.await
        }
    };
    let bytes = bytes?.context("Cannot read standard input")?;
    if bytes.len() as u64 > MAX_PIPED_BYTES {
        bail!(
            "Piped input is over 32 MB. Save it in the project, and name the file in the prompt."
        );
    }
    Ok(bytes)
}
