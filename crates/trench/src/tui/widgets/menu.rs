//! A list that narrows as one types, with one item selected.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use crate::tui::terminal::Key;
use crate::tui::text::Line;
use crate::tui::text::style::{BOLD, CYAN, DIM, PLAIN};

const ROWS: usize = 10;
/// Only so much of a label is matched and shown.
const MAX_LABEL: usize = 400;
/// So many items are matched in a few milliseconds.
const SLICE: usize = 5_000;

#[derive(Clone, Debug, Default)]
pub struct Item {
    pub label: String,
    pub detail: String,
    /// What choosing it gives, where that is not the label.
    value: Option<String>,
}

impl Item {
    pub fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Item { label: label.into(), detail: detail.into(), value: None }
    }

    pub fn giving(self, value: impl Into<String>) -> Self {
        Item { value: Some(value.into()), ..self }
    }

    pub fn value(&self) -> &str {
        self.value.as_ref().unwrap_or(&self.label)
    }

    fn short_label(&self) -> &str {
        &self.label[..self.label.floor_char_boundary(MAX_LABEL)]
    }
}

/// An item that matches. The best sorts first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Match {
    is_inexact: bool,
    score: Reverse<u32>,
    index: usize,
}

#[derive(Default)]
pub struct Menu {
    items: Arc<[Item]>,
    query: String,
    /// Best first.
    matches: Vec<Match>,
    /// The items that have yet to be matched with the query.
    pending: VecDeque<usize>,
    selected: usize,
}

impl Menu {
    pub fn new(items: impl Into<Arc<[Item]>>) -> Self {
        let items = items.into();
        let matches = (0..items.len()).map(|index| Match { index, ..Match::default() }).collect();
        Menu { matches, items, ..Menu::default() }
    }

    /// Adds items that came late, without moving the selection from the item that it is on.
    pub fn extend(&mut self, more: Vec<Item>) {
        let is_new = |new: &Item| self.items.iter().all(|item| item.label != new.label);
        let items: Vec<_> =
            self.items.iter().cloned().chain(more.into_iter().filter(is_new)).collect();
        let before = std::mem::replace(self, Menu::new(items));
        self.narrow(&before.query);
        self.finish();
        let chosen = before.matches.get(before.selected).map(|it| it.index);
        self.selected = self.matches.iter().position(|it| Some(it.index) == chosen).unwrap_or(0);
    }

    /// Begins to match `query`. Among very many items, [`Menu::advance`] has the rest to do.
    pub fn narrow(&mut self, query: &str) {
        if query == self.query {
            return;
        }
        // A longer query can only match fewer, and its best are likely among the best so far.
        let matched = std::mem::take(&mut self.matches).into_iter().map(|it| it.index);
        self.pending = match query.starts_with(&self.query) {
            true => matched.chain(self.pending.drain(..)).collect(),
            false => (0..self.items.len()).collect(),
        };
        (self.query, self.selected) = (query.to_owned(), 0);
        self.advance();
    }

    /// Matches some more items, so few that no key waits. Returns whether there were any.
    pub fn advance(&mut self) -> bool {
        let Menu { items, query, matches, pending, .. } = self;
        if pending.is_empty() {
            return false;
        }
        let pattern =
            Pattern::new(query, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
        matches.extend(pending.drain(..SLICE.min(pending.len())).filter_map(|index| {
            let label = items[index].short_label();
            let score = pattern.score(Utf32Str::new(label, &mut buffer), &mut matcher)?;
            Some(Match { is_inexact: label != query, score: Reverse(score), index })
        }));
        matches.sort();
        true
    }

    /// Matches all that is left.
    pub fn finish(&mut self) {
        while self.advance() {}
    }

    pub fn selected(&self) -> Option<&Item> {
        Some(&self.items[self.matches.get(self.selected)?.index])
    }

    /// Moves the selection, or returns `false` if the key is not one that does.
    pub fn press(&mut self, key: &Key) -> bool {
        let Some(last) = self.matches.len().checked_sub(1) else { return false };
        self.selected = match key {
            Key::Up => self.selected.checked_sub(1).unwrap_or(last),
            Key::Down | Key::Ctrl('r') => (self.selected + 1) % (last + 1),
            Key::PageUp => self.selected.saturating_sub(ROWS),
            Key::PageDown => last.min(self.selected + ROWS),
            _ => return false,
        };
        true
    }

    pub fn rows(&self, width: usize, height: usize) -> Vec<Line> {
        let most = ROWS.min(height.saturating_sub(1)).max(1);
        let first =
            self.selected.saturating_sub(most / 2).min(self.matches.len().saturating_sub(most));
        let shown = self.matches.iter().skip(first).take(most).map(|it| &self.items[it.index]);
        let width_of = |text: &str| Line::new(PLAIN, text).width();
        let labels = shown.clone().map(|item| width_of(item.short_label())).max().unwrap_or(0);
        let details = shown.clone().map(|item| width_of(&item.detail)).max().unwrap_or(0);
        let labels = labels.min(width.saturating_sub(4 + details.min(width / 4)));
        let row = |(index, item): (usize, &Item)| {
            let is_selected = first + index == self.selected;
            let (mark, style) = if is_selected { ("▸ ", BOLD | CYAN) } else { ("  ", PLAIN) };
            let label = Line::new(style, item.short_label()).clip(labels).pad(labels + 2);
            Line::new(style, mark).then(&label).with(DIM, &item.detail)
        };
        let mut rows: Vec<_> = shown.enumerate().map(row).collect();
        if self.matches.len() > most {
            rows.push(Line::new(DIM, format!("  {} of {}", self.selected + 1, self.matches.len())));
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_of_very_many_is_found_however_fast_one_types() {
        let names = (0..3 * SLICE).map(|n| format!("m/a/i/n/{n}")).chain(["main".to_owned()]);
        let mut menu = Menu::new(names.map(|name| Item::new(name, "")).collect::<Vec<_>>());
        ["m", "mx", "ma", "main"].iter().for_each(|query| menu.narrow(query));
        assert_eq!(menu.matches.len(), SLICE);
        menu.finish();
        assert_eq!(menu.selected().map(Item::value), Some("main"));
        assert_eq!(menu.matches.len(), 3 * SLICE + 1);
    }
}
