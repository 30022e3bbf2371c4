//! `trench models` and `trench demo`.

use trench_testkit::{KEY, Run, Server, json};

use crate::project;

#[test]
fn models_lists_what_can_be_used_and_what_the_rest_need() {
    let ollama = Server::start([])
        .page("/v1/models", json!({"data": [{"id": "qwen3"}, {"id": "x\u{1b}[2J"}]}));
    let project = project();
    let mut command = project.trench();
    command.arg("models").env("OPENAI_API_KEY", KEY).env("OLLAMA_BASE_URL", ollama.url());

    let listing = Run::of(&mut command, "").success().stdout;

    let words = listing.split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in [
        "anthropic: needs ANTHROPIC_API_KEY",
        "openai: key from OPENAI_API_KEY",
        "openai/gpt-6.2-sol 922k $2.00 in, $10.00 out per million tokens (default)",
        "ollama/qwen3 free",
        "llamacpp: No list of models at",
        "compatible: needs --base-url",
    ] {
        assert!(words.contains(expected), "{expected}\n{listing}");
    }
    assert!(!listing.contains(KEY) && !listing.contains('\u{1b}'));
}

#[test]
fn the_demo_sees_a_test_fail_mends_the_shop_and_leaves_nothing_behind() {
    let project = project();
    project.config("this is not even TOML").write("../tmp/.keep", "");

    let run =
        Run::of(project.trench().arg("demo").env("TMPDIR", project.path("../tmp")), "").success();

    let mut rest = run.stdout.as_str();
    for expected in
        ["replay", "README.md:3", "FAILED: an order of 5000", "subtotal >= FREE_FROM", "Fixed."]
    {
        rest = rest.split_once(expected).unwrap_or_else(|| panic!("{expected}\n{}", run.stdout)).1;
    }
    assert_eq!(run.stdout.matches("FAILED").count(), 1);
    assert_eq!(project.root().read_dir().unwrap().count(), 0);
    assert_eq!(project.path("../tmp").read_dir().unwrap().count(), 1);
    assert!(!project.home().join(".local").exists());
}

#[test]
fn the_demo_speaks_json_too() {
    let result =
        Run::of(project().trench().args(["demo", "--json"]), "").success().events().pop().unwrap();
    assert_eq!((&result["status"], &result["cost_usd"]), (&json!("done"), &json!(0.0)));
}
