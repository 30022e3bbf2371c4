//! A shell that is started ahead of its script.
//!
//! Loading bash is most of what a short command costs. So each command leaves a fresh shell
//! waiting in its cell for the next. Every shell still runs one script, and nothing carries over.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::environment;
use crate::process::keeper::{Environment, Keeper};
use crate::process::starting::Starting;
use crate::process::wire::Launch;
use crate::stamp::{Kind, Stamp};
use crate::{Spawn, Stdin};

/// What the shell runs meanwhile. It is one line, so that errors name the script's own lines.
pub const WAIT_FOR_SCRIPT: &str = "TMOUT= IFS= read -rd '' BASH_EXECUTION_STRING || exit 126; \
    exec </dev/null; SECONDS=0; eval -- \"$BASH_EXECUTION_STRING\"";

/// Bash reads a pipe byte by byte, so a longer script is sooner run by a new shell.
const MAX_SCRIPT: usize = 1024;

/// Whether a shell that waited would run `script` just as a new one would.
pub fn suits(script: &str, spawn: &Spawn, shell: &Path, env: &Environment) -> bool {
    // These make bash do something as it starts, which must not happen early.
    let acts_early =
        ["BASH_ENV", "SHELLOPTS"].iter().any(|name| environment::get(env, name).is_some());
    // What `read` makes of other bytes depends on the locale.
    let is_plain = |byte: u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    script.len() <= MAX_SCRIPT
        && script.bytes().all(is_plain)
        && shell.ends_with("bash")
        && !acts_early
        && matches!(spawn, Spawn { stdin: Stdin::Null, stderr_apart: false, .. })
        && spawn.env.is_empty()
}

#[derive(Debug)]
pub struct Standby {
    keeper: Arc<Keeper>,
    launch: Launch,
    folder: Stamp,
    shell: Starting,
}

impl Standby {
    /// `launch` is a shell that runs [`WAIT_FOR_SCRIPT`].
    pub fn start(keeper: &Arc<Keeper>, launch: Launch) -> io::Result<Self> {
        let folder = Stamp::new(launch.cwd.as_ref(), Kind::Identity);
        let shell = Starting::new(keeper, launch.clone(), true, false)?;
        Ok(Self { keeper: keeper.clone(), launch, folder, shell })
    }

    /// Whether it has the confinement and the folder that a shell started now would have.
    pub fn stands_for(&self, keeper: &Arc<Keeper>, launch: &Launch) -> bool {
        Arc::ptr_eq(&self.keeper, keeper) && self.launch == *launch && self.folder.holds()
    }

    /// Fails if the shell is gone, as it is after a command's `pkill bash`.
    pub fn run(mut self, script: &str) -> io::Result<Starting> {
        let mut input = self.shell.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(format!("{script}\0").as_bytes())?;
        Ok(self.shell)
    }
}
