//! A scripted model server and scratch projects for testing Trench.
//!
//! One script serves every wire format, and the server refuses what the real services refuse.
//!
//! ```ignore
//! use trench_testkit::{Project, Server, Turn, Wire, json};
//!
//! let project = Project::new(env!("CARGO_BIN_EXE_trench"));
//! project.write("note.txt", "blue\n");
//! let server = Server::start([
//!     Turn::call("read_file", json!({"path": "note.txt"})),
//!     Turn::text("It is blue."),
//! ]);
//!
//! let run = project.run(&server, Wire::Messages, ["-p", "Which colour?"]).success();
//!
//! assert_eq!(run.stdout, "It is blue.\n");
//! assert!(server.request(1).results()[0].text.contains("blue"));
//! server.assert_valid_and_extending();
//! ```

// A panic is how a test kit reports.
#![allow(clippy::unwrap_used)]

mod http;
mod project;
mod request;
mod server;
mod site;
mod terminal;
mod turn;
mod wire;

pub use http::Incoming;
pub use project::{KEY, Project, Run};
pub use request::{Item, Request, ToolResult};
pub use serde_json::{Value, json};
pub use server::{Server, Timing};
pub use site::{Page, Site};
pub use terminal::Terminal;
pub use turn::Turn;
pub use vt100;
pub use wire::Wire;

/// A shell script that is an MCP server. Its argument is how many filler tools it has.
pub const MCP_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/mcp-server.sh");
