//! Other programs that the interface calls on: the person's editor, and the clipboard.

use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::host::variable;

/// A prompt that is open in `$VISUAL` or `$EDITOR`.
pub struct Editing {
    file: NamedTempFile,
    editor: Child,
}

impl Editing {
    pub fn start(text: &str) -> Result<Self> {
        let mut file = tempfile::Builder::new().prefix("prompt-").suffix(".md").tempfile()?;
        file.write_all(text.as_bytes())?;
        let editor = variable("VISUAL").or_else(|| variable("EDITOR"));
        // As for git, the variable may hold arguments, as in `code --wait`.
        let script = format!("{} \"$1\"", editor.as_deref().unwrap_or("vi"));
        let editor =
            Command::new("/bin/sh").args(["-c", &script, "sh"]).arg(file.path()).spawn()?;
        Ok(Editing { file, editor })
    }

    /// Waits for the edited text. The wait may be given up and begun again.
    pub async fn finish(&mut self) -> Result<String> {
        let status = self.editor.wait().await?;
        ensure!(status.success(), "The editor failed ({status}). $EDITOR says which one to use.");
        let bytes = std::fs::read(self.file.path()).context("Cannot read what was edited")?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").trim_end().to_owned())
    }
}

/// Gives `text` to the desktop's clipboard program, and returns whether one took it.
pub async fn copy(text: &str) -> bool {
    let program: &[&str] = match () {
        () if cfg!(target_os = "macos") => &["pbcopy"],
        () if variable("WAYLAND_DISPLAY").is_some() => &["wl-copy"],
        () if variable("DISPLAY").is_some() => &["xclip", "-selection", "clipboard"],
        () => return false,
    };
    let run = async {
        let mut command = Command::new(program[0]);
        command
            .args(&program[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut child = command.spawn().ok()?;
        child.stdin.take()?.write_all(text.as_bytes()).await.ok()?;
        child.wait().await.ok()
    };
    let status = tokio::time::timeout(std::time::Duration::from_secs(2), run).await;
    status.ok().flatten().is_some_and(|status| status.success())
}
