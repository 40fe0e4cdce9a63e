use wire_core::{WireEvent, WireValue};

#[derive(WireEvent)]
#[wire(verison = 2)]
struct Case1;

#[derive(WireValue)]
enum Case2 {
    #[wire(redact)]
    Variant,
}

#[derive(WireEvent)]
struct Case3 {
    #[wire(hide)]
    field: u8,
}

#[derive(WireEvent)]
#[wire(version = 0)]
struct Case4;

#[derive(WireEvent)]
#[wire(version = 1, version = 2)]
struct Case5;

#[derive(WireEvent)]
#[wire(rename_all = "Title Case")]
struct Case6;

#[derive(WireEvent)]
#[wire(rename = "a\nb")]
struct Case7;

#[derive(WireEvent)]
struct Case8 {
    #[wire(skip = true)]
    field: u8,
}

fn main() {}
