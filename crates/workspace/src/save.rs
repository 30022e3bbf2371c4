//! Writes that leave either the old file or the new one, and nothing else.
//!
//! Unless one small write will do, the new content goes into a draft, which takes the file's place
//! in one step. On Linux the draft has no name in the project until then, so not even a kill
//! leaves it behind.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use rustix::buffer::spare_capacity;
use rustix::fs::{self, AtFlags, Mode, OFlags, XattrFlags};
use rustix::io::Errno;

use crate::FileError;
use crate::diff::{common_prefix, common_suffix};
use crate::open::{CAUTIOUS, open_exact, open_folder, regular};

/// The smallest page of any supported system.
const PAGE: usize = 4096;
/// How much of a file is compared at a time.
const BLOCK: usize = 64 << 10;
/// The most that Linux holds in one extended attribute, or in the list of their names.
const MAX_ATTRIBUTE: usize = 1 << 16;

/// Creates the file at the real path `path`, and the folders above it. It never replaces one.
pub fn create_file(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    let (folder, name) = split(path)?;
    let folder = open_folder(folder, true)?;
    let mut draft = Draft::new(&folder, 0o666.into())?;
    draft.file.write_all(bytes)?;
    match draft.link(&folder, name) {
        // Some file systems have no hard links.
        Err(Errno::PERM | Errno::OPNOTSUPP) if !path.exists() => Ok(draft.rename(name, None)?),
        linked => Ok(linked?),
    }
}

/// Changes the file at the real path `path` from `old` to `new`, unless it no longer holds `old`.
/// Its mode, owner, extended attributes and links stay.
///
/// `spare` is a private folder outside the project, where the draft gets the name that it needs
/// for the instant before it moves into place.
pub fn replace_file(
    path: &Path,
    old: &[u8],
    new: &[u8],
    spare: Option<&Path>,
) -> Result<(), FileError> {
    let (folder, name) = split(path)?;
    let folder = open_folder(folder, false)?;
    // Opening it to write lets the system refuse a read-only file, which a rename would not.
    let file = File::from(fs::openat(&folder, name, OFlags::RDWR | CAUTIOUS, Mode::empty())?);
    let stat = fs::fstat(&file)?;
    if regular(&stat)? != old.len() as u64 || !starts_with(&file, old)? {
        return Err(FileError::Raced);
    }
    // A shell reads a script as it runs it, so a program is not changed under its feet.
    if let Some(range) = change_in_one_page(old, new).filter(|_| stat.st_mode & 0o111 == 0) {
        return Ok(write_in_place(&file, old, new, &[range])?);
    } else if stat.st_nlink == 1 {
        let swap = || {
            let mut draft = Draft::new(&folder, 0o600.into())?;
            draft.file.write_all(new)?;
            copy_identity(&file, &draft.file)?;
            io::Result::Ok(draft.rename(name, spare)?)
        };
        match swap() {
            // Another's file, a closed folder, or a file that is itself a mount.
            Err(error) if cannot_be_swapped(&error) => {}
            swapped => return Ok(swapped?),
        }
    }
    // The part that needs new space goes first, so a full disk shows before an old byte is lost.
    let (same, shared) = (common_prefix(old, new), old.len().min(new.len()));
    Ok(write_in_place(&file, old, new, &[shared..new.len(), same..shared])?)
}

/// Puts a new file, which `fill` writes, in the place of whatever file or link `name` is.
/// It takes the owner and extended attributes of a file that it replaces, as far as it may.
pub(crate) fn put_file(
    folder: &OwnedFd,
    name: &OsStr,
    mode: u32,
    spare: Option<&Path>,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let mut draft = Draft::new(folder, 0o600.into())?;
    fill(&mut draft.file)?;
    let old = fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW);
    let _ = match old.is_ok_and(|old| regular(&old).is_ok() && old.st_nlink == 1) {
        true => fs::openat(folder, name, OFlags::RDONLY | CAUTIOUS, Mode::empty())
            .map_err(io::Error::from)
            .and_then(|old| copy_identity(&old.into(), &draft.file)),
        false => {
            let owner = fs::fstat(folder)?;
            fchown(&draft.file, Some(owner.st_uid), Some(owner.st_gid))
        }
    };
    fs::fchmod(&draft.file, Mode::from_raw_mode(mode as _))?;
    if old.is_err() && draft.link(folder, name).is_ok() {
        return Ok(());
    }
    Ok(draft.rename(name, spare)?)
}

/// Gives the link or folder `name` to the owner of `folder`, as far as this user may.
pub(crate) fn inherit_owner(folder: &OwnedFd, name: &OsStr) -> io::Result<()> {
    let owner = fs::fstat(folder)?;
    let (user, group) = (fs::Uid::from_raw(owner.st_uid), fs::Gid::from_raw(owner.st_gid));
    let _ = fs::chownat(folder, name, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW);
    Ok(())
}

/// Waits until the file at the real path `path`, and its name, are on the disk.
pub fn flush_file(path: &Path) -> Result<(), FileError> {
    for path in [path, split(path)?.0] {
        fs::fsync(open_exact(path, OFlags::RDONLY)?)?;
    }
    Ok(())
}

fn split(path: &Path) -> Result<(&Path, &OsStr), FileError> {
    path.parent().zip(path.file_name()).ok_or(FileError::Folder)
}

/// Compares block by block, which saves holding a large file once more.
fn starts_with(file: &File, bytes: &[u8]) -> io::Result<bool> {
    let mut block = vec![0; bytes.len().min(BLOCK)];
    for (number, expected) in bytes.chunks(BLOCK).enumerate() {
        let actual = &mut block[..expected.len()];
        file.read_exact_at(actual, (number * BLOCK) as u64)?;
        if actual != expected {
            return Ok(false);
        }
    }
    Ok(true)
}

fn cannot_be_swapped(error: &io::Error) -> bool {
    use Errno as E;
    let causes = [E::ACCESS, E::PERM, E::ROFS, E::BUSY, E::XDEV, E::OPNOTSUPP, E::INVAL, E::RANGE];
    Errno::from_io_error(error).is_some_and(|errno| causes.contains(&errno))
}

/// Gives `to` the owner, extended attributes (access lists among them) and mode of `from`.
fn copy_identity(from: &File, to: &File) -> io::Result<()> {
    let (wanted, actual) = (from.metadata()?, to.metadata()?);
    if (wanted.uid(), wanted.gid()) != (actual.uid(), actual.gid()) {
        fchown(to, Some(wanted.uid()), Some(wanted.gid()))?;
    }
    let (own, inherited) = (attributes(from)?, attributes(to)?);
    for (name, _) in inherited.iter().filter(|(name, _)| !own.iter().any(|(own, _)| own == name)) {
        fs::fremovexattr(to, name)?;
    }
    for (name, value) in own.iter().filter(|attribute| !inherited.contains(attribute)) {
        fs::fsetxattr(to, name, value, XattrFlags::empty())?;
    }
    to.set_permissions(wanted.permissions())
}

fn attributes(file: &File) -> Result<Vec<(OsString, Vec<u8>)>, Errno> {
    let mut names = Vec::with_capacity(MAX_ATTRIBUTE);
    match fs::flistxattr(file, spare_capacity(&mut names)) {
        Ok(_) | Err(Errno::OPNOTSUPP) => {}
        Err(errno) => return Err(errno),
    }
    let names = names.split(|&byte| byte == 0).filter(|name| !name.is_empty());
    let with_value = |name: &OsStr| {
        let mut value = Vec::with_capacity(MAX_ATTRIBUTE);
        fs::fgetxattr(file, name, spare_capacity(&mut value))?;
        Ok((name.to_owned(), value))
    };
    names.map(OsStr::from_bytes).map(with_value).collect()
}

/// The bytes to write, if they are all that changes and lie in one page. The kernel then writes
/// all of them or none, whatever kills the process, in a tenth of the time that a draft takes.
fn change_in_one_page(old: &[u8], new: &[u8]) -> Option<Range<usize>> {
    let start = common_prefix(old, new);
    let end = match new.len().checked_sub(old.len())? {
        0 => new.len() - common_suffix(&old[start..], &new[start..]),
        _ => new.len(),
    };
    (end <= (start / PAGE + 1) * PAGE).then_some(start..end)
}

/// Writes these `parts` of `new` into the file itself, and puts `old` back if that fails.
fn write_in_place(file: &File, old: &[u8], new: &[u8], parts: &[Range<usize>]) -> io::Result<()> {
    let write = |bytes: &[u8]| {
        let part = |part: &Range<usize>| {
            let within = bytes.get(part.start..part.end.min(bytes.len()));
            file.write_all_at(within.unwrap_or_default(), part.start as u64)
        };
        parts.iter().try_for_each(part)
    };
    let shorten = || if new.len() < old.len() { file.set_len(new.len() as u64) } else { Ok(()) };
    write(new).and_then(|()| shorten()).inspect_err(|_| {
        // The first error is the one to report.
        let _ = (file.set_len(old.len() as u64), write(old));
    })
}

/// A file on its way into a folder.
struct Draft<'a> {
    folder: &'a OwnedFd,
    file: File,
    /// Its name for now, from `folder`. It is removed on drop.
    name: Option<PathBuf>,
}

impl<'a> Draft<'a> {
    fn new(folder: &'a OwnedFd, mode: Mode) -> Result<Self, Errno> {
        let flags = OFlags::WRONLY | OFlags::CLOEXEC;
        #[cfg(target_os = "linux")]
        if Path::new("/proc/self/fd").exists()
            && let Ok(file) = fs::openat(folder, ".", flags | OFlags::TMPFILE, mode)
        {
            return Ok(Draft { folder, file: file.into(), name: None });
        }
        let name = draft_name();
        let file = fs::openat(folder, &name, flags | OFlags::CREATE | OFlags::EXCL, mode)?;
        Ok(Draft { folder, file: file.into(), name: Some(name) })
    }

    /// Gives the draft one more name, which must be free.
    fn link(&self, folder: &OwnedFd, name: &OsStr) -> Result<(), Errno> {
        match &self.name {
            Some(own) => fs::linkat(self.folder, own, folder, name, AtFlags::empty()),
            None => {
                let own = format!("/proc/self/fd/{}", self.file.as_raw_fd());
                fs::linkat(fs::CWD, own, folder, name, AtFlags::SYMLINK_FOLLOW)
            }
        }
    }

    /// Puts the draft in the place of `name`.
    fn rename(mut self, name: &OsStr, spare: Option<&Path>) -> Result<(), Errno> {
        let own = match self.name.take() {
            Some(own) => own,
            None => {
                let link = |own: PathBuf| self.link(self.folder, own.as_os_str()).map(|()| own);
                // The spare folder is of no use on another file system.
                let outside = spare.and_then(|spare| link(spare.join(draft_name())).ok());
                outside.map_or_else(|| link(draft_name()), Ok)?
            }
        };
        fs::renameat(self.folder, &own, self.folder, name).inspect_err(|_| self.name = Some(own))
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            let _ = fs::unlinkat(self.folder, name, AtFlags::empty());
        }
    }
}

fn draft_name() -> PathBuf {
    format!(".trench-draft-{:016x}", fastrand::u64(..)).into()
}
