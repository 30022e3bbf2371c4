//! Light highlighting, a line at a time: comments, strings, numbers and keywords.
//!
//! Grammars would know more, but cost megabytes and cannot take half a file.

use super::languages::{LANGUAGES, Language};
use crate::tui::text::Line;
use crate::tui::text::style::{CYAN, DIM, GREEN, MAGENTA, PLAIN, RED, Style};

#[derive(Clone)]
pub struct Highlighter {
    language: Option<&'static Language>,
    is_diff: bool,
    /// The comment or string that an earlier line left open: its style and what closes it.
    open: Option<(Style, &'static str)>,
}

impl Highlighter {
    /// `info` is what follows a code fence.
    pub fn new(info: &str) -> Self {
        let name = info.split([' ', ',', ':', '{']).next().unwrap_or_default().to_lowercase();
        let language = LANGUAGES.iter().find(|language| has_word(language.names, &name));
        Highlighter { language, is_diff: name == "diff" || name == "patch", open: None }
    }

    pub fn line(&mut self, text: &str) -> Line {
        let Some(language) = self.language else {
            return match text.chars().next() {
                Some('+') if self.is_diff => Line::new(GREEN, text),
                Some('-') if self.is_diff => Line::new(RED, text),
                _ => Line::new(PLAIN, text),
            };
        };
        let (mut line, mut at) = (Line::default(), 0);
        while at < text.len() {
            let follows_space = text[..at].chars().next_back().is_none_or(char::is_whitespace);
            let (style, length) = self.token(language, &text[at..], follows_space);
            line.push(style, &text[at..at + length]);
            at += length;
        }
        // Only a block comment, a triple quote or a backtick runs on to the next line.
        self.open = self.open.filter(|(_, closer)| closer.len() > 1 || *closer == "`");
        line
    }

    /// The style and the length of what `rest` starts with.
    fn token(&mut self, language: &Language, rest: &str, follows_space: bool) -> (Style, usize) {
        if let Some((style, closer)) = self.open {
            let end = end_of(rest, closer);
            self.open = self.open.filter(|_| end.is_none());
            return (style, end.unwrap_or(rest.len()));
        }
        // Neither `$#` nor the `//` of a URL starts a comment.
        let starts = |(opener, closer): &&(&str, &str)| {
            rest.starts_with(opener) && (follows_space || !closer.is_empty())
        };
        if let Some((opener, closer)) = language.comments.iter().find(starts) {
            self.open = Some((DIM, *closer)).filter(|_| !closer.is_empty());
            return (DIM, if closer.is_empty() { rest.len() } else { opener.len() });
        }
        if let Some(quote) = language.quotes.iter().find(|quote| rest.starts_with(*quote))
            && !(language.names.starts_with("rust") && is_lifetime(rest))
        {
            self.open = Some((GREEN, quote));
            return (GREEN, quote.len());
        }
        let word = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(rest);
        match word.chars().next() {
            None => (PLAIN, rest.ceil_char_boundary(1)),
            Some('0'..='9') => (CYAN, word.len()),
            Some(_) if has_word(language.keywords, word) => (MAGENTA, word.len()),
            Some(_) => (PLAIN, word.len()),
        }
    }
}

fn has_word(words: &str, word: &str) -> bool {
    words.split_ascii_whitespace().any(|each| each == word)
}

fn is_lifetime(text: &str) -> bool {
    let mut chars = text.chars();
    chars.next() == Some('\'') && chars.next() != Some('\\') && chars.next() != Some('\'')
}

/// Just past the first `closer` that no backslash escapes.
fn end_of(text: &str, closer: &str) -> Option<usize> {
    let is_real =
        |at: &usize| text[..*at].bytes().rev().take_while(|b| *b == b'\\').count() % 2 == 0;
    text.match_indices(closer).map(|(at, _)| at).find(is_real).map(|at| at + closer.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_comments_are_told_from_code() {
        let mut rust = Highlighter::new("rust,ignore");
        let expected = Line::new(MAGENTA, "let").with(PLAIN, " s: &'a T = ");
        let expected = expected.with(GREEN, r#""if \" //""#).with(PLAIN, "; ").with(DIM, "/* é");
        assert_eq!(rust.line(r#"let s: &'a T = "if \" //"; /* é"#), expected);
        assert_eq!(rust.line("fn */1"), Line::new(DIM, "fn */").with(CYAN, "1"));
    }
}
