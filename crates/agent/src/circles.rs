//! Noticing a model that goes in circles: the same calls with the same results.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use trench_model::ToolCall;

use crate::tools::RunCommand;
use crate::work::Halt;
use crate::{Output, Tool};

/// The longest circle that is noticed, in steps.
const LONGEST: usize = 6;
/// The model is told after this many rounds, and stopped after one more.
const ROUNDS: usize = 3;

/// A fingerprint of one reply's calls and their results.
#[derive(Default)]
pub(crate) struct Step(Option<DefaultHasher>);

impl Step {
    pub fn add(&mut self, call: &ToolCall, output: &Output) {
        if output.waited {
            return;
        }
        let hasher = self.0.get_or_insert_default();
        (&call.name, &call.arguments).hash(hasher);
        output.content.images.iter().for_each(|image| image.data.hash(hasher));
        let text = &output.content.text;
        if call.name == RunCommand::NAME {
            // Tests that run side by side report in any order.
            let lines = text.lines().filter(|line| !trench_shell::is_note(line));
            lines.map(without_noise).fold(0, u64::wrapping_add).hash(hasher);
        } else {
            text.hash(hasher);
        }
    }
}

/// A fingerprint of `line` without what differs between two runs of the same failing test: how
/// long it took, the addresses of objects and the number of the thread that panicked.
fn without_noise(line: &str) -> u64 {
    let is_number = |word: &str| word.parse::<f32>().is_ok();
    let mut words = line.split_ascii_whitespace().map(|it| it.trim_matches(['(', ')', ',', '.']));
    let (mut hasher, mut previous, mut next) = (DefaultHasher::new(), "", words.next());
    while let Some(word) = next {
        next = words.next();
        let is_noise = (word.starts_with("0x") && previous == "at")
            || word.strip_suffix('s').is_some_and(|it| is_number(it.trim_end_matches('m')))
            || (matches!(next, Some("s" | "ms" | "panicked")) && is_number(word))
            || previous.starts_with("duration_ms");
        if !is_noise {
            word.hash(&mut hasher);
        }
        previous = word;
    }
    hasher.finish()
}

/// The latest steps, newest first.
#[derive(Default)]
pub(crate) struct Circles(VecDeque<u64>);

impl Circles {
    /// Takes in a step, and returns a warning for the model when a circle closes.
    pub fn watch(&mut self, step: Step) -> Result<Option<&'static str>, Halt> {
        let Some(hasher) = step.0 else { return Ok(None) };
        self.0.push_front(hasher.finish());
        self.0.truncate(LONGEST * (ROUNDS + 1));
        for period in 1..=LONGEST {
            let earlier = self.0.iter().skip(period);
            let repeats = self.0.iter().zip(earlier).take_while(|(a, b)| a == b).count();
            if repeats >= period * ROUNDS {
                return Err(Halt::Limit(
                    "Stopped: the model is going in circles, with the same calls and the same \
                     results. Give it a hint, or try a stronger model."
                        .to_owned(),
                ));
            }
            if repeats == period * (ROUNDS - 1) {
                return Ok(Some(
                    "You are going in circles: repeating the same calls with the same results. \
                     Do something different, or say what blocks you. Otherwise the run stops.",
                ));
            }
        }
        Ok(None)
    }
}
