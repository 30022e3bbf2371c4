//! Putting content into the store, and getting it back from wherever it is held.

use std::fs::File;
use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::fs::{AtFlags, CWD};
use sha1::Digest;

use super::{Store, if_found, own_bytes, private_folder};
use crate::undo::capture::Entry;
use crate::undo::git::Objects;
use crate::undo::state::{FileState, Id, Why};

/// A file up to this size is read and hashed once, in memory. A larger one twice, in pieces.
const LARGE_FILE: u64 = 1 << 20;
const PIECE: usize = 128 << 10;

/// The part of `room` that may be full with this file in it. Large files leave an eighth, so that
/// a few of them cannot crowd out the source.
pub fn room_for(entry: &Entry, room: u64) -> u64 {
    if entry.size > LARGE_FILE { room / 8 * 7 } else { room }
}

impl Entry<'_> {
    /// The id of this file's content, if it can be read.
    pub fn id(&self) -> Option<Id> {
        copy_hashed(self.open().ok()?, self.size, &mut io::sink()).ok()?
    }
}

impl Store {
    pub fn holds(&self, id: Id) -> bool {
        self.blobs().length_of(id).is_some()
    }

    pub fn keep_bytes(&self, bytes: &[u8]) -> io::Result<Id> {
        let id = Id::of(bytes);
        if !self.holds(id) {
            self.blobs().add(|data| data.write_all(bytes).map(|()| Some(id)))?;
        }
        Ok(id)
    }

    /// Keeps a regular file's content, unless it is `held` elsewhere; or says why it cannot.
    pub fn keep_file(
        &self,
        entry: &Entry,
        held: &[Option<Id>],
    ) -> io::Result<Result<FileState, Why>> {
        let Ok(mut file) = entry.open() else { return Ok(Err(Why::Unreadable)) };
        let mut small = Vec::new();
        let is_small = entry.size <= LARGE_FILE;
        let id = if is_small {
            small.reserve_exact(entry.size as usize);
            (&file).take(entry.size).read_to_end(&mut small).ok().map(|_| Id::of(&small))
        } else {
            copy_hashed(&file, entry.size, &mut io::sink())?
        };
        let Some(id) = id else { return Ok(Err(Why::Unreadable)) };
        if held.contains(&Some(id)) || self.holds(id) {
            return Ok(Ok(entry.file(id)));
        }
        let mut blobs = self.blobs();
        if blobs.size()? + entry.size > room_for(entry, self.settings.max_store_bytes) {
            return Ok(Err(Why::StoreFull));
        }
        let added = blobs.add(|data| match is_small {
            true => data.write_all(&small).map(|()| Some(id)),
            // A job may be writing to it, so the copy gets its own id.
            false => file.rewind().and_then(|()| copy_hashed(&file, entry.size, data)),
        });
        match added {
            // One file that the disk has no room for must not cost the step all its others.
            Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded) => {
                Ok(Err(Why::StoreFull))
            }
            added => Ok(added?.map(|id| entry.file(id)).ok_or(Why::Unreadable)),
        }
    }

    /// Keeps a file that is only ever replaced whole by a hard link, at no cost in space.
    pub fn borrow_file(&self, entry: &Entry) -> Option<FileState> {
        let file = entry.open().ok()?;
        let id = copy_hashed(&file, entry.size, &mut io::sink()).ok()??;
        let link = self.borrowed(id);
        if !link.exists() {
            // Once it is replaced, the link alone holds its space.
            (own_bytes(link.parent()?) < self.settings.max_store_bytes / 4).then_some(())?;
            private_folder(link.parent()?).ok()?;
            rustix::fs::linkat(entry.folder, entry.name, CWD, &link, AtFlags::empty()).ok()?;
            if link.symlink_metadata().ok()?.ino() != file.metadata().ok()?.ino() {
                return std::fs::remove_file(link).ok().and(None);
            }
        }
        Some(FileState { shared: 0, ..entry.file(id) })
    }

    pub(super) fn borrowed(&self, id: Id) -> PathBuf {
        self.folder.join("borrowed").join(id.to_string())
    }

    /// A reader of the content `id`, and its length.
    pub fn reader(&self, id: Id) -> io::Result<(Box<dyn BufRead>, u64)> {
        if let Some((reader, length)) = self.blobs().get(id)? {
            return Ok((Box::new(BufReader::new(reader)), length));
        }
        if let Some(file) = if_found(File::open(self.borrowed(id)))? {
            let length = file.metadata()?.len();
            return Ok((Box::new(BufReader::new(file)), length));
        }
        let mut objects = self.objects.lock();
        let bytes = match objects.as_ref().and_then(|objects| objects.read(id).ok()) {
            Some(bytes) => bytes,
            // The packs may have changed since they were opened.
            None => objects.insert(Objects::in_store(&self.folder)?).read(id)?,
        };
        let length = bytes.len() as u64;
        Ok((Box::new(Cursor::new(bytes)), length))
    }

    /// Writes out the content `id` and returns its length, or fails if it is not as it was kept.
    pub fn copy(&self, id: Id, to: &mut impl Write) -> io::Result<u64> {
        let (reader, length) = self.reader(id)?;
        match copy_hashed(reader, length, to)? == Some(id) {
            true => Ok(length),
            false => Err(io::Error::other("its copy in the undo store is damaged")),
        }
    }

    pub fn read(&self, id: Id) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(id, &mut bytes).map(|_| bytes)
    }
}

/// Copies `size` bytes and gives their id; `None` if they cannot all be read.
fn copy_hashed(mut from: impl Read, size: u64, to: &mut impl Write) -> io::Result<Option<Id>> {
    let (mut hasher, mut left) = (Id::hasher(size), size);
    let mut buffer = vec![0; size.min(PIECE as u64) as usize];
    while left > 0 {
        let piece = &mut buffer[..left.min(PIECE as u64) as usize];
        if from.read_exact(piece).is_err() {
            return Ok(None);
        }
        hasher.update(&*piece);
        to.write_all(piece)?;
        left -= piece.len() as u64;
    }
    Ok(Some(Id(hasher.finalize().into())))
}
