//! Judges AG-UI streams and implementations, and catches breaking changes to event schemas.
//!
//! | To judge | Use |
//! |---|---|
//! | A stream, in a test | [`assert_conforms`] |
//! | A stream as it arrives | [`Checker`]; [`mod@file`] reads saved ones, and [`report`] writes the findings |
//! | A running server | `endpoint`, with the feature of that name |
//! | An implementation in any language | [`suite`] |
//! | A change to your own events | [`assert_compatible`], or [`compat`] for each change |
//!
//! [`rules`] explains what is checked.

mod check;
pub mod compat;
#[cfg(feature = "endpoint")]
pub mod endpoint;
pub mod file;
pub mod report;
pub mod rules;
mod secrets;
pub mod suite;

pub use check::{
    Checker, Excerpt, Finding, Policy, Position, Report, Rule, Severity, assert_conforms,
};
pub use compat::file::assert_compatible;
pub use secrets::redact_leaks;
