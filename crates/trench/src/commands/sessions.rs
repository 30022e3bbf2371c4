//! `trench sessions`: the sessions, newest first.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use serde_json::json;

use crate::front::json;
use crate::inert::inert_line;
use crate::launcher::Launcher;

pub fn run(launcher: &Launcher, all: bool) -> Result<()> {
    let (sessions, zone) = (launcher.sessions(), jiff::tz::TimeZone::system());
    let mut out = BufWriter::new(io::stdout());
    let mut sessions = sessions.list((!all).then_some(&launcher.host.project.root)).peekable();
    if sessions.peek().is_none() {
        let hint = if all { "" } else { " in this project. --all lists those of others" };
        writeln!(io::stderr(), "No sessions{hint}.")?;
    }
    for session in sessions {
        let time = jiff::Timestamp::try_from(session.modified)?;
        let (id, title, project) = (session.id, session.title, session.project.to_string_lossy());
        if launcher.flags.json {
            json::print(&json!({
                "type": "session", "id": id, "modified": time.to_string(),
                "project": project, "title": title,
            }))?;
        } else {
            let time = time.to_zoned_datetime(zone.clone()).strftime("%F %R");
            let place = if all { format!("{project}  ") } else { String::new() };
            writeln!(out, "{}", inert_line(&format!("{id}  {time}  {place}{title}"), 400))?;
        }
    }
    Ok(out.flush()?)
}
