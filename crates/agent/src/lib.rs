//! The Trench coding agent as a library: a model, a loop and some tools.
//!
//! Make an [`Agent`] from [`Settings`], a [`Provider`](model::Provider) and a [`Session`], then
//! give it a [prompt](Agent::prompt). It reports through [`Event`]s and is reached through its
//! [`Control`]. A new tool is one type that implements [`Tool`]; `examples/embed.rs` shows both.
//!
//! The library never prints and never reads the process environment.
//! To see how it works, start at `work.rs`, then `ask.rs` and `route.rs`.

mod agent;
mod ask;
mod batch;
mod bill;
mod blocks;
mod call;
mod checkpoints;
mod circles;
mod compaction;
mod context;
mod control;
mod event;
mod extension;
mod guidance;
mod hooks;
mod news;
mod permissions;
mod route;
mod session;
mod setup;
mod sub_agent;
mod surroundings;
mod tool;
mod toolbox;
mod tools;
mod work;

pub use agent::Agent;
pub use bill::{Bill, Limits};
pub use call::Call;
pub use context::Breakdown;
pub use control::Control;
pub use event::{Diff, Event, Outcome, Status, Todo, TodoStatus};
pub use extension::{Extension, Fact, Verdict};
pub use guidance::{Shortcut, Shortcuts};
pub use hooks::{Hook, HookEvent, Matcher};
pub use permissions::{Action, Allow, Approval, Decision, Mode};
pub use session::{
    History, ModelChoice, RewindPoint, Session, SessionError, SessionSummary, Sessions,
};
pub use setup::{Settings, SetupError};
pub use tool::{Effect, Output, Tool, ToolError};
pub use tools::{OWN_COMMAND, image};
pub use {
    trench_mcp as mcp, trench_model as model, trench_shell as shell, trench_workspace as workspace,
};
