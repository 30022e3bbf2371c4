//! Where and when the agent works. Saying so up front saves the model its first round trips.

use std::path::PathBuf;

use trench_workspace::top_of_tree;

use crate::{Extension, Fact};

const TREE_BYTES: usize = 400;
/// The key of the fact that names the working folder.
pub(crate) const FOLDER: &str = "folder";

pub(crate) struct Surroundings {
    cwd: PathBuf,
    today: String,
}

impl Surroundings {
    pub fn new(cwd: PathBuf) -> Self {
        // UTC, because the local zone would be read from the process environment.
        Surroundings { cwd, today: jiff::Timestamp::now().strftime("%F").to_string() }
    }
}

impl Extension for Surroundings {
    fn instructions(&self) -> Option<String> {
        let names = top_of_tree(&self.cwd, TREE_BYTES);
        Some(format!("Files here: {}", if names.is_empty() { "none" } else { &names }))
    }

    fn facts(&self) -> Vec<Fact> {
        let folder = format!("Working folder: {} ({})", self.cwd.display(), std::env::consts::OS);
        vec![Fact::new("date", format!("Date: {}", self.today)), Fact::new(FOLDER, folder)]
    }
}
