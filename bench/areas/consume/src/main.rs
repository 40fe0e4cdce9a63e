//! Decoding, consuming and checking: beside the peers, then on inputs of other shapes and sizes.
//!
//! The first argument picks a part: `decode`, `consume`, `check` or `growth`. A second selects the
//! shapes whose names contain it.

mod commands;
mod growth;
mod peers;
mod streams;

/// About what one read from a socket or a file gives.
const READ: usize = 16 << 10;

fn main() {
    let [part, rest] = [1, 2].map(|at| std::env::args().nth(at).unwrap_or_default());
    if let Some((_, read)) = growth::DOORS.iter().find(|(door, _)| *door == part) {
        return read(&rest);
    }
    let parts: [(&str, &dyn Fn()); 4] = [
        ("decode", &peers::decode),
        ("consume", &peers::consume),
        ("check", &commands::beside_validator),
        ("growth", &|| growth::report(&rest)),
    ];
    assert!(parts.iter().any(|(name, _)| name.starts_with(&part)), "no part is called {part}");
    parts.iter().filter(|(name, _)| name.starts_with(&part)).for_each(|(_, run)| run());
}
