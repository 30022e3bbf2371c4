//! Small tasks for a real model, through each of llama.cpp's endpoints and in text mode.
//!
//! ```sh
//! TRENCH_TEST_URL=http://127.0.0.1:8080 cargo test --test e2e real_model -- --ignored --nocapture
//! ```
//!
//! `TRENCH_TEST_MODEL` names the model, where the server cares. With `TRENCH_TEST_RECORD=DIR`, requests
//! go through the strict server and `curl`, and each raw stream is saved there, to serve as a fixture.

use std::env::var;
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use trench_testkit::{Project, Run, Server, Turn, Wire};

/// The tests take turns at one path, so that the server can reuse what it has read.
fn project() -> (MutexGuard<'static, ()>, Project) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    (turn, Project::at_steady_path(crate::TRENCH))
}

fn server_url() -> String {
    var("TRENCH_TEST_URL").expect("TRENCH_TEST_URL must name a server, without /v1")
}

fn model_id() -> String {
    var("TRENCH_TEST_MODEL").unwrap_or("local".into())
}

/// Gives the model a task, and returns its answer.
fn ask(project: &Project, wire: Wire, task: &str, prompt: &str) -> String {
    let url = server_url();
    let name = format!("{wire:?}-{task}").to_lowercase();
    let recorder = var("TRENCH_TEST_RECORD").ok().map(|folder| recorder(url.clone(), folder, name));
    let provider = match wire {
        Wire::Messages => "anthropic",
        Wire::Responses => "openai",
        Wire::Chat | Wire::Text => "llamacpp",
    };
    let model = format!("{provider}/{}", model_id());
    // A weak model may repeat itself until it is stopped.
    project.config(&format!(
        "providers.{provider}.first_token_seconds = 900\nmodels.'{model}'.max_output = 300"
    ));
    let base_url = recorder.as_ref().map_or(url, Server::url) + "/v1";
    let how = if wire == Wire::Text { "text" } else { "native" };
    let mut command = project.trench();
    command.args(["--model", &model, "--base-url", &base_url, "--tool-calls", how]);
    let run = Run::within(
        Duration::from_secs(1800),
        command.args(["--max-steps", "4", "-p", prompt]),
        "",
    );
    println!("{}{}", run.stderr, run.stdout);
    recorder.inspect(Server::assert_valid_and_extending);
    run.success().stdout
}

fn recorder(url: String, folder: String, name: String) -> Server {
    Server::with(move |request| {
        let mut curl = Command::new("curl");
        curl.env_clear().args(["-sS", "--json", "@-", &format!("{url}{}", request.path())]);
        let stream =
            Run::within(Duration::from_secs(900), &mut curl, request.body()).success().stdout;
        std::fs::write(Path::new(&folder).join(format!("{name}-{}.sse", request.index)), &stream)
            .unwrap();
        Turn::raw(200, stream)
    })
}

fn answer_a_question(wire: Wire) {
    let (_turn, project) = project();
    project.write("notes.txt", "Lunch is at noon.\nThe door code is 4817.\n");
    assert!(
        ask(&project, wire, "question", "What is the door code in notes.txt?").contains("4817")
    );
}

fn create_and_run_a_script(wire: Wire) {
    let (_turn, project) = project();
    let prompt =
        "Write the file product.sh with the line: echo $((1234 * 4321))\nThen run: bash product.sh";
    let answer = ask(&project, wire, "script", prompt);
    let output = Run::of(project.program("bash").arg("product.sh"), "").success().stdout;
    assert!(output.contains("5332114") && answer.replace(',', "").contains("5332114"), "{output}");
}

fn change_a_file(wire: Wire) {
    let (_turn, project) = project();
    project.write("server.ini", "host = localhost\nport = 8080\ndebug = false\n");
    ask(&project, wire, "change", "Change the port in server.ini to 9090.");
    assert_eq!(project.read("server.ini"), "host = localhost\nport = 9090\ndebug = false\n");
}

#[test]
#[ignore = "needs a model server at TRENCH_TEST_URL"]
fn a_session_goes_on_after_a_compaction() {
    let (_turn, project) = project();
    let model = format!("llamacpp/{}", model_id());
    project.config(&format!("models.'{model}'.window = 2048"));
    let stock = |fruit| (1..=45).map(|n| format!("Shelf {n} holds {} {fruit}.\n", n * 7)).collect();
    let [pears, plums]: [String; 2] = ["pears", "plums"].map(stock);
    project
        .write("pears.txt", &pears)
        .write("plums.txt", &plums)
        .write("other.txt", pears + &plums);
    let prompts = "My cat is called Mango. What is on shelf 2 in pears.txt?\n\
        What is on shelf 3 in plums.txt?\nWhat is on shelf 4 in other.txt?\nWhat is my cat called?\n";
    let mut command = project.trench();
    command.args(["--json", "--model", &model, "--base-url", &(server_url() + "/v1")]);
    let events = Run::within(Duration::from_secs(1800), &mut command, prompts).success().stdout;
    println!("{events}");
    let (_, later) = events.split_once(r#""type":"compacted""#).expect("it never compacted");
    assert!(later.lines().last().unwrap().contains("Mango"));
}

macro_rules! on_wires {
    ($($module:ident: $wire:ident),*) => {$(
        mod $module {
            on_wires!($wire => answer_a_question, create_and_run_a_script, change_a_file);
        }
    )*};
    ($wire:ident => $($task:ident),*) => {$(
        #[test]
        #[ignore = "needs a model server at TRENCH_TEST_URL"]
        fn $task() {
            super::$task(super::Wire::$wire);
        }
    )*};
}

on_wires!(messages: Messages, responses: Responses, chat: Chat, text: Text);
