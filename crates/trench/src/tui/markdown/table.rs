//! Tables: columns where they fit, and one record after another where they do not.

use super::inline::inline;
use crate::tui::text::Line;
use crate::tui::text::style::{BOLD, DIM, PLAIN};

const GAP: usize = 2;
/// Narrower columns would break most words.
const MIN_COLUMN: usize = 12;

pub fn render(source: &[String], width: usize) -> Vec<Line> {
    let mut rows: Vec<Vec<String>> = source.iter().map(|row| cells(row)).collect();
    let is_rule = |cell: &String| cell.contains('-') && cell.chars().all(|c| "-:".contains(c));
    let has_head = rows.get(1).is_some_and(|row| row.iter().all(is_rule));
    let alignments = if has_head { rows.remove(1) } else { Vec::new() };
    let styled = |(index, row): (usize, &Vec<String>)| {
        let style = if has_head && index == 0 { BOLD } else { PLAIN };
        row.iter().map(|cell| inline(cell, style)).collect()
    };
    let rows: Vec<Vec<Line>> = rows.iter().enumerate().map(styled).collect();
    let Some(widths) = column_widths(&rows, width) else { return records(&rows, has_head, width) };

    let mut out = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, room)| cell.fill(*room)).collect();
        for depth in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let (mut line, mut start) = (Line::default(), 0);
            for (column, (cell, room)) in cells.iter().zip(&widths).enumerate() {
                if let Some(text) = cell.get(depth) {
                    let spare = room.saturating_sub(text.width());
                    let shift = match alignments.get(column) {
                        Some(rule) if rule.starts_with(':') && rule.ends_with(':') => spare / 2,
                        Some(rule) if rule.ends_with(':') => spare,
                        _ => 0,
                    };
                    line = line.pad(start + shift).then(text);
                }
                start += room + GAP;
            }
            out.push(line);
        }
        if has_head && index == 0 {
            let rules: Vec<_> = widths.iter().map(|room| "─".repeat(*room)).collect();
            out.push(Line::new(DIM, rules.join(&" ".repeat(GAP))));
        }
    }
    out
}

fn cells(row: &str) -> Vec<String> {
    let row = row.trim().replace("\\|", "\n");
    let row = row.strip_prefix('|').unwrap_or(&row);
    let row = row.strip_suffix('|').unwrap_or(row);
    let (has_code, mut in_code) = (row.matches('`').count().is_multiple_of(2), false);
    let divides = |c| {
        in_code ^= has_code && c == '`';
        c == '|' && !in_code
    };
    row.split(divides).map(|cell| cell.trim().replace('\n', "|").replace("<br>", " ")).collect()
}

/// Narrow columns get what they need, and wide ones share the rest.
fn column_widths(rows: &[Vec<Line>], width: usize) -> Option<Vec<usize>> {
    let columns = rows.iter().map(Vec::len).max()?;
    let room = width.checked_sub(GAP * (columns - 1))?;
    let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max();
    let wanted: Vec<usize> = (0..columns).filter_map(widest).collect();
    let capped = |cap: usize| wanted.iter().map(move |wanted| cap.min(*wanted));
    let cap =
        (MIN_COLUMN..=room.max(MIN_COLUMN)).rfind(|cap| capped(*cap).sum::<usize>() <= room)?;
    Some(capped(cap).collect())
}

fn records(rows: &[Vec<Line>], has_head: bool, width: usize) -> Vec<Line> {
    let (head, rows) = rows.split_at(usize::from(has_head && rows.len() > 1));
    let mut out = Vec::new();
    for row in rows {
        out.extend((!out.is_empty()).then(Line::default));
        for (column, cell) in row.iter().enumerate() {
            let name = head.first().and_then(|head| head.get(column));
            let name = name.map(|name| name.clone().with(DIM, ": ")).unwrap_or_default();
            out.extend(name.then(cell).wrap(width, &Line::default(), &Line::spaces(2)));
        }
    }
    out
}
