//! How the derive adds a field to an open object.
//!
//! Each function takes the result of the one before, as a `?` for each field would make the
//! derive's output a third slower to check.

use crate::walk::Key;
use crate::{Members, WireValue};

type Added<M> = Result<(), <M as Members>::Error>;

/// Defines a function for a field that is always sent, and one for a field with `omit_if_none`.
macro_rules! adders {
    ($($always:ident, $optional:ident: $add:expr;)*) => {$(
        #[doc(hidden)]
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $always<M: Members, T: WireValue + ?Sized>(
            members: &mut M,
            so_far: Added<M>,
            name: &'static str,
            text: &'static str,
            value: &T,
        ) -> Added<M> {
            $add(members, so_far, Key(name, text), value)
        }

        #[doc(hidden)]
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $optional<M: Members, T: WireValue + ?Sized>(
            members: &mut M,
            so_far: Added<M>,
            name: &'static str,
            text: &'static str,
            value: &T,
        ) -> Added<M> {
            if value.is_absent() { so_far } else { $always(members, so_far, name, text, value) }
        }
    )*};
}

// Inlined, a field saves a few nanoseconds; written by code that all fields of its type share, it
// saves most of its time in the optimiser. The derive chooses.
adders! {
    inlined, inlined_optional: inlined_field;
    shared, shared_optional: M::shared_field;
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn inlined_field<M: Members, T: WireValue + ?Sized>(
    members: &mut M,
    so_far: Added<M>,
    key: Key,
    value: &T,
) -> Added<M> {
    so_far?;
    members.field(key, value)
}
