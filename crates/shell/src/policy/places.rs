//! The places outside the project that the policy knows by name.
//!
//! A place starts with `~`, `/` or a variable. A variable stands for its default and also for its
//! value, so that moving a folder never uncovers the old one.

use std::path::{Path, PathBuf};

use crate::process::keeper::Environment;
use crate::sandbox::environment;

const DEFAULTS: &[(&str, &str)] = &[
    ("$CARGO_HOME", ".cargo"),
    ("$GNUPGHOME", ".gnupg"),
    ("$GOPATH", "go"),
    ("$GRADLE_USER_HOME", ".gradle"),
    ("$RUSTUP_HOME", ".rustup"),
    ("$XDG_CACHE_HOME", if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" }),
    ("$XDG_CONFIG_HOME", ".config"),
    ("$XDG_DATA_HOME", ".local/share"),
    ("$npm_config_cache", ".npm"),
];

/// Build caches, which commands may write. Each comes with the program for whose sake a missing
/// one is made, since a confined command could not make it. The cache folder as a whole is not
/// here: shells and editors run what they keep in it.
pub const CACHES: &[(&str, Option<&str>)] = &[
    ("$CARGO_HOME/.package-cache", None),
    ("$CARGO_HOME/.package-cache-mutate", None),
    ("$CARGO_HOME/git", Some("cargo")),
    ("$CARGO_HOME/registry", Some("cargo")),
    ("$CARGO_TARGET_DIR", Some("cargo")),
    ("$GOCACHE", Some("go")),
    ("$GOMODCACHE", Some("go")),
    ("$GOPATH/pkg", Some("go")),
    ("$GRADLE_USER_HOME/.tmp", None),
    ("$GRADLE_USER_HOME/caches", Some("gradle")),
    ("$GRADLE_USER_HOME/daemon", Some("gradle")),
    ("$GRADLE_USER_HOME/native", Some("gradle")),
    ("$GRADLE_USER_HOME/workers", None),
    ("$PIP_CACHE_DIR", Some("pip")),
    ("$UV_CACHE_DIR", Some("uv")),
    ("$XDG_CACHE_HOME/ccache", Some("ccache")),
    ("$XDG_CACHE_HOME/composer", Some("composer")),
    ("$XDG_CACHE_HOME/deno", Some("deno")),
    ("$XDG_CACHE_HOME/go-build", Some("go")),
    ("$XDG_CACHE_HOME/golangci-lint", Some("golangci-lint")),
    ("$XDG_CACHE_HOME/node-gyp", None),
    ("$XDG_CACHE_HOME/pip", Some("pip")),
    ("$XDG_CACHE_HOME/pnpm", Some("pnpm")),
    ("$XDG_CACHE_HOME/pypoetry", Some("poetry")),
    ("$XDG_CACHE_HOME/sccache", Some("sccache")),
    ("$XDG_CACHE_HOME/staticcheck", Some("staticcheck")),
    ("$XDG_CACHE_HOME/yarn", Some("yarn")),
    ("$XDG_CACHE_HOME/zig", Some("zig")),
    ("$XDG_DATA_HOME/pnpm/store", Some("pnpm")),
    ("$npm_config_cache/_cacache", Some("npm")),
    ("$npm_config_cache/_logs", Some("npm")),
    ("$npm_config_cache/_npx", Some("npm")),
    ("~/.bun/install/cache", Some("bun")),
    ("~/.cache/uv", Some("uv")),
    ("~/.m2/repository", Some("mvn")),
    ("~/.nuget/packages", Some("dotnet")),
    ("~/.yarn/berry/cache", None),
    ("~/Library/pnpm/store", None),
];

/// Where credentials are kept. Commands cannot read these.
pub const CREDENTIALS: &[&str] = &[
    "$AWS_SHARED_CREDENTIALS_FILE",
    "$CARGO_HOME/credentials",
    "$CARGO_HOME/credentials.toml",
    "$GNUPGHOME",
    "$GRADLE_USER_HOME/gradle.properties",
    "$KUBECONFIG",
    "$XDG_CACHE_HOME/huggingface/token",
    "$XDG_CONFIG_HOME/BraveSoftware",
    "$XDG_CONFIG_HOME/chromium",
    "$XDG_CONFIG_HOME/composer/auth.json",
    "$XDG_CONFIG_HOME/containers/auth.json",
    "$XDG_CONFIG_HOME/doctl",
    "$XDG_CONFIG_HOME/gcloud",
    "$XDG_CONFIG_HOME/gh",
    "$XDG_CONFIG_HOME/git/credentials",
    "$XDG_CONFIG_HOME/github-copilot",
    "$XDG_CONFIG_HOME/glab-cli",
    "$XDG_CONFIG_HOME/google-chrome",
    "$XDG_CONFIG_HOME/hub",
    "$XDG_CONFIG_HOME/op",
    "$XDG_CONFIG_HOME/pypoetry/auth.toml",
    "$XDG_CONFIG_HOME/rclone",
    "$XDG_CONFIG_HOME/sops",
    "$XDG_DATA_HOME/fish/fish_history",
    "$XDG_DATA_HOME/keyrings",
    "$XDG_DATA_HOME/kwalletd",
    "$XDG_DATA_HOME/opencode/auth.json",
    "$XDG_RUNTIME_DIR/containers/auth.json",
    "/run/secrets",
    "~/.Renviron",
    "~/.Xauthority",
    "~/.aws",
    "~/.azure",
    "~/.bash_history",
    "~/.boto",
    "~/.cache/huggingface/token",
    "~/.claude.json",
    "~/.claude/.credentials.json",
    "~/.codex/auth.json",
    "~/.docker/config.json",
    "~/.env",
    "~/.gem/credentials",
    "~/.gemini/oauth_creds.json",
    "~/.git-credentials",
    "~/.kube",
    "~/.m2/settings-security.xml",
    "~/.m2/settings.xml",
    "~/.mozilla",
    "~/.my.cnf",
    "~/.netrc",
    "~/.npmrc",
    "~/.oci",
    "~/.password-store",
    "~/.pgpass",
    "~/.pki",
    "~/.psql_history",
    "~/.pypirc",
    "~/.s3cfg",
    "~/.ssh",
    "~/.terraform.d/credentials.tfrc.json",
    "~/.thunderbird",
    "~/.vault-token",
    "~/.zsh_history",
    "~/Library/Application Support/Firefox",
    "~/Library/Application Support/Google/Chrome",
    "~/Library/Cookies",
    "~/Library/Keychains",
];

/// Toolchains, and files that run when a shell or a desktop starts. They stay read-only even
/// where the project or an added folder holds them.
pub const SETTINGS: &[&str] = &[
    "$CARGO_HOME/bin",
    "$CARGO_HOME/config",
    "$CARGO_HOME/config.toml",
    "$CARGO_HOME/env",
    "$GOPATH/bin",
    "$GRADLE_USER_HOME/init.d",
    "$RUSTUP_HOME",
    "$XDG_CONFIG_HOME/autostart",
    "$XDG_CONFIG_HOME/fish",
    "$XDG_CONFIG_HOME/git",
    "$XDG_CONFIG_HOME/go",
    "$XDG_CONFIG_HOME/pip",
    "$XDG_CONFIG_HOME/systemd",
    "~/.bash_login",
    "~/.bash_profile",
    "~/.bashrc",
    "~/.gitconfig",
    "~/.local/bin",
    "~/.nvm",
    "~/.profile",
    "~/.pyenv",
    "~/.zprofile",
    "~/.zshenv",
    "~/.zshrc",
    "~/Library/LaunchAgents",
    "~/bin",
];

/// The absolute paths that `place` stands for; the one in use comes first.
pub fn expand(place: &str, home: &Path, env: &Environment) -> Vec<PathBuf> {
    let (start, rest) = place.split_once('/').unwrap_or((place, ""));
    let bases = match start {
        "" => [Some("/".into()), None],
        "~" => [Some(home.to_owned()), None],
        _ => [
            environment::get(env, &start[1..]).map(PathBuf::from),
            DEFAULTS.iter().find(|(name, _)| *name == start).map(|(_, path)| home.join(path)),
        ],
    };
    let bases = bases.into_iter().flatten().filter(|base| base.is_absolute());
    bases.map(|base| base.join(rest).components().collect()).collect()
}
