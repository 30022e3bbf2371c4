//! The secrets of files that are not on the disk as a command shows them, such as an old `.env`.

use std::path::Path;

use super::MASK_START;
use super::names::{Format, Names};
use super::values::{self, Secret};

const DIFF: &str = "diff --git ";

/// The secrets in what `command` printed: under a secret file's name in a diff, in a secret file
/// of some revision, or wherever it `names_secret` file.
pub(super) fn secrets_in(
    text: &str,
    command: &str,
    names_secret: bool,
    names: &Names,
) -> Vec<Secret> {
    if !names_secret && !text.contains(DIFF) {
        return Vec::new();
    }
    // The other formats take any odd word for a secret, and a diff's hashes are such words.
    let format_of = |path: &str| match names.format(Path::new(path.trim_matches(['"', '\''])))? {
        Format::Netrc => Some(Format::Netrc),
        _ => Some(Format::Assignments),
    };
    let of_revision =
        command.split_whitespace().find_map(|word| format_of(word.split_once(':')?.1));
    // Source code may be printed beside a file that is only named, and `token = read()` is no secret.
    let mut only_capitals = of_revision.is_none();
    let mut format = of_revision.or(names_secret.then_some(Format::Assignments));
    let (mut found, mut file) = (Vec::new(), String::new());
    for line in text.lines().filter(|line| !line.contains(MASK_START)).chain([DIFF]) {
        if let Some(paths) = line.strip_prefix(DIFF) {
            found.extend(format.into_iter().flat_map(|it| values::in_file(&file, it, "")));
            (format, only_capitals, file) = (format_of(paths), false, String::new());
        } else if format.is_some() {
            let line = line.strip_prefix(['+', '-', ' ']).unwrap_or(line);
            if !only_capitals || has_name_in_capitals(line) {
                file.extend([line, "\n"]);
            }
        }
    }
    found
}

fn has_name_in_capitals(line: &str) -> bool {
    let name = line.trim_start_matches("export ").split('=').next().unwrap_or_default();
    name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}
