//! Appending to a log, so that neither a kill nor a full disk damages what is there.

use std::collections::{BTreeSet, VecDeque};
use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::reader::{Pieces, blob_path};
use super::record::{Entry, Header, Record};

/// A longer entry is kept beside the log, as is any with images.
const MAX_INLINE_BYTES: usize = 256 << 10;

pub(super) struct Writer {
    pub path: PathBuf,
    /// Opened for the first record, so that a session with no prompt leaves nothing.
    file: Option<File>,
    /// Where the last whole record ends.
    len: u64,
    entitled: bool,
    /// What the disk has not yet taken, in order.
    backlog: VecDeque<Pending>,
    /// Files made since the last flush, whose names their folders have yet to flush too.
    new: Vec<PathBuf>,
}

enum Pending {
    Line(Vec<u8>),
    Blob(PathBuf, Vec<u8>),
}

impl Writer {
    pub fn new(path: PathBuf) -> Self {
        Writer {
            path,
            file: None,
            len: 0,
            entitled: false,
            backlog: VecDeque::new(),
            new: Vec::new(),
        }
    }

    /// Takes over an existing log. Also returns whether a torn last record was cut off.
    pub fn reopen(path: PathBuf) -> io::Result<(Self, bool)> {
        let mut file = OpenOptions::new().read(true).append(true).open(&path)?;
        lock(&file)?;
        let torn = mend_tail(&mut file)?;
        let len = file.metadata()?.len();
        Ok((Writer { file: Some(file), len, ..Writer::new(path) }, torn))
    }

    /// Whether it still lacks its header. Records wait for that.
    pub fn is_blank(&self) -> bool {
        self.len == 0 && !self.entitled
    }

    pub fn queue_header(&mut self, header: &Header) {
        self.entitled = true;
        self.backlog.push_front(Pending::Line(line(header)));
    }

    pub fn queue(&mut self, mut record: Record<&Entry>) {
        let mut bytes = line(&record);
        if let Some(entry) =
            record.entry.take_if(|entry| entry.has_images() || bytes.len() > MAX_INLINE_BYTES)
        {
            self.backlog.push_back(Pending::Blob(blob_path(&self.path, record.id), line(entry)));
            bytes = line(&record);
        }
        self.backlog.push_back(Pending::Line(bytes));
    }

    /// Hands the backlog to the operating system. What fails stays queued for the next try.
    pub fn write(&mut self) -> io::Result<()> {
        while let Some(pending) = self.backlog.front().filter(|_| !self.is_blank()) {
            match pending {
                Pending::Blob(path, bytes) => {
                    let mut blob = create_private(path)?;
                    blob.set_len(0)?;
                    blob.write_all(bytes)?;
                    self.new.push(path.clone());
                }
                Pending::Line(bytes) => {
                    let file = match &mut self.file {
                        Some(file) => file,
                        none => {
                            let file = create_private(&self.path)?;
                            lock(&file)?;
                            self.new.push(self.path.clone());
                            none.insert(file)
                        }
                    };
                    if let Err(error) = file.write_all(bytes) {
                        file.set_len(self.len)?;
                        return Err(error);
                    }
                    self.len += bytes.len() as u64;
                }
            }
            self.backlog.pop_front();
        }
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        let new = std::mem::take(&mut self.new);
        let named = new.iter().flat_map(|path| path.ancestors().take(2));
        for path in BTreeSet::from_iter(named).into_iter().filter(|path| *path != self.path) {
            File::open(path)?.sync_all()?;
        }
        self.file.as_ref().map_or(Ok(()), File::sync_data)
    }
}

/// Makes the file end with a whole line, and says whether anything was cut off for that.
fn mend_tail(file: &mut File) -> io::Result<bool> {
    let Some(last) = Pieces::new(file)?.next().transpose()? else { return Ok(false) };
    let (end, line_end) = (file.metadata()?.len(), last.start + last.bytes.len() as u64);
    let mut after = [0; 2];
    if file.read_at(&mut after, line_end)? > 0 && after[0] == b'\n' && end == line_end + 1 {
        return Ok(false);
    }
    if serde_json::from_slice::<serde::de::IgnoredAny>(&last.bytes).is_err() {
        file.set_len(last.start)?;
        return Ok(true);
    }
    file.set_len(line_end)?;
    file.write_all(b"\n")?;
    Ok(after[1] == 0 && end > line_end)
}

fn line(value: &impl serde::Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(value).expect("records hold only text and numbers");
    // JSON has a line break only as spacing, in wire data that is stored as it came.
    bytes.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
    bytes.push(b'\n');
    bytes
}

/// Opens a file for appending. It and any new folders are the owner's alone.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}

/// The lock dies with its holder, so it is never stale. A child that is between fork and exec
/// shares it for a moment, which is worth waiting out.
fn lock(file: &File) -> io::Result<()> {
    for _ in 0..20 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            other => return other.map_err(io::Error::from),
        }
    }
    Err(io::ErrorKind::WouldBlock.into())
}
