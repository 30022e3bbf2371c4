//! Undo as its callers use it: shell scripts play the agent and the person in a scratch project.

mod files;
mod format;
mod git;
mod random;
mod store;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::BString;
use tempfile::TempDir;

use super::{History, Options, Recorder, Settings};
use crate::Project;

const FORCE: Options = Options { force: true, jobs: false, session: None };
const JOBS: Options = Options { force: false, jobs: true, session: None };

/// Each path's type and mode, and its content or target.
type Snapshot = BTreeMap<PathBuf, (u32, BString)>;

struct Scratch {
    base: PathBuf,
    /// Where the agent and the person work.
    cwd: PathBuf,
    settings: Settings,
    recorder: Option<Recorder>,
    _folder: TempDir,
}

impl Scratch {
    /// A project that `setup` has made.
    fn new(setup: &str) -> Scratch {
        let folder = TempDir::new().unwrap();
        let base = folder.path().canonicalize().unwrap();
        let (cwd, settings) = (base.join("project"), Settings::default());
        for folder in [&cwd, &base.join("home")] {
            fs::create_dir(folder).unwrap();
        }
        let config = "[user]\nname=T\nemail=t@example.com\n[init]\ndefaultBranch=main\n\
            [gc]\nauto=0\n[maintenance]\nauto=false\n";
        fs::write(base.join("home/.gitconfig"), config).unwrap();
        let scratch = Scratch { base, cwd, settings, recorder: None, _folder: folder };
        scratch.person(setup);
        scratch
    }

    /// A repository in which what `setup` makes is committed.
    fn repository(setup: &str) -> Scratch {
        Scratch::new(&format!("git init -q; {setup}; git add -A; git commit -qm first"))
    }

    fn project(&self) -> Project {
        Project::discover(&self.cwd, Some(&self.base.join("home"))).unwrap()
    }

    fn state_dir(&self) -> PathBuf {
        self.base.join("home/.local/state/trench")
    }

    fn new_recorder(&self) -> Recorder {
        Recorder::new(self.project(), self.state_dir(), self.settings.clone())
    }

    fn recorder(&mut self) -> &mut Recorder {
        let new = self.new_recorder();
        self.recorder.get_or_insert(new)
    }

    fn history(&self) -> History {
        History::new(self.project(), self.state_dir(), self.settings.clone())
    }

    /// Runs a script outside any checkpoint, and returns what it printed.
    #[track_caller]
    fn person(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        shell.env("HOME", self.base.join("home")).env("GIT_CONFIG_NOSYSTEM", "1");
        let output = shell.current_dir(&self.cwd).args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn begin(&mut self, text: &str) {
        self.recorder().begin_prompt("session", text, text);
    }

    #[track_caller]
    fn command(&mut self, script: &str) {
        self.recorder().before_command();
        self.person(script);
        self.recorder().after_command(false);
    }

    /// Ends the prompt, and returns its notices.
    #[track_caller]
    fn end(&mut self) -> String {
        let is_recorded = self.recorder().end_prompt().is_some();
        let notices = self.recorder().take_notices().join("\n");
        assert!(is_recorded, "{notices}");
        notices
    }

    /// A prompt of one command. Returns its notices.
    #[track_caller]
    fn agent(&mut self, script: &str) -> String {
        self.begin(script);
        self.command(script);
        self.end()
    }

    #[track_caller]
    fn undo_with(&self, options: &Options) -> String {
        let report = self.history().undo(options).unwrap();
        assert!(!report.has_failed(), "{report}");
        report.to_string()
    }

    #[track_caller]
    fn undo(&self) -> String {
        self.undo_with(&Options::default())
    }

    #[track_caller]
    fn redo(&self) -> String {
        let report = self.history().redo(&Options::default()).unwrap();
        assert!(!report.has_failed(), "{report}");
        report.to_string()
    }

    /// Checks that undo and redo of `script` are exact, both in files and in what `probe` prints.
    #[track_caller]
    fn round_trip(&mut self, script: &str, probe: &str) -> String {
        let before = (self.snapshot(), self.person(probe));
        self.agent(script);
        let after = (self.snapshot(), self.person(probe));
        assert_ne!(before, after, "{script} changed nothing");
        let report = self.undo();
        assert!(!report.contains("skipped"), "{report}");
        assert_eq!((self.snapshot(), self.person(probe)), before, "{report}");
        let redone = self.redo();
        assert_eq!((self.snapshot(), self.person(probe)), after, "{redone}");
        let again = self.undo();
        assert_eq!((self.snapshot(), self.person(probe)), before, "{again}");
        report
    }

    /// Everything in the working folder but git's folders.
    fn snapshot(&self) -> Snapshot {
        fn add(root: &Path, folder: &Path, snapshot: &mut Snapshot) {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let found = path.symlink_metadata().unwrap();
                let content = match found.file_type() {
                    _ if path.ends_with(".git") => continue,
                    kind if kind.is_symlink() => {
                        path.read_link().unwrap().into_os_string().into_vec()
                    }
                    kind if kind.is_file() => fs::read(&path).unwrap(),
                    _ => Vec::new(),
                };
                snapshot.insert(
                    path.strip_prefix(root).unwrap().into(),
                    (found.mode(), content.into()),
                );
                if found.is_dir() {
                    add(root, &path, snapshot);
                }
            }
        }
        let mut snapshot = Snapshot::new();
        add(&self.cwd, &self.cwd, &mut snapshot);
        snapshot
    }

    /// The bytes of the files that only the store has.
    fn store_bytes(&self) -> u64 {
        let script = "find \"$HOME/.local/state/trench\" -type f -links 1 -exec cat {} + | wc -c";
        self.person(script).trim().parse().unwrap()
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
