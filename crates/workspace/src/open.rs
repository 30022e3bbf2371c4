//! Opening a real path without following any link.
//!
//! A policy is checked against a path that had no links in it. A command that runs meanwhile can
//! swap one in, so the kernel is told to refuse links when the path is used.

use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::FileError;

/// The largest file that is loaded whole, as an edit or an image needs.
pub const MAX_FILE: u64 = 128 << 20;

/// A FIFO opened without `NONBLOCK` waits for a writer.
pub(crate) const CAUTIOUS: OFlags =
    OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// Opens a place without opening what is there.
#[cfg(target_os = "linux")]
const PLACE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);
#[cfg(not(target_os = "linux"))]
const PLACE: OFlags = OFlags::CLOEXEC;

/// Opens the regular file at the real path `path`, and gives its size.
pub fn open_file(path: &Path) -> Result<(File, u64), FileError> {
    // Merely opening a device can have an effect, so look first. Look again after, for a swap.
    regular(&fs::statat(fs::CWD, path, AtFlags::SYMLINK_NOFOLLOW)?)?;
    let file = open_exact(path, OFlags::RDONLY)?;
    let size = regular(&fs::fstat(&file)?)?;
    Ok((file.into(), size))
}

/// The bytes of the regular file at the real path `path`, up to [`MAX_FILE`].
pub fn read_bytes(path: &Path) -> Result<Vec<u8>, FileError> {
    let (file, size) = open_file(path)?;
    read_all(&file, size)
}

pub(crate) fn read_all(file: impl Read, size: u64) -> Result<Vec<u8>, FileError> {
    if size <= MAX_FILE {
        let mut bytes = Vec::with_capacity(size as usize + 1);
        // It may have grown since it was measured.
        if file.take(MAX_FILE + 1).read_to_end(&mut bytes)? as u64 <= MAX_FILE {
            return Ok(bytes);
        }
    }
    Err(FileError::TooLarge(MAX_FILE))
}

/// The size of a regular file; for anything else, what it is instead.
pub(crate) fn regular(stat: &fs::Stat) -> Result<u64, FileError> {
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => Ok(stat.st_size as u64),
        FileType::Directory => Err(FileError::Folder),
        FileType::Symlink => Err(FileError::Raced),
        FileType::Fifo => Err(FileError::Special("FIFO")),
        FileType::Socket => Err(FileError::Special("socket")),
        _ => Err(FileError::Special("device")),
    }
}

/// Opens `path`, and fails if any part of it is a link.
pub(crate) fn open_exact(path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
    if let Some(opened) = open_at_once(path, flags | CAUTIOUS) {
        return opened;
    }
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::ISDIR)?;
    fs::openat(open_folder(folder, false)?, name, flags | CAUTIOUS, Mode::empty())
}

/// Whether the system can vouch that `path` exists and that no part of it is a link.
pub(crate) fn has_no_links(path: &Path) -> bool {
    matches!(open_at_once(path, PLACE), Some(Ok(_)))
}

/// Opens `path` with one call that refuses links, where the system has such a call.
fn open_at_once(path: &Path, flags: OFlags) -> Option<Result<OwnedFd, Errno>> {
    #[cfg(target_os = "linux")]
    match fs::openat2(fs::CWD, path, flags, Mode::empty(), fs::ResolveFlags::NO_SYMLINKS) {
        // Kernels before 5.6 and some containers lack it.
        Err(Errno::NOSYS | Errno::PERM) => {}
        opened => return Some(opened),
    }
    let _ = (path, flags);
    None
}

/// Opens the folder `path` through no link, making the missing steps if `create` is set.
pub(crate) fn open_folder(path: &Path, create: bool) -> Result<OwnedFd, Errno> {
    let flags = PLACE | OFlags::DIRECTORY | OFlags::NOFOLLOW;
    if let Some(Ok(folder)) = open_at_once(path, flags) {
        return Ok(folder);
    }
    let mut folder = fs::open("/", flags, Mode::empty())?;
    for step in path.iter().skip(1) {
        let enter = || fs::openat(&folder, step, flags, Mode::empty());
        folder = match enter() {
            Err(Errno::NOENT) if create => match fs::mkdirat(&folder, step, 0o777.into()) {
                Ok(()) | Err(Errno::EXIST) => enter()?,
                Err(errno) => return Err(errno),
            },
            entered => entered?,
        };
    }
    Ok(folder)
}
