//! Looks at one entry of a folder, and turns it into a [`State`].

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::state::{FileState, Gap, Id, State, Why};
use super::store::Store;
use crate::open::{CAUTIOUS, open_exact, open_folder};

const SECOND: u64 = 1_000_000_000;
/// The most that file times lag behind the clock, where they have fractions of a second.
pub const TICK: u64 = SECOND / 50;

/// A name in an open folder, with what `stat` said about it.
pub struct Entry<'a> {
    pub folder: BorrowedFd<'a>,
    pub name: &'a OsStr,
    pub kind: FileType,
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    pub device: u64,
    pub links: u64,
    pub modified: u64,
    pub changed: u64,
}

impl<'a> Entry<'a> {
    /// `None` if nothing is there. A socket counts as nothing: it is its server's to make.
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    pub fn at(folder: BorrowedFd<'a>, name: &'a OsStr) -> Result<Option<Self>, Errno> {
        let stat = match fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => return Ok(None),
            stat => stat?,
        };
        let entry = Entry {
            folder,
            name,
            kind: FileType::from_raw_mode(stat.st_mode),
            mode: stat.st_mode as u32 & 0o7777,
            size: stat.st_size as u64,
            inode: stat.st_ino as u64,
            device: stat.st_dev as u64,
            links: stat.st_nlink as u64,
            modified: time(stat.st_mtime as u32, stat.st_mtime_nsec as u32),
            changed: time(stat.st_ctime as u32, stat.st_ctime_nsec as u32),
        };
        Ok((entry.kind != FileType::Socket).then_some(entry))
    }

    pub fn is_folder(&self) -> bool {
        self.kind == FileType::Directory
    }

    pub fn stamp(&self) -> u64 {
        stamp(self.inode, self.size, self.modified, self.changed)
    }

    /// Whether any write after `now` must change the stamp. One within the same tick would not.
    pub fn is_settled(&self, now: u64) -> bool {
        is_before(self.changed, now)
    }

    /// See [`Gap::identity`]. Inodes are reused at once, so they are not enough.
    pub fn identity(&self) -> u64 {
        match self.is_folder() {
            true => self.born().map_or(0, |born| stamp(self.inode, 0, born, 0)),
            false => stamp(self.inode, self.size, self.modified, 0),
        }
    }

    #[cfg(target_os = "linux")]
    fn born(&self) -> Option<u64> {
        let wanted = fs::StatxFlags::BTIME;
        let stat = fs::statx(self.folder, self.name, AtFlags::SYMLINK_NOFOLLOW, wanted).ok()?;
        let born = time(stat.stx_btime.tv_sec as u32, stat.stx_btime.tv_nsec);
        (stat.stx_mask & wanted.bits() != 0).then_some(born)
    }

    #[cfg(not(target_os = "linux"))]
    fn born(&self) -> Option<u64> {
        let stat = fs::statat(self.folder, self.name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        Some(time(stat.st_birthtime as u32, stat.st_birthtime_nsec as u32))
    }

    pub fn gap(&self, why: Why) -> State {
        State::Gap(Gap { why, folder: self.is_folder(), identity: self.identity() })
    }

    /// The state of this file, given its content.
    pub fn file(&self, id: Id) -> FileState {
        let shared = if self.links > 1 { self.inode } else { 0 };
        FileState { id, mode: self.mode, size: self.size, shared }
    }

    pub fn open(&self) -> Result<File, Errno> {
        Ok(fs::openat(self.folder, self.name, OFlags::RDONLY | CAUTIOUS, Mode::empty())?.into())
    }

    /// The entry's state. Its content goes into the store, unless it is `held` already.
    /// An error is the store's: what cannot be read is a gap.
    pub fn capture(&self, store: &Store, held: &[Option<Id>]) -> io::Result<State> {
        match self.kind {
            FileType::Directory => Ok(State::Folder(self.mode)),
            FileType::Symlink => match fs::readlinkat(self.folder, self.name, Vec::new()) {
                Ok(target) => Ok(State::Link(store.keep_bytes(target.as_bytes())?)),
                Err(_) => Ok(self.gap(Why::Unreadable)),
            },
            FileType::RegularFile if self.size > store.settings.max_file_bytes => {
                Ok(self.gap(Why::TooLarge))
            }
            FileType::RegularFile => {
                Ok(store.keep_file(self, held)?.map_or_else(|why| self.gap(why), State::File))
            }
            _ => Ok(self.gap(Why::Special)),
        }
    }
}

/// Calls `look` with the entry at `path`, if there is one that no link leads to.
pub fn with_entry<T>(path: &Path, look: impl FnOnce(&Entry) -> T) -> Result<Option<T>, Errno> {
    let Some((folder, name)) = path.parent().zip(path.file_name()) else { return Ok(None) };
    match open_folder(folder, false) {
        Ok(folder) => Ok(Entry::at(folder.as_fd(), name)?.as_ref().map(look)),
        Err(errno) if is_gone(errno) => Ok(None),
        Err(errno) => Err(errno),
    }
}

/// The state at `path`. It is `expected` itself when that is a gap that is still there.
pub fn capture_path(store: &Store, path: &Path, expected: State) -> io::Result<State> {
    let capture = |entry: &Entry| match expected {
        State::Gap(gap) if entry.gap(gap.why) == expected => Ok(expected),
        _ => entry.capture(store, &[]),
    };
    match with_entry(path, capture) {
        Ok(state) => state.unwrap_or(Ok(State::Absent)),
        Err(_) => Ok(State::UNREADABLE),
    }
}

/// Whether opening a folder failed because there is none, or a link stands in its way.
pub fn is_gone(errno: Errno) -> bool {
    matches!(errno, Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
}

pub fn open_to_list(folder: &Path) -> Result<OwnedFd, Errno> {
    open_exact(folder, OFlags::RDONLY | OFlags::DIRECTORY)
}

/// The names in a folder that was just opened, each with its inode.
pub fn entries(folder: &OwnedFd) -> io::Result<Vec<(OsString, u64)>> {
    let mut entries = Vec::new();
    for entry in fs::Dir::new(folder.try_clone()?)? {
        let entry = entry?;
        match entry.file_name().to_bytes() {
            b"." | b".." => {}
            name => entries.push((OsStr::from_bytes(name).to_owned(), entry.ino())),
        }
    }
    Ok(entries)
}

/// The names in a folder that was just opened.
pub fn list(folder: &OwnedFd) -> io::Result<Vec<OsString>> {
    Ok(entries(folder)?.into_iter().map(|(name, _)| name).collect())
}

/// The names in the folder at `path`; none if it cannot be read.
pub fn names_in(path: &Path) -> Vec<OsString> {
    open_to_list(path).ok().and_then(|folder| list(&folder).ok()).unwrap_or_default()
}

pub fn time(seconds: u32, nanoseconds: u32) -> u64 {
    u64::from(seconds) * SECOND + u64::from(nanoseconds)
}

/// Whether what has this file time surely happened before `moment`. File times advance in ticks,
/// which on some file systems are two seconds long.
pub fn is_before(file_time: u64, moment: u64) -> bool {
    file_time + if file_time.is_multiple_of(SECOND) { 2 * SECOND } else { TICK } < moment
}

/// Sums up what `stat` says about a file, in the widths that git's index keeps. Never zero.
pub fn stamp(inode: u64, size: u64, modified: u64, changed: u64) -> u64 {
    let mix =
        |sum: u64, part: u64| (sum ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    [inode << 32 | size & 0xffff_ffff, modified, changed].into_iter().fold(1, mix).max(1)
}
