//! The definitions of a file, and their lines.

use std::path::Path;

use tree_sitter::Node;

use super::language::Language;
use super::{MAX_PARSED, visit};
use crate::clip::clip;

/// Kinds of node, in any grammar, that define something with no members worth listing.
const LEAVES: [&str; 12] = [
    "constructor_declaration",
    "enum_item",
    "function_declaration",
    "function_definition",
    "function_item",
    "generator_function_declaration",
    "macro_definition",
    "method_declaration",
    "method_definition",
    "struct_item",
    "type_alias_declaration",
    "type_spec",
];

/// Kinds of node that define something with members.
const BRANCHES: [&str; 14] = [
    "abstract_class_declaration",
    "class_declaration",
    "class_definition",
    "class_specifier",
    "enum_declaration",
    "enum_specifier",
    "impl_item",
    "interface_declaration",
    "internal_module",
    "mod_item",
    "namespace_definition",
    "record_declaration",
    "struct_specifier",
    "trait_item",
];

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
    let mut entries = match Language::of(path, text)? {
        Language::Markdown => headings(text),
        language => definitions(language, &text[..text.floor_char_boundary(MAX_PARSED)])?,
    };
    let show = |Entry { line, depth, title }: &Entry| {
        format!("{line}: {}{}\n", " ".repeat(*depth), clip(title, 0, 80))
    };
    let size = |entries: &[Entry]| entries.iter().map(|entry| show(entry).len()).sum::<usize>();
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

fn definitions(language: Language, text: &str) -> Option<Vec<Entry<'_>>> {
    if matches!(language, Language::Json | Language::LooseJson) {
        return None;
    }
    let tree = language.parse(text)?;
    // The ends of the definitions that the walk is inside.
    let (mut entries, mut open) = (Vec::new(), Vec::new());
    visit(tree.root_node(), |node| {
        let is_leaf = LEAVES.contains(&node.kind()) || names_a_function(node);
        let is_branch =
            BRANCHES.contains(&node.kind()) && node.child_by_field_name("body").is_some();
        if is_leaf || is_branch {
            open.retain(|&end| end > node.start_byte());
            entries.push(entry(node, text, open.len()));
            open.push(node.end_byte());
        }
        !is_leaf && open.len() < 8
    });
    Some(entries)
}

/// JavaScript's `const name = () => …` and `a.name = function …`.
fn names_a_function(node: Node) -> bool {
    let value = match node.kind() {
        "variable_declarator" => node.child_by_field_name("value"),
        "assignment_expression" => node.child_by_field_name("right"),
        _ => None,
    };
    value.is_some_and(|value| matches!(value.kind(), "arrow_function" | "function_expression"))
}

/// A definition's title is the line with its name, up to the end of that name.
fn entry<'a>(node: Node, text: &'a str, depth: usize) -> Entry<'a> {
    let inner = |node: &Node<'_>| {
        ["name", "declarator", "left"]
            .into_iter()
            .find(|field| node.child_by_field_name(field).is_some())
    };
    let mut name = node;
    while let Some(next) = inner(&name).and_then(|field| name.child_by_field_name(field)) {
        name = next;
    }
    let start = node.start_byte().max(name.start_byte() - name.start_position().column);
    let title =
        text.get(start..name.end_byte()).unwrap_or_default().lines().next().unwrap_or_default();
    Entry { line: name.start_position().row + 1, depth, title: title.trim_end_matches('{').trim() }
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
