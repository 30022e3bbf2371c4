//! Real processes under each Linux back end. Run as root, each test runs again as an ordinary user.
#![cfg(target_os = "linux")]
#![expect(clippy::unwrap_used, reason = "tests")]

mod files;
mod git;
mod processes;
mod scene;
mod sockets;
