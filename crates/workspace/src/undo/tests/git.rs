//! History, HEAD, the index and the stash; and leaning on git for the first checkpoint.

use super::{FORCE, Scratch, assert_has};

/// All that git knows, and that it is sound.
const GIT: &str = "test -e .git/HEAD || exit 0; git fsck --no-dangling 2>&1; git for-each-ref
    git stash list; git status --porcelain --branch; git ls-files --stage; git log --all --format=%H";

/// Enough files that the first checkpoint leaves them to git, old enough that git vouches for them.
const MANY: &str =
    "mkdir many; i=0; while [ $i -lt 520 ]; do echo \"file $i\" > many/$i.txt; i=$((i+1)); done";
const SETTLE: &str = "git status -s; touch -t 203701010000 .git/index";

fn with_history() -> Scratch {
    let scratch = Scratch::repository("mkdir a b; echo 1 > a/f; echo 1 > b/f");
    scratch.person(
        "git checkout -qb topic/x; echo 2 > a/f; git commit -qam topic; git checkout -q main
         git tag -a v1 -m v1; git gc -q; git branch loose
         for n in 1 2; do echo stash $n > b/f; git stash -q; done
         echo staged > b/f; git add b; echo unstaged > a/f; echo untracked > new",
    );
    scratch
}

#[test]
fn what_git_commands_do_is_taken_back() {
    let mut scratch = with_history();
    for script in [
        "git reset -q --hard; git clean -qfd",
        "git add -A; git commit -qm more",
        "git checkout -qb other; git commit -qam more",
        "git checkout -qf topic/x",
        "git stash drop -q stash@{1}",
        "git stash -qu",
        "git branch -qD topic/x loose; git tag -d v1; git stash clear
         git reflog expire --expire=now --all; git gc -q --prune=now",
        "git reset -q --hard; echo 3 > a/f; git commit -qam clash; git merge -q topic/x || true",
        "rm -rf .git",
        "rm -rf $(ls -d .git/* | grep -v -e config -e hooks)",
        "rm -rf .git; git init -q; git add a; git commit -qm anew",
        "rm -rf .git ./*",
    ] {
        scratch.round_trip(script, GIT);
    }
}

#[test]
fn it_says_what_it_did_to_git_and_the_commit_can_still_be_found() {
    let mut scratch = Scratch::repository("echo 1 > a");
    scratch.agent("git checkout -qb fix; echo 2 > a; git commit -qam 'by the agent'");
    let report = scratch.undo();
    assert_has(&report, "git      moved HEAD from fix (");
    assert_has(&report, "git      removed refs/heads/fix");
    assert_has(&scratch.person("git reflog"), "by the agent");
}

#[test]
fn a_repository_that_the_agent_made_goes_unless_the_person_has_used_it() {
    let mut scratch = Scratch::new("echo 1 > a");
    let init = "git init -q; git add a; git commit -qm first; git gc -q";
    scratch.round_trip(init, &format!("ls -A; {GIT}"));
    for work in ["git branch mine", "git commit -qm mine --allow-empty", "echo 1 > b; git add b"] {
        scratch.agent(init);
        scratch.person(work);
        let before = scratch.person(GIT);
        assert_has(&scratch.undo(), "skipped  .git (you have changed it since)");
        assert_eq!(scratch.person(GIT), before);
        scratch.person("rm -rf .git");
    }
}

#[test]
fn what_the_person_staged_since_stays_staged() {
    let mut scratch = Scratch::repository("mkdir a b; echo 1 > a/f; echo 1 > b/f");
    scratch.person("git update-index --index-version 4");
    scratch.agent("echo 2 > a/f; echo 2 > a/new; git add a; git commit -qm agent");
    scratch.person("echo 2 > b/f; git add b; echo 1 > b/later; git add -N b/later");
    assert!(!scratch.undo().contains("skipped"));
    assert_eq!(scratch.person("git status -s; git log --format=%s"), "M  b/f\n A b/later\nfirst\n");
    scratch.redo();
    assert_eq!(
        scratch.person("git status -s; git log --format=%s"),
        "M  b/f\n A b/later\nagent\nfirst\n"
    );
}

#[test]
fn a_head_that_the_person_has_moved_stays() {
    for (agent, person) in [
        ("git commit -qam agent", "git commit -qm mine --allow-empty"),
        ("git add a", "git commit -qm mine"),
        ("git checkout -qb fix; git commit -qam agent", "git commit -qm mine --allow-empty"),
    ] {
        let mut scratch = Scratch::repository("echo 1 > a");
        scratch.agent(&format!("echo 2 > a; {agent}"));
        scratch.person(person);
        let log = scratch.person("git log --decorate");
        assert_has(&scratch.undo(), "skipped  .git/HEAD (you have moved it since");
        assert_eq!(scratch.person("git log --decorate"), log);
        assert_eq!(scratch.person("cat a; git status -s"), "1\n M a\n");
        scratch.redo();
        assert_has(&scratch.undo(), "skipped  .git/HEAD");
        assert_eq!(scratch.person("git log --decorate"), log);
    }
}

#[test]
fn the_persons_gc_neither_blocks_undo_nor_loses_commits() {
    let mut scratch = with_history();
    let before = scratch.person(GIT);
    scratch.agent("git branch -qD topic/x; git commit -qam more; git branch extra");
    scratch.person("git reflog expire --expire=now HEAD; git gc -q --prune=now");
    assert!(!scratch.undo().contains("skipped"));
    assert_eq!(scratch.person(GIT), before);
}

#[test]
fn a_dropped_stash_comes_back_beside_one_that_the_person_has_made_since() {
    let mut scratch = with_history();
    let stashes = "git stash list --format=%H";
    let old = scratch.person(stashes);
    scratch.agent("git stash drop -q");
    scratch.person("git stash -q");
    let mine = scratch.person("git rev-parse stash");
    scratch.undo();
    assert_eq!(scratch.person(stashes), mine + &old);
}

#[test]
fn the_persons_work_stays_in_the_stash_if_its_file_cannot_be_restored() {
    let mut scratch = Scratch::repository("echo 1 > a");
    scratch.person("echo unsaved > a");
    scratch.agent("git stash -q");
    scratch.person("echo later > a");
    assert_has(&scratch.undo(), "skipped  .git/refs/stash (it may hold your work");
    assert_eq!(scratch.person("cat a; git show stash:a"), "later\nunsaved\n");
}

#[test]
fn rm_rf_git_is_undone_from_a_subfolder_and_for_a_nested_repository() {
    let mut scratch = with_history();
    scratch.person("git clone -q . a/nested");
    scratch.cwd.push("a");
    scratch.round_trip("rm -rf ../.git nested", "git log 2>&1 || :; git -C nested log 2>&1 || :");
}

#[test]
fn a_linked_worktree_goes_back_without_touching_the_others() {
    let mut scratch = with_history();
    scratch.person("git worktree add -q ../linked -b linked");
    scratch.cwd = scratch.base.join("linked");
    scratch.round_trip("echo 3 > a/f; git commit -qam linked", GIT);

    scratch.agent("echo 3 > a/f; git commit -qam linked; git -C ../project commit -qam meanwhile");
    scratch.undo();
    let subjects =
        "git log -1 --format=%s; git -C ../project log -1 --format=%s; git -C ../project status -s";
    assert_eq!(scratch.person(subjects), "first\nmeanwhile\n?? new\n");
}

#[test]
fn forcing_takes_back_a_moved_head_and_redo_returns_it() {
    let mut scratch = Scratch::repository("echo 1 > a");
    scratch.agent("echo 2 > a; git commit -qam agent");
    scratch.person("git commit -qm mine --allow-empty");
    scratch.undo_with(&FORCE);
    assert_eq!(scratch.person("git log --format=%s; git status -s"), "first\n");
    scratch.redo();
    assert_eq!(scratch.person("git log --format=%s; git status -s"), "mine\nagent\nfirst\n");
}

#[test]
fn what_git_holds_is_not_copied_and_outlives_git() {
    for pack in
        ["", "git gc -q --aggressive", "git -c repack.useDeltaBaseOffset=false repack -qadf"]
    {
        let mut scratch =
            Scratch::repository(&format!("{MANY}; for n in 1 2 3; do seq $n 90000 > big$n; done"));
        scratch.person(&format!("{pack}\n{SETTLE}"));
        scratch.agent("true");
        assert!(scratch.store_bytes() < 200_000, "{}", scratch.store_bytes());
        scratch.round_trip("rm -rf .git big* many/1*", "git status -s 2>&1 || :");
    }
}

#[test]
fn files_that_git_converts_come_back_as_they_were() {
    let filter = "git config filter.x.clean 'tr a-y b-z'; git config filter.x.smudge 'tr b-z a-y'";
    for setup in [
        "printf 'a\\r\\n' > f; git config core.autocrlf input".to_owned(),
        "printf 'a\\r\\n' > f; echo '* text=auto' > .gitattributes".to_owned(),
        format!("echo abc > f; {filter}; echo 'f filter=x' > .git/info/attributes"),
    ] {
        let mut scratch = Scratch::repository(&format!("{MANY}; {setup}"));
        scratch.person(SETTLE);
        scratch.round_trip("rm f", "");
    }
}

#[test]
fn a_change_that_git_has_not_noticed_is_kept() {
    let mut scratch = Scratch::repository(&format!("{MANY}; echo 1 > same; echo 1 > hidden"));
    scratch.person("git update-index --assume-unchanged hidden; echo 2 > hidden");
    scratch.person("cp -p same ../time; echo 2 > same; touch -r ../time same");
    scratch.round_trip("rm same hidden", "");
}

#[test]
fn nothing_in_a_git_folder_can_make_undo_wait_or_run_anything() {
    let mut scratch =
        Scratch::repository(&format!("{MANY}; git config core.fsmonitor 'touch ../ran'"));
    scratch.person("rm -f ../ran .git/index .git/info/exclude; mkfifo .git/index .git/packed-refs .gitignore .git/info/exclude");
    scratch.round_trip("mkdir d; echo 1 > .git/refs/heads/x; rm many/1.txt", "ls ..");
    assert!(!scratch.base.join("ran").exists());
}

#[test]
fn gits_files_that_a_command_rewrote_are_repaired() {
    let everything =
        "for f in $(find . -type f); do LC_ALL=C tr xP1 yQ2 < $f > ../t; mv -f ../t $f; done";
    for (max_events, script) in [
        (0, everything),
        (1000, everything),
        (1000, "echo junk | tee .git/packed-refs > .git/index"),
    ] {
        let mut scratch = with_history();
        scratch.settings.max_events = max_events;
        let before = scratch.person(GIT);
        scratch.agent(script);
        scratch.undo();
        assert_eq!(scratch.person(GIT), before);
    }
}

#[test]
fn a_new_copy_of_the_repository_is_no_change_and_frees_the_old() {
    let mut scratch = Scratch::repository(&format!("{MANY}; seq 90000 > big"));
    scratch.agent("true");
    scratch.recorder = None;
    scratch.person("cp -R .git ../copy; rm -rf .git; mv ../copy .git");
    scratch.agent("true");
    assert_eq!(scratch.person("find ~/.local/state/trench -path '*/held/*' -type f -links 1"), "");
    assert!(scratch.history().diff(&Default::default()).is_err());
}

#[test]
fn not_even_force_loses_the_persons_commits_in_a_repository_that_the_agent_made() {
    let mut scratch = Scratch::new("echo 1 > a");
    scratch.agent("git init -q; git add a; git commit -qm first");
    scratch.recorder = None;
    scratch.person("echo 2 > a; git commit -qam mine");
    let before = scratch.person(GIT);
    assert_has(&scratch.undo_with(&FORCE), "removed the repository");
    scratch.redo();
    assert_eq!(scratch.person(GIT), before);

    scratch.person("git branch mine; git gc -q");
    let before = scratch.person(GIT);
    assert_has(&scratch.undo_with(&FORCE), "skipped  .git (it holds work of yours");
    assert_eq!(scratch.person(GIT), before);
}

#[test]
fn history_that_the_person_purged_earlier_stays_away() {
    for restarts in [false, true] {
        let mut scratch = Scratch::repository("echo secret > a");
        let purged = format!("! git cat-file -e {}", scratch.person("git rev-parse HEAD:a"));
        scratch.agent("true");
        scratch.recorder.take_if(|_| restarts);
        scratch.person(
            "echo 1 > a; git commit -qa --amend -m clean
             git reflog expire --expire=now --all; git gc -q --prune=now",
        );
        scratch.round_trip("echo 2 > a; git commit -qam agent", &purged);
    }
}
