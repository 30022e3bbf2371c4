use bstr::ByteSlice;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use trench_workspace::{Text, added_syntax_error, unified_diff};

/// Pieces that are likely to trip an editor, among arbitrary bytes.
fn bytes() -> impl Strategy<Value = Vec<u8>> {
    let tricky = ["\n", "\r\n", "\r", "\t", "  ", "a", "b", "é", "’", "'", "…", "😀", "\u{A0}"];
    let piece = prop_oneof![
        6 => select(tricky.to_vec()).prop_map(|piece| piece.as_bytes().to_vec()),
        1 => any::<u8>().prop_map(|byte| vec![byte]),
    ];
    vec(piece, 0..16).prop_map(|pieces| pieces.concat())
}

fn mark() -> impl Strategy<Value = &'static [u8]> {
    select(vec![&b""[..], b"", b"\xEF\xBB\xBF", b"\xFF\xFE", b"\xFE\xFF"])
}

fn words() -> impl Strategy<Value = String> {
    "([ab'’é(]|\n|\t| |  ){0,12}"
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_bytes_around_a_match_never_change(
        mark in mark(), before in bytes(), after in bytes(), old in words(), new in words(),
    ) {
        let (old, new) = (format!("<{old}>"), format!("[{new}]"));
        let encoded: Vec<u8> = match mark {
            b"\xFF\xFE" => old.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            b"\xFE\xFF" => old.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => old.clone().into(),
        };
        let before = [mark, &before].concat();
        let file = [&before[..], &encoded, &after].concat();
        match Text::new(&file).map(|text| text.edit(&old, &new, false)) {
            Ok(Ok(edited)) => {
                let bytes = edited.bytes.as_bstr();
                prop_assert!(bytes.starts_with(&before) && bytes.ends_with(&after), "{bytes:?}");
            }
            _ => prop_assert!(file.contains(&0) || !file.is_utf8(), "a plain file was refused"),
        }
    }

    #[test]
    fn any_unique_piece_of_utf8_is_replaced_by_just_the_new_text(
        file in bytes(), from: Index, to: Index, new in "[xy]{1,3}",
    ) {
        let file = file.to_str_lossy().replace(['\0', '\r'], "\n").replace('\n', "\r\n");
        let text = Text::new(file.as_bytes()).unwrap();
        let view = text.view();
        let ends = [from, to].map(|at| view.floor_char_boundary(at.index(view.len() + 1)));
        let old = &view[ends[0].min(ends[1])..ends[0].max(ends[1])];
        if let Ok(edited) = text.edit(old, &new, false) {
            let expected = view.replacen(old, &new, 1).replace('\n', "\r\n");
            prop_assert_eq!(edited.bytes.as_bstr(), expected.as_bytes().as_bstr());
        } else {
            prop_assert!(old.is_empty() || old == new || view.find(old) != view.rfind(old));
        }
    }

    #[test]
    fn a_tolerant_edit_changes_only_the_word_that_it_means_to(
        before in words(), after in words(), indent in " {0,4}",
    ) {
        let file = format!("top\r\n{}\r\nend", format!("<{before}OLD{after}>").replace('\n', "\r\n"));
        let old = format!("<{before}OLD{after}>").replace('’', "'").replace('\n', &format!("\n{indent}"));
        let text = Text::new(file.as_bytes()).unwrap();
        if let Ok(edited) = text.edit(&old, &old.replace("OLD", "NEW"), false) {
            prop_assert_eq!(edited.bytes.to_str_lossy(), file.replace("OLD", "NEW"));
        } else {
            prop_assert!(!indent.is_empty(), "only punctuation differed");
        }
    }

    #[test]
    fn no_input_makes_an_edit_panic(
        mark in mark(), file in bytes(), old in bytes(), new in bytes(), length in 1..4usize, all: bool,
    ) {
        let file = [mark, &file].concat();
        let old: String = old.chars().take(length).collect();
        if let Ok(text) = Text::new(&file) {
            let new = new.to_str_lossy();
            prop_assert_eq!(unified_diff(text.view(), &new).is_empty(), text.view() == new);
            for name in ["a.py", "a.json", "a.toml"] {
                let error = added_syntax_error(name.as_ref(), text.view(), &new);
                prop_assert!(error.is_none_or(|error| error.line <= new.lines().count().max(1)));
            }
            if let Ok(edited) = text.edit(&old, &new, all) {
                prop_assert!(edited.bytes.starts_with(mark));
            }
        }
    }

    #[test]
    fn writing_back_what_was_read_changes_nothing(mark in mark(), file in bytes()) {
        let file = [mark, &file].concat();
        if let Ok(text) = Text::new(&file) {
            prop_assert_eq!(&text.overwritten(text.view()).unwrap(), &file);
        }
    }
}
