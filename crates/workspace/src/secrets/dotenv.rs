//! Reads `.env` files as people save them.
//!
//! Nothing is expanded: `$HOME` stays `$HOME`, so a file cannot pull values out of the process
//! environment. A line that is no assignment is passed over, and never hides the lines after it.

/// The names and values in a `.env` file, in order. Of two with one name, the last one counts.
pub fn parse(bytes: &[u8]) -> Vec<(String, String)> {
    assignments(&decode(bytes), &['=']).into_iter().map(|a| (a.name.to_owned(), a.value)).collect()
}

/// The text of a file, by its byte-order mark or else as UTF-8, with `\n` for every line ending.
pub(super) fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

/// One `NAME=value`.
pub(super) struct Assignment<'a> {
    pub name: &'a str,
    /// The text from the name up to the value, an opening quote included.
    pub lead: &'a str,
    /// The value as written, without its quotes.
    pub written: &'a str,
    /// The value as a program gets it.
    pub value: String,
}

/// The assignments in `text`, where one of `separators` stands between a name and its value.
pub(super) fn assignments<'a>(mut text: &'a str, separators: &[char]) -> Vec<Assignment<'a>> {
    let mut found = Vec::new();
    while !text.is_empty() {
        let mut rest = text;
        if let Some((assignment, after)) = assignment(text, separators) {
            found.push(assignment);
            rest = after;
        }
        text = rest.split_once('\n').map_or("", |(_, next)| next);
    }
    found
}

const BLANK: [char; 2] = [' ', '\t'];
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// The assignment that starts on the first line of `text`, and what follows its value.
fn assignment<'a>(text: &'a str, separators: &[char]) -> Option<(Assignment<'a>, &'a str)> {
    let mut start = text.trim_start_matches([' ', '\t', '\u{feff}']);
    if let Some(rest) = start.strip_prefix("export").filter(|rest| rest.starts_with(BLANK)) {
        start = rest.trim_start_matches(BLANK);
    }
    let (name, _) = first_line(start).split_once(separators)?;
    let after_separator = &start[name.len() + 1..];
    let name = name.trim_end().trim_matches(QUOTES);
    if name.is_empty() || name.starts_with('#') || name.contains(BLANK) {
        return None;
    }
    let rest = after_separator.trim_start_matches(BLANK);
    let lead = |value_at: &str| &start[..start.len() - value_at.len()];
    if let Some((quote, written, after)) = quoted(rest) {
        let value = if quote == '"' { unescape(written) } else { written.to_owned() };
        return Some((Assignment { name, lead: lead(&rest[1..]), written, value }, after));
    }
    let line = first_line(after_separator);
    let comment = line.find(" #").into_iter().chain(line.find("\t#")).min();
    let written = line[..comment.unwrap_or(line.len())].trim_matches(BLANK);
    Some((Assignment { name, lead: lead(rest), written, value: written.to_owned() }, rest))
}

fn first_line(text: &str) -> &str {
    text.split_once('\n').map_or(text, |(line, _)| line)
}

/// Splits a quoted value into its quote, its inside and what follows. A quote that is closed in
/// the middle of a later line was never meant to span lines, and is part of the value.
fn quoted(text: &str) -> Option<(char, &str, &str)> {
    let quote = text.chars().next().filter(|c| QUOTES.contains(c))?;
    let inside = &text[1..];
    let mut escaped = false;
    let end = inside.find(|c| {
        let closes = c == quote && !escaped;
        escaped = quote == '"' && c == '\\' && !escaped;
        closes
    })?;
    let (written, after) = (&inside[..end], &inside[end + 1..]);
    let trailer = first_line(after).trim_start_matches([' ', '\t', ',', ';']);
    let ends_line = trailer.is_empty() || trailer.starts_with('#');
    (ends_line || !written.contains('\n')).then_some((quote, written, after))
}

fn unescape(written: &str) -> String {
    let mut value = String::with_capacity(written.len());
    let mut chars = written.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            value.push(c);
            continue;
        }
        match chars.next() {
            Some('n') => value.push('\n'),
            Some('r') => value.push('\r'),
            Some('t') => value.push('\t'),
            Some(c @ ('"' | '\\' | '$')) => value.push(c),
            other => value.extend(std::iter::once('\\').chain(other)),
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: impl AsRef<[u8]>) -> Vec<String> {
        parse(text.as_ref()).into_iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    #[test]
    fn every_way_of_saving_gives_the_same_values() {
        for text in [
            "A=one\nB=two\n",
            "\u{feff}A=one\r\nB=two",
            "A=one\rB=two\r",
            "# keys\n\nexport A=\"one\" # first\n  export\tB = 'two'\n",
            "A=one   # it's the first\nnot an assignment\n#C=3\nB=`two`\n",
        ] {
            assert_eq!(read(text), ["A=one", "B=two"], "{text:?}");
        }
        let utf16 = "\u{feff}A=one\r\n".encode_utf16().flat_map(u16::to_le_bytes);
        assert_eq!(read(utf16.collect::<Vec<_>>()), ["A=one"]);
    }

    #[test]
    fn values_keep_what_belongs_to_them() {
        assert_eq!(
            read("A=x#y=z\nB=$HOME\nC= # none\nD='a\\n # b'\nE=\"a\\n\\\"b\\\" c:\\dir\"\n"),
            ["A=x#y=z", "B=$HOME", "C=", "D=a\\n # b", "E=a\n\"b\" c:\\dir"]
        );
    }

    #[test]
    fn a_quoted_value_may_span_lines() {
        assert_eq!(read("A=\"one\r\nB=two\"\r\nC=3"), ["A=one\nB=two", "C=3"]);
    }

    #[test]
    fn an_unclosed_quote_does_not_swallow_later_lines() {
        assert_eq!(read("A=\"one\nB=\"two\"\nC=3"), ["A=\"one", "B=two", "C=3"]);
    }
}
