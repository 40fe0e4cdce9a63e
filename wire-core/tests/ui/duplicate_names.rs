use wire_core::{WireEvent, WireValue};

#[derive(WireEvent)]
struct Fields {
    id: u8,
    #[wire(rename = "id")]
    other: u8,
}

#[derive(WireEvent)]
#[wire(tag = "type")]
struct Tag {
    r#type: u8,
}

#[derive(WireValue)]
enum Variants {
    HttpError,
    HTTPError,
}

#[derive(WireEvent)]
struct Ping {
    id: u8,
}

#[derive(WireEvent)]
enum Wrapped {
    First(Ping),
    Ping { late: bool },
}

#[derive(WireEvent)]
struct Flattened {
    id: u8,
    #[wire(flatten)]
    ping: Ping,
}

#[derive(wire_core::WireValue)]
struct Extras {
    #[wire(flatten)]
    rest: Option<serde_json::Map<String, serde_json::Value>>,
}

#[derive(WireEvent)]
struct TwoMaps {
    #[wire(flatten)]
    labels: std::collections::BTreeMap<String, u8>,
    #[wire(flatten)]
    extras: Extras,
}

fn main() {
    // One mistake gives one error: the type can still be used.
    let _ = wire_core::to_string(&Fields { id: 0, other: 0 });
}
