//! Files in a project that do nothing until the person has trusted their exact content.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::keys;

pub const CONFIG: &str = ".trench/config.toml";
pub const MCP: &str = ".mcp.json";

/// What the person is told before they trust.
pub const RISK: &str =
    "Config can start programs, loosen the sandbox and choose where your code is sent.";

/// A larger file is none of config or keys.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Each trusted file has a record here, named by the hash of its path. The number is the format's.
const RECORDS: &str = "trusted-1";

/// A file as it was read once, so that what is used is what was checked.
pub struct ProjectFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    record: PathBuf,
}

impl ProjectFile {
    pub fn read(host: &Host, path: PathBuf) -> Option<Self> {
        let bytes = read_small(&path)?;
        let name = blake3::hash(path.as_os_str().as_bytes()).to_hex();
        Some(Self { record: host.state_dir.join(RECORDS).join(name.as_str()), path, bytes })
    }

    /// What the person is shown of it: everything but the values in a `.env`.
    pub fn shown(&self) -> String {
        match self.path.ends_with(".env") {
            true => keys::parse(&self.bytes).into_keys().map(|name| name + "=…\n").collect(),
            false => encoding_rs::UTF_8.decode(&self.bytes).0.into_owned(),
        }
    }

    pub fn is_trusted(&self) -> bool {
        fs::read_to_string(&self.record).is_ok_and(|record| record == self.digest())
    }

    pub fn trust(&self) -> io::Result<()> {
        let folder = self.record.parent().unwrap_or(&self.record);
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut record = tempfile::NamedTempFile::new_in(folder)?;
        record.write_all(self.digest().as_bytes())?;
        record.persist(&self.record)?.sync_all()
    }

    pub fn revoke(&self) -> io::Result<()> {
        if self.record.exists() { fs::remove_file(&self.record) } else { Ok(()) }
    }

    fn digest(&self) -> String {
        blake3::hash(&self.bytes).to_string()
    }
}

/// The project's file `name`, if it is there and trusted.
pub fn trusted(host: &Host, name: &str) -> Option<ProjectFile> {
    ProjectFile::read(host, host.project.root.join(name)).filter(ProjectFile::is_trusted)
}

/// The `.env` files that may supply keys, nearest first.
pub fn env_files(host: &Host) -> Vec<ProjectFile> {
    let mut folders = vec![&host.project.cwd, &host.project.root];
    folders.dedup();
    folders.into_iter().filter_map(|folder| ProjectFile::read(host, folder.join(".env"))).collect()
}

/// Whether a `.env` came with the repository. If that cannot be told, it is taken to have.
pub fn is_from_others(host: &Host, file: &ProjectFile) -> bool {
    host.project.tracks(&file.path).unwrap_or(true)
}

/// Every file of the project that takes trust, whether it has it or not. `is_used` says whether
/// a `.env` holds anything that Trench would take.
pub fn files(host: &Host, is_used: impl Fn(&ProjectFile) -> bool) -> Vec<ProjectFile> {
    let named = [CONFIG, MCP].map(|name| ProjectFile::read(host, host.project.root.join(name)));
    let keys =
        env_files(host).into_iter().filter(|file| is_used(file) && is_from_others(host, file));
    named.into_iter().flatten().chain(keys).collect()
}

/// A small regular file. `.env` is also a name for a virtual environment, and a pipe would block.
pub fn read_small(path: &Path) -> Option<Vec<u8>> {
    let is_ordinary = fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES);
    is_ordinary.then(|| fs::read(path).ok()).flatten()
}
