use bstr::ByteSlice;
use encoding_rs::{SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
use trench_workspace::{Text, unified_diff};

use crate::utf16le;

#[track_caller]
fn check(file: impl AsRef<[u8]>, old: &str, new: &str, expected: impl AsRef<[u8]>) -> bool {
    let edited = Text::new(file.as_ref()).unwrap().edit(old, new, false).unwrap();
    assert_eq!(edited.bytes.as_bstr(), expected.as_ref().as_bstr());
    edited.adapted
}

#[track_caller]
fn refusal(file: impl AsRef<[u8]>, old: &str, new: &str) -> String {
    Text::new(file.as_ref()).unwrap().edit(old, new, false).unwrap_err().to_string()
}

#[track_caller]
fn check_overwrite(file: impl AsRef<[u8]>, content: &str, expected: impl AsRef<[u8]>) {
    let bytes = Text::new(file.as_ref()).unwrap().overwritten(content).unwrap();
    assert_eq!(bytes.as_bstr(), expected.as_ref().as_bstr());
}

#[test]
fn new_lines_take_the_local_ending_and_others_keep_their_own() {
    check("a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n");
    check("a\nb\r\nc\n", "b", "b\nx", "a\nb\r\nx\r\nc\n");
    check("a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nC\nd", "A\r\nb\nC\r\nd\n");
    check("a\r\nb\nc\r\n", "a\nb\nc\n", "A\nB\nC\n", "A\r\nB\nC\r\n");
    check("a\rb\rc\r", "a\nb", "a\nx\ny", "a\rx\ry\rc\r");
    check("a\r\nb", "b", "b\nc", "a\r\nb\r\nc");
    check("a\r\nb\r\n", "a\r\nb", "a\r\nx\r\nb", "a\r\nx\r\nb\r\n");
    check("a\nb\n", "a\r\nb", "a\r\nx\r\nb", "a\nx\nb\n");
    check("a\r\r\nb\r\n", "b", "c", "a\r\r\nc\r\n");
}

#[test]
fn an_edit_of_line_endings_alone_is_taken_literally() {
    check("a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n");
    let edited = Text::new(b"a\nb\r\n").unwrap().edit("\n", "\r\n", true).unwrap();
    assert_eq!(edited.bytes, b"a\r\nb\r\n");
}

#[test]
fn a_byte_order_mark_and_a_missing_final_newline_stay() {
    check("\u{FEFF}a\nb", "a", "x", "\u{FEFF}x\nb");
    check("\u{FEFF}a\nb", "\u{FEFF}a", "\u{FEFF}x", "\u{FEFF}x\nb");
    check("a\nb", "b\n", "c\n", "a\nc");
    check("a\r\nb", "a\nb\n", "a\nb\nc\n", "a\r\nb\r\nc");
}

#[test]
fn other_encodings_are_spliced_not_rewritten() {
    check(b"caf\xE9\nn=1\n", "n=1", "n=2", b"caf\xE9\nn=2\n");
    check(b"caf\xE9\nn=1\n", "café", "thé", b"th\xE9\nn=1\n");
    check(utf16le("é😀\r\nn=1\r\n"), "n=1", "n=2\n😀", utf16le("é😀\r\nn=2\r\n😀\r\n"));
    check(b"\xFE\xFF\0a\0\n\0b", "b", "c", b"\xFE\xFF\0a\0\n\0c");
    for (encoding, text, old, new) in [
        (
            SHIFT_JIS,
            "// 設定ファイルを読み込んで、結果を画面に表示します。\nn = 1\n",
            "表示",
            "文章",
        ),
        (WINDOWS_1251, "# Привет, это русский текст\nn = 1\n", "русский", "новый"),
    ] {
        assert_eq!(Text::new(&encoding.encode(text).0).unwrap().view(), text);
        check(encoding.encode(text).0, old, new, encoding.encode(&text.replace(old, new)).0);
    }
}

#[test]
fn an_encoding_is_guessed_from_comments_that_lie_far_apart() {
    for (encoding, comment) in [
        (SHIFT_JIS, "設定ファイルを読み込んで、結果を表示します。"),
        (WINDOWS_1251, "Читает настройки"),
    ] {
        for count in [3, 300] {
            let text = format!("{}// {comment}\n", "call();\n".repeat(200)).repeat(count);
            assert!(Text::new(&encoding.encode(&text).0).unwrap().view() == text, "{comment}");
        }
    }
}

#[test]
fn text_that_the_encoding_lacks_is_refused() {
    assert!(refusal(b"caf\xE9\nn=1\n", "n=1", "n=日").contains("cannot hold '日'"));
    let text = Text::new(b"caf\xE9\n").unwrap();
    assert!(text.overwritten("café 😀\n").is_err());
}

#[test]
fn a_stray_byte_in_utf8_survives() {
    let file = b"\xC3\xA9\xC3\xA9 \xFF one\n";
    check(file, "\u{FFFD} one", "\u{FFFD} two é", b"\xC3\xA9\xC3\xA9 \xFF two \xC3\xA9\n");
    check_overwrite(file, "éé \u{FFFD} one\nmore\n", b"\xC3\xA9\xC3\xA9 \xFF one\nmore\n");
    assert!(refusal(file, "one", "\u{FFFD}").contains("not valid UTF-8"));
}

#[test]
fn an_overwrite_keeps_mark_encoding_and_endings() {
    check_overwrite("\u{FEFF}a\r\nb\r\n", "x\ny\nz\n", "\u{FEFF}x\r\ny\r\nz\r\n");
    check_overwrite("\u{FEFF}a\n", "\u{FEFF}x\r\n", "\u{FEFF}x\n");
    check_overwrite(utf16le("a\r\n"), "é\n", utf16le("é\r\n"));
    check_overwrite(b"caf\xE9\n", "thé\n", b"th\xE9\n");
    check_overwrite("a\r\nb\nc\r\n", "a\nb\nc\nd\n", "a\r\nb\nc\r\nd\r\n");
    check_overwrite("", "a\r\n", "a\r\n");
    check_overwrite("a\r\n", "", "");
}

#[test]
fn spaces_match_tabs_and_new_lines_get_tabs() {
    let file = "func f() {\n\tif a {\n\t\tb()\n\t}\n}\n";
    let expected = "func f() {\n\tif a {\n\t\tif c {\n\t\t\tb()\n\t\t}\n\t}\n}\n";
    for unit in ["  ", "    ", "        "] {
        let old = ">if a {\n>>b()\n>}".replace('>', unit);
        let new = ">if a {\n>>if c {\n>>>b()\n>>}\n>}".replace('>', unit);
        assert!(check(file, &old, &new, expected));
    }
    check(file, "        b()", "        if c {\n            b()\n        }", expected);
    check("a:\n    b\n", "\tb", "\tb:\n\t\tc", "a:\n    b:\n        c\n");
}

#[test]
fn a_block_that_is_one_level_off_applies_at_the_files_level() {
    let file = "class A:\n    def f():\n        return 1\n";
    let expected = "class A:\n    def f():\n        x = 1\n\n        return x\n";
    assert!(check(file, "def f():\n    return 1", "def f():\n    x = 1\n\n    return x", expected));
    let new = "        def f():\n            x = 1\n\n            return x\n";
    assert!(check(file, "        def f():\n            return 1\n", new, expected));
    assert!(check(file, "    return 1", "    x = 1\n\n    return x", expected));
    assert!(!check(file, "return 1", "x = 1\n\n        return x", expected));
}

#[test]
fn indentation_that_is_not_uniformly_off_is_refused() {
    let file = "if a:\n    b()\nc()\n";
    assert!(refusal(file, "if a:\n    b()\n    c()", "pass").contains("not found"));
    assert!(refusal("a\nb\n", "    a\n    b", "    a\nb").contains("not found"));
}

#[test]
fn a_long_piece_that_nearly_fits_everywhere_is_refused_without_trying_each_place() {
    let piece = "0,\n".repeat(2000) + "  0,\n";
    assert!(refusal("0,\n".repeat(200_000), &piece, "").contains("not found"));
}

#[test]
fn unchanged_punctuation_and_spacing_keep_their_bytes() {
    check("it’s 1 — “so”…\n", "it's 1 - \"so\"...", "it's 2 - \"so\"...", "it’s 2 — “so”…\n");
    check("a ’ b ’ c\n", "a ' b ' c", "x ' b ' y", "x ’ b ’ y\n");
    check("say 'hi' 1\n", "‘hi’ 1", "‘hi’ 2", "say 'hi' 2\n");
    check("a  =\u{A0}1  \n  \nb\n", "a = 1\n\nb", "a = 2\n\nb", "a  =\u{A0}2  \n  \nb\n");
    check("a  \r\nb\r\n", "a\nb", "a\nx\nb", "a  \r\nx\r\nb\r\n");
}

#[test]
fn tolerance_does_not_split_words_or_add_spaces() {
    assert!(refusal("max = 1\n", "\tx = 1", "\tx = 2").contains("not found"));
    assert!(refusal("a+b\n", "a + b", "c").contains("not found"));
    assert!(refusal("x = 10\n", "x = 1 ", "x = 2 ").contains("not found"));
}

#[test]
fn an_invented_body_is_refused_with_the_real_lines() {
    let file =
        "// top\n\nfn total() {\n    let a = 1;\n    let b = 2;\n    a + b\n}\n\nfn other() {}\n";
    let message = refusal(file, "fn total() {\n    sum(items)\n}", "");
    assert!(
        message
            .contains("lines 2-8:\n\nfn total() {\n    let a = 1;\n    let b = 2;\n    a + b\n}"),
        "{message}"
    );
}

#[test]
fn a_miss_is_found_in_a_long_file_and_a_long_line() {
    let file: String = (0..5000).map(|n| format!("let value_{n} = compute({n});\n")).collect();
    let message = refusal(&file, "let value_4321 = compte(4321);", "");
    assert!(
        message.contains("let value_4321 = compute(4321);") && message.len() < 300,
        "{message}"
    );
    let message = refusal(file.replace('\n', " "), "let value_4321 = compte(4321);", "");
    assert!(
        message.contains("let value_4321 = compute(4321);") && message.len() < 500,
        "{message}"
    );
}

#[test]
fn a_miss_names_what_cannot_be_seen_and_shows_a_short_file() {
    assert!(refusal("a\nthe cafe\u{301}\n", "the café", "").contains("invisible U+0301"));
    assert!(refusal("A\nB\n", "b", "").ends_with("lines 1-2:\nA\nB"));
    assert!(refusal("A\n".repeat(99), "b", "").ends_with("read the file."));
}

#[test]
fn a_stray_nul_does_not_make_a_text_binary() {
    let file = "const separator = '\0';\nexport const limit = 1;\nexport default {};\n";
    check(file, "= 1", "= 2", file.replace('1', "2"));
    check("a\0\nb\n", "b", "c", "a\0\nc\n");
    assert!(Text::new(b"name\0value\0\n").is_err());
}

#[test]
fn short_western_files_are_read_as_such() {
    let samples = [
        "naïve résumé",
        "£5",
        "Müller",
        "“so” – it’s",
        "año",
        "© 2020",
        "é",
        "20°C",
        "größe",
        "São João",
        "à la crème",
        "€9",
        "blåbær",
        "µs",
        "Zoë",
        "½",
    ];
    let misread = |sample: &&str| {
        let text = format!("name = {sample}\nn=1\n");
        Text::new(&WINDOWS_1252.encode(&text).0).unwrap().view() != text
    };
    assert_eq!(samples.into_iter().filter(misread).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_repeated_edit_is_told_that_it_is_done() {
    let message = refusal("a\nlimit = largest(2)\n", "limit = 1", "limit = largest(2)");
    assert!(message.contains("already at line 2"), "{message}");
}

#[test]
fn several_matches_are_refused_with_their_lines() {
    assert!(refusal("x\ny\nx\n", "x", "z").contains("lines 1, 3"));
    assert!(refusal("aaa", "aa", "b").contains("more than once"));
    assert!(refusal("\ta b\n\ta  b\n", "    a b", "    c").contains("lines 1, 2"));
    assert!(refusal("x\n".repeat(100), "x", "y").contains("12 and more"));
}

#[test]
fn an_exact_match_wins_over_tolerant_ones() {
    check("it’s\nit's\n", "it's", "x", "it’s\nx\n");
    check("a\r\nb\r\na\nb\n", "a\nb", "x", "a\r\nb\r\nx\n");
}

#[test]
fn replace_all_changes_each_match_in_its_own_style() {
    let all = |file: &str, old, new| {
        let edited = Text::new(file.as_bytes()).unwrap().edit(old, new, true).unwrap();
        (String::from_utf8(edited.bytes).unwrap(), edited.count)
    };
    assert_eq!(all("x\r\nx\n", "x", "y\nz"), ("y\r\nz\r\ny\nz\n".into(), 2));
    assert_eq!(all("aaaaa", "aa", "b"), ("bba".into(), 2));
    assert_eq!(all("’a’ ‘a’", "'a'", "'b'"), ("’b’ ‘b’".into(), 2));
}

#[test]
fn new_text_is_inserted_as_it_is() {
    check("a b\n", "a", "$$ $& $1 \\1", "$$ $& $1 \\1 b\n");
    assert!(refusal("a\n", "a", "a").contains("nothing"));
}

#[test]
fn a_diff_has_numbered_hunks_with_context() {
    let old: String = (1..=20).map(|n| format!("{n}\n")).collect();
    let diff = unified_diff(&old, &old.replace("10\n", "ten\n"));
    assert_eq!(diff, "@@ -7,7 +7,7 @@\n 7\n 8\n 9\n-10\n+ten\n 11\n 12\n 13\n");
    assert_eq!(unified_diff("", "a"), "@@ -0,0 +1,1 @@\n+a\n\\ No newline at end of file\n");
    assert_eq!(unified_diff(&old, &old), "");
}
