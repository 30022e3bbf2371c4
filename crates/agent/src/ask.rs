//! One request to the model, and whatever it takes to get it accepted.
//!
//! Retrying the same request is the provider's job. Here the history itself is mended: compacted
//! when it is too long, or stripped of what the server rejected.

use trench_model::{Delta, ErrorKind, PartKind, Reply, Stop};

use crate::session::{Entry, Repair};
use crate::work::Halt;
use crate::{Agent, Event};

/// Each overflow in a row halves what is kept, so after these next to nothing is left.
const MAX_OVERFLOWS: u32 = 4;

impl Agent {
    /// Gets the model's next reply, and logs it.
    pub(crate) async fn ask(&mut self) -> Result<Reply, Halt> {
        self.meter.take_step(self.provider.model())?;
        self.size_up_model().await?;
        self.catch_up();
        if self.session.context().is_full(self.window) {
            self.compact_within(self.window, None).await?;
        }
        let mut overflows = 0;
        loop {
            self.session.save().map_err(|error| Halt::Failed(error.to_string()))?;
            let error = match self.stream().await? {
                Ok(reply) => return Ok(self.accept(reply)),
                Err(error) => error,
            };
            let context = self.session.context();
            // A repair removes its own cause, so each is tried once.
            match error.kind {
                ErrorKind::Reasoning if context.has_reasoning() => self.repair(Repair::Reasoning),
                ErrorKind::Image | ErrorKind::Overflow { window: None } if context.has_images() => {
                    self.repair(Repair::Images);
                }
                ErrorKind::Overflow { window } if overflows < MAX_OVERFLOWS => {
                    self.learn_window(window).await?;
                    self.check_frame_fits(&error.message)?;
                    self.compact_within(self.window >> overflows, None).await?;
                    overflows += 1;
                }
                _ => return Err(Halt::Failed(error.message)),
            }
        }
    }

    /// Streams one reply. If the person interrupts, the text that they saw is kept.
    async fn stream(&mut self) -> Result<Result<Reply, trench_model::Error>, Halt> {
        let mut shown = String::new();
        let (control, quiet) = (&self.route.control, self.parent.is_some());
        let mut on_delta = |delta| match delta {
            Delta::Retry { .. } => {
                shown.clear();
                self.note_failure(delta);
            }
            Delta::Wasted(_) => self.note_failure(delta),
            _ if quiet => {}
            Delta::Text(text) => {
                shown += &text;
                control.emit(Event::Text { text });
            }
            Delta::Reasoning(text) => control.emit(Event::Reasoning { text }),
        };
        let request = self.session.context().request(self.session.id(), self.window);
        let outcome = self.unless_cancelled(self.exchange(request, &mut on_delta)).await;
        if outcome.is_err() && !shown.trim().is_empty() {
            self.record(Entry::Reply(Reply {
                model: self.model().name.clone(),
                parts: vec![PartKind::Text(shown).into()],
                stop: Stop::Interrupted,
                ..Reply::default()
            }));
        }
        outcome
    }

    /// Shows a retry, and bills an attempt that gave no reply.
    pub(crate) fn note_failure(&self, delta: Delta) {
        match delta {
            Delta::Retry { attempt, wait, reason } => {
                let wait_ms = wait.as_millis() as u64;
                self.route.control.emit(Event::Retry { attempt, wait_ms, reason });
            }
            Delta::Wasted(usage) => {
                self.meter.charge(self.model(), usage);
            }
            Delta::Text(_) | Delta::Reasoning(_) => {}
        }
    }

    fn accept(&mut self, reply: Reply) -> Reply {
        let bill = self.meter.charge(self.provider.model(), reply.usage);
        let miss = self.session.context().cache.explain_miss(&reply);
        self.record(Entry::Reply(reply.clone()));
        if self.parent.is_none() {
            self.route.control.emit(Event::Step {
                usage: bill.usage,
                cost_usd: bill.cost_usd,
                context_tokens: self.session.context().tokens(),
                window: self.window,
            });
            miss.into_iter().for_each(|notice| self.route.control.notice(notice));
        }
        reply
    }

    fn repair(&mut self, repair: Repair) {
        let what = match repair {
            Repair::Reasoning => "earlier reasoning",
            Repair::Images => "the images",
        };
        self.route.control.notice(format!("The provider rejected {what}. Retrying without."));
        self.record(Entry::Repair(repair));
    }

    /// Finds out the model's real window, and how it calls tools.
    pub(crate) async fn size_up_model(&mut self) -> Result<(), Halt> {
        self.uses_blocks = self.unless_cancelled(self.provider.wants_blocks()).await?;
        self.window = match self.session.context().kept.windows.get(&self.model().name) {
            Some(learned) => *learned,
            None => self.unless_cancelled(self.provider.window()).await?,
        };
        Ok(())
    }

    /// Where the server does not name its window, it is smaller than what was just sent.
    async fn learn_window(&mut self, named: Option<u64>) -> Result<(), Halt> {
        let guess = (self.session.context().tokens() * 3 / 4).max(4096);
        self.window = named.unwrap_or(guess.min(self.window));
        let model = self.model().name.clone();
        // What the provider knows itself is not logged, so a server can be given a larger one.
        let known = self.unless_cancelled(self.provider.window()).await?;
        if self.window != known || self.session.context().kept.windows.contains_key(&model) {
            self.record(Entry::Window { model, tokens: self.window });
        }
        Ok(())
    }

    /// Where the frame alone is too large, compacting would lose the conversation for nothing.
    fn check_frame_fits(&self, overflow: &str) -> Result<(), Halt> {
        // The estimate errs high by up to a third.
        let tokens = self.frame().tokens() * 3 / 4;
        if tokens < self.window {
            return Ok(());
        }
        Err(Halt::Failed(format!(
            "{overflow} The instructions, skills and tools alone take about {tokens} tokens. \
             Shorten them, or choose a model with a larger window."
        )))
    }
}
