//! Confined shell commands, background jobs and output shaping.
//!
//! A [`Policy`] says what may be touched. A [`Sandbox`] has the operating system enforce it, and
//! starts each [`Process`] with the [`Access`] that it was granted.

mod policy;
mod process;
mod sandbox;

pub use policy::{Access, Policy};
pub use process::{Exit, Process, Program, Spawn, Stdin};
pub use sandbox::{Backend, Sandbox, SandboxError};
