//! What can be at a path, and what a change to it is. The store holds these types as they are:
//! add variants at the end, and change nothing else without a new store version.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

/// Names some content. It is git's name for a blob, so that what git holds needs no second copy.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct Id(pub [u8; 20]);

impl Id {
    pub fn of(content: &[u8]) -> Id {
        Id(Id::hasher(content.len() as u64).chain_update(content).finalize().into())
    }

    /// The id that displays as `hex`.
    pub fn parse(hex: &str) -> Option<Id> {
        let byte = |at: usize| u8::from_str_radix(hex.get(2 * at..2 * at + 2)?, 16).ok();
        (0..20).map(byte).collect::<Option<Vec<_>>>()?.try_into().ok().map(Id)
    }

    /// A hasher that is ready for `size` bytes of content.
    pub fn hasher(size: u64) -> Sha1 {
        Sha1::new_with_prefix(format!("blob {size}\0"))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

/// What is at a path.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum State {
    Absent,
    File(FileState),
    /// A symbolic link; the content is its target.
    Link(Id),
    /// A folder, with its mode.
    Folder(u32),
    /// Something that is not kept.
    Gap(Gap),
}

impl State {
    /// Something that not even `stat` can tell about.
    pub const UNREADABLE: State =
        State::Gap(Gap { why: Why::Unreadable, folder: false, identity: 0 });

    pub fn content(&self) -> Option<Id> {
        match self {
            State::File(FileState { id, .. }) | State::Link(id) => Some(*id),
            _ => None,
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, State::Folder(_))
    }

    pub fn gap(&self) -> Option<Gap> {
        if let State::Gap(gap) = self { Some(*gap) } else { None }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct FileState {
    pub id: Id,
    pub mode: u32,
    pub size: u64,
    /// The inode, if the file has other names too; else zero.
    pub shared: u64,
}

impl PartialEq for FileState {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.mode) == (other.id, other.mode)
    }
}

/// A file or folder whose content is not kept.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Gap {
    pub why: Why,
    pub folder: bool,
    /// Stays the same through a rename, which can therefore be taken back. Zero if unknown.
    pub identity: u64,
}

impl PartialEq for Gap {
    fn eq(&self, other: &Self) -> bool {
        (self.folder, self.identity) == (other.folder, other.identity)
    }
}

/// The identities of the gaps that are among both the old and the new states of `moves`.
pub fn renamed_gaps(moves: impl Iterator<Item = (State, State)> + Clone) -> HashSet<u64> {
    let known = |state: State| Some(state.gap()?.identity).filter(|identity| *identity != 0);
    let old: HashSet<_> = moves.clone().filter_map(|(old, _)| known(old)).collect();
    moves.filter_map(|(_, new)| known(new)).filter(|identity| old.contains(identity)).collect()
}

/// Why something is not kept.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Why {
    Output,
    TooLarge,
    IgnoredAndLarge,
    TooMany,
    TooDeep,
    StoreFull,
    Unreadable,
    Special,
    NotProject,
}

impl fmt::Display for Why {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Why::Output => "build output or dependencies",
            Why::TooLarge => "too large",
            Why::IgnoredAndLarge => "ignored by git and large",
            Why::TooMany => "too many files",
            Why::TooDeep => "nested too deeply",
            Why::StoreFull => "no room in the undo store",
            Why::Unreadable => "unreadable",
            Why::Special => "not a regular file",
            Why::NotProject => "not project files",
        })
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Change {
    /// Absolute, and free of links when it was recorded.
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    pub before: State,
    pub after: State,
}

impl Change {
    /// Whether it is a build's output or dependencies appearing, which nobody expects to be kept.
    pub fn is_new_output(&self) -> bool {
        self.before == State::Absent && self.after.gap().is_some_and(|gap| gap.why == Why::Output)
    }
}

/// Whose a change is. The person's own are not recorded: they show as a break between the state
/// that one change left and the state that the next one found.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Author {
    Agent,
    /// Made while only a job ran, or after a kill: the agent's or the person's.
    Either,
}

/// Nanoseconds since 1970, the unit of every time in the store.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

/// Paths as their bytes; serde's own form refuses those that are not UTF-8.
pub mod raw_path {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(path: impl AsRef<OsStr>, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(path.as_ref().as_bytes())
    }

    pub fn deserialize<'a, D, P>(input: D) -> Result<P, D::Error>
    where
        D: Deserializer<'a>,
        P: From<&'a OsStr>,
    {
        <&[u8]>::deserialize(input).map(|bytes| OsStr::from_bytes(bytes).into())
    }
}
