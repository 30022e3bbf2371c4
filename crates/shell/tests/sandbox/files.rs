//! What commands and file tools can read and write.

use std::os::unix::fs::MetadataExt;

use trench_shell::{Access, Backend, Policy, Sandbox, SandboxError, Spawn};

use crate::scene::on_each_backend;

#[test]
fn the_project_temporary_space_and_caches_can_be_written() {
    on_each_backend(async |scene| {
        scene.write("home/.cargo/registry/file", "");
        scene
            .succeeds("mkdir -p a/b && mv file a/b && ln a/b/file c && chmod +x c && touch c")
            .await;
        scene.succeeds("echo kept > $TMPDIR/note && echo > ~/.cargo/registry/new").await;
        scene.succeeds("f=$(mktemp -p /dev/shm) && rm $f && echo > /dev/null > /dev/stderr").await;
        assert_eq!(
            scene.succeeds("cat $TMPDIR/note ../outside/file <(echo)").await,
            "kept\ntext\n\n"
        );
        if scene.backend == Backend::Namespaces {
            scene.succeeds("f=$(mktemp -p /tmp) && rm $f").await;
        }
    });
}

#[test]
fn nothing_else_can_be_changed() {
    on_each_backend(async |scene| {
        scene.write("home/.cargo/bin/cargo", "text\n");
        let stamp =
            || scene.path("outside/file").metadata().map(|m| (m.ctime(), m.ctime_nsec())).unwrap();
        let before = stamp();
        for script in [
            "d=../outside; rm -rf $d",
            "echo > ../outside/file",
            "ln -s ../outside/file link && echo > link",
            "ln ../outside/file hard",
            "mv ../outside moved",
            "chmod 777 ../outside/file",
            "touch ../outside/file",
            "echo > ~/.cargo/bin/cargo",
            "echo > ~/.cargo/config.toml",
            "echo > ~/.bashrc",
            "mkdir -p ~/.config/trench",
        ] {
            scene.fails(script).await;
        }
        assert_eq!((stamp(), scene.read("home/.cargo/bin/cargo")), (before, "text\n".into()));
    });
}

#[test]
fn credentials_and_state_cannot_be_read_even_if_they_appear_later() {
    on_each_backend(async |scene| {
        for path in [".ssh/id", ".netrc", "state/log", ".config/trench/config.toml"] {
            scene.write(&format!("home/{path}"), "secret");
        }
        scene.write("home/state/output/1", "saved");
        let read = "cat ~/.ssh/id ~/.netrc ~/.aws/key ~/state/log ~/.config/trench/*";
        assert!(!scene.run(read).await.contains("secret"));
        scene.by_hand("cd; mkdir .aws; echo secret | tee .aws/key new > plain; mv new .netrc");
        assert!(!scene.run(read).await.contains("secret"));
        assert_eq!(scene.succeeds("cat ~/state/output/1 ~/plain").await, "savedsecret\n");
    });
}

#[test]
fn the_protections_hold_when_the_home_folder_is_writable() {
    on_each_backend(async |scene| {
        for path in [".ssh/id", ".bashrc", ".config/git/config", "notes/a"] {
            scene.write(&format!("home/{path}"), "#secret");
        }
        let mut policy = scene.policy();
        policy.add_dirs.push(scene.path("home"));
        scene.use_policy(policy);
        scene.succeeds("echo > ~/notes/a").await;
        for script in [
            "cat ~/.ssh/id",
            "echo > ~/.bashrc",
            "mv ~/.config ~/notes",
            "echo > ~/.config/trench/config.toml",
        ] {
            scene.fails(script).await;
        }
    });
}

#[test]
fn access_can_take_the_project_away_or_add_a_path() {
    on_each_backend(async |scene| {
        let plan = Access { read_only: true, ..Access::default() };
        let script = "echo > file || touch new || chmod +x file || cp file $TMPDIR/copy";
        assert_eq!(scene.run_with(script, plan).await.0, 0);
        assert_eq!(scene.succeeds("cat $TMPDIR/copy").await, "text\n");

        scene.write("home/.ssh/id", "key");
        scene.write("home/.ssh/other", "");
        let paths = vec![scene.path("outside"), scene.path("home/.ssh/id")];
        let script = "cp ~/.ssh/id ../outside/new && ! cat ~/.ssh/other";
        let (code, output) = scene.run_with(script, Access { paths, ..Access::default() }).await;
        assert_eq!((code, scene.read("outside/new")), (0, "key".into()), "{output}");
        scene.fails("rm ../outside/new").await;
    });
}

#[test]
fn a_granted_folder_keeps_the_protections_below_it() {
    on_each_backend(async |scene| {
        for path in [".bashrc", ".ssh/id", "notes/a"] {
            scene.write(&format!("home/{path}"), "kept");
        }
        let grant = |path| Access { paths: vec![scene.path(path)], ..Access::default() };
        let script = "echo new | tee ~/.bashrc ~/.ssh/id ~/notes/a";
        scene.run_with(script, grant("home")).await;
        let files = ["home/.bashrc", "home/.ssh/id", "home/notes/a"].map(|path| scene.read(path));
        assert_eq!(files, ["kept", "kept", "new\n"]);
        scene.run_with(script, grant("home/.bashrc")).await;
        assert_eq!(scene.read("home/.bashrc"), "new\n");
    });
}

#[test]
fn what_a_job_was_granted_does_not_show_through_proc() {
    on_each_backend(async |scene| {
        scene.write("home/.ssh/id", "secret");
        let access = Access { paths: vec![scene.path("home/.ssh")], ..Access::default() };
        let _job = scene.start("exec sleep 600", access).await;
        let shows = scene.run("cat /proc/[0-9]*/root$HOME/.ssh/id").await.contains("secret");
        let limits = scene.sandbox().enforcement().limits;
        assert!(!shows || limits.iter().any(|limit| limit.contains("through /proc")));
    });
}

#[test]
fn a_moved_credential_store_is_hidden_from_commands_and_file_tools_alike() {
    let policy = Policy::new("/none".as_ref(), "/none/home".as_ref(), "".as_ref(), "".as_ref());
    let sandbox = Sandbox::new(policy, vec![("GNUPGHOME".into(), "/none/keys".into())], None);
    assert!(!sandbox.policy().may_read("/none/keys/ring".as_ref()));
    assert!(sandbox.policy().may_read("/none/other".as_ref()));
}

#[tokio::test]
async fn without_a_backend_a_confined_command_is_not_started() {
    let sandbox = Sandbox::new(Policy::default(), Vec::new(), Some(Backend::None));
    let started = sandbox.spawn(Spawn::script("true", "/", Access::default())).await;
    assert!(matches!(started, Err(SandboxError::Unavailable(_))));
}

#[test]
fn file_tools_reach_the_project_but_not_what_steers_git() {
    on_each_backend(async |scene| {
        scene.by_hand("git init -q; git config core.hooksPath hooks; ln -s ../outside link");
        let policy = scene.policy();
        for (path, read, write) in [
            ("project/new/file", true, true),
            ("project/.github/x", true, true),
            ("project/.git/config", true, false),
            ("project/sub/.GIT", true, false),
            ("project/hooks/pre-commit", true, false),
            ("project/link/file", false, false),
            ("project/none/../../outside/file", false, false),
            ("home/state/output/1", true, false),
            ("home/state/log", false, false),
        ] {
            let found = (policy.may_read(&scene.path(path)), policy.may_write(&scene.path(path)));
            assert_eq!(found, (read, write), "{path}");
        }
        // Only an answer that rests on files of some age is kept.
        for change in ["git config core.hooksPath new", "ln -s ../../new/file .git/hooks/x"] {
            scene.by_hand("git config core.hooksPath .git/hooks; sleep 0.05");
            assert!(policy.may_write(&scene.path("project/new/file")));
            scene.by_hand(change);
            assert!(!policy.may_write(&scene.path("project/new/file")), "{change}");
        }
    });
}
