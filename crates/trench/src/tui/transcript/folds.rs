//! What was shown in short, kept for a while so that it can be shown in full.

use std::collections::VecDeque;

use super::call::{Call, Ending};
use crate::tui::text::style::{DIM, ITALIC};
use crate::tui::text::{Line, paragraph};

const MAX_FOLDS: usize = 50;
const MAX_BYTES: usize = 1 << 20;

pub enum Fold {
    Call(Call, Ending),
    Thought(String),
}

#[derive(Default)]
pub struct Folds(VecDeque<Fold>);

impl Folds {
    pub fn keep(&mut self, fold: Fold) {
        let weight = |fold: &Fold| match fold {
            Fold::Call(call, ending) => call.weight(ending),
            Fold::Thought(text) => text.len(),
        };
        while self.0.len() >= MAX_FOLDS || self.0.iter().map(weight).sum::<usize>() > MAX_BYTES {
            self.0.pop_front();
        }
        self.0.push_back(fold);
    }

    /// The latest that has not been opened yet.
    pub fn open(&mut self, width: usize) -> Option<Vec<Line>> {
        Some(match self.0.pop_back()? {
            Fold::Call(call, ending) => call.in_full(&ending, width),
            Fold::Thought(text) => thought(&text, width),
        })
    }
}

/// The model's reasoning.
pub fn thought(text: &str, width: usize) -> Vec<Line> {
    let mut lines = paragraph(&Line::default(), DIM | ITALIC, text.trim(), width);
    lines.retain(|line| !line.is_empty());
    lines
}
