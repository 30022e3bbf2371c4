//! The one message that stands for a compacted conversation.
//!
//! Recent steps are retold as text, not kept as messages: signed reasoning would be rejected
//! after a changed prefix, and text can be cut to any size.

use std::path::Path;

use trench_model::{Content, Message, PartKind};

use super::size::{BYTES_PER_TOKEN, IMAGE_TOKENS};
use super::{Context, Frame, Kept, NEWS};

/// However large the window, more of the latest steps than this is not worth paying for.
const MAX_RECENT_BYTES: usize = 40_000;
const MAX_IMAGES: u64 = 4;
const OMITTED: &str = "[earlier messages omitted]";

pub(crate) struct Briefing {
    pub content: Content,
    pub kept: Kept,
}

impl Briefing {
    /// Fills half of what the frame leaves of `window`, most important part first.
    pub fn write(
        context: &Context,
        frame: &Frame,
        notes: Option<String>,
        archive: Option<&Path>,
        window: u64,
    ) -> Self {
        let tokens = window.saturating_sub(frame.tokens()).max(window / 4) / 2;
        // The model has not yet seen what follows its last reply.
        let unseen = context.messages.rsplit(|each| matches!(each, Message::Assistant(_))).next();
        let images = unseen.into_iter().flatten().flat_map(|message| match message {
            Message::User(content) => content.images.as_slice(),
            Message::Tool(result) => result.content.images.as_slice(),
            Message::Assistant(_) => &[],
        });
        let most = (tokens / 2 / IMAGE_TOKENS).min(MAX_IMAGES) as usize;
        let mut images: Vec<_> = images.rev().take(most).cloned().collect();
        images.reverse();
        let bytes = ((tokens - images.len() as u64 * IMAGE_TOKENS) * BYTES_PER_TOKEN) as usize;

        let mut kept = context.kept.clone();
        kept.words = fit_words(kept.words, bytes * 3 / 5);
        if let Some(notes) = notes {
            kept.notes = notes;
        }
        let words = lines(kept.words.iter().map(|text| format!("<user>{text}</user>")));

        let mut text = format!("{NEWS}The conversation was compacted.");
        if let Some(archive) = archive {
            text += &format!(" All of it is in {} (use search_files).", archive.display());
        }
        let mut left = bytes.saturating_sub(text.len() + words.len() + 200);
        let mut section = |title: &str, share: usize, body: &dyn Fn(usize) -> String| {
            let body = cut_middle(&body(left / share), left / share);
            left -= body.len();
            if !body.is_empty() {
                text += &format!("\n\n# {title}\n{body}");
            }
        };
        section("To-do list", 2, &|_| lines(kept.todo.iter()));
        section("Changed files", 2, &|_| lines(kept.changed.iter().map(|path| path.display())));
        section("Your notes", 1, &|_| kept.notes.clone());
        section("Latest steps", 1, &|room| latest(&context.messages, room.min(bytes / 3)));
        text +=
            &format!("\n\n# The user's messages\n{words}\n\nGo on with whatever is unfinished.");
        Briefing { content: Content { text, images }, kept }
    }
}

fn lines(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join("\n")
}

/// Keeps the person's messages whole if they fit. If not, long ones lose their middle before any
/// is dropped, and the first and the latest are the last to go.
fn fit_words(mut words: Vec<String>, room: usize) -> Vec<String> {
    let size = |text: &String| text.len() + "<user></user>\n".len();
    let total = |words: &[String]| words.iter().map(size).sum::<usize>();
    let mut longest = room * 9 / 10;
    while total(&words) > room && longest >= 400.min(room / 3).max(1) {
        words = words.iter().map(|text| cut_middle(text, longest)).collect();
        longest = longest * 2 / 3;
    }
    if total(&words) > room && words.len() > 2 {
        let mut left = room.saturating_sub(size(&words[0]) + 2 * OMITTED.len());
        let fits = |text: &&String| left.checked_sub(size(text)).map(|rest| left = rest).is_some();
        let latest = words[1..].iter().rev().take_while(fits).count().max(1);
        words.splice(1..words.len() - latest, [OMITTED.to_owned()]);
    }
    words
}

/// As many of the latest replies and results as fit. The person's words have their own section.
fn latest(messages: &[Message], room: usize) -> String {
    let mut left = room.min(MAX_RECENT_BYTES);
    let each = left / 2;
    // The first message is the opening prompt or the briefing before this one.
    let told = messages.iter().skip(1).rev().filter(|message| match message {
        Message::User(content) => content.text.starts_with(NEWS),
        _ => true,
    });
    let mut steps: Vec<_> = told
        .map(|message| cut_middle(&transcribe(message), each))
        .take_while(|text| left.checked_sub(text.len() + 1).map(|rest| left = rest).is_some())
        .collect();
    steps.reverse();
    steps.join("\n")
}

/// A message as plain text.
pub(crate) fn transcribe(message: &Message) -> String {
    match message {
        Message::User(content) => format!("User: {}", content.text),
        Message::Tool(result) if result.is_error => format!("Error: {}", result.content.text),
        Message::Tool(result) => format!("Result: {}", result.content.text),
        Message::Assistant(reply) => {
            lines(reply.parts.iter().filter_map(|part| match &part.kind {
                PartKind::Text(text) => Some(format!("You said: {text}")),
                PartKind::Call(call) => {
                    Some(format!("You called {} {}", call.name, call.arguments))
                }
                _ => None,
            }))
        }
    }
}

/// Shortens text to at most `max` bytes by leaving out its middle.
pub(crate) fn cut_middle(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    let mark = format!("\n[… middle cut from {} bytes …]\n", text.len());
    let Some(room) = max.checked_sub(mark.len()) else { return String::new() };
    let start = &text[..text.floor_char_boundary(room / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - room / 2)..];
    [start, &mark, end].concat()
}
