//! Running the calls of one reply: which go together, and which must not run at all.

use futures_util::StreamExt;
use trench_model::{Reply, Stop, ToolCall, ToolResult};

use crate::circles::Step;
use crate::session::Entry;
use crate::work::Halt;
use crate::{Agent, Effect, Output};

/// The most read-only calls that run at once.
const WIDTH: usize = 8;

impl Agent {
    /// Gives every call of a reply its result, in order.
    pub(crate) async fn run_calls(&mut self, reply: &Reply) -> Result<Step, Halt> {
        let calls: Vec<_> = reply.calls().cloned().collect();
        let tools = self.route.tools.clone();
        let reads = |call: &ToolCall| tools.effect(&call.name) == Effect::Reads;
        let cancel = self.route.control.cancellation();
        let mut step = Step::default();
        let mut skip = (reply.stop != Stop::Done).then(|| {
            "Not run: your reply was cut off. Send less at a time, such as a file in parts."
                .to_owned()
        });

        for group in calls.chunk_by(|a, b| reads(a) && reads(b)) {
            if cancel.is_cancelled() {
                skip = Some("Not run: the user interrupted.".to_owned());
            } else if self.session.save().is_err() {
                // A call that the log does not know of could run a second time after a crash.
                skip = Some("Not run: the session could not be saved.".to_owned());
            }
            let outputs = match &skip {
                Some(reason) => vec![(String::new(), Output::error(reason)); group.len()],
                None => {
                    let runs: Vec<_> =
                        group.iter().map(|call| self.route.run(self, call)).collect();
                    futures_util::stream::iter(runs).buffered(WIDTH).collect().await
                }
            };
            for (call, (title, output)) in group.iter().zip(outputs) {
                if output.is_error && tools.effect(&call.name) == Effect::Edits {
                    // What follows was written in the belief that this change had been made.
                    skip.get_or_insert_with(|| {
                        format!("Skipped: the {} before it failed. Mend that first.", call.name)
                    });
                }
                // A call that is too long is cut off somewhere else each time, and is still the same.
                let bare = || ToolCall { arguments: String::new(), ..call.clone() };
                step.add((reply.stop != Stop::Done).then(bare).as_ref().unwrap_or(call), &output);
                self.record_result(call, title, output);
            }
        }
        if cancel.is_cancelled() && !calls.is_empty() { Err(Halt::Interrupted) } else { Ok(step) }
    }

    pub(crate) fn record_result(&mut self, call: &ToolCall, title: String, output: Output) {
        let Output { content, is_error, diff, changed, todo, .. } = output;
        self.changed.extend(changed.iter().cloned());
        let result = ToolResult { call_id: call.id.clone(), content, is_error };
        self.record(Entry::Result { result, title, diff, changed, todo });
    }
}
