//! `trench export`: a session as Markdown.
//!
//! Markdown viewers run HTML and fetch images. So what the person and the tools said stands in
//! code fences, and the model's Markdown is kept except for those two.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use pulldown_cmark::{Event as Markdown, Options, Parser, Tag};
use trench_agent::{Event, History};

use crate::inert::{fenced, inert};
use crate::launcher::Launcher;

pub fn run(launcher: &Launcher, id: Option<&str>) -> Result<()> {
    let id = id.map_or_else(|| launcher.latest_session(), |id| Ok(id.to_owned()))?;
    write(&launcher.sessions().history(&id)?, io::stdout())
}

pub fn write(history: &History, out: impl Write) -> Result<()> {
    let mut out = BufWriter::new(out);
    let mut written = writeln!(out, "# Trench session");
    history.retell(usize::MAX, |event| {
        if written.is_ok()
            && let Some(block) = markdown(&event)
        {
            written = writeln!(out, "\n{}", inert(block.trim_end()));
        }
    })?;
    Ok(written.and_then(|()| out.flush())?)
}

fn markdown(event: &Event) -> Option<String> {
    Some(match event {
        Event::Prompt { text, .. } | Event::Steered { text, .. } => {
            format!("## User\n\n{}\n\n## Trench", fenced("text", text))
        }
        Event::Text { text } => defused(text),
        Event::ToolStart { name, title, arguments, .. } => match title.is_empty() {
            true => fenced("text", &format!("> {name} {arguments}")),
            false => fenced("text", &format!("> {name} {title}")),
        },
        Event::ToolEnd { diff: Some(diff), .. } => fenced("diff", &diff.unified),
        Event::ToolEnd { text, .. } => fenced("text", text),
        Event::Notice { text } => format!("*{text}*"),
        _ => return None,
    })
}

/// The model's Markdown as it is, unless it holds HTML, an image or a link that is not to the web,
/// or leaves a block open that would swallow what follows. Then it is shown as its source.
fn defused(text: &str) -> String {
    let followed = format!("{text}\n\n---");
    let mut last = None;
    let is_live = Parser::new_ext(&followed, Options::ENABLE_TABLES).any(|event| {
        let is_live = match &event {
            Markdown::Html(_) | Markdown::InlineHtml(_) | Markdown::Start(Tag::Image { .. }) => {
                true
            }
            Markdown::Start(Tag::Link { dest_url, .. }) => {
                dest_url.contains(':') && !dest_url.starts_with("http")
            }
            _ => false,
        };
        last = Some(event);
        is_live
    });
    if is_live || last != Some(Markdown::Rule) { fenced("markdown", text) } else { text.to_owned() }
}
