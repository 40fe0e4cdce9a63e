use std::assert_matches;

use serde_json::{Value, json};
use wire_core::{
    AsSerde, DecodeErrorKind, EncodeErrorKind, Encoder, Framing, Json, Limits, Reader, WireEvent,
};

use crate::Holder;

fn nested(levels: usize) -> Value {
    (0..levels).fold(json!(0), |inner, _| Value::Array(vec![inner]))
}

#[test]
fn what_can_be_encoded_is_as_deep_as_what_can_be_decoded() {
    let deepest = wire_core::to_string(&Holder(nested(127))).unwrap();
    assert!(Json::parse(&deepest).is_ok());
    let error = wire_core::to_string(&Holder(nested(128))).unwrap_err();
    assert_matches!(error.kind(), EncodeErrorKind::TooDeep { limit: 128 });
    assert!(serde_json::to_string(&AsSerde(Holder(nested(127)))).is_ok());
    assert!(serde_json::to_string(&AsSerde(Holder(nested(128)))).is_err());

    let error = Json::parse(&format!("[{deepest}]")).unwrap_err();
    assert_eq!(*error.kind(), DecodeErrorKind::TooDeep { limit: 128 });
    assert!(wire_core::decode_value::<Value>(&"[".repeat(1_000_000)).is_err());
}

#[test]
fn a_serde_field_is_held_to_the_depth_limit() {
    #[derive(WireEvent)]
    struct Foreign(#[wire(serde)] Value);
    assert!(wire_core::to_string(&Foreign(nested(127))).is_ok());
    let error = wire_core::to_string(&Foreign(nested(128))).unwrap_err();
    assert_matches!(error.kind(), EncodeErrorKind::TooDeep { limit: 128 });
}

#[test]
fn the_size_limit_is_exact() {
    let event = Holder("\n".repeat(40_000));
    let json = wire_core::to_string(&event).unwrap();
    let limit = |bytes| Limits::DEFAULT.with_event_bytes(bytes);
    assert!(
        Encoder::new().limits(limit(json.len())).encode(&event, &mut b"earlier".to_vec()).is_ok()
    );
    let error =
        Encoder::new().limits(limit(json.len() - 1)).encode(&event, &mut Vec::new()).unwrap_err();
    assert_eq!(
        error.to_string(),
        format!("the event is larger than the limit of {} bytes", json.len() - 1)
    );

    assert!(Reader::new(&json).limits(limit(json.len())).document::<Json>().is_ok());
    assert!(Reader::new(&json).limits(limit(json.len() - 1)).document::<Json>().is_err());
}

#[test]
fn a_large_event_is_refused_before_it_is_written() {
    fn room_used(event: &impl WireEvent) -> usize {
        let mut out = Vec::new();
        Encoder::new()
            .limits(Limits::DEFAULT.with_event_bytes(1000))
            .encode(event, &mut out)
            .unwrap_err();
        out.capacity()
    }
    assert!(room_used(&Holder("a".repeat(1 << 20))) < 4000);
    assert!(room_used(&Holder(vec![0_u8; 1 << 20])) < 4000);
    assert!(room_used(&Holder(vec![0_u16; 1 << 20])) < 4000);
}

#[test]
fn a_failure_leaves_the_buffers_as_they_were_and_its_text_out_of_the_message() {
    struct Failing;
    impl serde::Serialize for Failing {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("secret"))
        }
    }
    #[derive(WireEvent)]
    struct Event(Vec<u8>, #[wire(serde)] Failing);

    let (event, mut out, mut blobs) = (Event(vec![1], Failing), b"kept".to_vec(), vec![vec![9]]);
    let error = wire_core::encode(&event, &mut out).unwrap_err();
    Encoder::new().encode_framed(&event, Framing::Sse, &mut out).unwrap_err();
    Encoder::new().encode_detached(&event, &mut out, &mut blobs).unwrap_err();
    assert_eq!((out, blobs), (b"kept".to_vec(), vec![vec![9]]));

    assert_eq!(std::error::Error::source(&error).unwrap().to_string(), "secret");
    let through_serde = serde_json::to_string(&AsSerde(&event)).unwrap_err();
    assert!(!format!("{error} {through_serde}").contains("secret"));
}
