//! The prompt: an editor with history and completion.

mod completion;
mod editor;
mod history;
mod layout;

use completion::Completion;
pub use editor::Editor;
pub use history::History;
use layout::Layout;

use super::terminal::{Frame, Key};
use super::text::Line;
use super::text::style::{BOLD, CYAN, DIM, MAGENTA};
use super::widgets::menu::Item;
use super::widgets::picker::{Picked, Picker, Takes};

/// The width of the mark before the text.
const MARGIN: usize = 2;

pub struct Prompt {
    pub editor: Editor,
    pub completion: Completion,
    pub history: History,
    search: Option<Picker>,
}

impl Prompt {
    pub fn new(history: History) -> Self {
        Prompt {
            editor: Editor::default(),
            completion: Completion::default(),
            history,
            search: None,
        }
    }

    /// Whether a menu is open, which takes Esc and the arrows for itself.
    pub fn is_choosing(&self) -> bool {
        self.search.is_some() || self.completion.menu().is_some()
    }

    /// Acts on a key, and returns the text if the key sends it.
    pub fn press(&mut self, key: &Key, width: usize) -> Option<String> {
        if let Some(search) = &mut self.search {
            let Picked(found) = search.press(key)?;
            found.inspect(|text| self.editor.set(text));
            self.search = None;
            return None;
        }
        while matches!(key, Key::Tab | Key::Enter) && self.completion.advance() {}
        let has_menu = self.completion.menu().is_some();
        let caret = self.editor.caret();
        match key {
            _ if self.completion.menu_mut().is_some_and(|menu| menu.press(key)) => return None,
            Key::Esc => self.completion.dismiss(),
            Key::Tab | Key::Enter if has_menu => {
                if self.completion.accept(&mut self.editor) && *key == Key::Enter {
                    return self.send();
                }
            }
            Key::Enter if self.editor.text()[..caret].ends_with('\\') => {
                self.editor.replace(caret - 1..caret, "\n");
            }
            Key::Enter => return self.send(),
            // A recalled command opens no menu, which would take the arrows from the history.
            Key::Up | Key::Down => {
                self.climb(if *key == Key::Up { -1 } else { 1 }, width);
                return None;
            }
            Key::Ctrl('r') => {
                let items = self.history.prompts().into_iter().map(|text| Item::new(text, ""));
                self.search = Some(Picker::new("Earlier prompts", Takes::Item, items.collect()));
            }
            Key::Ctrl('c') => self.editor.set(""),
            _ => self.editor.press(key),
        }
        self.completion.follow(&self.editor);
        None
    }

    /// Puts a message that was not sent back, before whatever has been typed since.
    pub fn put_back(&mut self, text: &str) {
        let gap = if self.editor.is_empty() { "" } else { "\n" };
        self.editor.replace(0..0, &format!("{text}{gap}"));
        self.editor.move_to(self.editor.text().len());
        self.completion.dismiss();
    }

    fn send(&mut self) -> Option<String> {
        let text = self.editor.take();
        self.completion.follow(&self.editor);
        let text =
            Some(text.trim_start_matches('\n').trim_end()).filter(|text| !text.is_empty())?;
        self.history.add(text);
        Some(text.to_owned())
    }

    /// Moves by rows in the text, and past its edge through the history.
    fn climb(&mut self, rows: isize, width: usize) {
        match Layout::new(&self.editor, width.saturating_sub(MARGIN)).caret_moved(rows) {
            Some(caret) => self.editor.move_to(caret),
            None => {
                if let Some(text) = self.history.browse(-rows, self.editor.contents()) {
                    self.editor.set(text);
                }
            }
        }
    }

    /// The editor and, under a rule, a menu or else `status`.
    pub fn frame(&self, invitation: &str, status: Line, width: usize, height: usize) -> Frame {
        if let Some(search) = &self.search {
            return search.frame(width, height);
        }
        let is_command = self.editor.text().starts_with('!');
        let mark = Line::new(BOLD | if is_command { MAGENTA } else { CYAN }, "› ");
        let mut frame = self.editor.frame(&mark, invitation, width, height);
        let hint = match self.editor.fold_at_caret() {
            Some(_) => "── tab unfolds the paste ",
            None if is_command => "── runs as you, outside the sandbox ",
            None => "",
        };
        let rest = "─".repeat(width.saturating_sub(hint.chars().count() + 1));
        frame.rows.push(Line::new(DIM, hint).with(DIM, rest));
        match self.completion.menu() {
            Some(menu) => frame.rows.extend(menu.rows(width, height / 2)),
            None => frame.rows.push(status),
        }
        frame
    }
}

impl Editor {
    /// The rows around the caret, after `mark`. `invitation` stands in for empty text.
    pub fn frame(&self, mark: &Line, invitation: &str, width: usize, height: usize) -> Frame {
        if self.is_empty() {
            return Frame {
                rows: vec![mark.clone().with(DIM, invitation)],
                caret: Some((0, MARGIN)),
            };
        }
        let layout = Layout::new(self, width.saturating_sub(MARGIN));
        let ((row, column), most) = (layout.caret(), (height / 2).max(1));
        let first = row.saturating_sub(most / 2).min(layout.height().saturating_sub(most));
        let end = layout.height().min(first + most);
        let margin = |index: usize| match index {
            0 => mark.clone(),
            _ if index == first => Line::new(DIM, "↑ "),
            _ if index + 1 == end && end < layout.height() => Line::new(DIM, "↓ "),
            _ => Line::spaces(MARGIN),
        };
        let rows = (first..end).map(|index| margin(index).then(&layout.row(index))).collect();
        Frame { rows, caret: Some((row - first, MARGIN + column)) }
    }
}

/// How a path is written in a prompt.
pub fn mention(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
}
