//! The front ends that write line by line. Each consumes the agent's one stream of events.

pub mod acp;
pub mod json;
pub mod lines;
pub mod plain;
pub mod print;
mod rewind;
pub mod signals;
