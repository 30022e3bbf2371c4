//! The crate's handling of files, through its public interface.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod edits;
mod outlines;
mod paths;
mod properties;
mod reading;
mod saving;
mod syntax;
mod trees;

use std::fs;
use std::path::{Path, PathBuf};

/// A folder of one test's own.
struct Scratch {
    root: PathBuf,
    _guard: tempfile::TempDir,
}

impl Scratch {
    fn new() -> Scratch {
        let guard = tempfile::tempdir().unwrap();
        Scratch { root: guard.path().canonicalize().unwrap(), _guard: guard }
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(name)
    }

    fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    fn link(&self, name: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    /// Runs a script in the folder, where git has no configuration but a name.
    fn sh(&self, script: &str) {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.root).env_clear();
        shell.env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "test");
            shell.env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

fn utf16le(text: &str) -> Vec<u8> {
    "\u{FEFF}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}
