//! The values of refs, whether git keeps them in a file each or together in `packed-refs`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::common_dir;
use crate::open::open_folder;
use crate::read_bytes;
use crate::save::put_file;
use crate::undo::state::{FileState, State};
use crate::undo::store::Store;

/// Where a work tree stands.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Head {
    /// As `refs/heads/main`; `None` when detached.
    branch: Option<Vec<u8>>,
    /// `None` on a branch that has no commit yet.
    commit: Option<String>,
}

impl Head {
    pub fn read(git_dir: &Path) -> Option<Head> {
        let commit = |text: &[u8]| Some(text.trim().to_str().ok()?.to_owned());
        let head = read_bytes(&git_dir.join("HEAD")).ok()?;
        let Some(branch) = head.strip_prefix(b"ref:").map(ByteSlice::trim) else {
            return Some(Head { branch: None, commit: commit(&head) });
        };
        let mut head = Head { branch: Some(branch.to_owned()), commit: None };
        if let Some(path) = head.branch_path(git_dir) {
            let packed = || Packed::read(common_dir(git_dir)).0.remove(&path);
            head.commit = read_bytes(&path).ok().or_else(packed).and_then(|text| commit(&text));
        }
        Some(head)
    }

    /// Where the branch's loose file is, or would be.
    pub fn branch_path(&self, git_dir: &Path) -> Option<PathBuf> {
        ref_path(common_dir(git_dir), self.branch.as_ref()?)
    }
}

impl fmt::Display for Head {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let branch = self.branch.as_deref().map(|it| it.strip_prefix(b"refs/heads/").unwrap_or(it));
        match (branch.map(ByteSlice::as_bstr), &self.commit) {
            (Some(branch), Some(commit)) => write!(out, "{branch} ({commit:.7})"),
            (Some(branch), None) => write!(out, "{branch} (no commits)"),
            (None, commit) => write!(out, "{:.7}", commit.as_deref().unwrap_or_default()),
        }
    }
}

/// The packed refs: for each, the path and the content that it would have as a loose file.
#[derive(Default)]
pub struct Packed(pub BTreeMap<PathBuf, Vec<u8>>);

impl Packed {
    pub fn read(git_dir: &Path) -> Packed {
        Packed::parse(git_dir, &read_bytes(&git_dir.join("packed-refs")).unwrap_or_default())
    }

    pub fn parse(git_dir: &Path, text: &[u8]) -> Packed {
        let loose = |line| parse_line(git_dir, line).map(|(path, id)| (path, [id, b"\n"].concat()));
        Packed(text.lines().filter_map(loose).collect())
    }

    /// The value of the ref at `path`, given what is there on the disk.
    pub fn value(&self, store: &Store, path: &Path, loose: State) -> io::Result<State> {
        let (id, size) = match (loose, self.0.get(path)) {
            (State::File(file), _) => (file.id, file.size),
            (State::Absent, Some(content)) => (store.keep_bytes(content)?, content.len() as u64),
            _ => return Ok(loose),
        };
        Ok(State::File(FileState { id, size, mode: 0o644, shared: 0 }))
    }
}

/// Takes the refs that `is_removed` out of `packed-refs`, and any line that would stop git.
pub fn remove_packed(git_dir: &Path, is_removed: impl Fn(&Path) -> bool) -> io::Result<()> {
    let Ok(text) = read_bytes(&git_dir.join("packed-refs")) else { return Ok(()) };
    let (mut kept, mut removing) = (Vec::new(), false);
    for line in text.lines_with_terminator() {
        // A line with `^` gives the commit of the tag on the line before.
        if !line.starts_with(b"^") && !line.starts_with(b"# pack-refs with:") {
            removing = parse_line(git_dir, line.trim()).is_none_or(|(path, _)| is_removed(&path));
        }
        if !removing {
            kept.extend(line);
        }
    }
    if kept == text {
        return Ok(());
    }
    let folder = open_folder(git_dir, false)?;
    put_file(&folder, "packed-refs".as_ref(), 0o644, None, |file| file.write_all(&kept))
}

fn parse_line<'a>(git_dir: &Path, line: &'a [u8]) -> Option<(PathBuf, &'a [u8])> {
    let (id, name) = line.split_once_str(" ")?;
    id.iter().all(u8::is_ascii_hexdigit).then_some((ref_path(git_dir, name)?, id))
}

/// A command may have written the name, so it must not lead out of `refs`.
fn ref_path(git_dir: &Path, name: &[u8]) -> Option<PathBuf> {
    let path = Path::new(OsStr::from_bytes(name));
    let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    (is_plain && name.starts_with(b"refs/")).then(|| git_dir.join(path))
}
