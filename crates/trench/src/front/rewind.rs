//! `/rewind` where there is no menu.

use anyhow::{Context, Result, ensure};
use trench_agent::Agent;

/// Without `words` it lists the prompts; with a number it goes back to before that one.
pub async fn rewind(agent: &mut Agent, words: &str) -> Result<String> {
    const USAGE: &str = "To go back to before one: /rewind NUMBER [files|conversation] [--force]";
    let points = agent.rewind_points()?;
    ensure!(!points.is_empty(), "This session has no prompts to go back to.");
    let mut words = words.split_whitespace().peekable();
    let Some(number) = words.next() else {
        let starts = points.iter().map(|point| point.text.lines().next().unwrap_or_default());
        let lines = starts.zip(1..).map(|(start, number)| format!("{number:3}  {start:.70}\n"));
        return Ok(lines.collect::<String>() + USAGE);
    };
    let point = number.parse::<usize>().ok().and_then(|number| points.get(number.checked_sub(1)?));
    let point =
        point.with_context(|| format!("There is no prompt {number}; /rewind lists them."))?;
    let only = words.next_if(|word| ["files", "conversation"].contains(word));
    let options = words.collect::<Vec<_>>().join(" ").parse().ok().context(USAGE)?;

    let mut lines = Vec::new();
    if only != Some("conversation") {
        lines.extend(agent.rewind_files(point, options).await?.iter().map(ToString::to_string));
        if lines.is_empty() {
            lines.push("No changes to files since then are on record.".to_owned());
        }
    }
    if only != Some("files") {
        agent.rewind_conversation(point)?;
        lines.push(format!("The model has forgotten prompt {number} and all after it."));
    }
    Ok(lines.join("\n"))
}
