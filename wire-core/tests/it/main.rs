//! wire-core as its users call it.

mod attributes;
mod decoding;
mod envelope;
mod framing;
mod limits;
mod lints;
mod long_strings;
mod masking;
mod properties;
mod schemas;
mod skipped_variants;
mod type_shapes;
mod values;

use wire_core::{AsSerde, Encoder, WireEvent, WireValue};

/// Encodes an event, and holds the serde adapter and the schema to the same result.
#[track_caller]
fn wire<E: WireEvent>(event: &E) -> String {
    let json = wire_core::to_string(event).unwrap();
    assert_eq!(serde_json::to_string(&AsSerde(event)).unwrap(), json, "through serde");
    let validator = jsonschema::validator_for(&wire_core::schema::<E>()).unwrap();
    if let Err(error) = validator.validate(&serde_json::from_str(&json).unwrap()) {
        panic!("{json} does not match its schema: {error}");
    }
    json
}

/// As [`wire`], giving only the envelope's `data`.
#[track_caller]
fn data(event: &impl WireEvent) -> String {
    let data = Encoder::new().data(event).unwrap().to_string();
    assert!(wire(event).ends_with(&format!(r#""data":{data}}}"#)));
    data
}

#[derive(WireEvent)]
struct Holder<T>(T);

#[track_caller]
fn form(value: impl WireValue) -> String {
    data(&Holder(value))
}

const MASK: &str = r#"{"code":"internal_error","message":"The agent turn failed."}"#;
