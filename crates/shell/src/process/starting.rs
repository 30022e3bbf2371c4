//! A process that has been asked for, and is not followed yet.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::sync::Arc;

use tokio::io::AsyncWriteExt;
use tokio::net::{UnixStream, unix::pipe};

use super::follower::Follower;
use super::keeper::Keeper;
use super::wire::{self, Launch, Report, Request};
use super::{Process, Stdin};
use crate::git::Watch;

/// Dropping it ends the process.
#[derive(Debug)]
pub struct Starting {
    pub stdin: Option<PipeWriter>,
    stdout: PipeReader,
    stderr: Option<PipeReader>,
    reaper: Keeper,
}

impl Starting {
    /// Has `launch` run below a new child of `parent`. It does not wait.
    pub fn new(
        parent: &Arc<Keeper>,
        launch: Launch,
        has_input: bool,
        stderr_apart: bool,
    ) -> io::Result<Self> {
        let reaper = parent.fork()?;
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = stderr_apart.then(io::pipe).transpose()?.unzip();
        let (their_stdin, stdin) = has_input.then(io::pipe).transpose()?.unzip();
        let errors = their_stderr.as_ref().unwrap_or(&their_stdout);
        let mut fds = vec![their_stdout.as_fd(), errors.as_fd()];
        fds.extend(their_stdin.as_ref().map(AsFd::as_fd));
        wire::send(reaper.socket(), &Request::Run(launch), &fds)?;
        Ok(Self { stdin, stdout, stderr, reaper })
    }

    /// Waits until the process has started, gives it its `input`, and follows it to its end.
    pub async fn follow(mut self, input: Stdin, watch: Option<Watch>) -> io::Result<Process> {
        self.reaper.socket().set_nonblocking(true)?;
        let mut reports = UnixStream::from_std(self.reaper.socket().try_clone()?)?;
        if let Report::Failed(why) = wire::receive_async(&mut reports).await? {
            return Err(io::Error::other(why));
        }
        self.reaper.has_answered();
        let reaper = Arc::new(self.reaper);
        let (sender, exit) = tokio::sync::watch::channel(None);
        tokio::spawn(Follower { reaper: reaper.clone(), watch, sender }.follow(reports));

        let mut stdin = self.stdin.map(|fd| pipe::Sender::from_owned_fd(fd.into())).transpose()?;
        if let Stdin::Bytes(bytes) = input
            && let Some(mut pipe) = stdin.take()
        {
            // A process is free not to read its input, so a failed write is no error.
            tokio::spawn(async move { pipe.write_all(&bytes).await });
        }
        let receiver = |fd: PipeReader| pipe::Receiver::from_owned_fd(fd.into());
        let stderr = self.stderr.map(receiver).transpose()?;
        Ok(Process { stdin, stdout: Some(receiver(self.stdout)?), stderr, reaper, exit })
    }
}
