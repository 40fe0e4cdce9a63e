//! The commands on each layout of file and on harness lines. `consume` has the shapes of AG-UI.

mod inputs;

use bench_cli::{Files, wire};

/// An argument selects the inputs whose names contain it.
fn main() {
    let filter = std::env::args().nth(1).unwrap_or_default();
    for input in inputs::INPUTS.iter().filter(|input| input.name.contains(&filter)) {
        let files = Files::new(input.size, input.name, input.make);
        input.commands.iter().for_each(|command| files.report(&wire(), command, input.status));
    }
}
