//! A saved conversation from its first prompt on, for people, rewinding and replay.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use trench_model::{PartKind, Reply, ToolCall};

use super::reader::Ancestors;
use super::record::{Entry, Record};
use super::store::{SessionError, check_version};
use crate::Event;

/// A log, open for reading.
pub struct History {
    path: PathBuf,
    file: File,
}

/// An earlier prompt that the conversation can go back to.
#[derive(Clone, Debug)]
pub struct RewindPoint {
    /// The prompt's record. Ids rise, and are never used twice in a session.
    pub id: u64,
    /// What the person said.
    pub text: String,
    pub(crate) parent: u64,
    /// Milliseconds since 1970.
    pub(crate) at: u64,
}

impl History {
    /// Opens any session file.
    pub fn open(path: &Path) -> Result<Self, SessionError> {
        let file = File::open(path).map_err(|error| SessionError::Read(path.to_owned(), error))?;
        check_version(path, &file)?;
        Ok(History { path: path.to_owned(), file })
    }

    /// The model's replies in order: a script for the `replay` provider.
    pub fn replies(&self) -> Result<Vec<Reply>, SessionError> {
        self.gather(|record| match record.entry {
            Some(Entry::Reply(reply)) => Some(reply),
            _ => None,
        })
    }

    /// The person's prompts in order.
    pub fn prompts(&self) -> Result<Vec<RewindPoint>, SessionError> {
        self.gather(|Record { id, parent, at, entry, .. }| match entry {
            Some(Entry::Prompt(content)) => {
                Some(RewindPoint { id, parent, at, text: content.text })
            }
            _ => None,
        })
    }

    /// Tells the last `prompts` prompts again as events, holding one record at a time.
    pub fn retell(
        &self,
        prompts: usize,
        mut on_event: impl FnMut(Event),
    ) -> Result<(), SessionError> {
        let session = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let mut retell = || {
            let mut ancestors = Ancestors::new(&self.path, &self.file, u64::MAX)?;
            let (mut spans, mut seen) = (Vec::new(), 0);
            // A prompt names the model that answered it, which is met first on the way back.
            let (mut models, mut model) = (Vec::new(), String::new());
            while seen < prompts
                && let Some((record, span)) = ancestors.next()?
            {
                match record.entry {
                    Some(Entry::Reply(reply)) => model = reply.model,
                    Some(Entry::Prompt(_)) => {
                        models.push(model.clone());
                        seen += 1;
                    }
                    _ => {}
                }
                spans.push(span);
            }
            let mut calls = Vec::new();
            for span in spans.iter().rev() {
                match span.read(&self.path, &self.file)?.and_then(|record| record.entry) {
                    Some(Entry::Prompt(content)) => on_event(Event::Prompt {
                        text: content.text,
                        session: session.to_string(),
                        model: models.pop().unwrap_or_default(),
                    }),
                    Some(entry) => retell_entry(entry, &mut calls, &mut on_event),
                    None => {}
                }
            }
            Ok(())
        };
        retell().map_err(|error| SessionError::Read(self.path.clone(), error))
    }

    fn gather<T>(&self, pick: impl Fn(Record) -> Option<T>) -> Result<Vec<T>, SessionError> {
        let gather = || -> io::Result<_> {
            let mut ancestors = Ancestors::new(&self.path, &self.file, u64::MAX)?;
            let mut picked = Vec::new();
            while let Some((record, _)) = ancestors.next()? {
                picked.extend(pick(record));
            }
            picked.reverse();
            Ok(picked)
        };
        gather().map_err(|error| SessionError::Read(self.path.clone(), error))
    }
}

/// `calls` are those of the latest reply, which wait for their results.
fn retell_entry(entry: Entry, calls: &mut Vec<ToolCall>, on_event: &mut impl FnMut(Event)) {
    match entry {
        Entry::Steer(content) => on_event(Event::Steered { id: 0, text: content.text }),
        Entry::Reply(reply) => {
            calls.clear();
            for part in reply.parts {
                match part.kind {
                    PartKind::Text(text) => on_event(Event::Text { text }),
                    PartKind::Reasoning(text) => on_event(Event::Reasoning { text }),
                    PartKind::Call(call) => calls.push(call),
                    PartKind::Other => {}
                }
            }
            let (usage, context_tokens) = (reply.usage, reply.usage.prompt_tokens());
            on_event(Event::Step { usage, cost_usd: None, context_tokens, window: 0 });
        }
        Entry::Result { result, title, diff, todo, .. } => {
            let Some(at) = calls.iter().position(|call| call.id == result.call_id) else { return };
            let ToolCall { id, name, arguments } = calls.remove(at);
            let arguments = serde_json::from_str(&arguments).unwrap_or_default();
            on_event(Event::ToolStart { id: id.clone(), name: name.clone(), title, arguments });
            let (is_error, text) = (result.is_error, result.content.text);
            on_event(Event::ToolEnd { id, name, is_error, text, diff });
            todo.into_iter().for_each(|items| on_event(Event::Todo { items }));
        }
        Entry::Compaction { .. } => {
            on_event(Event::Notice { text: "The conversation was compacted here.".to_owned() });
        }
        _ => {}
    }
}
