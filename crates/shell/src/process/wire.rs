//! Messages between the agent and its keepers: a length, JSON, and file descriptors beside them.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::io::AsyncReadExt;

const FD_SPACE: usize = rustix::cmsg_space!(ScmRights(3));

/// What the agent asks of a keeper.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Make another keeper, which serves the socket that comes with this.
    Fork,
    /// Give up some rights for good. Answered with a report.
    #[cfg(target_os = "linux")]
    Restrict(crate::sandbox::linux::Restriction),
    /// Remove this folder once everything below the keeper has ended.
    RemoveAtEnd(OsString),
    /// Become the reaper of this program. Its stdout, stderr and stdin come with this.
    Run(Launch),
}

/// A program to start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<OsString>,
    pub cwd: OsString,
    pub env: Vec<(OsString, OsString)>,
}

/// What a keeper tells the agent.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Done,
    Failed(String),
    Exited { code: i32, signal: Option<i32>, survivors: bool },
}

pub fn send(
    mut socket: &UnixStream,
    message: &impl Serialize,
    fds: &[BorrowedFd],
) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    let frame = [&body.len().to_ne_bytes()[..], &body].concat();
    let mut space = [MaybeUninit::uninit(); FD_SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(fds));
    }
    let slices = [IoSlice::new(&frame)];
    let sent = retry_on_intr(|| sendmsg(socket, &slices, &mut control, SendFlags::empty()))?;
    socket.write_all(&frame[sent..])
}

pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; size_of::<usize>()];
    let mut space = [MaybeUninit::uninit(); FD_SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let slices = &mut [IoSliceMut::new(&mut length)];
    let got = retry_on_intr(|| recvmsg(socket, slices, &mut control, RecvFlags::empty()))?.bytes;
    socket.read_exact(&mut length[got..])?;
    let mut fds = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            fds.extend(received);
        }
    }
    fds.iter().try_for_each(|fd| fcntl_setfd(fd, FdFlags::CLOEXEC))?;
    let mut body = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&body)?, fds))
}

pub async fn receive_async<T: DeserializeOwned>(
    socket: &mut tokio::net::UnixStream,
) -> io::Result<T> {
    let mut length = [0; size_of::<usize>()];
    socket.read_exact(&mut length).await?;
    let mut body = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut body).await?;
    Ok(serde_json::from_slice(&body)?)
}
