//! What a command asks for beyond the sandbox, and what it gets.

use std::path::Path;

use serde::Deserialize;
use trench_shell::Access;
use trench_workspace::Project;

use crate::permissions::Action;
use crate::{Call, ToolError};

/// The `access` argument. The model is told of one word or path; a list of them works too.
#[derive(Deserialize)]
#[serde(untagged, expecting = "access must be \"network\", \"unconfined\" or a path")]
pub(super) enum Wish {
    One(String),
    Several(Vec<String>),
}

impl Wish {
    pub fn to_access(&self, project: &Project) -> Result<Access, ToolError> {
        let words = match self {
            Wish::One(word) => std::slice::from_ref(word),
            Wish::Several(words) => words,
        };
        let mut access = Access::default();
        for word in words.iter().map(|word| word.trim()) {
            match word {
                "" | "none" | "default" => {}
                "network" => access.network = true,
                "unconfined" => access.unconfined = true,
                _ if word.starts_with(['/', '~', '.']) => {
                    // Making a path takes access to the folder that it is made in.
                    let path = project.resolve(Path::new(word))?;
                    access
                        .paths
                        .extend(path.ancestors().find(|it| it.exists()).map(Path::to_owned));
                }
                _ => {
                    return Err(format!(
                        "Not run: access must be \"network\", \"unconfined\" or an absolute path, \
                         not {word:?}. Most commands need none."
                    )
                    .into());
                }
            }
        }
        Ok(access)
    }
}

/// Gets leave to run `command` with `wanted`, and returns the access that it runs with.
pub(super) async fn grant(
    call: &Call<'_>,
    command: &str,
    wanted: Access,
    reason: Option<&str>,
) -> Result<Access, ToolError> {
    let is_wanted = wanted != Access::default();
    let access = call.agent.route.permissions.access_for(command, wanted, call.mode())?;
    call.permit(Action::Run { command, access: &access, reason }).await.map_err(|refusal| {
        // Small models fill in every argument that a tool has.
        let is_worth_a_try = is_wanted && !call.agent.route.permissions.attended;
        let advice = "\nMost commands need no access: try it now without that argument.";
        ToolError(refusal.0 + if is_worth_a_try { advice } else { "" })
    })?;
    Ok(access)
}
