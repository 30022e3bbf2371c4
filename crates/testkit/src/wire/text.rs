//! The text protocol, which rides on any wire format: calls and results are tags in plain text.

use serde_json::Value;

use super::string;
use crate::request::{Item, Parsed, Request, ToolResult};
use crate::turn::Block;

fn is_in_use(parsed: &Parsed) -> bool {
    parsed.tools.is_empty() && parsed.system.contains("<tool_call>")
}

/// Turns a scripted reply's calls into text, if the request asks for that.
pub fn write_calls_as_text(request: &Request, blocks: &mut [Block]) {
    // The first test spares a benchmark the parsing.
    if !request.body().contains("<tool_call>") || !is_in_use(request.parsed()) {
        return;
    }
    for block in blocks {
        if let Block::Call { name, arguments, .. } = block {
            let call = format!(r#"{{"name": "{name}", "arguments": {arguments}}}"#);
            *block = Block::Text(format!("\n<tool_call>{call}</tool_call>"));
        }
    }
}

/// Turns the tags in a request's history into the items that they stand for.
pub fn read_calls_from_text(parsed: &mut Parsed) {
    if !is_in_use(parsed) {
        return;
    }
    for item in std::mem::take(&mut parsed.items) {
        match item {
            Item::Assistant(text) => {
                parsed.items.extend(split(
                    &text,
                    "<tool_call>",
                    "</tool_call>",
                    Item::Assistant,
                    call,
                ));
            }
            Item::User(text) => {
                let result = |text: &str| ToolResult::from_marked("", text);
                let (open, close) = ("<tool_response>\n", "\n</tool_response>");
                parsed.items.extend(split(&text, open, close, Item::User, result));
            }
            Item::Call { .. } | Item::Result(_) => {
                parsed.require(false, "the history has tool blocks, but no tools are declared");
            }
            other => parsed.items.push(other),
        }
    }
}

fn call(text: &str) -> Item {
    let call: Value = serde_json::from_str(text).unwrap_or_default();
    let (name, arguments) = (string(&call["name"]).into(), call["arguments"].clone());
    Item::Call { id: String::new(), name, arguments }
}

fn split(
    text: &str,
    open: &str,
    close: &str,
    outside: fn(String) -> Item,
    inside: impl Fn(&str) -> Item,
) -> Vec<Item> {
    let prose = |text: &str| (!text.trim().is_empty()).then(|| outside(text.trim().into()));
    let (mut items, mut rest) = (Vec::new(), text);
    while let Some((before, after)) = rest.split_once(open)
        && let Some((tagged, after)) = after.split_once(close)
    {
        items.extend(prose(before));
        items.push(inside(tagged));
        rest = after;
    }
    items.extend(prose(rest));
    items
}
