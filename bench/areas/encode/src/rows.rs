//! Wire beside serde_json, sonic-rs and simd-json-derive, on identical output.

use std::borrow::Cow;
use std::io;

use agui_observer::model::{Event, TextMessageContent};
use serde_json::{Value, json};
use simd_json_derive::Serialize as SimdSerialize;
use timing::Race;
use timing::text::{self, Rng};
use wire_core::{Encoder, Framing, WireEvent};

use crate::{Write, each};

/// How a serde user writes the envelope.
#[derive(serde::Serialize)]
pub struct Envelope<T> {
    pub version: u32,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub data: T,
}

/// Checks that every contestant writes the same bytes and that Wire does not allocate, then races.
macro_rules! race {
    ($title:expr, $target:expr, $inputs:expr, $wire:expr, $($name:literal: $peer:expr),+ $(,)?) => {{
        let inputs = &$inputs[..];
        verify(inputs, $wire, &[$(($name, $peer)),+]);
        Race::new($title, inputs.len(), each(inputs, $wire))$(.peer($name, each(inputs, $peer)))+.run($target);
    }};
}

fn verify<T>(inputs: &[T], wire: Write<T>, peers: &[(&str, Write<T>)]) {
    let output = |write: Write<T>| {
        let mut out = Vec::new();
        inputs.iter().for_each(|input| write(input, &mut out));
        out
    };
    let expected = output(wire);
    for &(name, peer) in peers {
        assert!(output(peer) == expected, "{name} writes other bytes");
    }

    let mut round = each(inputs, wire);
    round();
    assert_eq!(allocation_counter::measure(round).count_total, 0, "Wire allocated");
}

/// A row whose event is the same struct for every contestant.
macro_rules! envelope_row {
    ($title:expr, $target:expr, $inputs:expr, $ty:ident) => {{
        fn envelope(data: &$ty) -> Envelope<&$ty> {
            Envelope { version: 1, kind: stringify!($ty), data }
        }
        /// That derive takes no type parameters.
        #[derive(SimdSerialize)]
        struct SimdEnvelope<'a> {
            version: u32,
            #[simd_json(rename = "type")]
            kind: &'static str,
            data: &'a $ty,
        }
        race!(
            $title, $target, $inputs,
            |event: &$ty, out| wire_core::encode(event, out).unwrap(),
            "serde_json": |event, out| serde_json::to_writer(out, &envelope(event)).unwrap(),
            "sonic-rs": |event, out| sonic_rs::to_writer(out, &envelope(event)).unwrap(),
            "simd-json-derive": |data, out| {
                SimdEnvelope { version: 1, kind: stringify!($ty), data }.json_write(out).unwrap();
            },
        );
    }};
}

#[derive(WireEvent, serde::Serialize, serde::Deserialize, SimdSerialize)]
#[wire(decode)]
pub struct TextDelta {
    pub index: u32,
    pub delta: String,
}

pub fn tokens() -> Vec<TextDelta> {
    let rng = &mut Rng::with_seed(1);
    (0..4096).map(|_| TextDelta { index: rng.u32(..4), delta: text::token(rng) }).collect()
}

pub fn token_envelope() {
    envelope_row!("Encode a token envelope", 3.0, tokens(), TextDelta);
}

/// Too many fields for the derive to inline.
pub fn wide_envelope() {
    #[derive(WireEvent, serde::Serialize, SimdSerialize)]
    struct ToolDone {
        index: u32,
        tool_use_id: String,
        name: String,
        is_error: bool,
        elapsed_ms: u64,
        summary: String,
    }
    let rng = &mut Rng::with_seed(8);
    let inputs: Vec<_> = (0..4096)
        .map(|_| ToolDone {
            index: rng.u32(..4),
            tool_use_id: text::id(rng),
            name: text::word(rng).into(),
            is_error: rng.u8(..10) == 0,
            elapsed_ms: rng.u64(..5000),
            summary: text::token(rng),
        })
        .collect();
    envelope_row!("Encode an envelope of six fields", 1.0, inputs, ToolDone);
}

pub fn agui_token() {
    #[derive(serde::Serialize, SimdSerialize)]
    struct Content {
        #[serde(rename = "type")]
        #[simd_json(rename = "type")]
        kind: &'static str,
        #[serde(rename = "messageId")]
        #[simd_json(rename = "messageId")]
        message_id: String,
        delta: String,
    }
    fn sse(out: &mut Vec<u8>, json: impl FnOnce(&mut Vec<u8>)) {
        out.extend_from_slice(b"data: ");
        json(out);
        out.extend_from_slice(b"\n\n");
    }

    // Wire encodes the protocol's whole union; the peers get a struct with only this event's fields.
    let rng = &mut Rng::with_seed(2);
    let inputs: Vec<(Event<'_>, Content)> = (0..4096)
        .map(|_| {
            let (message_id, delta) = (text::id(rng), text::token(rng));
            let (id, text) = (Cow::from(message_id.clone()), Cow::from(delta.clone()));
            let event = TextMessageContent { message_id: id, delta: text, ..Default::default() };
            (event.into(), Content { kind: "TEXT_MESSAGE_CONTENT", message_id, delta })
        })
        .collect();
    race!(
        "Encode an AG-UI token as SSE", 2.3, inputs,
        |(event, _): &(Event<'_>, Content), out| Encoder::new().encode_framed(event, Framing::Sse, out).unwrap(),
        "serde_json": |(_, event), out| sse(out, |out| serde_json::to_writer(out, event).unwrap()),
        "sonic-rs": |(_, event), out| sse(out, |out| sonic_rs::to_writer(out, event).unwrap()),
        "simd-json-derive": |(_, event), out| sse(out, |out| event.json_write(out).unwrap()),
    );
}

pub fn source_text() {
    #[derive(WireEvent, serde::Serialize, SimdSerialize)]
    struct ToolOutput {
        tool_use_id: String,
        content: String,
    }
    let rng = &mut Rng::with_seed(3);
    let inputs: Vec<_> = (0..1000)
        .map(|_| {
            let size = rng.usize(2_000..20_000);
            ToolOutput { tool_use_id: text::id(rng), content: text::source_code(rng, size) }
        })
        .collect();
    envelope_row!("Encode 2-20 KB of source text", 1.1, inputs, ToolOutput);
}

pub fn image() {
    #[derive(WireEvent, serde::Serialize, SimdSerialize)]
    struct ImageOutput {
        data: Image,
        media_type: String,
    }
    #[derive(wire_core::WireValue)]
    struct Image(Vec<u8>);

    impl serde::Serialize for Image {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            use serde::ser::SerializeStruct;
            let mut object = serializer.serialize_struct("Image", 2)?;
            object.serialize_field("encoding", "base64")?;
            object.serialize_field("data", &base64_simd::STANDARD.encode_to_string(&self.0))?;
            object.end()
        }
    }

    /// The best that a user of the derive can do: no escaping, and a reused buffer.
    impl SimdSerialize for Image {
        fn json_write<W: io::Write>(&self, out: &mut W) -> io::Result<()> {
            thread_local!(static BUFFER: std::cell::RefCell<Vec<u8>> = const { std::cell::RefCell::new(Vec::new()) });
            BUFFER.with_borrow_mut(|buffer| {
                buffer.clear();
                base64_simd::STANDARD.encode_append(&self.0, buffer);
                out.write_all(br#"{"encoding":"base64","data":""#)?;
                out.write_all(buffer)?;
                out.write_all(br#""}"#)
            })
        }
    }

    let rng = &mut Rng::with_seed(4);
    let inputs: Vec<_> = (0..16)
        .map(|extra| {
            let mut bytes = vec![0; (256 << 10) + extra];
            rng.fill(&mut bytes);
            ImageOutput { data: Image(bytes), media_type: "image/png".into() }
        })
        .collect();
    envelope_row!("Encode a 256 KB image", 1.2, inputs, ImageOutput);
}

/// Like a tool's input or a provider's raw event.
pub fn json_value(rng: &mut Rng) -> Value {
    let results: Vec<_> = (0..rng.usize(2..7))
        .map(|_| {
            json!({
                "id": text::id(rng),
                "line": rng.u32(..5000),
                "match": rng.bool(),
                "score": f64::from(rng.u32(..1000)) / 1000.0,
                "tags": [text::token(rng), text::token(rng)],
                "text": text::source_code(rng, 20),
            })
        })
        .collect();
    json!({"next": null, "query": {"limit": rng.u8(..), "text": text::token(rng)}, "results": results})
}

pub fn nested_value() {
    #[derive(WireEvent, serde::Serialize)]
    struct ProviderEvent {
        raw: Value,
    }
    fn envelope(data: &ProviderEvent) -> Envelope<&ProviderEvent> {
        Envelope { version: 1, kind: "ProviderEvent", data }
    }

    // simd-json-derive cannot write a `serde_json::Value`; simd-json's serde interface stands in.
    let rng = &mut Rng::with_seed(5);
    let inputs: Vec<_> = (0..1000).map(|_| ProviderEvent { raw: json_value(rng) }).collect();
    race!(
        "Encode a nested Value", 1.3, inputs,
        |event: &ProviderEvent, out| wire_core::encode(event, out).unwrap(),
        "serde_json": |event, out| serde_json::to_writer(out, &envelope(event)).unwrap(),
        "sonic-rs": |event, out| sonic_rs::to_writer(out, &envelope(event)).unwrap(),
        "simd-json": |event, out| simd_json::to_writer(out, &envelope(event)).unwrap(),
    );
}
