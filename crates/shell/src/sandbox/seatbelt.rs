//! The macOS back end: each command runs under `sandbox-exec`, with a profile made from the layout.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use super::cells::{Cell, Confiner};
use crate::policy::layout::{Layout, Level};
use crate::process::keeper::Keeper;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

#[derive(Debug)]
pub struct Seatbelt {
    root: Arc<Keeper>,
    temp: PathBuf,
}

impl Seatbelt {
    pub fn prove(root: &Arc<Keeper>, temp: &Path) -> io::Result<Self> {
        let probe = temp.join("probe");
        let status = Command::new(SANDBOX_EXEC)
            .args(arguments(&Layout::default(), false, temp))
            .args(["/bin/sh", "-c", "! (: > \"$0\")"])
            .arg(&probe)
            .env_clear()
            .stdin(Stdio::null())
            .stderr(Stdio::null())
            .status()?;
        if !status.success() || probe.exists() {
            return Err(io::Error::other("sandbox-exec did not run, or did not refuse a write"));
        }
        Ok(Self { root: root.clone(), temp: temp.to_owned() })
    }
}

impl Confiner for Seatbelt {
    fn confine(&mut self, layout: &Layout, network: bool) -> io::Result<Cell> {
        let wrapper = [vec![SANDBOX_EXEC.into()], arguments(layout, network, &self.temp)].concat();
        Ok(Cell { wrapper, ..Cell::of(self.root.clone()) })
    }

    fn can_nest(&self) -> bool {
        true
    }

    fn limits(&self) -> Vec<&'static str> {
        vec![
            "this back end has not been tried on macOS",
            "commands can reach the host's servers on loopback",
            "pseudo-terminals cannot be opened, and Unix sockets work only in $TMPDIR",
            "a command cannot signal what another command started; the job tool can",
            "a process that leaves its process group and loses its parent is not ended",
        ]
    }
}

/// Paths are passed as parameters, so no name can be read as part of the profile. The last rule
/// that matches decides, and the layout lists deeper paths later.
fn arguments(layout: &Layout, network: bool, temp: &Path) -> Vec<OsString> {
    let mut profile = include_str!("seatbelt.sb").to_owned();
    if network {
        profile += include_str!("seatbelt-network.sb");
    }
    let mut arguments = Vec::new();
    let mut rule = |template: &str, path: &Path| {
        let name = format!("P{}", arguments.len());
        profile += &template.replace('@', &format!("(param \"{name}\")"));
        profile.push('\n');
        let mut definition = OsString::from(format!("-D{name}="));
        definition.push(path);
        arguments.push(definition);
    };
    rule("(allow network-bind network-inbound network-outbound (subpath @))", temp);
    for (path, level) in layout.rules() {
        let template = match level {
            Level::Write => "(allow file-read-data file-write* (subpath @))",
            Level::Read => "(allow file-read-data (subpath @)) (deny file-write* (subpath @))",
            Level::Hidden => "(deny file-read-data file-write* (subpath @))",
        };
        rule(template, path);
    }
    for anchor in layout.anchors() {
        rule("(deny file-write-unlink (literal @))", anchor);
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generate(network: bool) -> (Vec<OsString>, String) {
        let mut layout = Layout::default();
        layout.set("/work/\") (allow default", Level::Write);
        layout.set("/work/\") (allow default/.git/hooks", Level::Read);
        layout.set("/work/home/.ssh", Level::Hidden);
        let arguments = arguments(&layout, network, Path::new("/temp"));
        let profile = arguments[arguments.len() - 2].to_string_lossy().into_owned();
        (arguments, profile)
    }

    #[test]
    fn paths_are_parameters_and_deeper_rules_come_later() {
        let (arguments, profile) = generate(false);
        assert_eq!(arguments[1], "-DP1=/work/\") (allow default");
        assert_eq!(arguments[4], "-DP4=/work/\") (allow default/.git");
        assert!(profile.contains("(deny default)") && !profile.contains("(allow default"));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
        assert!(profile.ends_with(concat!(
            "(allow file-read-data file-write* (subpath (param \"P1\")))\n",
            "(allow file-read-data (subpath (param \"P2\"))) ",
            "(deny file-write* (subpath (param \"P2\")))\n",
            "(deny file-read-data file-write* (subpath (param \"P3\")))\n",
            "(deny file-write-unlink (literal (param \"P4\")))\n",
        )));
    }

    #[test]
    fn other_hosts_are_reached_only_with_network() {
        let everywhere = "(remote ip \"*:*\")";
        assert!(!generate(false).1.contains(everywhere));
        assert!(generate(true).1.contains(everywhere));
    }
}
