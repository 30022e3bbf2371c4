//! Finding definitions by the look of their lines.
//!
//! A parser would be surer, but takes fifty times as long, twenty times the file's size in memory
//! and a grammar for each language. An outline only has to say where to read next.

use super::Entry;

/// Words that define something whose inside is not worth listing.
const FUNCTIONS: [&str; 9] =
    ["def", "defp", "fn", "fun", "func", "function", "function*", "macro_rules!", "sub"];
/// Words that define something with members.
#[rustfmt::skip]
const CONTAINERS: [&str; 15] = [
    "class", "defmodule", "enum", "extension", "impl", "interface", "mod", "module", "namespace",
    "object", "protocol", "record", "struct", "trait", "type",
];
/// Words that may stand before those.
#[rustfmt::skip]
const MODIFIERS: [&str; 26] = [
    "\"C\"", "abstract", "async", "case", "const", "data", "declare", "default", "export", "extern",
    "final", "inline", "internal", "local", "open", "override", "partial", "private", "protected",
    "pub", "public", "sealed", "static", "suspend", "typedef", "unsafe",
];
/// Words that start a statement which looks like the head of a function.
const STATEMENTS: [&str; 10] =
    ["catch", "else", "for", "foreach", "if", "new", "return", "switch", "try", "while"];
/// How far the parameters of a function are followed.
const MAX_HEAD: usize = 2000;

/// How a language starts a function.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// Always with a word such as `fn` or `def`.
    Keyword,
    /// Also with no more than its type and name, as C does.
    Bare,
}

pub(super) fn definitions(text: &str, style: Style) -> Vec<Entry<'_>> {
    let mut entries = Vec::new();
    // The indentation of each definition around the line, and whether it is a function.
    let mut open: Vec<(usize, bool)> = Vec::new();
    let (mut start, mut in_text) = (0, None);
    for (row, end) in memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]).enumerate() {
        let line = &text[std::mem::replace(&mut start, end + 1)..end];
        let (indent, code) = (line.len() - line.trim_ascii_start().len(), line.trim_ascii());
        let was_in_text = in_text.is_some();
        in_text = text_left_open(code, in_text);
        if was_in_text
            || open.last().is_some_and(|&(outer, is_function)| is_function && indent > outer)
        {
            continue;
        }
        // JavaScript's private methods are the only code that starts as `#name(`.
        let is_private = |rest: &str| rest.trim_start_matches(is_word).starts_with('(');
        let is_code = code.starts_with(|c: char| c.is_alphabetic() || "_$~".contains(c))
            || (style == Style::Bare && code.strip_prefix('#').is_some_and(is_private));
        if !is_code {
            continue;
        }
        // A label ends nothing, however it is indented.
        if !code.ends_with(':') || code.contains(' ') {
            open.truncate(open.partition_point(|(outer, _)| *outer < indent));
        }
        if open.last().is_some_and(|(_, is_function)| *is_function) {
            continue;
        }
        let onward = &text[end - line.len() + indent..];
        let bare = (style == Style::Bare).then(|| bare_function(code, onward)).flatten();
        let found = bare.map(|title| (title, true)).or_else(|| after_keyword(code, style));
        if let Some((title, is_function)) = found {
            entries.push(Entry { line: row + 1, depth: open.len(), title: title.trim_end() });
            open.push((indent, is_function));
        }
    }
    entries
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// What will close the comment or the long string that is open after `line`.
fn text_left_open(line: &str, closer: Option<&'static str>) -> Option<&'static str> {
    if closer.is_none() && line.starts_with("/*") {
        return text_left_open(line, Some("*/"));
    }
    match closer {
        Some(closer) => (!line.contains(closer)).then_some(closer),
        None => {
            // Few lines have them, and this says so sooner than a search does.
            let from = memchr::memchr2(b'"', b'\'', line.as_bytes())?;
            line.as_bytes()[from..].windows(3).find(|it| matches!(*it, b"\"\"\"" | b"'''"))?;
            let is_opened = |quotes: &&str| {
                // Not one that is only spoken of, as in `quote = '"""'`.
                let is_quoted = |(before, _): (&str, _)| before.ends_with(['"', '\'', '`']);
                line.matches(quotes).count() == 1 && !line.split_once(quotes).is_some_and(is_quoted)
            };
            ["\"\"\"", "'''"].into_iter().find(is_opened)
        }
    }
}

/// The title of a definition that starts with a keyword, and whether it is a function.
fn after_keyword(line: &str, style: Style) -> Option<(&str, bool)> {
    let mut rest = line;
    let (keyword, named) = loop {
        let (word, after) = rest.split_once(' ')?;
        if !MODIFIERS.contains(&word) && !word.starts_with("pub(") {
            break (word.split('<').next()?, after);
        }
        rest = after;
    };
    let is_function = FUNCTIONS.contains(&keyword);
    // `struct stat info;`, `mod tests;` and `type = 1` define nothing here.
    let is_use = match (keyword, style) {
        ("type", Style::Bare) => !line.contains('='),
        ("mod", _) | (_, Style::Bare) => line.ends_with([';', ',']),
        _ => false,
    };
    let is_container = CONTAINERS.contains(&keyword) && !is_use && !named.starts_with(['=', ':']);
    // A Go method has its receiver before its name.
    let name = named.strip_prefix('(').and_then(|it| it.split_once(')')).map_or(named, |it| it.1);
    let ends = if is_function { b"(<{=" } else { b"({;=" };
    let length = name.bytes().position(|byte| ends.contains(&byte));
    let end = line.len() - name.len() + length.unwrap_or(name.len());
    (is_function || is_container).then(|| (line[..end].trim_end_matches(':'), is_function))
}

/// The title of `int *name(…) {` or `const name = (…) =>`, where `onward` starts with `line`.
fn bare_function<'t>(line: &'t str, onward: &str) -> Option<&'t str> {
    if let Some((title, value)) = line.split_once(" = ")
        && value.trim_start_matches(is_word).starts_with(" =>")
    {
        return Some(title);
    }
    let (head, _) = line.split_once('(')?;
    let (title, value) = head.split_once(" = ").map_or((head, None), |it| (it.0, Some(it.1)));
    let first = title.split(|c| !is_word(c)).next()?;
    let is_name = title.chars().all(|c| is_word(c) || " \t*&<>:,[]~?$.#-".contains(c));
    if !is_name || STATEMENTS.contains(&first) || title.contains("record ") {
        return None;
    }
    let mut depth = 0;
    let close = onward.bytes().take(MAX_HEAD).position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        byte == b')' && depth == 0
    })?;
    let mut lines = onward[close + 1..].lines().map(str::trim);
    let (same, next) = (lines.next()?, lines.next().unwrap_or_default());
    let has_body = match same.find(['{', ';', '.']) {
        Some(at) if same[at..].starts_with(';') || at == 0 => same[at..].starts_with('{'),
        _ => same.contains('{') || next.starts_with(['{', ':']) || next.starts_with("throws "),
    };
    let is_function = match value.map(|value| value.trim_start_matches("async").trim()) {
        None => has_body,
        Some(value) => value.starts_with("function") || (value.is_empty() && same.contains("=>")),
    };
    is_function.then_some(title)
}
