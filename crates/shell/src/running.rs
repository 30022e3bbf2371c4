//! A started command whose output is being captured, in the foreground or as a job.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::io::Interest;
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use crate::Process;
use crate::output::Capture;

const READ_BYTES: usize = 32 << 10;
/// What the largest pipe holds. Reading more could mean following a survivor for ever.
const PIPE_BYTES: usize = 1 << 20;
/// A process stuck in the kernel outlasts even KILL, and must not hold up the session.
pub(crate) const KILL_WAIT: Duration = Duration::from_secs(5);
/// The pause between reads of a job that floods, so that it does not take a whole processor.
const FLOOD_PAUSE: Duration = Duration::from_millis(5);

/// Dropping it ends the command's whole tree.
pub(crate) struct Running {
    pub process: Process,
    output: Arc<Output>,
    pump: AbortHandle,
}

struct Output {
    pipe: pipe::Receiver,
    capture: Mutex<Capture>,
    /// Changes with each read. Holds whether the command is a job.
    news: watch::Sender<bool>,
}

impl Running {
    pub fn new(mut process: Process, capture: Capture) -> io::Result<Self> {
        let pipe = process.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let news = watch::Sender::new(false);
        let output = Arc::new(Output { pipe, capture: Mutex::new(capture), news });
        let pump = tokio::spawn(output.clone().pump()).abort_handle();
        Ok(Self { process, output, pump })
    }

    /// From now on a flood of output is slowed down.
    pub fn move_to_background(&self) {
        self.output.news.send_replace(true);
    }

    /// The capture, with all that has been written by now.
    pub fn capture(&self) -> MutexGuard<'_, Capture> {
        for _ in 0..PIPE_BYTES / READ_BYTES {
            if !matches!(self.output.read(), Ok(READ_BYTES)) {
                break;
            }
        }
        self.output.capture()
    }

    /// Waits until there is output that no result has shown.
    pub async fn has_news(&self) {
        let mut news = self.output.news.subscribe();
        while !self.capture().has_unread() && news.changed().await.is_ok() {}
    }

    /// Ends the whole tree, and waits until it is gone or `patience` is.
    pub async fn kill(&self, patience: Duration) {
        self.process.kill();
        let _ = tokio::time::timeout(patience, self.process.ended()).await;
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.pump.abort();
    }
}

impl Output {
    fn capture(&self) -> MutexGuard<'_, Capture> {
        self.capture.lock()
    }

    /// Asks the pipe itself, since the runtime may not have heard of its last bytes yet.
    fn read(&self) -> io::Result<usize> {
        let mut buffer = [std::mem::MaybeUninit::uninit(); READ_BYTES];
        let mut capture = self.capture();
        let (bytes, _) = rustix::io::read(&self.pipe, &mut buffer)?;
        if !bytes.is_empty() {
            capture.push(bytes);
            self.news.send_modify(|_| {});
        }
        Ok(bytes.len())
    }

    async fn pump(self: Arc<Self>) {
        while self.pipe.ready(Interest::READABLE).await.is_ok() {
            match self.pipe.try_io(|| self.read()) {
                Ok(0) => return,
                Ok(_) if *self.news.borrow() && self.capture().is_flooded() => {
                    tokio::time::sleep(FLOOD_PAUSE).await;
                }
                // Timers and the keyboard must get their turn during a flood.
                Ok(_) => tokio::task::yield_now().await,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(_) => return,
            }
        }
    }
}
