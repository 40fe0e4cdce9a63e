use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::sync::Arc;

use serde_json::json;
use serde_json::value::RawValue;
use wire_core::{Encoder, WireValue};

use crate::{Holder, form};

const BYTES: &str = r#"{"encoding":"base64","data":"+/8="}"#;

#[test]
fn bytes_are_base64_through_aliases_and_containers() {
    type Blob = Vec<u8>;
    let bytes = [0xfb_u8, 0xff];
    let mut wrapped_around = VecDeque::from([0xff_u8]);
    wrapped_around.push_front(0xfb);
    for found in [
        form(Blob::from(bytes)),
        form(bytes),
        form(&bytes[..]),
        form(Arc::<[u8]>::from(bytes)),
        form(Box::<[u8]>::from(bytes)),
        form(Cow::from(&bytes[..])),
        form(Some(Arc::new(bytes.to_vec()))),
        form(wrapped_around),
    ] {
        assert_eq!(found, BYTES);
    }
    assert_eq!(form(vec![bytes]), format!("[{BYTES}]"));
    assert_eq!(form(Blob::new()), r#"{"encoding":"base64","data":""}"#);
    assert_eq!(form((7_u8, vec![7_u16], vec![7_i8], BTreeSet::from([7_u8]))), "[7,[7],[7],[7]]");
}

#[test]
fn bytes_can_be_omitted_or_detached() {
    let event = Holder((vec![1_u8, 2, 3], [4_u8]));
    let omitted = Encoder::new().omit_bytes().data(&event).unwrap();
    insta::assert_snapshot!(omitted, @r#"[{"payload_omitted":true,"size_bytes":3},{"payload_omitted":true,"size_bytes":1}]"#);

    let (mut out, mut blobs) = (Vec::new(), Vec::new());
    Encoder::new().encode_detached(&event, &mut out, &mut blobs).unwrap();
    insta::assert_snapshot!(String::from_utf8(out).unwrap(), @r#"{"version":1,"type":"Holder","data":[{"encoding":"binary","index":0,"size_bytes":3},{"encoding":"binary","index":1,"size_bytes":1}]}"#);
    assert_eq!(blobs, [vec![1, 2, 3], vec![4]]);
}

#[test]
fn numbers() {
    assert_eq!(
        form([f64::NAN, f64::INFINITY, -0.0, 0.1, 1e21]),
        serde_json::to_string(&json!([null, null, -0.0, 0.1, 1e21])).unwrap()
    );
    assert_eq!(form((0.1_f32, f32::NEG_INFINITY)), "[0.1,null]");
    assert_eq!(form((u64::MAX, i64::MIN)), "[18446744073709551615,-9223372036854775808]");
    assert_eq!(form(u128::MAX), u128::MAX.to_string());
    assert_eq!(form(std::num::NonZero::new(3_u8)), "3");
}

#[derive(PartialEq, Eq, PartialOrd, Ord, WireValue)]
enum Stop {
    EndTurn,
    HTTPError,
    #[wire(rename = "other \"one\"")]
    Other,
}

#[test]
fn unit_enums_are_snake_case() {
    assert_eq!(
        form([Stop::EndTurn, Stop::HTTPError, Stop::Other]),
        r#"["end_turn","http_error","other \"one\""]"#
    );
}

#[test]
fn every_map_key_becomes_a_string() {
    assert_eq!(form(BTreeMap::from([(-7, 1), (8, 2)])), r#"{"-7":1,"8":2}"#);
    assert_eq!(form(BTreeMap::from([(true, ())])), r#"{"true":null}"#);
    assert_eq!(form(BTreeMap::from([('"', 1)])), r#"{"\"":1}"#);
    assert_eq!(form(BTreeMap::from([(Stop::EndTurn, 1)])), r#"{"end_turn":1}"#);
    assert_eq!(form(BTreeMap::from([((1, "a"), 1)])), r#"{"[1,\"a\"]":1}"#);
    assert_eq!(form(HashSet::from(["a"])), r#"["a"]"#);
}

#[test]
fn enums_with_data() {
    #[derive(WireValue)]
    enum External<T> {
        Nothing,
        One(T),
        Two(u8, u8),
        Named { value: T },
    }
    #[derive(WireValue)]
    #[wire(untagged)]
    enum Untagged {
        Nothing,
        One(u8),
        Named { value: u8 },
    }

    let external =
        [External::Nothing, External::One(1), External::Two(1, 2), External::Named { value: 1 }];
    assert_eq!(form(external), r#"["nothing",{"one":1},{"two":[1,2]},{"named":{"value":1}}]"#);
    assert_eq!(
        form([Untagged::Nothing, Untagged::One(1), Untagged::Named { value: 1 }]),
        r#"[null,1,{"value":1}]"#
    );
}

#[test]
fn raw_json_keeps_its_spelling_but_never_a_line_break() {
    let raw =
        RawValue::from_string("{\r\n \"z\": 1.50,\n \"a b\": [\"\\\" \\n\", 1e400 ]\n}".into())
            .unwrap();
    let json = Encoder::new().to_json(&raw).unwrap();
    assert_eq!(json.as_str(), r#"{"z":1.50,"a b":["\" \n",1e400]}"#);
}

#[cfg(all(feature = "bytes", feature = "chrono", feature = "jiff", feature = "uuid"))]
#[test]
fn optional_crates_round_trip() {
    fn round_trip<T: WireValue + for<'de> wire_core::WireDecode<'de>>(json: &str) {
        assert_eq!(form(wire_core::decode_value::<T>(json).unwrap()), json);
    }
    round_trip::<bytes::Bytes>(BYTES);
    round_trip::<Option<bytes::BytesMut>>(BYTES);
    round_trip::<uuid::Uuid>(r#""67e55044-10b1-426f-9247-bb680e5fe0c8""#);
    round_trip::<jiff::Timestamp>(r#""2027-01-02T03:04:05.25Z""#);
    round_trip::<jiff::civil::Date>(r#""2027-01-02""#);
    round_trip::<jiff::SignedDuration>(r#""PT1.5S""#);
    round_trip::<chrono::DateTime<chrono::Utc>>(r#""2027-01-02T03:04:05.250Z""#);
    round_trip::<chrono::DateTime<chrono::FixedOffset>>(r#""2027-01-02T03:04:05+09:00""#);
    round_trip::<chrono::NaiveDateTime>(r#""2027-01-02T03:04:05""#);
}

#[test]
fn a_key_of_any_length_is_escaped_at_any_position() {
    for length in 0..20 {
        for position in 0..=length {
            for odd in ["", "\"", "\\", "\u{1f}", "é"] {
                let mut key = "abcdefghijklmnopqrst"[..length].to_owned();
                key.insert_str(position, odd);
                let map = json!({ key: 1 });
                assert_eq!(Encoder::new().to_json(&map).unwrap().as_str(), map.to_string());
            }
        }
    }
}
