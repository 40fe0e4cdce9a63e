use wire_core::{WireEvent, WireValue};

#[derive(WireValue)]
#[wire(version = 2)]
struct Case1;

#[derive(WireEvent)]
#[wire(untagged)]
enum Case2 {}

#[derive(WireValue)]
#[wire(closed)]
struct Case3;

#[derive(WireEvent)]
#[wire(rename = "a")]
enum Case4 {}

#[derive(WireValue)]
#[wire(tag = "type")]
struct Case5;

#[derive(WireValue)]
#[wire(closed)]
enum Case6 {}

#[derive(WireValue)]
enum Case7 {
    #[wire(version = 2)]
    Variant,
}

#[derive(WireValue)]
enum Case8 {
    #[wire(code = "a", message = "b")]
    Variant,
}

#[derive(WireValue)]
#[wire(error, code = "a")]
struct Case9;

#[derive(WireValue)]
#[wire(error, message = "a")]
struct Case10;

#[derive(WireValue)]
#[wire(decode)]
enum Case11 {
    #[wire(other)]
    Variant(u8),
}

#[derive(WireValue)]
enum Case12 {
    #[wire(other)]
    Variant,
}

#[derive(WireValue)]
#[wire(error)]
struct Case13 {
    #[wire(skip)]
    field: u8,
}

#[derive(WireEvent)]
struct Case14(#[wire(rename = "a")] u8);

#[derive(WireEvent)]
struct Case15 {
    #[wire(keep_null)]
    field: Option<u8>,
}

#[derive(WireEvent)]
struct Case16 {
    #[wire(default)]
    field: u8,
}

#[derive(WireEvent)]
#[wire(decode)]
struct Case17 {
    #[wire(with = u8::to_string)]
    field: u8,
}

fn main() {}
