use serde::{Serialize, Serializer};
use wire_core::{WireEvent, WireValue};

fn mask<S: Serializer>(_: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str("***")
}

#[derive(Serialize, WireEvent)]
enum Event {
    #[serde(skip)]
    Debug(String),
    Login(String, #[serde(skip)] String),
}

#[derive(Serialize, WireEvent)]
struct Login {
    #[serde(serialize_with = "mask")]
    #[wire(rename = "apiKey")]
    key: String,
    #[cfg_attr(true, serde(serialize_with = "mask"))]
    #[wire(serde)]
    password: String,
    #[serde(skip_serializing_if = "str::is_ascii")]
    note: String,
}

#[derive(Clone, Serialize, WireValue)]
#[serde(into = "usize")]
struct Token(String);

impl From<Token> for usize {
    fn from(token: Token) -> Self {
        token.0.len()
    }
}

fn main() {}
