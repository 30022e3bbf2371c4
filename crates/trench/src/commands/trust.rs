//! `trench trust`: shows the project's files that wait for trust, and trusts that content.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, ensure};

use crate::host::Host;
use crate::inert::inert;
use crate::trust;

/// Needs no config, so that it also works when a trusted one is at fault.
pub fn run(host: &Host, revoke: bool) -> Result<()> {
    let mut out = io::stdout();
    let mut files = trust::files(host, |_| true);
    files.retain(|file| file.is_trusted() == revoke);
    if files.is_empty() {
        let state = if revoke { "is trusted" } else { "waits for trust" };
        return Ok(writeln!(out, "Nothing in this project {state}.")?);
    }
    for file in files.iter().filter(|_| !revoke) {
        let shown = file.shown();
        writeln!(out, "{}:", inert(&host.project.name(&file.path)))?;
        inert(&shown).lines().chain([""]).try_for_each(|line| writeln!(out, "    {line}"))?;
    }
    if !revoke && io::stdin().is_terminal() {
        write!(out, "{} Trust this? [y/N] ", trust::RISK)?;
        out.flush()?;
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(
            ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
            "Nothing was trusted."
        );
    }
    for file in files {
        let name = host.project.name(&file.path);
        let (done, state) = match revoke {
            true => (file.revoke(), "is no longer trusted"),
            false => (file.trust(), "is trusted until it changes"),
        };
        done.with_context(|| format!("Cannot write in {}", host.state_dir.display()))?;
        writeln!(out, "{} {state}.", inert(&name))?;
    }
    Ok(())
}
