//! Changing a long file through one part of it.
//!
//! A small model writes back whatever it was shown. So of a long file it is shown one definition,
//! and what it writes under that file's name becomes an edit of that definition. Where it is not
//! plain what the model means, there is no edit, and `write_file` refuses.

use std::collections::HashSet;

use super::definitions::indent;

/// The part of a file that the model was shown for the current prompt.
pub(crate) struct Part {
    /// As it was shown, and then as each edit was to leave it.
    versions: Vec<String>,
    /// A shorter version that is taken if it comes again.
    doubted: Option<String>,
}

impl Part {
    pub(super) fn new(text: &str) -> Self {
        Part { versions: vec![text.to_owned()], doubted: None }
    }

    /// The old and the new text of the edit that `content` stands for, where the file holds `file`.
    pub(super) fn edit(&mut self, file: &str, content: &str) -> Option<(String, String)> {
        let old = self.versions.iter().rfind(|it| file.matches(*it).count() == 1)?.clone();
        let mut new = indented_like(&old, content.trim_matches('\n'))?;
        let (before, after) = (telling_lines(&old), telling_lines(&new));
        // A model that has seen more of the file may send more, which would then stand in it twice.
        let outside: HashSet<_> = file.lines().filter(|it| !before.contains(it.trim())).collect();
        if heads(&new).any(|line| outside.contains(line)) {
            return None;
        }
        let is_same =
            heads(&new).any(|line| heads(&old).next().is_some_and(|it| is_like(it, line)));
        if !is_same && before.intersection(&after).count() * 2 <= before.len() {
            // Another definition goes after the one that was shown.
            (heads(&new).count() < after.len() && before.len() > 1).then_some(())?;
            new = format!("{old}\n\n{new}");
        } else if leaves_out_lines(&old, &new)
            && self.doubted.replace(new.clone()) != Some(new.clone())
        {
            return None;
        }
        self.versions.push(new.clone());
        Some((old, new))
    }
}

/// `new` at the depth of `old`: a method often comes back without the indentation of its class.
/// `None` if it has lines that lie further out, such as the head of that class.
fn indented_like(old: &str, new: &str) -> Option<String> {
    let head = old.lines().next()?;
    let anchor = new.lines().find(|line| is_like(head, line)).or(new.lines().next())?;
    let margin = &head[..indent(head).checked_sub(indent(anchor))?];
    let shifted = |line: &str| match line.trim() {
        "" => Some(String::new()),
        _ => (indent(line) >= indent(anchor)).then(|| [margin, line].concat()),
    };
    Some(new.lines().map(shifted).collect::<Option<Vec<_>>>()?.join("\n"))
}

/// The lines of `text` that are indented as its first is, but for those that only close a block.
fn heads(text: &str) -> impl Iterator<Item = &str> {
    let is_head = move |line: &&str| indent(line) == indent(text) && line.trim() != "end";
    text.lines().filter(is_head).filter(|line| line.contains(char::is_alphanumeric))
}

/// Whether two lines define the same name, or are the same sentence but for a few words.
fn is_like(old: &str, new: &str) -> bool {
    let [old, new] = [old.trim(), new.trim()];
    match [old, new].map(|line| line.split_once(['(', '=', ':', '{'])) {
        [Some((old, _)), Some((new, _))] => old.trim_end() == new.trim_end(),
        _ => {
            let kept = old.split(' ').filter(|word| new.split(' ').any(|it| it == *word));
            kept.count() * 2 > old.split(' ').count()
        }
    }
}

fn telling_lines(text: &str) -> HashSet<&str> {
    text.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric)).collect()
}

/// Whether `new` looks like one piece of `old`, sent in place of the whole.
pub(crate) fn leaves_out_lines(old: &str, new: &str) -> bool {
    let [before, after] = [old, new].map(telling_lines);
    let should_keep_a_line = match before.len() {
        0 | 1 => false,
        // Mending a definition of two lines may well change both.
        2 => !heads(new).any(|line| heads(old).any(|it| is_like(it, line))),
        _ => true,
    };
    before.len() >= after.len() + 2 || (should_keep_a_line && before.is_disjoint(&after))
}

#[cfg(test)]
mod tests {
    use super::{Part, leaves_out_lines};

    const AREA: &str = "  area(w) {\n    let a = w;\n    a *= w;\n    return a;\n  }";

    fn file() -> String {
        format!("class A {{\n{AREA}\n  side(w) {{\n    return w;\n  }}\n}}\n")
    }

    fn new_text(content: &str) -> Option<String> {
        Part::new(AREA).edit(&file(), content).map(|(_, new)| new)
    }

    #[test]
    fn the_same_definition_replaces_the_part_at_its_depth() {
        let new = new_text("area(w, h) {\n  let a = w;\n  a *= h;\n  return a;\n}\n");
        assert_eq!(new, Some(AREA.replace("(w)", "(w, h)").replace("*= w", "*= h")));
        let renamed = AREA.replace("area", "size");
        assert_eq!(new_text(&renamed), Some(renamed));
    }

    #[test]
    fn another_definition_is_added_and_takes_nothing_away() {
        let added = "  edge(w) {\n    return 4 * w;\n  }";
        assert_eq!(new_text(added), Some(format!("{AREA}\n\n{added}")));
    }

    #[test]
    fn more_or_less_than_the_part_is_no_edit() {
        let with_neighbour = format!("{AREA}\n  side(w) {{\n    return w;\n  }}");
        for content in [&file(), &with_neighbour, &format!("import b;\n{AREA}"), "return 1;", ""] {
            assert_eq!(new_text(content), None, "{content}");
        }
        assert_eq!(Part::new(AREA).edit("it has gone", AREA), None);
        assert_eq!(Part::new("A = 1").edit("A = 1\nB = 2\n", "B = 3"), None);
    }

    #[test]
    fn another_short_definition_is_not_the_whole_file() {
        let old = "def shout(text):\n    return text.upper()\n";
        assert!(leaves_out_lines(old, "def whisper(text):\n    return text.lower()\n"));
        assert!(!leaves_out_lines(old, "def shout(words):\n    return words.title()\n"));
        assert!(!leaves_out_lines("1.2\n", "1.3\n"));
    }

    #[test]
    fn a_much_shorter_version_must_come_twice() {
        let (mut part, short) = (Part::new(AREA), "  area(w) {\n    return w * w;\n  }");
        assert_eq!(part.edit(&file(), short), None);
        assert_eq!(part.edit(&file(), short), Some((AREA.into(), short.into())));
    }
}
