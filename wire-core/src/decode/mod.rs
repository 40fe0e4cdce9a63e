//! Reading events back.
//!
//! The parser is our own because no library offers all that a consumer needs: strings that borrow,
//! lone surrogates that are reported and not refused, an adjustable depth limit, and a value's text.

mod error;
mod event;
mod maps;
mod members;
mod owned;
mod path;
mod reader;
mod strings;
mod tree;
mod values;

pub use error::{DecodeError, DecodeErrorKind, Note, NoteKind};
pub use event::{DecodeEvent, Decoded, Found, NotDecodedAsEvent, same_layout};
pub use members::DecodeMembers;
pub use owned::DecodeStatic;
pub use reader::{Kind, Reader};
pub(crate) use strings::{first_special, string_end};

/// Reads one event of a type that has `#[wire(decode)]`. The event may borrow from `text`.
///
/// Unknown fields are skipped, and an unknown type is [`Decoded::Unknown`], so that a stream from a
/// newer producer can be read to its end. A [`Reader`] sets limits and tells what was skipped.
///
/// ```
/// use wire_core::{Decoded, WireEvent};
///
/// #[derive(Debug, PartialEq, WireEvent)]
/// #[wire(decode)]
/// struct TextDelta {
///     delta: String,
/// }
///
/// let known = wire_core::decode(r#"{"version":1,"type":"TextDelta","data":{"delta":"Hi","new":1}}"#)?;
/// assert_eq!(known, Decoded::Event(TextDelta { delta: "Hi".into() }));
///
/// let unknown = wire_core::decode::<TextDelta>(r#"{"version":1,"type":"Ping","data":{}}"#)?;
/// assert_eq!(unknown, Decoded::Unknown { type_name: "Ping".into() });
/// # Ok::<(), wire_core::DecodeError>(())
/// ```
///
/// # Errors
///
/// If `text` is not JSON, passes a limit, has a known field with the wrong kind of value, or has a
/// newer version than the type.
#[inline]
pub fn decode<'de, E: DecodeEvent<'de>>(text: &'de str) -> Result<Decoded<E>, DecodeError> {
    Reader::new(text).event()
}

/// Reads one value that has no envelope. Otherwise as [`decode`].
#[inline]
pub fn decode_value<'de, T: WireDecode<'de>>(text: &'de str) -> Result<T, DecodeError> {
    Reader::new(text).document()
}

/// A value that can be read from its wire form. `#[wire(decode)]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be decoded",
    note = "for your own type, add `#[wire(decode)]` to it; an error is read back as `wire_core::PublicError` or a boxed error",
    note = "for a foreign type, use `#[wire(decode_with = function)]`, or `#[wire(serde)]`, which turns masking off for the field"
)]
pub trait WireDecode<'de>: Sized {
    /// Reads the reader's next value.
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError>;

    /// Lets `u8` turn bytes into its vectors.
    #[doc(hidden)]
    const FROM_BYTES: Option<FromBytes<Self>> = None;

    /// Lets a string be made from a map key directly.
    #[doc(hidden)]
    #[inline]
    fn from_key(_: &str) -> Option<Self> {
        None
    }

    /// Reads the `Err` of a `Result`, which was sent as a code and a message.
    #[doc(hidden)]
    fn decode_error(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        Self::decode(reader)
    }

    /// The value of a field that is not there.
    #[doc(hidden)]
    #[inline]
    fn missing() -> Option<Self> {
        None
    }

    /// Reads a field that has `omit_if_none`.
    #[doc(hidden)]
    #[inline]
    fn decode_omitted(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        Self::decode(reader)
    }
}

type FromBytes<T> = fn(Vec<u8>) -> Vec<T>;
#[doc(hidden)]
pub type Read<T> = Result<T, DecodeError>;
