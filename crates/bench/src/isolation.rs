//! Moves the benchmark into a network namespace that has only loopback, since several agents
//! contact their makers by default.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

fn network() -> Result<PathBuf> {
    std::fs::read_link("/proc/self/ns/net").context("the benchmark needs Linux")
}

/// Replaces this program with itself in a new namespace. Returns only if that fails.
pub fn start_again<'a>(more_args: impl Iterator<Item = &'a OsStr>) -> Result<()> {
    let mut unshare = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        unshare.arg("--map-root-user");
    }
    unshare.arg("--net").arg(std::env::current_exe()?).args(std::env::args_os().skip(1));
    let error = unshare.args(more_args).arg("--left-network").arg(network()?).exec();
    Err(error).context("could not run `unshare`, which util-linux has")
}

/// Makes sure that `outer` has been left, and brings up loopback.
pub fn enter(outer: &Path) -> Result<()> {
    ensure!(network()? != outer, "still on the host's network");
    let mut ip = Command::new("ip");
    ip.env("PATH", "/usr/sbin:/sbin:/usr/bin:/bin").args(["link", "set", "lo", "up"]);
    let status = ip.status().context("could not run `ip`, which iproute2 has")?;
    ensure!(status.success(), "could not bring up loopback");
    Ok(())
}
