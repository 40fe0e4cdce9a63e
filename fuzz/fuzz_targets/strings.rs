//! The escape and unescape loops agree with serde_json, on short and long strings.

#![no_main]

use std::collections::BTreeMap;

use libfuzzer_sys::fuzz_target;
use serde::Deserializer as _;
use serde::de::{IgnoredAny, Visitor};
use wire_core::{Encoder, Json, Limits, decode_value};

fuzz_target!(|input: &[u8]| {
    let Some((&parameter, bytes)) = input.split_last() else { return };
    // Repetition reaches the loops for long strings from a short input.
    let repeat_count = if bytes.len() < 256 { usize::from(parameter) + 1 } else { 1 };
    let text = String::from_utf8_lossy(bytes).repeat(repeat_count);
    check_escape(&text);
    check_unescape(&format!("\"{text}\""));
});

fn check_escape(text: &str) {
    let expected = serde_json::to_string(text).unwrap();
    let encode_with_limit = |limit| {
        let encoder = Encoder::new().limits(Limits::DEFAULT.with_event_bytes(limit));
        let mut out = b"prefix".to_vec();
        let is_ok = encoder.encode_value(text, &mut out).is_ok();
        (is_ok, String::from_utf8(out).unwrap())
    };
    assert_eq!(encode_with_limit(expected.len()), (true, format!("prefix{expected}")));
    assert_eq!(encode_with_limit(expected.len() - 1), (false, "prefix".into()));
    assert_eq!(decode_value::<String>(&expected).unwrap(), text);

    let map = Encoder::new().to_json(&BTreeMap::from([(text, 0)])).unwrap();
    assert_eq!(map.as_str(), format!("{{{expected}:0}}"));
}

fn check_unescape(json: &str) {
    let is_valid = serde_json::from_str::<IgnoredAny>(json).is_ok();
    let expected = is_valid
        .then(|| serde_json::Deserializer::from_str(json).deserialize_bytes(LossyString).unwrap());
    assert_eq!(decode_value::<String>(json).ok(), expected);
    assert_eq!(Json::parse(json).is_ok(), is_valid);
    if is_valid {
        // Whitespace removal has its own loop to find the end of a string.
        assert_eq!(Json::parse(&format!("[ {json} ]")).unwrap().as_str(), format!("[{json}]"));
    }
}

/// Replaces each lone surrogate with U+FFFD. serde_json accepts them only as WTF-8 bytes.
struct LossyString;

impl Visitor<'_> for LossyString {
    type Value = String;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        let replace_surrogate = |invalid: &[u8]| if invalid == [0xed] { "\u{fffd}" } else { "" };
        let chunks = bytes.utf8_chunks();
        Ok(chunks.flat_map(|chunk| [chunk.valid(), replace_surrogate(chunk.invalid())]).collect())
    }
}
