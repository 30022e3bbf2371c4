//! The terminal interface, described in `docs/terminal.md`.
//!
//! | Module | Job |
//! |---|---|
//! | `conversation`, `commands`, `welcome` | What happens, as plain code that awaits the console |
//! | `console` | The event loop |
//! | `state`, `transcript`, `prompt` | What is on the screen, and how keys and events change it |
//! | `view`, `widgets`, `markdown`, `text` | From state to styled lines |
//! | `terminal` | From lines to escape codes, and from bytes to keys |

mod commands;
mod console;
mod conversation;
pub mod demo;
mod markdown;
mod mentions;
mod outside;
mod prompt;
mod state;
mod terminal;
mod text;
mod transcript;
mod view;
mod welcome;
mod widgets;

use std::io::{self, IsTerminal};

pub use conversation::run;

/// Whether there is a terminal that the interface can draw on and read from.
pub fn is_possible() -> bool {
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && crate::host::variable("TERM").as_deref() != Some("dumb")
}
