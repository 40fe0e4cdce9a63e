//! Long strings, which are written and read in blocks, beside serde_json.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use wire_core::{Encoder, Json, decode_value};

use crate::properties::seeded;

const COMMON: &[&str] =
    &["a", "n", "let x = ", "/", "é", "潮汐", "🙂", "\"", "\\", "\\\\\\", "\n", "\r\t"];
const RARE: &[&str] = &["\0", "\u{8}", "\u{b}", "\u{c}", "\u{f}", "\u{1b}", "\u{1f}", "\u{7f}"];

/// Stretches that are dense in escapes, plain, or hold a rare one.
fn text() -> impl Strategy<Value = String> {
    let stretch = prop_oneof![
        4 => vec(select(COMMON), 0..400).prop_map(|parts| parts.concat()),
        2 => (select(COMMON), 0..700_usize).prop_map(|(part, count)| part.repeat(count)),
        1 => select(RARE).prop_map(String::from),
    ];
    vec(stretch, 0..10).prop_map(|stretches| stretches.concat())
}

/// What another producer, or a broken one, may write in a string.
const ODD: &[&str] = &[
    "\\/",
    "\\f",
    "\\u00e9",
    "\\ud83d\\ude42",
    "\\u005c",
    "\\",
    "\"",
    "\\x",
    "\\N",
    "\\é",
    "\\u12",
    "\\\0",
    "\n",
    "\u{1f}",
];

/// The encoder chooses its method by length, and reads a string's tail with overlapping loads.
#[test]
fn an_escape_is_written_at_every_index_of_every_length() {
    for length in (1..=100).chain([127, 128, 129, 255, 512, 513, 700]) {
        for index in 0..length {
            for special in ["b", "\"", "\n", "\u{1b}"] {
                let text =
                    ["a".repeat(index), special.into(), "c".repeat(length - index - 1)].concat();
                let map = std::collections::BTreeMap::from([(&text, &text)]);
                let expected = serde_json::to_string(&map).unwrap();
                assert_eq!(Encoder::new().to_json(&map).unwrap().as_str(), expected);
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..seeded() })]

    #[test]
    fn they_are_written_and_read_back(text in text()) {
        let json = serde_json::to_string(&text).unwrap();
        prop_assert!(Encoder::new().to_json(&text).unwrap().as_str() == json);
        prop_assert!(decode_value::<String>(&json).unwrap() == text);

        let (spaced, compact) = (format!("[ {json} , {json} ]"), format!("[{json},{json}]"));
        prop_assert!(Json::parse(&spaced).unwrap().as_str() == compact);
        prop_assert_eq!(decode_value::<(String, u8)>(&spaced).map(drop).unwrap_err().path().to_owned(), "[1]");
    }

    #[test]
    fn an_odd_escape_is_judged_wherever_it_stands(text in text(), odd in select(ODD), place in 0.0..1.0) {
        let clean = serde_json::to_string(&text).unwrap();
        let first = (clean.len() as f64 * place) as usize;
        for at in (first..first + 34).step_by(3) {
            let (before, after) = clean.split_at(clean.floor_char_boundary(at));
            let json = [before, odd, after].concat();
            let expected = serde_json::from_str::<String>(&json).ok();
            // Half of a surrogate pair, which serde_json refuses, is read with a note.
            if before.ends_with('\\') && odd.starts_with("\\ud") {
                continue;
            }
            prop_assert_eq!(Json::parse(&json).is_ok(), expected.is_some());
            prop_assert!(decode_value::<String>(&json).ok() == expected);
        }
    }

    #[test]
    fn one_that_is_cut_off_is_refused(text in text(), place in 0.0..1.0) {
        let json = serde_json::to_string(&text).unwrap();
        let cut = &json[..json.floor_char_boundary((json.len() as f64 * place) as usize)];
        prop_assert!(Json::parse(cut).is_err() && decode_value::<String>(cut).is_err());
    }
}
