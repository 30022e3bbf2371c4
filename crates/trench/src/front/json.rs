//! `--json`: one event a line.

use std::io::{self, Write};

use trench_agent::{Bill, Event, Outcome, Status};

use crate::inert::is_active;

pub fn print(value: &impl serde::Serialize) -> io::Result<()> {
    let mut line = serde_json::to_string(value)?;
    // JSON may hold some of these raw. Escaped, they mean the same and no terminal obeys them.
    while let Some(c) = line.chars().find(|c| is_active(*c)) {
        line = line.replace(c, &format!("\\u{:04x}", u32::from(c)));
    }
    line.push('\n');
    io::stdout().write_all(line.as_bytes())
}

/// Gives a run that never reached its prompt the last line that readers count on.
pub fn print_unstarted(status: Status, text: String) {
    let (session, bill, changed) = (String::new(), Bill::default(), Vec::new());
    let _ = print(&Event::Result(Outcome { status, text, session, bill, changed }));
}
