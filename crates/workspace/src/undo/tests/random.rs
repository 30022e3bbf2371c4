//! Seeded random file operations through the shell, mixed with a person's edits.

use std::fs;
use std::path::PathBuf;

use fastrand::Rng;

use super::{Scratch, Snapshot};
use crate::undo::{Settings, UndoError};

const SEEDS: u64 = 6;
const PROMPTS: usize = 4;

/// Few names, so that operations often meet, and a path is now a file and now a folder.
fn path(rng: &mut Rng) -> String {
    let names = ["a", "b", "c d", "é.local"];
    let parts: Vec<_> = (0..rng.usize(1..=3)).map(|_| names[rng.usize(..names.len())]).collect();
    format!("'{}'", parts.join("/"))
}

fn operation(rng: &mut Rng) -> String {
    let (one, other, number) = (path(rng), path(rng), rng.u16(..));
    match rng.u8(..14) {
        0 | 1 => format!("mkdir -p \"$(dirname {one})\" && echo {number} > {one}"),
        2 => format!("printf '\\0\\377\\r\\n{number}' >> {one}"),
        3 => format!(": > {one}"),
        4 => format!("mkdir -p {one}"),
        5 => format!("rm -rf {one}"),
        6 | 7 => format!("mv -f {one} {other}"),
        8 => format!("test ! -e {other} && cp -RP {one} new && mv new {other}"),
        9 => format!("chmod {} {one}", ["700", "755", "751"][rng.usize(..3)]),
        10 => format!("ln -s {other} {one}"),
        11 => format!("test -f {one} && cp {one} new && echo {number} >> new && mv new {one}"),
        12 => format!("rm -rf {one} && echo {number} > {one}"),
        // The same size and time, which hides from a careless scan.
        _ => format!(
            "test -f {one} && cp -p {one} new && tr 0-8 1-9 < new > {one} && touch -r new {one}; rm -f new"
        ),
    }
}

/// Operations that do not apply simply fail.
fn script(rng: &mut Rng) -> String {
    (0..rng.usize(1..6)).map(|_| format!("({}) || true\n", operation(rng))).collect()
}

/// The person's edits to a folder of their own.
fn own_edit(rng: &mut Rng) -> String {
    format!("echo {} >> mine/{}", rng.u16(..), rng.u8(..3))
}

fn with_mine(tree: &Snapshot, mine: &Snapshot) -> Snapshot {
    let theirs = tree.iter().filter(|(path, _)| !path.starts_with("mine"));
    let mine = mine.iter().filter(|(path, _)| path.starts_with("mine"));
    theirs.chain(mine).map(|(path, state)| (path.clone(), state.clone())).collect()
}

/// The person edits a file that the agent may have changed too: undo must leave just that one.
fn check_conflict(scratch: &Scratch, rng: &mut Rng, before: &Snapshot, context: &str) {
    let after = scratch.snapshot();
    let files =
        after.iter().filter(|(path, (mode, _))| mode >> 12 == 0o10 && !path.starts_with("mine"));
    let Some((path, (_, content))) = rng.choice(files.collect::<Vec<_>>()) else { return };
    fs::write(scratch.cwd.join(path), "the person's").unwrap();
    let edited = scratch.snapshot();

    let report = scratch.undo();
    let mut expected = with_mine(before, &edited);
    expected.retain(|other, _| !other.starts_with(path));
    expected.insert(path.clone(), edited[path].clone());
    for folder in path.ancestors().skip(1).filter(|folder| edited.contains_key(*folder)) {
        if before.get(folder).is_none_or(|(mode, _)| mode >> 12 != 0o4) {
            expected.insert(PathBuf::from(folder), edited[folder].clone());
        }
    }
    assert_eq!(scratch.snapshot(), expected, "{context}\n{report}");
    assert_eq!(
        report.contains("skipped"),
        before.get(path) != after.get(path),
        "{context}\n{report}"
    );
    scratch.redo();
    assert_eq!(scratch.snapshot(), edited, "{context}");
    fs::write(scratch.cwd.join(path), content).unwrap();
}

fn check(max_events: usize) {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed + 100 * max_events as u64);
        let setup: String = (0..4).map(|_| script(&mut rng)).collect();
        let setup = format!("mkdir mine; echo '*.local' > .gitignore; {setup} true");
        let mut scratch =
            if seed % 2 == 0 { Scratch::new(&setup) } else { Scratch::repository(&setup) };
        scratch.settings.max_events = max_events;
        let (mut trees, mut context) = (vec![scratch.snapshot()], format!("seed {seed}:\n{setup}"));

        for prompt in 0..PROMPTS {
            scratch.begin(&prompt.to_string());
            scratch.command(&format!("echo {prompt} > count"));
            for _ in 0..3 {
                let script = script(&mut rng);
                context += &format!("\n# prompt {prompt}\n{script}");
                scratch.person(&own_edit(&mut rng));
                scratch.command(&script);
            }
            scratch.end();
            check_conflict(&scratch, &mut rng, &trees[prompt], &context);
            trees.push(scratch.snapshot());
            if rng.bool() {
                scratch.recorder = None;
            }
        }

        scratch.person(&own_edit(&mut rng));
        let last = scratch.snapshot();
        for tree in trees.iter().rev().skip(1) {
            let report = scratch.undo();
            assert_eq!(scratch.snapshot(), with_mine(tree, &last), "{context}\n{report}");
        }
        let nothing = scratch.history().undo(&Default::default());
        assert!(matches!(nothing, Err(UndoError::NothingToUndo)), "{context}");
        for tree in &trees[1..] {
            let report = scratch.redo();
            assert_eq!(scratch.snapshot(), with_mine(tree, &last), "{context}\n{report}");
        }
    }
}

#[test]
fn undo_and_redo_restore_the_tree_byte_for_byte() {
    check(Settings::default().max_events);
}

#[test]
fn they_do_when_the_watcher_overflows() {
    check(3);
}

#[test]
fn they_do_with_no_watcher() {
    check(0);
}
