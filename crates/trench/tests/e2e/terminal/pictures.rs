//! Snapshots of the main screens. `INSTA_UPDATE=always` rewrites them.

use trench_testkit::vt100::Color;
use trench_testkit::{Project, Server, Terminal, Turn, Wire, json};

use super::{open_sized, say};
use crate::project;

const ANSWER: &str = "## Fixed

The **retry loop** in `client.py` swallowed *every* error, so a bad key was tried nine times.

1. It stops on an error
2. It goes on after a time-out:
   - at once

```python
fetch(\"/orders\")  # may raise
```

| Error | Retried | Why |
|---|:-:|---|
| Timeout | yes | It passes by itself |
| Other | no | Asking again will not help |

> Callers now see errors.";

fn client() -> Project {
    let project = project();
    project.write("client.py", "for n in range(9):\n    try:\n        return get(url)\n    except Exception:\n        continue\n");
    project
}

fn edit() -> Turn {
    Turn::call(
        "edit_file",
        json!({"path": "client.py", "old_str": "Exception", "new_str": "Timeout"}),
    )
}

fn script(turns: impl IntoIterator<Item = Turn>) -> Server {
    Server::start(turns.into_iter().map(|turn| turn.usage(30_000, 0, 100)))
}

/// The screen from `start` on, without the times, which differ from run to run.
fn picture(terminal: &Terminal, start: &str) -> String {
    let text = terminal.text();
    let is_time = |word: &str| word.strip_suffix('s').is_some_and(|it| it.parse::<u8>().is_ok());
    let line = |line: &str| {
        let words = line.trim_end().split(' ').map(|word| if is_time(word) { "Ns" } else { word });
        words.collect::<Vec<_>>().join(" ") + "\n"
    };
    let lines = text[text.find(start).unwrap()..].lines();
    lines.filter(|line| !line.starts_with("  Took ")).map(line).collect()
}

#[test]
fn a_whole_task_wide_and_narrow() {
    for columns in [80, 40] {
        let items = json!([{"text": "Mend the loop", "status": "done"}, {"text": "Tell callers", "status": "pending"}]);
        let server = script([
            Turn::reasoning("The loop catches too much.")
                .and_text("I'll look at the loop.")
                .and_call("read_file", json!({"path": "client.py"})),
            Turn::call("search_files", json!({"pattern": "Timeout"})),
            edit().and_call("todo", json!({"items": items})),
            super::run("echo 1 passed; exit 3"),
            Turn::text(ANSWER),
        ]);
        let project = client();
        let terminal = open_sized(&mut project.command(&server, Wire::Messages), columns, 24);
        say(&terminal, "Why is a bad key tried again and again? Fix it.", "Changed client.py");
        insta::assert_snapshot!(format!("task_{columns}"), picture(&terminal, "› Why"));
    }
}

#[test]
fn a_question_with_its_changed_words_marked() {
    let (project, server) = (client(), script([edit()]));
    let mut trench = project.command(&server, Wire::Messages);
    let terminal = open_sized(trench.args(["--mode", "ask"]), 80, 24);
    terminal.enter("Fix it.").wait_for("stop");
    insta::assert_snapshot!("question", picture(&terminal, "› Fix"));

    let marked = |colour| {
        terminal.look(|screen| {
            let cells = (0..24 * 80).filter_map(|at| screen.cell(at / 80, at % 80));
            let marked =
                cells.filter(|cell| cell.inverse() && cell.fgcolor() == Color::Idx(colour));
            marked.map(|cell| cell.contents()).collect::<String>()
        })
    };
    assert_eq!([1, 2].map(marked), ["Exception", "Timeout"]);
}

#[test]
fn work_under_way() {
    let items = json!([{"text": "Run the tests", "status": "in_progress"}]);
    let server = script([
        Turn::call("todo", json!({"items": items})),
        super::run("echo $((6 * 7)) passed; sleep 600"),
    ]);
    let project = project();
    let terminal = open_sized(&mut project.command(&server, Wire::Messages), 80, 24);
    terminal.enter("Test it.").wait_for("42 passed").wait_for("sleep 600 · ");
    terminal.enter("Only the quick ones.").wait_for("next step");
    let picture = picture(&terminal, "› Test").replace(|c| ('⠀'..='⣿').contains(&c), "⠋");
    insta::assert_snapshot!("working", picture);
}

#[test]
fn the_menu_of_commands() {
    let (project, server) = (project(), script([]));
    let terminal = open_sized(&mut project.command(&server, Wire::Messages), 80, 24);
    terminal.send("/re").wait_for("› /re");
    insta::assert_snapshot!("menu", picture(&terminal, "› /re"));
}

#[test]
fn the_first_run() {
    let project = project();
    let terminal = Terminal::start(&mut project.trench(), 80, 24);
    insta::assert_snapshot!("first_run", picture(terminal.wait_for("esc cancel"), "No model"));
}
