//! Derive a versioned JSON event stream that leaks no error text.
//!
//! ```
//! use wire_core::WireEvent;
//!
//! #[derive(WireEvent)]
//! struct ToolFailed {
//!     name: &'static str,
//!     error: std::io::Error,
//! }
//!
//! let error = std::io::Error::other("postgres://app:hunter2@db");
//! assert_eq!(
//!     wire_core::to_string(&ToolFailed { name: "query", error })?,
//!     r#"{"version":1,"type":"ToolFailed","data":{"name":"query","error":{"code":"internal_error","message":"The agent turn failed."}}}"#,
//! );
//! # Ok::<(), wire_core::EncodeError>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Describe events and their fields | [`WireEvent`](derive@WireEvent), [`WireValue`](derive@WireValue) |
//! | Write them | [`to_string`], [`encode`], or an [`Encoder`] for options |
//! | Hand them to serde | [`AsSerde`] |
//! | Read them back | `#[wire(decode)]` and [`decode`] |
//! | Frame them as SSE or JSON Lines | [`Framing`], [`FrameReader`] |
//! | Publish their contract | `schema`, with the feature of that name |
//!
//! The features `anyhow`, `bytes`, `chrono`, `jiff` and `uuid` give those crates' types a wire form.

#![allow(missing_debug_implementations, reason = "the types that only the derives use have none")]

mod attributes;
mod blocks;
mod decode;
mod encode;
mod event;
mod fields;
mod framing;
mod json;
mod limits;
mod mask;
mod names;
mod schema;
mod values;
mod walk;

pub use decode::{
    DecodeError, DecodeErrorKind, DecodeEvent, Decoded, Kind, Note, NoteKind, Reader, WireDecode,
    decode, decode_value,
};
pub use encode::{AsSerde, EncodeError, EncodeErrorKind, Encoder, ValueAsSerde, encode, to_string};
pub use event::WireEvent;
pub use framing::{Frame, FrameError, FrameErrorKind, FrameReader, Framing};
pub use json::{Json, JsonObject, MemberPosition};
pub use limits::Limits;
pub use mask::PublicError;
pub use names::Names;
pub use schema::Schemas;
#[cfg(feature = "schema")]
pub use schema::schema;
pub use walk::{Elements, Members, Walker, WireValue};
pub use wire_derive::{WireEvent, WireValue};

/// What the derives expand to. Not part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use inventory::submit;
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::Value;

    pub use crate::attributes::{
        AsString, ErrorCheck, IntegerText, REDACTED, ViaSerde, WireMembers, flatten,
        reject_skipped, require_option, via_serde,
    };
    pub use crate::decode::{DecodeMembers, DecodeStatic, Found, Read, same_layout};
    pub use crate::event::{EventWalker, Head, Wrapped, head, walk_data, walk_whole};
    pub use crate::fields::{inlined, inlined_optional, shared, shared_optional};
    pub use crate::mask::dispatch::{Probe, never, probe, probe_output};
    pub use crate::mask::registry::{ErrorRegistration, InAnyhow};
    pub use crate::mask::{describe_error, walk_error};
    pub use crate::schema::{Body, Member, Objects, Variant};
    pub use crate::walk::{Key, Layout, Literal, Members, Next, walk_object};

    /// Names that a user's own cannot shadow, and the traits that dispatch by type.
    pub mod prelude {
        pub use Option::{None as __None, Some as __Some};
        pub use Result as __Result;
        pub use Result::{Err as __Err, Ok as __Ok};

        pub use crate::attributes::NotAnError as _;
        pub use crate::decode::NotDecodedAsEvent as _;
        pub use crate::event::NotAnEvent as _;
        pub use crate::mask::dispatch::{
            BoxedErrors as _, Errors as _, Events as _, NoWireForm as _, OpaqueErrors as _,
            Values as _,
        };
        pub use crate::mask::registry::NotInAnyhow as _;
        // A path in a user's span would trip `unused_qualifications` where they import its name.
        pub use crate::{
            Names as __Names, Reader as __Reader, WireDecode as __WireDecode,
            WireValue as __WireValue,
        };
    }
}
