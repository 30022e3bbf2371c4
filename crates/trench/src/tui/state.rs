//! Everything that is on the screen, and how keys and events change it. `view` draws it.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use trench_agent::{Decision, Event, Mode};

use super::prompt::Prompt;
use super::terminal::Key;
use super::text::Line;
use super::text::style::DIM;
use super::transcript::Transcript;
use super::widgets::approval::Question;
use super::widgets::outcome;
use super::widgets::picker::{Picked, Picker};
use super::widgets::status::Status;

/// A question waits for such a pause in the typing of a message.
const TYPING_PAUSE: Duration = Duration::from_millis(700);
/// Nobody reads a question this fast: a key that comes sooner goes on with the message.
const REACTION: Duration = Duration::from_millis(500);

/// What a key asks for, beyond a change to the screen.
pub enum Intent {
    Send(String),
    Picked(Option<String>),
    AcceptPlan,
    Interrupt,
    Withdraw,
    Answer(u64, Decision),
    SetMode(Mode),
    Edit,
    Clear,
    Suspend,
    Leave,
}

/// A line that was sent during the work.
pub struct Queued {
    pub text: String,
    /// Set if the model gets it at its next step. A command waits for the end.
    pub steer: Option<u64>,
}

pub struct State {
    pub transcript: Transcript,
    pub prompt: Prompt,
    pub status: Status,
    pub picker: Option<Picker>,
    /// When the work under way began.
    pub working: Option<Instant>,
    pub is_compacting: bool,
    pub queue: VecDeque<Queued>,
    /// Whether Enter accepts a plan.
    pub offers_plan: bool,
    questions: VecDeque<Question>,
    /// When the first of the questions appeared, once it has.
    asked_at: Option<Instant>,
    typed_at: Instant,
    /// The folder from which files are named.
    pub cwd: PathBuf,
}

impl State {
    pub fn new(prompt: Prompt, cwd: PathBuf) -> Self {
        State {
            transcript: Transcript::default(),
            prompt,
            status: Status::default(),
            picker: None,
            working: None,
            is_compacting: false,
            queue: VecDeque::new(),
            offers_plan: false,
            questions: VecDeque::new(),
            asked_at: None,
            typed_at: Instant::now(),
            cwd,
        }
    }

    pub fn show(&mut self, event: Event) {
        match &event {
            Event::Steered { id, .. } => self.queue.retain(|queued| queued.steer != Some(*id)),
            Event::Step { cost_usd, context_tokens, window, .. } => {
                (self.status.tokens, self.status.window) = (*context_tokens, *window);
                self.status.cost_usd = self.status.cost_usd.zip(*cost_usd).map(|(a, b)| a + b);
            }
            Event::Approval { id, call_id, approval } => {
                self.questions.push_back(Question::new(*id, call_id.clone(), approval.clone()));
            }
            Event::ToolEnd { id, .. } => self.drop_questions(|question| question.call_id == *id),
            Event::Mode { mode } => self.status.mode = *mode,
            Event::Compacting => self.is_compacting = true,
            Event::Compacted { after, .. } => {
                (self.is_compacting, self.status.tokens) = (false, *after)
            }
            Event::Result(ending) => {
                let took = self.working.map(|since| since.elapsed()).unwrap_or_default();
                self.transcript.settle();
                let lines = outcome::render(ending, took, &self.cwd, self.transcript.width);
                self.transcript.print(lines);
            }
            _ => {}
        }
        self.transcript.show(event);
    }

    pub fn end_work(&mut self) {
        (self.working, self.is_compacting) = (None, false);
        self.drop_questions(|_| true);
        self.prompt.completion.set_files(None, &self.prompt.editor);
    }

    pub fn press(&mut self, key: &Key) -> Option<Intent> {
        if *key == Key::Ctrl('z') {
            return Some(Intent::Suspend);
        }
        if let Some(picker) = &mut self.picker {
            return picker.press(key).map(|Picked(value)| Intent::Picked(value));
        }
        let (is_empty, is_working) = (self.prompt.editor.is_empty(), self.working.is_some());
        if self.asked_at.is_some_and(|at| is_empty || at.elapsed() >= REACTION) {
            return self.answer(key);
        }
        // Whoever types on through a question has not seen it yet.
        self.asked_at = self.asked_at.map(|_| Instant::now());
        self.typed_at = Instant::now();
        Some(match key {
            Key::BackTab => Intent::SetMode(next_mode(self.status.mode)),
            Key::Ctrl('l') => Intent::Clear,
            Key::Ctrl('o') => {
                self.transcript.unfold();
                return None;
            }
            _ if self.prompt.is_choosing() => {
                Intent::Send(self.prompt.press(key, self.transcript.width)?)
            }
            Key::Esc if is_working => Intent::Interrupt,
            Key::Ctrl('c') if is_empty && is_working => Intent::Interrupt,
            Key::Ctrl('c' | 'd') if is_empty && !is_working => Intent::Leave,
            Key::Ctrl('g') => Intent::Edit,
            Key::Up if is_empty && !self.queue.is_empty() => Intent::Withdraw,
            Key::Enter if is_empty && self.is_plan_on_offer() => Intent::AcceptPlan,
            _ => Intent::Send(self.prompt.press(key, self.transcript.width)?),
        })
    }

    pub fn is_plan_on_offer(&self) -> bool {
        self.offers_plan && self.working.is_none() && self.status.mode == Mode::Plan
    }

    /// The question that is on the screen.
    pub fn question(&self) -> Option<&Question> {
        self.asked_at.and(self.questions.front())
    }

    /// When the next question may appear, if one is waiting.
    pub fn question_due(&self) -> Option<Instant> {
        let pause = if self.prompt.editor.is_empty() { Duration::ZERO } else { TYPING_PAUSE };
        (self.asked_at.is_none() && !self.questions.is_empty()).then(|| self.typed_at + pause)
    }

    /// Shows the next question. Keys that were typed before must have been taken by now.
    pub fn ask(&mut self) {
        if let Some(question) = self.questions.front_mut() {
            let width = self.transcript.width;
            let subject = question.subject(&self.cwd, width);
            question.rows = subject.iter().map(|line| line.width().div_ceil(width).max(1)).sum();
            self.transcript.ask(&question.call_id, subject);
            self.asked_at = Some(Instant::now());
        }
    }

    fn answer(&mut self, key: &Key) -> Option<Intent> {
        let question = self.questions.front_mut()?;
        if *key == Key::Ctrl('c') || (*key == Key::Esc && !question.is_commenting()) {
            return Some(Intent::Interrupt);
        }
        let decision = question.press(key)?;
        let id = question.id;
        if !matches!(decision, Decision::Refuse(_)) {
            let note =
                if decision == Decision::Once { "  Allowed" } else { "  Allowed from now on" };
            self.transcript.append(Line::new(DIM, note));
        }
        self.transcript.answered(&question.call_id);
        self.drop_questions(|question| question.id == id);
        Some(Intent::Answer(id, decision))
    }

    fn drop_questions(&mut self, is_over: impl Fn(&Question) -> bool) {
        self.asked_at = self.asked_at.filter(|_| !self.questions.front().is_some_and(&is_over));
        self.questions.retain(|question| !is_over(question));
    }
}

/// `full` is not on the way round: nobody should pass through it while the agent works.
fn next_mode(mode: Mode) -> Mode {
    match mode {
        Mode::Auto | Mode::Full => Mode::Plan,
        Mode::Plan => Mode::Ask,
        Mode::Ask => Mode::Auto,
    }
}
