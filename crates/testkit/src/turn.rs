//! What the server does with one request, in terms that belong to no wire format.

use std::time::Duration;

use serde_json::Value;

/// One scripted answer. Start with a constructor and chain the rest.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub(crate) blocks: Vec<Block>,
    pub(crate) finish: Finish,
    pub(crate) fault: Option<Fault>,
    pub(crate) instead: Option<Instead>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) usage: Option<Usage>,
    pub(crate) delay: Duration,
    pub(crate) pace: Duration,
}

#[derive(Clone, Debug)]
pub(crate) enum Block {
    Text(String),
    Reasoning(String),
    Call { id: String, name: String, arguments: String },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Finish {
    #[default]
    Whole,
    Length,
    Refusal,
}

/// What happens in place of the events that end a stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    Cut,
    Stall,
    Pings,
    Overload,
}

/// An answer that is no scripted stream.
#[derive(Clone, Debug)]
pub(crate) enum Instead {
    Error { status: u16, code: String, message: String },
    Raw { status: u16, body: Vec<u8> },
    HangUp,
}

/// Token counts; `prompt` includes `cached`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub prompt: u64,
    pub cached: u64,
    pub output: u64,
}

impl Turn {
    /// A reply that says `text`.
    pub fn text(text: impl Into<String>) -> Turn {
        Turn::default().and_text(text)
    }

    /// A reply that calls a tool.
    pub fn call(name: &str, arguments: Value) -> Turn {
        Turn::default().and_call(name, arguments)
    }

    /// A reply that calls a tool with arguments that need not be JSON.
    pub fn raw_call(name: &str, arguments: &str) -> Turn {
        Turn::default().and_raw_call(name, arguments)
    }

    /// A reply that opens with signed reasoning.
    pub fn reasoning(text: impl Into<String>) -> Turn {
        Turn::default().and(Block::Reasoning(text.into()))
    }

    /// An HTTP error in the vendor's shape, with a code such as `insufficient_quota`.
    pub fn error(status: u16, code: &str, message: &str) -> Turn {
        let error = Instead::Error { status, code: code.into(), message: message.into() };
        Turn { instead: Some(error), ..Turn::default() }
    }

    /// Exactly this status and body.
    pub fn raw(status: u16, body: impl Into<Vec<u8>>) -> Turn {
        Turn { instead: Some(Instead::Raw { status, body: body.into() }), ..Turn::default() }
    }

    /// Closes the connection without a word, as happens to one that was kept alive.
    pub fn hang_up() -> Turn {
        Turn { instead: Some(Instead::HangUp), ..Turn::default() }
    }

    /// Adds text.
    pub fn and_text(self, text: impl Into<String>) -> Turn {
        self.and(Block::Text(text.into()))
    }

    /// Adds a call.
    pub fn and_call(self, name: &str, arguments: Value) -> Turn {
        self.and_raw_call(name, &arguments.to_string())
    }

    /// Adds a call with arguments that need not be JSON.
    pub fn and_raw_call(self, name: &str, arguments: &str) -> Turn {
        self.and(Block::Call { id: String::new(), name: name.into(), arguments: arguments.into() })
    }

    /// Gives the latest call this id, in place of a fresh one.
    pub fn with_id(mut self, new: &str) -> Turn {
        match self.blocks.last_mut() {
            Some(Block::Call { id, .. }) => *id = new.into(),
            _ => panic!("with_id must follow a call"),
        }
        self
    }

    /// Adds a response header, such as `retry-after`.
    pub fn header(mut self, name: &str, value: &str) -> Turn {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Reports these counts in place of estimates. `prompt` includes `cached`.
    pub fn usage(self, prompt: u64, cached: u64, output: u64) -> Turn {
        Turn { usage: Some(Usage { prompt, cached, output }), ..self }
    }

    /// Waits before the first byte.
    pub fn after(self, delay: Duration) -> Turn {
        Turn { delay, ..self }
    }

    /// Waits between events.
    pub fn paced(self, pace: Duration) -> Turn {
        Turn { pace, ..self }
    }

    /// Ends for lack of output tokens.
    pub fn out_of_tokens(self) -> Turn {
        Turn { finish: Finish::Length, ..self }
    }

    /// Ends with the vendor's refusal.
    pub fn refused(self) -> Turn {
        Turn { finish: Finish::Refusal, ..self }
    }

    /// Sends the content, then closes the connection before the reply's end.
    pub fn cut(self) -> Turn {
        Turn { fault: Some(Fault::Cut), ..self }
    }

    /// Sends the content, then nothing until the client leaves.
    pub fn stall(self) -> Turn {
        Turn { fault: Some(Fault::Stall), ..self }
    }

    /// Sends the content, then only pings until the client leaves.
    pub fn pings(self) -> Turn {
        Turn { fault: Some(Fault::Pings), ..self }
    }

    /// Sends the content, then an overload error inside the stream.
    pub fn overloaded(self) -> Turn {
        Turn { fault: Some(Fault::Overload), ..self }
    }

    fn and(mut self, block: Block) -> Turn {
        self.blocks.push(block);
        self
    }
}
