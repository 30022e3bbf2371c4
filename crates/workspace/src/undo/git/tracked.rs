//! What git already knows about the project's files, which spares the first checkpoint from
//! reading and copying them.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::objects::MAX_BLOB;
use super::{Layout, index};
use crate::undo::capture::with_entry;
use crate::undo::state::Id;
use crate::{open_file, read_bytes, real_path};

/// A project this small is copied: that is as quick, and then depends on nothing of git's.
const SMALL_FILES: usize = 500;
const SMALL_BYTES: u64 = 4 << 20;
/// A sample of files is compared with their blobs, which shows a checkout that was made under
/// settings that are no longer to be seen.
const SAMPLE_EVERY: usize = 200;

/// The index, in 40 bytes a file. Paths and names are hashed.
#[derive(Default)]
pub struct Tracked {
    hasher: RandomState,
    root_length: usize,
    /// The files in each folder, sorted by `name`. A scan goes folder by folder, and finds them
    /// here in a fraction of the time that one long list would take.
    folders: HashMap<u64, Vec<TrackedFile>>,
    /// Whether the blobs are in the vault.
    held: bool,
    /// Whether git's configuration may make any file's bytes differ from its blob's.
    converts: bool,
}

pub struct TrackedFile {
    name: u64,
    /// Zero if it proves nothing.
    stamp: u64,
    id: Id,
}

impl Tracked {
    /// Reads the index. Without `objects_held`, it only tells which paths are tracked.
    pub fn read(layout: &Layout, home: Option<&Path>, objects_held: bool) -> Tracked {
        let root_length = layout.root.as_os_str().len() + 1;
        let mut tracked = Tracked { root_length, ..Tracked::default() };
        let is_large = tracked.add_entries(layout).unwrap_or(false);
        tracked.folders.values_mut().for_each(|files| files.sort_unstable_by_key(|file| file.name));
        let borrows = layout.common_dir.join("objects/info/alternates").exists();
        tracked.held = objects_held && is_large && !borrows;
        tracked.converts |= tracked.held && may_convert(layout, home);
        tracked
    }

    /// Returns whether the files are too many or too large to be worth copying.
    fn add_entries(&mut self, layout: &Layout) -> io::Result<bool> {
        let path = &layout.git_dir.join("index");
        let written = with_entry(path, |index| index.modified)?.unwrap_or(0);
        let (file, _) = open_file(path).map_err(io::Error::other)?;
        let mut reader = index::Reader::new(BufReader::with_capacity(1 << 16, file))?;
        let (mut count, mut bytes, mut last_folder) = (0, 0, Vec::new());
        let mut files = self.folders.entry(self.hasher.hash_one(&last_folder[..])).or_default();
        while let Some(entry) = reader.next()? {
            let (folder, name) = match memchr::memrchr(b'/', &entry.path) {
                Some(slash) => (&entry.path[..slash], &entry.path[slash + 1..]),
                None => (&[][..], &entry.path[..]),
            };
            if folder != last_folder {
                for end in memchr::memchr_iter(b'/', folder) {
                    self.folders.entry(self.hasher.hash_one(&folder[..end])).or_default();
                }
                files = self.folders.entry(self.hasher.hash_one(folder)).or_default();
                folder.clone_into(&mut last_folder);
            }
            if entry.is_plain_file() && entry.size() <= MAX_BLOB {
                let (name, stamp) = (self.hasher.hash_one(name), entry.stamp(written));
                files.push(TrackedFile { name, stamp: stamp.unwrap_or(0), id: entry.id() });
                (count, bytes) = (count + 1, bytes + entry.size());
                if count % SAMPLE_EVERY == SAMPLE_EVERY / 2 && entry.size() < SMALL_BYTES {
                    let path = layout.root.join(OsStr::from_bytes(&entry.path));
                    let is_clean = with_entry(&path, |file| Some(file.stamp()) == stamp);
                    self.converts |= is_clean == Ok(Some(true))
                        && read_bytes(&path).is_ok_and(|content| Id::of(&content) != entry.id());
                }
            }
        }
        Ok(count > SMALL_FILES || bytes > SMALL_BYTES)
    }

    /// The files directly in the folder at `path`, if git tracks anything in or below it.
    pub fn folder(&self, path: &Path) -> Option<&[TrackedFile]> {
        let inside = path.as_os_str().as_bytes().get(self.root_length..).unwrap_or_default();
        self.folders.get(&self.hasher.hash_one(inside)).map(Vec::as_slice)
    }

    pub fn file<'a>(&self, folder: &'a [TrackedFile], name: &OsStr) -> Option<&'a TrackedFile> {
        let name = self.hasher.hash_one(name.as_bytes());
        folder.get(folder.binary_search_by_key(&name, |file| file.name).ok()?)
    }

    /// The blob that the vault holds for `file`, and whether a file with `stamp` is that blob, as
    /// long as no attribute converts it.
    pub fn blob(&self, file: &TrackedFile, stamp: u64) -> Option<(Id, bool)> {
        self.held.then_some((file.id, file.stamp == stamp && !self.converts))
    }

    /// The pattern of a line of attributes that may make files differ from their blobs.
    pub fn converting_pattern(line: &str) -> Option<&str> {
        let mut words = line.split_whitespace();
        let pattern = words.next().filter(|word| !word.starts_with('#'))?;
        let converts = |word: &str| {
            let name = word.split('=').next().unwrap_or(word);
            ["text", "eol", "crlf", "filter", "ident", "working-tree-encoding"].contains(&name)
        };
        // A macro or a quoted pattern could apply to anything.
        let is_plain = !pattern.starts_with("[attr]") && !pattern.starts_with('"');
        words.any(converts).then_some(if is_plain { pattern } else { "*" })
    }
}

/// Whether anything outside the project's `.gitattributes` files may convert content. In doubt it
/// does, which only costs reading each file once.
fn may_convert(layout: &Layout, home: Option<&Path>) -> bool {
    let system = ["/etc", "/usr/local/etc", "/opt/homebrew/etc"].map(Path::new);
    let in_home = |name| home.map(|home| home.join(name));
    let attributes = system.iter().map(|folder| folder.join("gitattributes"));
    let mut attributes = attributes
        .chain(in_home(".config/git/attributes"))
        .chain([layout.common_dir.join("info/attributes")]);
    let mut configs: Vec<_> = system.iter().map(|folder| folder.join("gitconfig")).collect();
    configs.extend([".gitconfig", ".config/git/config"].into_iter().filter_map(in_home));
    configs.extend([layout.common_dir.join("config"), layout.git_dir.join("config.worktree")]);

    let read = |path: &Path| {
        let bytes = real_path(path).ok().and_then(|path| read_bytes(&path).ok());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    };
    // Includes can form a loop.
    for _ in 0..64 {
        let Some(config) = configs.pop() else {
            let converts = |line: &str| Tracked::converting_pattern(line).is_some();
            return attributes.any(|path| read(&path).lines().any(converts));
        };
        for line in read(&config).lines() {
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            let (key, value) = (key.trim().to_lowercase(), value.trim().trim_matches('"'));
            if key.ends_with("attributesfile") || (key.ends_with("autocrlf") && value != "false") {
                return true;
            } else if key == "path" {
                let beside = || config.with_file_name(value);
                let included: Option<PathBuf> =
                    value.strip_prefix("~/").and_then(|it| Some(home?.join(it)));
                configs.push(included.unwrap_or_else(beside));
            }
        }
    }
    true
}
