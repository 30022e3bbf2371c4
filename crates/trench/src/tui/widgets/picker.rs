//! A question that is answered by choosing from a list, or by typing.

use super::menu::{Item, Menu};
use crate::tui::prompt::Editor;
use crate::tui::terminal::{Frame, Key};
use crate::tui::text::style::{BOLD, CYAN, DIM, PLAIN};
use crate::tui::text::{Line, tail};

/// What a picker takes for an answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Item,
    /// What is typed, where no item matches it.
    ItemOrText,
    /// What is typed, which is never shown.
    Secret,
}

pub struct Picker {
    title: String,
    takes: Takes,
    query: Editor,
    pub menu: Menu,
}

/// How a picker closed: with a value, or without.
pub struct Picked(pub Option<String>);

impl Picker {
    pub fn new(title: impl Into<String>, takes: Takes, items: Vec<Item>) -> Self {
        Picker { title: title.into(), takes, query: Editor::default(), menu: Menu::new(items) }
    }

    pub fn press(&mut self, key: &Key) -> Option<Picked> {
        match key {
            Key::Esc | Key::Ctrl('c') => return Some(Picked(None)),
            Key::Ctrl('d') if self.query.is_empty() => return Some(Picked(None)),
            Key::Enter | Key::Tab => {
                let typed = Some(self.query.contents().trim().to_owned());
                let typed = typed.filter(|text| self.takes != Takes::Item && !text.is_empty());
                let chosen = self.menu.selected().map(|item| item.value().to_owned());
                return chosen.or(typed).map(|value| Picked(Some(value)));
            }
            Key::Paste(text) => self.query.insert(text.trim()),
            _ if self.menu.press(key) => {}
            Key::Newline => {}
            _ => self.query.press(key),
        }
        self.menu.narrow(self.query.text());
        self.menu.finish();
        None
    }

    pub fn frame(&self, width: usize, height: usize) -> Frame {
        let shown = |text: &str| match self.takes {
            Takes::Secret => "•".repeat(text.chars().count()),
            _ => text.to_owned(),
        };
        let (before, after) = self.query.text().split_at(self.query.caret());
        let before = shown(tail(before, width.saturating_sub(4)));
        let mut query = Line::new(BOLD | CYAN, "› ").with(PLAIN, before);
        let column = query.width();
        query.push(PLAIN, &shown(after));
        if self.query.is_empty() && self.takes != Takes::Secret {
            query.push(DIM, "Type to filter");
        }

        let mut rows = Line::new(BOLD, &self.title).fill(width);
        let caret = Some((rows.len(), column));
        rows.push(query);
        rows.extend(self.menu.rows(width, height.saturating_sub(rows.len() + 2)));
        let hint = match (self.menu.selected(), self.takes) {
            (Some(_), _) => "enter choose · esc cancel",
            (None, Takes::Item) => "nothing matches · esc cancel",
            (None, _) => "enter confirm · esc cancel",
        };
        rows.push(Line::new(DIM, format!("  {hint}")));
        Frame { rows, caret }
    }
}
