use std::assert_matches;
use std::collections::BTreeMap;
use std::time::Duration;

use insta::assert_snapshot;
use serde_json::{Value, json};
use wire_core::{EncodeErrorKind, Encoder, WireEvent, WireValue};

use crate::{MASK, data, wire};

#[test]
fn names_and_versions() {
    #[derive(WireEvent)]
    #[wire(version = 2, rename = "tool.\"call\"", rename_all = "camelCase")]
    struct Call {
        tool_use_id: u8,
        #[wire(rename = "名前\\")]
        tool_name: u8,
    }
    assert_snapshot!(wire(&Call { tool_use_id: 1, tool_name: 2 }), @r#"{"version":2,"type":"tool.\"call\"","data":{"toolUseId":1,"名前\\":2}}"#);
}

#[test]
fn skipped_and_redacted_fields_need_no_wire_form() {
    struct Client;
    #[derive(WireEvent)]
    struct Login {
        #[wire(skip)]
        _client: Client,
        #[wire(redact)]
        token: Client,
        #[wire(redact, omit_if_none)]
        refresh: Option<Client>,
    }
    assert_eq!(
        data(&Login { _client: Client, token: Client, refresh: None }),
        r#"{"token":"[redacted]"}"#
    );
}

#[test]
fn omitted_fields_leave_no_stray_comma() {
    type Maybe = Option<u8>;
    #[derive(WireEvent)]
    #[wire(omit_if_none)]
    struct Sparse {
        a: Option<u8>,
        b: Maybe,
        c: Option<Value>,
        #[wire(keep_null)]
        d: Option<Value>,
    }
    assert_eq!(data(&Sparse { a: None, b: None, c: None, d: None }), "{}");
    assert_eq!(
        data(&Sparse { a: None, b: Some(2), c: Some(json!([])), d: None }),
        r#"{"b":2,"c":[]}"#
    );
    assert_eq!(
        data(&Sparse { a: Some(1), b: None, c: Some(Value::Null), d: Some(Value::Null) }),
        r#"{"a":1,"d":null}"#
    );
}

#[test]
fn conversions() {
    fn first_word(text: &str) -> Option<&str> {
        text.split(' ').next()
    }
    fn as_error(text: &str) -> std::io::Error {
        std::io::Error::other(text)
    }
    #[derive(WireEvent)]
    struct Converted {
        #[wire(string)]
        id: u64,
        #[wire(string)]
        ids: Vec<Option<i128>>,
        #[wire(with = Duration::as_secs_f64)]
        took: Duration,
        #[wire(with = "first_word")]
        word: String,
        #[wire(with = as_error)]
        failure: String,
        #[wire(serde)]
        foreign: Duration,
    }
    let took = Duration::from_millis(1500);
    let event = Converted {
        id: (1 << 53) + 1,
        ids: vec![Some(-1), None],
        took,
        word: "a b".into(),
        failure: "secret".into(),
        foreign: took,
    };
    assert_snapshot!(data(&event).replace(MASK, "MASK"), @r#"{"id":"9007199254740993","ids":["-1",null],"took":1.5,"word":"a","failure":MASK,"foreign":{"secs":1,"nanos":500000000}}"#);
}

#[test]
fn the_rules_for_bytes_and_line_breaks_hold_inside_a_serde_field() {
    struct Blob;
    impl serde::Serialize for Blob {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_bytes(b"abc")
        }
    }
    #[derive(WireEvent)]
    struct Foreign(#[wire(serde)] (Blob, Box<serde_json::value::RawValue>));

    let event = Foreign((Blob, serde_json::from_str("[\n1\n]").unwrap()));
    assert_eq!(data(&event), r#"[{"encoding":"base64","data":"YWJj"},[1]]"#);
    let omitted = Encoder::new().omit_bytes().data(&event).unwrap();
    assert_eq!(omitted.as_str(), r#"[{"payload_omitted":true,"size_bytes":3},[1]]"#);
}

#[derive(WireValue)]
struct Place {
    line: u8,
}

#[derive(WireValue)]
#[wire(tag = "kind")]
enum Change {
    Moved(Place),
    Renamed { to: &'static str },
}

#[derive(WireEvent)]
#[wire(tag = "type", type_case = "SCREAMING_SNAKE_CASE")]
struct FileChanged {
    #[wire(flatten)]
    change: Option<Change>,
    path: &'static str,
    #[wire(flatten)]
    extra: BTreeMap<&'static str, u8>,
}

#[test]
fn the_flat_layout_and_flattened_fields() {
    let event = |change, extra: &[_]| FileChanged {
        change,
        path: "a",
        extra: extra.iter().copied().collect(),
    };
    assert_snapshot!(wire(&event(None, &[])), @r#"{"type":"FILE_CHANGED","path":"a"}"#);
    assert_snapshot!(wire(&event(Some(Change::Moved(Place { line: 3 })), &[("x", 1)])), @r#"{"type":"FILE_CHANGED","kind":"moved","line":3,"path":"a","x":1}"#);
    assert_snapshot!(wire(&event(Some(Change::Renamed { to: "b" }), &[])), @r#"{"type":"FILE_CHANGED","kind":"renamed","to":"b","path":"a"}"#);
}

#[test]
fn a_flattened_map_cannot_override_a_field_or_the_tag() {
    for taken in ["type", "path", "line"] {
        let event = FileChanged { change: None, path: "a", extra: [(taken, 1)].into() };
        let error = wire_core::to_string(&event).unwrap_err();
        assert_matches!(error.kind(), EncodeErrorKind::DuplicateKey { key } if key == taken);
        assert!(serde_json::to_string(&wire_core::AsSerde(&event)).is_err());
    }
}

#[test]
fn map_keys_with_the_same_text_are_rejected() {
    let map = BTreeMap::from([(None, 1), (Some("null"), 2)]);
    let error = Encoder::new().to_json(&map).unwrap_err();
    assert_matches!(error.kind(), EncodeErrorKind::DuplicateKey { key } if key == "null");
}

#[test]
fn ignore_serde_and_public_fields_send_the_value() {
    #[derive(Debug, thiserror::Error, serde::Serialize, WireEvent)]
    #[error("invalid")]
    #[wire(public_fields)]
    struct Invalid {
        #[serde(skip)]
        #[wire(ignore_serde)]
        line: u8,
    }
    assert_eq!(data(&Invalid { line: 7 }), r#"{"line":7}"#);
}
