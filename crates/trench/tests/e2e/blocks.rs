//! A small model, which acts through code blocks.

use trench_testkit::{Project, Run, Server, Turn, Wire, json};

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
fn where_no_file_is_named_it_is_shown_those_that_hold_the_words_of_the_task() {
    let project = project();
    (0..20).for_each(|n| _ = project.write(format!("{n}.txt"), "port of no interest\n"));
    project.write("deep/it.txt", "Exporter port: 9417\n").write(".env", "EXPORTER=hush-hush-1\n");
    let request = run(&project, "Which port do the exporters use?", &["9417."]).request(0);
    let shown = request.user_text();
    assert!(shown.contains("File: deep/it.txt") && shown.matches("File:").count() == 1, "{shown}");
    assert!(!request.system().contains(project.root().to_str().unwrap()));
}

#[test]
fn of_a_long_file_it_is_shown_one_definition_and_what_it_writes_replaces_only_that() {
    let project = project();
    let method =
        |n| format!("\r\n    def get_{n}_(self):\r\n        a = {n}\r\n        return a\r\n");
    let long = format!("class A:{}", (0..90).map(method).collect::<String>());
    project.write("a.py", &long);
    let replies = [
        "File: a.py\n~\nreturn -a\n~",
        "File: a.py\n~\ndef get_7_(self):\n    a = 7\n    return -a\n~",
        "File: a.py\n~\n    def get_7_(self):\n        a = 70\n        return -a\n~",
        "Done.",
    ];
    let server = run(&project, "Fix get_7_.", &replies);
    let shown = server.request(0).user_text();
    assert!(shown.contains("```\n    def get_7_(self):") && !shown.contains("get_8_"), "{shown}");
    assert!(server.request(1).prompt().contains("send the part"));
    let mended = long.replace("= 7\r\n        return a", "= 70\r\n        return -a");
    assert_eq!(project.read("a.py"), mended);
}

#[test]
fn a_part_that_was_shown_for_an_earlier_prompt_is_never_replaced() {
    let project = project();
    let long: String = (0..200).map(|n| format!("def get_{n}_():\n    return 0\n")).collect();
    project.write("a.py", &long);
    let replies = ["Ok.", "Ok.", "File: a.py\n~\ndef get_1_():\n    return 0\n~", "Ok."];
    let server = serving(1, &replies);
    let mut trench = project.command(&server, Wire::Chat);
    Run::of(trench.args(["--mode", "ask"]), "Tidy get_1_\nTidy get_2_\nFix get_1_\n").success();
    assert!(server.request(3).prompt().contains("not overwritten"));
    assert_eq!(project.read("a.py"), long);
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
fn it_is_sent_back_three_times_at_most_while_nothing_is_changed_or_the_last_step_failed() {
    let replies = ["You should.", "~\nls\n~", "Run: false", "Done.", "I give up."];
    let server = run(&project(), "Fix it.", &replies);
    assert!(server.request(1).user_text().contains("Nothing has been changed"));
    assert!(server.request(2).prompt().contains("That code block did nothing"));
    assert!(server.request(3).prompt().contains("The task: Fix it."));
    assert!(server.request(4).prompt().contains("The last step failed"));
}

#[test]
fn it_is_asked_to_check_the_mending_of_what_failed() {
    let server =
        run(&project(), "a fails.", &["File: a\n~\ntrue\n~", "Done.", "Run: sh a", "Yes."]);
    assert!(server.request(2).user_text().contains("Check that it works"));
}

#[test]
fn a_command_that_was_only_shown_or_left_out_is_asked_for_and_never_run_unasked() {
    let project = project();
    let server = run(&project, "Make b.", &["~\ntouch a\n~", "Run: touch b", "Done."]);
    assert!(server.request(1).prompt().contains("Run:\n```\ntouch a\n```"));
    assert!(!project.path("a").exists());
    let server = run(&project, "Write c and run it.", &["File: c\n~\n:\n~", "Done.", "I cannot."]);
    assert!(server.request(2).prompt().contains("No command has been run"));
}

#[test]
fn a_block_with_no_label_is_sent_back_with_the_name_of_the_file_that_it_is_for() {
    let project = project();
    project.write("a.sh", "set -e\necho old\n").write("b.sh", "true\n");
    let server = run(&project, "Fix it.", &["~\nset -e\necho new\n~", "Run: touch c", "Done."]);
    assert!(server.request(1).prompt().contains("\"File: a.sh\""));
    assert_eq!(project.read("a.sh"), "set -e\necho old\n");
    let server =
        run(&project, "Like b.sh, write new.sh.", &["~\nfalse\n~", "Run: touch d", "Done."]);
    assert!(server.request(1).prompt().contains("\"File: new.sh\""));
}

#[test]
fn to_move_files_it_is_shown_only_their_names_and_pointed_to_a_command() {
    let project = project();
    project.write("a.txt", "inside\n");
    let told =
        run(&project, "Rename a.txt to b.", &["Run: mv a.txt b", "Done."]).request(0).prompt();
    assert!(told.ends_with("a shell command.") && !told.contains("inside"), "{told}");
}

#[test]
fn a_large_model_and_one_that_is_told_to_keep_the_tools_api() {
    for (parameters, flags) in [(8_000_000_000, &[][..]), (1, &["--tool-calls", "native"])] {
        let (project, server) = (project(), serving(parameters, &["Run: touch a"]));
        project.run(&server, Wire::Chat, flags.iter().copied().chain(["-p", "Fix it."])).success();
        assert!(!server.request(0).tools().is_empty() && !project.path("a").exists());
    }
}
