//! The messages between the runner and an adapter, one JSON object a line.
//!
//! The runner sends a [`Request`] and waits for the [`Reply`] with the same id. The first request
//! to each new process is `hello`, whose output is a [`Hello`].

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// The version of the adapter protocol.
pub const VERSION: u32 = 1;

/// The operation that opens the exchange.
pub const HELLO: &str = "hello";

/// Every operation that a case can ask for, in the order that reports list them.
pub const OPERATIONS: &[&str] = &[
    "encode",
    "decode",
    "read-sse",
    "read-jsonl",
    "write-sse",
    "parse",
    "validate",
    "consume",
    "check",
    "observe-axio",
    "observe-a13n",
    "fragment",
    "assemble",
];

/// One question to an adapter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Repeated in the reply.
    pub id: u64,
    /// [`HELLO`] or one of [`OPERATIONS`].
    pub operation: String,
    /// The operation's input, as JSON text so that key order and spelling survive.
    pub input: Box<RawValue>,
}

impl Request {
    /// The first request of an exchange.
    pub fn hello() -> Self {
        let input = raw(&serde_json::json!({ "protocol": VERSION }));
        Self { id: 0, operation: HELLO.to_owned(), input }
    }
}

/// An adapter's answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    /// The id of the request.
    pub id: u64,
    /// The implementation's verdict.
    pub status: Status,
    /// What it produced; after a rejection, what it had produced until then.
    #[serde(
        default,
        deserialize_with = "deserialize_exact",
        skip_serializing_if = "Value::is_null"
    )]
    pub output: Value,
    /// Why it rejected the input or cannot take it. Shown in reports, never judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// The verdict in a [`Reply`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The implementation took the input.
    Ok,
    /// The implementation refused the input, on purpose.
    Rejected,
    /// The implementation lacks something that this input needs.
    Unsupported,
}

/// What an adapter says of itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hello {
    /// The protocol [`VERSION`] that it speaks.
    pub protocol: u32,
    /// The implementation's name.
    pub name: String,
    /// The implementation's version.
    #[serde(default)]
    pub version: String,
    /// The operations that it answers. Names that the runner does not know are passed over.
    pub operations: Vec<String>,
}

pub(super) fn raw(value: &(impl Serialize + ?Sized)) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("JSON data always serializes")
}

/// Reads JSON values with correctly rounded floats, which serde_json does only by a feature.
pub(super) fn deserialize_exact<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: for<'text> wire_core::WireDecode<'text>,
{
    let text = Box::<RawValue>::deserialize(deserializer)?;
    wire_core::decode_value(text.get()).map_err(serde::de::Error::custom)
}
