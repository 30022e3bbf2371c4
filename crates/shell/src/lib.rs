//! Confined shell commands, background jobs and output shaping.
//!
//! A [`Policy`] says what may be touched. A [`Sandbox`] has the operating system enforce it, and
//! starts each [`Process`] with the [`Access`] that it was granted. A [`Shell`] runs the model's
//! commands there: with a time-out, as a [`Job`] if need be, and with their output shaped.

mod git;
mod jobs;
mod output;
mod policy;
mod process;
mod rules;
mod running;
mod sandbox;
mod shell;
mod stamp;

pub use jobs::{Job, JobState, Jobs};
pub use output::{Mask, Shaping, is_note};
pub use policy::{Access, Policy};
pub use process::{Exit, Process, Program, Spawn, Stdin};
pub use rules::Part;
pub use sandbox::{Backend, Enforcement, Sandbox, SandboxError};
pub use shell::{Command, Ending, Finished, JobError, Shell};
