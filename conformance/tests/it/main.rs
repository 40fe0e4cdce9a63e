//! The tests of the conformance crate.

mod check;
mod compat;
#[cfg(feature = "endpoint")]
mod endpoint;
mod file;
mod redaction;
mod report;
mod suite;
