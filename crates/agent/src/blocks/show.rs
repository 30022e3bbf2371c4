//! The history as a model without tools is shown it: plain turns, with files in code blocks.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use trench_model::{Content, Message, PartKind, Reply, ToolCall, ToolResult};

use super::parse;
use crate::context::{NEWS, cut_middle};

/// A longer file is too slow to write out again, and too easily spoilt.
pub(super) const LONG_FILE_BYTES: usize = 3_000;
/// How much of the task is said again after each step. A small model forgets its second half.
const TASK_BYTES: usize = 300;
const GO_ON: &str = "If all of it is now done, give your answer in a sentence. If not, go on.";
const ONE_PART: &str = "That is one part of a long file. To change it, write \"File:\" and this \
    part alone, with your change.";

pub(super) fn history(messages: &[Message]) -> Vec<Message> {
    let (mut calls, mut task) = (HashMap::new(), String::new());
    let mut shown = Vec::with_capacity(messages.len());
    for (at, message) in messages.iter().enumerate() {
        shown.push(match message {
            // A small model would begin its own replies with the mark.
            Message::User(content) => match content.text.strip_prefix(NEWS) {
                Some(news) => Message::User(news.into()),
                None => {
                    task = cut_middle(&content.text, TASK_BYTES);
                    message.clone()
                }
            },
            Message::Assistant(reply) => {
                calls = reply.calls().map(|call| (&call.id, call)).collect();
                let parts = vec![PartKind::Text(said(reply)).into()];
                Message::Assistant(Reply { parts, ..Reply::default() })
            }
            Message::Tool(result) => {
                let mut text = outcome(calls.get(&result.call_id).copied(), result);
                if !matches!(messages.get(at + 1), Some(Message::Tool(_))) {
                    text += &format!("\n\nThe task: {task}\n{GO_ON}");
                }
                Message::User(Content { text, images: result.content.images.clone() })
            }
        });
    }
    shown
}

/// A reply's text, which already holds its calls unless another model made them.
fn said(reply: &Reply) -> String {
    let mut text = reply.text();
    if parse::calls_in(&text).0.is_empty() {
        text.extend(reply.calls().map(|call| format!("\n({} {})", call.name, call.arguments)));
    }
    text
}

fn outcome(call: Option<&ToolCall>, result: &ToolResult) -> String {
    let text = &result.content.text;
    let arguments = call.and_then(|call| serde_json::from_str::<Value>(&call.arguments).ok());
    let path = arguments.as_ref().and_then(|it| it["path"].as_str()).unwrap_or_default();
    match (call.map_or("", |call| &call.name), result.is_error) {
        ("read_file", false) => file(path, text),
        ("write_file" | "edit_file", false) => text.clone(),
        (_, true) if path.starts_with('/') => {
            format!("Failed: {text}\nName files as the project does, with no / at the start.")
        }
        ("write_file" | "edit_file", true) => {
            format!("Failed: {text}\nTo see the file, run: cat {path}")
        }
        (_, false) => format!("Result:\n{}", fenced(text)),
        (_, true) => format!("Failed:\n{}", fenced(text)),
    }
}

/// A file in the form in which the model is to write it.
pub(super) fn file(path: &str, text: &str) -> String {
    let mut shown = format!("File: {path}\n{}", fenced(text));
    if text.len() > LONG_FILE_BYTES {
        let (old, new) = (fenced("the lines to replace, copied exactly"), fenced("the new lines"));
        shown += &format!("\nIt is long, so change it in this way:\n\nEdit: {path}\n{old}\n{new}");
    }
    shown
}

/// Some lines of a long file, which the model is to write as if they were all of it.
pub(super) fn part(path: &str, lines: &str) -> String {
    format!("File: {path}\n{}\n{ONE_PART}", fenced(lines))
}

/// A command in the form in which the model is to write it.
pub(super) fn run(command: &str) -> String {
    format!("Run:\n{}", fenced(command))
}

/// The file among those shown in `messages` of which `block` looks like a new version.
pub(super) fn file_like(block: &str, messages: &[Message]) -> Option<String> {
    let news = messages.iter().filter_map(|message| match message {
        Message::User(content) => content.text.strip_prefix(NEWS)?.strip_prefix("File: "),
        _ => None,
    });
    let lines: HashSet<_> = block.lines().map(str::trim).filter(|line| line.len() > 3).collect();
    let shared = |(path, text): (&str, &str)| {
        (text.lines().filter(|line| lines.contains(line.trim())).count(), path.to_owned())
    };
    let best = news.filter_map(|file| file.split_once('\n')).map(shared).max();
    best.filter(|(count, _)| *count > lines.len() / 4).map(|(_, path)| path)
}

/// `text` in a code block that nothing in it can close.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}
