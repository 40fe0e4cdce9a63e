//! Wire's own adapter. It only translates: every verdict comes from the libraries' public API.

mod envelope;
mod observe;
mod stream;

use std::fmt::Display;

use serde_json::{Value, json};
use wire_core::{Encoder, Framing, WireValue};

use super::protocol::{
    HELLO, Hello, OPERATIONS, Reply, Request, Status, VERSION, deserialize_exact,
};
use super::{Adapter, Breakdown};

/// Answers the suite's requests with Wire's libraries; `wire adapter` is this on standard streams.
///
/// An unknown operation is unsupported, and an input of the wrong shape is a [`Breakdown`].
#[derive(Clone, Copy, Debug, Default)]
pub struct WireAdapter;

/// The output, or a deliberate refusal.
type Answer = Result<Value, Rejection>;

struct Rejection {
    reason: String,
    output: Value,
}

impl<E: Display> From<E> for Rejection {
    fn from(error: E) -> Self {
        Self { reason: error.to_string(), output: Value::Null }
    }
}

impl WireAdapter {
    /// Fails if the input does not have the shape that the operation takes.
    fn answer(request: &Request) -> serde_json::Result<Reply> {
        use serde_json::from_str as read;
        let (id, input) = (request.id, request.input.get());
        let answer = match request.operation.as_str() {
            HELLO => Ok(json!(Hello {
                protocol: VERSION,
                name: "wire".to_owned(),
                version: env!("CARGO_PKG_VERSION").to_owned(),
                operations: OPERATIONS.iter().map(|&name| name.to_owned()).collect(),
            })),
            "encode" => {
                // Through a `Value`, whose floats are then correctly rounded.
                let value = deserialize_exact(&mut serde_json::Deserializer::from_str(input))?;
                envelope::encode(&serde_json::from_value(value)?)
            }
            "decode" => envelope::decode(&read(input)?),
            "read-sse" => stream::read_frames(Framing::Sse, &read(input)?),
            "read-jsonl" => stream::read_frames(Framing::JsonLines, &read(input)?),
            "write-sse" => stream::write_sse(&read(input)?),
            "parse" => stream::parse(&read(input)?),
            "validate" => stream::validate(&read(input)?),
            "consume" => stream::consume(&read(input)?),
            "check" => stream::check(&read(input)?),
            "observe-axio" | "observe-a13n" => observe::observe(&read(input)?),
            "fragment" => observe::fragment(&read(input)?),
            "assemble" => observe::assemble(&read(input)?),
            _ => {
                return Ok(Reply {
                    id,
                    status: Status::Unsupported,
                    output: Value::Null,
                    reason: None,
                });
            }
        };
        Ok(match answer {
            Ok(output) => Reply { id, status: Status::Ok, output, reason: None },
            Err(Rejection { reason, output }) => {
                Reply { id, status: Status::Rejected, output, reason: Some(reason) }
            }
        })
    }
}

impl Adapter for WireAdapter {
    fn ask(&mut self, request: &Request) -> Result<Reply, Breakdown> {
        Self::answer(request).map_err(|error| Breakdown::Crashed(vec![error.to_string()]))
    }
}

/// The input of the operations that take one JSON text.
#[derive(serde::Deserialize)]
struct Text {
    text: String,
}

/// A value as Wire's encoder writes it.
fn to_value(value: &(impl WireValue + ?Sized)) -> Answer {
    Ok(Encoder::new().to_json(value)?.decode()?)
}
