//! What the work costs, and the limits on it.

use std::fmt;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use trench_model::{Model, Price, Usage};

use crate::work::Halt;

/// Tokens and money.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bill {
    /// The tokens.
    pub usage: Usage,
    /// `None` once any of them had an unknown price, or went uncounted.
    pub cost_usd: Option<f64>,
}

impl Default for Bill {
    fn default() -> Self {
        Bill { usage: Usage::default(), cost_usd: Some(0.0) }
    }
}

impl std::ops::AddAssign for Bill {
    fn add_assign(&mut self, other: Bill) {
        self.usage += other.usage;
        self.cost_usd = self.cost_usd.zip(other.cost_usd).map(|(a, b)| a + b);
    }
}

impl fmt::Display for Bill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let input = self.usage.prompt_tokens();
        let cached = self.usage.cache_read_tokens * 100 / input.max(1);
        write!(f, "{input} tokens in ({cached}% cached), {} out, ", self.usage.output_tokens)?;
        match self.cost_usd {
            Some(cost) => write!(f, "${cost:.4}"),
            None => write!(f, "cost unknown"),
        }
    }
}

/// When to stop, whatever the model wants. Sub-agents count towards both.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// Requests to the model in one prompt.
    pub max_steps: Option<u64>,
    /// US dollars since the agent was made.
    pub max_cost: Option<f64>,
}

impl Limits {
    /// Refuses a cost limit that could not be kept, because the model's price is unknown.
    pub fn check_price(&self, model: &Model) -> Result<(), String> {
        if self.max_cost.is_none() || model.price.is_some() {
            return Ok(());
        }
        Err(format!(
            "The price of {} is unknown, so --max-cost cannot be kept. \
             Add its price to the config, or use --max-steps.",
            model.name
        ))
    }
}

/// Counts for an agent and its sub-agents together.
pub(crate) struct Meter {
    limits: Limits,
    readings: Mutex<Readings>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Readings {
    pub session: Bill,
    pub prompt: Bill,
    steps: u64,
    /// Since the agent was made.
    run: Bill,
}

impl Meter {
    pub fn new(limits: Limits, session: Bill) -> Self {
        Meter { limits, readings: Mutex::new(Readings { session, ..Readings::default() }) }
    }

    pub fn read(&self) -> Readings {
        *self.readings.lock()
    }

    pub fn begin_prompt(&self) {
        let mut readings = self.readings.lock();
        readings.prompt = Bill::default();
        readings.steps = 0;
    }

    /// Counts one more step, if the limits allow it.
    pub fn take_step(&self, model: &Model) -> Result<(), Halt> {
        self.limits.check_price(model).map_err(Halt::Failed)?;
        let mut readings = self.readings.lock();
        if let Some(max) = self.limits.max_steps.filter(|max| readings.steps >= *max) {
            return Err(Halt::Limit(format!("Stopped at the limit of --max-steps {max}.")));
        }
        match (self.limits.max_cost, readings.run.cost_usd) {
            (Some(max), Some(spent)) if spent >= max => {
                return Err(Halt::Limit(format!(
                    "Stopped at the limit of ${max} (--max-cost), with ${spent:.4} spent."
                )));
            }
            (Some(_), None) => {
                let why = "Stopped: the server sent no token counts, so --max-cost cannot be kept.";
                return Err(Halt::Limit(format!("{why} Use --max-steps.")));
            }
            _ => {}
        }
        readings.steps += 1;
        Ok(())
    }

    /// Adds one request, and returns its own bill.
    pub fn charge(&self, model: &Model, usage: Usage) -> Bill {
        // A server that sends no counts has not worked for nothing.
        let is_known = |price: &&Price| usage.prompt_tokens() > 0 || **price == Price::default();
        let price = model.price.as_ref().filter(is_known);
        let bill = Bill { usage, cost_usd: price.map(|price| price.cost(&usage)) };
        let mut readings = self.readings.lock();
        readings.session += bill;
        readings.prompt += bill;
        readings.run += bill;
        bill
    }
}
