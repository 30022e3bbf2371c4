//! Which language a file is in. A grammar is static data, untouched until a file needs it.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use tree_sitter::{ParseOptions, Parser, Tree};

/// A parse that takes longer is given up: feedback is not worth a long wait.
const MAX_PARSE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Language {
    C,
    Cpp,
    Go,
    Java,
    JavaScript,
    Json,
    /// JSON with comments and trailing commas.
    LooseJson,
    Python,
    Rust,
    Shell,
    Toml,
    Tsx,
    TypeScript,
}

impl Language {
    /// The language of the file at `path` that holds `text`.
    pub(super) fn of(path: &Path, text: &str) -> Option<Language> {
        let name = path.file_name()?.to_str()?;
        let in_editor_folder = || {
            path.parent()
                .is_some_and(|folder| [".vscode", ".zed"].iter().any(|name| folder.ends_with(name)))
        };
        let loose_names = ["tsconfig", "jsconfig", "devcontainer", ".devcontainer", ".eslintrc"];
        Some(match name.rsplit_once('.').unwrap_or_default().1 {
            "c" => Language::C,
            // The grammar of C++ takes nearly all of C, and a header may be either.
            "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => Language::Cpp,
            "go" => Language::Go,
            "java" => Language::Java,
            "js" | "jsx" | "mjs" | "cjs" => Language::JavaScript,
            "json"
                if in_editor_folder()
                    || loose_names.iter().any(|loose| name.starts_with(loose)) =>
            {
                Language::LooseJson
            }
            "json" => Language::Json,
            "jsonc" => Language::LooseJson,
            "py" | "pyi" => Language::Python,
            "rs" => Language::Rust,
            "sh" | "bash" => Language::Shell,
            _ if matches!(name, ".bashrc" | ".profile") => Language::Shell,
            "toml" => Language::Toml,
            "tsx" => Language::Tsx,
            "ts" | "mts" | "cts" => Language::TypeScript,
            _ => {
                return text
                    .strip_prefix("#!")?
                    .lines()
                    .next()?
                    .split(['/', ' '])
                    .find_map(Self::run_by);
            }
        })
    }

    fn run_by(program: &str) -> Option<Language> {
        match program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "sh" | "bash" | "dash" => Some(Language::Shell),
            "python" => Some(Language::Python),
            "node" => Some(Language::JavaScript),
            _ => None,
        }
    }

    /// The syntax tree of `text`, if the language has a grammar and the parse ends in time.
    pub(super) fn parse(self, text: &str) -> Option<Tree> {
        let grammar = match self {
            Language::C => tree_sitter_c::LANGUAGE,
            Language::Cpp => tree_sitter_cpp::LANGUAGE,
            Language::Go => tree_sitter_go::LANGUAGE,
            Language::Java => tree_sitter_java::LANGUAGE,
            Language::JavaScript => tree_sitter_javascript::LANGUAGE,
            Language::Json | Language::LooseJson => tree_sitter_json::LANGUAGE,
            Language::Python => tree_sitter_python::LANGUAGE,
            Language::Rust => tree_sitter_rust::LANGUAGE,
            Language::Shell => tree_sitter_bash::LANGUAGE,
            Language::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Language::Toml => return None,
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        let started = Instant::now();
        let mut in_time = |_: &_| match started.elapsed() < MAX_PARSE {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let options = ParseOptions::new().progress_callback(&mut in_time);
        let mut read = |offset, _| text.as_bytes().get(offset..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(options))
    }
}
