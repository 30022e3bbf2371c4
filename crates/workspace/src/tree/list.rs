//! Listing a tree, shallow entries first.

use std::collections::{BinaryHeap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ignore::DirEntry;
use parking_lot::Mutex;

use super::{Tree, TreeError, is_folder, one_line_name, tally, unreadable_note};

/// The most entries that a listing shows.
const MAX_ENTRIES: usize = 300;

/// The outcome of [`Tree::list`].
#[derive(Debug)]
pub struct Listing {
    /// One path a line, then notes in brackets on what was left out.
    pub text: String,
    /// How many entries there are, shown or not.
    pub total: usize,
}

#[derive(Default)]
struct Found {
    /// The shallowest entries: depth, path, and whether it is a folder.
    first: BinaryHeap<(usize, PathBuf, bool)>,
    /// How many other entries each folder has.
    others: HashMap<OsString, usize>,
}

impl Found {
    fn add(&mut self, entry: &DirEntry) {
        let (depth, path) = (entry.depth(), entry.path());
        if self.first.len() == MAX_ENTRIES {
            if self.first.peek().is_some_and(|last| (last.0, &*last.1) < (depth, path)) {
                return self.leave_out(path);
            } else if let Some((_, deepest, _)) = self.first.pop() {
                self.leave_out(&deepest);
            }
        }
        self.first.push((depth, path.to_owned(), is_folder(entry)));
    }

    fn leave_out(&mut self, path: &Path) {
        let folder = path.parent().unwrap_or(path).as_os_str();
        match self.others.get_mut(folder) {
            Some(count) => *count += 1,
            None => _ = self.others.insert(folder.to_owned(), 1),
        }
    }
}

impl Tree<'_> {
    /// Lists the tree in about `max_bytes`.
    pub fn list(&self, max_bytes: usize) -> Result<Listing, TreeError> {
        let found = Mutex::new(Found::default());
        let unreadable = self.walk(|| |entry: &DirEntry| found.lock().add(entry))?;
        let mut found = found.lock();
        let (mut text, mut shown, mut is_full) = (String::new(), 0, false);
        for (_, path, is_folder) in std::mem::take(&mut found.first).into_sorted_vec() {
            let name = one_line_name(self.project, &path);
            is_full |= text.len() + name.len() > max_bytes;
            if is_full {
                found.leave_out(&path);
            } else {
                text.extend([&*name, if is_folder { "/\n" } else { "\n" }]);
                shown += 1;
            }
        }
        let others: Vec<_> = found.others.iter().map(|(path, n)| (Path::new(path), *n)).collect();
        let left_out: usize = found.others.values().sum();
        if left_out > 0 {
            let places = tally::places(self.project, &others, true);
            text += &format!("[{left_out} more: {places}. Narrow path or glob]\n");
        }
        text.extend(unreadable_note(self.project, &unreadable));
        Ok(Listing { text, total: shown + left_out })
    }
}
