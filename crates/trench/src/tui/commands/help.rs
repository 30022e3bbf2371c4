//! `/help`.

use super::{COMMANDS, Conversation};
use crate::tui::text::style::{CYAN, DIM, PLAIN};
use crate::tui::text::{Line, paragraph};

const KEYS: [(&str, &str); 12] = [
    ("enter", "Send; during the work, steer"),
    ("ctrl-j", "New line; so do alt-enter and \\ enter"),
    ("esc", "Interrupt, and keep what was done"),
    ("shift-tab", "Next mode: auto, plan, ask"),
    ("@", "Mention a file, or attach an image"),
    ("!", "Run a command yourself; the model sees it"),
    ("↑ ↓", "Earlier prompts"),
    ("ctrl-r", "Search earlier prompts"),
    ("ctrl-o", "Show the last output in full"),
    ("ctrl-g", "Edit the prompt in $EDITOR"),
    ("ctrl-_", "Undo an edit to the prompt"),
    ("ctrl-c", "Clear the prompt; if it is empty, leave"),
];

pub fn show(talk: &mut Conversation) {
    let width = talk.width();
    let is_wide = width >= 64;
    let row = |name: &str, rest: &str, purpose: &str| {
        let name = Line::spaces(2).with(CYAN, name);
        let name = if is_wide { name.with(DIM, format!(" {rest}")).pad(21) } else { name.pad(12) };
        paragraph(&name, PLAIN, purpose, width)
    };
    talk.print(COMMANDS.iter().flat_map(|(_, name, rest, does)| row(name, rest, does)).collect());
    talk.print(KEYS.iter().flat_map(|(key, does)| row(key, "", does)).collect());
}
