//! The field walk: a value shows itself, by reference, to a walker that writes JSON or calls serde.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use crate::event::Head;
use crate::{EncodeError, EncodeErrorKind, Encoder, Names, Schemas};

/// A value that has a wire form.
///
/// Derive it for your own types. An implementation by hand passes one call to the walker:
///
/// ```
/// use wire_core::{Walker, WireValue};
///
/// struct Cents(u64);
///
/// impl WireValue for Cents {
///     fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
///         walker.str(&format!("{}.{:02}", self.0 / 100, self.0 % 100))
///     }
/// }
///
/// assert_eq!(wire_core::Encoder::new().to_json(&Cents(1205))?.as_str(), r#""12.05""#);
/// # Ok::<(), wire_core::EncodeError>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no wire form",
    note = "for data, add `#[derive(WireValue)]` to the type",
    note = "for an error, bound the event's type parameter with `std::error::Error`, and it is masked"
)]
pub trait WireValue {
    /// Shows the value to `walker`.
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error>;

    /// The JSON Schema of the wire form. The default allows any JSON.
    fn schema(schemas: &mut Schemas) -> Value {
        schemas.any()
    }

    /// Whether the author made this type a public error, which an `Err` may show.
    #[doc(hidden)]
    const IS_PUBLIC_ERROR: bool = false;

    #[doc(hidden)]
    const LAYOUT: Layout = Layout { keys: *Names::NONE, heads: &[] };

    /// Adds the members of a [`WireMembers`](crate::attributes::WireMembers) to an open object.
    #[doc(hidden)]
    fn walk_members<M: Members>(&self, _: &mut M) -> Result<(), M::Error> {
        Ok(())
    }

    /// Lets `u8` turn its slices into bytes, whatever alias or container holds them.
    #[doc(hidden)]
    #[inline]
    fn as_bytes(_items: &[Self]) -> Option<&[u8]>
    where
        Self: Sized,
    {
        None
    }

    /// Lets a string be a map key without a copy.
    #[doc(hidden)]
    #[inline]
    fn as_key(&self) -> Option<&str> {
        None
    }

    /// Whether `omit_if_none` leaves the value out.
    #[doc(hidden)]
    #[inline]
    fn is_absent(&self) -> bool {
        false
    }

    /// Whether this is free-form JSON that holds `null`.
    #[doc(hidden)]
    #[inline]
    fn is_json_null(&self) -> bool {
        false
    }
}

/// What is constant about a derived type. It is one constant because each costs compile time.
#[derive(Debug)]
#[doc(hidden)]
pub struct Layout {
    /// What [`WireValue::walk_members`] always or sometimes adds.
    pub keys: Names,
    /// For an event, one for each variant.
    pub heads: &'static [Head],
}

/// Receives one value. The JSON encoder and the serde adapter are the only walkers: call this trait,
/// [`Elements`] and [`Members`], but do not implement them, as they may gain methods.
pub trait Walker: Sized {
    /// What a finished walk gives.
    type Ok;
    /// Why a walk stopped.
    type Error;
    /// Receives an array's elements.
    type Elements: Elements<Error = Self::Error>;
    /// Receives an object's members.
    type Members: Members<Error = Self::Error>;

    /// `null`.
    fn null(self) -> Result<Self::Ok, Self::Error>;
    /// A boolean.
    fn bool(self, value: bool) -> Result<Self::Ok, Self::Error>;
    /// An integer.
    fn u64(self, value: u64) -> Result<Self::Ok, Self::Error>;
    /// An integer.
    fn i64(self, value: i64) -> Result<Self::Ok, Self::Error>;
    /// A number, or `null` if it is not finite.
    fn f32(self, value: f32) -> Result<Self::Ok, Self::Error>;
    /// A number, or `null` if it is not finite.
    fn f64(self, value: f64) -> Result<Self::Ok, Self::Error>;
    /// A string.
    fn str(self, value: &str) -> Result<Self::Ok, Self::Error>;
    /// Bytes, in the form that the encoder is set to.
    fn bytes(self, value: &[u8]) -> Result<Self::Ok, Self::Error>;
    /// Whatever serde makes of the value. Nothing inside it is masked.
    fn serde<T: Serialize + ?Sized>(self, value: &T) -> Result<Self::Ok, Self::Error>;

    /// An array of whatever `elements` adds.
    fn array(
        self,
        elements: impl FnOnce(&mut Self::Elements) -> Result<(), Self::Error>,
    ) -> Result<Self::Ok, Self::Error>;

    /// An object of whatever `members` adds.
    fn object(
        self,
        members: impl FnOnce(&mut Self::Members) -> Result<(), Self::Error>,
    ) -> Result<Self::Ok, Self::Error>;

    /// A string that a schema constrains, which [`Encoder::encode_replacing`] keeps.
    #[doc(hidden)]
    #[inline]
    fn literal(self, value: &str) -> Result<Self::Ok, Self::Error> {
        self.str(value)
    }

    /// Text that is known to be valid, compact JSON.
    #[doc(hidden)]
    fn json(self, text: &str) -> Result<Self::Ok, Self::Error>;

    #[doc(hidden)]
    fn encoder(&self) -> &Encoder;
}

/// Receives the elements of an array.
pub trait Elements {
    /// Why a walk stopped.
    type Error;

    /// Adds one element.
    fn element<T: WireValue + ?Sized>(&mut self, value: &T) -> Result<(), Self::Error>;
}

/// Receives the members of an object.
pub trait Members {
    /// Why a walk stopped.
    type Error;

    /// Adds one member.
    fn entry<T: WireValue + ?Sized>(&mut self, key: &str, value: &T) -> Result<(), Self::Error>;

    /// Adds a member whose key was prepared at compile time.
    #[doc(hidden)]
    fn field<T: WireValue + ?Sized>(&mut self, key: Key, value: &T) -> Result<(), Self::Error>;

    /// As `field`, unless an earlier one failed, and with as little code at the call as can be.
    #[doc(hidden)]
    #[inline]
    fn shared_field<T: WireValue + ?Sized>(
        &mut self,
        so_far: Result<(), Self::Error>,
        key: Key,
        value: &T,
    ) -> Result<(), Self::Error> {
        so_far?;
        self.field(key, value)
    }

    #[doc(hidden)]
    fn encoder(&self) -> &Encoder;

    #[doc(hidden)]
    fn fail(error: EncodeError) -> Self::Error;
}

/// A string as a value, for [`Walker::literal`].
pub struct Literal<'a>(pub &'a str);

impl WireValue for Literal<'_> {
    #[inline]
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        walker.literal(self.0)
    }
}

/// A field's name, and the same as it stands between two values: `,"name":`.
#[derive(Clone, Copy, Debug)]
pub struct Key(pub &'static str, pub &'static str);

/// A [`Key`] for a name that needs no escaping.
macro_rules! key {
    ($name:literal) => {
        $crate::walk::Key($name, concat!(",\"", $name, "\":"))
    };
}
pub(crate) use key;

/// What an open object needs before the value of its next member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Nothing: the key was part of the event's head.
    Value,
    /// The key.
    Key,
    /// A comma and the key.
    Comma,
}

/// Walks a value that has members as an object of them.
#[inline]
pub fn walk_object<W: Walker>(
    value: &(impl WireValue + ?Sized),
    walker: W,
) -> Result<W::Ok, W::Error> {
    walker.object(|members| value.walk_members(members))
}

#[inline]
pub(crate) fn walk_sequence<W: Walker>(
    items: impl IntoIterator<Item: WireValue>,
    walker: W,
) -> Result<W::Ok, W::Error> {
    walker.array(|elements| items.into_iter().try_for_each(|item| elements.element(&item)))
}

/// A key that is not a string becomes its JSON text, so that every key type has a form.
#[inline]
pub(crate) fn walk_entries<M: Members>(
    entries: impl IntoIterator<Item = (impl WireValue, impl WireValue)>,
    members: &mut M,
) -> Result<(), M::Error> {
    // Distinct keys can have the same text, as `None` and `Some("null")` do.
    let mut converted_keys = BTreeSet::new();
    entries.into_iter().try_for_each(|(key, value)| match key.as_key() {
        Some(key) => members.entry(key, &value),
        None => {
            let json = members.encoder().to_json(&key).map_err(M::fail)?;
            let text = json.as_text().unwrap_or(json.as_str().into()).into_owned();
            members.entry(&text, &value)?;
            let duplicate = converted_keys.replace(text);
            duplicate
                .map_or(Ok(()), |key| Err(M::fail(EncodeErrorKind::DuplicateKey { key }.into())))
        }
    })
}
