//! Ctrl-C, and being told to leave.

use std::io;
use std::pin::pin;

use tokio::signal::unix::{Signal, SignalKind, signal};
use trench_agent::Control;

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Signal,
    /// Set by a signal that asks for more than the end of the current prompt.
    pub must_leave: bool,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Signals {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
            must_leave: false,
        })
    }

    /// Waits for any of them.
    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => self.must_leave = true,
            _ = self.hangup.recv() => self.must_leave = true,
        }
    }

    /// Awaits the agent's `work`, which a signal cancels.
    pub async fn during<T>(&mut self, control: &Control, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                done = &mut work => return done,
                () = self.next() => control.cancel(),
            }
        }
    }
}
