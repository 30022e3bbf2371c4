//! The syntax errors in one text.

use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::language::Language;
use super::visit;
use crate::diff::line_around;

/// One syntax error.
pub(super) struct Fault {
    /// The bytes that could not be understood; empty where something is missing.
    pub(super) range: Range<usize>,
    /// What is wrong, if the parser can tell.
    pub(super) reason: String,
}

/// The errors in `text`, in order, or `None` if it could not be parsed.
pub(super) fn faults(language: Language, text: &str) -> Option<Vec<Fault>> {
    match language {
        Language::Json => Some(json_fault(text).into_iter().collect()),
        Language::Toml => Some(toml_faults(text)),
        _ => Some(tree_faults(language, &language.parse(text)?, text)),
    }
}

fn json_fault(text: &str) -> Option<Fault> {
    let error = serde_json::from_str::<serde::de::IgnoredAny>(text).err()?;
    let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let at = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    let reason = error.to_string().split(" at line ").next()?.to_owned();
    (!text.is_empty()).then_some(Fault { range: at..at, reason })
}

fn toml_faults(text: &str) -> Vec<Fault> {
    let errors = toml::de::DeTable::parse_recoverable(text).1.into_iter();
    let fault = |error: toml::de::Error| Fault {
        range: error.span().unwrap_or_default(),
        reason: error.message().to_owned(),
    };
    let mut faults: Vec<_> = errors.map(fault).collect();
    faults.sort_by_key(|fault| fault.range.start);
    faults
}

fn tree_faults(language: Language, tree: &Tree, text: &str) -> Vec<Fault> {
    let mut faults = Vec::new();
    visit(tree.root_node(), |node| {
        // The innermost error is nearest to the cause.
        if node.has_error() && !node.children(&mut node.walk()).any(|child| child.has_error()) {
            let is_comma =
                language == Language::LooseJson && text.get(node.byte_range()) == Some(",");
            let reason = match node.is_missing() {
                true => format!("missing {}", node.kind()),
                false => String::new(),
            };
            faults.extend((!is_comma).then_some(Fault { range: node.byte_range(), reason }));
        }
        node.has_error()
    });
    if language == Language::Python && faults.is_empty() {
        visit(tree.root_node(), |node| {
            faults.extend(indentation_fault(node, text));
            // Blocks lie only in statements, and a statement on one line has no indentation.
            node.start_position().row < node.end_position().row
                || node.kind() == "module"
                || node
                    .child_by_field_name("body")
                    .or(node.child_by_field_name("consequence"))
                    .is_some()
        });
    }
    faults
}

/// Python's grammar takes any indentation, and Python does not.
fn indentation_fault(node: Node, text: &str) -> Option<Fault> {
    if !matches!(node.kind(), "module" | "block") {
        return None;
    }
    let fault = |at: usize, reason: &str| Some(Fault { range: at..at, reason: reason.into() });
    let mut cursor = node.walk();
    let mut statements =
        node.named_children(&mut cursor).filter(|child| !child.is_extra()).peekable();
    if node.kind() == "block" && statements.peek().is_none() {
        return fault(node.start_byte(), "expected an indented block");
    }
    let mut expected = (node.kind() == "module").then_some("");
    statements.find_map(|statement| {
        let start = statement.start_byte();
        let before = &text[line_around(text, start).start..start];
        let continues = text[..start - before.len()].ends_with("\\\n");
        let indent = before.trim_start_matches('\x0C');
        let is_off =
            indent.trim().is_empty() && !continues && *expected.get_or_insert(indent) != indent;
        fault(start, "indentation does not match").filter(|_| is_off)
    })
}
