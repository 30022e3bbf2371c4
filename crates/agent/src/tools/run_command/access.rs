//! What a command asks for beyond the sandbox, and what it gets.

use std::path::Path;

use serde::Deserialize;
use trench_shell::Access;
use trench_workspace::Project;

use crate::permissions::Action;
use crate::{Call, Mode, ToolError};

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
                    access.paths.push(project.resolve(Path::new(word))?)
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
    call.permit(Action::Run { command, access: &wanted, reason }).await?;
    Ok(match call.mode() {
        Mode::Full => Access::unconfined(),
        Mode::Plan => Access { read_only: true, ..wanted },
        Mode::Ask | Mode::Auto => wanted,
    })
}
