//! The one route that every tool call takes, built in, MCP or from a sub-agent:
//! validate, hooks, approval, checkpoint, run, mask, shape.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use trench_model::ToolCall;
use trench_workspace::Project;
use trench_workspace::secrets::{Origin, Secrets};

use crate::checkpoints::Checkpoints;
use crate::context::cut_middle;
use crate::extension::{Extension, consult};
use crate::permissions::{Action, Permissions};
use crate::toolbox::{Bound, Toolbox};
use crate::tools::RunCommand;
use crate::{Agent, Call, Control, Effect, Event, Output, Shortcuts, ToolError};

/// How long a cancelled tool gets to hand in what it has so far.
const GRACE: Duration = Duration::from_millis(80);

pub(crate) const INTERRUPTED: &str =
    "Interrupted, and may have partly run. Check its effect before repeating it.";

/// The stations on the route. A sub-agent's clone shares them with its parent.
#[derive(Clone)]
pub(crate) struct Route {
    pub project: Project,
    pub tools: Toolbox,
    pub extensions: Vec<Arc<dyn Extension>>,
    pub permissions: Arc<Permissions>,
    pub checkpoints: Arc<Checkpoints>,
    pub secrets: Arc<Secrets>,
    pub shortcuts: Arc<Shortcuts>,
    /// Runs the person's own commands, which take no other station.
    pub commands: Arc<RunCommand>,
    pub control: Control,
    /// Held by whichever call may change things, so that changes never interleave.
    pub changing: Arc<tokio::sync::Mutex<()>>,
}

impl Route {
    /// Takes one call from the model to its result, and returns its title with it.
    pub async fn run(&self, agent: &Agent, request: &ToolCall) -> (String, Output) {
        let call = Call::new(agent, request);
        let bound = self.tools.bind(request);
        let title = bound.as_ref().map_or(String::new(), |bound| bound.title.clone());
        let arguments = bound.as_ref().map(|bound| bound.arguments.clone()).unwrap_or_default();
        let [command, path] =
            ["command", "path"].map(|key| arguments[key].as_str().map(str::to_owned));
        let origin = match (&command, &path) {
            (Some(command), _) => Origin::Command(command),
            (None, Some(path)) => Origin::File(path.as_ref()),
            (None, None) => Origin::Other,
        };
        self.control.emit(Event::ToolStart {
            id: call.id().to_owned(),
            name: request.name.clone(),
            title: title.clone(),
            arguments,
        });

        let outcome = match bound {
            Ok(bound) => guard(&call, self.run_bound(bound, request, &call)).await,
            Err(reason) => Err(ToolError(reason)),
        };
        let mut output = outcome.unwrap_or_else(|error| Output::error(error.0));
        // Mask first: a cut could leave half a secret, which no longer matches.
        // Tools keep to the budget themselves, so this cut is only a backstop.
        let masked = self.secrets.mask(&output.content.text, origin);
        output.content.text = cut_middle(&masked, 2 * call.budget());
        if let Some(diff) = &mut output.diff {
            diff.unified = self.secrets.mask(&diff.unified, origin).into_owned();
        }

        self.control.emit(Event::ToolEnd {
            id: call.id().to_owned(),
            name: request.name.clone(),
            is_error: output.is_error,
            text: output.content.text.clone(),
            diff: output.diff.clone(),
        });
        if let Some(items) = output.todo.clone() {
            self.control.emit(Event::Todo { items });
        }
        (title, output)
    }

    async fn run_bound(
        &self,
        bound: Bound,
        request: &ToolCall,
        call: &Call<'_>,
    ) -> Result<Output, ToolError> {
        let effect = self.tools.effect(&request.name);
        let _alone = if effect == Effect::Reads { None } else { Some(self.changing.lock().await) };

        let before = self.extensions.iter().map(|extension| extension.before_tool(request));
        let mut remarks = consult(before.collect()).await?;
        // Other tools ask from inside, once they know the path, diff or command.
        if effect == Effect::Unknown {
            call.permit(Action::Tool { name: &request.name, arguments: &request.arguments })
                .await?;
        }
        let mut output = (bound.run)(call).await.unwrap_or_else(|error| Output::error(error.0));
        output.changed.extend(call.close_checkpoints());

        let after = self.extensions.iter().map(|extension| extension.after_tool(request, &output));
        match consult(after.collect()).await {
            Ok(added) => remarks.extend(added),
            Err(reason) => {
                output.is_error = true;
                remarks.push(reason);
            }
        }
        for remark in remarks.into_iter().chain(bound.remark) {
            output.content.text += &format!("\n{remark}");
        }
        Ok(output)
    }

    /// Hides secret values. Whatever comes from a file or a command passes through here.
    pub fn mask(&self, text: &str) -> String {
        self.secrets.mask(text, Origin::Other).into_owned()
    }
}

/// Whatever a tool does, its call gets a result: a cancel ends it, and a panic is its error.
async fn guard(
    call: &Call<'_>,
    work: impl Future<Output = Result<Output, ToolError>>,
) -> Result<Output, ToolError> {
    let given_up = async {
        call.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        biased;
        outcome = AssertUnwindSafe(work).catch_unwind() => {
            outcome.unwrap_or_else(|_| Err("The tool crashed. Try another way.".into()))
        }
        () = given_up => Err(INTERRUPTED.into()),
    }
}
