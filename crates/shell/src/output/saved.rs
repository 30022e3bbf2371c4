//! The file that holds a command's full output. It is made only when something was left out.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// The most that is saved of one command.
pub(super) const MAX_BYTES: usize = 16 << 20;
/// The oldest files in a folder go when together they pass this size.
const MAX_FOLDER_BYTES: u64 = 256 << 20;
/// Text waits in memory up to this size, in case that no file is needed.
const MAX_WAITING: usize = 256 << 10;

#[derive(Debug)]
pub(super) struct Saved {
    folder: PathBuf,
    waiting: String,
    bytes: usize,
    is_capped: bool,
    file: Option<io::Result<(File, PathBuf)>>,
}

impl Saved {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, waiting: String::new(), bytes: 0, is_capped: false, file: None }
    }

    pub fn push(&mut self, text: &str) {
        if self.is_capped {
            return;
        }
        self.bytes += text.len();
        self.is_capped = self.bytes > MAX_BYTES;
        if !self.is_capped {
            self.waiting.push_str(text);
        }
        if self.waiting.len() > MAX_WAITING {
            self.flush();
        }
    }

    /// Brings the file up to date, and says where it is or why there is none.
    pub fn describe(&mut self) -> String {
        let is_capped = self.is_capped;
        match self.flush() {
            Ok((_, path)) if is_capped => {
                format!("first {} MB: {}", MAX_BYTES >> 20, path.display())
            }
            Ok((_, path)) => format!("full text: {}", path.display()),
            Err(error) => format!("could not be saved: {error}"),
        }
    }

    fn flush(&mut self) -> &io::Result<(File, PathBuf)> {
        let result = self.file.get_or_insert_with(|| create(&self.folder));
        if let Ok((file, _)) = result
            && let Err(error) = file.write_all(self.waiting.as_bytes())
        {
            *result = Err(error);
        }
        self.waiting.clear();
        result
    }
}

fn create(folder: &Path) -> io::Result<(File, PathBuf)> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    make_room(folder)?;
    let file =
        tempfile::Builder::new().prefix("").rand_bytes(4).suffix(".txt").tempfile_in(folder)?;
    Ok(file.keep()?)
}

fn make_room(folder: &Path) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)?.flatten() {
        let Ok(metadata) = entry.metadata() else { continue };
        if entry.path().extension().is_some_and(|extension| extension == "txt") {
            files.push((metadata.modified()?, metadata.len(), entry.path()));
        }
    }
    files.sort();
    let mut total = 0;
    for (_, bytes, path) in files.iter().rev() {
        total += bytes;
        if total > MAX_FOLDER_BYTES {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
