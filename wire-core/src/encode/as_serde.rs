//! The walker that calls a serde `Serializer`.

use base64_simd::STANDARD as BASE64;
use serde::ser::{Error, Serialize, SerializeMap, SerializeSeq, Serializer};
use serde_json::value::RawValue;

use crate::event::walk_whole;
use crate::walk::{Key, key};
use crate::{
    Elements, EncodeError, EncodeErrorKind, Encoder, Limits, Members, Walker, WireEvent, WireValue,
};

/// Hands an event to serde, in its envelope and with the same masking.
///
/// ```
/// use wire_core::{AsSerde, WireEvent};
///
/// #[derive(WireEvent)]
/// struct Failed {
///     error: std::io::Error,
/// }
///
/// let value = serde_json::to_value(AsSerde(Failed { error: std::io::Error::other("secret") }))?;
/// assert_eq!(value["data"]["error"]["code"], "internal_error");
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct AsSerde<E>(pub E);

impl<E: WireEvent> Serialize for AsSerde<E> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        walk_whole(&self.0, At(serializer, 0))
    }
}

/// Hands a value to serde, with no envelope and with the same masking.
#[derive(Clone, Copy, Debug)]
pub struct ValueAsSerde<T>(pub T);

impl<T: WireValue> Serialize for ValueAsSerde<T> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.walk(At(serializer, 0))
    }
}

/// A serializer, container or value, and how deeply it is nested.
struct At<T>(T, usize);

impl<T: WireValue + ?Sized> Serialize for At<&T> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.walk(At(serializer, self.1))
    }
}

impl<S: Serializer> At<S> {
    #[inline]
    fn deeper(&self) -> Result<usize, S::Error> {
        let limit = Limits::DEFAULT.depth;
        if self.1 < limit {
            return Ok(self.1 + 1);
        }
        Err(Error::custom(EncodeError::from(EncodeErrorKind::TooDeep { limit })))
    }
}

impl<S: Serializer> Walker for At<S> {
    type Ok = S::Ok;
    type Error = S::Error;
    type Elements = At<S::SerializeSeq>;
    type Members = At<S::SerializeMap>;

    fn null(self) -> Result<S::Ok, S::Error> {
        self.0.serialize_none()
    }

    fn bool(self, value: bool) -> Result<S::Ok, S::Error> {
        self.0.serialize_bool(value)
    }

    fn u64(self, value: u64) -> Result<S::Ok, S::Error> {
        self.0.serialize_u64(value)
    }

    fn i64(self, value: i64) -> Result<S::Ok, S::Error> {
        self.0.serialize_i64(value)
    }

    fn f32(self, value: f32) -> Result<S::Ok, S::Error> {
        if value.is_finite() { self.0.serialize_f32(value) } else { self.null() }
    }

    fn f64(self, value: f64) -> Result<S::Ok, S::Error> {
        if value.is_finite() { self.0.serialize_f64(value) } else { self.null() }
    }

    fn str(self, value: &str) -> Result<S::Ok, S::Error> {
        self.0.serialize_str(value)
    }

    fn bytes(self, value: &[u8]) -> Result<S::Ok, S::Error> {
        self.object(|members| {
            members.field(key!("encoding"), "base64")?;
            members.field(key!("data"), &BASE64.encode_to_string(value))
        })
    }

    fn serde<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        // Through the encoder, so that the rules for bytes and depth hold inside the value too.
        let json = Encoder::DEFAULT.to_json(&crate::attributes::ViaSerde(value));
        self.json(json.map_err(Error::custom)?.as_str())
    }

    #[inline]
    fn array(
        self,
        elements: impl FnOnce(&mut Self::Elements) -> Result<(), S::Error>,
    ) -> Result<S::Ok, S::Error> {
        let depth = self.deeper()?;
        let mut sequence = At(self.0.serialize_seq(None)?, depth);
        elements(&mut sequence)?;
        sequence.0.end()
    }

    #[inline]
    fn object(
        self,
        members: impl FnOnce(&mut Self::Members) -> Result<(), S::Error>,
    ) -> Result<S::Ok, S::Error> {
        let depth = self.deeper()?;
        let mut map = At(self.0.serialize_map(None)?, depth);
        members(&mut map)?;
        map.0.end()
    }

    fn json(self, text: &str) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(text).map_err(Error::custom)?.serialize(self.0)
    }

    fn encoder(&self) -> &Encoder {
        Encoder::DEFAULT
    }
}

impl<S: SerializeSeq> Elements for At<S> {
    type Error = S::Error;

    #[inline]
    fn element<T: WireValue + ?Sized>(&mut self, value: &T) -> Result<(), S::Error> {
        self.0.serialize_element(&At(value, self.1))
    }
}

impl<S: SerializeMap> Members for At<S> {
    type Error = S::Error;

    #[inline]
    fn entry<T: WireValue + ?Sized>(&mut self, key: &str, value: &T) -> Result<(), S::Error> {
        self.0.serialize_entry(key, &At(value, self.1))
    }

    #[inline]
    fn field<T: WireValue + ?Sized>(
        &mut self,
        Key(name, _): Key,
        value: &T,
    ) -> Result<(), S::Error> {
        self.entry(name, value)
    }

    fn encoder(&self) -> &Encoder {
        Encoder::DEFAULT
    }

    fn fail(error: EncodeError) -> S::Error {
        Error::custom(error)
    }
}
