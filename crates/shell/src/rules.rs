//! Prefix rules, checked on the parsed command.
//!
//! A rule lets a command out of the sandbox without a question, so only what is plain is taken
//! apart here: literal words, joined by `;`, `&&`, `||` and pipes. Any other part matches no rule.

use tree_sitter::{Node, Parser};

/// Past this a script is no mere command line, and is asked about whole.
const MAX_SCRIPT: usize = 64 * 1024;

/// Programs that run whatever their arguments say. A rule for one would be a rule for everything.
const RUNNERS: &str = ". bash bunx command dash deno doas env eval exec find fish nice node nohup npx \
    perl php python python3 ruby setsid sh source ssh sudo time timeout uvx watch xargs zsh";

/// Subcommands whose next word says what is run.
const GROUPS: &[&str] = &["compose", "exec", "pip", "run"];

/// One simple command of a script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// As it was written.
    pub text: String,
    /// Its words without quotes; nothing if it holds more than literal words.
    words: Option<Vec<String>>,
}

impl Part {
    /// The parts of `script`, in order. A script that cannot be parsed is one part.
    pub fn split(script: &str) -> Vec<Part> {
        // Bash and the grammar disagree about line continuations and odd kinds of space.
        let odd = |c: char| (c.is_control() || c.is_whitespace()) && !" \t\n".contains(c);
        let plain = script.len() <= MAX_SCRIPT && !script.contains(odd) && !script.contains("\\\n");
        let mut parser = Parser::new();
        let ready = plain && parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        let tree = ready.then(|| parser.parse(script, None)).flatten();
        let Some(tree) = tree.filter(|tree| !tree.root_node().has_error()) else {
            return vec![Part { text: script.to_owned(), words: None }];
        };
        let mut parts = Vec::new();
        let mut pending = vec![tree.root_node()];
        while let Some(node) = pending.pop() {
            let children: Vec<_> = node.named_children(&mut node.walk()).collect();
            let text = &script[node.byte_range()];
            match node.kind() {
                "comment" => {}
                "program" | "list" | "pipeline" | "subshell" => {
                    pending.extend(children.iter().rev())
                }
                "redirected_statement"
                    if children
                        .iter()
                        .skip(1)
                        .all(|child| is_harmless_redirect(&script[child.byte_range()])) =>
                {
                    pending.extend(children.first());
                }
                kind => {
                    let words = children.iter().map(|child| literal(*child, script));
                    let is_simple = kind == "command" && is_one_command(&children, script);
                    parts.push(Part {
                        text: text.to_owned(),
                        words: is_simple.then(|| words.collect()).flatten(),
                    });
                }
            }
        }
        parts
    }

    /// Whether its words start with those of `prefix`.
    pub fn starts_with(&self, prefix: &str) -> bool {
        let prefix: Vec<_> = prefix.split_whitespace().collect();
        let start = self.words.as_ref().and_then(|words| words.get(..prefix.len()));
        !prefix.is_empty() && start.is_some_and(|start| start == prefix)
    }

    /// Whether it only trims what another part prints, and so needs no rule.
    pub fn is_filter(&self) -> bool {
        let is_count =
            |word: &String| word.strip_prefix('-').is_some_and(|n| n.parse::<u32>().is_ok());
        match self.words.as_deref() {
            Some([name]) if name == "true" => true,
            Some([name, rest @ ..]) if name == "head" || name == "tail" => match rest {
                [flag, count] => flag == "-n" && count.parse::<u32>().is_ok(),
                _ => rest.iter().all(is_count),
            },
            _ => false,
        }
    }

    /// The rule to offer for "always": the program and its subcommand, such as `npm install`.
    pub fn prefix(&self) -> Option<String> {
        let words = self.words.as_ref()?;
        let program = words.first()?.rsplit('/').next()?;
        let is_name = |word: &&String| {
            word.starts_with(char::is_alphabetic)
                && word.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
        };
        let names = words[1..].iter().take_while(is_name).count();
        let is_runner = RUNNERS.split_whitespace().any(|runner| runner == program);
        let length = match words.get(1) {
            _ if names == 0 || is_runner => words.len(),
            Some(group) if GROUPS.contains(&group.as_str()) => {
                if names > 1 {
                    3
                } else {
                    words.len()
                }
            }
            _ => 2,
        };
        let prefix = words[..length].join(" ");
        (self.starts_with(&prefix) && (length > 1 || !is_runner)).then_some(prefix)
    }
}

/// A line break inside quotes is part of a word; one between words would end the command.
fn is_one_command(words: &[Node], script: &str) -> bool {
    words.windows(2).all(|pair| !script[pair[0].end_byte()..pair[1].start_byte()].contains('\n'))
}

fn is_harmless_redirect(text: &str) -> bool {
    let rest = text.trim_start_matches(['1', '2', '&']);
    let target = rest.strip_prefix('>').or_else(|| rest.strip_prefix('<'));
    target.is_some_and(|target| ["&1", "&2", "/dev/null"].contains(&target.trim_start()))
}

/// The word that `node` stands for, if the shell would expand nothing in it.
fn literal(node: Node, script: &str) -> Option<String> {
    let text = &script[node.byte_range()];
    let inside = || text.get(1..text.len().checked_sub(1)?);
    match node.kind() {
        "word" | "number"
            if !text.contains(|c: char| c.is_whitespace() || "\\$`*?[{'\"".contains(c)) =>
        {
            Some(text.to_owned())
        }
        "raw_string" => inside().map(str::to_owned),
        "string" if !text.contains(['\\', '$', '`']) => inside().map(str::to_owned),
        "command_name" | "concatenation" => {
            node.children(&mut node.walk()).map(|child| literal(child, script)).collect()
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn not_allowed(script: &str) -> Vec<String> {
        let parts = Part::split(script).into_iter();
        parts
            .filter(|part| !part.starts_with("git push") && !part.is_filter())
            .map(|part| part.text)
            .collect()
    }

    #[test]
    fn plain_uses_of_an_allowed_command_match() {
        for script in [
            "git push",
            "git  push origin 'my branch' --force-with-lease=\"a\" # done",
            "'git' \"push\"",
            "git push && git push --tags || true",
            "git push 2>&1 | tail -n 5",
            "(git push >/dev/null 2>&1)\ngit push | head -3",
            "git push -o 'two\nlines'",
        ] {
            assert_eq!(not_allowed(script), [""; 0], "{script}");
        }
    }

    #[test]
    fn the_part_that_is_not_allowed_is_named() {
        for joint in [";", "&&", "||", "|", "&", "\n", "|&"] {
            assert_eq!(not_allowed(&format!("git push {joint} other x")), ["other x"]);
        }
        assert_eq!(not_allowed("git push | tail secret"), ["tail secret"]);
    }

    #[test]
    fn whatever_the_shell_would_expand_or_redirect_matches_no_rule() {
        for script in [
            "git pushy",
            "git push $(other)",
            "git push `other`",
            "git push \"$(other)\"",
            "git push <(other)",
            "git push ${x:=y}",
            "git push $'\\x41'",
            "git push {a,b}",
            "git push *",
            "git push > file",
            "git push > /dev/null extra",
            "git push <<E\n$(other)\nE",
            "git push \\\n; other",
            "git push\rother",
            "GIT_SSH=other git push",
            "git -c core.sshCommand=other push",
            "git push 'unclosed",
            "if true; then git push; fi",
        ] {
            assert_eq!(not_allowed(script), [script]);
        }
        assert_eq!(not_allowed("git() { other; }; git push"), ["git() { other; }"]);
    }

    #[test]
    fn a_long_chain_is_split_without_recursion() {
        assert_eq!(Part::split(&vec!["a"; 10_000].join("&&")).len(), 10_000);
    }

    #[test]
    fn the_offered_prefix_is_never_a_way_to_run_anything() {
        for (script, prefix) in [
            ("npm install left-pad", Some("npm install")),
            ("npm run dev -- --port 1", Some("npm run dev")),
            ("git -C sub push", Some("git -C sub push")),
            ("python3 fetch.py", Some("python3 fetch.py")),
            ("sudo apt install jq", Some("sudo apt install jq")),
            ("bash -c 'a b'", None),
            ("sh", None),
            ("curl $URL", None),
        ] {
            assert_eq!(Part::split(script)[0].prefix().as_deref(), prefix, "{script}");
        }
    }
}
