//! What is masked and what is left alone, on real files.

use super::*;

const TOKEN: &str = "q7Zk2mX9vB4nL8wR1tY6pD3s";

struct Project {
    folder: tempfile::TempDir,
    secrets: Secrets,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        Self::with(files, &[], &[])
    }

    fn with(files: &[(&str, &str)], globs: &[&str], environment: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let globs: Vec<_> = globs.iter().map(|glob| glob.to_string()).collect();
        let environment = environment.iter().map(|(n, v)| (n.to_string(), v.to_string())).collect();
        let secrets = Secrets::new(&[folder.path().to_owned()], &globs, environment).unwrap();
        let project = Self { folder, secrets };
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn mask(&self, text: &str) -> String {
        self.secrets.mask(text, Origin::Other).into_owned()
    }

    fn show(&self, path: &str) -> String {
        let text = fs::read_to_string(self.folder.path().join(path)).unwrap();
        self.secrets.mask(&text, Origin::File(Path::new(path))).into_owned()
    }
}

/// The lines of a made-up key.
fn key() -> Vec<String> {
    let alphabet = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut random = blake3::Hasher::new().finalize_xof();
    let mut line = |length| {
        let mut bytes = vec![0; length];
        random.fill(&mut bytes);
        bytes.iter().map(|byte| alphabet[usize::from(byte % 64)] as char).collect()
    };
    let armour = |word| format!("-----{word} RSA PRIVATE KEY-----");
    vec![armour("BEGIN"), line(64), line(64), line(64), line(64), line(8), armour("END")]
}

fn assert_no_key_in(text: &str) {
    for line in &key()[1..6] {
        assert!(!text.contains(&line[1..8]), "{line} shows in {text}");
    }
}

#[test]
fn secret_files_are_known_by_name_or_by_configured_glob() {
    let project = Project::with(&[], &["*.vault", "deploy/keys/"], &[]);
    let is_secret = |path: &str| project.secrets.is_secret(&project.folder.path().join(path));
    let secret = ".env a/.env.local prod.env .Renviron .npmrc .pypirc .netrc id_ed25519 tls/site.key \
                  a/b.vault deploy/keys/one";
    secret.split(' ').for_each(|path| assert!(is_secret(path), "{path}"));
    let ordinary =
        ".env.example sample.env .env.local.sample id_rsa.pub env.rs key a/deploy/keys/one";
    ordinary.split(' ').for_each(|path| assert!(!is_secret(path), "{path}"));
    assert!(Secrets::new(&[], &["[".into()], Vec::new()).is_err());
}

#[test]
fn harmless_values_are_left_alone() {
    let text = "PORT=3000\nDEBUG=true\nNODE_ENV=development\nMODEL=claude-sonnet-4-6\n\
                API_URL=https://api.example.com/v1/users\nTOKEN_TTL=3600\nMAX_TOKENS=4096\n\
                TLS_KEY=./certs/site.key\nAUTH_ENABLED=true\nAPI_KEY=\nOTHER_KEY=${API_KEY}\n\
                BUCKET=acme-prod-assets-2024\nAUTHOR=somebody\n";
    assert_eq!(Project::new(&[(".env", text)]).show(".env"), text);
}

#[test]
fn each_format_has_its_secrets_masked() {
    for (file, text, shown) in [
        (
            ".env",
            "\u{feff}export A_KEY=\"TOKEN\" # x\r\n",
            "\u{feff}export A_KEY=\"[masked:A_KEY]\" # x\r\n",
        ),
        (".env", "STRIPE=TOKEN", "STRIPE=[masked:STRIPE]"),
        (".env", "# OLD_KEY=TOKEN", "# OLD_KEY=[masked:OLD_KEY]"),
        (".env", "DB=postgres://app:app@db/app", "DB=postgres://app:[masked:DB]@db/app"),
        (".env", "HOOK=https://h.example/in/TOKEN", "HOOK=https://h.example/in/[masked:HOOK]"),
        (".env", "DB='Host=db;Password=abc'", "DB='Host=db;Password=[masked:DB]'"),
        (".env", "SECRET='one two\nthree four'", "SECRET='[masked:SECRET]\n[masked:SECRET]'"),
        (".npmrc", "//r.example/:_authToken=abc", "//r.example/:_authToken=[masked:_authToken]"),
        (
            ".pypirc",
            "[pypi]\nusername = me\npassword: abc",
            "[pypi]\nusername = me\npassword: [masked:password]",
        ),
        (
            ".netrc",
            "machine h login me password abc",
            "machine h login me password [masked:password]",
        ),
        ("master.key", "TOKEN\n", "[masked:master.key]\n"),
        (
            "a.vault",
            r#"{"user":"me","apiKey":"abc"}"#,
            r#"{"user":"me","apiKey":"[masked:apiKey]"}"#,
        ),
    ] {
        let project = Project::with(&[(file, &text.replace("TOKEN", TOKEN))], &["*.vault"], &[]);
        assert_eq!(project.show(file), shown);
    }
}

#[test]
fn a_short_value_is_masked_in_its_file_only() {
    let line = "POSTGRES_PASSWORD=postgres\n";
    let project = Project::new(&[(".env", line), (".env.example", line)]);
    assert_eq!(project.show(".env"), "POSTGRES_PASSWORD=[masked:POSTGRES_PASSWORD]\n");
    assert_eq!(project.mask(line), project.show(".env"));
    assert_eq!(project.show(".env.example"), line);
    assert_eq!(project.mask("image: postgres"), "image: postgres");
    let cut =
        project.secrets.mask("postgres\nup postgres", Origin::Command("cut -d= -f2 .env; up"));
    assert_eq!(cut, "[masked:POSTGRES_PASSWORD]\nup postgres");
}

#[test]
fn the_environment_gives_secrets_by_name() {
    let commit = "3fca096b1d7e4a52c8f09e6d1b2a7c4e5f809a1b";
    let environment = [("CI_TOKEN", TOKEN), ("COMMIT", commit), ("PWD", "/srv/app1/current")];
    let project = Project::with(&[], &[], &environment);
    assert_eq!(
        project.mask(&format!("{TOKEN} {commit} /srv/app1/current")),
        format!("[masked:CI_TOKEN] {commit} /srv/app1/current")
    );
}

#[test]
fn files_made_or_changed_later_are_followed_in_small_and_large_trees() {
    for folders in [0, 100] {
        let project = Project::new(&[("api/.env", "A_KEY=first-value-0001")]);
        (0..folders).for_each(|n| project.write(&format!("src/{n}/file"), ""));
        assert_eq!(project.mask("first-value-0001"), "[masked:A_KEY]");
        project.write("api/.env", "A_KEY=other-value-0002");
        project.write("api/.env.local", "B_KEY=third-value-0003");
        project.write("new/deep/.env", "C_KEY=final-value-0004");
        assert_eq!(
            project.mask("first-value-0001 other-value-0002 third-value-0003 final-value-0004"),
            "[masked:A_KEY] [masked:A_KEY] [masked:B_KEY] [masked:C_KEY]"
        );
    }
}

#[test]
fn a_secret_file_off_the_searched_paths_is_learned_when_named() {
    let project = Project::new(&[("node_modules/x/.env", &format!("A_KEY={TOKEN}"))]);
    let masked = project.secrets.mask(TOKEN, Origin::Command("cut -d= -f2 <node_modules/x/.env"));
    assert_eq!(masked, "[masked:A_KEY]");
}

#[test]
fn values_that_only_git_still_has_are_masked() {
    let project = Project::new(&[]);
    let mask =
        |text: &str, command| project.secrets.mask(text, Origin::Command(command)).into_owned();
    let old = format!("A_KEY={TOKEN}\nPORT=1\n");
    assert_eq!(mask(&old, "git show HEAD~:.env"), "A_KEY=[masked:A_KEY]\nPORT=1\n");
    let diff = "diff --git a/.env b/.env\n-A_PASS=abc\ndiff --git a/a.sh b/a.sh\n+B_PASS=abc\n";
    assert_eq!(mask(diff, "git log -p"), diff.replacen("abc", "[masked:A_PASS]", 1));
}

#[test]
fn what_only_git_has_is_masked_under_any_name_and_in_any_secret_format() {
    let project = Project::new(&[]);
    let mask =
        |text: &str, command| project.secrets.mask(text, Origin::Command(command)).into_owned();
    for (file, line) in [
        (".env", "clientSecret=hunter2hunter2"),
        (".npmrc", "//registry.example/:_authToken=hunter2hunter2"),
        (".pypirc", "password = hunter2hunter2"),
        (".netrc", "machine a.example password hunter2hunter2"),
    ] {
        let diff = format!("diff --git a/{file} b/{file}\nindex 3b18e512..a9c1d0f4\n-{line}\n");
        let show = format!("git show 'HEAD~:{file}'");
        for masked in [line, &diff].map(|text| project.secrets.mask(text, Origin::Command(&show))) {
            assert!(
                !masked.contains("hunter2") && masked.matches("[masked:").count() == 1,
                "{masked}"
            );
        }
        assert!(!mask(&diff, "git log -p").contains("hunter2"), "{file}");
    }
    assert_eq!(mask("token = read_it()\n", "cat .env a.py"), "token = read_it()\n");
}

#[test]
fn instructions_are_masked_without_a_search() {
    let project =
        Project::new(&[(".env", "A_KEY=first-value-0001"), ("a/.env", "B_KEY=other-value-0002")]);
    let masked = project.secrets.mask("first-value-0001 other-value-0002", Origin::Instructions);
    assert_eq!(masked, "[masked:A_KEY] other-value-0002");
}

#[test]
fn no_cut_shows_more_than_two_characters_of_a_secret() {
    for value in [TOKEN, "correct horse battery stäple"] {
        let project = Project::new(&[(".env", &format!("A_KEY={value}"))]);
        for (at, _) in value.char_indices().filter(|(at, _)| (3..value.len() - 2).contains(at)) {
            let cut = format!("x {}…{} y", &value[..at], &value[at..]);
            assert_eq!(project.mask(&cut), "x [masked:A_KEY]…[masked:A_KEY] y");
        }
    }
}

#[test]
fn a_random_part_is_masked_and_a_shared_word_is_not() {
    let project = Project::new(&[(".env", &format!("A_KEY={TOKEN}\nB_KEY=postgres-password"))]);
    assert_eq!(project.mask(&TOKEN[4..16]), "[masked:A_KEY]");
    assert_eq!(project.mask("postgres password"), "postgres password");
}

#[test]
fn a_private_key_is_masked_however_it_is_shown() {
    let (project, key) = (Project::new(&[]), key());
    let numbered: Vec<_> = key.iter().zip(1..).map(|(l, n)| format!("a/b.txt:{n}: {l}")).collect();
    for text in [
        key.join("\n"),
        key.join("\\n"),
        key.join(" "),
        numbered.join("\r\n"),
        key[..3].join("\n"),
        key[3..].join("\n"),
    ] {
        let masked = project.mask(&text);
        assert_no_key_in(&masked);
        assert_eq!(masked.lines().count(), text.lines().count());
    }
    let mut in_key = false;
    for line in &key[..5] {
        assert_no_key_in(&project.secrets.mask_piece(line, Origin::Other, &mut in_key));
    }
}

#[test]
fn the_middle_of_a_key_is_known_from_its_file() {
    let key = key();
    let middle = key[2..4].join("\n");
    assert_no_key_in(&Project::new(&[("certs/site.pem", &key.join("\n"))]).mask(&middle));
    let project = || Project::new(&[("notes", &key.join("\n"))]);
    assert_no_key_in(&project().secrets.mask(&middle, Origin::Command("sed -n 3,4p notes")));
    assert_no_key_in(&project().mask(&format!("notes:3: {}", key[2])));
}

#[test]
fn code_that_mentions_keys_is_left_alone() {
    let code = "const HEAD = '-----BEGIN PRIVATE KEY-----';\nlet privateKeyMaterial = read();\n\
                const FOOT = '-----END PRIVATE KEY-----';\n";
    assert_eq!(Project::new(&[]).mask(code), code);
}

#[test]
fn a_mask_is_never_written_back() {
    let text = format!("A_KEY={TOKEN}\nPORT=1\n");
    let project = Project::new(&[(".env", &text)]);
    let check = |before: &str, after: &str| {
        project.secrets.check_write(before.as_bytes(), after.as_bytes())
    };
    assert!(check(&text, &project.show(".env")).is_err());
    assert!(check(&text, &text.replace("PORT=1", "PORT=2")).is_ok());
    assert!(check("[masked:A_KEY]", "see [masked:A_KEY]").is_ok());
    assert!(check("", "[masked:NOT_OURS]").is_ok());
}

#[test]
fn a_token_in_a_remotes_address_or_header_is_masked_and_the_rest_of_the_config_is_not() {
    let rest = "[branch \"fix-4f9a7c21d0b3e8\"]\n\tsigningkey = 4F9A7C21D0B3E865\n";
    let config = format!(
        "{rest}\turl = https://ci:{TOKEN}@example.com/a\n\textraheader = AUTHORIZATION: basic eDp5ejEyMw==\n"
    );
    let project = Project::new(&[(".git/config", &config)]);
    let masked = "\turl = https://ci:[masked:git-credential]@example.com/a\n\
                  \textraheader = AUTHORIZATION: basic [masked:git-credential]\n";
    assert_eq!(project.mask(&config), format!("{rest}{masked}"));
}
