//! Asks the kernel which names have appeared in a set of folders.
//!
//! The answer must be complete the moment a command ends, so it is read straight from inotify.
//! Watchers that deliver events through a thread, and those of other systems, come too late.

use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
use rustix::fs::inotify::{self, ReadFlags, WatchFlags};

#[cfg(target_os = "linux")]
use crate::event_queue::EventQueue;

#[cfg(target_os = "linux")]
#[derive(Debug)]
pub(super) struct NewNames {
    inotify: EventQueue,
    folders: std::collections::HashMap<i32, PathBuf>,
}

#[cfg(target_os = "linux")]
impl NewNames {
    /// `None` when the system has no watches to spare.
    pub fn watching<'a>(mut folders: impl Iterator<Item = &'a PathBuf>) -> Option<Self> {
        let mut watch = Self { inotify: EventQueue::new()?, folders: Default::default() };
        folders.all(|folder| watch.add(folder)).then_some(watch)
    }

    /// Returns `false` when the system has no watches to spare.
    pub fn add(&mut self, folder: &Path) -> bool {
        let events = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::ONLYDIR;
        match inotify::add_watch(&self.inotify, folder, events) {
            Ok(id) => {
                self.folders.insert(id, folder.to_owned());
                true
            }
            Err(error) => error != rustix::io::Errno::NOSPC,
        }
    }

    /// Each new path, and whether it is a folder. `None` when the kernel lost count.
    pub fn take(&mut self) -> Option<Vec<(PathBuf, bool)>> {
        use std::os::unix::ffi::OsStrExt;

        let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        let (mut created, mut is_complete) = (Vec::new(), true);
        while let Ok(event) = reader.next() {
            is_complete &= !event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            if event.events().contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            } else if let Some((folder, name)) =
                self.folders.get(&event.wd()).zip(event.file_name())
            {
                let path = folder.join(std::ffi::OsStr::from_bytes(name.to_bytes()));
                created.push((path, event.events().contains(ReadFlags::ISDIR)));
            }
        }
        is_complete.then_some(created)
    }
}

#[cfg(not(target_os = "linux"))]
#[derive(Debug)]
pub(super) enum NewNames {}

#[cfg(not(target_os = "linux"))]
impl NewNames {
    pub fn watching<'a>(_folders: impl Iterator<Item = &'a PathBuf>) -> Option<Self> {
        None
    }

    pub fn add(&mut self, _folder: &Path) -> bool {
        match *self {}
    }

    pub fn take(&mut self) -> Option<Vec<(PathBuf, bool)>> {
        match *self {}
    }
}
