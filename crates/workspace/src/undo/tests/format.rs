//! A store of each version that was ever written must go on opening.
//!
//! The fixture was written by the ignored test here. Never write it again: add a new one beside it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::{JOBS, Scratch, assert_has};
use crate::undo::state::{Author, Why};
use crate::undo::store::prompt::{Prompt, Record};
use crate::undo::store::{journal, paths_in, short_name};
use crate::undo::{Action, Options, UndoError};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/undo-v1");
/// Records hold absolute paths. With a root of one length they can be moved without being decoded.
const ROOT_LENGTH: usize = 160;

const START: &str = "git init -q --template=; mkdir d; echo old > a; echo old > d/b; chmod 750 d/b
    ln -s a link; git add -A; git commit -qm first; git gc -q; git commit -qm second --allow-empty";
/// The project as the fixture's prompts left it.
const END: &str = "echo agent > a; echo job > by-job; echo killed > late; chmod 644 a by-job late";

fn scratch() -> Scratch {
    let mut scratch = Scratch::new("");
    scratch.cwd = scratch.base.join("p".repeat(ROOT_LENGTH - scratch.base.as_os_str().len() - 1));
    fs::create_dir(&scratch.cwd).unwrap();
    scratch
}

fn placeholder() -> PathBuf {
    format!("/{}", "p".repeat(ROOT_LENGTH - 1)).into()
}

/// Copies a store, or a part of it, as if its project had been at the other of `roots`.
fn transplant(from: &Path, to: &Path, roots: [&Path; 2]) {
    let [old, new] = roots.map(|root| root.as_os_str().as_bytes());
    if from.is_dir() {
        fs::create_dir_all(to).unwrap();
        for path in paths_in(from).unwrap().iter().filter(|path| !path.is_symlink()) {
            let is_vault = from.ends_with("git");
            let vault = is_vault.then(|| short_name(&[new, b"/.git"].concat()).into());
            transplant(
                path,
                &to.join(vault.unwrap_or(path.file_name().unwrap().to_owned())),
                roots,
            );
        }
        return;
    }
    let mut bytes = fs::read(from).unwrap().replace(old, new);
    let mut rest = &mut bytes[..];
    while ["prompts", "runs"].iter().any(|it| from.parent().unwrap().ends_with(it))
        && let Some((head, tail)) = rest.split_first_chunk_mut::<8>()
        && let length = u32::from_le_bytes(head.as_chunks().0[0])
        && let Some((body, tail)) = tail.split_at_mut_checked(length as usize)
    {
        head[4..].copy_from_slice(&journal::checksum(body).to_le_bytes());
        rest = tail;
    }
    fs::write(to, bytes).unwrap();
}

#[test]
#[ignore = "writes the fixture"]
fn write_the_fixture() {
    assert!(!Path::new(FIXTURE).exists());
    let mut scratch = scratch();
    scratch.person(START);
    scratch.agent("echo 1 > pruned");
    scratch.person("rm pruned");
    let store =
        crate::undo::store::Store::open(&scratch.state_dir(), &scratch.cwd, Default::default());
    let log = Prompt::paths(&scratch.store_folder()).unwrap().remove(0);
    store.unwrap().log(&Prompt::read(&log).unwrap().unwrap().header, &Record::Pruned).unwrap();

    scratch.agent("rm -rf .git d link");
    scratch.undo();
    scratch.redo();
    scratch.begin("serve");
    scratch.recorder().before_command();
    scratch.person("echo agent > a");
    scratch.recorder().after_command(true);
    scratch.person("echo job > by-job");
    scratch.recorder().set_jobs(false);
    scratch.end();
    scratch.begin("killed");
    scratch.recorder().before_command();
    scratch.person("echo killed > late");
    scratch.recorder = None;
    transplant(&scratch.store_folder(), FIXTURE.as_ref(), [&scratch.cwd, &placeholder()]);
}

#[test]
fn a_store_of_version_1_still_undoes_and_redoes() {
    let scratch = scratch();
    scratch.person(END);
    let end = scratch.snapshot();
    let name = short_name(scratch.cwd.as_os_str().as_bytes());
    let store = scratch.state_dir().join("undo/v1").join(name);
    transplant(FIXTURE.as_ref(), &store, [&placeholder(), &scratch.cwd]);
    let vault = paths_in(&store.join("git")).unwrap().remove(0);
    symlink(scratch.cwd.join(".git/objects"), vault.join("source")).unwrap();

    assert_has(&scratch.undo_with(&JOBS), "Undid \"killed\":\n  removed  late");
    assert_has(&scratch.undo(), "restored a\n  skipped  by-job");
    scratch.undo_with(&JOBS);
    assert_has(&scratch.undo(), "restored the repository, at main");
    let state = "git fsck; git status -s; git log --format=%s; cat link d/b; find d -perm 750";
    assert_eq!(scratch.person(state), "second\nfirst\nold\nold\nd/b\n");
    assert!(matches!(scratch.history().undo(&Options::default()), Err(UndoError::Pruned(_))));
    for _ in 0..3 {
        scratch.redo();
    }
    assert_eq!(scratch.snapshot(), end);
}

/// A variant is stored as its place in its enum. The fixture cannot hold one of each.
#[test]
fn variants_keep_their_numbers() {
    use Why::*;
    let reasons = [
        Output,
        TooLarge,
        IgnoredAndLarge,
        TooMany,
        TooDeep,
        StoreFull,
        Unreadable,
        Special,
        NotProject,
    ];
    let others = ([Author::Agent, Author::Either], [Action::Undo, Action::Redo]);
    let rare = (Record::Failed("x".into()), crate::undo::state::State::UNREADABLE);
    let bytes = postcard::to_stdvec(&(reasons, others, rare)).unwrap();
    assert_eq!(bytes, [0, 1, 2, 3, 4, 5, 6, 7, 8, 0, 1, 0, 1, 2, 1, b'x', 4, 6, 0, 0]);
}

#[test]
fn a_record_of_a_later_version_is_refused_and_left_as_it_is() {
    let mut scratch = Scratch::new("");
    scratch.agent("echo 1 > a");
    let log = Prompt::paths(&scratch.store_folder()).unwrap().remove(0);
    let bytes = [fs::read(&log).unwrap(), journal::frame(&99u8).unwrap()].concat();
    fs::write(&log, &bytes).unwrap();
    assert_has(
        &scratch.history().undo(&Options::default()).unwrap_err().to_string(),
        "newer Trench",
    );
    assert_eq!(fs::read(log).unwrap(), bytes);
}
