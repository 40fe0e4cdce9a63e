//! The AG-UI 1.0 data model: 31 events, messages, content parts and the run input.
//!
//! Fields are camelCase on the wire, absent fields are omitted and ids are opaque strings.
//! Events borrow their text, so that a token costs no allocation; [`Event::into_owned`] detaches
//! one. Messages and the run input own theirs.
//!
//! Open JSON, such as state and metadata, is a [`Json`] or a [`JsonObject`]: text that keeps its key
//! order and the spelling of its numbers.

mod event;
mod input;
mod message;
mod outcome;
mod owned;
mod patch;

pub use event::*;
pub use input::*;
pub use message::*;
pub use outcome::*;
pub use patch::*;
pub use wire_core::{Json, JsonObject};

/// The protocol version that this crate produces.
pub const PROTOCOL_VERSION: &str = "1.0";
