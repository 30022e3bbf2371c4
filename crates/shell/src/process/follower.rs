//! The agent's task beside each process: hears from the reaper, and has git's files reviewed.

use std::io;
use std::net::Shutdown;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::UnixStream;
use tokio::sync::watch::Sender;

use super::Exit;
use super::keeper::Keeper;
use super::wire::{self, Report};
use crate::git::Watch;

/// How long a change to git's hooks or config can stand while a command runs on.
const REVIEW_EVERY: Duration = Duration::from_secs(1);

pub struct Follower {
    pub reaper: Arc<Keeper>,
    pub watch: Option<Watch>,
    /// Dropped last, which tells that the tree has ended.
    pub sender: Sender<Option<Exit>>,
}

pub fn killed() -> Exit {
    Exit { code: 128 + libc::SIGKILL, signal: Some(libc::SIGKILL), ..Exit::default() }
}

impl Follower {
    pub async fn follow(mut self, mut reports: UnixStream) {
        let mut exit = match self.next(&mut reports).await {
            Ok(Report::Exited { code, signal, survivors }) => {
                Exit { code, signal, survivors, notes: Vec::new() }
            }
            _ => killed(),
        };
        if let Some(watch) = &self.watch {
            watch.review(true);
            exit.notes = watch.take_notes();
        }
        let survivors = exit.survivors;
        self.watch.take_if(|watch| !survivors || !watch.confined);
        self.sender.send_replace(Some(exit));
        if survivors {
            let _end_of_file = self.next(&mut reports).await;
        }
    }

    async fn next(&self, reports: &mut UnixStream) -> io::Result<Report> {
        let mut report = std::pin::pin!(wire::receive_async(reports));
        while let Some(watch) = &self.watch {
            match tokio::time::timeout(REVIEW_EVERY, &mut report).await {
                Ok(report) => return report,
                Err(_) => watch.review(false),
            }
        }
        report.await
    }
}

impl Drop for Follower {
    /// The last review must follow the last process, also when the runtime is shutting down.
    fn drop(&mut self) {
        if let Some(watch) = self.watch.take_if(|watch| watch.confined) {
            let mut socket = self.reaper.socket();
            let _ = socket.shutdown(Shutdown::Write);
            let _ =
                socket.set_nonblocking(false).and_then(|()| io::copy(&mut socket, &mut io::sink()));
            watch.review(false);
        }
    }
}
