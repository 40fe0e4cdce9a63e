use wire_core::WireEvent;

#[derive(WireEvent)]
#[wire(decode)]
struct Envelope;

#[derive(WireEvent)]
struct WriteOnly;

fn main() {
    let _ = wire_core::decode::<WriteOnly>("{}");
    let _ = wire_core::to_string(&std::time::Duration::ZERO);
}
