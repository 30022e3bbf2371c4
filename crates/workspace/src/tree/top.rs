//! The top of the tree, for the system prompt.

use std::path::Path;

/// A folder with more entries than this is not read to its end: start-up must stay quick.
const MAX_ENTRIES: usize = 2000;

/// The names in `folder` on one line of about `max_bytes` at most: folders first, each with a
/// slash, then files, then a count of the rest. It reads one folder and no ignore files.
pub fn top_of_tree(folder: &Path, max_bytes: usize) -> String {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES);
    let mut names: Vec<_> = entries
        .filter(|entry| entry.file_name() != ".git")
        .map(|entry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            (name.starts_with('.'), !is_folder, name)
        })
        .collect();
    names.sort();
    let mut line = String::new();
    for (shown, (_, is_file, name)) in names.iter().enumerate() {
        if line.len() + name.len() > max_bytes {
            let more = if names.len() + 1 >= MAX_ENTRIES { "+" } else { "" };
            return format!("{line}({}{more} more)", names.len() - shown);
        }
        let plain = !name.contains(|c: char| c.is_whitespace() || c.is_control());
        line += &if plain { name.clone() } else { format!("{name:?}") };
        line += if *is_file { " " } else { "/ " };
    }
    line.trim_end().to_owned()
}
