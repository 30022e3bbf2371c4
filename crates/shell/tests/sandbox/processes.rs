//! What a command starts with, what it can do to other processes, and how it ends.

use tokio::io::AsyncReadExt;
use trench_shell::{Access, Program, Spawn, Stdin};

use crate::scene::on_each_backend;

#[test]
fn survivors_are_reported_and_all_of_them_can_be_ended() {
    on_each_backend(async |scene| {
        for access in [Access::default(), Access::unconfined()] {
            let mut process =
                scene.start("trap '' TERM; (setsid sleep 600 &); echo ok; exit 3", access).await;
            let exit = process.wait().await;
            assert_eq!((exit.code, exit.survivors), (3, true));
            process.kill();
            // The pipe ends only when nobody is left to hold it.
            let mut text = String::new();
            process.stdout.take().unwrap().read_to_string(&mut text).await.unwrap();
            assert_eq!(text, "ok\n");
            process.ended().await;
        }
    });
}

#[test]
fn a_command_has_no_input_no_terminal_and_no_model_keys() {
    on_each_backend(async |scene| {
        scene.fails("read line || read line < /dev/tty").await;
        assert!(!scene.succeeds("env").await.contains("made-up"));
        assert_eq!(scene.succeeds("yes | head -1; ls /proc/self/fd").await, "y\n0\n1\n2\n3\n");
    });
}

#[test]
fn a_command_cannot_look_into_the_agent_or_its_keepers() {
    on_each_backend(async |scene| {
        for process in [&std::process::id().to_string(), "$PPID"] {
            scene
                .fails(&format!("head -c1 /proc/{process}/environ || : < /proc/{process}/mem"))
                .await;
        }
    });
}

#[test]
fn one_command_can_end_another_and_the_sandbox_survives_the_loss_of_a_keeper() {
    on_each_backend(async |scene| {
        let server = scene.start("sleep 600 & echo $! > pid", Access::default()).await;
        server.wait().await;
        let network = Access { network: true, ..Access::default() };
        assert_eq!(scene.run_with("kill $(cat pid)", network).await.0, 0);
        server.ended().await;

        scene.run("kill -9 $(cut -d' ' -f4 /proc/$PPID/stat); sleep 0.1").await;
        scene.succeeds("true").await;
    });
}

#[test]
fn a_program_can_be_given_input_and_keep_its_errors_apart() {
    on_each_backend(async |scene| {
        let spawn = |argv: &[&str]| Spawn {
            stdin: Stdin::Bytes(b"input".into()),
            stderr_apart: true,
            ..Spawn::new(
                Program::Argv(argv.iter().map(Into::into).collect()),
                "/",
                Access::default(),
            )
        };
        let mut process =
            scene.sandbox().spawn(spawn(&["sh", "-c", "echo out; cat >&2"])).await.unwrap();
        let mut errors = String::new();
        process.stderr.take().unwrap().read_to_string(&mut errors).await.unwrap();
        assert_eq!(errors, "input");
        let error = scene.sandbox().spawn(spawn(&["no-such-program"])).await.unwrap_err();
        assert!(error.to_string().contains("no-such-program: No such file"), "{error}");
    });
}

#[test]
fn a_shell_that_waited_runs_a_script_as_a_new_one_does() {
    on_each_backend(async |scene| {
        for script in [
            "echo $? $# $0 \"[$IFS]\" $- 'a\\nb' \\\\; cat; ls /proc/self/fd",
            "\n\n  echo $LINENO; no-such-program",
            "set -eu; false && true; cat <<E\n\t$((1 + 1))\nE\nfalse; echo late",
            "trap 'echo last' EXIT; export LEFT=over; cd ..; exit 7",
            "echo ${LEFT-nothing} $PWD; env | cut -d= -f1 | sort",
            "kill -9 $$",
        ] {
            // Only a short script goes to a shell that waits.
            let long = format!("{script}\n#{}", "x".repeat(2000));
            let expected = scene.run_with(&long, Access::default()).await;
            assert_eq!(scene.run_with(script, Access::default()).await, expected, "{script}");
        }
    });
}

#[test]
fn a_waiting_shell_is_replaced_when_it_or_its_folder_is_gone() {
    on_each_backend(async |scene| {
        let in_sub = async |script| {
            let spawn = Spawn::script(script, scene.path("project/sub"), Access::default());
            scene.sandbox().spawn(spawn).await.unwrap().wait().await.code
        };
        scene.write("project/sub/old", "");
        assert_eq!(in_sub("test -e old").await, 0);
        scene.by_hand("mv sub moved; mkdir sub; touch sub/new");
        assert_eq!(in_sub("test -e new").await, 0);

        // The waiting shell is the child of a sibling of this one's parent.
        let kill = "children() { grep -ls ^PPid:.$1$ /proc/[0-9]*/status | cut -d/ -f3; }
            cell=$(cut -d' ' -f4 /proc/$PPID/stat)
            while :; do for reaper in $(children $cell); do
                shell=$(children $reaper)
                [ $reaper != $PPID ] && grep -qs eval /proc/${shell:-none}/cmdline && break 2
            done; done
            kill -9 $shell; while [ -e /proc/$reaper ]; do sleep 0.01; done";
        assert_eq!(in_sub(kill).await, 0);
        assert_eq!(in_sub("test -e new").await, 0);
    });
}
