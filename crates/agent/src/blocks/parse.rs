//! Finds the calls in a reply: a label, and the code blocks under it.

use serde_json::json;
use trench_model::ToolCall;

/// The calls in `text`, and where the last of them ends. A block with no label is only shown, and
/// one that is not closed is never used. What follows a command may rest on made-up output, so the
/// first command is the last call.
pub(super) fn calls_in(text: &str) -> (Vec<ToolCall>, usize) {
    let (mut calls, mut end, mut rest) = (Vec::new(), 0, text);
    if text.trim_start().starts_with("<think>") {
        rest = text.split_once("</think>").unwrap_or_default().1;
    }
    while !rest.is_empty() {
        let (line, mut after) = split_line(rest);
        let found = if fence(line).is_some() {
            let inside;
            (inside, after) = block(rest, false).unwrap_or_default();
            // The label may have slipped into the block. With a command beside it, it is a quote.
            let (line, body) = split_line(&inside);
            let body = (!body.is_empty()).then(|| body.to_owned());
            let label = label(line).filter(|(word, subject)| *word != "Run" || subject.is_empty());
            label.and_then(|label| call(label, body, after))
        } else {
            label(line).and_then(|label| call(label, None, after))
        };
        rest = after;
        let Some((call, after)) = found else { continue };
        let is_command = matches!(&*call.name, "run_command" | "read_file");
        calls.push(call);
        (rest, end) = (after, text.len() - after.len());
        if is_command {
            break;
        }
    }
    (calls, end)
}

/// The inside of the first code block in `text`.
pub(super) fn first_block(text: &str) -> Option<String> {
    Some(block(&text[text.find("```")?..], false)?.0)
}

/// The word and the subject of a line such as `File: a.txt` or ``**File:** `a.txt` ``.
fn label(line: &str) -> Option<(&str, &str)> {
    let (word, subject) = line.trim_start_matches(['#', '*', ' ']).split_once(':')?;
    let subject = subject.trim().trim_start_matches("**").trim_end_matches("**").trim();
    let word = word.trim_end_matches('*');
    (matches!(word, "File" | "Edit" | "Run") && !line.starts_with("    "))
        .then_some((word, subject))
}

/// The call that a label begins, with its `body` or else the block that comes `after`.
fn call<'a>(
    (word, subject): (&str, &str),
    body: Option<String>,
    after: &'a str,
) -> Option<(ToolCall, &'a str)> {
    let quoted = subject.strip_prefix('`').and_then(|it| it.strip_suffix('`'));
    let path = quoted.unwrap_or(subject);
    let first = || body.map(|body| (body, after)).or_else(|| block(after, path.ends_with(".md")));
    let (name, arguments, after) = match word {
        "Run" => {
            let inline = (!path.is_empty()).then(|| (path.to_owned(), after));
            let (command, after) = if quoted.is_some() { inline } else { first().or(inline) }?;
            match file_shown_by(command.trim()) {
                // Read by the tool, it may be overwritten afterwards.
                Some(path) => ("read_file", json!({"path": path}), after),
                None => ("run_command", json!({"command": command.trim()}), after),
            }
        }
        _ if path.is_empty() => return None,
        "File" => {
            let (content, after) = first()?;
            ("write_file", json!({"path": path, "content": content}), after)
        }
        _ => {
            let (old, after) = block(after, false)?;
            let (new, after) = block(after, false)?;
            let [old, new] = [&old, &new].map(|text| text.strip_suffix('\n').unwrap_or(text));
            ("edit_file", json!({"path": path, "old_str": old, "new_str": new}), after)
        }
    };
    Some((ToolCall::new(name, arguments), after))
}

fn file_shown_by(command: &str) -> Option<&str> {
    let is_plain = |c: char| c.is_alphanumeric() || "._-/".contains(c);
    command.strip_prefix("cat ").filter(|path| !path.starts_with('-') && path.chars().all(is_plain))
}

/// The inside of the code block that starts `text`, and what follows the block.
///
/// Small models nest blocks without making the outer fence longer. A fence that names a language
/// opens an inner block; in a file that `is_markdown`, so does a bare one that another follows.
fn block(text: &str, is_markdown: bool) -> Option<(String, &str)> {
    let blank = &text[..text.len() - text.trim_start().len()];
    let (opener, mut rest) = split_line(&text[blank.rfind('\n').map_or(0, |at| at + 1)..]);
    let outer = fence(opener)?;
    let (mut inside, mut is_nested) = (String::new(), false);
    while !rest.is_empty() {
        let (line, after) = split_line(rest);
        let is_level = |it: &Fence| it.length >= outer.length && it.indent <= outer.indent;
        if let Some(Fence { is_bare, .. }) = fence(line).filter(is_level) {
            if is_bare && !is_nested && !(is_markdown && bare_fence_follows(after)) {
                return Some((inside, after));
            }
            is_nested = !(is_bare && is_nested);
        }
        inside.extend([line.strip_prefix(&opener[..outer.indent]).unwrap_or(line), "\n"]);
        rest = after;
    }
    None
}

fn bare_fence_follows(text: &str) -> bool {
    let mut before_label = text.lines().take_while(|line| label(line).is_none());
    before_label.find_map(fence).is_some_and(|next| next.is_bare)
}

struct Fence {
    indent: usize,
    length: usize,
    /// It names no language.
    is_bare: bool,
}

fn fence(line: &str) -> Option<Fence> {
    let marks = line.trim_start();
    let language = marks.trim_start_matches('`');
    let (indent, length) = (line.len() - marks.len(), marks.len() - language.len());
    (length >= 3).then_some(Fence { indent, length, is_bare: language.trim().is_empty() })
}

fn split_line(text: &str) -> (&str, &str) {
    let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
    (line.strip_suffix('\r').unwrap_or(line), rest)
}

#[cfg(test)]
mod tests {
    fn found(text: &str) -> Vec<String> {
        let calls = super::calls_in(&text.replace('~', "```")).0;
        calls.iter().map(|it| format!("{} {}", it.name, it.arguments).replace("```", "~")).collect()
    }

    #[test]
    fn labels_are_found_however_they_are_decorated() {
        for label in
            ["File: a_b.py", "**File:** `a_b.py`", "### File: a_b.py\n", "**File: a_b.py**"]
        {
            let write = r#"write_file {"path":"a_b.py","content":"  x\n"}"#;
            assert_eq!(found(&format!("So:\n{label}\n~python\n  x\n~\nDone.")), [write]);
        }
        assert_eq!(found("Run: `ls *`"), [r#"run_command {"command":"ls *"}"#]);
        assert_eq!(found("Run:\n~sh\ncat a/b.c\n~"), [r#"read_file {"path":"a/b.c"}"#]);
        let edit = r#"edit_file {"path":"a","old_str":"x","new_str":""}"#;
        assert_eq!(found("Edit: a\n~\nx\n~\n~\n~"), [edit]);
    }

    #[test]
    fn unlabelled_quoted_and_unclosed_blocks_are_no_calls() {
        for text in
            ["Try:\n~sh\nrm a\n~", "~\nSay:\nRun: rm a\n~", "File: a\n~\nhalf", "File: a\nis long."]
        {
            assert_eq!(found(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn a_label_may_be_the_first_line_of_a_block() {
        let calls = found("~sh\nFile: a\n~\n~\nx\n~\n~\nFile: a\nx\n~\n~sh\nRun:\nls\n~");
        let write = r#"write_file {"path":"a","content":"x\n"}"#;
        assert_eq!(calls, [write, write, r#"run_command {"command":"ls"}"#]);
    }

    #[test]
    fn nothing_after_a_command_is_run() {
        assert_eq!(found("File: a\n~\n~\nRun:\n~\nls\n~\nFile: b\n~\n~").len(), 2);
    }

    #[test]
    fn a_markdown_file_keeps_its_own_code_blocks() {
        let calls = found("File: a.md\n~\nUse:\n~\nx\n~\nBye\n~\n\nFile: b\n~\n~");
        assert_eq!(calls[0], r#"write_file {"path":"a.md","content":"Use:\n~\nx\n~\nBye\n"}"#);
        assert_eq!(calls.len(), 2);
    }

    #[test]
    fn inner_blocks_stay_in_the_file_and_later_ones_stay_out() {
        for (text, content) in [
            ("~md\n~sh\nmake\n~\nRun:\n~sh\nrm a\n~\n~", "~sh\nmake\n~\nRun:\n~sh\nrm a\n~\n"),
            ("~\n# Hi\n~\nView:\n~sh\ncat a.md\n~", "# Hi\n"),
            ("  ~\r\n  x\r\n   y\r\n  ~\r\n", "x\n y\n"),
        ] {
            let arguments = serde_json::json!({"path": "a.md", "content": content});
            assert_eq!(found(&format!("File: a.md\n{text}")), [format!("write_file {arguments}")]);
        }
    }

    #[test]
    fn a_command_that_is_quoted_or_only_thought_of_is_not_run() {
        for text in ["As in:\n\n    Run: rm a", "~\nRun: rm a\n~", "<think>\nRun: rm a\n</think>"] {
            assert_eq!(found(text), [""; 0], "{text}");
        }
        assert_eq!(found("Run: `ls`\n~\nmade up\n~"), [r#"run_command {"command":"ls"}"#]);
    }
}
