//! Text from a model, a file or a command, made harmless for a terminal.

use std::borrow::Cow;

/// `text` with every character that a terminal would obey shown as a symbol or an escape.
/// Line feeds and tabs stay. It works character by character, so a stream may be cut anywhere.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match c {
            // Unicode has a picture for each of these, such as ␛.
            '\0'..='\x1f' if is_active(c) => shown.extend(char::from_u32(0x2400 + u32::from(c))),
            _ if is_active(c) => shown.extend(c.escape_unicode()),
            _ => shown.push(c),
        }
    }
    Cow::Owned(shown)
}

/// Like [`inert`], on one line of at most `max` characters.
pub fn inert_line(text: &str, max: usize) -> String {
    let mut chars = text.trim().chars().map(|c| if c == '\n' { '⏎' } else { c });
    let mut line: String = chars.by_ref().take(max).collect();
    line.extend(chars.next().map(|_| '…'));
    inert(&line).into_owned()
}

/// A Markdown code block that nothing in `text` can close.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", inert(text.trim_end()))
}

/// Control characters, and those that reorder text so that it reads as something else.
pub fn is_active(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_are_shown_and_not_obeyed() {
        assert_eq!(inert("a\x1b[2J\x07\r\nb\rc\t"), "a␛[2J␇\nb␍c\t");
        assert_eq!(inert("\u{9b}1m\u{202e}\x7f"), r"\u{9b}1m\u{202e}\u{7f}");
        assert_eq!(inert_line("one\ntwo three", 7), "one⏎two…");
    }
}
