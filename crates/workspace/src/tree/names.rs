//! The names of a tree's entries, for a person to choose from.

use parking_lot::Mutex;

use super::{Tree, TreeError, is_folder};

impl Tree<'_> {
    /// At most `most` names, shallow entries first. That of a folder ends in `/`.
    pub fn names(&self, most: usize) -> Result<Vec<String>, TreeError> {
        let found = Mutex::new(Vec::new());
        let stop = || found.lock().len() >= most || (self.stop)();
        Tree { stop: &stop, ..*self }.walk(|| {
            |entry: &ignore::DirEntry| {
                let name =
                    self.project.name(entry.path()) + if is_folder(entry) { "/" } else { "" };
                found.lock().push((name.starts_with(['.', '/']), entry.depth(), name));
            }
        })?;
        let mut found = std::mem::take(&mut *found.lock());
        found.sort_unstable();
        Ok(found.into_iter().take(most).map(|(.., name)| name).collect())
    }
}
