//! Prints the JSON Schema of axio's envelopes or, given `ag-ui`, of the AG-UI events.

use agui_observer::{axio, model};

fn main() {
    let schema = match std::env::args().nth(1).as_deref() {
        Some("ag-ui") => wire_core::schema::<model::Event<'_>>(),
        _ => wire_core::schema::<axio::Event<'_>>(),
    };
    println!("{schema:#}");
}
