//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use trench_agent::Mode;
use trench_model::ToolCalls;

/// A coding agent for the terminal.
#[derive(Debug, Parser)]
#[command(name = "trench", version, disable_help_subcommand = true)]
#[command(after_help = "Exit codes: 0 done, 1 failed, 2 wrong usage, 3 limit, 130 interrupted")]
pub struct Args {
    /// The first prompt of a conversation
    #[arg(value_name = "PROMPT")]
    words: Vec<String>,

    /// Do one task unattended and print the answer; piped input is added to the prompt
    #[arg(short, long, value_name = "PROMPT", num_args = 0..=1, default_missing_value = "")]
    pub print: Option<String>,

    /// Converse line by line, for pipes and screen readers
    #[arg(long)]
    pub plain: bool,

    #[command(flatten)]
    pub flags: Flags,

    #[command(subcommand)]
    pub command: Option<Command>,
}

/// What shapes an agent, whichever front end it gets.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Flags {
    /// The model, such as anthropic/claude-opus-5-6 or ollama/qwen3
    #[arg(short, long, global = true, value_name = "PROVIDER/ID")]
    pub model: Option<String>,

    /// The provider's address, in place of its usual one
    #[arg(long, global = true, value_name = "URL")]
    pub base_url: Option<String>,

    /// The first provider that was reached, which is the one that `base_url` was meant for.
    #[arg(skip)]
    pub first_provider: OnceLock<String>,

    /// How hard the model thinks
    #[arg(long, global = true, value_name = "LEVEL")]
    #[arg(value_parser = trench_model::EFFORTS)]
    pub effort: Option<String>,

    /// How the model calls tools: native, text (it has no tools API) or blocks (it is small)
    #[arg(long, global = true, value_name = "HOW")]
    pub tool_calls: Option<ToolCalls>,

    /// What is allowed without asking: plan, ask, auto (the default) or full
    #[arg(long, global = true)]
    pub mode: Option<Mode>,

    /// Give every command the host's network; files stay confined
    #[arg(long, global = true)]
    pub network: bool,

    /// Treat another folder as part of the project
    #[arg(long, global = true, value_name = "DIR")]
    pub add_dir: Vec<PathBuf>,

    /// Go on with this project's latest session
    #[arg(short, long = "continue", conflicts_with = "resume")]
    pub continue_latest: bool,

    /// Go on with a session; any unique start of its id will do
    #[arg(long, value_name = "ID", num_args = 0..=1, default_missing_value = "")]
    pub resume: Option<String>,

    /// Go on in a copy of the session, and leave the original as it is
    #[arg(long)]
    pub fork: bool,

    /// Print one JSON event a line
    #[arg(long, global = true)]
    pub json: bool,

    /// Stop a prompt after this many requests to the model
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_steps: Option<u64>,

    /// Stop once this much is spent
    #[arg(long, global = true, value_name = "USD", value_parser = dollars)]
    pub max_cost: Option<f64>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Watch a recorded model mend a sample project; needs no key
    Demo,
    /// List the models that can be used, and what other providers need
    Models,
    /// Take back what the last prompt changed in this project; repeat to go further
    Undo {
        /// Also overwrite what you have changed since
        #[arg(short, long)]
        force: bool,
        /// Also take back what changed while only a background job ran
        #[arg(long)]
        jobs: bool,
    },
    /// Put back what the last undo took
    Redo {
        /// Also overwrite what you have changed since
        #[arg(short, long)]
        force: bool,
    },
    /// Show what the last prompt changed in this project
    Diff {
        /// Also show what changed while only a background job ran
        #[arg(long)]
        jobs: bool,
    },
    /// List this project's sessions
    Sessions {
        /// List those of every project
        #[arg(long)]
        all: bool,
    },
    /// Write a session as Markdown
    Export {
        /// The session; this project's latest if left out
        id: Option<String>,
    },
    /// Serve an editor over the Agent Client Protocol
    Acp,
    /// Show what is configured, and what the sandbox enforces here
    Doctor,
    /// Trust this project's config, MCP servers and tracked .env as they are now
    Trust {
        /// Take the trust back
        #[arg(long)]
        revoke: bool,
    },
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

/// Wrong usage that only shows after parsing.
#[derive(Debug)]
pub struct Misuse(pub String);

impl std::fmt::Display for Misuse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

impl Args {
    /// Parses the process's arguments, or exits with code 2.
    pub fn read() -> Self {
        // In `-p "- fix this"`, the prompt starts like a flag, but no flag has a space in its name.
        let is_prose = |arg: &OsString| {
            let name = arg.to_str().and_then(|arg| arg.split('=').next());
            name.is_some_and(|name| name.starts_with('-') && name.contains(char::is_whitespace))
        };
        let mut args: Vec<OsString> = std::env::args_os().collect();
        let print = |pair: &[OsString]| pair[0] == "-p" || pair[0] == "--print";
        if let Some(at) = args.windows(2).position(|pair| print(pair) && is_prose(&pair[1])) {
            let prompt = args.remove(at + 1);
            args[at] = OsString::from_iter(["--print=".into(), prompt]);
        }
        let args = Args::parse_from(args);
        if args.print.is_some() && args.command.is_some() {
            // Or else `trench -p please undo` would undo.
            let advice = "-p takes a prompt, not a command. Put the prompt in quotes after -p.";
            Args::command().error(ErrorKind::ArgumentConflict, advice).exit();
        }
        args
    }

    /// The prompt given on the command line, which may be empty.
    pub fn prompt(&self) -> String {
        let words = self.print.iter().chain(&self.words).filter(|word| !word.is_empty());
        words.map(String::as_str).collect::<Vec<_>>().join(" ")
    }
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse().ok();
    amount
        .filter(|usd: &f64| usd.is_finite() && *usd > 0.0)
        .ok_or("give an amount above 0, such as 2.50")
}
