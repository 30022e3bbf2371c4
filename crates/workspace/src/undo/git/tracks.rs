//! Whether git tracks a file, read from the index: running git would obey the project's config.

use std::io::{self, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::index::Reader;
use crate::{Project, open_file};

impl Project {
    /// Whether the project's index names `path`, in any case of letters.
    pub fn tracks(&self, path: &Path) -> io::Result<bool> {
        let index = self.git.as_ref().map(|git| git.dir.join("index")).filter(|it| it.exists());
        let (Some(index), Ok(name)) = (index, path.strip_prefix(&self.root)) else {
            return Ok(false);
        };
        let mut reader =
            Reader::new(BufReader::new(open_file(&index).map_err(io::Error::other)?.0))?;
        while let Some(entry) = reader.next()? {
            if entry.path.eq_ignore_ascii_case(name.as_os_str().as_bytes()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
