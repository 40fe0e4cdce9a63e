use wire_core::WireEvent;

#[derive(serde::Serialize)]
struct OnlySerde;

struct OnlyDisplay;

impl std::fmt::Display for OnlyDisplay {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("secret")
    }
}

#[derive(WireEvent)]
struct Event {
    fine: u8,
    serde: OnlySerde,
    display: Vec<OnlyDisplay>,
}

#[derive(WireEvent)]
enum Union {
    Locked(std::sync::Mutex<u8>),
}

fn main() {}
