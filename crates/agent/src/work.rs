//! The loop: ask the model, run its calls, append the results, repeat.

use trench_model::Stop;

use crate::Agent;
use crate::circles::Circles;
use crate::extension::consult;

/// How often in one prompt a reply without calls is sent back: cut off, paused, or by a hook.
const MAX_SENT_BACK: usize = 5;

/// Why the loop ended without an answer.
#[derive(Debug)]
pub(crate) enum Halt {
    Interrupted,
    Limit(String),
    Failed(String),
}

impl Agent {
    /// Works until the model has an answer.
    pub(crate) async fn work(&mut self) -> Result<String, Halt> {
        let mut circles = Circles::default();
        let mut answer = String::new();
        let mut sent_back = 0;
        loop {
            let reply = self.ask().await?;
            let step = self.run_calls(&reply).await?;
            if let Stop::Refused(reason) = &reply.stop {
                return Err(Halt::Failed(format!("The model refused: {reason}")));
            }

            if self.hear_steers() {
                circles = Circles::default();
                answer.clear();
            } else if reply.calls().next().is_some() {
                answer.clear();
                if let Some(warning) = circles.watch(step)? {
                    self.tell(warning);
                }
            } else {
                answer += &reply.text();
                let Some(why) = self.unfinished(&reply.stop, &mut answer, sent_back).await? else {
                    return Ok(answer);
                };
                sent_back += 1;
                if sent_back > MAX_SENT_BACK {
                    return Err(Halt::Limit(format!("Stopped after {sent_back} tries: {why}")));
                }
            }
        }
    }

    /// Says why a reply without calls is not yet the end, if it is not, and tells the model.
    async fn unfinished(
        &mut self,
        stop: &Stop,
        answer: &mut String,
        sent_back: usize,
    ) -> Result<Option<String>, Halt> {
        match stop {
            Stop::Paused => Ok(Some("the server keeps pausing the reply.".to_owned())),
            Stop::Length => {
                self.tell(match self.uses_blocks {
                    true => "Your reply was cut off, and nothing in it was done. Send less.",
                    false => "Your reply was cut off. Go on from where it stopped.",
                });
                Ok(Some("replies keep running out of output tokens.".to_owned()))
            }
            _ if self.parent.is_some() => Ok(None),
            _ => {
                let objection = match self.unfinished_task(answer, sent_back) {
                    None => self.objection_to(answer).await?,
                    nudge => nudge,
                };
                if let Some(reason) = &objection {
                    self.route.control.notice(reason.lines().next().unwrap_or_default());
                    self.tell(reason);
                    answer.clear();
                } else if answer.trim().is_empty() {
                    self.route.control.notice("The model ended with an empty reply.");
                }
                Ok(objection)
            }
        }
    }

    async fn objection_to(&self, answer: &str) -> Result<Option<String>, Halt> {
        let verdicts = self.route.extensions.iter().map(|each| each.on_stop(answer));
        let objection = self.unless_cancelled(consult(verdicts.collect())).await?.err();
        Ok(objection.map(|reason| self.route.mask(&reason)))
    }

    pub(crate) async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, Halt> {
        self.route.control.cancellation().run_until_cancelled(work).await.ok_or(Halt::Interrupted)
    }
}
