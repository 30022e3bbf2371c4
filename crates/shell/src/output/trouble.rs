//! Recognises the lines that report failures, errors and warnings.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::rules::compile;

/// How much a line matters when output must be cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Plain,
    /// It has one of the words, perhaps only as part of a name.
    Mention,
    /// It stands close to a failure, and so probably explains it.
    Nearby,
    Warning,
    Failure,
}

/// Part of every line that ranks above [`Rank::Plain`] by itself.
static WORDS: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        "(?i)err[o! :]|fail|warn|panic|fatal|exception|traceback|assert|abort|denied|refused",
        "|not ok|not found|no such|cannot|can't|unable|undefined|invalid|timed out|deprecat",
        "|segmentation|critical|killed|✖|✗|✕|×|●|(?-i:E   )",
    ))
});

static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"\b(ERROR|ERR|FAIL|FAILED|FAILURE|FATAL|CRITICAL|PANIC|Traceback)\b|(Error|Exception)(:| \[|$)",
        r#"|(?i:\b(error|fatal|panic|failed|failure)(\[\w+\]| \w+\d)?:( |$)|^\W*(error|fatal|failed)\b"#,
        r#"|[=:\[]"?(error|fatal)\b|\bfailed (to|with)\b|\b[1-9]\d* (failed|errors?)\b)"#,
        r"|panicked at|^ *not ok\b|^E   |^ *(✖|✗|✕|×|●) |undefined reference|Segmentation fault",
    ))
});

static WARNING: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i:\bwarn(ing)?\b)|Warning:|(?i:\bdeprecated\b)"));

/// Whether any line of `text` could matter. Much faster than ranking each.
pub(super) fn may_be_in(text: &str) -> bool {
    WORDS.is_match(text.as_bytes())
}

pub(super) fn rank(line: &str) -> Rank {
    if !may_be_in(line) {
        Rank::Plain
    } else if FAILURE.is_match(line.as_bytes()) {
        Rank::Failure
    } else if WARNING.is_match(line.as_bytes()) {
        Rank::Warning
    } else {
        Rank::Mention
    }
}

/// Where in `line` the word that names its trouble ends.
pub(super) fn position(line: &str) -> Option<usize> {
    let find = |regex: &Regex| regex.find(line.as_bytes()).map(|found| found.end());
    find(&WORDS).map(|word| find(&FAILURE).or_else(|| find(&WARNING)).unwrap_or(word))
}

/// Whether `line` carries a report, such as `error: …`. That is far stricter than [`rank`], since
/// a passing test may well be named `rejects_an_error`.
pub(super) fn is_reported_in(line: &str) -> bool {
    const LABELS: [&str; 6] = ["error", "warning", "warn", "fatal", "panic", "exception"];
    let ends_in_label = |before: &str| {
        let before =
            before.strip_suffix(']').and_then(|s| s.rsplit_once('[')).map_or(before, |s| s.0);
        LABELS.iter().any(|label| {
            let end = before.get(before.len().saturating_sub(label.len())..);
            end.is_some_and(|end| end.eq_ignore_ascii_case(label))
        })
    };
    line.match_indices(": ").any(|(at, _)| ends_in_label(&line[..at]))
        || line.split(' ').any(|word| matches!(word, "FAIL" | "FAILED" | "ERROR" | "panicked"))
}
