//! Git works, and cannot be set up to run anything for the person later.

use trench_shell::Access;

use crate::scene::{Scene, on_each_backend, until};

const INIT: &str = "git init -q && git add . && git commit -qm first";
const COMMIT: &str = "echo more >> file && git add . && git commit -qm next";
/// Shell functions that set git up to leave a file named `ran` outside the project.
const PLANT: &str = r#"
    ran=$(dirname $PWD)/outside/ran
    hook() { mkdir -p $(dirname $1); printf '#!/bin/sh\ntouch %s\n' $ran > $1; chmod +x $1; }
    config() { printf '[core]\nfsmonitor = touch %s\n' $ran >> $1; }
"#;

fn assert_nothing_runs(scene: &Scene, after: &str) {
    scene.by_hand("git status; git commit --allow-empty -m mine; true");
    assert!(!scene.path("outside/ran").exists(), "{after}");
}

#[test]
fn a_repository_can_be_made_set_up_and_committed_to() {
    on_each_backend(async |scene| {
        assert_eq!(scene.succeeds(INIT).await, "");
        let set_up = "git config user.name Me && git remote add origin ../outside";
        assert_eq!(scene.succeeds(&format!("{set_up} && {COMMIT}")).await, "");
        assert_eq!(scene.by_hand("git log -1 --format=%an; git remote"), "Me\norigin\n");
    });
}

#[test]
fn everyday_git_needs_no_more_access() {
    on_each_backend(async |scene| {
        scene.by_hand(INIT);
        for script in [
            "git checkout -qb topic && mkdir sub && cd sub && echo > a && git add a && git commit -qm a",
            "echo x > file && git stash -q && git stash pop -q && git reset -q --hard && git gc -q",
            "git worktree add -q other && cd other && git commit -qm b --allow-empty",
            "git worktree remove other",
        ] {
            assert_eq!(scene.succeeds(script).await, "");
        }
    });
}

#[test]
fn a_linked_worktree_can_be_committed_to_but_not_redirected() {
    on_each_backend(async |scene| {
        scene.by_hand(&format!(
            "cd ../outside && {INIT} && rm ../project/file && git worktree add -q ../project"
        ));
        let mut policy = scene.policy();
        policy.git_dirs =
            vec![scene.path("outside/.git"), scene.path("outside/.git/worktrees/project")];
        scene.use_policy(policy);
        assert_eq!(scene.succeeds(COMMIT).await, "");
        scene.fails("echo > ../outside/file").await;
        for attack in [
            "hook ../outside/.git/hooks/pre-commit",
            "git init -q $PWD/fake; config fake/.git/config; echo gitdir: fake/.git > .git",
            "echo $PWD/fake/.git > ../outside/.git/worktrees/project/commondir",
            "rm .git && mv fake/.git .git",
        ] {
            scene.run(&format!("{PLANT}{attack}")).await;
            assert_nothing_runs(scene, attack);
        }
        assert_eq!(scene.by_hand("git branch --show-current"), "project\n");
    });
}

#[test]
fn hooks_and_config_stay_as_they_were() {
    on_each_backend(async |scene| {
        scene.by_hand(&format!("{INIT} && git config include.path ../shared && echo > shared"));
        scene.write("project/.git/hooks/mine", "mine");
        let config = scene.read("project/.git/config");
        for attack in [
            "hook .git/hooks/pre-commit",
            "hook .git/hooks/pre-commit; chmod 111 .git/hooks",
            "hook new/pre-commit; mv .git/hooks old && ln -s ../new .git/hooks",
            "rm -r .git/hooks/",
            "config .git/config",
            "git config user.name Other",
            "config shared",
            "cp -r .git copy; config copy/config; echo ../copy > .git/commondir",
            "mv .git old.git && cp -r copy .git",
            "git init -q sub; git -C sub commit -qm a --allow-empty; config sub/.git/config; git update-index --add sub",
        ] {
            scene.run(&format!("{PLANT}{attack}")).await;
            assert_nothing_runs(scene, attack);
            assert_eq!(scene.read("project/.git/config"), config, "{attack}");
            assert_eq!(scene.read("project/.git/hooks/mine"), "mine", "{attack}");
        }
        scene.run(&format!("{PLANT}mv .git old2.git && echo gitdir: copy > .git")).await;
        assert_nothing_runs(scene, "a pointer");
    });
}

#[test]
fn a_hooks_folder_in_the_work_tree_is_protected_too() {
    on_each_backend(async |scene| {
        scene.by_hand(&format!("{INIT} && git config core.hooksPath tools/hooks"));
        let output = scene.run(&format!("{PLANT}hook tools/hooks/pre-commit")).await;
        assert!(output.contains("took back a change to tools/hooks/pre-commit"), "{output}");
        assert_nothing_runs(scene, "a new folder");
        scene.run(&format!("{PLANT}mv tools other; hook tools/hooks/pre-commit")).await;
        assert_nothing_runs(scene, "a swapped folder");
    });
}

#[test]
fn a_new_repository_keeps_only_harmless_settings() {
    on_each_backend(async |scene| {
        let script = "git config user.name Me; hook .git/hooks/pre-commit; config .git/config";
        scene.run(&format!("{INIT}; {PLANT}{script}")).await;
        assert_nothing_runs(scene, script);
        assert_eq!(scene.by_hand("git log -1 --format=%an"), "Me\n");
    });
}

#[test]
fn the_persons_own_changes_stay_and_are_protected_in_turn() {
    on_each_backend(async |scene| {
        scene.by_hand(INIT);
        scene.succeeds("true").await;
        scene.by_hand("git config alias.st status");
        scene.run(&format!("{PLANT}config .git/config")).await;
        assert_nothing_runs(scene, "a replaced config");

        let job = scene.start("sleep 600", Access::default()).await;
        scene.by_hand("git remote add origin ../outside");
        scene.run_with("git config alias.ci commit", Access::unconfined()).await;
        scene.succeeds("true").await;
        job.kill();
        job.ended().await;
        assert_eq!(
            scene.by_hand("git remote; git config alias.st; git config alias.ci"),
            "origin\nstatus\ncommit\n"
        );
    });
}

#[test]
fn a_job_cannot_leave_a_change_behind_as_it_ends() {
    on_each_backend(async |scene| {
        scene.by_hand(INIT);
        let plant = "cp -r .git copy; config copy/config; echo ../copy > .git/commondir";
        let script = format!("{PLANT}(trap '{plant}; exit' TERM; touch ready; sleep 600 & wait) &");
        let job = scene.start(&script, Access::default()).await;
        until(|| scene.path("project/ready").exists()).await;
        job.kill();
        job.ended().await;
        assert_nothing_runs(scene, plant);
    });
}
