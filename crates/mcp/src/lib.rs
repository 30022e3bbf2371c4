//! A client for Model Context Protocol servers, over stdio and streamable HTTP.
//!
//! A [`Server`] connects when it is first needed, and again after a crash. Whatever goes wrong on
//! the other side comes back as an [`Error`] within a time limit. `rmcp` speaks the protocol, and
//! only `connection.rs` and `transport.rs` know it.

mod config;
mod connection;
mod server;
mod transport;

pub use config::{ServerConfig, parse_mcp_json};
pub use server::Server;

/// A tool that a server offers.
#[derive(Clone, Debug)]
pub struct RemoteTool {
    /// Its name on the server.
    pub name: String,
    /// What the server says of it.
    pub description: String,
    /// The JSON Schema of its arguments, as JSON.
    pub schema: String,
}

/// What a server offers.
#[derive(Clone, Debug, Default)]
pub struct Offer {
    /// The server's advice on using its tools.
    pub instructions: String,
    /// In the server's order.
    pub tools: Vec<RemoteTool>,
}

/// The result of a call.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// Everything that can be put as text.
    pub text: String,
    /// Images, in base64.
    pub images: Vec<String>,
    /// Whether the tool says that it failed.
    pub is_error: bool,
}

/// What went wrong with a server, and what to do about it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("MCP server {server}: {problem}")]
pub struct Error {
    server: String,
    problem: String,
}
