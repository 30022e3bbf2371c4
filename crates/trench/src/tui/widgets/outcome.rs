//! What stands at the end of a prompt: how it ended, what it changed and what it cost.

use std::path::Path;
use std::time::Duration;

use trench_agent::{Outcome, Status};

use crate::tui::text::style::{DIM, GREEN, MAGENTA, PLAIN, RED, UNBROKEN};
use crate::tui::text::{Line, amounts, paragraph};

const MAX_NAMED: usize = 6;

pub fn render(outcome: &Outcome, took: Duration, cwd: &Path, width: usize) -> Vec<Line> {
    let (mut lines, indent) = (Vec::new(), Line::spaces(2));
    let mut mark = Line::new(GREEN, "✓ ");
    if outcome.status != Status::Done {
        let colour = if outcome.status == Status::Interrupted { MAGENTA } else { RED };
        lines = paragraph(&Line::new(colour, "■ "), colour, &outcome.text, width);
        mark = indent.clone();
    }
    if !outcome.changed.is_empty() {
        let named = outcome.changed.iter().take(MAX_NAMED);
        let names: Vec<_> =
            named.map(|path| path.strip_prefix(cwd).unwrap_or(path).to_string_lossy()).collect();
        let mut changed = Line::new(PLAIN, format!("Changed {}", names.join(", ")));
        if let more @ 1.. = outcome.changed.len() - names.len() {
            changed.push(PLAIN, &format!(" and {more} more"));
        }
        let mark = std::mem::replace(&mut mark, indent.clone());
        let changed = changed.with(PLAIN, " ").with(DIM | UNBROKEN, "· /diff /undo");
        lines.extend(changed.wrap(width, &mark, &indent));
    }
    let usage = outcome.bill.usage;
    let mut facts = vec![amounts::duration(took.max(Duration::from_secs(1)))];
    if usage.prompt_tokens() > 0 {
        let [input, output] = [usage.prompt_tokens(), usage.output_tokens].map(amounts::tokens);
        facts.push(format!("{input} tokens in, {output} out"));
        facts.extend(outcome.bill.cost_usd.filter(|usd| *usd > 0.0).map(amounts::dollars));
    }
    if facts.len() > 1 || lines.is_empty() {
        lines.extend(paragraph(&mark, DIM, &facts.join(" · "), width));
    }
    lines
}
