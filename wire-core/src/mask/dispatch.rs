//! Chooses a field's wire form from its type.
//!
//! Stable Rust has no specialisation, but method lookup gives the same effect where the type is
//! written out: it tries a receiver, and removes one `&` each time that no implementation applies.
//! The derive expands each field to `(&&&&probe(field)).wire(field)`, which finds, in order:
//!
//! 1. [`Values`]: the type has a wire form. So an error is public only if its author says so.
//! 2. [`Errors`], [`BoxedErrors`], [`OpaqueErrors`]: it holds errors, which are masked.
//! 3. [`NoWireForm`], whose bound cannot be met and gives the compile error.
//!
//! The one field of a union's variant is probed with `walk_variant` and one more `&`, for
//! [`Events`]: an event speaks for itself, and anything else is the data of the variant's event.

use std::marker::PhantomData;

use super::shape::{Boxed, Direct, Masked, Opaque, Shape, masked};
use crate::event::{EventWalker, Head};
use crate::schema::Describe;
use crate::{Schemas, WireEvent, WireValue};

pub struct Probe<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> Probe<T> {
    pub const NEW: Self = Self(PhantomData);
}

impl<T: ?Sized> Clone for Probe<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Probe<T> {}

#[inline(always)]
pub fn probe<T: ?Sized>(_: &T) -> Probe<T> {
    Probe::NEW
}

/// Probes what a `with` function returns, without calling it.
pub fn probe_output<T>(_: impl FnOnce() -> T) -> Probe<T> {
    Probe::NEW
}

/// The argument in a closure for [`probe_output`].
pub fn never<T>() -> T {
    unreachable!("the closure only names a type")
}

type Walked<W> = Result<<W as EventWalker>::Ok, <W as EventWalker>::Error>;

pub trait Events<T: WireEvent + ?Sized>: Sized {
    #[inline]
    fn walk_variant<W: EventWalker>(self, event: &T, _: &'static Head, walker: W) -> Walked<W> {
        event.walk_event(walker)
    }
}

impl<T: WireEvent + ?Sized> Events<T> for &&&&&Probe<T> {}

pub trait Values<T: WireValue + ?Sized>: Sized {
    #[inline(always)]
    fn wire(self, value: &T) -> &T {
        value
    }

    #[inline]
    fn walk_variant<W: EventWalker>(self, data: &T, head: &'static Head, walker: W) -> Walked<W> {
        walker.payload(head, data)
    }

    fn describe(self) -> Describe {
        T::schema
    }
}

impl<T: WireValue + ?Sized> Values<T> for &&&&Probe<T> {}

macro_rules! tiers {
    ($($name:ident: $tier:ty, $receiver:ty;)*) => {$(
        pub trait $name<T: Shape<$tier, Path> + ?Sized, Path>: Sized {
            fn wire(self, value: &T) -> Masked<'_, T, $tier, Path> {
                masked(value)
            }

            fn walk_variant<W: EventWalker>(self, data: &T, head: &'static Head, walker: W) -> Walked<W> {
                walker.payload(head, &self.wire(data))
            }

            fn describe(self) -> Describe {
                T::describe
            }
        }

        impl<T: Shape<$tier, Path> + ?Sized, Path> $name<T, Path> for $receiver {}
    )*};
}

tiers! {
    Errors: Direct, &&&Probe<T>;
    BoxedErrors: Boxed, &&Probe<T>;
    OpaqueErrors: Opaque, &Probe<T>;
}

pub trait NoWireForm<T: ?Sized>: Sized {
    fn wire(self, _: &T)
    where
        T: HasWireForm,
    {
    }

    fn walk_variant<W: EventWalker>(self, _: &T, head: &'static Head, walker: W) -> Walked<W>
    where
        T: HasWireForm,
    {
        walker.payload(head, &())
    }

    fn describe(self) -> Describe {
        Schemas::any
    }
}

impl<T: ?Sized> NoWireForm<T> for Probe<T> {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` has no wire form",
    label = "this field cannot be encoded",
    note = "for your own type, add `#[derive(WireValue)]` to it",
    note = "for a foreign type, use `#[wire(with = function)]`; anyhow, bytes, chrono, jiff and uuid have a wire-core feature",
    note = "`#[wire(serde)]` sends what the type's `Serialize` writes, and turns masking off: the text of any error inside is sent",
    note = "to keep the value private, use `#[wire(skip)]` or `#[wire(redact)]`"
)]
pub trait HasWireForm {}

// Without an implementation, rustc advises adding one.
#[diagnostic::do_not_recommend]
impl HasWireForm for Probe<()> {}
