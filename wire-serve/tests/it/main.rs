//! The edge, over real sockets, and its stores.

mod edge;
mod store;
#[path = "../support/mod.rs"]
mod support;
