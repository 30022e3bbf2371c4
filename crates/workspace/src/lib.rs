//! A project's files: byte-exact edits, search and undo.

mod path;
mod project;
pub mod secrets;
mod top;

pub use path::real_path;
pub use project::{GitDirs, Project};
pub use top::top_of_tree;
