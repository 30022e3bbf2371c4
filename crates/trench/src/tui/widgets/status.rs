//! The line under the prompt: mode, model, context and cost.

use trench_agent::{Agent, Mode};

use crate::tui::text::style::{BOLD, CYAN, DIM, GREEN, MAGENTA, RED};
use crate::tui::text::{Line, amounts};

#[derive(Default)]
pub struct Status {
    pub mode: Mode,
    pub model: String,
    pub tokens: u64,
    pub window: u64,
    pub cost_usd: Option<f64>,
    pub jobs: usize,
}

impl Status {
    pub fn of(agent: &Agent) -> Self {
        let context = agent.breakdown();
        Status {
            mode: agent.mode(),
            model: agent.model().name.clone(),
            tokens: context.tokens,
            window: context.window,
            cost_usd: agent.bill().cost_usd.filter(|_| agent.model().price.is_some()),
            jobs: agent.shell().jobs().running(),
        }
    }

    /// Where room is short, the provider goes first, and then the end of the model's name.
    pub fn line(&self, width: usize) -> Line {
        let colour = match self.mode {
            Mode::Plan => CYAN,
            Mode::Ask => MAGENTA,
            Mode::Auto => GREEN,
            Mode::Full => RED | BOLD,
        };
        let mode = Line::spaces(2).with(colour, self.mode.name()).with(DIM, " · ");
        let is_wide = width >= 64;
        let used = (self.tokens * 100).div_ceil(self.window.max(1));
        let context = format!("{used}%{}", if is_wide { " context" } else { "" });
        let mut facts = Line::new(DIM, " · ").with(if used >= 75 { RED } else { DIM }, context);
        if let Some(usd) = self.cost_usd {
            facts.push(DIM, &format!(" · {}", amounts::dollars(usd)));
        }
        if self.jobs > 0 {
            facts = facts.with(DIM, " · ").with(CYAN, amounts::count(self.jobs, "job"));
        }
        let room = width.saturating_sub(mode.width() + facts.width());
        let short = self.model.rsplit('/').next().filter(|_| self.model.len() > room);
        mode.then(&Line::new(DIM, short.unwrap_or(&self.model)).clip(room)).then(&facts)
    }
}
