//! Earlier prompts of this project, kept from one run to the next.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A file that has grown past twice this is cut back to it.
const KEPT_BYTES: u64 = 1 << 20;
/// A longer prompt is in its session's log, but would crowd the others out of here.
const MAX_PROMPT_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
struct Entry {
    version: u32,
    project: String,
    text: String,
}

pub struct History {
    path: PathBuf,
    project: String,
    /// While the person browses: the draft that they left, then the prompts, newest first.
    browsed: Vec<String>,
    position: usize,
}

impl History {
    /// Reads nothing until it is asked.
    pub fn new(state_dir: &Path, project: &Path) -> Self {
        let project = project.to_string_lossy().into_owned();
        History { path: state_dir.join("history.jsonl"), project, browsed: Vec::new(), position: 0 }
    }

    pub fn add(&mut self, text: &str) {
        self.position = 0;
        self.browsed = Vec::new();
        if text.len() <= MAX_PROMPT_BYTES {
            // A state folder that cannot be written is reported by the session log.
            let _ = self.append(text);
        }
    }

    /// Newest first, and each once.
    pub fn prompts(&self) -> Vec<String> {
        let bytes = self.latest_bytes().unwrap_or_default();
        let entries = bytes.rsplit(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<Entry>);
        let mut seen = std::collections::HashSet::new();
        let ours = entries.filter(|entry| entry.project == self.project).map(|entry| entry.text);
        ours.filter(|text| seen.insert(text.clone())).collect()
    }

    /// The prompt `steps` older than the one shown, whose present text is `shown`.
    pub fn browse(&mut self, steps: isize, shown: String) -> Option<&str> {
        let position = self.position.checked_add_signed(steps)?;
        if self.position == 0 {
            self.browsed = [vec![String::new()], self.prompts()].concat();
        }
        self.browsed[self.position] = shown;
        let text = self.browsed.get(position)?;
        self.position = position;
        Some(text)
    }

    fn append(&self, text: &str) -> io::Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let entry = Entry { version: 1, project: self.project.clone(), text: text.to_owned() };
        let mut file = File::options().create(true).append(true).mode(0o600).open(&self.path)?;
        // The line break comes first, so that a torn entry does not spoil the next.
        file.write_all(format!("\n{}", serde_json::to_string(&entry)?).as_bytes())?;
        if file.metadata()?.len() > 2 * KEPT_BYTES {
            let mut shorter = tempfile::NamedTempFile::new_in(folder)?;
            shorter.write_all(&self.latest_bytes()?)?;
            shorter.persist(&self.path)?;
        }
        Ok(())
    }

    fn latest_bytes(&self) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (File::open(&self.path)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(KEPT_BYTES)))?;
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
