//! A small model, which acts through code blocks.

use trench_testkit::{Project, Server, Turn, Wire, json};

use crate::project;

/// A server that says how large its model is, as llama.cpp does. `~` stands for a fence.
fn serving(parameters: u64, replies: &[&str]) -> Server {
    let page = json!({"data": [{"id": "m", "meta": {"n_ctx": 16384, "n_params": parameters}}]});
    let turns = replies.iter().map(|text| Turn::text(text.replace('~', "```")));
    Server::start(turns).page("/v1/models", page)
}

fn run(project: &Project, prompt: &str, replies: &[&str]) -> Server {
    let server = serving(3_000_000_000, replies);
    project.run(&server, Wire::Chat, ["-p", prompt]).success();
    assert_eq!(server.requests().len(), replies.len());
    server.assert_valid_and_extending();
    server
}

#[test]
fn it_is_shown_a_tiny_project_and_writes_and_runs_through_blocks() {
    let project = project();
    project.write("a.sh", "echo old\r\n").write(".env", "TOKEN=do-not-show-this-value\n");
    let replies = ["File: a.sh\n~\necho new\n~\nRun:\n~sh\nsh a.sh\n~\nIt said: made up", "Done."];
    let server = run(&project, "Fix it.", &replies);
    assert!(server.request(0).tools().is_empty());
    assert!(server.request(0).user_text().contains("File: a.sh\n```\necho old\n```"));
    assert!(!server.request(0).user_text().contains("TOKEN"));
    assert!(server.request(1).user_text().contains("Result:\n```\nnew\n```"));
    assert!(!server.request(1).body().contains("made up"));
    assert_eq!(project.read("a.sh"), "echo new\r\n");
}

#[test]
fn of_a_larger_project_it_is_shown_the_named_files_and_edits_a_long_one_in_part() {
    let project = project();
    let long: String = (0..500).map(|n| format!("line {n}\n")).collect();
    project.write("src/long.txt", &long).write("other.txt", "unnamed\n").write("b", "bee\n");
    let replies = ["Edit: src/long.txt\n~\nline 499\n~\n~\nend\n~", "Done."];
    let shown = run(&project, "Fix long.txt and ./b.", &replies).request(0).user_text();
    assert!(
        shown.contains("Edit: src/long.txt") && shown.contains("bee") && !shown.contains("unnamed"),
        "{shown}"
    );
    assert_eq!(project.read("src/long.txt"), long.replace("line 499", "end"));
}

#[test]
fn a_part_does_not_replace_the_whole_file_unless_it_is_sent_twice() {
    let project = project();
    project.write("a", "1\n2\n3\n");
    let part = "File: a\n~\n1\n~";
    let server = run(&project, "What is first?", &[part, "It is 1."]);
    assert!(server.request(1).user_text().contains("leaves lines out"));
    assert_eq!(project.read("a"), "1\n2\n3\n");
    run(&project, "What is there?", &["Run: ls", "File: a\n~\n~", "File: a\n~\nx\ny\n~", "Ok."]);
    assert_eq!(project.read("a"), "1\n2\n3\n");
    run(&project, "Remove all but the first.", &[part, part, "Done."]);
    assert_eq!(project.read("a"), "1\n");
}

#[test]
fn it_is_sent_back_twice_at_most_while_nothing_is_changed_or_the_last_step_failed() {
    let server = run(&project(), "Fix it.", &["You should.", "Run: false", "Done.", "I give up."]);
    assert!(server.request(1).user_text().contains("Nothing has been changed"));
    assert!(server.request(3).user_text().contains("The last step failed"));
}

#[test]
fn it_is_asked_to_check_the_mending_of_what_failed() {
    let server =
        run(&project(), "a fails.", &["File: a\n~\ntrue\n~", "Done.", "Run: sh a", "Yes."]);
    assert!(server.request(2).user_text().contains("Check that it works"));
}

#[test]
fn a_large_model_and_one_that_is_told_to_keep_the_tools_api() {
    for (parameters, flags) in [(8_000_000_000, &[][..]), (1, &["--tool-calls", "native"])] {
        let (project, server) = (project(), serving(parameters, &["Run: touch a"]));
        project.run(&server, Wire::Chat, flags.iter().copied().chain(["-p", "Fix it."])).success();
        assert!(!server.request(0).tools().is_empty() && !project.path("a").exists());
    }
}
