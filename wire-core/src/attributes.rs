//! What the attributes expand to: `redact`, `serde`, `string`, `flatten`, `skip`, `public_fields`.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::schema::{Object, Objects};
use crate::walk::{Key, walk_sequence};
use crate::{
    DecodeError, EncodeError, EncodeErrorKind, Encoder, Kind, Members, Names, Reader, Schemas,
    Walker, WireValue,
};

#[doc(hidden)]
pub const REDACTED: &str = "[redacted]";

/// Makes `omit_if_none` on any other type a compile error.
#[inline]
pub fn require_option<T>(value: &Option<T>) -> &Option<T> {
    value
}

/// The error for an attempt to encode a variant that has `skip`.
#[cold]
pub fn reject_skipped<M: Members>(variant: &'static str) -> M::Error {
    M::fail(EncodeErrorKind::SkippedVariant { variant }.into())
}

/// Makes it a compile error to derive a form that sends the fields of an error type. The inherent
/// function applies if `T` is an error; otherwise the compiler falls back to [`NotAnError`].
pub struct ErrorCheck<T: ?Sized>(std::marker::PhantomData<T>);

#[doc(hidden)]
impl<T: std::error::Error + ?Sized> ErrorCheck<T> {
    pub fn reject_error()
    where
        T: HasPublicFields,
    {
    }
}

#[doc(hidden)]
pub trait NotAnError {
    #[inline(always)]
    fn reject_error() {}
}

impl<T: ?Sized> NotAnError for ErrorCheck<T> {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is an error, and the derive would send its fields",
    label = "this type implements `std::error::Error`",
    note = "to mask it, derive `WireValue` with `#[wire(error)]`, or remove the derive",
    note = "if any client may read its fields, add `#[wire(public_fields)]`"
)]
pub trait HasPublicFields {}

// Without an implementation, rustc advises adding one.
#[diagnostic::do_not_recommend]
impl HasPublicFields for ErrorCheck<()> {}

#[doc(hidden)]
pub struct ViaSerde<'a, T: Serialize + ?Sized>(pub &'a T);

impl<T: Serialize + ?Sized> WireValue for ViaSerde<'_, T> {
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        walker.serde(self.0)
    }
}

#[doc(hidden)]
pub fn via_serde<'de, T: Deserialize<'de>>(reader: &mut Reader<'de>) -> Result<T, DecodeError> {
    let start = reader.mark();
    serde_json::from_str(reader.skip()?).map_err(|error| {
        reader.rewind(start);
        reader.invalid(format!("what serde can read ({error})"))
    })
}

#[doc(hidden)]
pub struct AsString<'a, T: IntegerText>(pub &'a T);

impl<T: IntegerText> WireValue for AsString<'_, T> {
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        self.0.walk_text(walker)
    }
}

/// Integers that can travel as strings, which JavaScript does not round.
#[diagnostic::on_unimplemented(
    message = "`#[wire(string)]` needs an integer, or an `Option` or `Vec` of integers",
    label = "this is `{Self}`",
    note = "for another type, convert it with `#[wire(with = function)]`"
)]
#[doc(hidden)]
pub trait IntegerText: Sized {
    fn walk_text<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error>;
    fn decode_text(reader: &mut Reader<'_>) -> Result<Self, DecodeError>;
    fn describe(schemas: &mut Schemas) -> Value;
}

macro_rules! integer_text {
    ($($integer:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl IntegerText for $integer {
            fn walk_text<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
                walker.literal(itoa::Buffer::new().format(*self))
            }

            fn decode_text(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                match reader.peek()? {
                    Kind::Number => reader.value(),
                    _ => reader.parsed(concat!("a string of digits in ", stringify!($integer))),
                }
            }

            fn describe(_: &mut Schemas) -> Value {
                json!({"type": "string", "pattern": "^-?[0-9]+$"})
            }
        }
    )*};
}

integer_text!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

#[diagnostic::do_not_recommend]
impl<T: IntegerText> IntegerText for Option<T> {
    fn walk_text<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        self.as_ref().map(AsString).walk(walker)
    }

    fn decode_text(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        if reader.eat_null() { Ok(None) } else { T::decode_text(reader).map(Some) }
    }

    fn describe(schemas: &mut Schemas) -> Value {
        schemas.nullable(T::describe)
    }
}

#[diagnostic::do_not_recommend]
impl<T: IntegerText> IntegerText for Vec<T> {
    fn walk_text<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        walk_sequence(self.iter().map(AsString), walker)
    }

    fn decode_text(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let mut items = Vec::new();
        reader.array(|reader| T::decode_text(reader).map(|item| items.push(item)))?;
        Ok(items)
    }

    fn describe(schemas: &mut Schemas) -> Value {
        schemas.array(T::describe)
    }
}

/// A value whose members can stand in another object.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no named members to flatten",
    note = "this needs a map, a derived struct with named fields, or a derived enum with `#[wire(tag = \"...\")]`"
)]
#[doc(hidden)]
pub trait WireMembers: WireValue {
    /// Whether it is or flattens a map, whose keys are not known before it is sent.
    const HAS_MAP: bool = false;

    /// The objects that the members may form: one, or one for each variant.
    fn describe_members(_: &mut Schemas) -> Objects {
        Objects::new()
    }
}

/// Adds the members of `value` to an object whose declared names are `taken`.
#[inline(always)]
pub fn flatten<T: WireMembers + ?Sized, M: Members>(
    members: &mut M,
    so_far: Result<(), M::Error>,
    taken: &'static Names,
    value: &T,
) -> Result<(), M::Error> {
    so_far?;
    value.walk_members(&mut Guarded { members, taken })
}

/// Keeps a map's keys, which may be a user's text, from overriding a declared field or the tag.
struct Guarded<'a, M> {
    members: &'a mut M,
    taken: &'static Names,
}

impl<M: Members> Members for Guarded<'_, M> {
    type Error = M::Error;

    fn entry<T: WireValue + ?Sized>(&mut self, key: &str, value: &T) -> Result<(), M::Error> {
        if self.taken.contains(key) {
            return Err(M::fail(EncodeErrorKind::DuplicateKey { key: key.to_owned() }.into()));
        }
        self.members.entry(key, value)
    }

    #[inline(always)]
    fn field<T: WireValue + ?Sized>(&mut self, key: Key, value: &T) -> Result<(), M::Error> {
        self.members.field(key, value)
    }

    #[inline(always)]
    fn shared_field<T: WireValue + ?Sized>(
        &mut self,
        so_far: Result<(), M::Error>,
        key: Key,
        value: &T,
    ) -> Result<(), M::Error> {
        self.members.shared_field(so_far, key, value)
    }

    fn encoder(&self) -> &Encoder {
        self.members.encoder()
    }

    fn fail(error: EncodeError) -> M::Error {
        M::fail(error)
    }
}

#[diagnostic::do_not_recommend]
impl<T: WireMembers> WireMembers for Option<T> {
    const HAS_MAP: bool = T::HAS_MAP;

    fn describe_members(schemas: &mut Schemas) -> Objects {
        Object::or_absent(T::describe_members(schemas))
    }
}

macro_rules! pointer_members {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: WireMembers + ?Sized> WireMembers for $pointer {
            const HAS_MAP: bool = T::HAS_MAP;

            fn describe_members(schemas: &mut Schemas) -> Objects {
                T::describe_members(schemas)
            }
        }
    )*};
}

pointer_members!(&T, Box<T>, std::rc::Rc<T>, std::sync::Arc<T>);

macro_rules! map_members {
    ($([$($generics:tt)*] $map:ty => $key:ty, $value:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> WireMembers for $map {
            const HAS_MAP: bool = true;

            fn describe_members(schemas: &mut Schemas) -> Objects {
                vec![Object::map(<$key>::schema(schemas), <$value>::schema(schemas))]
            }
        }
    )*};
}

map_members! {
    [K: WireValue, V: WireValue, S] HashMap<K, V, S> => K, V;
    [K: WireValue, V: WireValue] BTreeMap<K, V> => K, V;
    [] Map<String, Value> => String, Value;
}
