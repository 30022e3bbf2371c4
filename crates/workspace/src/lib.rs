//! A project's files: byte-exact edits, search and undo.
//!
//! Everything here is synchronous, and takes *real paths*: absolute, with no `..` and no link, as
//! [`Project::resolve`] gives them. The caller decides which places may be touched; this crate sees
//! to it that no other place is.

mod diff;
mod edit;
mod error;
#[cfg(target_os = "linux")]
mod event_queue;
mod lines;
mod open;
mod outline;
mod path;
mod picture;
mod project;
mod read;
mod save;
pub mod secrets;
mod seen;
mod syntax;
mod text;
mod tree;
pub mod undo;

pub use diff::unified_diff;
pub use edit::{EditError, Edited, Nearest};
pub use error::{FileError, size};
pub use open::{MAX_FILE, open_file, read_bytes};
pub use outline::outline;
pub use path::real_path;
pub use picture::{FittedImage, fit_image, is_image};
pub use project::{GitDirs, Project};
pub use read::{Contents, Excerpt, LargeFile, MAX_LOADED, Window};
pub use save::{create_file, flush_file, replace_file};
pub use seen::{Knowledge, Seen};
pub use syntax::{SyntaxError, added_syntax_error};
pub use text::Text;
pub use tree::{Listing, Matches, Query, Tree, TreeError, top_of_tree};

/// Asked now and then during long work, which ends early once this says `true`.
pub type Stop<'a> = &'a (dyn Fn() -> bool + Sync);
