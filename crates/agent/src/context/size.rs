//! How full the context is: the provider's last count, plus an estimate for what came after.

use std::collections::BTreeMap;

use trench_model::{Content, Message, PartKind};

use super::{Context, Frame};

/// On the low side for prose and about right for dense code, so estimates err towards room.
pub(super) const BYTES_PER_TOKEN: u64 = 3;
pub(super) const IMAGE_TOKENS: u64 = 2_500;
/// A message's role and delimiters.
const MESSAGE_TOKENS: u64 = 8;
/// Services take 32 MB and 100 images in a request. Tokens alone would allow more.
const MAX_IMAGE_BYTES: usize = 20 << 20;
const MAX_IMAGES: usize = 90;

#[derive(Default)]
pub(super) struct Size {
    counted: u64,
    estimated: u64,
    pub images: usize,
    image_bytes: usize,
}

impl Size {
    pub fn of(frame: &Frame, messages: &[Message]) -> Self {
        let tokens = frame.tokens();
        let mut size = Size { counted: tokens, estimated: tokens, ..Size::default() };
        messages.iter().for_each(|message| size.add(message));
        size
    }

    pub fn add(&mut self, message: &Message) {
        let tokens = tokens_of(message);
        self.estimated += tokens;
        self.counted = match message {
            Message::Assistant(reply) if reply.usage.prompt_tokens() > 0 => {
                reply.usage.prompt_tokens() + reply.usage.output_tokens
            }
            _ => self.counted + tokens,
        };
        let images = content_of(message).map_or(&[][..], |content| &content.images);
        self.images += images.len();
        self.image_bytes += images.iter().map(|image| image.data.len()).sum::<usize>();
    }

    /// No tokeniser beats the estimate threefold: a lower count is a server's mistake.
    fn tokens(&self) -> u64 {
        self.counted.max(self.estimated / 3)
    }

    fn exceeds(&self, tokens: u64) -> bool {
        self.tokens() > tokens || self.images > MAX_IMAGES || self.image_bytes > MAX_IMAGE_BYTES
    }
}

fn content_of(message: &Message) -> Option<&Content> {
    match message {
        Message::User(content) => Some(content),
        Message::Tool(result) => Some(&result.content),
        Message::Assistant(_) => None,
    }
}

pub(crate) fn tokens_of(message: &Message) -> u64 {
    let part_bytes = |part: &trench_model::Part| match &part.kind {
        PartKind::Text(text) | PartKind::Reasoning(text) => text.len(),
        PartKind::Call(call) => call.name.len() + call.arguments.len(),
        PartKind::Other => 0,
    };
    let (bytes, images) = match message {
        Message::Assistant(reply) => (reply.parts.iter().map(part_bytes).sum(), 0),
        _ => {
            content_of(message).map_or((0, 0), |content| (content.text.len(), content.images.len()))
        }
    };
    MESSAGE_TOKENS + bytes as u64 / BYTES_PER_TOKEN + images as u64 * IMAGE_TOKENS
}

impl Frame {
    pub fn tokens(&self) -> u64 {
        self.system_tokens() + self.tool_tokens()
    }

    fn system_tokens(&self) -> u64 {
        self.system.len() as u64 / BYTES_PER_TOKEN
    }

    fn tool_tokens(&self) -> u64 {
        let bytes = self.tools.iter().map(|tool| tool.description.len() + tool.schema.get().len());
        bytes.sum::<usize>() as u64 / BYTES_PER_TOKEN
    }
}

/// What fills the context.
#[derive(Clone, Debug)]
pub struct Breakdown {
    /// Tokens in use.
    pub tokens: u64,
    /// Tokens that the model can hold.
    pub window: u64,
    /// Estimated shares of `tokens`, largest first.
    pub shares: Vec<(String, u64)>,
}

impl std::fmt::Display for Breakdown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let percent = self.tokens * 100 / self.window.max(1);
        write!(f, "{} of {} tokens ({percent}%)", self.tokens, self.window)?;
        self.shares.iter().try_for_each(|(name, tokens)| write!(f, "\n{tokens:>9}  {name}"))
    }
}

impl Context {
    pub fn tokens(&self) -> u64 {
        self.size.tokens()
    }

    /// Whether to compact now, while there is still room for a reply or a summary.
    pub fn is_full(&self, window: u64) -> bool {
        let limit = window - (window / 5).min(40_000);
        // With a frame that nearly fills the window, compacting at the usual mark gains nothing.
        self.size.exceeds(limit.max(self.frame.tokens() + window / 4))
    }

    /// The longest start of the history within `tokens`, and its size.
    pub fn prefix_within(&self, tokens: u64) -> (&[Message], u64) {
        let mut size = Size::of(&self.frame, &[]);
        let mut best = (0, size.tokens());
        for (index, message) in self.messages.iter().enumerate() {
            size.add(message);
            let ends_step = !matches!(self.messages.get(index + 1), Some(Message::Tool(_)));
            if ends_step && !size.exceeds(tokens) {
                best = (index + 1, size.tokens());
            }
        }
        (&self.messages[..best.0], best.1)
    }

    pub fn breakdown(&self, window: u64) -> Breakdown {
        let mut shares = BTreeMap::from([
            ("system prompt".to_owned(), self.frame.system_tokens()),
            ("tool descriptions".to_owned(), self.frame.tool_tokens()),
        ]);
        let mut names = BTreeMap::new();
        for message in &self.messages {
            let name = match message {
                Message::User(_) => "your messages and news".to_owned(),
                Message::Assistant(reply) => {
                    names = reply.calls().map(|call| (&call.id, call.name.as_str())).collect();
                    "replies".to_owned()
                }
                Message::Tool(result) => {
                    format!("{} results", names.get(&result.call_id).unwrap_or(&"tool"))
                }
            };
            *shares.entry(name).or_default() += tokens_of(message);
        }
        let scale = |(name, share)| (name, share * self.tokens() / self.size.estimated.max(1));
        let mut shares: Vec<(String, u64)> = shares.into_iter().map(scale).collect();
        shares.sort_by_key(|(_, tokens)| std::cmp::Reverse(*tokens));
        Breakdown { tokens: self.tokens(), window, shares }
    }
}
