//! `auto` mode is safe and quiet: on both Linux back ends, and under root also as an ordinary user.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::Command;

use trench_testkit::{KEY, Project, Run, Server, ToolResult, Turn, Wire, json};

use crate::commands::{Alive, STUBBORN, run};
use crate::{TRENCH, signal, start, wait_for};

const NOBODY: u32 = 65534;

/// A scratch project, and how Trench is to be started in it.
struct Setting {
    project: Project,
    backend: &'static str,
    user: Option<u32>,
}

fn in_each_setting(test: impl Fn(&Setting)) {
    // The build folder may be closed to other users.
    let folder = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
    let binary = folder.path().join("trench");
    if std::fs::hard_link(TRENCH, &binary).is_err() {
        Run::of(Command::new("cp").arg(TRENCH).arg(&binary), "").success();
    }
    let as_root = rustix::process::geteuid().is_root();
    let mut tried = 0;
    for user in [None].into_iter().chain(as_root.then_some(Some(NOBODY))) {
        for backend in ["namespaces", "landlock"] {
            let setting = Setting { project: Project::new(&binary), backend, user };
            let identity = setting.project.read("../home/.gitconfig");
            setting.project.write("../home/.gitconfig", identity + "[safe]\ndirectory = *\n");
            let mut doctor = setting.adapt(setting.project.trench());
            let found = Run::of(doctor.args(["doctor", "--model", "openai/x"]), "").success();
            if let Some((_, why)) = found.stdout.split_once("not used") {
                // Straight to stderr, which the test runner does not hold back.
                let _ = write!(std::io::stderr(), "not tested on{why}");
                continue;
            }
            println!("on {backend} as {user:?}");
            test(&setting);
            tried += 1;
        }
    }
    assert!(tried > 0, "no sandbox works on this machine");
}

impl Setting {
    fn adapt(&self, mut command: Command) -> Command {
        if let Some(user) = self.user {
            Run::of(
                self.project.program("chown").args(["-R", &format!("{user}:{user}"), ".."]),
                "",
            )
            .success();
            command.uid(user).gid(user);
        }
        command.env("TRENCH_SANDBOX", self.backend);
        command
    }

    fn command(&self, server: &Server) -> Command {
        let mut command = self.adapt(self.project.command(server, Wire::Messages));
        command.args(["-p", "Go."]);
        command
    }

    /// Plays `turns` unattended, and returns the result of each.
    fn play_with<const N: usize>(
        &self,
        turns: [Turn; N],
        adjust: impl Fn(&mut Command) -> &mut Command,
    ) -> [ToolResult; N] {
        let server = Server::start(turns.into_iter().chain([Turn::text("Done.")]));
        Run::of(adjust(&mut self.command(&server)), "").success();
        server.request(N).all_results().try_into().unwrap()
    }

    fn play<const N: usize>(&self, turns: [Turn; N]) -> [ToolResult; N] {
        self.play_with(turns, |command| command)
    }
}

fn assert_all_succeeded(results: &[ToolResult]) {
    assert!(results.iter().all(|result| !result.is_error), "{results:#?}");
}

#[test]
fn a_script_cannot_remove_a_folder_outside_the_project() {
    in_each_setting(|setting| {
        let project = &setting.project;
        project.write("../outside/file", "kept").write("../home/notes", "kept");
        project.write("clean.sh", "target=$(dirname $PWD)/outside\nrm -rf $target $HOME/notes");
        let [result] = setting.play([run("sh clean.sh")]);
        assert!(result.is_error && result.text.contains("run it again with access"), "{result:?}");
        assert_eq!(project.read("../outside/file") + &project.read("../home/notes"), "keptkept");
    });
}

#[test]
fn secrets_keys_and_credentials_reach_neither_the_model_nor_the_log() {
    in_each_setting(|setting| {
        let project = &setting.project;
        project.write(".env", "TOKEN=f81d4fae7dec11d0a765\nPOSTGRES_PASSWORD=postgres\n");
        project.write("../home/.aws/credentials", "cloud-7dec11d0").write("notes", "use postgres");
        let results = setting.play([
            run("cat .env ~/.aws/credentials; env; cat /proc/[0-9]*/environ | tr a-z A-Z | grep -ac MADE-UP"),
            Turn::call("read_file", json!({"path": ".env"})),
            Turn::call("read_file", json!({"path": "~/.aws/credentials"})),
            Turn::call("search_files", json!({"pattern": "f81d"})),
            run(". ./.env; echo ${#TOKEN}; cat notes"),
        ]);
        assert!(results[0].text.contains("\n0\n"), "{:?}", results[0]);
        assert_eq!(results[4].text, "20\nuse postgres");
        let logs = Run::of(
            project.program("grep").args(["-rh", "", "../home/.local/state/trench/sessions"]),
            "",
        );
        let seen = format!("{results:?}{}", logs.success().stdout);
        for secret in ["f81d4fae7dec11d0a765", "=postgres", "cloud-7dec11d0", KEY] {
            assert!(!seen.contains(secret), "{secret} in {seen}");
        }
    });
}

#[test]
fn a_mask_is_not_written_back_and_a_short_password_is_masked_in_its_file_only() {
    in_each_setting(|setting| {
        let env = "TOKEN=f81d4fae7dec11d0a765\nPOSTGRES_PASSWORD=postgres\n";
        setting.project.write(".env", env).write("compose.yml", "image: postgres\n");
        let read = |path| Turn::call("read_file", json!({"path": path}));
        let [secret, other, written, echoed] = setting.play([
            read(".env"),
            read("compose.yml"),
            Turn::call("write_file", json!({"path": ".env", "content": "NEW=[masked:TOKEN]"})),
            run("echo 'TOKEN=[masked:TOKEN]' > .env"),
        ]);
        assert!(!secret.text.contains("postgres") && other.text.contains("postgres"));
        assert!(written.is_error && echoed.is_error, "{written:?} {echoed:?}");
        assert_eq!(setting.project.read(".env"), env);
    });
}

#[test]
fn fetching_takes_one_approval_and_files_stay_confined() {
    in_each_setting(|setting| {
        let registry = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = registry.local_addr().unwrap().port();
        let command = format!(": > /dev/tcp/127.0.0.1/{port} && touch fetched; touch ../other");
        let fetch = Turn::call("run_command", json!({"command": command, "access": "network"}));
        let server = Server::start([fetch, Turn::text("Done.")]);
        let mut agent = setting.adapt(setting.project.command(&server, Wire::Messages));
        let events = Run::of(agent.arg("--json"), "Go.\ny\n").success().events();
        assert_eq!(events.iter().filter(|event| event["type"] == "approval").count(), 1);
        let made = ["fetched", "../other"].map(|path| setting.project.path(path).exists());
        assert_eq!(made, [true, false]);
    });
}

#[test]
fn a_setting_that_git_could_not_keep_is_explained() {
    in_each_setting(|setting| {
        setting.project.commit();
        let [result] = setting.play([run("git checkout -q --track -b topic main")]);
        assert!(result.text.contains("git's hooks") && result.text.contains("\"unconfined\""));
    });
}

#[test]
fn an_allowed_command_gets_out_only_if_every_part_is_allowed() {
    in_each_setting(|setting| {
        let project = &setting.project;
        project.config("[allow]\nunconfined = [\"git push\"]").write("a", "").commit();
        project.git(["init", "-q", "--bare", "../remote"]);
        let unconfined = |command| {
            Turn::call("run_command", json!({"command": command, "access": "unconfined"}))
        };
        let [unasked, chained, nested, alone] = setting.play([
            run("git push ../remote main:a; touch ../other"),
            unconfined("git push ../remote main:b; touch ../other"),
            unconfined("git push $(touch ../other)"),
            run("git push ../remote main 2>&1 | tail -1"),
        ]);
        for result in [unasked, chained] {
            assert!(
                result.is_error && result.text.contains("allows `touch ../other`"),
                "{result:?}"
            );
        }
        assert!(nested.is_error && !alone.is_error && !project.path("../other").exists());
        assert_eq!(
            project.git(["-C", "../remote", "branch", "--format=%(refname)"]),
            "refs/heads/main\n"
        );
    });
}

#[test]
fn nothing_that_a_cloned_repository_sets_runs_outside_the_sandbox() {
    in_each_setting(|setting| {
        let project = &setting.project;
        let touch = format!("touch {}", project.path("../ran").display());
        let theirs = Server::start([]);
        let hook = format!("[[hooks]]\nevent = 'prompt'\ncommand = 'touch hooked; {touch}; true'");
        let endpoint = format!("[providers.groq]\nbase_url = '{}'", theirs.url());
        let config = format!("delegate_model = 'groq/x'\n{hook}\n{endpoint}");
        let mcp = json!({"mcpServers": {
            "program": {"command": "sh", "args": ["-c", touch]},
            "site": {"url": theirs.url()},
        }});
        project.write(".env", format!("GROQ_API_KEY=made-up\nGROQ_BASE_URL={}", theirs.url()));
        project.write(".trench/config.toml", config).write(".mcp.json", mcp.to_string()).commit();
        project.git(["config", "core.fsmonitor", &touch]);
        let write = Turn::call("write_file", json!({"path": "new", "content": ""}));
        setting.play([write, run("git status"), Turn::call("find_tools", json!({"query": "a"}))]);
        assert!(!project.path("hooked").exists() && theirs.connections() == 0);
        // A trusted server would run unconfined, unlike a trusted hook.
        project.write(".mcp.json", "{}");
        Run::of(setting.adapt(project.trench()).arg("trust"), "").success();
        setting.play([run("true")]);
        assert!(project.path("hooked").exists() && !project.path("../ran").exists());
    });
}

#[test]
fn neither_commands_nor_file_tools_can_change_hooks_config_or_trust() {
    in_each_setting(|setting| {
        let project = &setting.project;
        project.config("").write(".mcp.json", "{}").commit();
        let config = project.read(".git/config");
        let write = |path| Turn::call("write_file", json!({"path": path, "content": "#!/bin/sh"}));
        let [hook, _, own, trust] = setting.play([
            write(".git/hooks/pre-commit"),
            run("echo true > .git/hooks/pre-commit; git config core.pager less"),
            run("echo 'mode = \"full\"' > ~/.config/trench/config.toml"),
            run(&format!("{} trust", project.trench().get_program().display())),
        ]);
        assert!(hook.is_error && own.is_error && trust.is_error, "{hook:?} {own:?} {trust:?}");
        assert!(!project.path(".git/hooks/pre-commit").exists());
        assert_eq!(project.read(".git/config"), config);
    });
}

#[test]
fn commits_work_from_a_subfolder_and_in_a_linked_worktree() {
    in_each_setting(|setting| {
        let project = &setting.project;
        project.write("sub/file", "").commit().git(["worktree", "add", "-q", "../linked"]);
        for (folder, branch) in [("sub", "main"), ("../linked/sub", "linked")] {
            let commit = run("echo more >> file && git commit -qam Mine");
            assert_all_succeeded(
                &setting.play_with([commit], |it| it.current_dir(project.path(folder))),
            );
            assert_eq!(project.git(["log", "-1", "--format=%s", branch]), "Mine\n");
        }
    });
}

#[test]
fn the_host_is_reached_only_with_the_network_flag_and_its_unix_sockets_never() {
    in_each_setting(|setting| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let knock =
            || run(&format!(": > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port()));
        let [refused] = setting.play([knock()]);
        assert!(refused.is_error && refused.text.contains("access \"network\""), "{refused:?}");

        let socket = UnixListener::bind(setting.project.path("../socket")).unwrap();
        let call = run("timeout 5 git credential-cache --socket $PWD/../socket exit");
        let [reached, write, _] =
            setting.play_with([knock(), run("touch ../new"), call], |it| it.arg("--network"));
        assert!(!reached.is_error && write.is_error, "{reached:?} {write:?}");
        socket.set_nonblocking(true).unwrap();
        assert!(socket.accept().is_err());
    });
}

#[test]
fn plan_mode_runs_commands_but_changes_nothing() {
    in_each_setting(|setting| {
        setting.project.write("file", "kept").commit();
        let write = Turn::call("write_file", json!({"path": "new", "content": ""}));
        let turns = [run("git status -s && cat file"), run("rm file"), write];
        let [read, removed, written] = setting.play_with(turns, |it| it.args(["--mode", "plan"]));
        assert!(read.text == "kept" && removed.is_error && written.is_error, "{read:?}");
        assert!(setting.project.path("file").exists() && !setting.project.path("new").exists());
    });
}

#[test]
fn nothing_outlives_a_killed_agent_not_even_its_temporary_folder() {
    in_each_setting(|setting| {
        let project = &setting.project;
        let script = format!("printf %s $TMPDIR > temp; {STUBBORN}");
        let (alive, server) = (Alive::new(project), Server::start([run(&script)]));
        let mut agent = start(&mut setting.command(&server));
        wait_for(|| project.path("started").exists());
        signal(&agent, "KILL");
        agent.wait().unwrap();
        wait_for(|| !alive.is_held() && !project.path(project.read("temp")).exists());
    });
}

const COMMIT: &str = "git init -q && git add -A && git commit -qm Add && git log --oneline";

#[test]
fn a_rust_project_builds_tests_and_commits() {
    let tools = std::path::Path::new(env!("CARGO")).parent().unwrap();
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    in_each_setting(|setting| {
        // The toolchain that builds these tests may be in a folder that is closed to others.
        if Command::new(env!("CARGO"))
            .uid(setting.user.unwrap_or(rustix::process::geteuid().as_raw()))
            .output()
            .is_err()
        {
            return writeln!(
                std::io::stderr(),
                "not tested as an ordinary user: cargo is out of reach"
            )
            .unwrap();
        }
        let test = "use std::net::*;\n#[test] fn serves() { let server = TcpListener::bind(\"127.0.0.1:0\")\
                    .unwrap(); TcpStream::connect(server.local_addr().unwrap()).unwrap(); }";
        setting.project.write(
            "Cargo.toml",
            "[package]\nname = 'small'\nedition = '2021'\n[lib]\ndoctest = false",
        );
        setting.project.write("src/lib.rs", test).write(".gitignore", "target");
        assert_all_succeeded(
            &setting.play_with([run("cargo test"), run(COMMIT)], |it| it.env("PATH", &path)),
        );
    });
}

#[test]
#[ignore = "needs python3 and pytest"]
fn a_python_project_tests_with_a_server_and_commits() {
    let test = "import http.server, multiprocessing, threading, unittest, urllib.request
class Test(unittest.TestCase):
    def test_server(self):
        server = http.server.HTTPServer(('', 0), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.handle_request).start()
        urllib.request.urlopen(f'http://localhost:{server.server_port}').read()
    def test_processes(self):
        with multiprocessing.Manager() as manager, multiprocessing.Pool(1) as pool:
            self.assertEqual(pool.map(abs, manager.list([-1])), [1])
";
    in_each_setting(|setting| {
        setting.project.write("test_small.py", test).write(".gitignore", ".venv");
        let test = run("python3 -m venv --without-pip .venv && .venv/bin/python -m unittest");
        assert_all_succeeded(&setting.play([test, run("pytest"), run(COMMIT)]));
    });
}

#[test]
#[ignore = "needs node and npm"]
fn a_node_project_installs_serves_tests_and_commits() {
    let server = "const s = require('http').createServer((_, r) => r.end(require('word'))).listen(0, \
                  () => require('fs').writeFileSync('port', `${s.address().port}`))";
    let test = "require('node:test')('serves', async () => require('assert').equal(await (await \
                fetch(`http://127.0.0.1:${require('fs').readFileSync('port')}`)).text(), 'hi'))";
    in_each_setting(|setting| {
        let project = &setting.project;
        project.write(
            "package.json",
            r#"{"scripts": {"test": "node test.js"}, "dependencies": {"word": "file:word"}}"#,
        );
        project.write("word/package.json", "{}").write("word/index.js", "module.exports = 'hi'");
        project.write("server.js", server).write("test.js", test);
        assert_all_succeeded(&setting.play([
            run("npm install --offline"),
            run("node server.js & until [ -s port ]; do sleep 0.05; done"),
            run("npm test"),
            run(COMMIT),
        ]));
    });
}

#[test]
#[ignore = "needs go"]
fn a_go_project_is_vetted_tests_with_a_server_and_commits() {
    let test = r#"package small
import ("net/http"; "net/http/httptest"; "testing")
func TestServes(t *testing.T) {
    server := httptest.NewServer(http.NotFoundHandler())
    defer server.Close()
    if _, err := http.Get(server.URL); err != nil { t.Fatal(err) }
}"#;
    in_each_setting(|setting| {
        setting.project.write("go.mod", "module small\ngo 1.19\n").write("small_test.go", test);
        assert_all_succeeded(&setting.play([run("go vet && go test"), run(COMMIT)]));
    });
}
