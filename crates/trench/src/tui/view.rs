//! From the state to the live rows: what is under way, and below it whatever takes the keys.

use std::time::Duration;

use super::state::State;
use super::terminal::Frame;
use super::text::style::{BOLD, CYAN, DIM, PLAIN};
use super::text::{Line, amounts, keep_last, tail};

/// How often the screen changes by itself while the agent works.
pub const TICK: Duration = Duration::from_millis(125);
const SPINNER: [&str; 8] = ["⠋", "⠙", "⠸", "⢰", "⣠", "⣄", "⡆", "⠇"];
const DRAFT: &str = "  Your message waits: ";
/// A row above the cursor that is no wider than this fits any window that is likely.
const NARROW: usize = 30;

pub fn frame(state: &State, width: usize, height: usize) -> Frame {
    let (mut above, mut input) = match (&state.picker, state.question()) {
        (Some(picker), _) => (Vec::new(), picker.frame(width, height)),
        (_, Some(question)) => {
            let mut frame = question.frame(width, height);
            let draft = state.prompt.editor.contents();
            if !draft.is_empty() {
                let end = tail(&draft, width.saturating_sub(DRAFT.len()));
                frame.rows.extend([Line::default(), Line::new(DIM, DRAFT).with(DIM, end)]);
            }
            (Vec::new(), frame)
        }
        _ => {
            let status = state.status.line(width);
            (activity(state), state.prompt.frame(invitation(state, width), status, width, height))
        }
    };
    // Unless the person is typing, the cursor waits where a resize cannot mislead it.
    let is_typing = !state.prompt.editor.is_empty() || state.prompt.is_choosing();
    if !is_typing && above.iter().any(|row| row.width() > NARROW) {
        input.caret = None;
    }
    above.push(Line::default());
    input.rows.truncate(height);
    let above = keep_last(above, height.saturating_sub(input.rows.len() + 1));
    let caret = input.caret.filter(|(row, _)| *row < height);
    Frame {
        caret: caret.map(|(row, column)| (above.len() + row, column.min(width - 1))),
        rows: above.into_iter().chain(input.rows).map(|row| row.clip(width)).collect(),
    }
}

fn activity(state: &State) -> Vec<Line> {
    let Some(elapsed) = state.working.map(|since| since.elapsed()) else { return Vec::new() };
    let spinner = SPINNER[(elapsed.as_millis() / TICK.as_millis()) as usize % SPINNER.len()];
    let doing = if state.is_compacting { "Compacting" } else { state.transcript.activity() };
    let facts = format!(" {} · esc to interrupt", amounts::duration(elapsed));
    let mut rows = state.transcript.unfinished();
    rows.push(Line::default());
    rows.push(Line::new(CYAN, spinner).with(PLAIN, format!(" {doing}")).with(DIM, facts));
    for queued in &state.queue {
        let when = if queued.steer.is_some() { "  next step: " } else { "  afterwards: " };
        let start = &queued.text[..queued.text.floor_char_boundary(1000)];
        rows.push(Line::new(DIM, when).with(BOLD, start));
    }
    rows
}

fn invitation(state: &State, width: usize) -> &'static str {
    match state.working {
        Some(_) if !state.queue.is_empty() => "↑ takes the last one back",
        Some(_) => "Type to steer",
        None if state.is_plan_on_offer() && width >= 72 => {
            "Enter accepts the plan and goes on in auto; or say what to change"
        }
        None if state.is_plan_on_offer() => "Enter accepts the plan, in auto",
        None if width >= 64 => "Describe a task  ·  / commands  @ files  ! shell",
        None => "Describe a task, or /help",
    }
}
