//! Tells whether a command prints something that the model asked to see, such as a file, a diff
//! or search results. Such output is never folded, even where it looks like a test run.

use tree_sitter::{Node, Parser};

#[rustfmt::skip]
const VIEWERS: &[&str] = &[
    "grep", "egrep", "fgrep", "zgrep", "rg", "ag", "sed", "awk", "jq", "yq", "diff", "cut", "nl",
    "bat", "zcat", "tac", "xxd", "od", "hexdump", "strings", "curl",
];
/// These show a file at the start of a pipeline, and later only pass on what comes before.
const FILTERS: &[&str] = &["cat", "head", "tail", "less", "more", "sort", "uniq", "tee", "tr"];
const GIT_VIEWERS: &[&str] = &["diff", "show", "log", "blame", "grep", "cat-file"];
/// These run the program that follows them.
const WRAPPERS: &[&str] = &["xargs", "env", "time", "timeout", "command", "sudo", "nice"];

pub(super) fn shows_text(command: &str) -> bool {
    let mut parser = Parser::new();
    let tree = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok();
    let Some(tree) = tree.and_then(|()| parser.parse(command, None)) else { return true };

    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        let children: Vec<Node> = node.named_children(&mut node.walk()).collect();
        match node.kind() {
            "command" if is_viewer(&words(node, command)) => return true,
            "command" | "variable_assignment" | "command_substitution" => {}
            "pipeline" => {
                let is_filter = |stage: &&Node| {
                    let name = command[stage.byte_range()].split_whitespace().next();
                    name.is_some_and(|name| FILTERS.contains(&name))
                };
                pending
                    .extend(children.iter().rfind(|stage| !is_filter(stage)).or(children.first()));
            }
            "redirected_statement" => {
                let body = node.child_by_field_name("body");
                let to_file = children.iter().any(|child| writes_file(*child, command));
                match body {
                    // In `a && b > file` the grammar redirects the whole list, the shell only `b`.
                    Some(list) if to_file && list.kind() == "list" => {
                        pending.extend(list.named_child(0))
                    }
                    Some(_) if to_file => {}
                    _ => pending.extend(children),
                }
            }
            _ => pending.extend(children),
        }
    }
    false
}

fn writes_file(redirect: Node, source: &str) -> bool {
    if redirect.kind() == "heredoc_redirect" {
        return redirect.child_by_field_name("redirect").is_some_and(|r| writes_file(r, source));
    }
    let text = &source[redirect.byte_range()];
    let is_stdout = [">", "1>", "&>"].iter().any(|start| text.starts_with(start));
    redirect.kind() == "file_redirect" && is_stdout && !text.contains(">&")
}

/// A command's program, past any wrapper, and its arguments.
fn words<'a>(command: Node, source: &'a str) -> Vec<&'a str> {
    let is_prelude = |word: &&str| {
        WRAPPERS.contains(word)
            || word.contains('=')
            || word.starts_with(|c| matches!(c, '-' | '0'..='9'))
    };
    let mut cursor = command.walk();
    let words = command.named_children(&mut cursor).map(|word| &source[word.byte_range()]);
    words.skip_while(is_prelude).map(|word| word.rsplit('/').next().unwrap_or(word)).collect()
}

fn is_viewer(words: &[&str]) -> bool {
    match words {
        ["git", rest @ ..] => rest.iter().any(|word| GIT_VIEWERS.contains(word)),
        ["sed", rest @ ..] => !rest.iter().any(|word| word.starts_with("-i")),
        ["find", rest @ ..] => rest.iter().any(|word| is_viewer(&[word]) && *word != "find"),
        ["grep", "-q", ..] | [] => false,
        [name, ..] => VIEWERS.contains(name) || FILTERS.contains(name),
    }
}

#[cfg(test)]
mod tests {
    use super::shows_text;

    #[test]
    fn viewers_are_told_from_runners() {
        for command in [
            "cat test.log",
            "cd logs && tail -n 900 ci.log | head -n 500",
            "git -C sub --no-pager diff",
            "cargo test 2>&1 | grep ok",
            "for f in *.log; do /bin/cat \"$f\"; done",
            "ls | xargs -n 1 cat",
            "find . -name '*.log' -exec cat {} +",
            "cat a 2>/dev/null && cat b > c",
        ] {
            assert!(shows_text(command), "{command}");
        }
        for command in [
            "cargo test 2>&1 | tail -n 900",
            "yes | head -n 1000",
            "pytest $(cat tests.txt)",
            "sed -i s/a/b/ x.py && pytest -v",
            "cat > x.py <<'EOF'\nprint(1)\nEOF\npytest -v",
            "cat <<'EOF' > x.py\nprint(1)\nEOF\npytest -v",
            "cat tests.txt | xargs pytest",
        ] {
            assert!(!shows_text(command), "{command}");
        }
    }
}
