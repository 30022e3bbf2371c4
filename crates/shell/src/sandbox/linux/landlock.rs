//! Confinement by Landlock, for systems that forbid namespaces.
//!
//! Landlock can only grant, and a grant covers everything below its path. To leave a hole in a
//! folder, each of its other entries is granted instead.

use std::fs;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
    path_beneath_rules,
};
use rustix::fs::{Mode, OFlags, open};

use super::{DEVICES, Rules};
use crate::policy::layout::{Layout, Level};

/// The grants that give `layout`. Adds to `listed` the folders that were granted entry by entry.
pub fn plan(layout: &Layout, listed: &mut Vec<PathBuf>) -> Rules {
    let mut layout = layout.clone();
    layout.set("/dev", Level::Hidden);
    DEVICES.into_iter().for_each(|device| layout.set(device, Level::Write));
    let rules: Vec<_> = layout.rules().filter(|(path, _)| path.exists()).collect();
    let mut grants = Vec::new();
    for wanted in [Level::Read, Level::Write] {
        let holes: Vec<_> =
            rules.iter().filter(|(_, level)| *level < wanted).map(|rule| rule.0).collect();
        let starts = rules
            .iter()
            .filter(|(path, level)| *level >= wanted && layout.inherited(path) < wanted);
        let mut pending: Vec<_> = starts.map(|(path, _)| path.to_path_buf()).collect();
        pending.extend((wanted == Level::Read).then(|| "/".into()));
        while let Some(path) = pending.pop() {
            if !holes.iter().any(|hole| hole.starts_with(&path)) {
                grants.push((path.into(), wanted));
            } else if !holes.contains(&path.as_path()) {
                pending.extend(
                    fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()),
                );
                listed.push(path);
            }
        }
    }
    grants
}

/// Listing folders is left free, or no folder with a hole in it could be listed.
pub fn restrict(grants: &Rules) -> Result<(), RulesetError> {
    let everything = AccessFs::from_write(ABI::V3) | AccessFs::ReadFile;
    let mut ruleset = Ruleset::default().handle_access(everything)?.create()?;
    for (path, level) in grants {
        // A link is granted as itself, which gives nothing: its target may be a hole.
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(opened) = open(Path::new(path), flags, Mode::empty()) else { continue };
        let rights = match level {
            Level::Write => everything & !(AccessFs::MakeBlock | AccessFs::MakeChar),
            _ => AccessFs::ReadFile.into(),
        };
        ruleset = ruleset.add_rule(PathBeneath::new(opened, rights))?;
    }
    ruleset.restrict_self().map(drop)
}

/// Keeps commands from signalling anything but each other, where the kernel can.
pub fn scope_signals() -> Result<(), RulesetError> {
    // Every layer forbids moves between folders unless it grants them.
    let ruleset = Ruleset::default().scope(Scope::Signal | Scope::AbstractUnixSocket)?;
    let ruleset = ruleset.handle_access(AccessFs::Refer)?.create()?;
    ruleset.add_rules(path_beneath_rules(["/"], AccessFs::Refer))?.restrict_self().map(drop)
}

/// Keeps a cell from looking into other cells' processes, whose view of the files may be wider.
/// Any domain does that, and this one costs nothing else: the broker makes the connections.
pub fn set_apart() -> Result<(), RulesetError> {
    Ruleset::default().scope(Scope::AbstractUnixSocket)?.create()?.restrict_self().map(drop)
}

/// Whether the kernel knows scopes, as it does since Linux 6.12.
pub fn has_scopes() -> bool {
    abi() >= 6
}

/// The version of Landlock that the kernel speaks; below 1 if none.
#[expect(unsafe_code, reason = "the landlock crate keeps this to itself")]
pub fn abi() -> libc::c_long {
    const ASK_FOR_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_FOR_VERSION) }
}
