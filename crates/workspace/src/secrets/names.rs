//! Which files are secret, judged by their paths.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// A pattern for secret files that is no valid glob.
#[derive(Debug, thiserror::Error)]
#[error("bad pattern for secret files: {0}")]
pub struct BadGlob(#[from] globset::Error);

/// How a secret file is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    /// `NAME=value` lines.
    Assignments,
    /// `machine … login … password …`.
    Netrc,
    /// A repository's config, where only a remote's address or a header holds a secret.
    GitConfig,
    /// Anything: settings in any common syntax, or a bare token.
    Unknown,
}

pub(super) const GIT_CONFIG: &str = ".git/config";
const EXAMPLES: &[&str] = &["example", "examples", "sample", "template", "tmpl", "tpl", "dist"];
const KEY_FILES: &[&str] = &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const KEY_EXTENSIONS: &[&str] = &["pem", "key", "p8", "p12", "pfx", "ppk", "jks", "keystore"];

/// The built-in names and the configured globs.
#[derive(Debug)]
pub(super) struct Names {
    roots: Vec<PathBuf>,
    globs: GlobSet,
}

impl Names {
    /// Globs read as in `.gitignore`: one without a `/` matches at any depth, and one that
    /// matches a folder covers what is in it.
    pub fn new(roots: &[PathBuf], globs: &[String]) -> Result<Self, BadGlob> {
        let mut set = GlobSetBuilder::new();
        for glob in globs {
            let glob = glob.trim_end_matches('/');
            let depth = if glob.contains('/') { "" } else { "**/" };
            let glob = glob.trim_start_matches("./").trim_start_matches('/');
            for inside in ["", "/**"] {
                let pattern = format!("{depth}{glob}{inside}");
                set.add(GlobBuilder::new(&pattern).literal_separator(true).build()?);
            }
        }
        Ok(Self { roots: roots.to_vec(), globs: set.build()? })
    }

    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    /// The format of the file at `path`, if it is a secret one.
    pub fn format(&self, path: &Path) -> Option<Format> {
        built_in(&path.file_name()?.to_string_lossy())
            .or_else(|| path.ends_with(GIT_CONFIG).then_some(Format::GitConfig))
            .or_else(|| self.is_configured(path).then_some(Format::Unknown))
    }

    fn is_configured(&self, path: &Path) -> bool {
        !self.globs.is_empty() && {
            let relative = self.roots.iter().find_map(|root| path.strip_prefix(root).ok());
            self.globs.is_match(relative.or(path.strip_prefix("/").ok()).unwrap_or(path))
        }
    }
}

fn built_in(name: &str) -> Option<Format> {
    let is_one_of = |word: &str, list: &[&str]| list.iter().any(|w| w.eq_ignore_ascii_case(word));
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    let is_example = || name.split(['.', '-', '_']).any(|part| is_one_of(part, EXAMPLES));
    if is_one_of(name, &[".env", ".Renviron", ".npmrc", ".pypirc"]) {
        Some(Format::Assignments)
    } else if name.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(".env."))
        || extension == Some("env")
    {
        (!is_example()).then_some(Format::Assignments)
    } else if is_one_of(name, &[".netrc", "_netrc"]) {
        Some(Format::Netrc)
    } else {
        let is_key = match extension {
            Some(extension) => is_one_of(extension, KEY_EXTENSIONS),
            None => KEY_FILES.iter().any(|stem| name.starts_with(stem)),
        };
        is_key.then_some(Format::Unknown)
    }
}
