use trench_workspace::{Project, create_file, read_bytes, replace_file, top_of_tree};

use crate::Scratch;

#[test]
fn a_path_resolves_to_the_place_that_it_would_touch() {
    let scratch = Scratch::new();
    scratch.write("project/src/a", "");
    scratch.write("outside/deep/b", "");
    scratch.link("project/out", "../outside/deep");
    scratch.link("project/dangling", scratch.path("outside/new/file"));
    scratch.link("project/chain", "dangling");
    scratch.link("project/loop", "loop");
    let project =
        Project::discover(&scratch.path("project"), Some(&scratch.path("outside"))).unwrap();
    for (path, place) in [
        ("./src//a", "project/src/a"),
        ("src/new/./b", "project/src/new/b"),
        ("src/../../outside", "outside"),
        ("out/b", "outside/deep/b"),
        ("out/../x", "outside/x"),
        ("dangling", "outside/new/file"),
        ("chain/x", "outside/new/file/x"),
        ("missing/../out/c", "outside/deep/c"),
        ("~/x", "outside/x"),
        ("./~/x", "project/~/x"),
        ("~x", "project/~x"),
    ] {
        assert_eq!(project.resolve(path).unwrap(), scratch.path(place), "{path}");
        assert_eq!(
            project.resolve(project.name(&scratch.path(place))).unwrap(),
            scratch.path(place)
        );
    }
    for path in ["loop", "missing/../loop", "a\0b", &"a/".repeat(3000)] {
        assert!(project.resolve(path).is_err());
    }
}

#[test]
fn a_link_swapped_in_after_the_check_is_not_followed() {
    let scratch = Scratch::new();
    let outside = scratch.write("outside/a", "theirs");
    scratch.link("folder", "outside");
    scratch.link("file", "outside/a");
    for checked in ["folder/a", "file"].map(|name| scratch.path(name)) {
        assert!(read_bytes(&checked).is_err());
        assert!(replace_file(&checked, b"theirs", b"ours", None).is_err());
        assert!(create_file(&checked, b"ours").is_err());
    }
    assert!(create_file(&scratch.path("folder/new/b"), b"ours").is_err());
    assert_eq!(read_bytes(&outside).unwrap(), b"theirs");
    assert_eq!(top_of_tree(&scratch.path("outside"), 100), "a");
}

#[test]
fn the_project_is_the_work_tree_around_the_folder() {
    let scratch = Scratch::new();
    scratch.sh("git init -q main; mkdir main/src; cd main; git commit -qm a --allow-empty; git worktree add -q ../linked");
    let project = Project::discover(&scratch.path("main/src"), None).unwrap();
    assert_eq!(project.root, scratch.path("main"));
    assert_eq!(project.name(&scratch.path("main/a")), "../a");
    let git = Project::discover(&scratch.path("linked"), None).unwrap().git.unwrap();
    assert_eq!(git.dir, scratch.path("main/.git/worktrees/linked"));
    assert_eq!(git.common, scratch.path("main/.git"));
    assert!(git.owned);
}

#[test]
fn git_folders_are_owned_only_if_they_point_back() {
    let scratch = Scratch::new();
    scratch.sh("git init -q lib; git -C lib commit -qm a --allow-empty; git init -q app; cd app
                git -c protocol.file.allow=always submodule -q add ../lib");
    scratch.write("impostor/.git", "gitdir: ../lib/.git\n");
    let is_owned = |name| Project::discover(&scratch.path(name), None).unwrap().git.unwrap().owned;
    assert!(is_owned("app/lib"));
    assert!(!is_owned("impostor"));
}

#[test]
fn a_work_tree_at_the_home_folder_does_not_count() {
    let scratch = Scratch::new();
    scratch.sh("git init -q; mkdir notes");
    let project = Project::discover(&scratch.path("notes"), Some(&scratch.root)).unwrap();
    assert_eq!((&project.root, &project.git), (&scratch.path("notes"), &None));
    assert!(!project.holds_home());
    assert!(Project::discover(&scratch.root, Some(&scratch.root)).unwrap().holds_home());
}

#[test]
fn the_top_of_the_tree_has_folders_first_and_counts_the_rest() {
    let scratch = Scratch::new();
    for name in ["src/a", "a b", "README", ".git/HEAD", ".github/ci"] {
        scratch.write(name, "");
    }
    assert_eq!(top_of_tree(&scratch.root, 100), "src/ README \"a b\" .github/");
    assert_eq!(top_of_tree(&scratch.root, 12), "src/ README (2 more)");
}
