//! Text being edited, and the keys that edit it.

use std::ops::Range;

use unicode_segmentation::{GraphemeCursor, UnicodeSegmentation};

use crate::tui::terminal::Key;

/// A larger paste is folded into a label.
const MAX_PASTE_LINES: usize = 10;
const MAX_PASTE_BYTES: usize = 1500;
/// A folded paste is one of these private-use characters, so every key treats it as a unit.
const FOLDS: Range<u32> = 0x10_f000..0x10_fff0;
const MAX_UNDO: usize = 100;

#[derive(Default)]
pub struct Editor {
    text: String,
    caret: usize,
    pastes: Vec<String>,
    killed: String,
    undo: Vec<(String, usize)>,
    /// Whether the last key added to a word. A word is undone in one step.
    is_in_word: bool,
}

impl Editor {
    /// The text with its pastes still folded.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn caret(&self) -> usize {
        self.caret
    }

    pub fn move_to(&mut self, caret: usize) {
        self.caret = caret;
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// The paste that `c` stands for, if any.
    pub fn folded(&self, c: char) -> Option<&str> {
        Some(self.pastes.get(u32::from(c).checked_sub(FOLDS.start)? as usize)?)
    }

    /// The paste just before the caret, if any.
    pub fn fold_at_caret(&self) -> Option<&str> {
        self.folded(self.text[..self.caret].chars().next_back()?)
    }

    /// The text as it would be sent.
    pub fn contents(&self) -> String {
        self.unfolded(&self.text)
    }

    fn unfolded(&self, text: &str) -> String {
        let mut unfolded = String::new();
        for c in text.chars() {
            match self.folded(c) {
                Some(paste) => unfolded.push_str(paste),
                None => unfolded.push(c),
            }
        }
        unfolded
    }

    /// Empties it for good, and returns its contents.
    pub fn take(&mut self) -> String {
        let contents = self.contents();
        *self = Editor { killed: self.unfolded(&self.killed), ..Editor::default() };
        contents
    }

    pub fn set(&mut self, text: &str) {
        self.replace(0..self.text.len(), text);
    }

    /// Puts `text` in the place of `range`, and the caret after it.
    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        if range.is_empty() && text.is_empty() {
            return;
        }
        let is_letter = range.is_empty() && text.len() <= 4 && !text.contains(char::is_whitespace);
        if !(std::mem::replace(&mut self.is_in_word, is_letter) && is_letter) {
            if self.undo.len() == MAX_UNDO {
                self.undo.remove(0);
            }
            self.undo.push((self.text.clone(), self.caret));
        }
        self.caret = range.start + text.len();
        self.text.replace_range(range, text);
    }

    pub fn insert(&mut self, text: &str) {
        self.replace(self.caret..self.caret, text);
    }

    fn paste(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let is_large = text.len() > MAX_PASTE_BYTES || text.lines().count() > MAX_PASTE_LINES;
        let fold = FOLDS.clone().nth(self.pastes.len()).and_then(char::from_u32);
        self.is_in_word = false;
        match fold.filter(|_| is_large || text.contains(|c| FOLDS.contains(&u32::from(c)))) {
            Some(fold) => {
                self.pastes.push(text);
                self.insert(&fold.to_string());
            }
            None => self.insert(&text),
        }
    }

    /// Acts on an editing key, and ignores any other.
    pub fn press(&mut self, key: &Key) {
        let caret = self.caret;
        match key {
            Key::Char(c) => self.insert(&c.to_string()),
            Key::Newline => self.insert("\n"),
            Key::Paste(text) => self.paste(text),
            Key::Tab => {
                if let Some(paste) = self.fold_at_caret().map(str::to_owned) {
                    self.replace(self.text.floor_char_boundary(caret - 1)..caret, &paste);
                }
            }
            Key::Left => self.caret = self.before(),
            Key::Right => self.caret = self.after(),
            Key::WordLeft => self.caret = self.word_before(),
            Key::WordRight => self.caret = self.word_after(),
            Key::Home => self.caret = self.line().start,
            Key::End => self.caret = self.line().end,
            Key::Backspace => self.replace(self.before()..caret, ""),
            Key::Delete | Key::Ctrl('d') => self.replace(caret..self.after(), ""),
            Key::WordBackspace => self.kill(self.word_before()..caret),
            Key::Alt('d') => self.kill(caret..self.word_after()),
            Key::Ctrl('w') => {
                let kept = self.text[..caret].trim_end();
                self.kill(kept.trim_end_matches(|c: char| !c.is_whitespace()).len()..caret);
            }
            // At the edge of a line, these take the line break.
            Key::Ctrl('u') => self.kill(self.line().start.min(self.before())..caret),
            Key::Ctrl('k') => self.kill(caret..self.line().end.max(self.after())),
            Key::Ctrl('y') => self.insert(&self.killed.clone()),
            Key::Ctrl('_') => {
                self.is_in_word = false;
                if let Some(earlier) = self.undo.pop() {
                    (self.text, self.caret) = earlier;
                }
            }
            _ => {}
        }
    }

    fn kill(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.killed = self.text[range.clone()].to_owned();
            self.replace(range, "");
        }
    }

    fn before(&self) -> usize {
        let mut cursor = GraphemeCursor::new(self.caret, self.text.len(), true);
        cursor.prev_boundary(&self.text, 0).ok().flatten().unwrap_or(self.caret)
    }

    fn after(&self) -> usize {
        let mut cursor = GraphemeCursor::new(self.caret, self.text.len(), true);
        cursor.next_boundary(&self.text, 0).ok().flatten().unwrap_or(self.caret)
    }

    fn word_before(&self) -> usize {
        self.caret - word_length(self.text[..self.caret].graphemes(true).rev())
    }

    fn word_after(&self) -> usize {
        self.caret + word_length(self.text[self.caret..].graphemes(true))
    }

    /// The line that holds the caret.
    fn line(&self) -> Range<usize> {
        let (before, after) = self.text.split_at(self.caret);
        before.rfind('\n').map_or(0, |at| at + 1)
            ..self.caret + after.find('\n').unwrap_or(after.len())
    }
}

/// The bytes up to the far end of the next word.
fn word_length<'a>(characters: impl Iterator<Item = &'a str>) -> usize {
    let mut has_begun = false;
    let belongs = |character: &&str| {
        let is_letter = character.starts_with(|c: char| c.is_alphanumeric() || c == '_');
        has_begun |= is_letter;
        is_letter || !has_begun
    };
    characters.take_while(belongs).map(str::len).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(text: &str, keys: &[Key]) -> String {
        let mut editor = Editor::default();
        text.chars().for_each(|c| editor.press(&Key::Char(c)));
        keys.iter().for_each(|key| editor.press(key));
        editor.insert("|");
        editor.take()
    }

    #[test]
    fn keys_work_as_in_a_shell() {
        assert_eq!(after("a src/b.rs ", &[Key::Ctrl('w')]), "a |");
        assert_eq!(after("a src/b.rs", &[Key::WordBackspace, Key::WordLeft]), "a src/|b.");
        assert_eq!(
            after("a\nb c", &[Key::Home, Key::Alt('d'), Key::End, Key::Ctrl('y')]),
            "a\n cb|"
        );
        assert_eq!(after("a\nb", &[Key::Ctrl('u'), Key::Ctrl('u')]), "a|");
        assert_eq!(after("one two", &[Key::Ctrl('_')]), "one |");
    }

    #[test]
    fn what_looks_like_one_character_is_deleted_as_one() {
        assert_eq!(after("ae\u{301}👨‍👩‍👧", &[Key::Backspace, Key::Left]), "a|e\u{301}");
    }

    #[test]
    fn a_large_paste_is_one_unit_until_it_is_unfolded() {
        let paste = Key::Paste("x\r\n".repeat(50));
        assert_eq!(after("a", &[paste.clone(), Key::Backspace]), "a|");
        let edited = after("", &[paste, Key::Tab, Key::Backspace]);
        assert_eq!(edited, format!("{}x|", "x\n".repeat(49)));
    }
}
