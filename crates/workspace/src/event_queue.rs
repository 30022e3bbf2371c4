//! An inotify queue that neither reading nor closing waits for.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixDatagram;

use rustix::fs::inotify::{self, CreateFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

#[derive(Debug)]
pub(crate) struct EventQueue {
    queue: OwnedFd,
    /// See the `Drop`. It must be closed after the queue.
    sweeper: Option<UnixDatagram>,
}

impl EventQueue {
    /// `None` when the system has no queues to spare.
    pub fn new() -> Option<EventQueue> {
        let queue = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok()?;
        Some(EventQueue { queue, sweeper: None })
    }
}

impl AsFd for EventQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}

/// Whoever closes a queue last waits some 20 ms for the kernel, which is much of a short run.
/// A socket that was sent to itself is garbage, which the kernel collects in its own time when
/// another socket closes; so the queue is sent along.
impl Drop for EventQueue {
    fn drop(&mut self) {
        let Ok((sender, garbage)) = UnixDatagram::pair() else { return };
        let files = [garbage.as_fd(), self.queue.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut message = SendAncillaryBuffer::new(&mut space);
        message.push(SendAncillaryMessage::ScmRights(&files));
        let _ = sendmsg(&sender, &[], &mut message, SendFlags::DONTWAIT);
        self.sweeper = Some(sender);
    }
}
