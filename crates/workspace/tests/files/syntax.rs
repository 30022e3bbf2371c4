use trench_workspace::added_syntax_error;

fn error_line(name: &str, old: &str, new: &str) -> Option<usize> {
    added_syntax_error(name.as_ref(), old, new).map(|error| error.line)
}

/// A name, a sound definition of three lines, and a piece of its second line with a broken twin.
const LANGUAGES: [(&str, &str, &str, &str); 10] = [
    ("a.rs", "fn f() {\n    g(1);\n}\n", "g(1)", "g(1"),
    ("a.py", "def f():\n    g(1)\n    pass\n", "g(1)", "g(1 1)"),
    ("a.js", "function f() {\n  g(1);\n}\n", "g(1)", "g(1"),
    ("a.ts", "function f(): void {\n  g(1);\n}\n", "g(1)", "g(1"),
    ("a.tsx", "function f() {\n  return <a b={g(1)} />;\n}\n", "g(1)", "g(1"),
    ("a.go", "func f() {\n\tg(1)\n}\n", "g(1)", "g(1 +)"),
    ("a.c", "void f() {\n  g(1);\n}\n", "g(1);", "g(1)"),
    ("a.cpp", "void A::f() {\n  g(1);\n}\n", "g(1)", "g(1"),
    ("A.java", "class A {\n  int a = g(1);\n}\n", "g(1)", "g(1"),
    ("a.sh", "f() {\n  g 1\n}\n", "g 1", "g 1 | | h"),
];

#[test]
fn an_added_error_is_reported_with_its_line() {
    for (name, sound, piece, broken) in LANGUAGES {
        let others = format!("{sound}\n").repeat(5);
        let file = |middle: &str| format!("{others}{middle}\n{others}");
        assert_eq!(
            error_line(name, &file(sound), &file(&sound.replace(piece, broken))),
            Some(22),
            "{name}"
        );
        assert_eq!(error_line(name, &file(sound), &file(&sound.replace('1', "2"))), None, "{name}");
        assert_eq!(error_line(name, "", &sound.replace(piece, broken)), Some(2), "{name}");
        assert_eq!(error_line(name, "", sound), None, "{name}");
    }
}

#[test]
fn a_file_that_is_only_named_like_an_extension_is_in_no_language() {
    assert_eq!(["c", "go", "json"].map(|name| error_line(name, "", ")\n")), [None; 3]);
    assert_eq!(error_line(".bashrc", "", ")\n"), Some(1));
}

#[test]
fn errors_that_were_there_are_not_reported() {
    for (name, sound, piece, broken) in LANGUAGES {
        let broken = sound.replace(piece, broken);
        let old = format!("{sound}\n{broken}");
        assert_eq!(error_line(name, &old, &format!("{sound}\n{old}")), None, "{name}");
        assert_eq!(error_line(name, &old, &old.replace('1', "2")), None, "{name}");
        assert_eq!(error_line(name, &old, &format!("{broken}\n{broken}")), Some(2), "{name}");
    }
}

#[test]
fn what_is_left_open_is_reported() {
    for (name, sound, ..) in LANGUAGES.iter().filter(|(name, ..)| *name != "a.py") {
        let old = format!("{sound}\n").repeat(5);
        for (piece, broken) in [("\n}\n", "\n"), ("\n}\n", "\n}}\n"), ("1", "\"1")] {
            assert!(
                error_line(name, &old, &old.replacen(piece, broken, 1)).is_some(),
                "{name} {broken}"
            );
        }
    }
    assert!(error_line("a.sh", "if a; then\n  b\nfi\nc\n", "if a; then\n  b\nc\n").is_some());
    let old = "class A:\n    def f(self):\n        a = 1\n        return a\n\n    def g(self):\n        pass\n";
    assert_eq!(error_line("a.py", old, &old.replace("f(self)", "f(self")), Some(2));
}

#[test]
fn the_usual_guard_of_a_c_header_is_no_error() {
    let header = "#ifndef A\n#ifdef __cplusplus\nextern \"C\" {\n#endif\nint f(void);\n\
                  #ifdef __cplusplus\n}\n#endif\n#endif\n";
    assert_eq!(error_line("a.h", "", header), None);
}

#[test]
fn python_indentation_is_checked() {
    let old = "def f(a):\n    if a:\n        return 1\n    return 2\n";
    for (piece, broken, line) in [
        ("        return 1", "    return 1", 2),
        ("    return 2", "    x = 1\n      return 2", 5),
        ("    return 2", "      return 2", 4),
        ("def f(a):", "def f(a)", 1),
    ] {
        assert_eq!(error_line("a.py", old, &old.replace(piece, broken)), Some(line), "{broken}");
    }
    let sound = "if a: b; c\nelse:\n  # why\n    d = (1,\n 2); e\n# aside\n    f = 1; \\\n  g\n";
    assert_eq!(error_line("a.py", "", sound), None);
    assert_eq!(error_line("tool", "", "#!/usr/bin/env python3\nif a:\nb\n"), Some(2));
}

#[test]
fn json_and_toml_are_checked_strictly() {
    assert_eq!(error_line("a.json", "{\n\"a\": 1\n}", "{\n\"a\": 1,\n}"), Some(3));
    assert_eq!(error_line("a.toml", "a = 1\n", "a = 1\na = 2\n"), Some(2));
    assert_eq!(error_line("a.toml", "a = \nb = 1\n", "a = \nb = 2\n"), None);
    assert_eq!(error_line("tsconfig.json", "", "{ // why\n\"a\": 1,\n}"), None);
    assert_eq!(error_line("a.json", "// why\n[1,\n2]", "// why\n[1,\n2 3]"), Some(3));
    assert_eq!(error_line("a.txt", "", "{{{"), None);
}

#[test]
fn an_error_is_found_in_a_file_too_large_to_parse_whole() {
    let old = "fn f() {\n    g(1);\n}\n\n".repeat(60_000);
    assert_eq!(
        error_line("a.rs", &(old.clone() + "fn h() {}\n"), &(old + "fn h( {}\n")),
        Some(240_001)
    );
}

/// A name, and a file that is one large block: its head, one of its members, and its end.
const BLOCKS: [(&str, &str, &str, &str); 5] = [
    ("a.py", "class A:\n", "\n    def f@(self):\n        if a:\n            g(@, [1])\n", ""),
    ("a.rs", "enum A {\n", "\n    V@(u8, u8),\n", "}\n"),
    (
        "a.rs",
        "mod a {\n  impl A {\n",
        "    fn f@() {\n      let a = g(@);\n      a\n    }\n",
        "  }\n}\n",
    ),
    ("a.js", "class A {\n", "  f@() {\n    return { a: g(@), b: 'c' };\n  }\n\n", "}\n"),
    ("A.java", "class A {\n", "  /** Does. */\n  void f@() {\n    g(@);\n  }\n\n", "}\n"),
];

#[test]
fn a_check_of_what_is_around_a_change_agrees_with_one_of_the_whole_file() {
    let mut random = fastrand::Rng::with_seed(1);
    for (name, head, member, end) in BLOCKS {
        let members: String = (0..70).map(|n| member.replace('@', &n.to_string())).collect();
        let old = format!("{head}{members}{end}");
        assert_eq!(error_line(name, "", &old), None, "{name}");
        for _ in 0..60 {
            let (mut new, at) = (old.clone(), random.usize(..old.len() - 3));
            let piece = random.choice(["", "", "x", "  ", ",", "}", "\n"]).unwrap();
            new.replace_range(at..at + random.usize(..3), piece);
            let [near, whole] = [&old, ""].map(|old| error_line(name, old, &new).is_some());
            assert_eq!(
                near,
                whole,
                "{name}: {:?}",
                &new[at.saturating_sub(40)..new.len().min(at + 40)]
            );
        }
    }
}
