//! A scratch project and home, and the binary started in them with nothing of the real environment.

use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Server, Wire};

/// The made-up API key that the binary is given.
pub const KEY: &str = "made-up-key-0123456789abcdef";

/// Nothing can listen on port 0, so a test that forgets its server reaches nobody.
const NOWHERE: &str = "http://127.0.0.1:0";

const PROVIDERS: &str =
    "ANTHROPIC OPENAI OPENROUTER GEMINI DEEPSEEK GROQ MISTRAL OLLAMA LLAMACPP LMSTUDIO";

/// A folder that holds `project/` and `home/`, and is removed on drop.
pub struct Project {
    binary: PathBuf,
    base: PathBuf,
    _scratch: TempDir,
}

impl Project {
    /// An empty project in temporary space. Pass `env!("CARGO_BIN_EXE_trench")`.
    pub fn new(binary: impl Into<PathBuf>) -> Project {
        Project::in_scratch(binary.into(), TempDir::new().unwrap())
    }

    /// An empty project at a path that stays the same for this process, so that a model's server
    /// can reuse what it has read. Only one can exist at a time.
    pub fn at_steady_path(binary: impl Into<PathBuf>) -> Project {
        let name = format!("trench-{}", std::process::id());
        let scratch = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir().unwrap();
        Project::in_scratch(binary.into(), scratch)
    }

    /// An empty git repository under `parent`, such as `env!("CARGO_TARGET_TMPDIR")`.
    ///
    /// For tests of confinement, which lets commands write anywhere in temporary space. It is a
    /// repository so that no work tree around `parent` is taken for the project.
    pub fn under(binary: impl Into<PathBuf>, parent: impl AsRef<Path>) -> Project {
        fs::create_dir_all(&parent).unwrap();
        let project = Project::in_scratch(binary.into(), TempDir::new_in(parent).unwrap());
        project.git(["init", "-q", "-b", "main"]);
        project
    }

    fn in_scratch(binary: PathBuf, scratch: TempDir) -> Project {
        let project =
            Project { binary, base: scratch.path().canonicalize().unwrap(), _scratch: scratch };
        fs::create_dir(project.root()).unwrap();
        project.write("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        project
    }

    /// The project's folder.
    pub fn root(&self) -> PathBuf {
        self.base.join("project")
    }

    /// The home folder.
    pub fn home(&self) -> PathBuf {
        self.base.join("home")
    }

    /// A path from the project's folder. `../home/x` and `../outside/x` are scratch too.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root().join(path)
    }

    /// Writes a file, and makes its folders.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Project {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Reads a file.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Writes the user's config.
    pub fn config(&self, toml: &str) -> &Project {
        self.write(self.home().join(".config/trench/config.toml"), toml)
    }

    /// Runs git in the project, and returns what it printed.
    #[track_caller]
    pub fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> String {
        Run::of(self.program("git").args(args), "").success().stdout
    }

    /// Makes the project a repository, if it is none, and commits all of it.
    pub fn commit(&self) -> &Project {
        self.git(["init", "-q", "-b", "main"]);
        self.git(["add", "-A"]);
        self.git(["commit", "-q", "--allow-empty", "-m", "Commit"]);
        self
    }

    /// Any program, in the project, with only `PATH` from the real environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.root()).env("HOME", self.home());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("LANG", "C.UTF-8");
        command.envs(PROVIDERS.split(' ').map(|name| (format!("{name}_BASE_URL"), NOWHERE)));
        command
    }

    /// The binary, with no model and no key.
    pub fn trench(&self) -> Command {
        self.program(&self.binary)
    }

    /// The binary, set to talk to `server` over `wire`.
    pub fn command(&self, server: &Server, wire: Wire) -> Command {
        let prefix = match wire {
            Wire::Messages => "ANTHROPIC",
            Wire::Responses => "OPENAI",
            Wire::Chat | Wire::Text => "TRENCH",
        };
        let mut command = self.trench();
        command.env("TRENCH_MODEL", wire.model()).env(format!("{prefix}_API_KEY"), KEY);
        command.env(format!("{prefix}_BASE_URL"), server.base_url(wire));
        if wire == Wire::Text {
            command.args(["--tool-calls", "text"]);
        }
        command
    }

    /// Runs [`Project::command`] to its end, with no input.
    #[track_caller]
    pub fn run<'a>(
        &self,
        server: &Server,
        wire: Wire,
        args: impl IntoIterator<Item = &'a str>,
    ) -> Run {
        Run::of(self.command(server, wire).args(args), "")
    }
}

/// What a finished program left.
#[derive(Debug)]
pub struct Run {
    /// The exit code, or `None` after a signal.
    pub code: Option<i32>,
    /// Its output.
    pub stdout: String,
    /// Its progress and errors.
    pub stderr: String,
}

impl Run {
    /// Runs `command` on `input`. Kills it and panics if it takes two minutes.
    #[track_caller]
    pub fn of(command: &mut Command, input: &str) -> Run {
        Run::within(Duration::from_secs(120), command, input)
    }

    /// [`Run::of`] with another time limit.
    #[track_caller]
    pub fn within(limit: Duration, command: &mut Command, input: &str) -> Run {
        // Files cannot fill up or be held open by a survivor, as pipes can.
        let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
        command.stdin(if input.is_empty() { fs::File::open("/dev/null").unwrap() } else { stdin });
        command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let (mut child, start) = (command.spawn().unwrap(), Instant::now());
        while child.try_wait().unwrap().is_none() && start.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(2));
        }
        let in_time = child.try_wait().unwrap().is_some();
        let code = child.kill().and_then(|()| child.wait()).unwrap().code();
        let [stdout, stderr] = [stdout, stderr].map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        assert!(in_time, "still running after {limit:?}\n{stdout}\n{stderr}");
        Run { code, stdout, stderr }
    }

    /// Panics unless the exit code is `code`.
    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        assert_eq!(self.code, Some(code), "\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Panics unless the exit code is 0.
    #[track_caller]
    pub fn success(self) -> Run {
        self.exits(0)
    }

    /// The output of `--json`, an event a line.
    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
