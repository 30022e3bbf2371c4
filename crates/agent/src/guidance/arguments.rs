//! Putting what follows `/name` into the text of a command or skill.

/// Fills in `$ARGUMENTS` and `$ARGUMENTS[N]`, and `$N` if `numbered`.
///
/// Files in the wild count `$N` both ways, so one that has a `$0` counts from zero and any other
/// from one. A number with no argument stays, as it may belong to a price or an `awk` script.
/// Arguments that have no place go at the end.
pub(super) fn fill(template: &str, arguments: &str, numbered: bool) -> String {
    let words: Vec<_> = words(arguments).collect();
    let mut pieces = template.split('$');
    let (mut prompt, mut placed) = (pieces.next().unwrap_or_default().to_owned(), false);
    let first = usize::from(!pieces.clone().any(|piece| number(piece) == Some(0)));
    for piece in pieces {
        let filled = match piece.strip_prefix("ARGUMENTS") {
            Some(rest) => Some(match index(rest) {
                Some((at, rest)) => (words.get(at).copied().unwrap_or_default(), rest),
                None => (arguments, rest),
            }),
            None => number(piece)
                .filter(|_| numbered)
                .and_then(|number| Some((*words.get(number - first)?, &piece[1..]))),
        };
        placed |= filled.is_some();
        let (value, rest) = filled.unwrap_or(("$", piece));
        prompt.extend([value, rest]);
    }
    if placed || arguments.is_empty() { prompt } else { format!("{prompt}\n\n{arguments}") }
}

/// The lone digit that `text` starts with. `10` and `0.50` are amounts.
fn number(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [_, b'0'..=b'9', ..] | [_, b'.', b'0'..=b'9', ..] => None,
        [digit @ b'0'..=b'9', ..] => Some(usize::from(digit - b'0')),
        _ => None,
    }
}

/// The `[N]` that `text` starts with, and what follows it.
fn index(text: &str) -> Option<(usize, &str)> {
    let (at, rest) = text.strip_prefix('[')?.split_once(']')?;
    Some((at.parse().ok()?, rest))
}

/// Splits at spaces outside quotes. This is prose, not shell: `#7`, `it's` and `a\b` are words.
fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let text = Some(rest.trim_start()).filter(|text| !text.is_empty())?;
        let quoted =
            ['"', '\''].into_iter().find_map(|mark| text.strip_prefix(mark)?.split_once(mark));
        let word;
        (word, rest) =
            quoted.or_else(|| text.split_once(char::is_whitespace)).unwrap_or((text, ""));
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::fill;

    #[test]
    fn arguments_go_in_once_and_as_they_are() {
        assert_eq!(fill("<$ARGUMENTS> $HOME", "$1 $ARGUMENTS", true), "<$1 $ARGUMENTS> $HOME");
        assert_eq!(fill("$2, $1, $3, $10", "#7 'a b'", true), "a b, #7, $3, $10");
        assert_eq!(fill("$1|$2", "'fix #7' it", true), "fix #7|it");
        assert_eq!(fill("$1!", "it's so", true), "it's!");
        assert_eq!(fill("awk '{print $1}'", "x", false), "awk '{print $1}'\n\nx");
        assert_eq!(fill("Go $ARGUMENTS", "", true), "Go ");
    }

    #[test]
    fn a_file_that_counts_from_zero_is_filled_so() {
        assert_eq!(fill("$0 to $1.", "a b", true), "a to b.");
        assert_eq!(fill("$1 for $0.50", "a b", true), "a for $0.50");
        assert_eq!(fill("$ARGUMENTS[1]$ARGUMENTS[2] $ARGUMENTS[x]", "a b", false), "b a b[x]");
    }
}
