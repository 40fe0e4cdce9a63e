//! JSON that is stored as text, and expanded only where it is edited.

mod array;
mod compare;
mod convert;
mod edit;
mod members;
mod object;
mod scan;
mod tree;

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

pub use self::edit::MemberPosition;
pub use self::object::JsonObject;
pub(crate) use self::scan::compact;
use self::tree::{Children, Tree};
use crate::{DecodeError, Kind, Reader, Walker, WireDecode, WireValue, decode_value};

/// Owned text of at least this length is reference-counted, so that clones and slices share it.
const MIN_SHARED_BYTES: usize = 256;

/// Any JSON value, as valid and compact text.
///
/// It keeps key order and the spelling of numbers, borrows where it can, and is encoded with one
/// copy. Equality compares the text. Make one with [`parse`](Self::parse),
/// [`Encoder::to_json`](crate::Encoder::to_json), or `into()` from a `serde_json::Value`.
///
/// ```
/// let json = wire_core::Json::parse(r#"{ "z": 1.50, "a": null }"#)?;
/// assert_eq!(json.as_str(), r#"{"z":1.50,"a":null}"#);
/// assert_eq!(json.get("z").unwrap().decode::<f64>()?, 1.5);
/// assert_eq!(json.to_value()["z"], 1.5);
/// # Ok::<(), wire_core::DecodeError>(())
/// ```
#[derive(Clone)]
pub struct Json<'a>(Storage<'a>);

#[derive(Clone)]
enum Storage<'a> {
    Borrowed(&'a str),
    Owned(String),
    Shared(Arc<String>, Range<u32>),
    /// An array or object that has been edited.
    Tree(Box<Tree>),
}

impl<'a> Json<'a> {
    /// Checks `text`, and removes the white space between its tokens.
    ///
    /// # Errors
    ///
    /// If `text` is not one JSON value, or passes the default [`Limits`](crate::Limits).
    pub fn parse(text: &'a str) -> Result<Self, DecodeError> {
        decode_value(text)
    }

    pub(crate) fn from_encoded(text: Vec<u8>) -> Self {
        Self::from_compact(crate::encode::into_string(text))
    }

    fn from_compact(mut text: String) -> Self {
        Self(match u32::try_from(text.len()) {
            Ok(length) if text.len() >= MIN_SHARED_BYTES => {
                text.shrink_to_fit();
                Storage::Shared(Arc::new(text), 0..length)
            }
            _ => Storage::Owned(text),
        })
    }

    /// The JSON text. After an edit, the first call builds it.
    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Storage::Borrowed(text) => text,
            Storage::Owned(text) => text,
            Storage::Shared(buffer, range) => &buffer[range.start as usize..range.end as usize],
            Storage::Tree(tree) => tree.as_str(),
        }
    }

    /// The kind of the value.
    #[inline]
    pub fn kind(&self) -> Kind {
        match self.children() {
            Some(Children::Array(_)) => Kind::Array,
            Some(Children::Object(_)) => Kind::Object,
            None => scan::reader(self.as_str()).peek().unwrap_or(Kind::Null),
        }
    }

    /// The content, if the value is a string.
    pub fn as_text(&self) -> Option<Cow<'_, str>> {
        (self.kind() == Kind::String).then(|| Reader::new(self.as_str()).string().ok()).flatten()
    }

    /// The value, if it is a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        (self.kind() == Kind::Bool).then(|| self.as_str() == "true")
    }

    /// Whether the value is `null`.
    #[inline]
    pub fn is_null(&self) -> bool {
        self.children().is_none() && self.as_str() == "null"
    }

    /// The value of an object's member; the last one if `key` is repeated. It scans the text.
    pub fn get(&self, key: &str) -> Option<Json<'_>> {
        if let Some(Children::Object(members)) = self.children() {
            return members.get(key);
        }
        let text = (self.kind() == Kind::Object).then(|| self.as_str())?;
        let matches = scan::members(text).filter(|(name, _)| scan::unquote(name) == key);
        matches.last().map(|(_, value)| Json(Storage::Borrowed(value)))
    }

    /// The keys and values of an object, in order. Any other value has none.
    pub fn members(&self) -> impl Iterator<Item = (Cow<'_, str>, Json<'_>)> {
        scan::members(self.as_str()).map(|(key, value)| {
            (Reader::new(key).string().unwrap_or_default(), Json(Storage::Borrowed(value)))
        })
    }

    /// The elements of an array. Any other value has none.
    pub fn elements(&self) -> impl Iterator<Item = Json<'_>> {
        let inner = self.as_str().strip_prefix('[').unwrap_or_default();
        scan::values(inner).map(|value| Json(Storage::Borrowed(value)))
    }

    /// The same value, without a copy.
    #[inline]
    pub fn borrowed(&self) -> Json<'_> {
        Json(Storage::Borrowed(self.as_str()))
    }

    /// Copies the text if it is borrowed.
    pub fn into_owned(self) -> Json<'static> {
        match self.0 {
            Storage::Borrowed(text) => Json::from_compact(text.to_owned()),
            Storage::Owned(text) => Json(Storage::Owned(text)),
            Storage::Shared(buffer, range) => Json(Storage::Shared(buffer, range)),
            Storage::Tree(tree) => Json(Storage::Tree(tree)),
        }
    }

    /// An owned copy that is stored as text alone. Long text that is already owned is shared.
    pub fn to_compact(&self) -> Json<'static> {
        match &self.0 {
            Storage::Tree(tree) => Json::from_compact(tree.to_text()),
            _ => self.slice(self.as_str()),
        }
    }

    /// Reads the value as a `T`, as [`decode_value`] does.
    pub fn decode<'s, T: WireDecode<'s>>(&'s self) -> Result<T, DecodeError> {
        decode_value(self.as_str())
    }

    /// An owned copy of `part`, which is a substring of this value's text.
    fn slice(&self, part: &str) -> Json<'static> {
        if let Storage::Shared(buffer, _) = &self.0
            && part.len() >= MIN_SHARED_BYTES
            && let Some(range) = buffer.substr_range(part)
        {
            // A shared buffer's length fits in `u32`.
            return Json(Storage::Shared(buffer.clone(), range.start as u32..range.end as u32));
        }
        Json::from_compact(part.to_owned())
    }

    #[inline]
    fn children(&self) -> Option<&Children> {
        if let Storage::Tree(tree) = &self.0 { Some(&tree.children) } else { None }
    }
}

/// `null`.
impl Default for Json<'_> {
    fn default() -> Self {
        Self(Storage::Borrowed("null"))
    }
}

impl PartialEq for Json<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Json<'_> {}

impl Hash for Json<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.as_str().hash(hasher);
    }
}

macro_rules! format_as_text {
    ($($format:ident for $json:ident),*) => {$(
        impl fmt::$format for $json<'_> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(self.as_str())
            }
        }
    )*};
}

format_as_text!(Debug for Json, Display for Json, Debug for JsonObject, Display for JsonObject);

impl WireValue for Json<'_> {
    #[inline]
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        walker.json(self.as_str())
    }

    #[inline]
    fn is_json_null(&self) -> bool {
        self.is_null()
    }
}

impl<'de: 'a, 'a> WireDecode<'de> for Json<'a> {
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        let (text, spaced) = reader.skip_noting_space()?;
        Ok(match if spaced { compact(text) } else { Cow::Borrowed(text) } {
            Cow::Borrowed(text) => Self(Storage::Borrowed(text)),
            Cow::Owned(text) => Self::from_compact(text),
        })
    }
}
