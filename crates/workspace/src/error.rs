//! Why a file could not be read or changed.

use std::io;

use rustix::io::Errno;

/// What went wrong with a file. Each message reads well after the file's name and a colon.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// Nothing is at the path.
    #[error("no such file or folder")]
    Missing,
    /// The path names a folder.
    #[error("is a folder; use list_files")]
    Folder,
    /// The path names a device, a FIFO or a socket.
    #[error("is a {0}, not a regular file")]
    Special(&'static str),
    /// The file, of this many bytes, is no text.
    #[error("is a binary file ({}), not text", size(*.0))]
    Binary(u64),
    /// The file is larger than this limit.
    #[error("is over the limit of {}; use a command", size(*.0))]
    TooLarge(u64),
    /// The file or a folder above it changed between two steps of one operation.
    #[error("was changed by something else just now, so nothing was done; look again")]
    Raced,
    /// The file's encoding has no bytes for a character.
    #[error("its encoding, {encoding}, cannot hold {character:?}; use an escape or other text")]
    Unencodable {
        /// The encoding's name.
        encoding: &'static str,
        /// The first such character.
        character: char,
    },
    /// The change would alter bytes that are not valid in the file's encoding.
    #[error("has bytes that are not valid {0} (shown as \u{FFFD}) in the way; edit around them")]
    StrayBytes(&'static str),
    /// An image could not be decoded or encoded.
    #[error("is not a usable image: {0}")]
    Image(#[from] image::ImageError),
    /// The operating system refused.
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => FileError::Missing,
            _ => FileError::Io(error),
        }
    }
}

impl From<Errno> for FileError {
    fn from(errno: Errno) -> Self {
        match errno {
            // A real path has no links, and a file is created only where none was seen.
            Errno::LOOP | Errno::EXIST => FileError::Raced,
            _ => io::Error::from(errno).into(),
        }
    }
}

/// A number of bytes as people say it, such as `1.5 MB`.
pub fn size(bytes: u64) -> String {
    let units = [(1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "KB")];
    match units.into_iter().find(|(unit, _)| bytes >= *unit) {
        Some((unit, name)) => {
            format!("{} {name}", (bytes as f64 / unit as f64 * 10.).round() / 10.)
        }
        None => format!("{bytes} B"),
    }
}
