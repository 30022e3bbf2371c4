//! Kills, second agents, failures and limits.

use std::fs;

use super::{JOBS, Scratch, assert_has};
use crate::undo::store::Store;
use crate::undo::store::prompt::Prompt;
use crate::undo::{Options, Origin, UndoError};

impl Scratch {
    pub fn store_folder(&self) -> std::path::PathBuf {
        Store::folder_for(&self.state_dir(), &self.cwd)
    }
}

/// A command that writes about `kilobytes` that no other `seed` gives.
fn unique(file: &str, seed: usize, kilobytes: usize) -> String {
    format!("yes {seed} | head -c {} > {file}", kilobytes << 10)
}

#[test]
fn a_command_that_never_ended_is_undone_but_not_what_came_after() {
    let mut scratch = Scratch::repository("echo old > a; echo old > b; echo old > c");
    scratch.begin("killed");
    scratch.recorder().before_command();
    scratch.person("echo agent > a; rm b; git commit -qam agent");
    scratch.recorder = None;
    std::thread::sleep(std::time::Duration::from_millis(400));
    scratch.person("echo person > c");

    assert_has(
        &scratch.undo(),
        "skipped  c (changed while only a job ran, or after Trench was killed)",
    );
    assert_eq!(scratch.person("cat a b c; git log --format=%s"), "old\nold\nperson\nfirst\n");
    scratch.undo_with(&JOBS);
    assert_eq!(scratch.person("git status -s"), "");
}

#[test]
fn an_edit_that_never_ended_is_undone() {
    let mut scratch = Scratch::new("echo old > a");
    let path = scratch.cwd.join("a");
    scratch.begin("killed");
    scratch.recorder().before_edit(&path);
    fs::write(&path, "new").unwrap();
    scratch.recorder = None;
    scratch.undo();
    assert_eq!(scratch.person("cat a"), "old\n");
}

#[test]
fn a_half_done_undo_is_finished_by_the_next() {
    let mut scratch = Scratch::new("mkdir d; for f in a b d/c e; do echo old > $f; done");
    scratch.agent("echo earlier > a");
    let before = scratch.snapshot();
    scratch.agent("echo new > a; echo new > b; rm -r d; echo new > d; rm e; mkdir e");
    let after = scratch.snapshot();
    scratch.undo();

    // Tear the record of its end, and leave the files as if it had stopped on the way.
    let log = Prompt::paths(&scratch.store_folder()).unwrap().pop().unwrap();
    let log = fs::OpenOptions::new().write(true).open(log).unwrap();
    log.set_len(log.metadata().unwrap().len() - 1).unwrap();
    scratch.person("echo new > b; rm -r d e");

    assert_has(&scratch.undo(), "Finished the interrupted undo");
    assert_eq!(scratch.snapshot(), before);
    scratch.redo();
    assert_eq!(scratch.snapshot(), after);
}

#[test]
fn two_agents_share_a_store_and_each_undoes_its_own() {
    let scratch = Scratch::new("");
    std::thread::scope(|scope| {
        for name in ["one", "two"] {
            let (mut recorder, path) = (scratch.new_recorder(), scratch.cwd.join(name));
            scope.spawn(move || {
                for round in 0..20 {
                    recorder.begin_prompt(name, &round.to_string(), "edit");
                    recorder.before_edit(&path);
                    fs::write(&path, format!("{name} {round}")).unwrap();
                    recorder.after_edit(&path);
                    assert!(recorder.end_prompt().is_some(), "{:?}", recorder.take_notices());
                }
            });
        }
    });
    let options = Options { session: Some("one".into()), ..Options::default() };
    let since_five = |it: Origin| it.session == "one" && it.id.parse::<u8>().unwrap() >= 5;
    assert_eq!(scratch.history().undo_all(&since_five, &options).unwrap().len(), 15);
    assert_eq!(scratch.person("cat one two"), "one 4two 19");
    assert_has(&scratch.history().take_news("one").unwrap(), "restored one");
    assert_eq!(scratch.history().take_news("one").or(scratch.history().take_news("two")), None);
}

#[test]
fn a_prompt_that_is_still_running_is_not_undone() {
    let mut scratch = Scratch::new("");
    scratch.begin("busy");
    scratch.command("echo 1 > a");
    assert!(matches!(scratch.history().undo(&Options::default()), Err(UndoError::Working(_))));
}

#[test]
fn the_store_is_capped_and_the_oldest_goes_first() {
    let mut scratch = Scratch::new(&format!("{}; cp same copy", unique("same", 99, 100)));
    scratch.settings.max_store_bytes = 1 << 20;
    let mut trees = Vec::new();
    for round in 0..20 {
        trees.push(scratch.snapshot());
        assert_eq!(scratch.agent(&unique("file", round, 100)), "");
        assert!(scratch.store_bytes() < 1 << 20);
    }
    let mut undone = 0;
    let error = loop {
        match scratch.history().undo(&Options::default()) {
            Ok(_) => assert_eq!(scratch.snapshot(), trees.pop().unwrap()),
            Err(error) => break error,
        }
        undone += 1;
    };
    assert!(undone >= 4 && matches!(error, UndoError::Pruned(_)), "{undone} {error}");
}

#[test]
fn what_does_not_fit_is_named_and_left() {
    let mut scratch =
        Scratch::new(&format!("mkdir deep; {}; echo 1 > small", unique("deep/big", 1, 700)));
    scratch.settings.max_store_bytes = 1 << 20;
    let notices = scratch.agent(&format!("rm small; {}", unique("huge", 2, 2000)));
    assert_has(&notices, "Not covered by undo: deep/big (no room in the undo store).");
    assert_has(&notices, "Changed, but not covered by undo: huge (no room");
    scratch.undo();
    assert_eq!(scratch.person("ls"), "deep\nhuge\nsmall\n");
}

#[test]
fn other_projects_stores_make_room() {
    let mut scratch = Scratch::new("");
    scratch.settings.max_store_bytes = 1 << 20;
    for round in 0..8 {
        scratch.cwd = scratch.base.join(round.to_string());
        fs::create_dir(&scratch.cwd).unwrap();
        scratch.agent(&unique("file", round, 500));
        scratch.recorder = None;
    }
    assert!(scratch.store_bytes() <= 2 << 20);
    scratch.undo();
}

#[test]
fn a_failed_checkpoint_is_told_and_the_next_starts_afresh() {
    let mut scratch = Scratch::new("echo old > a");
    scratch.begin("go");
    scratch.command("echo 1 > b");
    let lock = scratch.store_folder().join("lock");
    scratch.command(&format!("echo new > a; rm '{}'", lock.display()));
    scratch.command("echo 1 > c");
    assert_eq!(scratch.recorder().end_prompt(), None);
    assert_has(&scratch.recorder().take_notices().join("\n"), "The checkpoint failed");

    let report = scratch.history().undo(&Options::default()).unwrap();
    assert!(report.has_failed());
    assert_has(&report.to_string(), "a checkpoint failed, so other changes may remain");
    assert_eq!(scratch.person("ls; cat a"), "a\nold\n");
}

#[test]
fn damaged_content_is_not_written_out() {
    let mut scratch = Scratch::new("echo old > a");
    scratch.agent("echo new > a");
    let data = scratch.store_folder().join("data.0");
    fs::write(&data, fs::read_to_string(&data).unwrap().replace("old", "bad")).unwrap();
    let report = scratch.history().undo(&Options::default()).unwrap();
    assert!(report.has_failed(), "{report}");
    assert_eq!(scratch.person("cat a"), "new\n");
}

#[test]
fn only_the_owner_can_read_the_store() {
    let mut scratch = Scratch::repository("echo 1 > a");
    scratch.agent("echo 2 > a; git commit -qam more");
    scratch.undo();
    let open = "find ~/.local/state/trench ! -type l \\( -type d -o -links 1 \\) \\( -perm -040 -o -perm -004 \\)";
    assert_eq!(scratch.person(open), "");
}

/// A command that writes `kilobytes` that do not compress.
fn noise(file: &str, kilobytes: usize) -> String {
    format!("head -c {} /dev/urandom > {file}", kilobytes << 10)
}

#[test]
fn old_prompts_make_way_for_a_long_one() {
    let mut scratch = Scratch::new("");
    scratch.settings.max_store_bytes = 1 << 20;
    for round in 0..6 {
        scratch.agent(&unique("file", round, 100));
    }
    scratch.begin("long");
    for round in 10..17 {
        scratch.command(&unique("file", round, 100));
    }
    assert_eq!(scratch.end(), "");
}

#[test]
fn packs_that_the_person_replaces_count_toward_the_cap() {
    let mut scratch = Scratch::repository(&noise("big", 200));
    scratch.settings.max_store_bytes = 1 << 20;
    for round in 0..12 {
        scratch.person("git commit -qm more --allow-empty; git gc -q");
        scratch.agent(&format!("echo {round} > a"));
        scratch.recorder = None;
    }
    assert!(scratch.store_bytes() < 2 << 20, "{}", scratch.store_bytes());
}

#[test]
fn history_that_the_agent_removed_is_kept_past_the_cap() {
    let mut scratch = Scratch::repository(&noise("big", 1500));
    scratch.person("git rm -q big; git commit -qm second");
    scratch.settings.max_store_bytes = 1 << 20;
    scratch.agent("rm -rf .git");
    scratch.recorder = None;
    scratch.agent(&unique("file", 1, 100));
    scratch.undo();
    scratch.undo();
    assert_eq!(scratch.person("git fsck; git log --format=%s"), "second\nfirst\n");
}
