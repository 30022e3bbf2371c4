//! Conversation types and streaming clients for language models.

mod conversation;
mod provider;

pub use conversation::*;
pub use provider::*;
