//! `#[wire(skip)]` on a variant.

use std::assert_matches;

use wire_core::{
    AsSerde, Decoded, EncodeErrorKind, Encoder, WireEvent, WireValue, decode, decode_value,
};

use crate::{Holder, form, wire};

/// Has no wire form, no `Default` and no decoder.
#[derive(Debug, PartialEq)]
struct Secret;

#[derive(Debug, PartialEq, WireEvent)]
#[wire(decode)]
enum Event<T> {
    #[wire(skip)]
    Private(T),
    Count(u8),
    Done {
        code: u8,
    },
}

#[track_caller]
fn assert_rejected(event: &impl WireEvent, expected: &str) {
    let mut out = b"before".to_vec();
    let error = wire_core::encode(event, &mut out).unwrap_err();
    assert_matches!(error.kind(), EncodeErrorKind::SkippedVariant { variant } if *variant == expected);
    assert_eq!(out, b"before");
    assert!(serde_json::to_string(&AsSerde(event)).is_err());
    assert!(Encoder::new().data(event).is_err());
}

#[test]
fn a_skipped_event_is_never_encoded() {
    #[derive(WireEvent)]
    enum Outer {
        Inner(Box<Event<Secret>>),
    }
    #[derive(WireEvent)]
    #[wire(tag = "type")]
    enum Flat {
        #[wire(skip)]
        Private(#[expect(dead_code)] u8, Secret),
    }
    assert_rejected(&Event::Private(Secret), "Event::Private");
    assert_rejected(&Flat::Private(1, Secret), "Flat::Private");
    let outer = Outer::Inner(Box::new(Event::Private(Secret)));
    assert_rejected(&outer, "Event::Private");
    assert!(outer.is_skipped() && !Event::<Secret>::Count(1).is_skipped());
    assert_eq!(outer.type_name(), "Private");

    let mut partial_output = Vec::new();
    serde_json::to_writer(&mut partial_output, &AsSerde(&outer)).unwrap_err();
    Encoder::new().encode_framed(&outer, wire_core::Framing::Sse, &mut partial_output).unwrap();
    assert!(partial_output.is_empty());
}

#[test]
fn the_other_events_keep_their_names() {
    for (event, name) in [(Event::<Secret>::Count(1), "Count"), (Event::Done { code: 2 }, "Done")] {
        let json = wire(&event);
        assert!(json.starts_with(&format!(r#"{{"version":1,"type":"{name}""#)));
        assert_eq!(decode(&json).unwrap(), Decoded::Event(event));
    }
}

#[test]
fn a_skipped_event_is_unknown_to_the_decoder_and_the_schema() {
    let decoded = decode::<Event<Secret>>(r#"{"version":1,"type":"Private","data":1}"#).unwrap();
    assert_eq!(decoded, Decoded::Unknown { type_name: "Private".into() });
    assert!(!Event::<Secret>::TYPE_NAMES.contains("Private"));
    assert!(!wire_core::schema::<Event<Secret>>().to_string().contains("Private"));
}

#[test]
fn a_skipped_value_fails_its_event_in_every_layout() {
    macro_rules! check_layout {
        ($($attribute:meta)?; $public:literal, $private:literal) => {{
            #[derive(Debug, PartialEq, WireValue)]
            #[wire(decode $(, $attribute)?)]
            enum Value {
                #[wire(skip)]
                Private { secret: Secret },
                Public { id: u8 },
            }
            let event = Holder([Value::Public { id: 1 }, Value::Private { secret: Secret }]);
            assert_rejected(&event, "Value::Private");
            assert!(!event.is_skipped());
            assert_eq!(form(Value::Public { id: 1 }), $public);
            assert!(decode_value::<Value>($private).is_err());
            assert!(!wire_core::schema::<Holder<Value>>().to_string().contains("private"));
        }};
    }
    check_layout!(; r#"{"public":{"id":1}}"#, r#"{"private":{}}"#);
    check_layout!(tag = "kind"; r#"{"kind":"public","id":1}"#, r#"{"kind":"private"}"#);
    check_layout!(untagged; r#"{"id":1}"#, r#"{"secret":null}"#);
}
