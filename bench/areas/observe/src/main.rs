//! The observer beside its peers.

mod lines;
mod tokens;

fn main() {
    tokens::run();
    lines::run();
}
