//! `/context`, `/cost`, `/jobs` and `/copy`.

use anyhow::{Context, Result, ensure};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use trench_shell::JobState;

use super::Conversation;
use crate::tui::outside;
use crate::tui::text::style::{BOLD, CYAN, DIM, GREEN, PLAIN, RED};
use crate::tui::text::{Line, amounts};

pub fn context(talk: &mut Conversation) {
    let context = talk.agent.breakdown();
    let length = talk.width().saturating_sub(2).min(50);
    let full = (context.tokens * length as u64).div_ceil(context.window.max(1)) as usize;
    let full = full.min(length);
    let [tokens, window] = [context.tokens, context.window].map(amounts::tokens);
    let mut lines = vec![
        Line::spaces(2).with(BOLD, tokens).with(PLAIN, format!(" of {window} tokens")),
        Line::spaces(2).with(CYAN, "━".repeat(full)).with(DIM, "─".repeat(length - full)),
    ];
    let shares = context.shares.iter().filter(|(_, tokens)| *tokens > 0);
    lines.extend(shares.map(|(name, tokens)| figure(&amounts::tokens(*tokens), name)));
    talk.print(lines);
}

pub fn cost(talk: &mut Conversation) {
    let bill = talk.agent.bill();
    let counts = [
        (bill.usage.input_tokens, "tokens in"),
        (bill.usage.cache_read_tokens, "read from the cache"),
        (bill.usage.cache_write_tokens, "written to the cache"),
        (bill.usage.output_tokens, "tokens out"),
    ];
    let total = match bill.cost_usd {
        Some(usd) => Line::new(BOLD, format!("  {}", amounts::dollars(usd))).with(PLAIN, " so far"),
        None => Line::new(PLAIN, "  The model's price is not known."),
    };
    let mut lines = vec![total];
    lines.extend(counts.map(|(tokens, name)| figure(&amounts::tokens(tokens), name)));
    talk.print(lines);
}

fn figure(amount: &str, name: &str) -> Line {
    Line::new(PLAIN, format!("{amount:>7}  ")).with(DIM, name)
}

pub async fn jobs(talk: &mut Conversation, rest: &str) -> Result<()> {
    let jobs = talk.agent.shell().jobs();
    if !rest.is_empty() {
        let id = rest.strip_prefix("stop").and_then(|id| id.trim().parse().ok());
        let id = id.context("Use /jobs, or /jobs stop N.")?;
        jobs.get(id).with_context(|| format!("There is no job {id}."))?.stop().await;
    }
    let mut lines = Vec::new();
    for job in jobs.all() {
        let (colour, state) = match job.state() {
            JobState::Running => (GREEN, "running".to_owned()),
            JobState::Stopped => (DIM, "stopped".to_owned()),
            JobState::Ended(Some(0) | None) => (DIM, "done".to_owned()),
            JobState::Ended(Some(code)) => (RED, format!("exit code {code}")),
        };
        let heading = Line::new(BOLD, format!("{} ", job.id)).with(colour, state);
        lines.push(heading.with(DIM, " $ ").with(PLAIN, &job.command));
        lines.extend(
            job.tail().lines().map(|line| Line::spaces(2).with(DIM, line).clip(talk.width())),
        );
    }
    if lines.is_empty() {
        talk.note("Nothing runs in the background.");
    }
    talk.print(lines);
    Ok(())
}

pub async fn copy(talk: &mut Conversation, what: &str) -> Result<()> {
    ensure!(matches!(what, "" | "code"), "Use /copy, or /copy code.");
    let answer = &talk.console.state.transcript.answer;
    let text = if what.is_empty() { answer.clone() } else { last_code(answer) };
    // An escape code would be obeyed by the terminal that it is pasted into.
    let text = crate::inert::inert(text.trim_end());
    ensure!(
        !text.is_empty(),
        "There is no {} to copy.",
        if what.is_empty() { "answer" } else { what }
    );
    let lines = amounts::count(text.lines().count(), "line");
    if outside::copy(&text).await {
        talk.note(&format!("Copied {lines}."));
    } else {
        talk.console.terminal.copy(&text)?;
        talk.note(&format!("Sent {lines} to the terminal's clipboard."));
    }
    Ok(())
}

fn last_code(markdown: &str) -> String {
    let (mut code, mut is_inside) = (String::new(), false);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => (code, is_inside) = (String::new(), true),
            Event::End(TagEnd::CodeBlock) => is_inside = false,
            Event::Text(text) if is_inside => code += &text,
            _ => {}
        }
    }
    code
}
