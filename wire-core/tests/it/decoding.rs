use std::assert_matches;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use insta::assert_snapshot;
use wire_core::{
    DecodeError, Decoded, Json, NoteKind, Reader, WireEvent, WireValue, decode, decode_value,
};

use crate::MASK;

#[derive(Debug, PartialEq, WireEvent)]
#[wire(decode, version = 2)]
struct Text<'a> {
    index: u8,
    delta: Cow<'a, str>,
    note: Option<Stop>,
}

#[derive(Debug, PartialEq, WireValue)]
#[wire(decode)]
enum Stop {
    EndTurn,
    Limit { tokens: u32 },
}

#[derive(Debug, PartialEq, WireEvent)]
#[wire(decode)]
enum Event<'a> {
    Text(Text<'a>),
    Stops(Vec<Stop>),
    Done,
}

fn envelope(version: u32, name: &str, data: &str) -> String {
    format!(r#"{{"version":{version},"type":"{name}","data":{data}}}"#)
}

fn refusal(json: &str) -> String {
    decode::<Event>(json).unwrap_err().to_string()
}

fn notes(reader: &Reader<'_>) -> Vec<(String, NoteKind)> {
    reader.notes_with_paths().map(|(note, path)| (path, note.kind.clone())).collect()
}

#[test]
fn text_is_borrowed_and_any_key_order_or_spacing_reads_the_same() {
    let expected = Decoded::Event(Event::Text(Text { index: 1, delta: "a".into(), note: None }));
    for json in [
        r#"{"version":2,"type":"Text","data":{"index":1,"delta":"a","note":null}}"#,
        r#"{"version":1,"type":"Text","data":{"delta":"a","index":1.0},"later":[]}"#,
        " {\n\"data\" : { \"new\": {}, \"\\u0069ndex\": 1, \"delta\": \"a\" }, \"type\": \"Text\", \"version\": 2 } ",
    ] {
        let decoded = decode(json).unwrap();
        assert_eq!(decoded, expected);
        assert_matches!(decoded, Decoded::Event(Event::Text(Text { delta: Cow::Borrowed(_), .. })));
    }
}

#[test]
fn an_unknown_type_is_reported_if_it_is_well_formed() {
    let unknown = envelope(9, "Later", "[1]");
    assert_eq!(decode::<Event>(&unknown).unwrap(), Decoded::Unknown { type_name: "Later".into() });
    assert_snapshot!(refusal(&envelope(9, "Later", "[1")), @"not valid JSON: expected `,` or `]` at byte 38");
}

#[test]
fn errors_name_the_cause_and_place() {
    let messages = [
        envelope(3, "Text", "{}"),
        envelope(2, "Text", r#"{"index":1}"#),
        envelope(2, "Text", r#"{"index":256,"delta":""}"#),
        envelope(2, "Text", r#"{"index":1,"delta":null}"#),
        envelope(2, "Text", r#"{"index":NaN}"#),
        envelope(1, "Stops", r#"["end_turn",{"limit":{"tokens":"9"}}]"#),
        envelope(1, "Stops", r#"["\u001b[2J"]"#),
        envelope(1, "Stops", r#"["limit"]"#),
        envelope(1, "Done", "{}") + "x",
        r#"{"type":"Done","data":{}}"#.into(),
        r#"{"version":1,"type":"Done"}"#.into(),
        "[]".into(),
        String::new(),
    ];
    assert_snapshot!(messages.map(|json| refusal(&json)).join("\n"), @r#"
    Text has version 3, but this program reads only up to version 2
    data: missing field `delta`
    data.index: expected an integer from 0 to 255, found a number
    data.delta: expected a string, found null
    not valid JSON: expected a value at byte 44
    data[1].limit.tokens: expected an integer from 0 to 4294967295, found a string
    data[0]: unknown value "\u{1b}[2J"; expected one of: end_turn, limit
    data[0]: expected an object, found a string
    not valid JSON: expected the end of the text at byte 38
    missing field `version`
    missing field `data`
    expected an object, found an array
    not valid JSON: expected a value at byte 1
    "#);
}

#[test]
fn unknown_variants_are_stripped_only_on_request() {
    let json = envelope(1, "Stops", r#"[{"later":{"x":1}},"end_turn"]"#);
    assert!(decode::<Event>(&json).is_err());
    let mut reader = Reader::new(&json).strip_unknown();
    assert_eq!(reader.event().unwrap(), Decoded::Event(Event::Stops(vec![Stop::EndTurn])));
    assert_eq!(
        notes(&reader),
        [("data[0]".into(), NoteKind::UnknownVariant { name: "later".into() })]
    );
}

#[test]
fn closed_enums_are_never_stripped_and_other_takes_the_rest() {
    #[derive(Debug, WireValue)]
    #[wire(decode, closed)]
    enum Role {
        Tool,
    }
    #[derive(Debug, PartialEq, WireValue)]
    #[wire(decode)]
    enum Unit {
        Byte,
        #[wire(other)]
        Unknown,
    }
    let error = Reader::new(r#"["user"]"#).strip_unknown().document::<Vec<Role>>().unwrap_err();
    assert_snapshot!(error, @r#"[0]: expected "tool", found another string"#);
    assert_eq!(
        decode_value(r#"["byte","page",{"x":1}]"#),
        Ok([Unit::Byte, Unit::Unknown, Unit::Unknown])
    );
}

#[test]
fn notes_tell_of_unknown_fields_nulls_and_lone_surrogates() {
    #[derive(Debug, WireValue)]
    #[wire(decode, omit_if_none, rename_all = "camelCase")]
    struct Chunk {
        message_id: Option<String>,
        delta: String,
    }
    let json = r#"{"messageId":null,"message_id":"m","a.b":1,"delta":"\ude00a\ud83d\ude00\ud800\n\ud83d"}"#;
    let mut reader = Reader::new(json);
    assert_eq!(reader.document::<Chunk>().unwrap().delta, "\u{fffd}a😀\u{fffd}\n\u{fffd}");

    let notes = notes(&reader);
    assert_eq!(
        notes.iter().map(|note| &note.0).collect::<Vec<_>>(),
        ["messageId", "message_id", r#"["a.b"]"#, "delta"]
    );
    assert_eq!(notes[0].1, NoteKind::Null);
    assert!(
        matches!(&notes[1].1, NoteKind::UnknownField { name, known } if known.suggest(name) == Some("messageId"))
    );
    assert_eq!(
        notes[3].1,
        NoteKind::LoneSurrogate { leading: Some(0xde00), trailing: Some(0xd83d) }
    );
}

#[test]
fn every_attribute_reads_back() {
    fn seconds(reader: &mut Reader<'_>) -> Result<Duration, DecodeError> {
        reader.value().map(Duration::from_secs)
    }
    fn seven() -> u8 {
        7
    }
    #[derive(WireEvent)]
    #[wire(decode)]
    struct Everything<T> {
        generic: T,
        #[wire(skip)]
        skipped: u8,
        #[wire(redact)]
        token: String,
        #[wire(string)]
        id: Option<u64>,
        #[wire(serde)]
        foreign: Duration,
        #[wire(with = Duration::as_secs, decode_with = seconds)]
        took: Duration,
        #[wire(default = seven)]
        added: u8,
        error: Box<dyn std::error::Error + Send + Sync>,
        result: Result<(u8, [u8; 1]), wire_core::PublicError>,
        keys: BTreeMap<(u8, bool), BTreeMap<i8, f32>>,
        next: Option<Box<Self>>,
    }
    let data = format!(
        r#"{{"generic":true,"token":"[redacted]","id":"9007199254740993","foreign":{{"secs":1,"nanos":2}},"took":3,"added":7,"error":{MASK},"result":{{"ok":[1,{{"encoding":"base64","data":"AQ=="}}]}},"keys":{{"[1,true]":{{"-1":null}}}},"next":null}}"#
    );
    let event: Everything<bool> = decode_value(&data.replace(r#""added":7,"#, "")).unwrap();
    assert_eq!((event.skipped, &*event.token, event.id), (0, "", Some(9007199254740993)));
    assert_eq!(crate::data(&event), data);
}

#[test]
fn a_flat_event_reads_its_tags_wherever_they_stand() {
    #[derive(Debug, PartialEq, WireValue)]
    #[wire(decode, tag = "role")]
    enum Body {
        User { content: Content },
    }
    #[derive(Debug, PartialEq, WireValue)]
    #[wire(decode, untagged)]
    enum Content {
        Text(String),
        Parts(Vec<u16>),
    }
    #[derive(Debug, PartialEq, WireEvent)]
    #[wire(decode, tag = "type")]
    enum Flat<'a> {
        Said {
            #[wire(flatten)]
            extra: BTreeMap<String, Json<'a>>,
            #[wire(flatten)]
            body: Option<Body>,
        },
    }

    let expected = r#"{"type":"Said","x":[1],"role":"user","content":[1]}"#;
    for json in [expected, r#"{"content":[1], "x":[ 1 ], "role":"user", "type":"Said"}"#] {
        assert_eq!(crate::wire(&decode_value::<Flat>(json).unwrap()), expected);
    }
    assert_eq!(
        decode_value(r#"{"type":"Said"}"#),
        Ok(Flat::Said { extra: BTreeMap::new(), body: None })
    );
    let error = |content| {
        decode_value::<Body>(&format!(r#"{{"role":"user","content":{content}}}"#)).unwrap_err()
    };
    assert_snapshot!(error("1"), @"content: expected a string or an array, found a number");
    assert_snapshot!(error("[1,{}]"), @"content[1]: expected an integer from 0 to 65535, found an object");
}
