//! Conversation types and streaming clients for language models.
//!
//! [`connect`] turns a name from the [`Catalog`] into a [`Provider`]. A request then passes
//! through these modules, in order:
//!
//! | Module | Job |
//! |---|---|
//! | `text` | Tool calls written as text: asked for, or recovered |
//! | `client` | One model behind one URL |
//! | `history` | Makes the conversation valid for that model |
//! | `wire` | Writes the request and reads the events of each wire format |
//! | `retry`, `stream`, `failure` | Sends it until a whole reply has come, or says why none will |
//! | `window` | Finds a local server's real context window |

mod catalog;
mod client;
mod conversation;
mod effort;
mod endpoint;
mod failure;
mod history;
mod provider;
mod replay;
mod retry;
mod stream;
mod text;
mod window;
mod wire;

pub use catalog::{Catalog, ProviderRow};
pub use client::{Connection, connect};
pub use conversation::*;
pub use effort::EFFORTS;
pub use endpoint::{client_builder, list_models};
pub use failure::root_cause;
pub use provider::*;
pub use replay::Replay;
pub use text::ToolCalls;
