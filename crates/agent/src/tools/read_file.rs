//! `read_file`: lines of a text file, or an image.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use trench_workspace::{
    Contents, Excerpt, FileError, Text, Window, fit_image, outline, size, top_of_tree,
};

use super::files::{Files, about, in_background};
use crate::{Call, Effect, Output, Tool, ToolError};

pub(crate) const UNCHANGED: &str = "[unchanged since you read it above]";

pub(super) struct ReadFile(pub Arc<Files>);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Tool for ReadFile {
    type Input = Input;
    const NAME: &'static str = "read_file";
    const DESCRIPTION: &'static str =
        "Read a whole file or image. Only if it is long, give offset (from 1) and limit, in lines.";
    const EFFECT: Effect = Effect::Reads;

    fn title(&self, input: &Input) -> String {
        input.offset.map_or(input.path.clone(), |line| format!("{}:{line}", input.path))
    }

    async fn run(&self, input: Input, call: &Call<'_>) -> Result<Output, ToolError> {
        let name = &input.path;
        let path = self.0.readable(name, call).await?;
        // Some models fill in every argument, with 0 for those that they do not need.
        let first = input.offset.unwrap_or(1).max(1);
        let lines = input.limit.filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        let window = Window { first, lines, bytes: call.budget() };
        let shown = match Contents::open(&path) {
            Ok(Contents::Loaded(bytes)) => self.text(&path, &bytes, window, call),
            Ok(Contents::Image(bytes)) => self.image(&path, bytes, call).await,
            Ok(Contents::Large(file)) => {
                let whole = format!("a {} file", size(file.size));
                let excerpt =
                    in_background(call, Duration::MAX, move |stop| file.excerpt(window, stop));
                excerpt
                    .await?
                    .map_err(ToolError::from)
                    .and_then(|lines| show(lines, &whole))
                    .map(Output::text)
            }
            Err(FileError::Folder) => {
                Err(format!("is a folder, with: {}", top_of_tree(&path, 400)).into())
            }
            Err(error) => return Err(self.0.explain(name, &path, error, call).await),
        };
        shown.map_err(|ToolError(error)| about(name, error))
    }
}

impl ReadFile {
    fn text(
        &self,
        path: &Path,
        bytes: &[u8],
        window: Window,
        call: &Call<'_>,
    ) -> Result<Output, ToolError> {
        let text = Text::new(bytes)?;
        let total = text.line_count();
        let mut excerpt = text.excerpt(window)?;
        let mut notes = String::new();
        if excerpt.more && window.first == 1 && excerpt.lines.len() < window.lines {
            // With an outline the model can go straight to what it wants, so less text will do.
            let start = text.excerpt(Window { bytes: window.bytes / 2, ..window })?;
            if let Some(outline) = outline(path, text.view(), start.lines.end, window.bytes / 3) {
                (excerpt, notes) = (start, format!("\nOutline:\n{outline}"));
            }
        }
        if let Some(encoding) = text.guessed_encoding() {
            notes += &format!("\n[not UTF-8; read as {encoding}]");
        }
        let lines = excerpt.lines.clone();
        let is_exact = !excerpt.clipped && !lines.is_empty();
        if is_exact && call.seen(|seen| seen.read(path, bytes, lines.clone(), total)) {
            let next =
                if excerpt.more { format!(" [next: offset={}]", lines.end) } else { String::new() };
            return Ok(Output::text(format!("{UNCHANGED}{next}")));
        }
        Ok(Output::text(show(excerpt, &total.to_string())? + &notes))
    }

    async fn image(
        &self,
        path: &Path,
        bytes: Vec<u8>,
        call: &Call<'_>,
    ) -> Result<Output, ToolError> {
        if !call.model().images {
            let size = size(bytes.len() as u64);
            return Err(format!("is an image ({size}), and this model does not take images").into());
        }
        let image = tokio::task::spawn_blocking(move || fit_image(&bytes)).await??;
        if call.seen(|seen| seen.read(path, &image.bytes, 1..2, 1)) {
            return Ok(Output::text(UNCHANGED));
        }
        let [from, to] = [image.original_size, image.size].map(|(x, y)| format!("{x}x{y}"));
        let resized = if from == to { String::new() } else { format!(", shown at {to}") };
        let mut output = Output::text(format!("[image, {from}{resized}]"));
        output.content.images.push(super::intake::encoded(&image));
        Ok(output)
    }
}

/// The lines as they are, with no numbers to pay for or to copy into an edit. Unless they are the
/// `whole`, a last line says which they are and how to go on.
fn show(Excerpt { text, lines, clipped, more }: Excerpt, whole: &str) -> Result<String, ToolError> {
    let (first, last) = (lines.start, lines.end - 1);
    if last == 0 {
        return Ok("[empty file]".into());
    } else if lines.is_empty() {
        return Err(format!("offset is past the end: it has {last} lines").into());
    } else if first == 1 && !more && !clipped && !text.trim().is_empty() {
        return Ok(text);
    }
    let next = if more { format!("; next: offset={}", lines.end) } else { String::new() };
    let cut = if clipped { "; search_files can look inside a cut line" } else { "" };
    let text = text.strip_suffix('\n').unwrap_or(&text);
    Ok(format!("{text}\n[lines {first}-{last} of {whole}{next}{cut}]"))
}
