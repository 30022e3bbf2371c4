//! Learns from the kernel where something changed, so that a step need not look everywhere.
//!
//! inotify queues an event before the call that caused it returns. Reading the queue when a
//! command has ended therefore misses nothing, with no thread and no waiting. The watchers of
//! other systems promise no such thing, so there every step scans.

#[cfg(target_os = "linux")]
pub use inotify::Watcher;
#[cfg(not(target_os = "linux"))]
pub use none::Watcher;

#[cfg(target_os = "linux")]
mod inotify {
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};
    use std::sync::atomic::{AtomicBool, Ordering};

    use parking_lot::Mutex;
    use rustix::fs::inotify::{self, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use crate::event_queue::EventQueue;
    use crate::undo::record::scan::Visits;

    /// NFS, SMB in three kinds, 9p (WSL), FUSE, Ceph and VirtualBox: these change without events.
    const SHARED_FILE_SYSTEMS: [u32; 8] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x0102_1997,
        0x6573_5546,
        0x00c3_6400,
        0x786f_4256,
    ];

    pub struct Watcher {
        queue: EventQueue,
        folders: Mutex<HashMap<i32, PathBuf>>,
        /// Set once a folder could not be watched.
        is_blind: AtomicBool,
    }

    impl Watcher {
        pub fn new(root: &Path) -> Option<Watcher> {
            let kind = rustix::fs::statfs(root).ok()?.f_type as u32;
            (!SHARED_FILE_SYSTEMS.contains(&kind)).then_some(())?;
            let queue = EventQueue::new()?;
            Some(Watcher { queue, folders: Mutex::default(), is_blind: false.into() })
        }

        /// Call this before reading the folder, so that no change falls between the two.
        pub fn watch(&self, folder: &Path) {
            use WatchFlags as W;
            // Writes through a memory map show only when the file is closed.
            let writes = W::MODIFY | W::CLOSE_WRITE | W::ATTRIB;
            let names = W::CREATE | W::DELETE | W::MOVE | W::MOVE_SELF;
            let flags = writes | names | W::ONLYDIR | W::DONT_FOLLOW | W::EXCL_UNLINK;
            match inotify::add_watch(&self.queue, folder, flags) {
                Ok(watch) => drop(self.folders.lock().insert(watch, folder.to_owned())),
                // The watch on the folder above tells of these, and of their end.
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
                Err(_) => self.is_blind.store(true, Ordering::Relaxed),
            }
        }

        /// If so, drop it: its watches are better left to other programs.
        pub fn is_blind(&self) -> bool {
            self.is_blind.load(Ordering::Relaxed)
        }

        /// Where to look for what changed since the last call; `None` for everywhere.
        pub fn drain(&self, root: &Path, max_events: usize) -> Option<Visits> {
            let mut buffer = [MaybeUninit::uninit(); 16 << 10];
            let mut events = inotify::Reader::new(&self.queue, &mut buffer);
            let (mut folders, mut visits) = (self.folders.lock(), Some(Visits::default()));
            // A job can make events as fast as they are read.
            for count in 0..max_events.max(1 << 16) {
                let event = match events.next() {
                    Err(Errno::AGAIN) => return visits,
                    Err(Errno::INTR) => continue,
                    event => event.ok()?,
                };
                let (flags, folder) = (event.events(), folders.get(&event.wd()));
                let is_lost = flags.intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
                let has_left = flags.intersects(ReadFlags::IGNORED | ReadFlags::MOVE_SELF);
                if is_lost
                    || count >= max_events
                    || (has_left && folder.is_some_and(|it| it == root))
                {
                    visits = None;
                }
                if let (Some(visits), Some(folder), Some(name)) =
                    (&mut visits, folder, event.file_name())
                {
                    visits.add_name(folder, OsStr::from_bytes(name.to_bytes()));
                }
                if flags.contains(ReadFlags::IGNORED) {
                    folders.remove(&event.wd());
                }
            }
            None
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod none {
    use std::path::Path;

    use crate::undo::record::scan::Visits;

    pub enum Watcher {}

    impl Watcher {
        pub fn new(_: &Path) -> Option<Watcher> {
            None
        }

        pub fn watch(&self, _: &Path) {}

        pub fn is_blind(&self) -> bool {
            true
        }

        pub fn drain(&self, _: &Path, _: usize) -> Option<Visits> {
            None
        }
    }
}
