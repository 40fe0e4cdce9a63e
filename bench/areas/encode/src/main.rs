//! Encoding: the five rows of the speed table, then the other ways into and out of `wire-core`.

mod doors;
mod rows;

use std::hint::black_box;

/// Appends one input's JSON to a buffer.
type Write<T> = fn(&T, &mut Vec<u8>);

/// A contestant: encodes every input into one reused buffer.
fn each<T>(inputs: &[T], write: impl Fn(&T, &mut Vec<u8>)) -> impl FnMut() {
    let mut out = Vec::new();
    move || {
        for input in inputs {
            out.clear();
            write(black_box(input), &mut out);
            black_box(&out);
        }
    }
}

fn main() {
    let filter = std::env::args().nth(1).unwrap_or_default();
    let parts: [(&str, fn()); 8] = [
        ("token", rows::token_envelope),
        ("agui", rows::agui_token),
        ("text", rows::source_text),
        ("image", rows::image),
        ("value", rows::nested_value),
        ("wide", rows::wide_envelope),
        ("doors", doors::beside_serde),
        ("scaling", doors::scaling),
    ];
    parts.iter().filter(|(name, _)| name.contains(&filter)).for_each(|(_, part)| part());
}
