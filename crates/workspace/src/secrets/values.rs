//! Tells secret values from harmless ones, by their names and by their shape.

use super::dotenv::{self, Assignment};
use super::key_block;
use super::names::Format;

/// A value to hide.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Secret {
    /// What its mask calls it.
    pub label: String,
    /// The value, or one line of it.
    pub text: String,
    /// For a value that could be an ordinary word: the text that must stand before it.
    pub lead: Option<String>,
}

/// A name is secret when one of its words ends in one of these.
#[rustfmt::skip]
const SECRET_ENDINGS: &[&str] = &[
    "apikey", "accesskey", "secretkey", "privatekey", "token", "tokens", "secret", "secrets",
    "password", "passwords", "passwd", "passphrase", "credential", "credentials",
];
/// …or is one of these.
#[rustfmt::skip]
const SECRET_WORDS: &[&str] = &[
    "key", "keys", "pass", "pw", "pwd", "pat", "pin", "auth", "authorization", "bearer", "salt",
    "pepper", "cookie", "creds", "mnemonic",
];
/// A name that ends in one of these describes a secret and holds none: `TOKEN_FILE`.
#[rustfmt::skip]
const DESCRIBING_WORDS: &[&str] = &[
    "algorithm", "audience", "backend", "days", "dir", "domain", "email", "enabled", "endpoint",
    "expiration", "expiry", "file", "header", "host", "id", "in", "issuer", "length", "lifetime",
    "limit", "method", "minutes", "mode", "name", "path", "port", "prefix", "provider", "region",
    "scope", "seconds", "size", "sock", "timeout", "ttl", "type", "uri", "url", "user", "username",
];
/// How well-known services begin their tokens.
#[rustfmt::skip]
const TOKEN_PREFIXES: &[&str] = &[
    "sk-", "sk_", "rk_", "whsec_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-",
    "xoxp-", "hf_", "gsk_", "pypi-", "AKIA", "AIza", "eyJ",
];
const SWITCHES: &[&str] = &["true", "false", "yes", "no", "on", "off", "none", "null", "0", "1"];

/// The secrets in the text of a secret file.
pub(super) fn in_file(text: &str, format: Format, file_name: &str) -> Vec<Secret> {
    let mut found = key_lines(text);
    match format {
        Format::Netrc => in_netrc(text, &mut found),
        Format::GitConfig => in_git_config(text, &mut found),
        Format::Assignments | Format::Unknown => in_settings(text, format, file_name, &mut found),
    }
    found
}

fn in_settings(text: &str, format: Format, file_name: &str, found: &mut Vec<Secret>) {
    // A line that is commented out often holds last month's key, which still works.
    let comments: Vec<&str> = (text.lines().map(str::trim_start))
        .filter_map(|line| line.strip_prefix(['#', ';']))
        .collect();
    let mut sources = vec![text.to_owned(), comments.join("\n")];
    if format == Format::Unknown {
        // Each member of a list or of one-line JSON gets a line of its own.
        sources.push(text.replace(['{', '}', ','], "\n").replace("- ", "\n"));
    }
    for source in &sources {
        // `name: value` is YAML and JSON, and `.pypirc` and some `.env` loaders accept it too.
        for separators in [&['='][..], &['=', ':']] {
            for assignment in dotenv::assignments(source, separators) {
                in_assignment(&assignment, true, found);
            }
        }
    }
    if format == Format::Unknown && !text.contains("-----BEGIN ") {
        in_bare_text(text, file_name, found);
    }
}

/// The secrets in an environment variable. Shape alone counts for less here than in a secret
/// file, since environments are full of commit hashes and session ids.
pub(super) fn in_variable(name: &str, value: &str) -> Vec<Secret> {
    let mut found = key_lines(value);
    if name != "PWD" {
        let lead = format!("{name}=");
        let assignment = Assignment { name, lead: &lead, written: value, value: value.to_owned() };
        in_assignment(&assignment, false, &mut found);
    }
    found
}

/// A value that is known to be a secret.
pub(super) fn of_key(name: &str, key: &str) -> Vec<Secret> {
    let mut found = Vec::new();
    add(name, key, &format!("{name}="), &mut found);
    found
}

/// The lines of the private keys in `text`, by which a part is known without its first line.
pub(super) fn key_lines(text: &str) -> Vec<Secret> {
    let lines = key_block::bodies(text, &mut false).into_iter().map(|range| &text[range]);
    (lines.filter(|line| line.len() >= 8))
        .map(|line| Secret { label: key_block::LABEL.into(), text: line.into(), lead: None })
        .collect()
}

fn in_assignment(assignment: &Assignment, trust_shape: bool, found: &mut Vec<Secret>) {
    let Assignment { name, lead, written, value } = assignment;
    // `.npmrc` puts a registry's address before the name.
    let name = name.rsplit([':', '/']).next().unwrap_or(name);
    let is_part_of_address = lead.ends_with(':') && (name.is_empty() || value.starts_with("//"));
    if is_part_of_address || is_placeholder(value) {
        return;
    }
    let is_url = value.contains("://") && !value.contains('\n');
    let is_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        && !value.contains(['+', '='])
        && (!value.split('/').any(looks_random) || value.contains('.'));
    let by_name = is_secret_name(name, value) && !is_path;
    if is_url && !by_name {
        in_url(name, value, trust_shape, found);
    } else if by_name || has_token_prefix(value) || (trust_shape && !is_path && looks_random(value))
    {
        add(name, written, lead, found);
        add(name, value, lead, found);
        // `Bearer abc…` is also used without its first word.
        for word in value.split([' ', ',', ';', '"']).filter(|word| looks_random(word)) {
            add(name, word, lead, found);
        }
        in_url(name, value, trust_shape, found);
    } else {
        in_parameters(name, value, found);
    }
}

/// The password in `scheme://user:password@host`, and tokens in the rest of the address.
fn in_url(name: &str, url: &str, trust_shape: bool, found: &mut Vec<Secret>) {
    let Some((_, rest)) = url.split_once("://") else { return };
    let (user, place) = rest.rsplit_once('@').unwrap_or(("", rest));
    match user.split_once(':') {
        Some((user, password)) if !is_placeholder(password) => {
            add(name, password, &format!("://{user}:"), found);
        }
        None if looks_random(user) => add(name, user, "://", found),
        _ => {}
    }
    in_parameters(name, place, found);
    let path = place.split(['/', '?', '&', '=']).skip(1);
    for part in path.filter(|part| trust_shape && looks_random(part)) {
        add(name, part, "/", found);
    }
}

/// Secrets in a query or a connection string: `Server=db;Password=…`.
fn in_parameters(name: &str, text: &str, found: &mut Vec<Secret>) {
    for (key, value) in text.split(['?', '&', ';', ' ']).filter_map(|part| part.split_once('=')) {
        if is_secret_name(key, value) && !is_placeholder(value) {
            add(name, value, &format!("{key}="), found);
        }
    }
}

fn in_netrc(text: &str, found: &mut Vec<Secret>) {
    for (at, keyword) in text.match_indices("password").chain(text.match_indices("account")) {
        let after = &text[at + keyword.len()..];
        let rest = after.trim_start();
        let (rest, value) = match rest.strip_prefix('"') {
            Some(inside) => (inside, inside.split('"').next()),
            None => (rest, rest.split_whitespace().next()),
        };
        if let Some(value) = value.filter(|_| after.starts_with(char::is_whitespace)) {
            add(keyword, value, &text[at..text.len() - rest.len()], found);
        }
    }
}

/// What `git remote -v` and `git config -l` show of a clone that was made with a token.
fn in_git_config(text: &str, found: &mut Vec<Secret>) {
    const NAME: &str = "git-credential";
    for line in text.lines() {
        let mut words = line.split([' ', '\t', '"']).filter(|word| !word.is_empty());
        if line.to_ascii_lowercase().contains("authorization:") {
            add(NAME, words.next_back().unwrap_or_default(), " ", found);
        }
        words.for_each(|word| in_url(NAME, word, false, found));
    }
}

/// A file that is nothing but a secret, or that has tokens in a syntax we do not know.
fn in_bare_text(text: &str, file_name: &str, found: &mut Vec<Secret>) {
    let whole = text.trim();
    if !whole.trim_end_matches('=').contains(['\n', '=', ':']) {
        add(file_name, whole, "", found);
    }
    let is_token = |c: char| c.is_ascii_alphanumeric() || "+/_-".contains(c);
    for word in text.split(|c| !is_token(c)).filter(|word| looks_random(word)) {
        add(file_name, word, "", found);
    }
}

fn add(name: &str, value: &str, mut lead: &str, found: &mut Vec<Secret>) {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "_-.".contains(*c);
    let label: String = name.chars().filter(is_plain).take(64).collect();
    let is_armour = |line: &str| line.starts_with("-----") && line.ends_with("-----");
    let lines = value.lines().map(str::trim).filter(|line| !line.is_empty());
    for (index, line) in lines.enumerate() {
        // A later line of a value has nothing before it, and `}` alone is no secret.
        if !is_armour(line) && (index == 0 || line.len() >= 4) {
            let lead = could_be_a_word(line).then(|| lead.to_owned());
            found.push(Secret { label: label.clone(), text: line.to_owned(), lead });
        }
        lead = "";
    }
}

fn is_secret_name(name: &str, value: &str) -> bool {
    let words = words(name);
    let Some(last) = words.last().map(String::as_str) else { return false };
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    let is_count = is_number && (last == "tokens" || last == "keys" || !is_secret_word(last));
    !DESCRIBING_WORDS.contains(&last) && !is_count && words.iter().any(|word| is_secret_word(word))
}

fn is_secret_word(word: &str) -> bool {
    let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
    SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
}

/// The lower-case words of `API_KEY`, `api-key` or `apiKey`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len());
    let mut after_lower = false;
    for c in name.chars() {
        if after_lower && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        after_lower = c.is_ascii_lowercase();
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether `value` is empty, a switch, a reference to a variable, or a blank to be filled in.
fn is_placeholder(value: &str) -> bool {
    let is_variable = |name: &str| name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_');
    let lower = value.to_ascii_lowercase();
    !value.contains(|c: char| c.is_alphanumeric())
        || SWITCHES.contains(&lower.as_str())
        || value.strip_prefix('$').is_some_and(is_variable)
        || (value.starts_with("${") && value.ends_with('}') && !value.contains(":-"))
        || (value.starts_with('<') && value.ends_with('>'))
        || (lower.starts_with("your") && lower.ends_with("here"))
}

fn has_token_prefix(value: &str) -> bool {
    value.len() >= 16 && TOKEN_PREFIXES.iter().any(|prefix| value.starts_with(prefix))
}

/// Whether masking `value` wherever it occurs would also hide ordinary text.
fn could_be_a_word(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    match value.len() {
        ..8 => true,
        8..12 => !(has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)),
        12..16 => value.chars().skip(1).all(|c| c.is_ascii_lowercase()),
        _ => false,
    }
}

/// Whether `text` has a stretch that no person would write as a name: ten or more letters and
/// digits that keep switching between digits, capitals and small letters.
pub(super) fn looks_random(text: &str) -> bool {
    text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()).any(|run| {
        let switches = run.windows(2).filter(|pair| {
            pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        });
        let is_long_hex = run.len() >= 24 && run.iter().all(u8::is_ascii_hexdigit);
        is_long_hex || (run.len() >= 10 && switches.count() >= (run.len() / 5).clamp(3, 6))
    })
}
