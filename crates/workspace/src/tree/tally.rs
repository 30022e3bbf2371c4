//! Saying where the results that were left out lie.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::one_line_name;
use crate::Project;

/// The most places that are named.
const MAX_PLACES: usize = 8;

/// Such as `src/ 120, docs/a.md 4`: the largest of `counts`, summed one level below the deepest
/// folder that holds them all. Every path in `counts` is a folder if `of_folders` is set.
pub(super) fn places(project: &Project, counts: &[(&Path, usize)], of_folders: bool) -> String {
    let mut common = counts.first().map_or(Path::new(""), |(path, _)| path);
    for (path, _) in counts {
        common = common.ancestors().find(|folder| path.starts_with(folder)).unwrap_or(common);
    }
    let depth = common.iter().count() + 1;
    let mut sums = HashMap::<(PathBuf, bool), usize>::new();
    for &(path, count) in counts {
        let place: PathBuf = path.iter().take(depth).collect();
        let is_folder = of_folders || place != path;
        *sums.entry((place, is_folder)).or_default() += count;
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    let rest: usize = sums.iter().skip(MAX_PLACES).map(|(_, count)| count).sum();
    let named = sums.iter().take(MAX_PLACES).map(|((place, is_folder), count)| {
        format!("{}{} {count}", one_line_name(project, place), if *is_folder { "/" } else { "" })
    });
    named.chain((rest > 0).then(|| format!("elsewhere {rest}"))).collect::<Vec<_>>().join(", ")
}
