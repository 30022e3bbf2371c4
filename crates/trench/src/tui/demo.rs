//! The demo, played in the interface.

use anyhow::Result;
use trench_agent::Status;

use super::console::Console;
use super::welcome;
use crate::demo::{CLOSING, Demo, OPENING, PROMPT};
use crate::host::Host;

pub async fn run() -> Result<Status> {
    let host = Host::at(".".as_ref())?;
    let mut console = Console::open(&host.project, &host.state_dir)?;
    welcome::title(&mut console, "demo");
    let status = play(&mut console).await?;
    if status == Status::Done {
        console.state.transcript.note(CLOSING);
    }
    Ok(status)
}

pub(super) async fn play(console: &mut Console) -> Result<Status> {
    let mut demo = Demo::new(console.listener())?;
    console.state.transcript.note(OPENING);
    console.follow(&demo.agent);
    let cwd = std::mem::replace(&mut console.state.cwd, demo.shop.clone());
    let status = console.attend(demo.agent.prompt(PROMPT), |_| None).await.status;
    console.state.cwd = cwd;
    console.take_back_all();
    demo.check(status)
}
