//! The one way in which a tool changes a file: load, work out, approve, save, report.

use std::path::PathBuf;
use std::sync::Arc;

use trench_workspace::{
    FileError, SyntaxError, Text, added_syntax_error, create_file, read_bytes, replace_file,
    unified_diff,
};

use super::{Files, about, weighed};
use crate::{Action, Call, Diff, Output, ToolError};

pub(crate) const SYNTAX_WARNING: &str = "It now has a";

/// A file that is about to change.
pub(in crate::tools) struct Target {
    /// What the model called it.
    pub name: String,
    pub path: PathBuf,
    /// What it holds, if it exists.
    pub old: Option<Vec<u8>>,
}

/// What a file is to become.
pub(in crate::tools) struct Change {
    pub new: Vec<u8>,
    /// What the model is told once it is saved.
    pub summary: String,
    /// Whether the model wrote all of the new content.
    pub is_whole: bool,
}

impl Change {
    /// A file that says `content` and nothing else.
    pub fn whole(target: &Target, content: &str) -> Result<Change, FileError> {
        let (verb, new) = match &target.old {
            Some(old) => ("Overwrote", Text::new(old)?.overwritten(content)?),
            None => ("Created", content.into()),
        };
        Ok(Change { new, summary: format!("{verb} {}.", target.name), is_whole: true })
    }
}

impl Files {
    /// Loads the file that the model called `name`.
    pub async fn target(&self, name: String, call: &Call<'_>) -> Result<Target, ToolError> {
        let path = self.resolve(&name)?;
        if name.ends_with('/') {
            return Err(about(
                &name,
                "names a folder; give a file in it, and its folders are made",
            ));
        }
        let Ok(metadata) = path.symlink_metadata() else {
            return Ok(Target { name, path, old: None });
        };
        // Even a refused change tells what is in a file.
        call.permit(Action::Read(&path)).await?;
        weighed(metadata.len() as usize, move || {
            let old = read_bytes(&path).map_err(|error| about(&name, error))?;
            Ok(Target { name, path, old: Some(old) })
        })
        .await?
    }

    /// Makes the change that `plan` works out, if the mode or the person allows it.
    pub async fn change(
        self: &Arc<Self>,
        target: Target,
        call: &Call<'_>,
        plan: impl FnOnce(&Files, &Target) -> Result<Change, ToolError> + Send + 'static,
    ) -> Result<Output, ToolError> {
        let files = Arc::clone(self);
        let planned = weighed(target.old.as_ref().map_or(0, Vec::len), move || {
            let change = plan(&files, &target)?;
            let review = files.review(&target, &change.new)?;
            Ok::<_, ToolError>((target, change, review))
        });
        let (Target { name, path, old }, change, (diff, syntax_error)) = planned.await??;
        if old.as_ref() == Some(&change.new) {
            return Ok(Output::text(format!("{name} already has this content.")));
        }
        call.permit(Action::Write(&diff)).await?;

        // No await from here on: an interrupt cannot come between the write and its report.
        match &old {
            Some(old) => replace_file(&path, old, &change.new, Some(&self.spare)),
            None => create_file(&path, &change.new),
        }
        .map_err(|error| about(&name, format!("not written: {error}")))?;
        self.unflushed.lock().insert(path.clone());
        call.seen(|seen| match old.filter(|_| !change.is_whole) {
            Some(old) => seen.edited(&path, &old, &change.new),
            None => seen.wrote(&path, &change.new),
        });
        let warning =
            syntax_error.map_or(String::new(), |error| format!(" {SYNTAX_WARNING} {error}"));
        Ok(Output {
            diff: Some(diff),
            changed: vec![path],
            ..Output::text(change.summary + &warning)
        })
    }

    /// The diff for the person, and any syntax error for the model.
    fn review(
        &self,
        target: &Target,
        new: &[u8],
    ) -> Result<(Diff, Option<SyntaxError>), ToolError> {
        let old = Text::new(target.old.as_deref().unwrap_or_default())?;
        let new = Text::new(new)
            .map_err(|_| about(&target.name, "NUL bytes would make it binary; use a command"))?;
        self.secrets.check_write(old.view().as_bytes(), new.view().as_bytes())?;
        let unified = match old.view() == new.view() {
            true => unified_diff(old.decoded(), new.decoded()),
            false => unified_diff(old.view(), new.view()),
        };
        let syntax_error = added_syntax_error(&target.path, old.view(), new.view());
        Ok((Diff { path: target.path.clone(), unified }, syntax_error))
    }
}
