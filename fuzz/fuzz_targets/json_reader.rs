//! The JSON reader agrees with serde_json, and a typed event does not depend on key order.

#![no_main]

use agui_observer::model::Event;
use libfuzzer_sys::fuzz_target;
use serde::de::IgnoredAny;
use serde_json::Value;
use wire_core::{DecodeErrorKind, Decoded, Json, Limits, Reader, decode_value};

fuzz_target!(|text: &str| {
    let is_valid = serde_json::from_str::<IgnoredAny>(text).is_ok();
    let (event, value) = (reencode_event(text), decode_value::<Value>(text));
    let json = match Json::parse(text) {
        Ok(json) => json,
        Err(error) => {
            let is_too_deep = matches!(error.kind(), DecodeErrorKind::TooDeep { .. })
                && text.matches(['[', '{']).count() > Limits::DEFAULT.depth;
            assert!(!is_valid || is_too_deep, "valid JSON was rejected: {error}");
            assert!(text.is_char_boundary(error.offset()));
            assert!(event.is_none() && value.is_err(), "invalid JSON was decoded");
            return;
        }
    };
    assert!(is_valid, "invalid JSON was accepted");
    let tokens = scan_characters(text).filter(|&(c, in_string)| in_string || c > ' ');
    assert_eq!(json.as_str(), tokens.map(|(c, _)| c).collect::<String>());
    if let Some(event) = &event {
        assert_eq!(reencode_event(event).as_ref(), Some(event));
    }

    // serde_json rejects lone surrogates and out-of-range numbers, and reserves one key.
    let Ok(expected) = serde_json::from_str::<Value>(text) else { return };
    if text.contains("serde_json") {
        return;
    }
    assert_eq!(value.unwrap(), expected);

    // Sorted keys and indentation bypass the fast path for fields in declaration order.
    let reordered = serde_json::to_string_pretty(&expected).unwrap();
    let has_duplicate_keys = count_members(&reordered) != count_members(text);
    if !has_duplicate_keys {
        let parse_value = |json: String| serde_json::from_str::<Value>(&json).unwrap();
        assert_eq!(reencode_event(&reordered).map(parse_value), event.map(parse_value));
    }
});

/// Decodes an AG-UI event as a consumer does, and encodes it again.
fn reencode_event(text: &str) -> Option<String> {
    let mut reader = Reader::new(text).strip_unknown();
    let decoded = reader.event::<Event<'_>>();
    assert!(reader.notes_with_paths().all(|(note, _)| text.is_char_boundary(note.offset)));
    let Ok(Decoded::Event(event)) = decoded else { return None };
    Some(wire_core::to_string(&event).unwrap())
}

fn count_members(json: &str) -> usize {
    scan_characters(json).filter(|&item| item == (':', false)).count()
}

/// Each character of valid JSON, and whether it follows the opening quote of an unclosed string.
fn scan_characters(json: &str) -> impl Iterator<Item = (char, bool)> {
    let (mut in_string, mut is_escaped) = (false, false);
    json.chars().map(move |character| {
        let item = (character, in_string);
        in_string ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        item
    })
}
