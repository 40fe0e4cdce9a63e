//! Reading an event's type and version, and then the event.

use std::borrow::Cow;

use super::Read;
use super::reader::Mark;
use crate::event::{Head, NotAnEvent, Wrapped};
use crate::walk::{Key, key};
use crate::{DecodeError, DecodeErrorKind, Names, Reader, WireDecode, WireEvent};

/// What [`decode`](crate::decode()) found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decoded<E> {
    /// An event of a known type.
    Event(E),
    /// A well-formed event of a type that `E` does not have.
    Unknown {
        /// Its type.
        type_name: String,
    },
}

/// An event that can be read back. `#[wire(decode)]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be decoded as an event",
    note = "add `#[derive(WireEvent)]` and `#[wire(decode)]` to the type"
)]
pub trait DecodeEvent<'de>: WireEvent + Sized {
    /// The key that holds the type name in the flat layout.
    #[doc(hidden)]
    const TAG: Option<Key>;

    #[doc(hidden)]
    fn knows(type_name: &str) -> bool;

    /// Reads the envelope's `data`, or the rest of a flat event.
    #[doc(hidden)]
    fn decode_found(found: &Found<'_>, reader: &mut Reader<'de>) -> Read<Self>;
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'de, E: DecodeEvent<'de>> DecodeEvent<'de> for $pointer {
            const TAG: Option<Key> = E::TAG;

            fn knows(type_name: &str) -> bool {
                E::knows(type_name)
            }

            fn decode_found(found: &Found<'_>, reader: &mut Reader<'de>) -> Read<Self> {
                E::decode_found(found, reader).map(Self::new)
            }
        }
    )*};
}

pointers!(Box<E>, std::rc::Rc<E>, std::sync::Arc<E>);

/// The head of the event that is being read.
#[doc(hidden)]
pub struct Found<'a> {
    pub name: &'a str,
    /// The position of the event's opening brace.
    pub start: usize,
    version: u64,
}

impl Found<'_> {
    #[inline]
    pub fn accept(&self, head: &'static Head) -> Read<()> {
        if self.version <= head.version.into() {
            return Ok(());
        }
        let (type_name, found, supported) = (head.name, self.version, head.version);
        Err(DecodeError::new(
            DecodeErrorKind::NewerVersion { type_name, found, supported },
            self.start,
        ))
    }

    #[cold]
    pub fn unknown<E: WireEvent>(&self) -> DecodeError {
        Reader::unknown_variant(self.name, self.start, E::TYPE_NAMES, false)
    }
}

const ENVELOPE: &Names = &Names { own: &["version", "type", "data"], nested: &[] };

impl<'de> Reader<'de> {
    /// Reads the whole text as one event; see [`decode`](crate::decode()).
    #[inline]
    pub fn event<E: DecodeEvent<'de>>(&mut self) -> Read<Decoded<E>> {
        let start = self.mark();
        self.within_size()?;
        // Events are large, so the usual path moves one only once.
        let result = self.known_event();
        if result.is_err() || !self.is_at_end() {
            let unknown = self.unknown_event(start, result.err());
            return unknown.map(|type_name| Decoded::Unknown { type_name });
        }
        result.map(Decoded::Event)
    }

    /// The type of a well-formed event that could not be read because its type is unknown.
    #[cold]
    fn unknown_event(&mut self, start: Mark, error: Option<DecodeError>) -> Read<String> {
        let error = self.located(error);
        match error.kind() {
            DecodeErrorKind::UnknownVariant { name, .. } if error.offset() == start.at => {
                self.rewind(start);
                self.whole(Self::skip).map(|_| name.clone())
            }
            _ => Err(error),
        }
    }

    #[doc(hidden)]
    #[inline]
    pub fn known_event<E: DecodeEvent<'de>>(&mut self) -> Read<E> {
        let start = self.open_object()?;
        match E::TAG {
            Some(tag) => match self.tag(tag, start)?.0 {
                // With no name to drop afterwards, the event is written straight to its place.
                Cow::Borrowed(name) => E::decode_found(&Found { name, start, version: 1 }, self),
                Cow::Owned(name) => {
                    E::decode_found(&Found { name: &name, start, version: 1 }, self)
                }
            },
            None => self.envelope(start),
        }
    }

    #[inline]
    fn envelope<E: DecodeEvent<'de>>(&mut self, start: usize) -> Read<E> {
        let (mut version, mut name, mut data) = (None, None::<Cow<str>>, None);
        if self.eat_key(key!("version"), start) {
            version = Some(self.value()?);
        }
        if self.eat_key(key!("type"), start) {
            name = Some(self.value()?);
        }

        // As the encoder writes it, the data comes next and is read once. Otherwise the reader goes
        // through the envelope first, and returns to the data.
        let in_order = version.is_some() && name.is_some() && self.eat_key(key!("data"), start);
        let mut end = None;
        if !in_order {
            while let Some(key) = self.next_key(start)? {
                match &*key {
                    "version" => version = Some(self.value()?),
                    "type" => name = Some(self.value()?),
                    "data" => data = Some((self.mark().at, self.skip()?).0),
                    _ => self.skip_unknown(key, ENVELOPE)?,
                }
            }
            end = Some(self.at);
        }
        let version = Self::required(version, "version", start)?;
        let name = Self::required(name, "type", start)?;
        if !in_order {
            (self.at, self.depth) = (Self::required(data, "data", start)?, self.depth + 1);
        }

        let event = E::decode_found(&Found { name: &name, start, version }, self)?;
        match end {
            Some(end) => (self.at, self.depth) = (end, self.depth - 1),
            None => {
                while let Some(key) = self.next_key(start)? {
                    self.skip_unknown(key, ENVELOPE)?;
                }
            }
        }
        Ok(event)
    }
}

/// Stops the build of a union that could never decode one of its variants.
#[track_caller]
pub const fn same_layout(union: Option<Key>, wrapped: Option<Key>) {
    let same = match (union, wrapped) {
        (Some(a), Some(b)) => crate::names::hash(a.0) == crate::names::hash(b.0),
        (a, b) => a.is_none() && b.is_none(),
    };
    assert!(same, "to decode, a union and the events that it wraps need the same `tag`, or none");
}

#[doc(hidden)]
impl<T: WireEvent, Union: ?Sized, const INDEX: usize> Wrapped<T, Union, INDEX> {
    #[inline(always)]
    pub fn knows<'de>(type_name: &str) -> bool
    where
        T: DecodeEvent<'de>,
    {
        T::knows(type_name)
    }

    #[inline]
    pub fn decode<'de>(found: &Found<'_>, reader: &mut Reader<'de>) -> Read<T>
    where
        T: DecodeEvent<'de>,
    {
        const { same_layout(None, T::TAG) };
        T::decode_found(found, reader)
    }
}

/// The decoding half of [`NotAnEvent`].
#[doc(hidden)]
pub trait NotDecodedAsEvent<T>: NotAnEvent<T> {
    #[inline(always)]
    fn knows(type_name: &str) -> bool {
        type_name == Self::HEAD.name
    }

    #[inline]
    fn decode<'de>(found: &Found<'_>, reader: &mut Reader<'de>) -> Read<T>
    where
        T: WireDecode<'de>,
    {
        found.accept(Self::HEAD)?;
        reader.value()
    }
}

impl<T, Union: WireEvent + ?Sized, const INDEX: usize> NotDecodedAsEvent<T>
    for Wrapped<T, Union, INDEX>
{
}
