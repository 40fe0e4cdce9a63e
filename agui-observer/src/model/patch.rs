//! JSON Patch (RFC 6902) as events carry it.

use wire_core::{Json, JsonObject, WireValue};

/// One operation of a patch.
///
/// Paths are JSON Pointers. An operation is an open object: `extra` keeps any other members.
#[derive(Clone, Debug, PartialEq, WireValue)]
#[wire(tag = "op", decode)]
#[allow(missing_docs, reason = "RFC 6902 defines the members")]
pub enum PatchOp {
    /// Inserts or overwrites a value.
    Add {
        path: String,
        value: Json<'static>,
        #[wire(flatten)]
        extra: JsonObject<'static>,
    },
    /// Removes a value that must exist.
    Remove {
        path: String,
        #[wire(flatten)]
        extra: JsonObject<'static>,
    },
    /// Overwrites a value that must exist.
    Replace {
        path: String,
        value: Json<'static>,
        #[wire(flatten)]
        extra: JsonObject<'static>,
    },
    /// Removes the value at `from` and adds it at `path`.
    Move {
        from: String,
        path: String,
        #[wire(flatten)]
        extra: JsonObject<'static>,
    },
    /// Adds a copy of the value at `from` at `path`.
    Copy {
        from: String,
        path: String,
        #[wire(flatten)]
        extra: JsonObject<'static>,
    },
    /// Fails the patch unless the value at `path` equals `value`.
    Test {
        path: String,
        value: Json<'static>,
        #[wire(flatten)]
        extra: JsonObject<'static>,
    },
}
