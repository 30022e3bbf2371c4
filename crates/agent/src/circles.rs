//! Noticing a model that goes in circles: the same calls with the same results.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use trench_model::ToolCall;

use crate::Output;
use crate::work::Halt;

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
        let lines = output.content.text.lines().filter(|line| !is_about_this_run(line));
        let words = lines.flat_map(str::split_ascii_whitespace);
        words.filter(|word| !is_duration(word)).for_each(|word| word.hash(hasher));
    }
}

/// Each run has a saved file of its own, and TAP gives each test's time a line.
fn is_about_this_run(line: &str) -> bool {
    trench_shell::is_saved_note(line) || line.contains(" duration_ms")
}

/// A failing test takes `0.03s` one time and `0.04s` the next, and is still the same result.
fn is_duration(word: &str) -> bool {
    let number = word.trim_matches(['(', ')', ',', '.']).strip_suffix('s');
    number.is_some_and(|number| number.trim_end_matches('m').parse::<f32>().is_ok())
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
