//! Reads and writes git's index (versions 2 to 4, SHA-1), one entry at a time: a large one is
//! several megabytes, and would otherwise set the agent's peak memory.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read};

use sha1::{Digest, Sha1};

use crate::undo::capture::{stamp, time};
use crate::undo::state::{Id, State};
use crate::undo::store::Store;

/// The bytes of an entry before its flags: ten numbers from `stat`, and the blob's id.
const FIXED: usize = 60;
const NAME_LENGTH: u16 = 0x0fff;
const STAGE: u16 = 0x3000;
const HAS_MORE_FLAGS: u16 = 0x4000;
const CHECKSUM: u64 = 20;
const MAX_PATH: u64 = 1 << 16;

#[derive(Clone)]
pub struct Entry {
    pub path: Vec<u8>,
    fixed: [u8; FIXED],
    flags: u16,
    more_flags: u16,
}

/// Equal entries stage the same thing; what `stat` said is only a cache.
impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        let meaning = |it: &Entry| (it.id(), it.number(6), it.flags, it.more_flags);
        self.path == other.path && meaning(self) == meaning(other)
    }
}

impl Entry {
    fn number(&self, place: usize) -> u32 {
        u32::from_be_bytes(self.fixed.as_chunks().0[place])
    }

    pub fn id(&self) -> Id {
        Id(std::array::from_fn(|at| self.fixed[40 + at]))
    }

    pub fn size(&self) -> u64 {
        self.number(9).into()
    }

    /// Whether this is a regular file that was checked out, with no conflict or special flag.
    pub fn is_plain_file(&self) -> bool {
        self.number(6) >> 12 == 0o10 && self.flags & STAGE == 0 && self.more_flags == 0
    }

    /// The stamp of the file when git last saw it match, unless it was written so close to
    /// `index_written` that a later write could have the same stamp.
    pub fn stamp(&self, index_written: u64) -> Option<u64> {
        let [changed, modified] = [0, 2].map(|at| time(self.number(at), self.number(at + 1)));
        let stamp = stamp(self.number(5).into(), self.size(), modified, changed);
        (changed.max(modified) < index_written).then_some(stamp)
    }
}

pub struct Reader<R> {
    input: R,
    version: u32,
    left: u32,
    entry: Entry,
}

impl<R: BufRead> Reader<R> {
    pub fn new(mut input: R) -> io::Result<Self> {
        let (signature, version) = (bytes(&mut input)?, u32::from_be_bytes(bytes(&mut input)?));
        check(&signature == b"DIRC" && (2..=4).contains(&version))?;
        let left = u32::from_be_bytes(bytes(&mut input)?);
        let entry = Entry { path: Vec::new(), fixed: [0; FIXED], flags: 0, more_flags: 0 };
        Ok(Reader { input, version, left, entry })
    }

    /// The next entry. In place of the end comes an error if the entries were not the whole story.
    pub fn next(&mut self) -> io::Result<Option<&Entry>> {
        let Some(left) = self.left.checked_sub(1) else { return self.finish().map(|()| None) };
        self.left = left;
        let (input, entry) = (&mut self.input, &mut self.entry);
        entry.fixed = bytes(input)?;
        entry.flags = u16::from_be_bytes(bytes(input)?);
        let has_more = entry.flags & HAS_MORE_FLAGS != 0;
        entry.more_flags = if has_more { u16::from_be_bytes(bytes(input)?) } else { 0 };
        // Version 4 says how much to drop from the previous path, then gives the rest.
        let dropped = if self.version == 4 { offset_number(input)? } else { u64::MAX };
        entry.path.truncate(entry.path.len().saturating_sub(dropped as usize));
        input.take(MAX_PATH).read_until(0, &mut entry.path)?;
        check(entry.path.pop() == Some(0))?;
        check(usize::from(entry.flags & NAME_LENGTH) == entry.path.len().min(NAME_LENGTH.into()))?;
        if self.version < 4 {
            let length = FIXED + 2 + 2 * usize::from(has_more) + entry.path.len();
            input.read_exact(&mut [0; 7][..7 - length % 8])?;
        }
        Ok(Some(entry))
    }

    /// Extensions with a lower-case name, as of a split or sparse index, change what entries mean.
    fn finish(&mut self) -> io::Result<()> {
        let mut ahead = Vec::new();
        loop {
            // Only what has a checksum's worth of bytes after it can be an extension.
            let missing = 8 + CHECKSUM - ahead.len() as u64;
            self.input.by_ref().take(missing).read_to_end(&mut ahead)?;
            if ahead.len() as u64 != 8 + CHECKSUM {
                return check(ahead.len() as u64 == CHECKSUM);
            }
            check(ahead[0].is_ascii_uppercase())?;
            let length = 8 + u64::from(u32::from_be_bytes(bytes(&mut &ahead[4..])?));
            let in_hand = length.min(ahead.len() as u64);
            ahead.drain(..in_hand as usize);
            io::copy(&mut self.input.by_ref().take(length - in_hand), &mut io::sink())?;
        }
    }
}

/// Entries by their path and stage, which is git's order.
pub type Entries = BTreeMap<(Vec<u8>, u16), Entry>;

/// The entries of an index that the store holds. One that is absent has none.
pub fn entries(store: &Store, state: State) -> io::Result<Entries> {
    let mut entries = Entries::new();
    if state != State::Absent {
        let mut reader = open(store, state)?;
        while let Some(entry) = reader.next()? {
            entries.insert((entry.path.clone(), entry.flags & STAGE), entry.clone());
        }
    }
    Ok(entries)
}

/// Whether two indexes stage the same, as they do before and after `git status`.
pub fn stage_the_same(store: &Store, one: State, other: State) -> io::Result<bool> {
    let (mut one, mut other) = (open(store, one)?, open(store, other)?);
    loop {
        match (one.next()?, other.next()?) {
            (None, None) => return Ok(true),
            (one, other) if one != other => return Ok(false),
            _ => {}
        }
    }
}

/// A damaged index is an error, so that it is recorded and put back as the file that it is.
fn open(store: &Store, state: State) -> io::Result<Reader<Box<dyn BufRead>>> {
    let id = state.content().ok_or(io::ErrorKind::InvalidData)?;
    let (mut input, length) = store.reader(id)?;
    let (mut body, mut hasher) =
        (input.by_ref().take(length.saturating_sub(CHECKSUM)), Sha1::new());
    while let piece @ [_, ..] = body.fill_buf()? {
        let length = piece.len();
        hasher.update(piece);
        body.consume(length);
    }
    // With `index.skipHash` git writes zeros.
    check([[0; 20], hasher.finalize().into()].contains(&bytes(&mut input)?))?;
    Reader::new(store.reader(id)?.0)
}

/// An index of these entries. It has no extensions: git rebuilds those as it needs them.
pub fn write(entries: &Entries) -> Vec<u8> {
    let version = 2 + u32::from(entries.values().any(|entry| entry.flags & HAS_MORE_FLAGS != 0));
    let mut out = [*b"DIRC", version.to_be_bytes(), (entries.len() as u32).to_be_bytes()].concat();
    for entry in entries.values() {
        let start = out.len();
        out.extend(entry.fixed);
        out.extend(entry.flags.to_be_bytes());
        if entry.flags & HAS_MORE_FLAGS != 0 {
            out.extend(entry.more_flags.to_be_bytes());
        }
        out.extend(&entry.path);
        out.resize(start + (out.len() - start + 1).next_multiple_of(8), 0);
    }
    let checksum = Sha1::digest(&out);
    out.extend(checksum);
    out
}

pub(super) fn bytes<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

/// Git's encoding of offsets: seven bits a byte, the high ones first.
pub(super) fn offset_number(input: &mut impl Read) -> io::Result<u64> {
    let mut number = 0u64;
    for _ in 0..9 {
        let [byte] = bytes(input)?;
        number = number << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Ok(number);
        }
        number += 1;
    }
    Err(io::ErrorKind::InvalidData.into())
}

pub(super) fn check(is_sound: bool) -> io::Result<()> {
    if is_sound { Ok(()) } else { Err(io::Error::other("git's data is damaged")) }
}
