use trench_workspace::{Project, Query, Tree, TreeError};

use crate::{Scratch, utf16le};

fn in_tree<T>(scratch: &Scratch, base: &str, glob: Option<&str>, look: impl Fn(Tree) -> T) -> T {
    let project = Project::discover(&scratch.path("p"), None).unwrap();
    let base = project.resolve(base).unwrap();
    look(Tree {
        project: &project,
        base: &base,
        glob,
        skip: &|path| path.ends_with(".env"),
        stop: &|| false,
    })
}

fn list(scratch: &Scratch, base: &str, glob: Option<&str>) -> String {
    in_tree(scratch, base, glob, |tree| tree.list(10_000).unwrap().text.replace('\n', " "))
}

fn search(scratch: &Scratch, pattern: &str, context: usize) -> Result<String, TreeError> {
    let query = Query { pattern, context, max_bytes: 10_000 };
    in_tree(scratch, ".", None, |tree| Ok(tree.search(query)?.text))
}

fn sample() -> Scratch {
    let scratch = Scratch::new();
    for name in [
        "z.rs",
        "src/a.rs",
        "src/x.log",
        "src/deep/b.md",
        ".github/ci",
        ".env/key",
        "dist/c.js",
        "../out/d",
    ] {
        scratch.write(format!("p/{name}"), "needle\n");
    }
    scratch.write("p/.gitignore", "*.log\ndist/*\n");
    scratch.write(".gitignore", "*\n");
    scratch.link("p/folder", "../out");
    scratch.link("p/file", "../out/d");
    scratch
}

#[test]
fn the_same_files_are_seen_inside_and_outside_git() {
    let scratch = sample();
    for setup in ["mkfifo p/src/deep/fifo", "git init -q p; echo needle > p/.git/note"] {
        scratch.sh(setup);
        let all = ".github/ .gitignore dist/ file folder src/ z.rs .github/ci src/a.rs src/deep/ src/deep/b.md src/deep/fifo ";
        assert_eq!(list(&scratch, ".", None), all);
        assert_eq!(list(&scratch, "src", None), "src/a.rs src/deep/ src/deep/b.md src/deep/fifo ");
        assert_eq!(list(&scratch, "dist", None), "dist/c.js ");
        let found =
            ".github/ci:1: needle\nsrc/a.rs:1: needle\nsrc/deep/b.md:1: needle\nz.rs:1: needle\n";
        assert_eq!(search(&scratch, "needle", 0).unwrap(), found);
    }
}

#[test]
fn globs_match_names_or_paths_and_reveal_nothing_ignored() {
    let scratch = sample();
    for (base, glob, expected) in [
        (".", "*.rs", "z.rs src/a.rs "),
        (".", "**/*.{md,log}", "src/deep/b.md "),
        (".", "./*.rs", "z.rs "),
        (".", "src/*", "src/a.rs "),
        ("src", "src/**/*.md", "src/deep/b.md "),
        ("src", "deep/", "src/deep/b.md "),
        ("src", "!deep", "src/a.rs "),
    ] {
        assert_eq!(list(&scratch, base, Some(glob)), expected, "{glob}");
    }
    scratch.write("p/app/[user-id]/page.c", "");
    for glob in ["app/[user-id]/*", "*.[ch]"] {
        assert_eq!(list(&scratch, ".", Some(glob)), "app/[user-id]/page.c ", "{glob}");
    }
    assert!(in_tree(&scratch, ".", Some("[a"), |tree| tree.list(99).is_err()));
    let query = Query { pattern: "needle", context: 0, max_bytes: 99 };
    let found = in_tree(&scratch, ".", Some("*.rs,*.md"), |tree| tree.search(query).unwrap().text);
    assert!(found.starts_with("[no file fits the glob"), "{found}");
}

#[test]
fn what_is_left_out_is_counted_by_place() {
    let scratch = Scratch::new();
    for n in 0..400 {
        scratch.write(format!("p/{}/{n:03}", if n < 350 { "a" } else { "b" }), "x\nx\n");
    }
    assert!(
        list(&scratch, ".", None).ends_with("a/297 [102 more: a/ 52, b/ 50. Narrow path or glob] ")
    );
    let found = search(&scratch, "x", 0).unwrap();
    assert!(found.starts_with("a/000:1: x\na/000:2: x\na/001:1: x\n"));
    assert!(found.ends_with(
        "a/099:2: x\n[600 more matches: a/ 500, b/ 100. Narrow pattern, path or glob]\n"
    ));
}

#[test]
fn search_reads_files_as_people_save_them() {
    let scratch = Scratch::new();
    scratch.write("p/bom", "\u{FEFF}café x\n");
    scratch.write("p/cr", "a\rcafé x\rb\r");
    scratch.write("p/crlf", "a\r\ncafé x\r\n");
    scratch.write("p/data", "café x\n\0\0");
    scratch.write("p/nul", "a = '\0'\ncafé x\n");
    scratch.write("p/latin", b"caf\xE9 x\n");
    scratch.write("p/wide", utf16le("a\r\ncafé x\r\n"));
    let all = "bom:1: café x\ncr:2: café x\ncrlf:2: café x\nlatin:1: café x\n\
               nul:2: café x\nwide:2: café x\n";
    for pattern in ["^café", "x$", "(?i)CAF"] {
        assert_eq!(search(&scratch, pattern, 0).unwrap(), all, "{pattern}");
    }
}

#[test]
fn matches_come_with_context_and_long_lines_are_clipped() {
    let scratch = Scratch::new();
    scratch.write("p/a", "1\n2\nf(x\n4\n5\n");
    scratch.write("p/b", format!("{0} needle {0}", "y".repeat(100_000)));
    assert_eq!(search(&scratch, r"f\(", 1).unwrap(), "a-2- 2\na:3: f(x\na-4- 4\n");
    assert!(search(&scratch, "f(", 0).unwrap().starts_with("a:3: f(x\n[not a valid regex"));
    assert!(search(&scratch, "g(", 0).unwrap_err().to_string().contains("unclosed group"));
    let found = search(&scratch, "needle", 0).unwrap();
    assert!(found.len() < 300 && found.contains("y needle y"), "{found}");
}

#[test]
fn a_wrong_path_suggests_near_ones() {
    let scratch = Scratch::new();
    for name in ["src/parser.rs", "tests/parser.rs", "src/main.rs", "README.md"] {
        scratch.write(format!("p/{name}"), "");
    }
    let near = |name| in_tree(&scratch, ".", None, |tree| tree.near(&tree.base.join(name)));
    assert_eq!(near("test/parsr.rs"), ["tests/parser.rs", "src/parser.rs"]);
    assert_eq!(near("mian.rs"), ["src/main.rs"]);
    assert_eq!(near("readme"), ["README.md"]);
    assert!(near("zebra.rs").is_empty());
}
