//! The definitions or headings of a file, and their lines.

mod definitions;

use std::path::Path;

use definitions::{Style, definitions};

use crate::lines::clip;

/// The most that is shown of a title.
const MAX_TITLE: usize = 80;

struct Entry<'a> {
    line: usize,
    depth: usize,
    title: &'a str,
}

/// The definitions (or headings) of `text`, one a line as `120: fn name`, in about `max_bytes`.
///
/// Where they do not fit, those before the line `unseen` go first, then the deepest, and the rest
/// are thinned out evenly, so that the outline still reaches the end of the file.
pub fn outline(path: &Path, text: &str, unseen: usize, max_bytes: usize) -> Option<String> {
    let mut entries = entries(path, text)?;
    let show = |Entry { line, depth, title }: &Entry| {
        format!("{line}: {}{}\n", " ".repeat(*depth), clip(title, 0, MAX_TITLE))
    };
    let length = |Entry { line, depth, title }: &Entry| {
        line.ilog10() as usize + 4 + depth + title.len().min(MAX_TITLE + '…'.len_utf8())
    };
    let size = |entries: &[Entry]| entries.iter().map(length).sum::<usize>();
    let total = entries.len();
    if size(&entries) > max_bytes {
        entries.retain(|entry| entry.line >= unseen);
    }
    // A file that is one class would be left with one entry, so keep a level of some size.
    let is_enough = |depth| entries.iter().filter(|entry| entry.depth <= depth).count() >= 20;
    if size(&entries) > max_bytes
        && let Some(depth) = (0..4).find(|&depth| is_enough(depth))
    {
        entries.retain(|entry| entry.depth <= depth);
    }
    let step = size(&entries).div_ceil(max_bytes.max(1)).max(1);
    let mut outline: String = entries.iter().step_by(step).map(show).collect();
    let left_out = total - entries.len().div_ceil(step);
    if left_out > 0 {
        outline += &format!("({left_out} more not listed)\n");
    }
    (!entries.is_empty()).then_some(outline)
}

/// The entries of the file at `path`, if it is of a kind that has any.
fn entries<'t>(path: &Path, text: &'t str) -> Option<Vec<Entry<'t>>> {
    let style = match path.extension().unwrap_or_default().to_str()? {
        "md" | "markdown" | "mdx" => return Some(headings(text)),
        "ex" | "exs" | "go" | "kt" | "lua" | "php" | "pl" | "pm" | "py" | "pyi" | "rb" | "rs"
        | "scala" | "swift" | "zig" => Style::Keyword,
        "bash" | "c" | "cc" | "cjs" | "cpp" | "cs" | "cts" | "cu" | "cxx" | "dart" | "h" | "hh"
        | "hpp" | "hxx" | "java" | "js" | "jsx" | "mjs" | "mts" | "sh" | "ts" | "tsx" | "vue" => {
            Style::Bare
        }
        _ if text.starts_with("#!") => Style::Bare,
        _ => return None,
    };
    Some(definitions(text, style))
}

fn headings(text: &str) -> Vec<Entry<'_>> {
    let mut in_code = false;
    let heading = |(row, title): (usize, _)| {
        in_code ^= str::starts_with(title, "```") || title.starts_with("~~~");
        let rest = title.trim_start_matches('#');
        let depth = (title.len() - rest.len()).checked_sub(1)?;
        (!in_code && rest.starts_with(' ')).then_some(Entry { line: row + 1, depth, title })
    };
    text.lines().enumerate().filter_map(heading).collect()
}
