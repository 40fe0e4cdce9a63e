use wire_core::WireEvent;

#[derive(WireEvent)]
struct NotAnInteger {
    #[wire(string)]
    ratio: f64,
}

#[derive(WireEvent)]
struct NotAnOption {
    #[wire(omit_if_none)]
    count: u8,
}

#[derive(WireEvent)]
struct NoMembers {
    #[wire(flatten)]
    list: Vec<u8>,
}

fn main() {}
