//! The syntax errors in one text.

use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::MAX_PARSED;
use super::language::Language;
use crate::lines::line_around;

/// One syntax error.
pub(super) struct Fault {
    /// The bytes that could not be understood; empty where something is missing.
    pub(super) range: Range<usize>,
    /// Where the parser's trouble began, which an unclosed bracket puts well before `range`.
    pub(super) onset: usize,
    /// What is wrong, if the parser can tell.
    pub(super) reason: String,
}

impl Fault {
    fn at(offset: usize, reason: &str) -> Fault {
        Fault { range: offset..offset, onset: offset, reason: reason.to_owned() }
    }
}

/// The errors in `text`, in order, or `None` if it could not be parsed.
pub(super) fn faults(language: Language, text: &str) -> Option<Vec<Fault>> {
    let mut faults = match language {
        // This parser builds no tree, so it can take any size.
        Language::Json => json_fault(text).into_iter().collect(),
        _ if text.len() > MAX_PARSED => return None,
        Language::Toml => toml_faults(text),
        _ => tree_faults(language, &language.parse(text)?, text),
    };
    faults.sort_by_key(|fault: &Fault| fault.range.start);
    Some(faults)
}

fn json_fault(text: &str) -> Option<Fault> {
    let error = serde_json::from_str::<serde::de::IgnoredAny>(text).err()?;
    let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let at = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    let message = error.to_string();
    Some(Fault::at(at, message.split(" at line ").next()?)).filter(|_| !text.is_empty())
}

fn toml_faults(text: &str) -> Vec<Fault> {
    let fault = |error: &toml::de::Error| {
        Fault::at(error.span().unwrap_or_default().start, error.message())
    };
    toml::de::DeTable::parse_recoverable(text).1.iter().map(fault).collect()
}

fn tree_faults(language: Language, tree: &Tree, text: &str) -> Vec<Fault> {
    let (mut faults, mut outermost) = (Vec::new(), 0..0);
    visit(tree.root_node(), |node| {
        if node.has_error() && node.start_byte() >= outermost.end {
            outermost = node.start_byte()..if node.is_error() { node.end_byte() } else { 0 };
        }
        // The innermost error is the most precise.
        let is_innermost = || !node.children(&mut node.walk()).any(|child| child.has_error());
        if node.has_error() && is_innermost() && !is_grammar_gap(language, node, text) {
            let reason = node.is_missing().then(|| format!("missing {}", node.kind()));
            let (range, onset) = (node.byte_range(), outermost.start);
            faults.push(Fault { range, onset, reason: reason.unwrap_or_default() });
        }
        node.has_error()
    });
    if language == Language::Python {
        visit(tree.root_node(), |node| {
            faults.extend(indentation_fault(node, text));
            let holders = ["module", "block", "_statement", "_definition", "_clause"];
            holders.iter().any(|holder| node.kind().ends_with(holder))
        });
    }
    faults
}

/// Whether an error node stands for something that is right, and that the grammar does not know.
fn is_grammar_gap(language: Language, node: Node, text: &str) -> bool {
    match language {
        Language::LooseJson => text.get(node.byte_range()) == Some(","),
        // A brace that is opened in one `#ifdef` and closed in another, as `extern "C"` is.
        Language::C | Language::Cpp if node.kind() == "#endif" => {
            text.matches("#endif").count() >= text.matches("#if").count()
        }
        _ => false,
    }
}

/// Python's grammar takes any indentation, and Python does not.
fn indentation_fault(node: Node, text: &str) -> Option<Fault> {
    if !matches!(node.kind(), "module" | "block") || node.has_error() {
        return None;
    }
    let mut cursor = node.walk();
    let mut statements =
        node.named_children(&mut cursor).filter(|child| !child.is_extra()).peekable();
    if node.kind() == "block" && statements.peek().is_none() {
        return Some(Fault::at(node.start_byte(), "expected an indented block"));
    }
    let mut expected = (node.kind() == "module").then_some("");
    statements.find_map(|statement| {
        let start = statement.start_byte();
        let before = &text[line_around(text, start).start..start];
        let continues = text[..start - before.len()].ends_with("\\\n");
        let indent = before.trim_start_matches('\x0C');
        let is_off =
            indent.trim().is_empty() && !continues && *expected.get_or_insert(indent) != indent;
        is_off.then(|| Fault::at(start, "indentation does not match"))
    })
}

/// Calls `enter` on `root` and the nodes below it in order, going into those for which it says so.
/// It uses no recursion, since a file can nest without limit.
fn visit<'tree>(root: Node<'tree>, mut enter: impl FnMut(Node<'tree>) -> bool) {
    let mut cursor = root.walk();
    loop {
        if enter(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}
