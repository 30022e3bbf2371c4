use trench_workspace::outline;

#[track_caller]
fn check(name: &str, text: &str, expected: &str) {
    assert_eq!(outline(name.as_ref(), text, 1, 1000).unwrap_or_default(), expected);
}

#[test]
fn definitions_that_start_with_a_keyword_are_listed_with_their_lines() {
    check(
        "a.rs",
        "struct A;\nimpl<T> B for A {\n    pub(crate) async fn f<T: Fn()>(a: u8) {\n        fn no() {}\n",
        "1: struct A\n2: impl<T> B for A\n3:  pub(crate) async fn f\n",
    );
    check(
        "a.py",
        "class A(B):\n    type = 1\n    @x\n    def f(self):\n",
        "1: class A\n4:  def f\n",
    );
    check("a.go", "package a\ntype T int\nfunc (t T) M() {}\n", "2: type T int\n3: func (t T) M\n");
    check("a.rb", "module A\n  def b\n  end\nend\n", "1: module A\n2:  def b\n");
}

#[test]
fn functions_without_a_keyword_are_told_from_calls_and_declarations() {
    check(
        "a.c",
        "struct s *p;\nint g(void);\nstatic int *f(int a,\n  int b)\n{\n  each(a) {\nout:\n  each(b) {\n",
        "3: static int *f\n",
    );
    check(
        "a.ts",
        "export const f = async () => 1;\nrun(f)\nif (a) {}\nclass A {\n  m(): B {}\n}\nconst n = (1);",
        "1: export const f\n4: class A\n5:  m\n",
    );
    check(
        "A.java",
        "class A {\n  int a = g(1);\n  List<B> m()\n    throws E {}\n}",
        "1: class A\n3:  List<B> m\n",
    );
    check(
        "a.js",
        "const f = a => 1\nclass A {\n  #m() {}\n}\n",
        "1: const f\n2: class A\n3:  #m\n",
    );
    check("tool", "#!/bin/sh\nbuild() {\n  :\n}\n", "2: build\n");
}

#[test]
fn comments_strings_and_plain_text_define_nothing() {
    check("a.py", "q = '\"\"\"'\n\"\"\"\nclass of things\n\"\"\"\ndef f(): pass\n", "5: def f\n");
    check("a.js", "/*\nfunction old() {}\n*/\nfunction f() {}\n", "4: function f\n");
    check("a.md", "# A\n```\n# no\n```\n## B\n", "1: # A\n5:  ## B\n");
    check("a.txt", "class A\n", "");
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
