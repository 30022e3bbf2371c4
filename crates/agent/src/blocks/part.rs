//! Changing a long file through one part of it.
//!
//! A small model writes back whatever it was shown. So of a long file it is shown one definition,
//! and what it writes under that file's name takes the place of that definition alone.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::{Value, json};
use trench_model::{Message, ToolCall};

use super::show;

/// A longer definition is split into its members.
const MAX_BYTES: usize = 1_500;
const MAX_DEPTH: usize = 4;
/// A line that stands alone is shown with this many on each side.
const CONTEXT: usize = 2;

/// The lines, from 0, of the definition in `text` that has the most to do with `keywords`.
pub(super) fn about(text: &str, keywords: &[&str]) -> Option<Range<usize>> {
    let text = text.to_lowercase();
    let lines: Vec<_> = text.lines().collect();
    let parts = split(&lines, 0..lines.len(), MAX_DEPTH);
    let mut scores = vec![0.0_f32; parts.len()];
    for word in keywords {
        // The first line holds a definition's name.
        let weight = |part: &Range<usize>| {
            let first = lines[part.clone()].iter().position(|line| line.contains(word));
            first.map_or(0.0, |line| if line == 0 { 3.0 } else { 1.0 })
        };
        let weights: Vec<f32> = parts.iter().map(weight).collect();
        let holders = weights.iter().filter(|weight| **weight > 0.0).count().max(1) as f32;
        scores.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight / holders.sqrt());
    }
    // Of equals the first is taken, and one with a body before a lone line such as an import.
    let score = |(score, part): (f32, Range<usize>)| (score * part.len().min(2) as f32, part);
    let scored = scores.into_iter().zip(parts).map(score).filter(|(score, _)| *score > 0.0);
    let (_, part) = scored.rev().max_by(|a, b| a.0.total_cmp(&b.0))?;
    let around = part.start.saturating_sub(CONTEXT)..lines.len().min(part.end + CONTEXT);
    Some(if part.len() == 1 { trimmed(&lines, around) } else { part })
}

/// Each of the least indented lines in `range`, with what is indented below it and closes it.
fn split(lines: &[&str], range: Range<usize>, depth: usize) -> Vec<Range<usize>> {
    let may_start = |at: &usize| {
        let text = lines[*at].trim();
        !matches!(text, "" | "{" | "end" | "fi" | "done") && !text.starts_with(['}', ')', ']'])
    };
    let level = range.clone().filter(may_start).map(|at| indent(lines[at])).min();
    let is_start = |at: &usize| may_start(at) && Some(indent(lines[*at])) == level;
    let bounds: Vec<_> = range.clone().filter(is_start).chain([range.end]).collect();
    let members = |part: Range<usize>| {
        let bytes: usize = lines[part.clone()].iter().map(|line| line.len()).sum();
        match depth {
            _ if bytes <= MAX_BYTES => vec![part],
            0 => Vec::new(),
            _ => split(lines, part.start + 1..part.end, depth - 1),
        }
    };
    bounds.windows(2).map(|pair| trimmed(lines, pair[0]..pair[1])).flat_map(members).collect()
}

/// `range` without the blank lines at its ends.
fn trimmed(lines: &[&str], range: Range<usize>) -> Range<usize> {
    let mut filled = range.clone().filter(|at| !lines[*at].trim().is_empty());
    let first = filled.next().unwrap_or(range.start);
    first..filled.next_back().unwrap_or(first) + 1
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_ascii_start().len()
}

/// `call` as an edit, if it writes a file of which `messages` show only a part.
pub(super) fn as_edit(call: &ToolCall, messages: &[Message]) -> Option<ToolCall> {
    let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
    let (path, content) = arguments["path"].as_str().zip(arguments["content"].as_str())?;
    let (old, is_repeat) = in_hand(path, call, messages)?;
    // A method often comes back without the indentation of its class.
    let missing = indent(&old).saturating_sub(indent(content.trim_start_matches('\n')));
    let margin = |line: &str| if line.is_empty() { "" } else { &old[..missing] };
    let lines = content.trim_matches('\n').lines().map(|line| [margin(line), line].concat());
    let new = lines.collect::<Vec<_>>().join("\n");
    let edit = json!({"path": path, "old_str": old, "new_str": new});
    (is_repeat || !leaves_out_lines(&old, &new)).then(|| ToolCall::new("edit_file", edit))
}

/// The part of `path` that the model knows, and whether it has made this very `call` before.
fn in_hand(path: &str, call: &ToolCall, messages: &[Message]) -> Option<(String, bool)> {
    let (mut part, mut is_repeat, mut edits) = (None, false, Vec::new());
    for message in messages {
        match message {
            Message::User(content) => match show::shown_of(path, &content.text) {
                Some(show::Shown::Part(lines)) => (part, is_repeat) = (Some(lines), false),
                Some(show::Shown::Whole) => part = None,
                None => {}
            },
            Message::Assistant(reply) => edits = reply.calls().collect(),
            Message::Tool(result) => {
                let Some(made) = edits.iter().find(|it| it.id == result.call_id) else { continue };
                is_repeat |= made.arguments == call.arguments;
                let arguments: Value = serde_json::from_str(&made.arguments).unwrap_or_default();
                if !result.is_error && arguments["path"] == path {
                    // After a read, or any other change, the model has more in view than the part.
                    let is_of_part =
                        part.is_some() && arguments["old_str"].as_str() == part.as_deref();
                    part = arguments["new_str"].as_str().filter(|_| is_of_part).map(str::to_owned);
                }
            }
        }
    }
    part.filter(|part| !part.is_empty()).map(|part| (part, is_repeat))
}

/// Whether `new` looks like one piece of `old`, sent in place of the whole.
pub(crate) fn leaves_out_lines(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|text| {
        text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<HashSet<_>>()
    });
    old.len() >= new.len() + 2 || (old.len() >= 3 && old.is_disjoint(&new))
}

#[cfg(test)]
mod tests {
    use super::about;

    #[test]
    fn the_part_is_the_definition_that_is_named_and_not_one_that_uses_it() {
        let text = "use tax;\n\nfn total() {\n    tax()\n}\n\nfn tax() {\n    1\n}\n\n";
        assert_eq!(about(text, &["tax"]), Some(6..9));
        assert_eq!(about(text, &["absent"]), None);
    }

    #[test]
    fn a_long_class_gives_a_method_and_a_flat_file_a_few_lines() {
        let methods: String = (0..99).map(|n| format!("  def m{n}_():\n    pass\n")).collect();
        assert_eq!(about(&format!("class A:\n{methods}"), &["m7_"]), Some(15..17));
        let settings: String = (0..99).map(|n| format!("key{n}_ = 1\n")).collect();
        assert_eq!(about(&settings, &["key7_"]), Some(5..10));
        assert_eq!(about(&settings, &["key98_"]), Some(96..99));
    }
}
