use wire_core::{WireEvent, WireValue};

#[derive(WireEvent)]
#[wire(tag = "type", version = 2)]
struct Case1;

#[derive(WireEvent)]
#[wire(tag = "type")]
enum Case2 {
    #[wire(version = 2)]
    Variant,
}

#[derive(WireEvent)]
#[wire(rename = "a", type_case = "lowercase")]
struct Case3;

#[derive(WireValue)]
#[wire(untagged, decode, closed)]
enum Case4 {}

#[derive(WireValue)]
#[wire(error, decode)]
struct Case5;

#[derive(WireEvent)]
struct Case6 {
    #[wire(redact, serde)]
    field: u8,
}

#[derive(WireEvent)]
struct Case7 {
    #[wire(skip, rename = "a")]
    field: u8,
}

#[derive(WireEvent)]
struct Case8 {
    #[wire(flatten, omit_if_none)]
    field: u8,
}

#[derive(WireEvent)]
enum SkippedAndRenamed {
    #[wire(skip, rename = "Other")]
    Private,
}

fn main() {}
