//! One project's private undo data. `docs/undo.md` gives the layout.
//!
//! Every lock is a `flock`, which the kernel releases when its holder dies, so none goes stale.

mod blobs;
mod content;
pub mod journal;
pub mod prompt;
mod prune;
pub mod run;

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use parking_lot::{Mutex, MutexGuard};

use self::blobs::Blobs;
pub use self::content::room_for;
use super::Settings;
use super::git::Objects;
use super::state::Id;

pub struct Store {
    pub folder: PathBuf,
    /// All of Trench's state, which is never part of a project.
    pub state_dir: PathBuf,
    pub settings: Settings,
    blobs: Mutex<Blobs>,
    objects: Mutex<Option<Objects>>,
}

impl Store {
    /// Where the store of the project at `root` is, or would be.
    pub fn folder_for(state_dir: &Path, root: &Path) -> PathBuf {
        state_dir.join("undo/v1").join(short_name(root.as_os_str().as_bytes()))
    }

    pub fn open(state_dir: &Path, root: &Path, settings: Settings) -> io::Result<Store> {
        let folder = Store::folder_for(state_dir, root);
        for part in ["prompts", "runs"] {
            private_folder(&folder.join(part))?;
        }
        let (state_dir, folder) = (state_dir.canonicalize()?, folder.canonicalize()?);
        let _using = Lock::shared(private_file().open(folder.join("lock"))?)?;
        let blobs = Mutex::new(Blobs::open(&folder)?);
        Ok(Store { folder, state_dir, settings, blobs, objects: Mutex::default() })
    }

    /// Holds off pruning. Content that is kept meanwhile must be named in a log before this ends.
    pub fn using(&self) -> io::Result<Lock> {
        let lock = Lock::shared(File::open(self.folder.join("lock"))?)?;
        self.blobs().catch_up()?;
        Ok(lock)
    }

    /// Waits until all kept content is on the disk.
    pub fn flush(&self) -> io::Result<()> {
        self.blobs().flush()
    }

    fn blobs(&self) -> MutexGuard<'_, Blobs> {
        self.blobs.lock()
    }
}

/// A `flock`, held until dropped.
pub struct Lock(File);

impl Lock {
    fn shared(file: File) -> io::Result<Lock> {
        file.lock_shared().map(|()| Lock(file))
    }

    pub fn exclusive(file: File) -> io::Result<Lock> {
        file.lock().map(|()| Lock(file))
    }

    fn if_free(file: File) -> io::Result<Option<Lock>> {
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a process forked meanwhile has the file open too.
        let _ = self.0.unlock();
    }
}

/// A file name that stands for any bytes.
pub fn short_name(bytes: &[u8]) -> String {
    Id::of(bytes).to_string()[..16].to_owned()
}

pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).mode(0o600);
    options
}

pub fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// The paths in one of the store's folders, in order.
pub fn paths_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = if_found(fs::read_dir(folder))?.into_iter().flatten();
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// The disk that only this folder uses: files that a repository shares do not count.
pub fn own_bytes(folder: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => own_bytes(&entry.path()),
        Ok(found) if found.nlink() == 1 => found.blocks() * 512,
        _ => 0,
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(size).sum()
}

pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
