use trench_workspace::{added_syntax_error, outline};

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

#[test]
fn an_outline_has_definitions_and_their_lines() {
    for (name, text, expected) in [
        (
            "a.rs",
            "struct A;\nimpl B for A {\n    pub fn f(a: u8) {}\n}\n",
            "1: struct A\n2: impl B for A\n3:  pub fn f\n",
        ),
        ("a.py", "class A:\n    @x\n    def f(self):\n        pass\n", "1: class A\n3:  def f\n"),
        (
            "a.ts",
            "export const f = () => 1;\nclass A {\n  m() {}\n}\n",
            "1: f\n2: class A\n3:  m\n",
        ),
        ("a.go", "package a\ntype T int\nfunc (t T) M() {}\n", "2: T\n3: func (t T) M\n"),
        ("a.c", "struct s *p;\nstatic int *f(void) { return 0; }\n", "2: static int *f\n"),
        ("a.md", "# A\n```\n# no\n```\n## B\n", "1: # A\n5:  ## B\n"),
    ] {
        assert_eq!(outline(name.as_ref(), text, 1, 1000).unwrap(), expected);
    }
}

#[test]
fn an_outline_that_must_be_thinned_still_spans_the_file() {
    let text: String = (1..=1000).map(|n| format!("def f{n}(): pass\n")).collect();
    let outline = outline("a.py".as_ref(), &text, 500, 1000).unwrap();
    assert!(
        outline.len() < 1100 && outline.starts_with("500: ") && outline.contains("\n99"),
        "{outline}"
    );
}
