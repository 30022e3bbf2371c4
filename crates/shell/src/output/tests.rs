//! What shaping keeps and what it leaves out.

use std::fmt::Write;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const BUDGET: usize = 8_000;
const SECRET: &str = "hunter2hunter2";

struct Scratch {
    folder: tempfile::TempDir,
    capture: Capture,
}

fn capture(command: &str) -> Scratch {
    let folder = tempfile::tempdir().unwrap();
    let mask =
        Box::new(|text: &str| text.replace(SECRET, "[masked]").replace("hunter2…", "[masked]…"));
    let shaping = Shaping { budget: BUDGET, folder: folder.path().join("saved"), mask };
    Scratch { capture: Capture::new(command, shaping), folder }
}

impl Scratch {
    fn finish(&mut self, output: impl AsRef<[u8]>) -> String {
        self.capture.push(output.as_ref());
        self.capture.take(true)
    }

    fn saved(&self) -> Option<String> {
        let file = std::fs::read_dir(self.folder.path().join("saved")).ok()?.next()?;
        std::fs::read_to_string(file.unwrap().path()).ok()
    }
}

fn shape(output: impl AsRef<[u8]>) -> String {
    capture("make check").finish(output)
}

/// `line` once for each of `numbers`, with the number in the place of `@`.
fn each(numbers: std::ops::Range<usize>, line: &str) -> String {
    numbers.map(|n| line.replace('@', &n.to_string()) + "\n").collect()
}

#[test]
fn short_output_is_whole_and_makes_no_file() {
    let mut scratch = capture("make");
    assert_eq!(scratch.finish("one\n\n  two\nthree"), "one\n\n  two\nthree");
    assert!(!scratch.folder.path().join("saved").exists());
}

#[test]
fn terminal_codes_are_applied_or_dropped() {
    for (written, read) in [
        (&b"\x1b[1;31mred\x1b[0m\r\nnext\r\n"[..], "red\nnext"),
        (b"10%\r50%\r100%\ndone\r", "100%\ndone"),
        (b"wait\x1b[2K\x1b[1Gready", "ready"),
        (b"\x1b]8;;http://x\x1b\\link\x1b]8;;\x07 ab\x08c", "link ac"),
        (b"\x1b]0;never closed\nerror: next", "\nerror: next"),
        (b"error: disk full\r50%\r100%", "error: disk full\n100%"),
        (b"caf\xe9 one\0two", "caf\u{fffd} one two"),
    ] {
        assert_eq!(shape(written), read);
    }
}

#[test]
fn repeated_lines_become_a_count() {
    let output = format!("start\n{}}}\n}}\nend", "waiting\n".repeat(500));
    assert_eq!(shape(output), "start\nwaiting\n[repeated: 500 times in all]\n}\n}\nend");
}

#[test]
fn each_runner_has_its_passing_lines_counted_and_its_failure_kept() {
    let tap = "# Subtest: adds @\nok @ - adds @\n  ---\n  duration_ms: 0.1\n  type: 'test'\n  ...";
    for (passing, failure, counted) in [
        ("test error::case_@ ... ok", "test a::b ... FAILED", "passing tests"),
        ("test src/a.rs - f (line @) ... ok", "test a::b ... FAILED", "passing tests"),
        ("   Compiling thiserror@ v1.0.0", "warning: unused import", "progress lines"),
        ("test_@ (a.T.test_@) ... ok", "test_x (a.T.test_x) ... FAIL", "passing tests"),
        (
            "test_@ (a.T.test_@)\nAdds. ... ok",
            "test_x (a.T.test_x)\nAdds. ... ERROR",
            "passing tests",
        ),
        ("t/a.py::test[@-x y] PASSED     [ 10%]", "t/a.py::test_x FAILED  [ 50%]", "passing tests"),
        ("t/test_@.py ....s...   [ 10%]", "t/test_x.py ..F..E   [ 50%]", "progress lines"),
        (
            tap,
            "# Subtest: x\nnot ok 9 - x\n  ---\n  duration_ms: 0.2\n  error: 'no'",
            "passing tests",
        ),
        ("✔ throws an error @ (0.1ms)", "✖ adds (0.2ms)", "passing tests"),
        ("    ✓ adds @ (1 ms)", "    ✕ adds (2 ms)", "passing tests"),
        ("PASS src/a@.test.ts", "FAIL src/b.test.ts", "passing test files"),
        (
            "=== RUN   Test@\n--- PASS: Test@ (0.00s)",
            "=== RUN   TestX\n--- FAIL: TestX (0.00s)",
            "passing tests",
        ),
        ("ok  \tapp/p@\t(cached)", "FAIL\tapp/x\t0.1s", "passing packages"),
        (
            "npm http fetch GET 200 https://r.example/p@ 9ms",
            "npm warn deprecated x",
            "progress lines",
        ),
        ("Collecting p@>=1 (from app)", "ERROR: No matching distribution", "progress lines"),
    ] {
        let output = format!("{}{failure}\n{}", each(0..600, passing), each(600..1000, passing));
        let mut scratch = capture("make check");
        let shaped = scratch.finish(&output);
        let expected = format!("[600 {counted}]\n{failure}\n[400 {counted}]\n[");
        assert!(shaped.starts_with(&expected), "{shaped}");
        assert_eq!(scratch.saved().unwrap(), output);
    }
}

#[test]
fn the_names_of_groups_that_pass_are_folded_and_what_else_stands_between_them_is_not() {
    let passing = each(0..20, "\n  group @\n    inner\n      ✔ adds\n      ✔ takes");
    let odd = "printed by a test\n      ✔ logs\n      1) fails\n      ✔ goes on\n  Warning: slow\n";
    let shaped = shape(format!("      ✔ first\n{passing}{odd}      ✔ a\n{passing}\n  83 passing"));
    let expected = format!("[41 passing tests]\n{odd}[41 passing tests]\n\n  83 passing\n[");
    assert!(shaped.starts_with(&expected), "{shaped}");
}

#[test]
fn a_failure_keeps_the_name_of_its_own_group() {
    let passing = each(0..40, "  group @\n    inner @\n      ✓ adds");
    let shaped = shape(format!("PASS a.test.js\n{passing}    ✕ takes\n"));
    assert!(shaped.contains(" 40 passing tests]\n  group 39\n    ✕ takes\n[122 lines"), "{shaped}");
}

#[test]
fn a_test_target_is_folded_only_if_it_has_no_tests_at_all() {
    let target = |filtered| {
        format!(
            "running 0 tests\n\ntest result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; \
             {filtered} filtered out; finished in 0.00s\n\n"
        )
    };
    let shaped = shape(target(0).repeat(9) + "Doc-tests\n" + &target(7));
    assert!(shaped.starts_with("[9 empty test targets]\n") && shaped.contains("7 filtered out"));
}

#[test]
fn nothing_is_folded_where_the_note_would_cost_more() {
    let output = each(0..3, "   Compiling c@ v1.0.0") + &each(0..40, "warning: unused @");
    let mut scratch = capture("make");
    assert_eq!(scratch.finish(&output), output.trim_end());
    assert_eq!(scratch.saved(), None);
}

#[test]
fn a_warning_on_a_passing_line_stays() {
    let warned = "test_x (a.T.test_x) ... a.py:3: ResourceWarning: unclosed ... ok";
    assert!(shape(each(0..50, "test_@ (a.T.test_@) ... ok") + warned).contains(warned));
}

#[test]
fn what_the_model_asked_to_see_is_not_folded() {
    let log = each(0..100, "test case_@ ... ok") + &"same\n".repeat(100);
    assert_eq!(capture("cat ci.log").finish(&log), log.trim_end());
    assert_eq!(capture("cat old.csv").finish("a,1\rb,2\r"), "a,1\nb,2");
}

#[test]
fn a_cut_keeps_the_start_the_end_and_the_error_with_its_sequel() {
    let (before, after) = (each(1..50_001, "step @"), each(50_003..100_001, "step @"));
    let output = format!("{before}thread 'x' panicked at a.rs:1:\nleft is 3\n{after}");
    let mut scratch = capture("./build");
    let shaped = scratch.finish(&output);
    assert!(shaped.len() <= BUDGET && shaped.starts_with("step 1\n"), "{shaped}");
    assert!(shaped.contains("-49997 cut]\nstep 49998\n"), "{shaped}");
    assert!(shaped.contains("panicked at a.rs:1:\nleft is 3\n"), "{shaped}");
    assert!(shaped.contains("step 100000\n[100000 lines, 1088 KB; full text: "), "{shaped}");
    assert_eq!(scratch.saved().unwrap(), output);
}

#[test]
fn errors_outrank_warnings_and_those_that_do_not_fit_are_counted() {
    let warnings = each(0..2_000, "warning: unused @");
    assert!(shape(format!("{warnings}error: the one\n{warnings}")).contains("error: the one"));

    let shaped = shape(each(0..2_000, "error: number @"));
    let note =
        format!("[{} more error lines did not fit]", 2_000 - shaped.matches("number").count());
    assert!(shaped.len() <= BUDGET && shaped.contains(&note), "{shaped}");
}

#[test]
fn a_huge_line_shows_its_ends_and_its_error() {
    let filler = "é".repeat(300_000);
    let shaped = shape(format!("start{filler} error: inside {filler}end"));
    assert!(shaped.len() <= BUDGET && !shaped.contains('\u{fffd}'));
    assert!(
        ["start", "error: inside", "end\n"].iter().all(|part| shaped.contains(part)),
        "{shaped}"
    );
}

#[test]
fn a_flood_keeps_its_error_and_its_end_and_caps_the_file() {
    let mut scratch = capture("./flood");
    let piece = format!("{}\n", "y".repeat(999)).repeat(1_000);
    (0..9).for_each(|_| scratch.capture.push(piece.as_bytes()));
    scratch.capture.push(b"error: deep inside\n");
    (0..9).for_each(|_| scratch.capture.push(piece.as_bytes()));
    let shaped = scratch.finish("the end");
    assert!(shaped.contains("error: deep inside\n"), "{shaped}");
    assert!(shaped.contains("the end\n[18002 lines, 18 MB; first 16 MB: "), "{shaped}");
    assert!(scratch.saved().unwrap().len() <= saved::MAX_BYTES);
}

#[test]
fn a_secret_split_by_reads_or_colours_is_in_no_tail_result_or_file() {
    let mut scratch = capture("./leak");
    scratch.capture.push(b"key hunter2");
    assert_eq!(scratch.capture.tail(), "key [masked]");
    scratch.capture.push(b"\x1b[1mhunter2\n");
    assert_eq!(scratch.capture.tail(), "key [masked]\n");
    assert!(!scratch.finish(each(0..5_000, "line @")).contains("hunter2"));
    assert!(!scratch.saved().unwrap().contains("hunter2"));
}

#[test]
fn each_read_gives_what_is_new_and_an_unfinished_line_once() {
    let mut scratch = capture("./serve");
    scratch.capture.push(b"one\nlistening");
    assert_eq!(scratch.capture.take(false), "one\nlistening");
    assert_eq!(scratch.capture.take(false), "");
    assert_eq!(scratch.finish(" on 80\ntwo\n"), "listening on 80\ntwo");
}

#[test]
fn output_is_still_shown_when_it_cannot_be_saved() {
    let mut scratch = capture("./build");
    std::fs::write(scratch.folder.path().join("saved"), "").unwrap();
    assert!(
        scratch
            .finish(each(0..5_000, "line @"))
            .contains("line 4999\n[5000 lines, 48 KB; could not")
    );
}

const NOISE: [&str; 9] = [
    "\n  group @\n    ✓ adds",
    "test fails_with_error_@ ... ok",
    "# Subtest: @\nok @ - x\n  ---\n  duration_ms: 1\n  ...",
    "\x1b[32m   Compiling\x1b[0m c@ v1.0.0",
    "=== RUN   Test@",
    "the same line",
    "handled request @ with errors=0 in a line of some length",
    "1%\r2%\r@%",
    "\x1b]unclosed @",
];

const TROUBLE: [&str; 13] = [
    "  TypeError: no @",
    "error[E0308]: mismatched types @",
    "src/a.c:@:1: warning: unused variable",
    "test case_@ ... FAILED",
    "test_@ (a.T.test_@) ... ERROR",
    "ValueError: bad value @",
    "E   assert @ == 2",
    "not ok @ - adds",
    "--- FAIL: Test@ (0.00s)",
    "npm ERR! code @",
    "✖ adds @ (1ms)",
    "fatal: bad object @",
    "✓ logs error: @",
];

proptest! {
    #![proptest_config(Config {
        cases: 40,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn shaping_loses_no_error_line(
        parts in prop::collection::vec((0..NOISE.len(), 0..900usize, 0..TROUBLE.len(), any::<bool>()), 1..30),
        read_size in 1..100_000usize,
        command in prop::sample::select(&["make check", "cat log"][..]),
    ) {
        let (mut output, mut troubles) = (String::new(), Vec::new());
        for (n, (noise, count, trouble, coloured)) in parts.into_iter().enumerate() {
            let line = TROUBLE[trouble].replace('@', &n.to_string());
            let (on, off) = if coloured { ("\x1b[31m", "\x1b[0m\r") } else { ("", "") };
            writeln!(output, "{}{on}{line}{off}", each(0..count, NOISE[noise])).unwrap();
            troubles.push(line);
        }
        let mut scratch = capture(command);
        output.as_bytes().chunks(read_size).for_each(|bytes| scratch.capture.push(bytes));
        let shaped = scratch.finish("");
        prop_assert!(shaped.len() <= BUDGET, "{}", shaped.len());
        let mut lines = shaped.lines();
        for trouble in troubles {
            prop_assert!(lines.any(|line| line == trouble), "{trouble} is not in {shaped}");
        }
    }

    #[test]
    fn any_bytes_give_text_within_the_budget(bytes in prop::collection::vec(any::<u8>(), 0..40_000)) {
        let shaped = shape(bytes);
        prop_assert!(shaped.len() <= BUDGET, "{}", shaped.len());
        prop_assert!(!shaped.contains(|c| c < ' ' && c != '\n' && c != '\t'));
    }
}
