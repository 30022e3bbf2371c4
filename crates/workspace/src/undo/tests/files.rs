//! Files, folders and links; whose changes are whose; and what is not covered.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::{FORCE, JOBS, Scratch, assert_has};
use crate::undo::{Options, UndoError};

#[test]
fn odd_names_modes_and_closed_folders_come_back() {
    let mut scratch = Scratch::new(
        "mkdir -p shut/in empty; echo 1 > shut/in/a; chmod 444 shut/in/a; chmod 555 shut/in shut
         echo 2 > 'line\nbreak'; echo 3 > run; chmod 755 run; ln -s nowhere dangling",
    );
    let script =
        "chmod -R u+w shut; rm -rf shut empty line* dangling; chmod 600 run; mkfifo pipe; rm pipe";
    assert_has(&scratch.round_trip(script, ""), r#"restored "line\nbreak""#);
    scratch.round_trip("chmod u+w shut; echo new > shut/b; chmod u-w shut", "");
    scratch.person("chmod -R u+w shut");
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf8_comes_back() {
    Scratch::new("echo 1 > \"$(printf 'caf\\351')\"").round_trip("rm caf*", "");
}

#[test]
fn more_events_than_the_kernel_queues_lose_nothing() {
    let mut scratch = Scratch::new("echo 0 > a; echo 0 > b; echo 0 > last");
    let flood = "i=0; while [ $i -lt 9000 ]; do echo $i >> a; echo $i >> b; i=$((i+1)); done";
    scratch.round_trip(&format!("{flood}; rm last"), "");
}

#[test]
fn a_file_that_the_person_changed_since_is_skipped_until_forced() {
    let mut scratch = Scratch::new("echo old > a; echo old > b; echo old > c");
    scratch.agent("echo earlier > c");
    scratch.agent("echo agent > a; echo agent > b");
    scratch.person("echo person >> b");
    assert_has(&scratch.undo(), "skipped  b (you have changed it since)");
    assert_eq!(scratch.person("cat a b c"), "old\nagent\nperson\nearlier\n");

    scratch.undo_with(&FORCE);
    assert_eq!(scratch.person("cat a b c"), "old\nold\nearlier\n");
    scratch.redo();
    assert_eq!(scratch.person("cat a b c"), "agent\nagent\nperson\nearlier\n");
}

#[test]
fn an_edit_between_two_commands_is_as_far_back_as_a_file_goes() {
    let mut scratch = Scratch::new("echo old > a");
    scratch.begin("go");
    scratch.command("echo agent > a");
    scratch.person("echo person > a; echo person > b");
    scratch.command("rm a");
    scratch.end();
    assert_has(&scratch.undo(), "went back only as far as");
    assert_eq!(scratch.person("cat a b"), "person\nperson\n");
}

#[test]
fn what_changes_while_only_a_job_runs_is_undone_on_request() {
    let mut scratch = Scratch::new("");
    scratch.begin("serve");
    scratch.recorder().before_command();
    scratch.person("echo 1 > by-command");
    scratch.recorder().after_command(true);
    scratch.end();
    scratch.person("echo 1 > by-job");
    scratch.recorder = None;
    scratch.person("echo 1 > by-person");

    assert_has(&scratch.undo(), "skipped  by-job (changed while only a job ran");
    assert_eq!(scratch.person("ls"), "by-job\nby-person\n");
    scratch.undo_with(&JOBS);
    assert_eq!(scratch.person("ls"), "by-person\n");
}

#[test]
fn nothing_is_written_through_a_link() {
    let mut scratch = Scratch::new(
        "mkdir ../outside d; echo theirs > ../outside/f; chmod 700 ../outside
         for f in d/f soft hard; do echo ours > $f; done",
    );
    let probe = "cat ../outside/*; ls -ld ../outside | cut -c1-10";
    let swap =
        "rm -r d soft hard; ln -s ../outside d; ln -s ../outside/f soft; ln ../outside/f hard";
    scratch.round_trip(swap, probe);

    scratch.agent("echo agent > d/f; echo agent > d/new");
    scratch.person("rm -r d; ln -s ../outside d; echo agent > ../outside/new");
    scratch.undo_with(&FORCE);
    assert_eq!(scratch.person(probe), "theirs\nagent\ndrwx------\n");
}

#[test]
fn a_file_with_two_names_stays_one_file() {
    let mut scratch = Scratch::new("mkdir d; echo old > a; ln a d/b");
    scratch.round_trip("echo new >> a", "");
    assert_eq!(scratch.cwd.join("a").metadata().unwrap().nlink(), 2);
}

#[test]
fn small_ignored_files_are_covered_and_output_is_not() {
    let mut scratch = Scratch::repository(
        "printf '.env\\n.idea\\ntarget\\ndist\\n' > .gitignore; mkdir -p .idea target dist node_modules src/build
         for f in .env .idea/x target/x dist/x node_modules/x src/build/x; do echo $f > $f; done
         git add -f dist; echo node_modules >> .git/info/exclude",
    );
    let notices = scratch.agent("git clean -qfdx; rm -r dist src");
    assert_has(&notices, "node_modules/ (build output or dependencies), target/");
    assert_has(&scratch.undo(), "skipped  target (not covered by undo");
    assert_eq!(scratch.person("cat .env .idea/x dist/x src/build/x; ls").lines().count(), 6);
}

#[test]
fn a_new_folder_stays_for_the_output_in_it_and_says_so() {
    let mut scratch = Scratch::new("");
    scratch.agent("mkdir -p app/__pycache__; echo 1 > app/a.py");
    assert_has(&scratch.undo(), "removed  app/a.py\n  skipped  app (it still holds __pycache__)");
}

#[test]
fn a_change_to_gitignore_does_not_make_old_files_look_new() {
    let mut scratch = Scratch::repository("echo dist > .gitignore; mkdir dist; echo 1 > dist/x");
    scratch.settings.max_events = 0;
    scratch.round_trip(": > .gitignore; touch dist", "");
}

#[test]
fn a_huge_file_is_named_and_its_rename_is_taken_back() {
    let mut scratch = Scratch::new("mkdir -p app/node_modules; echo 1 > app/node_modules/x");
    fs::File::create(scratch.cwd.join("app/huge")).unwrap().set_len(5 << 30).unwrap();
    let notices = scratch.agent("mv app moved; mv moved/huge huge; echo file > app");
    assert_eq!(notices, "Not covered by undo: app/huge (too large).");
    scratch.undo();
    assert_eq!(
        scratch.person("ls . app; cat app/node_modules/x"),
        ".:\napp\n\napp:\nhuge\nnode_modules\n1\n"
    );
    scratch.redo();
    assert_eq!(scratch.person("ls; cat moved/node_modules/x"), "app\nhuge\nmoved\n1\n");

    assert_has(&scratch.agent("rm huge"), "Changed, but not covered by undo: huge (too large).");
    assert_has(&scratch.undo(), "skipped  huge (not covered by undo: too large)");
    assert!(scratch.store_bytes() < 1 << 20);
}

#[test]
fn an_edit_is_covered_wherever_the_file_is() {
    let mut scratch = Scratch::new("mkdir node_modules ../added; echo old > node_modules/x");
    scratch.begin("edit");
    for name in ["project/node_modules/x", "added/new/folder/y"] {
        let path = scratch.base.join(name);
        scratch.recorder().before_edit(&path);
        crate::create_file(&path, b"").ok();
        fs::write(&path, "new").unwrap();
        scratch.recorder().after_edit(&path);
    }
    scratch.end();
    scratch.undo();
    assert_eq!(scratch.person("cat node_modules/x; ls ../added"), "old\n");
}

#[test]
fn in_the_home_folder_other_programs_settings_are_left_alone() {
    let mut scratch = Scratch::new("mkdir ~/.ssh; echo key > ~/.ssh/id; echo old > ~/notes");
    scratch.cwd = scratch.base.join("home");
    assert_has(
        &scratch.agent("echo new > notes; echo new > .ssh/other"),
        ".ssh/ (not project files)",
    );
    scratch.undo();
    assert_eq!(scratch.person("cat notes .ssh/other"), "old\nnew\n");
}

#[test]
fn a_wide_home_folder_is_covered_only_up_to_its_limit() {
    let mut scratch = Scratch::new("");
    scratch.cwd = scratch.base.join("home");
    for folder in (100..230).map(|name| scratch.cwd.join(name.to_string())) {
        fs::create_dir(&folder).unwrap();
        (0..80).for_each(|name| fs::write(folder.join(name.to_string()), "").unwrap());
    }
    assert_has(&scratch.agent("rm 100/0; mv 229 moved"), "229/ (too many files)");
    scratch.undo();
    assert_eq!(scratch.person("ls 100/0 229/0"), "100/0\n229/0\n");
}

#[test]
fn a_prompt_that_changes_nothing_is_passed_over_and_reading_costs_nothing() {
    let mut scratch = Scratch::repository("echo 1 > a");
    scratch.begin("read");
    scratch.end();
    assert!(!scratch.state_dir().exists());
    scratch.agent("touch a; git status; mkdir __pycache__");
    assert!(matches!(scratch.history().undo(&Options::default()), Err(UndoError::NothingToUndo)));
}

#[test]
fn the_diff_is_a_patch() {
    let mut scratch = Scratch::repository("seq 9 > a; echo gone > b; echo x > run");
    scratch.agent("seq 2 10 > a; rm b; echo new > c; chmod +x run; ln -s a link");
    let after = scratch.snapshot();
    let patch = scratch.history().diff(&Options::default()).unwrap().to_string();
    fs::write(scratch.base.join("patch"), &patch).unwrap();
    scratch.undo();
    scratch.person("git apply ../patch");
    assert_eq!(scratch.snapshot(), after, "{patch}");
}

#[test]
fn a_prompt_whose_changes_cancel_out_is_passed_over() {
    let mut scratch = Scratch::repository("echo old > a");
    scratch.agent("echo new > a");
    scratch.begin("try");
    scratch.command("echo tried > a; mkdir scratch __pycache__; git fetch -q .");
    scratch.command("echo new > a; rmdir scratch");
    scratch.end();
    assert_has(&scratch.undo(), "Undid \"echo new > a\"");
}

#[test]
fn what_the_person_changes_after_an_early_checkpoint_is_theirs() {
    let mut scratch = Scratch::repository("echo old > a");
    scratch.begin("go");
    scratch.recorder().warm();
    scratch.person("echo person > a");
    scratch.command("rm a");
    scratch.end();
    scratch.undo();
    assert_eq!(scratch.person("cat a"), "person\n");
}
