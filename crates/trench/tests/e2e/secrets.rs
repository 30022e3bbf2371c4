//! Secret values reach neither the model nor anything that Trench stores or shows.

use std::path::Path;

use trench_testkit::{Project, Run, Server, Turn, Wire, json};

use crate::commands::{results, run, saved_path};
use crate::project;

const TOKEN: &str = "q7Zk2mX9vB4nL8wR1tY6pD3s";

fn with_env_file() -> Project {
    let project = project();
    project
        .write(".env", format!("SERVICE_TOKEN={TOKEN}\nPORT=3000\nPOSTGRES_PASSWORD=postgres\n"));
    project
}

fn read(path: &str) -> Turn {
    Turn::call("read_file", json!({"path": path}))
}

/// All text in the files below `folder`.
fn stored(folder: &Path) -> String {
    let text = |path: &Path| match path.is_dir() {
        true => stored(path),
        false => String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned(),
    };
    folder.read_dir().unwrap().map(|entry| text(&entry.unwrap().path())).collect()
}

#[test]
fn a_secret_reached_by_read_search_or_a_command_shows_nowhere() {
    let project = with_env_file();
    project.write("copy.txt", format!("{}{TOKEN}{}\n", "x ".repeat(995), " x".repeat(900)));
    let server = Server::start([
        read(".env"),
        read("copy.txt"),
        Turn::call("search_files", json!({"pattern": "q7Z|SERVICE"})),
        run(". ./.env; echo \"have ${#SERVICE_TOKEN}: $SERVICE_TOKEN\""),
        run("head -c 28 .env; sleep 0.4; tail -c +29 .env"),
        run("seq 30000; cat .env; seq 30000"),
        Turn::text("Done."),
    ]);
    let agent = project.run(&server, Wire::Messages, ["--json", "-p", "Go."]).success();

    let last = server.request(6);
    let results = last.all_results();
    assert!(results[0].text.contains("SERVICE_TOKEN=[masked:SERVICE_TOKEN]"), "{results:?}");
    assert!(results[0].text.contains("PORT=3000"));
    assert_eq!(results[3].text, "have 24: [masked:SERVICE_TOKEN]");
    assert!(project.read(saved_path(&results[5].text)).contains("=[masked:SERVICE_TOKEN]"));
    let sessions = stored(&project.home().join(".local/state/trench/sessions"));
    for text in [last.body(), &agent.stdout, &agent.stderr, &sessions] {
        assert!(!text.contains(&TOKEN[..6]) && !text.contains(&TOKEN[18..]), "{text}");
    }
}

#[test]
fn a_mask_is_never_written_back() {
    let project = with_env_file();
    let before = project.read(".env");
    let content = "RENAMED=[masked:SERVICE_TOKEN]\nPORT=4000\n";
    let [_, write, command, edit] = results(
        &project,
        [
            read(".env"),
            Turn::call("write_file", json!({"path": ".env", "content": content})),
            run(&format!("echo '{content}' > .env")),
            Turn::call("edit_file", json!({"path": ".env", "old_str": "3000", "new_str": "4000"})),
        ],
    );
    assert!(write.is_error && command.is_error && !edit.is_error, "{write:?} {command:?} {edit:?}");
    assert_eq!(project.read(".env"), before.replace("3000", "4000"));
}

#[test]
fn a_short_password_is_masked_in_its_file_only() {
    let project = with_env_file();
    project.write("compose.yml", "image: postgres\nenvironment:\n  - POSTGRES_PASSWORD=postgres\n");
    let [file, cat, other, echo] = results(
        &project,
        [read(".env"), run("cat .env"), read("compose.yml"), run("echo postgres")],
    );
    assert!(!file.text.contains("postgres") && !cat.text.contains("postgres"), "{file:?} {cat:?}");
    assert_eq!(other.text.matches("postgres").count(), 2);
    assert_eq!(echo.text, "postgres");
}

#[test]
fn secret_files_that_come_and_go_during_a_session_are_masked() {
    let project = project();
    project.write("old/api/.env.local", format!("OLD_KEY={TOKEN}\n"));
    project.write("vault.yml", "db:\n  password: tr0ub4dor-and-three\n");
    project.config("secret_files = ['vault.yml']");
    let [removed, made, configured] = results(
        &project,
        [
            run("cut -d= -f2 old/*/.e*; rm -r old"),
            run(
                "mkdir -p new/deep; v=fresh$((1234*5678))value; echo NEW_KEY=$v >new/deep/.env; echo $v",
            ),
            run("cat vault.yml"),
        ],
    );
    assert_eq!(removed.text, "[masked:OLD_KEY]");
    assert_eq!(made.text, "[masked:NEW_KEY]");
    assert_eq!(configured.text, "db:\n  password: [masked:password]");
}

#[test]
fn commands_get_the_environment_s_secrets_and_the_model_does_not() {
    let server = Server::start([run("echo $DEPLOY_TOKEN $REGION"), Turn::text("Done.")]);
    let project = project();
    let mut command = project.command(&server, Wire::Messages);
    command.env("DEPLOY_TOKEN", TOKEN).env("REGION", "eu-central-1").args(["-p", "Go."]);
    Run::of(&mut command, "").success();
    assert_eq!(server.request(1).results()[0].text, "[masked:DEPLOY_TOKEN] eu-central-1");
}

#[test]
fn no_part_of_a_private_key_shows() {
    let line = |n| format!("Line{n}{TOKEN}+{TOKEN}/{}\n", &TOKEN[..9]);
    let body: String = (1..=5).map(line).collect();
    let key = format!("-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----\n");
    let middle = Turn::call("read_file", json!({"path": "deploy", "offset": 3, "limit": 2}));
    let search = Turn::call("search_files", json!({"pattern": "Line3"}));
    for turn in [run("cat deploy"), run("sed -n 3,4p deploy"), middle, search] {
        let project = project();
        project.write("deploy", &key);
        let [result] = results(&project, [turn]);
        assert!(result.text.contains("[masked:private-key]"), "{result:?}");
        assert!(!result.text.contains(&TOKEN[..6]), "{result:?}");
    }
}

#[test]
fn a_stored_key_and_one_with_a_plain_name_are_masked_like_any_other() {
    let project = project();
    project.write("../home/.local/state/trench/keys.env", format!("GROQ_API_KEY='{TOKEN}'\n"));
    project.config("[providers.groq]\nkey_variables = ['GROQ_API_KEY', 'CORP_LLM']");
    project.write("AGENTS.md", format!("Use {TOKEN}.")).write("notes", "correct-horse-battery");
    let server =
        Server::start([run("cat AGENTS.md notes; echo \"[$CORP_LLM]\""), Turn::text("Done.")]);
    let mut command = project.command(&server, Wire::Messages);
    Run::of(command.env("CORP_LLM", "correct-horse-battery").args(["-p", "Go."]), "").success();
    let last = server.request(1);
    assert_eq!(last.results()[0].text, "Use [masked:GROQ_API_KEY].[masked:CORP_LLM][]");
    assert!(!last.body().contains(TOKEN));
}
