//! JSON text that is known to be an object.

use std::ops::Deref;

use serde_json::{Value, json};

use super::members::Members;
use super::tree::{Children, close_container};
use super::{Json, Storage, scan};
use crate::attributes::WireMembers;
use crate::decode::{DecodeMembers, Read};
use crate::schema::{Object, Objects};
use crate::{DecodeError, Kind, Reader, Schemas, Walker, WireDecode, WireValue, decode_value};

/// A [`Json`] that is an object.
///
/// ```
/// use wire_core::JsonObject;
///
/// let mut object = JsonObject::from_iter([("z", 1), ("a", 2)]);
/// object.insert("m", "text");
/// assert_eq!(object.as_str(), r#"{"z":1,"a":2,"m":"text"}"#);
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct JsonObject<'a>(pub(super) Json<'a>);

impl<'a> JsonObject<'a> {
    /// Checks that `text` is an object, and removes the white space between its tokens.
    pub fn parse(text: &'a str) -> Result<Self, DecodeError> {
        decode_value(text)
    }

    /// The same value, without a copy.
    #[inline]
    pub fn borrowed(&self) -> JsonObject<'_> {
        JsonObject(self.0.borrowed())
    }

    /// Copies the text if it is borrowed.
    pub fn into_owned(self) -> JsonObject<'static> {
        JsonObject(self.0.into_owned())
    }
}

impl JsonObject<'static> {
    /// Sets a member, and returns its old value. A new key goes to the end.
    pub fn insert<'v>(&mut self, key: &str, value: impl Into<Json<'v>>) -> Option<Json<'static>> {
        self.members_mut().insert(Json::encode(key).as_str(), value.into().into_owned(), None)
    }

    /// Removes a member, and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<Json<'static>> {
        self.members_mut().remove(key).map(|member| member.value)
    }

    /// Sets each member of `other`, at a cost that depends only on the size of `other`.
    pub fn merge(&mut self, other: &JsonObject<'_>) {
        if self.children().is_none() && ["{}", other.as_str()].contains(&self.as_str()) {
            self.0 = other.to_compact();
            return;
        }
        let members = self.members_mut();
        for (quoted_key, value) in scan::members(other.as_str()) {
            members.insert(quoted_key, other.slice(value), None);
        }
    }

    fn members_mut(&mut self) -> &mut Members {
        let tree = self.0.expand().expect("an object can be expanded");
        tree.text.take();
        tree.max_depth = None;
        match &mut tree.children {
            Children::Object(members) => members,
            Children::Array(_) => unreachable!("the value is an object"),
        }
    }
}

/// `{}`.
impl Default for JsonObject<'_> {
    fn default() -> Self {
        Self(Json(Storage::Borrowed("{}")))
    }
}

impl<'a> Deref for JsonObject<'a> {
    type Target = Json<'a>;

    fn deref(&self) -> &Json<'a> {
        &self.0
    }
}

impl<'a> From<JsonObject<'a>> for Json<'a> {
    fn from(object: JsonObject<'a>) -> Self {
        object.0
    }
}

impl<'a> TryFrom<Json<'a>> for JsonObject<'a> {
    type Error = DecodeError;

    fn try_from(json: Json<'a>) -> Result<Self, DecodeError> {
        match json.kind() {
            Kind::Object => Ok(Self(json)),
            _ => Err(Reader::new(json.as_str()).invalid("an object")),
        }
    }
}

impl<'v, K: AsRef<str>, V: Into<Json<'v>>> FromIterator<(K, V)> for JsonObject<'static> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(members: I) -> Self {
        let mut object = Self::default();
        for (key, value) in members {
            object.insert(key.as_ref(), value);
        }
        Self(object.to_compact())
    }
}

impl WireValue for JsonObject<'_> {
    #[inline]
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        self.0.walk(walker)
    }

    fn walk_members<M: crate::Members>(&self, members: &mut M) -> Result<(), M::Error> {
        self.members().try_for_each(|(key, value)| members.entry(&key, &value))
    }

    fn schema(_: &mut Schemas) -> Value {
        json!({"type": "object", "additionalProperties": {}})
    }
}

impl<'de: 'a, 'a> WireDecode<'de> for JsonObject<'a> {
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        match reader.peek()? {
            Kind::Object => reader.value().map(Self),
            _ => Err(reader.invalid("an object")),
        }
    }
}

#[diagnostic::do_not_recommend]
impl WireMembers for JsonObject<'_> {
    const HAS_MAP: bool = true;

    fn describe_members(schemas: &mut Schemas) -> Objects {
        vec![Object::map(String::schema(schemas), Value::schema(schemas))]
    }
}

/// A flattened object collects the members that no other field takes.
#[diagnostic::do_not_recommend]
impl<'de> DecodeMembers<'de> for JsonObject<'_> {
    /// The text so far; empty before the first member.
    type PartlyRead = String;

    fn begin(_: &mut Reader<'de>, _: usize) -> Read<String> {
        Ok(String::new())
    }

    fn member(text: &mut String, key: &str, left_over: bool, from: &mut Reader<'de>) -> Read<bool> {
        if left_over {
            let (key, value) = (Json::encode(key), from.value::<Json<'_>>()?);
            let opening = if text.is_empty() { "{" } else { "" };
            text.extend([opening, key.as_str(), ":", value.as_str(), ","]);
        }
        Ok(left_over)
    }

    fn finish(mut text: String, _: usize) -> Read<Self> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        close_container(&mut text, '}');
        Ok(Self(Json::from_compact(text)))
    }
}
