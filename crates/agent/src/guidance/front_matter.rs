//! The `key: value` lines between `---` marks at the top of a Markdown file.
//!
//! They are meant to be YAML, but often are not: `description: Use when: …` and
//! `argument-hint: [a] [b]` are both common, and a YAML parser refuses the whole block for either.
//! Only top-level text values matter here, so each is read on its own.

#[derive(Default)]
pub(super) struct FrontMatter<'a>(&'a str);

/// Splits a file into its front matter, which may be empty, and its body.
pub(super) fn split(text: &str) -> (FrontMatter<'_>, &str) {
    let parts = || {
        let rest = text.strip_prefix("---")?.trim_start_matches([' ', '\t']);
        let (head, rest) = rest.starts_with('\n').then_some(rest)?.split_once("\n---")?;
        Some((FrontMatter(head), rest.split_once('\n').map_or("", |(_, body)| body).trim()))
    };
    parts().unwrap_or((FrontMatter::default(), text))
}

impl FrontMatter<'_> {
    /// The value of `key` on one line, unless it is missing or empty.
    pub fn get(&self, key: &str) -> Option<String> {
        let mut lines = self.0.lines();
        let first =
            lines.find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix(':'))?;
        let first = Some(first.trim()).filter(|first| !first.starts_with(['|', '>']));
        let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '-']));
        let value = one_line(first.into_iter().chain(rest));
        let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
        let value = match (inside('"'), inside('\'')) {
            (Some(inside), _) => serde_json::from_str(&value).unwrap_or_else(|_| inside.to_owned()),
            (_, Some(inside)) => inside.replace("''", "'"),
            _ => value,
        };
        Some(one_line([value.as_str()])).filter(|value| !value.is_empty())
    }

    /// The value of a switch, if it is set.
    pub fn switch(&self, key: &str) -> Option<bool> {
        self.get(key)?.split(' ').next()?.to_lowercase().parse().ok()
    }
}

fn one_line<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    lines.into_iter().flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_write_them() {
        for (written, meant) in [
            ("Use when: a [b] #c", "Use when: a [b] #c"),
            (r#""Say \"hi\"\nnow""#, r#"Say "hi" now"#),
            ("'It''s here'", "It's here"),
            (">-\n  Two\n\n  lines", "Two lines"),
            ("|\n  name: inner\n  more", "name: inner more"),
            ("Goes\n  on", "Goes on"),
        ] {
            let file = format!("--- \ndescription: {written}\nname: x\n---\n\nBody\n---\nEnd");
            let (head, body) = split(&file);
            assert_eq!(head.get("description").as_deref(), Some(meant));
            assert_eq!((head.get("name").as_deref(), body), (Some("x"), "Body\n---\nEnd"));
        }
    }

    #[test]
    fn a_file_without_a_closed_block_is_all_body() {
        for file in ["Body", "---\nname: x", "--- not a mark\n---\n"] {
            assert_eq!(split(file).1, file);
        }
        assert_eq!(split("---\n---\nBody").1, "Body");
    }
}
