//! The model's to-do list.

use trench_agent::{Todo, TodoStatus};

use crate::tui::text::Line;
use crate::tui::text::style::{BOLD, CYAN, DIM, GREEN, PLAIN};

/// At most `most` items, around the first that is not done.
pub fn render(items: &[Todo], most: usize, width: usize) -> Vec<Line> {
    let done = items.iter().take_while(|item| item.status == TodoStatus::Done).count();
    let first = done.saturating_sub(1).min(items.len().saturating_sub(most));
    let row = |item: &Todo| match item.status {
        TodoStatus::Done => Line::new(GREEN, "  ✓ ").with(DIM, &item.text),
        TodoStatus::InProgress => Line::new(CYAN, "  ● ").with(BOLD, &item.text),
        TodoStatus::Pending => Line::new(DIM, "  ○ ").with(PLAIN, &item.text),
    };
    let mut rows: Vec<_> = items[first..].iter().take(most).map(|it| row(it).clip(width)).collect();
    if let later @ 1.. = items.len() - first - rows.len() {
        rows.push(Line::new(DIM, format!("    and {later} more")));
    }
    rows
}
