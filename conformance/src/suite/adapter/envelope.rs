//! The suite's sample events, declared as a user of the derive would declare them.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use wire_core::{Decoded, WireEvent, WireValue};

use super::{Answer, Text};

#[derive(Deserialize, WireEvent)]
#[serde(tag = "type", content = "data")]
pub(super) enum Sample {
    TextDelta(TextDelta),
    ImageOutput {
        index: u64,
        #[serde(deserialize_with = "tagged")]
        data: Vec<u8>,
        media_type: String,
    },
    Error {
        #[serde(deserialize_with = "error")]
        exception: io::Error,
    },
    ProviderEvent {
        provider: String,
        kind: String,
        data: Native,
        index: Option<u64>,
    },
    TurnComplete {
        #[serde(deserialize_with = "tagged")]
        stop_reason: StopReason,
        usage: Option<Usage>,
    },
    SpeechStarted {},
}

#[derive(Deserialize, WireEvent)]
#[wire(decode)]
pub(super) struct TextDelta {
    index: u64,
    delta: String,
}

#[derive(Deserialize, WireValue)]
pub(super) enum StopReason {
    EndTurn,
    Refusal,
    ContextWindowExceeded,
}

#[derive(Deserialize, WireValue)]
pub(super) struct Usage {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    reasoning_tokens: u64,
}

/// Free-form data that holds what JSON cannot.
#[derive(Deserialize, WireValue)]
#[wire(untagged)]
pub(super) enum Native {
    #[serde(rename = "@bytes")]
    Bytes(Vec<u8>),
    #[serde(rename = "@error", deserialize_with = "error_text")]
    Error(io::Error),
    #[serde(rename = "@enum")]
    Enum(StopReason),
    #[serde(rename = "@float", deserialize_with = "float")]
    Float(f64),
    #[serde(rename = "@map", deserialize_with = "pairs")]
    IntegerKeys(BTreeMap<i64, Native>),
    #[serde(rename = "@pair")]
    Pair(Box<(Native, Native)>),
    #[serde(untagged)]
    List(Vec<Native>),
    /// Precedes `Map`, as serde_json's `arbitrary_precision` passes a number as a map.
    #[serde(untagged)]
    Number(serde_json::Number),
    #[serde(untagged)]
    Map(BTreeMap<String, Native>),
    #[serde(untagged)]
    Scalar(Value),
}

/// The value under the one `@` key of an object.
fn tagged<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    let value = BTreeMap::<String, T>::deserialize(from)?.into_values().next();
    value.ok_or_else(|| serde::de::Error::custom("expected a tagged value"))
}

fn error<'de, D: Deserializer<'de>>(from: D) -> Result<io::Error, D::Error> {
    tagged::<D, String>(from).map(io::Error::other)
}

fn error_text<'de, D: Deserializer<'de>>(from: D) -> Result<io::Error, D::Error> {
    String::deserialize(from).map(io::Error::other)
}

fn float<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
}

fn pairs<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<i64, Native>, D::Error> {
    Vec::<(i64, Native)>::deserialize(from).map(BTreeMap::from_iter)
}

pub(super) fn encode(event: &Sample) -> Answer {
    Ok(json!({ "text": wire_core::to_string(event)? }))
}

pub(super) fn decode(given: &Text) -> Answer {
    Ok(match wire_core::decode(&given.text)? {
        Decoded::Event(TextDelta { index, delta }) => {
            json!({ "known": true, "index": index, "delta": delta })
        }
        Decoded::Unknown { .. } => json!({ "known": false }),
    })
}
