use wire_core::{WireEvent, WireValue};

#[derive(WireEvent)]
union Case1 {
    number: u8,
}

#[derive(WireValue)]
#[wire(tag = "kind")]
enum Case2 {
    Pair(u8, u8),
}

#[derive(WireEvent)]
struct Case3(u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8);

fn main() {}
