//! Reading a log from its end, so that the cost follows what is needed and not the file's size.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::record::{Header, Record};

const CHUNK: u64 = 64 << 10;
const MAX_HEADER_BYTES: u64 = 16 << 10;

/// The folder for what belongs to a log but not in it.
pub(super) fn folder_of(log: &Path) -> PathBuf {
    log.with_extension("")
}

pub(super) fn blob_path(log: &Path, id: u64) -> PathBuf {
    folder_of(log).join(format!("{id}.json"))
}

pub(super) fn read_header(file: &File) -> Option<Header> {
    let mut line = Vec::new();
    BufReader::with_capacity(512, file.take(MAX_HEADER_BYTES)).read_until(b'\n', &mut line).ok()?;
    serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)).ok()
}

/// What lies between line breaks, or between the NUL bytes that a power cut leaves.
pub(super) struct Piece {
    pub start: u64,
    pub bytes: Vec<u8>,
    pub after_nul: bool,
}

/// The non-empty pieces of a file, last first.
pub(super) struct Pieces<'a> {
    file: &'a File,
    /// Where `buffer` starts in the file.
    start: u64,
    buffer: Vec<u8>,
}

impl<'a> Pieces<'a> {
    pub fn new(file: &'a File) -> io::Result<Self> {
        Ok(Pieces { file, start: file.metadata()?.len(), buffer: Vec::new() })
    }

    /// Doubles the buffer, so that a long line is read in linear time.
    fn read_more(&mut self) -> io::Result<()> {
        let more = CHUNK.max(self.buffer.len() as u64).min(self.start);
        self.start -= more;
        let mut buffer = vec![0; more as usize];
        self.file.read_exact_at(&mut buffer, self.start)?;
        buffer.append(&mut self.buffer);
        self.buffer = buffer;
        Ok(())
    }
}

impl Iterator for Pieces<'_> {
    type Item = io::Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let from = match memchr::memrchr2(b'\n', 0, &self.buffer) {
                Some(separator) => separator + 1,
                None if self.start > 0 => match self.read_more() {
                    Ok(()) => continue,
                    Err(error) => return Some(Err(error)),
                },
                None if self.buffer.is_empty() => return None,
                None => 0,
            };
            let bytes = self.buffer.split_off(from);
            let after_nul = self.buffer.pop() == Some(0);
            if !bytes.trim_ascii().is_empty() {
                return Some(Ok(Piece { start: self.start + from as u64, bytes, after_nul }));
            }
        }
    }
}

/// A record's ancestors, newest first. Damaged records are counted and stepped over.
pub(super) struct Ancestors<'a> {
    log: &'a Path,
    pieces: Pieces<'a>,
    /// The next ancestor has this id or, if that record is lost, the nearest below it.
    wanted: u64,
    /// The highest id seen.
    pub last_id: u64,
    /// Places where the file is not as it was written.
    pub damaged: usize,
    /// Whether an ancestor is missing.
    pub broken: bool,
}

impl<'a> Ancestors<'a> {
    /// Starts at the record `from`; `u64::MAX` is the latest.
    pub fn new(log: &'a Path, file: &'a File, from: u64) -> io::Result<Self> {
        let pieces = Pieces::new(file)?;
        Ok(Ancestors { log, pieces, wanted: from, last_id: 0, damaged: 0, broken: false })
    }

    /// The next ancestor, and where its line lies in the file.
    pub fn next(&mut self) -> io::Result<Option<(Record, Span)>> {
        while let Some(piece) = self.pieces.next().transpose()? {
            let Some(record) = parse(self.log, &piece.bytes) else {
                // The first line is the header.
                self.damaged += usize::from(piece.start > 0);
                continue;
            };
            self.damaged += usize::from(piece.after_nul);
            self.last_id = self.last_id.max(record.id);
            if record.id <= self.wanted {
                self.broken |= self.wanted != u64::MAX && record.id != self.wanted;
                self.wanted = record.parent;
                return Ok(Some((record, Span(piece.start, piece.bytes.len()))));
            }
        }
        self.broken |= !matches!(self.wanted, 0 | u64::MAX);
        Ok(None)
    }
}

/// Where a record lies in its log.
pub(super) struct Span(u64, usize);

impl Span {
    pub fn read(&self, log: &Path, file: &File) -> io::Result<Option<Record>> {
        let mut bytes = vec![0; self.1];
        file.read_exact_at(&mut bytes, self.0)?;
        Ok(parse(log, &bytes))
    }
}

fn parse(log: &Path, line: &[u8]) -> Option<Record> {
    let mut record: Record = serde_json::from_slice(line).ok()?;
    if record.entry.is_none() {
        let blob = std::fs::read(blob_path(log, record.id)).ok()?;
        record.entry = Some(serde_json::from_slice(&blob).ok()?);
    }
    Some(record)
}
