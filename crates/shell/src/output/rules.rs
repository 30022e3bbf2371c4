//! The folding rules of `rules.toml`. Nothing is parsed or compiled before it is needed.

use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

/// One kind of line that is folded.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    has: String,
    line: Pattern,
    /// What a count of such lines is called.
    pub counts: Option<String>,
    then: Option<Pattern>,
    /// Whether such lines stand in groups, under headings that are indented less.
    #[serde(default)]
    pub headed: bool,
}

impl Rule {
    /// The rules that could match a line of `text`.
    pub fn for_text(text: &str) -> Vec<&'static Rule> {
        RULES.rules.iter().filter(|rule| text.contains(&rule.has)).collect()
    }

    pub fn matches(&self, line: &str) -> bool {
        line.contains(&self.has) && self.line.matches(line)
    }

    /// Whether `line` belongs to an earlier one that this rule matched.
    pub fn goes_on_with(&self, line: &str) -> bool {
        self.then.as_ref().is_some_and(|then| then.matches(line))
    }
}

#[derive(Deserialize)]
struct Rules {
    rules: Vec<Rule>,
}

static RULES: LazyLock<Rules> =
    LazyLock::new(|| toml::from_str(include_str!("rules.toml")).expect("a test parses the rules"));

#[derive(Debug, Deserialize)]
#[serde(transparent)]
struct Pattern {
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

impl Pattern {
    fn matches(&self, line: &str) -> bool {
        let regex = self.compiled.get_or_init(|| compile(&format!("^(?:{}) *$", self.source)));
        regex.is_match(line.as_bytes())
    }
}

/// Compiles one of our own patterns. Without Unicode classes that takes a tenth of the time.
pub(super) fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a test compiles each pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_compiles_and_leaves_an_error_alone() {
        for rule in &RULES.rules {
            assert!(!rule.line.matches("error") && !rule.goes_on_with("error"), "{rule:?}");
        }
    }
}
