//! A scratch project and home under `/tmp`, and a sandbox around them.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use trench_shell::{Access, Backend, Policy, Process, Sandbox, Spawn};

const NOBODY: u32 = 65534;

/// Runs `test` on each back end that this machine has, and as root also as an ordinary user.
pub fn on_each_backend(test: impl AsyncFn(&Scene)) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut tried = 0;
    for backend in [Backend::Namespaces, Backend::Landlock] {
        match Scene::new(backend).sandbox().enforcement().failures.first() {
            // Straight to stderr, which the test runner does not hold back.
            Some(why) => _ = writeln!(std::io::stderr(), "not tested on {why}"),
            None => {
                println!("on {backend}");
                runtime.block_on(test(&Scene::new(backend)));
                tried += 1;
            }
        }
    }
    assert!(tried > 0, "no sandbox works on this machine");
    if rustix::process::geteuid().is_root() {
        // The build folder may be closed to other users.
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let copy = folder.path().join("tests");
        assert!(Command::new("cp").arg(this_program()).arg(&copy).status().unwrap().success());
        let name = std::thread::current().name().unwrap().to_owned();
        let mut again = Command::new(copy);
        let output = again
            .args(["--exact", &name])
            .uid(NOBODY)
            .gid(NOBODY)
            .current_dir("/")
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        std::io::stderr().write_all(&output.stderr).unwrap();
        assert!(text.contains("1 passed"), "as an ordinary user: {text}");
    }
}

pub fn this_program() -> PathBuf {
    std::env::current_exe().unwrap()
}

pub struct Scene {
    pub backend: Backend,
    sandbox: OnceLock<Sandbox>,
    base: TempDir,
}

impl Scene {
    fn new(backend: Backend) -> Self {
        let base = tempfile::tempdir_in("/tmp").unwrap();
        let scene = Self { backend, sandbox: OnceLock::new(), base };
        scene.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        scene.write("project/file", "text\n");
        scene.write("outside/file", "text\n");
        scene
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.base.path().join(path)
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_default()
    }

    pub fn policy(&self) -> Policy {
        let [project, home, config, state] =
            ["project", "home", "home/.config/trench", "home/state"].map(|p| self.path(p));
        let mut policy = Policy::new(&project, &home, &config, &state);
        policy.readable.push(state.join("output"));
        policy
    }

    /// Takes effect only before the first command.
    pub fn use_policy(&self, policy: Policy) -> &Sandbox {
        let env = [
            ("PATH", Path::new("/usr/bin:/bin")),
            ("HOME", &self.path("home")),
            ("OPENAI_API_KEY", Path::new("made-up")),
        ];
        let env = env.iter().map(|(name, value)| (name.into(), value.into())).collect();
        self.sandbox.get_or_init(|| Sandbox::new(policy, env, Some(self.backend)))
    }

    pub fn sandbox(&self) -> &Sandbox {
        self.use_policy(self.policy())
    }

    pub async fn start(&self, script: &str, access: Access) -> Process {
        self.sandbox().spawn(Spawn::script(script, self.path("project"), access)).await.unwrap()
    }

    /// The exit code, and the output followed by the sandbox's notes.
    pub async fn run_with(&self, script: &str, access: Access) -> (i32, String) {
        let mut process = self.start(script, access).await;
        let mut output = String::new();
        process.stdout.take().unwrap().read_to_string(&mut output).await.unwrap();
        let exit = process.wait().await;
        (exit.code, output + &exit.notes.concat())
    }

    pub async fn run(&self, script: &str) -> String {
        self.run_with(script, Access::default()).await.1
    }

    pub async fn succeeds(&self, script: &str) -> String {
        let (code, output) = self.run_with(script, Access::default()).await;
        assert_eq!(code, 0, "{script}: {output}");
        output
    }

    pub async fn fails(&self, script: &str) {
        let (code, output) = self.run_with(script, Access::default()).await;
        assert_ne!(code, 0, "{script}: {output}");
    }

    /// Runs `script` as the person would, outside of Trench.
    pub fn by_hand(&self, script: &str) -> String {
        let mut command = Command::new("/bin/sh");
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.path("home"));
        let output =
            command.args(["-c", script]).current_dir(self.path("project")).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

pub async fn until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30), "waited in vain");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
