//! A question of the agent's. Its subject is printed whole, and one key answers it.

use std::path::Path;

use trench_agent::{Approval, Decision};

use super::{command, diff};
use crate::tui::prompt::Editor;
use crate::tui::terminal::{Frame, Key};
use crate::tui::text::style::{BOLD, DIM, MAGENTA, PLAIN};
use crate::tui::text::{Line, paragraph};

pub struct Question {
    pub id: u64,
    pub call_id: String,
    pub approval: Approval,
    /// What the model should do instead, while the person types it.
    comment: Option<Editor>,
    /// How many rows its subject took on the screen.
    pub rows: usize,
}

impl Question {
    pub fn new(id: u64, call_id: String, approval: Approval) -> Self {
        Question { id, call_id, approval, comment: None, rows: 0 }
    }

    /// What is asked. It goes into the scrollback, where there is room for any length.
    pub fn subject(&self, cwd: &Path, width: usize) -> Vec<Line> {
        let Approval { question, subject, diff, reason, .. } = &self.approval;
        let mut lines =
            paragraph(&Line::new(BOLD | MAGENTA, "? "), BOLD | MAGENTA, question, width);
        match diff {
            Some(change) => {
                let subject = Path::new(subject)
                    .strip_prefix(cwd)
                    .map_or(subject.into(), Path::to_string_lossy);
                lines
                    .push(Line::spaces(2).with(PLAIN, subject).then(&diff::tally(&change.unified)));
                lines.extend(diff::render(&change.unified, usize::MAX, width));
            }
            None if subject.contains('\n') => lines.extend(command(Line::default(), subject)),
            None => lines.extend(command(Line::spaces(2), subject)),
        }
        if let Some(reason) = reason {
            lines.extend(paragraph(&Line::new(DIM, "  Reason: "), PLAIN, reason, width));
        }
        lines
    }

    pub fn is_commenting(&self) -> bool {
        self.comment.is_some()
    }

    /// Enter answers nothing by itself, since it is the key most often pressed blind. Any
    /// other text begins a comment, so that no letter in the middle of a sentence can answer.
    pub fn press(&mut self, key: &Key) -> Option<Decision> {
        match (&mut self.comment, key) {
            (Some(comment), Key::Enter) => return Some(Decision::Refuse(comment.take())),
            (Some(_), Key::Esc) => self.comment = None,
            (Some(comment), _) => comment.press(key),
            (None, Key::Char('y' | 'Y')) => return Some(Decision::Once),
            (None, Key::Char('a' | 'A')) if self.approval.always.is_some() => {
                return Some(Decision::Always);
            }
            (None, Key::Char('n' | 'N')) => return Some(Decision::Refuse(String::new())),
            (None, Key::Tab) => self.comment = Some(Editor::default()),
            (None, Key::Char('!'..) | Key::Paste(_)) => {
                self.comment.insert(Editor::default()).press(key)
            }
            (None, _) => {}
        }
        None
    }

    pub fn frame(&self, width: usize, height: usize) -> Frame {
        if let Some(comment) = &self.comment {
            let mark = Line::new(BOLD | MAGENTA, "› ");
            let mut frame = comment.frame(&mark, "What should it do instead?", width, height);
            frame.rows.push(Line::new(DIM, "  enter refuse and send · esc back"));
            return frame;
        }
        let always = self.approval.always.as_ref().map(|what| ("a", format!("always {what}")));
        let choices = [
            Some(("y", "yes".to_owned())),
            always,
            Some(("n", "no".to_owned())),
            Some(("tab", "no, and say what to do instead".to_owned())),
            Some(("esc", "stop".to_owned())),
        ];
        let row = |(key, meaning): (&str, String)| {
            paragraph(&Line::new(BOLD | MAGENTA, format!("  {key:<5}")), PLAIN, &meaning, width)
        };
        let mut rows: Vec<_> = choices.into_iter().flatten().flat_map(row).collect();
        if self.rows + rows.len() >= height {
            rows.insert(
                0,
                Line::new(BOLD, format!("  ↑ {} rows: scroll up to read all", self.rows)),
            );
        }
        Frame { rows, caret: None }
    }
}
