//! Paths like one that does not exist.

use std::path::Path;

use parking_lot::Mutex;

use super::{Tree, one_line_name};

const MAX_SUGGESTIONS: usize = 3;
/// How alike two names must be, from 0 to 1.
const MIN_LIKENESS: f64 = 0.7;

impl Tree<'_> {
    /// The names of the few entries that `missing` most likely meant, best first: those with a
    /// like name, in a like folder.
    pub fn near(&self, missing: &Path) -> Vec<String> {
        let wanted = Parts::of(missing);
        let found = Mutex::new(Vec::new());
        let visitor = || {
            |entry: &ignore::DirEntry| {
                if let Some(likeness) = wanted.likeness(&Parts::of(entry.path())) {
                    found.lock().push((likeness, entry.path().to_owned()));
                }
            }
        };
        // Suggestions are a courtesy: where the tree cannot be read there are none.
        let _ = self.walk(visitor);
        let mut found = found.lock();
        found.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        found
            .iter()
            .take(MAX_SUGGESTIONS)
            .map(|(_, path)| one_line_name(self.project, path))
            .collect()
    }
}

/// A path in lower case.
struct Parts {
    folder: String,
    name: String,
    stem: String,
}

impl Parts {
    fn of(path: &Path) -> Parts {
        let parts = [path.parent().map(Path::as_os_str), path.file_name(), path.file_stem()];
        let [folder, name, stem] =
            parts.map(|part| part.unwrap_or_default().to_string_lossy().to_lowercase());
        Parts { folder, name, stem }
    }

    fn likeness(&self, other: &Parts) -> Option<f64> {
        let like = |a: &str, b: &str| {
            1. - strsim::osa_distance(a, b) as f64 / a.len().max(b.len()).max(1) as f64
        };
        // Names alone would make `a.rs` like `b.rs`; stems alone would not prefer the right type.
        let (stem, name) = (like(&self.stem, &other.stem), like(&self.name, &other.name));
        let is_like = stem >= MIN_LIKENESS || (stem >= 0.5 && name >= MIN_LIKENESS);
        is_like.then(|| stem + name + like(&self.folder, &other.folder))
    }
}
