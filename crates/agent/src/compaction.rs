//! Making room: the conversation is replaced by one message that carries what matters.
//!
//! This is the one deliberate break in the chain of requests. The model is asked for notes, but
//! nothing depends on getting them: the rest of the message is cut locally, and always fits.

use trench_model::{Content, ErrorKind, Message, Request, Stop};

use crate::context::{Briefing, Frame, tokens_of};
use crate::session::Entry;
use crate::work::Halt;
use crate::{Agent, Event};

const SUMMARY: &str = include_str!("../prompts/summary.md");

impl Agent {
    /// Compacts the conversation now. The notes favour `focus`.
    /// Returns `false` if there was nothing to compact, the person interrupted or the provider
    /// is away.
    pub async fn compact(&mut self, focus: Option<&str>) -> bool {
        self.route.control.begin();
        self.close_calls();
        if self.session.context().kept.words.is_empty() || self.size_up_model().await.is_err() {
            return false;
        }
        let outcome = self.compact_within(self.window, focus).await;
        if let Err(Halt::Failed(why)) = &outcome {
            self.route.control.notice(why);
        }
        self.flush();
        outcome.is_ok()
    }

    /// Leaves a context that takes at most half of `window`, unless the frame alone takes more.
    pub(crate) async fn compact_within(
        &mut self,
        window: u64,
        focus: Option<&str>,
    ) -> Result<(), Halt> {
        let before = self.session.context().tokens();
        if self.parent.is_none() {
            self.route.control.emit(Event::Compacting);
        }
        let notes = self.unless_cancelled(self.summarise(focus)).await??;
        let archive = self.session.archive().unwrap_or_else(|error| {
            self.route.control.notice(format!("The model cannot search its history: {error}"));
            None
        });
        let frame = self.next_frame();
        let Briefing { content, kept } =
            Briefing::write(self.session.context(), &frame, notes, archive.as_deref(), window);
        self.record(Entry::Compaction { frame, content, kept });
        self.catch_up();
        if self.parent.is_none() {
            let after = self.session.context().tokens();
            self.route.control.emit(Event::Compacted { before, after });
        }
        Ok(())
    }

    /// The frame stays, and its cache with it, unless it lacks a tool or crowds the window: the
    /// person may have added an MCP server or shortened their instructions since it was frozen.
    fn next_frame(&self) -> Frame {
        let frozen = &self.session.context().frame;
        if self.missing_tools().is_empty() && frozen.tokens() < self.window / 2 {
            frozen.clone()
        } else {
            self.frame()
        }
    }

    /// Asks for notes with the usual prefix and one more message, so that the cache is used.
    async fn summarise(&self, focus: Option<&str>) -> Result<Option<String>, Halt> {
        let context = self.session.context();
        let allowance = (self.window / 10).clamp(200, 8_000);
        let mut ask = format!("{SUMMARY}Use at most {} words.", allowance / 2);
        if let Some(focus) = focus {
            ask += &format!("\nFocus on: {focus}");
        }
        let ask = Message::User(Content::from(ask));

        let (fitting, tokens) =
            context.prefix_within(self.window.saturating_sub(allowance + tokens_of(&ask)));
        if !fitting.iter().any(|message| matches!(message, Message::Assistant(_))) {
            return Ok(None);
        }
        let room = self.window.saturating_sub(tokens + tokens_of(&ask));
        let messages = [fitting, &[ask]].concat();
        let request = Request {
            messages: &messages,
            room,
            ..context.request(self.session.id(), self.window)
        };
        let mut on_delta = |delta| self.note_failure(delta);
        let why = match self.exchange(request, &mut on_delta).await {
            Ok(reply) => {
                self.meter.charge(self.model(), reply.usage);
                let notes = reply.text();
                let usable = matches!(reply.stop, Stop::Done | Stop::Length)
                    && reply.calls().next().is_none();
                if usable && !notes.trim().is_empty() {
                    return Ok(Some(notes));
                }
                "it wrote none".to_owned()
            }
            // No work could follow a local cut, and the model may well write notes later.
            Err(error) if error.kind == ErrorKind::Unavailable => {
                return Err(Halt::Failed(error.message));
            }
            Err(error) => error.message,
        };
        self.route.control.notice(format!("No summary from the model ({why}). Cutting locally."));
        Ok(None)
    }
}
