//! Makes the moves of a plan.
//!
//! Every write is relative to a folder that was opened without following links, and a file is
//! replaced rather than written to. So whatever links a command has left, nothing outside changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::plan::{Move, Plan};
use super::report::Reason;
use crate::open::{CAUTIOUS, open_folder};
use crate::save::{inherit_owner, put_file};
use crate::undo::capture::{Entry, is_gone, names_in};
use crate::undo::git::{Part, refs};
use crate::undo::state::{FileState, State};

/// What the owner needs in order to work in a folder.
const OPEN: u32 = 0o700;

type Failures = BTreeMap<PathBuf, Reason>;

impl Plan<'_> {
    /// Returns the moves that failed, or fell short.
    pub(super) fn apply(&self) -> Failures {
        let mut failures = Failures::new();
        let moves = || self.each();
        attempt(moves(), &mut failures, |path, (from, _)| match from {
            State::Folder(mode) if mode & OPEN != OPEN => set_folder_mode(path, mode | OPEN),
            _ => Ok(()),
        });
        self.remove_packed_refs(&mut failures);

        let cleared = self.rename_gaps(&mut failures);
        self.clear_and_make_folders(
            moves().filter(|(path, _)| !cleared.contains(path)),
            &mut failures,
        );

        // HEAD comes last, so that git takes a folder for a repository only once it is whole.
        let is_head = |(path, _): &(&Path, Move)| path.ends_with("HEAD");
        let in_order = moves().filter(|it| !is_head(it)).chain(moves().filter(is_head));
        let mut inexact = Vec::new();
        attempt(in_order, &mut failures, |path, (_, to)| match to {
            State::File(file) => self.write(path, file).map(|size| {
                inexact.extend((size != file.size).then(|| (path.to_owned(), Reason::Inexact)));
            }),
            State::Link(target) => {
                let (folder, name) = parent(path)?;
                fs::symlinkat(self.store.read(target)?, &folder, name)?;
                inherit_owner(&folder, name)
            }
            _ => Ok(()),
        });
        attempt(moves().rev(), &mut failures, |path, (_, to)| match to {
            State::Folder(mode) => set_folder_mode(path, mode),
            _ => Ok(()),
        });
        failures.extend(inexact);
        failures
    }

    fn each(&self) -> impl DoubleEndedIterator<Item = (&Path, Move)> + Clone {
        self.moves.iter().map(|(path, &states)| (path.as_path(), states))
    }

    /// Moves things that are not kept back to where they were. Returns the paths that it cleared.
    fn rename_gaps(&self, failures: &mut Failures) -> BTreeSet<&Path> {
        let gaps = self.each().filter_map(|(path, (from, _))| Some((from.gap()?.identity, path)));
        let sources: HashMap<_, _> = gaps.collect();
        let mut cleared = BTreeSet::new();
        for (path, (_, to)) in self.each() {
            let Some(&source) = to.gap().and_then(|gap| sources.get(&gap.identity)) else {
                continue;
            };
            let way = path.ancestors().skip(1).filter_map(|it| self.moves.get_key_value(it));
            let below = self.moves.range(path.to_owned()..).take_while(|it| it.0.starts_with(path));
            let mut way: Vec<_> =
                way.chain(below).map(|(it, &states)| (it.as_path(), states)).collect();
            way.retain(|&(it, (from, _))| from.gap().is_none() && cleared.insert(it));
            way.sort_by_key(|(it, _)| *it);
            self.clear_and_make_folders(way.into_iter(), failures);
            cleared.insert(path);
            if let Err(error) = rename(source, path) {
                let failed = |path: &Path| (path.to_owned(), Reason::Failed(error.to_string()));
                failures.extend([source, path].map(failed));
            }
        }
        cleared
    }

    /// Removes what is in the way of `moves`, deepest first; then makes their folders.
    fn clear_and_make_folders<'p>(
        &self,
        moves: impl DoubleEndedIterator<Item = (&'p Path, Move)> + Clone,
        failures: &mut Failures,
    ) {
        attempt(moves.clone().rev(), failures, |path, states| match states {
            (State::Absent, _) | (State::Folder(_), State::Folder(_)) => Ok(()),
            (State::Folder(_), _) => self.remove_folder(path),
            (_, State::File(_)) => Ok(()),
            _ => remove(path, AtFlags::empty()),
        });
        attempt(moves, failures, |path, (_, to)| {
            let State::Folder(mode) = to else { return Ok(()) };
            let (folder, name) = parent(path)?;
            match fs::mkdirat(&folder, name, Mode::from_raw_mode((mode | OPEN) as _)) {
                Err(Errno::EXIST) => Ok(()),
                made => made.map_err(Into::into).and_then(|()| inherit_owner(&folder, name)),
            }
        });
    }

    fn remove_packed_refs(&self, failures: &mut Failures) {
        let is_removed =
            |path: &Path| self.moves.get(path).is_some_and(|it| it.1.content().is_none());
        let refs = self.moves.keys().filter_map(|it| self.layout.part(it));
        let git_dirs: BTreeSet<_> = refs.filter(|it| it.1 == Part::Ref).map(|it| it.0).collect();
        for git_dir in git_dirs {
            if let Err(error) = refs::remove_packed(git_dir, is_removed) {
                failures.insert(git_dir.join("packed-refs"), Reason::Failed(error.to_string()));
            }
        }
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        if self.layout.git_folder(path).is_some() {
            for path in names_in(path).into_iter().map(|name| path.join(name)) {
                if self.layout.part(&path).is_some_and(|(_, part)| part.goes_with_its_folder()) {
                    remove(&path, AtFlags::empty()).or_else(|_| self.remove_folder(&path))?;
                }
            }
        }
        remove(path, AtFlags::REMOVEDIR)
    }

    /// Returns the size of what it wrote.
    fn write(&self, path: &Path, file: FileState) -> io::Result<u64> {
        let (folder, name) = parent(path)?;
        // The file had these other names before the agent wrote to it, and they changed with it.
        if file.shared != 0
            && let Ok(same) = fs::openat(&folder, name, OFlags::WRONLY | CAUTIOUS, Mode::empty())
            && let mut same = File::from(same)
            && same.metadata().is_ok_and(|it| it.ino() == file.shared && it.nlink() > 1)
        {
            let size = self.store.copy(file.id, &mut io::sink())?;
            self.store.copy(file.id, &mut same)?;
            same.set_len(size)?;
            return Ok(fs::fchmod(&same, Mode::from_raw_mode(file.mode as _)).map(|()| size)?);
        }
        let mut size = 0;
        let fill = |draft: &mut File| self.store.copy(file.id, draft).map(|written| size = written);
        put_file(&folder, name, file.mode, Some(&self.store.folder), fill).map(|()| size)
    }
}

/// Runs `action` for each move that has not failed yet.
fn attempt<'a>(
    moves: impl Iterator<Item = (&'a Path, Move)>,
    failures: &mut Failures,
    mut action: impl FnMut(&Path, Move) -> io::Result<()>,
) {
    for (path, states) in moves {
        if !failures.contains_key(path)
            && let Err(error) = action(path, states)
        {
            failures.insert(path.to_owned(), Reason::Failed(error.to_string()));
        }
    }
}

fn parent(path: &Path) -> Result<(OwnedFd, &OsStr), Errno> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
    Ok((open_folder(folder, false)?, name))
}

/// Removes a file, a link or an empty folder, if that is still there.
fn remove(path: &Path, flags: AtFlags) -> io::Result<()> {
    match parent(path).and_then(|(folder, name)| fs::unlinkat(folder, name, flags)) {
        Err(errno) if is_gone(errno) => Ok(()),
        removed => Ok(removed?),
    }
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let ((from, old), (to, new)) = (parent(from)?, parent(to)?);
    if Entry::at(to.as_fd(), new)?.is_some() {
        return Err(Errno::EXIST.into());
    }
    Ok(fs::renameat(from, old, to, new)?)
}

fn set_folder_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mode = Mode::from_raw_mode(mode as _);
    // Linux can neither change a mode without following a link, nor open a closed folder to do so.
    #[cfg(target_os = "linux")]
    return match crate::undo::capture::open_to_list(path) {
        Err(Errno::ACCESS) => {
            let folder = open_folder(path, false)?;
            Ok(fs::chmod(
                format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&folder)),
                mode,
            )?)
        }
        folder => Ok(fs::fchmod(folder?, mode)?),
    };
    #[cfg(not(target_os = "linux"))]
    Ok(parent(path)
        .and_then(|(folder, name)| fs::chmodat(folder, name, mode, AtFlags::SYMLINK_NOFOLLOW))?)
}
