//! Conversions between JSON text and serde's types.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::{Json, JsonObject, scan};
use crate::{Encoder, ValueAsSerde, WireValue};

impl Json<'_> {
    /// The value as a `serde_json::Value`.
    ///
    /// With serde_json's default features that type sorts keys and rounds numbers to 64 bits, and a
    /// number past the range of `f64` becomes `null`.
    pub fn to_value(&self) -> Value {
        scan::reader(self.as_str()).document().expect("the text is valid JSON")
    }

    /// Reads the value as a type that implements serde's `Deserialize`.
    ///
    /// # Errors
    ///
    /// If the value does not match `T`.
    pub fn deserialize<'s, T: Deserialize<'s>>(&'s self) -> serde_json::Result<T> {
        serde_json::from_str(self.as_str())
    }

    /// Encodes a string or a `Value`, which can fail only on a limit.
    pub(super) fn encode(value: &(impl WireValue + ?Sized)) -> Json<'static> {
        Encoder::new().limits(scan::NO_LIMITS).to_json(value).expect("no limit is set")
    }
}

/// A `&str` or `String` becomes a JSON string; [`Json::parse`] reads JSON text.
impl<T: Into<Value>> From<T> for Json<'_> {
    fn from(value: T) -> Self {
        Self::encode(&value.into())
    }
}

impl From<Map<String, Value>> for JsonObject<'_> {
    fn from(map: Map<String, Value>) -> Self {
        Self(map.into())
    }
}

/// With `serde_json`'s text serializers, the text is written unchanged.
impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ValueAsSerde(self).serialize(serializer)
    }
}

impl Serialize for JsonObject<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}
