//! The five file tools.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use trench_testkit::{Item, Project, Run, Server, ToolResult, Turn, Wire, json};

use crate::{TRENCH, project};

fn read(path: &str) -> Turn {
    Turn::call("read_file", json!({"path": path}))
}

fn read_lines(path: &str, offset: usize, limit: usize) -> Turn {
    Turn::call("read_file", json!({"path": path, "offset": offset, "limit": limit}))
}

fn write(path: &str, content: &str) -> Turn {
    Turn::call("write_file", json!({"path": path, "content": content}))
}

fn edit(path: &str, old: &str, new: &str) -> Turn {
    Turn::call("edit_file", json!({"path": path, "old_str": old, "new_str": new}))
}

fn script(calls: impl IntoIterator<Item = Turn>) -> Server {
    Server::start(calls.into_iter().chain([Turn::text("Done.")]))
}

fn results<const N: usize>(server: &Server) -> [ToolResult; N] {
    server.assert_valid_and_extending();
    server.requests().last().unwrap().all_results().try_into().unwrap()
}

/// Makes each call in a step of its own, and returns what the model was told.
fn call<const N: usize>(project: &Project, calls: [Turn; N]) -> [ToolResult; N] {
    let server = script(calls);
    project.run(&server, Wire::Messages, ["-p", "Go"]).success();
    results(&server)
}

#[track_caller]
fn assert_refused(result: &ToolResult, reason: &str) {
    assert!(result.is_error && result.text.contains(reason), "{result:?}");
}

#[test]
fn an_edit_needs_no_read_and_gives_the_person_a_diff() {
    let project = project();
    project.write("a.txt", b"caf\xE9\r\nn=1\r\nend");
    let server = script([edit("a.txt", "n=1\n", "n=2\nm=$1\n")]);
    let run = project.run(&server, Wire::Messages, ["-p", "Go", "--json"]).success();

    assert_eq!(fs::read(project.path("a.txt")).unwrap(), b"caf\xE9\r\nn=2\r\nm=$1\r\nend");
    assert_eq!(results::<1>(&server)[0].text, "Edited a.txt at line 2.");
    let events = run.events();
    let diff = events.iter().find_map(|event| event["diff"]["unified"].as_str()).unwrap();
    assert!(diff.contains(" café\n-n=1\n+n=2\n+m=$1\n"), "{diff}");
}

#[test]
fn an_edit_says_when_it_adapted_missed_or_broke_something() {
    let project = project();
    project.write("a.py", "def f():\n\treturn 1\n");
    let [adapted, missed, broken, wrong_path] = call(
        &project,
        [
            edit("a.py", "    return 1", "    return 2"),
            edit("a.py", "def f():\n    return one", "pass"),
            edit("a.py", "def f():", "def f()"),
            edit("src/a.py", "x", "y"),
        ],
    );
    assert!(adapted.text.contains("indentation"), "{adapted:?}");
    assert_refused(&missed, "lines 1-2:\ndef f():\n\treturn 2");
    assert!(!broken.is_error && broken.text.contains("syntax error at line 1"), "{broken:?}");
    assert_refused(&wrong_path, "Did you mean a.py?");
    assert_eq!(project.read("a.py"), "def f()\n\treturn 2\n");
}

#[test]
fn an_empty_old_str_creates_a_file_and_replaces_none() {
    let project = project();
    let [created, again, folder] =
        call(&project, [edit("new/a", "", "1"), edit("new/a", "", "2"), write("other/", "")]);
    assert_eq!(created.text, "Created new/a.");
    assert_refused(&again, "exists");
    assert_refused(&folder, "folder");
    assert_eq!(project.read("new/a"), "1");
}

#[test]
fn mode_and_links_survive_an_edit() {
    let project = project();
    project.write("run", "one\n");
    fs::set_permissions(project.path("run"), Permissions::from_mode(0o755)).unwrap();
    symlink("run", project.path("soft")).unwrap();
    fs::hard_link(project.path("run"), project.path("hard")).unwrap();
    call(&project, [edit("soft", "one", "three")]);
    assert!(project.path("soft").is_symlink());
    assert_eq!(project.read("hard"), "three\n");
    assert_eq!(fs::metadata(project.path("run")).unwrap().permissions().mode() & 0o777, 0o755);
}

#[test]
fn a_write_that_runs_out_of_space_leaves_the_original_and_nothing_else() {
    let project = project();
    let original = "x\n".repeat(5000);
    project.write("plain", &original).write("linked", &original);
    fs::hard_link(project.path("linked"), project.path("twin")).unwrap();
    let grow = |path| {
        let new = "y".repeat(500);
        Turn::call(
            "edit_file",
            json!({"path": path, "old_str": "x", "new_str": new, "replace_all": true}),
        )
    };
    let server = script([grow("plain"), grow("linked")]);
    // A limit on the size of files fails a write part of the way, as a full disk does.
    let mut limited = project.program("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 1000; exec \"$0\" -p Go", TRENCH]);
    limited.envs(
        project
            .command(&server, Wire::Messages)
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    Run::of(&mut limited, "").success();

    results::<2>(&server).iter().for_each(|result| assert_refused(result, "not written"));
    assert!(project.read("plain") == original && project.read("linked") == original);
    assert_eq!(fs::read_dir(project.root()).unwrap().count(), 3);
}

#[test]
fn an_overwrite_needs_a_whole_read() {
    let project = project();
    project.write("a", "\u{FEFF}1\r\n2\r\n3\r\n");
    let [unread, part, in_part, _, whole, _, again] = call(
        &project,
        [
            write("a", "w\n"),
            read_lines("a", 1, 2),
            write("a", "x\n"),
            read_lines("./a", 3, 9),
            write("a", "y\n"),
            edit("a", "y", "yy"),
            write("a", "z\n"),
        ],
    );
    assert_refused(&unread, "not read");
    assert_eq!(part.text, "1\n2\n[lines 1-2 of 3; next: offset=3]");
    assert_refused(&in_part, "offset=3");
    assert!(!whole.is_error && !again.is_error);
    assert_eq!(project.read("a"), "\u{FEFF}z\r\n");
}

#[test]
fn a_file_that_cannot_be_read_whole_is_not_overwritten_and_no_read_is_advised() {
    let project = project();
    project.write("min.js", "x".repeat(100_000));
    let [_, refused] = call(&project, [read("min.js"), write("min.js", "y")]);
    assert_refused(&refused, "too large to read whole");
}

#[test]
fn an_overwrite_of_the_persons_change_is_refused_with_their_diff() {
    let project = project();
    project.write("a", "one\ntwo\n").write("b", "same\n");
    let (a, b) = (project.path("a"), project.path("b"));
    let mut turns =
        [read("a").and_call("read_file", json!({"path": "b"})), write("a", "x"), write("b", "x")]
            .into_iter();
    let server = Server::with(move |request| {
        if request.all_results().len() == 2 {
            // The size and time of `a` stay, and those of `b` tell of a change that is none.
            let time = fs::metadata(&a).unwrap().modified().unwrap();
            fs::write(&a, "one\nTWO\n").unwrap();
            fs::File::open(&a).unwrap().set_modified(time).unwrap();
            fs::write(&b, "same\n").unwrap();
        }
        turns.next().unwrap_or_else(|| Turn::text("Done."))
    });
    project.run(&server, Wire::Messages, ["-p", "Go"]).success();
    assert_refused(&results::<4>(&server)[2], "-two\n+TWO");
    assert_eq!([project.read("a"), project.read("b")], ["one\nTWO\n", "x"]);
}

#[test]
fn reading_what_is_unchanged_again_costs_one_line() {
    let project = project();
    project.write("a", "one\ntwo\n");
    let [first, again, part, _, changed] = call(
        &project,
        [read("a"), read("./a"), read_lines("a", 2, 1), edit("a", "two", "2"), read("a")],
    );
    assert_eq!(first.text, "one\ntwo\n");
    assert!(again.text.starts_with("[unchanged") && part.text == again.text);
    assert_eq!(changed.text, "one\n2\n");
}

#[test]
fn a_long_source_file_comes_with_an_outline() {
    let project = project();
    let body = "    step()\n".repeat(99);
    project.write("a.py", (0..80).map(|n| format!("def f{n}():\n{body}")).collect::<String>());
    let [start, end] = call(&project, [read("a.py"), read_lines("a.py", 7901, 1)]);
    assert!(
        start.text.contains("of 8000; next: offset=") && start.text.contains("\n7901: def f79")
    );
    assert!(end.text.starts_with("def f79():\n["), "{end:?}");
}

#[test]
fn what_cannot_be_shown_gets_a_short_answer() {
    let project = project();
    project.write("bin", [0; 5000]).write("line", "x".repeat(30 << 20)).write("dir/a", "");
    Run::of(project.program("mkfifo").arg("fifo"), "").success();
    let server =
        script(["bin", "line", "dir", "fifo", "/dev/zero", "dir/a"].map(read).into_iter().chain([
            write("fifo", "x"),
            edit("bin", "a", "b"),
            read_lines("line", 5, 1),
        ]));
    project.run(&server, Wire::Messages, ["-p", "Go", "--mode", "full"]).success();
    let words = [
        "binary",
        "30 MB",
        "folder, with: a",
        "FIFO",
        "device",
        "empty",
        "FIFO",
        "binary",
        "past the end",
    ];
    for (result, word) in results::<9>(&server).iter().zip(words) {
        assert!(result.text.contains(word) && result.text.len() < 1200, "{result:?}");
    }
}

#[test]
fn an_image_goes_to_the_model() {
    let project = project();
    let pixel =
        b"GIF89a\x01\0\x01\0\x80\0\0\xFF\xFF\xFF\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    project.write("dot", pixel).write("cut.gif", &pixel[..20]);
    let server = script([read("dot"), read("cut.gif")]);
    project.run(&server, Wire::Messages, ["-p", "Go"]).success();
    let [shown, broken] = results(&server);
    assert_eq!(shown.text, "[image, 1x1]");
    assert_refused(&broken, "not a usable image");
    assert_eq!(
        server.request(2).items().iter().filter(|item| matches!(item, Item::Image(_))).count(),
        1
    );
}

#[test]
fn paths_start_from_the_working_folder_and_reach_the_whole_project() {
    let project = project();
    project
        .write("top", "needle\n")
        .write("sub/a", "needle\n")
        .write(".gitignore", "*.log\n")
        .commit();
    project.write("sub/a.log", "needle\n").write(".env", "NEEDLE=needle\n");
    let server = script([
        Turn::call("list_files", json!({})),
        Turn::call("search_files", json!({"pattern": "needle", "path": ".."})),
        read("../top"),
    ]);
    Run::of(
        project
            .command(&server, Wire::Messages)
            .args(["-p", "Go"])
            .current_dir(project.path("sub")),
        "",
    )
    .success();
    assert_eq!(
        results(&server).map(|result| result.text),
        ["a", "a:1: needle\n../top:1: needle", "needle\n"]
    );
}

#[test]
fn a_glob_works_as_a_path() {
    let project = project();
    project.write("src/deep/a.rs", "x\n").write("src/b.md", "x\n").write("c.rs", "x\n");
    let list = Turn::call("list_files", json!({"path": "src/**/*.rs"}));
    let search = Turn::call("search_files", json!({"pattern": "x", "path": "*.md"}));
    let results = call(&project, [list, search]);
    assert_eq!(results.map(|result| result.text), ["src/deep/a.rs", "src/b.md:1: x"]);
}

#[test]
fn no_path_leads_out_of_the_project() {
    let project = Project::under(TRENCH, env!("CARGO_TARGET_TMPDIR"));
    project.write("../outside/a", "private words\n").write("../home/a", "private words\n");
    symlink("../outside", project.path("folder")).unwrap();
    symlink("../outside/a", project.path("file")).unwrap();
    symlink("../outside/new", project.path("dangling")).unwrap();
    let absolute = project.path("../outside/a").canonicalize().unwrap();
    let existing =
        ["../outside/a", absolute.to_str().unwrap(), "~/a", "folder/a", "file", "no/../folder/a"];
    let mut calls: Vec<_> = existing
        .into_iter()
        .flat_map(|path| [read(path), edit(path, "private", "x"), edit(path, "private word!", "x")])
        .collect();
    calls.extend(["dangling", "folder/deep/b", "../project-2/a"].map(|path| write(path, "x")));
    calls.push(Turn::call("list_files", json!({"path": "folder"})));
    calls.push(Turn::call("search_files", json!({"pattern": "words", "path": ".."})));
    calls.push(Turn::call("search_files", json!({"pattern": "words"})));
    let server = script(calls);
    project.run(&server, Wire::Messages, ["-p", "Go"]).success();

    let [refused @ .., inside] = results::<24>(&server);
    assert!(
        refused.iter().all(|result| result.is_error && !result.text.contains("words")),
        "{refused:#?}"
    );
    assert!(inside.text.starts_with("No matches"), "{inside:?}");
    assert_eq!(project.read("../outside/a"), "private words\n");
    assert_eq!(fs::read_dir(project.path("../outside")).unwrap().count(), 1);
    assert!(!project.path("../project-2").exists());
}

#[test]
fn a_secret_file_can_be_changed_around_its_secrets() {
    let project = project();
    let secret = "made-up-value-9f8e7d6c5b4a";
    project.write(".env", format!("API_TOKEN={secret}\r\nPORT=1\r\n"));
    let line = "API_TOKEN=[masked:API_TOKEN]\n";
    let [shown, plain, quoting, whole, moved, missed] = call(
        &project,
        [
            read(".env"),
            edit(".env", "PORT=1", "PORT=2"),
            edit(".env", &format!("{line}PORT=2"), &format!("{line}PORT=3")),
            write(".env", &format!("# Local\n{line}PORT=3\n")),
            write(".env", "OTHER=[masked:API_TOKEN]\n"),
            edit(".env", "API_TOKEN=guess", "x"),
        ],
    );
    assert_eq!(shown.text, format!("{line}PORT=1\n"));
    assert!(!plain.is_error && !quoting.is_error && !whole.is_error, "{quoting:?} {whole:?}");
    assert_refused(&moved, "hidden value");
    assert_refused(&missed, line);
    assert_eq!(project.read(".env"), format!("# Local\r\nAPI_TOKEN={secret}\r\nPORT=3\r\n"));
}

#[test]
fn a_secret_file_is_listed_and_not_searched() {
    let project = project();
    project.write(".env", "PORT=1\n");
    let search = Turn::call("search_files", json!({"pattern": "PORT"}));
    let [listed, found] = call(&project, [Turn::call("list_files", json!({})), search]);
    assert_eq!(listed.text, ".env");
    assert!(found.text.starts_with("No matches"), "{found:?}");
}

#[test]
fn a_secret_that_the_first_edit_removes_stays_out_of_its_diff() {
    let project = project();
    project.write(".env", "API_TOKEN=made-up-value-9f8e7d6c5b4a\n");
    let server = script([edit(".env", "API_TOKEN=", "# ")]);
    let run = project.run(&server, Wire::Messages, ["-p", "Go", "--json"]).success();
    assert!(
        run.stdout.contains("-API_TOKEN=[masked:") && !run.stdout.contains("9f8e"),
        "{}",
        run.stdout
    );
}

#[test]
fn compaction_forgets_what_was_read() {
    let project = project();
    project.write("a", "one line\n".repeat(2000));
    let server = Server::start([
        read("a"),
        Turn::text("Read."),
        Turn::text("Nothing more."),
        Turn::text("The summary."),
        write("a", "x"),
        read("a"),
        Turn::text("Done."),
    ]);
    Run::of(&mut project.command(&server, Wire::Messages), "Read\nMore\n/compact\nAgain\n")
        .success();
    assert_refused(&server.request(5).results()[0], "not read");
    assert!(server.request(6).results()[0].text.starts_with("one line\n"));
}

#[test]
fn a_search_of_the_home_folder_passes_over_credential_stores() {
    let project = project();
    project.write("../home/.aws/credentials", "needle\n").write("../home/notes", "needle\n");
    let server = script([Turn::call("search_files", json!({"pattern": "^needle"}))]);
    let mut command = project.command(&server, Wire::Messages);
    Run::of(command.args(["-p", "Go"]).current_dir(project.home()), "").success();
    assert_eq!(results::<1>(&server)[0].text, "notes:1: needle");
}

#[test]
fn results_fit_a_window_of_four_thousand_tokens() {
    let project = project();
    project.config("[models.\"compatible/small\"]\nwindow = 4096\n");
    project.write("a.py", "def function_name(): pass\n".repeat(500));
    for call in [read("a.py"), Turn::call("search_files", json!({"pattern": "def"}))] {
        let server = script([call]).window(4096);
        project.run(&server, Wire::Chat, ["-p", "Go", "--model", "compatible/small"]).success();
        let [result] = results(&server);
        assert!(
            result.text.contains("def function_name") && result.text.len() < 2200,
            "{result:?}"
        );
    }
}
