//! Finds the calls in a reply's text, and leaves quoted examples alone.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{CLOSE, OPEN, OPEN_RESULT, ToolCalls};
use crate::{Part, PartKind, ToolCall, ToolSpec};

/// Words that introduce an example, not a deed.
const EXAMPLE_WORDS: [&str; 8] = [
    "for example",
    "an example",
    "example:",
    "e.g.",
    "look like",
    "looks like",
    "like this",
    "for instance",
];
/// Words that put a call without tags in doubt.
const DOUBTING_WORDS: [&str; 8] =
    ["would", "could", "you can", "format", "example", "will not", "won't", "?"];
/// Words without which it may be a quotation.
const ANNOUNCING_WORDS: [&str; 6] = ["i will", "i'll", "let me", "let's", "we can", "corrected"];
/// Past this many, the rest of a reply is taken for a model that is stuck repeating itself.
const MAX_CALLS: usize = 256;

pub enum Piece<'a> {
    Prose(&'a str),
    Call(ToolCall),
}

impl<'a> Piece<'a> {
    pub fn prose(&self) -> Option<&'a str> {
        match self {
            Piece::Prose(text) => Some(text),
            Piece::Call(_) => None,
        }
    }

    pub fn into_part(self) -> Option<Part> {
        match self {
            Piece::Prose(text) if text.trim().is_empty() => None,
            Piece::Prose(text) => Some(PartKind::Text(text.trim().into()).into()),
            Piece::Call(call) => Some(PartKind::Call(call).into()),
        }
    }
}

/// `text` as prose and calls, or `None` if it has no call.
///
/// Where the model was asked to write tags, any unquoted tag is a call, and a broken one gets its
/// error. Where it was not, only what is plainly a call to one of `tools` counts.
pub fn calls_in<'a>(text: &'a str, tools: &[ToolSpec], mode: ToolCalls) -> Option<Vec<Piece<'a>>> {
    let declared = |call: &ToolCall| tools.iter().any(|tool| tool.name == call.name);
    let code = lone_code(text).unwrap_or(text);
    // Asked for calls as text, a model may drop the tags and go on to make up the result.
    let is_all = |rest: &str| {
        rest.trim().is_empty() || (mode == ToolCalls::Text && is_plainly_meant("", rest))
    };
    if let Some((calls, _)) = json_calls(code).filter(|(_, rest)| is_all(rest)) {
        return calls.iter().all(declared).then(|| calls.into_iter().map(Piece::Call).collect());
    }
    let text = if code.trim_start().starts_with(OPEN) { code } else { text };

    let (mut pieces, mut quoting) = (Vec::new(), Quoting::default());
    // Prose starts at `start`, and has been read up to `at`.
    let (mut start, mut at) = (0, 0);
    while let Some(tag) = text[at..].find(OPEN).map(|offset| at + offset)
        && pieces.len() < 2 * MAX_CALLS
    {
        quoting.read(&text[at..tag]);
        at = tag + OPEN.len();
        let before = &text[start..tag];
        if quoting.is_open() || before.ends_with(['"', '\'', '“']) {
            continue;
        }
        // What follows a result that the model made up is made up too.
        if !pieces.is_empty() && before.contains(OPEN_RESULT) {
            break;
        }
        let found = match mode {
            ToolCalls::Text => tagged_calls(&text[at..]).or_else(|| broken_call(&text[at..])),
            _ => tagged_calls(&text[at..]).filter(|(calls, rest)| {
                calls.iter().all(declared) && is_plainly_meant(before, rest)
            }),
        };
        if let Some((calls, rest)) = found {
            pieces.push(Piece::Prose(before));
            pieces.extend(calls.into_iter().map(Piece::Call));
            (start, at) = (text.len() - rest.len(), text.len() - rest.len());
        }
    }
    if pieces.is_empty() {
        return bare_call(text)
            .filter(|(_, call)| declared(call))
            .map(|(before, call)| vec![Piece::Prose(before), Piece::Call(call)]);
    }
    pieces.extend(text[start..].split(OPEN_RESULT).next().map(Piece::Prose));
    Some(pieces)
}

/// The first call that has lost its tags and has lines of its own, and the prose before it.
/// In a code block it would be an example.
fn bare_call(text: &str) -> Option<(&str, ToolCall)> {
    let (before, json) = text.split_at(text.find("\n{\"name\"")? + 1);
    let mut quoting = Quoting::default();
    quoting.read(before);
    let (calls, rest) = json_calls(json)?;
    let is_doubtful = [before, rest]
        .iter()
        .any(|prose| has_any(prose, &EXAMPLE_WORDS) || has_any(prose, &DOUBTING_WORDS));
    let is_announced = has_any(before, &ANNOUNCING_WORDS);
    let is_meant = !quoting.is_open() && is_announced && !is_doubtful && is_plainly_meant("", rest);
    Some((before, calls.into_iter().next().filter(|_| is_meant)?))
}

fn has_any(prose: &str, phrases: &[&str]) -> bool {
    let prose = prose.to_lowercase();
    phrases.iter().any(|words| prose.contains(words))
}

/// Whether a tag between `before` and `after` ends its line, and is not introduced as an example.
fn is_plainly_meant(before: &str, after: &str) -> bool {
    let rest_of_line = after.lines().next().unwrap_or_default().trim();
    (rest_of_line.is_empty() || rest_of_line.starts_with('<'))
        && !has_any(before.trim_end().lines().next_back().unwrap_or_default(), &EXAMPLE_WORDS)
}

/// The inside of a code block that is all of `text`.
fn lone_code(text: &str) -> Option<&str> {
    let (_, code) = text.trim().strip_prefix("```")?.strip_suffix("```")?.split_once('\n')?;
    (!code.contains("\n```")).then_some(code)
}

/// The calls that follow an opening tag, and the text after the closing one, which may be missing.
fn tagged_calls(body: &str) -> Option<(Vec<ToolCall>, &str)> {
    let body = body.trim_start();
    let fenced = body.strip_prefix("```").map(|code| code.trim_start_matches(char::is_alphabetic));
    let (calls, mut rest) = json_calls(fenced.unwrap_or(body))?;
    if fenced.is_some() {
        rest = rest.trim_start().strip_prefix("```")?;
    }
    match rest.trim_start().strip_prefix(CLOSE) {
        Some(rest) => Some((calls, rest)),
        // Anything else before the closing tag may be the rest of a string with a stray quote.
        None if up_to(rest, OPEN).contains(CLOSE) => None,
        None => rest
            .lines()
            .next()
            .is_none_or(|line| up_to(line, OPEN).trim().is_empty())
            .then_some((calls, rest)),
    }
}

/// A tag that holds no valid call. Its arguments are no JSON object, so it is answered and never run.
fn broken_call(body: &str) -> Option<(Vec<ToolCall>, &str)> {
    let own = up_to(body, OPEN);
    let (inside, rest) = match own.find(CLOSE) {
        Some(end) => (own[..end].trim(), &body[end + CLOSE.len()..]),
        None if own.trim_start().starts_with('{') => (own.trim(), &body[own.len()..]),
        None => return None,
    };
    let after_key = inside.split_once(r#""name""#).map(|(_, rest)| rest);
    let name = after_key.and_then(|rest| rest.split('"').nth(1)).unwrap_or_default();
    let is_json = serde_json::from_str::<&RawValue>(inside).is_ok();
    let arguments = if is_json { "null" } else { inside };
    Some((vec![ToolCall::new(name, arguments)], rest))
}

/// One or more calls in JSON at the start of `text`, alone or in a list, and what follows them.
fn json_calls(mut text: &str) -> Option<(Vec<ToolCall>, &str)> {
    /// With any other field it is something else, such as a tool's definition or a manifest.
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Written<'a> {
        name: String,
        #[serde(borrow, alias = "parameters", alias = "input")]
        arguments: Option<&'a RawValue>,
        #[serde(default, rename = "id")]
        _id: IgnoredAny,
        #[serde(default, rename = "type")]
        _type: IgnoredAny,
    }

    let mut calls = Vec::new();
    while text.trim_start().starts_with(['{', '[']) && calls.len() < MAX_CALLS {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
        let json = values.next()?.ok()?.get();
        let written: Vec<Written> = match json.starts_with('[') {
            true => serde_json::from_str(json).ok()?,
            false => vec![serde_json::from_str(json).ok()?],
        };
        for Written { name, arguments, .. } in written {
            let arguments = arguments.map_or("{}", RawValue::get);
            // As in OpenAI's API, the arguments may be JSON inside a string.
            let arguments =
                serde_json::from_str(arguments).unwrap_or_else(|_| arguments.to_owned());
            calls.push(ToolCall::new(name, arguments));
        }
        text = &text[values.byte_offset()..];
    }
    (1..=MAX_CALLS).contains(&calls.len()).then_some((calls, text))
}

fn up_to<'a>(text: &'a str, end: &str) -> &'a str {
    text.split_once(end).map_or(text, |(start, _)| start)
}

/// Whether the prose so far has left a code block, a code span, a quotation or a thought open.
#[derive(Default)]
struct Quoting {
    /// The mark and length of the fence that opened a block.
    fence: Option<(char, usize)>,
    span: bool,
    quotation: bool,
    thought: bool,
    mid_line: bool,
}

impl Quoting {
    fn is_open(&self) -> bool {
        self.fence.is_some() || self.span || self.quotation || self.thought
    }

    fn read(&mut self, prose: &str) {
        for line in prose.split_inclusive('\n') {
            let words = line.trim_start();
            let run = |mark| (mark, words.chars().take_while(|c| *c == mark).count());
            let fence =
                ['`', '~'].map(run).into_iter().find(|&(_, length)| length >= 3 && !self.mid_line);
            match (self.fence, fence) {
                (None, Some(_)) => self.fence = fence,
                (Some(open), Some(close)) if close.0 == open.0 && close.1 >= open.1 => {
                    self.fence = None
                }
                (Some(_), _) => {}
                (None, None) => {
                    self.quotation |= !self.mid_line && words.starts_with('>');
                    self.span ^=
                        line.split(|c| c != '`').filter(|run| !run.is_empty()).count() % 2 == 1;
                    self.thought = (self.thought || words.starts_with("<think>"))
                        && !line.contains("</think>");
                }
            }
            self.mid_line = !line.ends_with('\n');
            if !self.mid_line {
                (self.span, self.quotation) = (false, false);
            }
        }
        // The tag that follows is part of this line.
        self.mid_line = true;
    }
}
