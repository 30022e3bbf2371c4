//! Cells: keepers that are confined to one kind of [`Access`], built once and used until the
//! files that they protect have moved.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scratch::Scratch;
use super::seatbelt::Seatbelt;
use super::{Backend, Enforcement, SandboxError};
use crate::git::SharedGuard;
use crate::policy::layout::{Layout, Level};
use crate::process::keeper::Keeper;
use crate::stamp::{Kind, Stamp};
use crate::{Access, Policy};

/// Each is an idle process, and a session seldom uses more kinds of access by turns.
const MAX_CELLS: usize = 3;

const PREFERRED: &[Backend] = if cfg!(target_os = "linux") {
    &[Backend::Namespaces, Backend::Landlock]
} else {
    &[Backend::Seatbelt]
};

/// A back end that has proved itself.
pub trait Confiner: Send + std::fmt::Debug {
    /// A cell that enforces `layout`, and has the host's network or only a loopback.
    fn confine(&mut self, layout: &Layout, network: bool) -> io::Result<Cell>;

    /// Whether a part of a writable folder can be protected.
    fn can_nest(&self) -> bool;

    /// See [`Enforcement::limits`].
    fn limits(&self) -> Vec<&'static str>;
}

/// Where a command is started.
#[derive(Debug)]
pub struct Cell {
    pub keeper: Arc<Keeper>,
    /// A program, with arguments, that is put before the command's.
    pub wrapper: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    /// Folders whose list of entries went into the confinement.
    pub listed: Vec<PathBuf>,
}

impl Cell {
    pub fn of(keeper: Arc<Keeper>) -> Self {
        Self { keeper, wrapper: Vec::new(), env: Vec::new(), listed: Vec::new() }
    }
}

#[derive(Debug)]
pub struct Cells {
    guard: Arc<SharedGuard>,
    wanted: Option<Backend>,
    root: Option<Arc<Keeper>>,
    chosen: Option<(Box<dyn Confiner>, Scratch)>,
    enforcement: Option<Enforcement>,
    built: Vec<Built>,
}

#[derive(Debug)]
struct Built {
    access: Access,
    pins: Vec<PathBuf>,
    stamps: Vec<Stamp>,
    cell: Arc<Cell>,
}

impl Cells {
    pub fn new(guard: Arc<SharedGuard>, wanted: Option<Backend>) -> Self {
        Self { guard, wanted, root: None, chosen: None, enforcement: None, built: Vec::new() }
    }

    pub fn get(&mut self, access: &Access) -> Result<Arc<Cell>, SandboxError> {
        let root = self.root()?;
        if access.unconfined {
            return Ok(Arc::new(Cell::of(root)));
        }
        let failures = self.enforcement().failures;
        let Some((confiner, scratch)) = &mut self.chosen else {
            return Err(SandboxError::Unavailable(failures.join("; ")));
        };
        let policy = &self.guard.policy;
        let access = Access { network: access.network || policy.network, ..access.clone() };
        let can_nest = confiner.can_nest();
        let pins = Some(self.guard.pins(can_nest)).filter(|_| can_nest).unwrap_or_default();
        if let Some(index) = self.built.iter().position(|built| built.access == access) {
            let built = self.built.remove(index);
            if built.pins == pins
                && built.cell.keeper.is_alive()
                && built.stamps.iter().all(Stamp::holds)
            {
                let cell = built.cell.clone();
                self.built.push(built);
                return Ok(cell);
            }
        }

        // A granted folder keeps the protections below it; a protected path must itself be named.
        let grant = |layout: &mut Layout| {
            access.paths.iter().for_each(|path| layout.set(path, Level::Write));
        };
        let mut layout = scratch.layout(policy, can_nest);
        grant(&mut layout);
        let mut layout = policy.layout(layout, access.read_only);
        pins.iter().for_each(|pin| layout.protect(pin));
        grant(&mut layout);
        make_own_folders(policy, &layout, &scratch.own);
        let mut stamps = stamps(policy, &layout, &pins);
        let mut cell = confiner.confine(&layout, access.network)?;
        stamps.extend(cell.listed.iter().map(|folder| Stamp::new(folder, Kind::Exact)));
        cell.env.push(("TMPDIR".into(), scratch.own.clone().into()));
        let cell = Arc::new(cell);
        if self.built.len() == MAX_CELLS {
            self.built.remove(0);
        }
        self.built.push(Built { access, pins, stamps, cell: cell.clone() });
        Ok(cell)
    }

    pub fn enforcement(&mut self) -> Enforcement {
        if let Some(enforcement) = &self.enforcement {
            return enforcement.clone();
        }
        let mut enforcement =
            Enforcement { backend: Backend::None, failures: Vec::new(), limits: Vec::new() };
        if let Err(error) = self.choose(&mut enforcement) {
            enforcement.failures.push(error.to_string());
        }
        self.enforcement.insert(enforcement).clone()
    }

    fn choose(&mut self, enforcement: &mut Enforcement) -> io::Result<()> {
        if self.wanted == Some(Backend::None) {
            return Err(io::Error::other("it is switched off"));
        }
        let root = self.root()?;
        let scratch = Scratch::make(&self.guard.policy)?;
        root.remove_at_end(&scratch.own)?;
        for &backend in self.wanted.as_ref().map_or(PREFERRED, std::slice::from_ref) {
            match prove(backend, &root, &scratch.own) {
                Ok(confiner) => {
                    (enforcement.backend, enforcement.limits) = (backend, confiner.limits());
                    self.chosen = Some((confiner, scratch));
                    break;
                }
                Err(error) => enforcement.failures.push(format!("{backend}: {error}")),
            }
        }
        Ok(())
    }

    fn root(&mut self) -> io::Result<Arc<Keeper>> {
        if self.root.as_ref().is_some_and(|root| !root.is_alive()) {
            *self = Self::new(self.guard.clone(), self.wanted);
        }
        match &self.root {
            Some(root) => Ok(root.clone()),
            None => Ok(self.root.insert(Keeper::start(&self.guard.policy.env)?).clone()),
        }
    }
}

/// Starts `backend`, and has it refuse a write to the writable folder `temp`.
fn prove(backend: Backend, root: &Arc<Keeper>, temp: &Path) -> io::Result<Box<dyn Confiner>> {
    Ok(match backend {
        #[cfg(target_os = "linux")]
        Backend::Namespaces | Backend::Landlock => {
            Box::new(super::linux::Linux::prove(backend, root, temp)?)
        }
        Backend::Seatbelt => Box::new(Seatbelt::prove(root, temp)?),
        _ => return Err(io::Error::other("not on this system")),
    })
}

/// Only what exists can be protected. If one cannot be made, no command can make it either.
fn make_own_folders(policy: &Policy, layout: &Layout, temp: &Path) {
    let exposed = [&policy.config_dir, &policy.state_dir];
    let exposed = exposed.into_iter().filter(|folder| layout.inherited(folder) == Level::Write);
    for folder in exposed.map(PathBuf::as_path).chain([temp]) {
        let _ = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    }
}

/// Protection clings to a file, so it lapses when the person's `git config` or `npm login` renames
/// a new one into place. One stamp on a folder covers all credential stores in it, present or not.
fn stamps(policy: &Policy, layout: &Layout, pins: &[PathBuf]) -> Vec<Stamp> {
    let mut wanted: BTreeSet<_> = pins.iter().map(|pin| (pin.as_path(), Kind::Exact)).collect();
    for (path, level) in layout.rules() {
        if level == Level::Hidden {
            let folder = path.ancestors().skip(1).find(|above| above.exists());
            wanted.extend(folder.map(|folder| (folder, Kind::Exact)));
        } else if level == Level::Write || policy.readable.iter().any(|folder| folder == path) {
            wanted.insert((path, Kind::Identity));
        }
    }
    wanted.into_iter().map(|(path, kind)| Stamp::new(path, kind)).collect()
}
