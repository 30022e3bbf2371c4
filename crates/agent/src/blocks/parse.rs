//! Finds the calls in a reply: a label, and the code blocks under it.

use serde_json::json;
use trench_model::ToolCall;

/// The calls in `text`, and where the last of them ends. A block with no label is only shown, and
/// one that is not closed is never used. What follows a command may rest on made-up output, so the
/// first command is the last call.
pub(super) fn calls_in(text: &str) -> (Vec<ToolCall>, usize) {
    let (mut calls, mut end, mut rest) = (Vec::new(), 0, text);
    while !rest.is_empty() {
        let (line, mut after) = split_line(rest);
        let found = if opening_fence(rest).is_some() {
            let inside;
            (inside, after) = block(rest, false).unwrap_or_default();
            // The label may have slipped into the block.
            let (line, body) = split_line(inside);
            label(line).and_then(|label| call(label, Some(body).filter(|it| !it.is_empty()), after))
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

/// The word and the subject of a line such as `File: a.txt` or ``**File:** `a.txt` ``.
fn label(line: &str) -> Option<(&str, &str)> {
    let (word, subject) = line.trim_start_matches(['#', '*', ' ']).split_once(':')?;
    let subject = subject.trim().trim_start_matches("**").trim_end_matches("**").trim();
    let quoted = subject.strip_prefix('`').and_then(|it| it.strip_suffix('`'));
    let word = word.trim_end_matches('*');
    matches!(word, "File" | "Edit" | "Run").then(|| (word, quoted.unwrap_or(subject)))
}

/// The call that a label begins, with its `body` or else the block that comes `after`.
fn call<'a>(
    (word, subject): (&str, &'a str),
    body: Option<&'a str>,
    after: &'a str,
) -> Option<(ToolCall, &'a str)> {
    let first = |may_nest| body.map(|body| (body, after)).or_else(|| block(after, may_nest));
    let (name, arguments, after) = match word {
        "Run" => {
            let inline = (!subject.is_empty()).then_some((subject, after));
            let (command, after) = first(false).or(inline)?;
            match file_shown_by(command.trim()) {
                // Read by the tool, it may be overwritten afterwards.
                Some(path) => ("read_file", json!({"path": path}), after),
                None => ("run_command", json!({"command": command.trim()}), after),
            }
        }
        _ if subject.is_empty() => return None,
        "File" => {
            let (content, after) = first(subject.ends_with(".md"))?;
            ("write_file", json!({"path": subject, "content": content}), after)
        }
        _ => {
            let (old, after) = first(false)?;
            let (new, after) = block(after, false)?;
            let [old, new] = [old, new].map(|text| text.strip_suffix('\n').unwrap_or(text));
            ("edit_file", json!({"path": subject, "old_str": old, "new_str": new}), after)
        }
    };
    Some((ToolCall::new(name, &arguments), after))
}

fn file_shown_by(command: &str) -> Option<&str> {
    let is_plain = |c: char| c.is_alphanumeric() || "._-/".contains(c);
    command.strip_prefix("cat ").filter(|path| !path.starts_with('-') && path.chars().all(is_plain))
}

/// The inside of the code block that starts `text`, and what follows the block. If it `may_nest`,
/// it runs to the last fence before the next label.
fn block(text: &str, may_nest: bool) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let fence = opening_fence(text)?;
    let inside = split_line(text).1;
    let (mut rest, mut found) = (inside, None);
    while !rest.is_empty() {
        let (line, after) = split_line(rest);
        let marks = line.trim_end();
        if marks.len() >= fence && marks.bytes().all(|byte| byte == b'`') {
            found = Some((&inside[..inside.len() - rest.len()], after));
        }
        if found.is_some() && (!may_nest || label(line).is_some()) {
            break;
        }
        rest = after;
    }
    found
}

/// The length of the fence that starts `text`.
fn opening_fence(text: &str) -> Option<usize> {
    Some(text.len() - text.trim_start_matches('`').len()).filter(|length| *length >= 3)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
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
}
