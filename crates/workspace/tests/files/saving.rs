use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::fs::{XattrFlags, getxattr, setxattr};
use trench_workspace::{
    FileError, Knowledge, Seen, create_file, flush_file, replace_file, top_of_tree,
};

use crate::Scratch;

#[test]
fn mode_attributes_and_hard_links_survive() {
    for (is_linked, new) in [(false, "longer text"), (true, "longer text"), (true, "x")] {
        let (scratch, spare) = (Scratch::new(), Scratch::new());
        let path = scratch.write("a", "old");
        fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
        setxattr(&path, "user.colour", b"red", XattrFlags::empty()).unwrap();
        if is_linked {
            fs::hard_link(&path, scratch.path("b")).unwrap();
        }
        replace_file(&path, b"old", new.as_bytes(), Some(&spare.root)).unwrap();
        flush_file(&path).unwrap();

        assert_eq!(
            fs::read_to_string(scratch.path(if is_linked { "b" } else { "a" })).unwrap(),
            new
        );
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o7777, 0o755);
        let mut value = [0; 3];
        getxattr(&path, "user.colour", &mut value).unwrap();
        assert_eq!(&value, b"red");
        assert_eq!(top_of_tree(&scratch.root, 99), if is_linked { "a b" } else { "a" });
        assert_eq!(top_of_tree(&spare.root, 99), "");
    }
}

#[test]
fn a_change_of_any_size_and_place_is_saved_whole() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    let mut old = vec![b'a'; 9000];
    let paths = [scratch.write("plain", &old), scratch.write("linked", &old)];
    fs::hard_link(&paths[1], scratch.path("twin")).unwrap();
    for _ in 0..200 {
        let (mut new, start) = (old.clone(), random.usize(..old.len() - 3));
        new.splice(start..start + random.usize(..3), vec![random.u8(..); random.usize(..3)]);
        for path in &paths {
            replace_file(path, &old, &new, None).unwrap();
            assert!(fs::read(path).unwrap() == new);
        }
        old = new;
    }
}

#[test]
fn a_file_that_changed_since_it_was_loaded_is_left_alone() {
    let scratch = Scratch::new();
    let path = scratch.write("a", "theirs");
    assert!(matches!(replace_file(&path, b"old", b"ours", None), Err(FileError::Raced)));
    assert!(matches!(create_file(&path, b"ours"), Err(FileError::Raced)));
    assert_eq!(fs::read(&path).unwrap(), b"theirs");
    assert_eq!(top_of_tree(&scratch.root, 99), "a");
}

#[test]
fn a_new_file_gets_its_folders_and_the_usual_mode() {
    let scratch = Scratch::new();
    let path = scratch.path(format!("a/b/{}", "n".repeat(255)));
    create_file(&path, b"new").unwrap();
    replace_file(&path, b"new", b"no", Some("/no/such/folder".as_ref())).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"no");
    let mode = |path| fs::metadata(path).unwrap().permissions().mode();
    assert_eq!(mode(path), mode(scratch.write("usual", "")));
}

#[test]
fn ranges_add_up_to_a_whole_read_of_one_content() {
    let (mut seen, path) = (Seen::default(), "/a".as_ref());
    assert_eq!(seen.knowledge(path, b"1"), Knowledge::Unread);
    assert!(!seen.read(path, b"1", 1..4, 9));
    assert!(!seen.read(path, b"1", 7..10, 9));
    assert!(seen.read(path, b"1", 2..3, 9));
    assert_eq!(seen.knowledge(path, b"1"), Knowledge::Before(4));
    assert!(!seen.read(path, b"1", 4..7, 9));
    assert_eq!(seen.knowledge(path, b"1"), Knowledge::Whole);
    seen.edited(path, b"1", b"2");
    assert_eq!(seen.knowledge(path, b"2"), Knowledge::Whole);
    // The person made 3 of 2, which an edit on top does not show.
    seen.edited(path, b"3", b"4");
    assert_eq!(seen.knowledge(path, b"4"), Knowledge::Stale(Some(b"2".into())));
}

#[test]
fn old_contents_are_dropped_but_still_recognised() {
    let (mut seen, large) = (Seen::default(), vec![b'x'; 1 << 20]);
    ["/a", "/b", "/c"].iter().for_each(|path| seen.wrote(path.as_ref(), &large));
    assert_eq!(seen.knowledge("/a".as_ref(), &large), Knowledge::Whole);
    assert_eq!(seen.knowledge("/a".as_ref(), b""), Knowledge::Stale(None));
}
