//! A JSON value that can be edited and written back with its key order and number spelling.
//!
//! `serde_json::Value` would respell numbers and round large ones, and a tool's arguments must
//! reach the client as the model wrote them.

use std::borrow::Cow;

use wire_core::{
    DecodeError, Encoder, Json, Kind, Limits, Members, Reader, Walker, WireDecode, WireValue,
};

use crate::observer::error::Result;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node<'a> {
    /// A number, `true`, `false` or `null`.
    Literal(Cow<'a, str>),
    String(Cow<'a, str>),
    Array(Vec<Node<'a>>),
    Object(Vec<(Cow<'a, str>, Node<'a>)>),
}

impl<'de> WireDecode<'de> for Node<'de> {
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        Ok(match reader.peek()? {
            Kind::String => Self::String(reader.string()?),
            Kind::Array => {
                let mut items = Vec::new();
                reader.array(|reader| reader.value().map(|item| items.push(item)))?;
                Self::Array(items)
            }
            Kind::Object => {
                let mut members = Vec::new();
                reader
                    .object(|key, reader| reader.value().map(|node| members.push((key, node))))?;
                Self::Object(members)
            }
            _ => Self::Literal(reader.skip()?.into()),
        })
    }
}

impl<'a> Node<'a> {
    pub const NULL: Self = Self::Literal(Cow::Borrowed("null"));
    pub const TRUE: Self = Self::Literal(Cow::Borrowed("true"));
    pub const FALSE: Self = Self::Literal(Cow::Borrowed("false"));

    pub fn parse(text: &'a str, limits: Limits) -> Result<Self> {
        Ok(Reader::new(text).limits(limits).document()?)
    }

    pub fn object(members: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self::Object(members.into_iter().map(|(key, node)| (key.into(), node)).collect())
    }

    /// What stands in for something of unknown size.
    pub fn omitted() -> Self {
        Self::object([("payload_omitted", Self::TRUE)])
    }

    /// The members that stand in for bytes, given as base64.
    pub fn omitted_bytes(base64: &str) -> [(&'static str, Self); 2] {
        let size = crate::observer::redact::decoded_size(base64).to_string();
        [("payload_omitted", Self::TRUE), ("size_bytes", Self::Literal(size.into()))]
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn members(&self) -> &[(Cow<'a, str>, Self)] {
        match self {
            Self::Object(members) => members,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.members().iter().rfind(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Object(members) = self else { return None };
        members.iter_mut().rfind(|(name, _)| name == key).map(|(_, node)| node)
    }

    /// Takes a member's value and leaves null, or gives null if there is no such member.
    pub fn take(&mut self, key: &str) -> Self {
        self.get_mut(key).map_or(Self::NULL, |node| std::mem::replace(node, Self::NULL))
    }

    /// Changes a member, if there is one, and any other with its key.
    pub fn replace(&mut self, key: &str, value: Self) {
        if let Self::Object(members) = self {
            let found = members.iter_mut().filter(|(name, _)| name == key);
            found.for_each(|(_, node)| *node = value.clone());
        }
    }

    pub fn remove(&mut self, key: &str) {
        if let Self::Object(members) = self {
            members.retain(|(name, _)| name != key);
        }
    }

    pub fn each_child(&mut self, mut visit: impl FnMut(&mut Self)) {
        match self {
            Self::Array(items) => items.iter_mut().for_each(visit),
            Self::Object(members) => members.iter_mut().for_each(|(_, node)| visit(node)),
            _ => {}
        }
    }

    /// Visits this node and then what is in it, as `visit` has left it.
    pub fn each_node(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        self.each_child(|child| child.each_node(visit));
    }

    /// Visits every key, and every string together with the key that it stands under.
    pub fn each_string(
        &mut self,
        key: Option<&str>,
        visit: &mut impl FnMut(Option<&str>, &mut Cow<'a, str>),
    ) {
        match self {
            Self::String(text) => visit(key, text),
            Self::Object(members) => {
                for (key, node) in members {
                    visit(None, key);
                    node.each_string(Some(key), visit);
                }
            }
            _ => self.each_child(|item| item.each_string(key, visit)),
        }
    }

    /// Compact JSON with keys sorted by code point.
    pub fn into_canonical(mut self) -> Result<String> {
        self.each_node(&mut |node| {
            if let Self::Object(members) = node {
                members.sort_by(|a, b| a.0.cmp(&b.0));
            }
        });
        self.to_text()
    }

    pub fn to_text(&self) -> Result<String> {
        let mut out = Vec::new();
        Encoder::new().limits(ALREADY_CHECKED).encode_value(self, &mut out)?;
        String::from_utf8(out).map_err(crate::ObserveError::unreadable)
    }

    pub fn to_json(&self) -> Result<Json<'static>> {
        encode(self)
    }
}

impl WireValue for Node<'_> {
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        match self {
            Self::Literal(text) => walker.json(text),
            Self::String(text) => walker.str(text),
            Self::Array(items) => items.walk(walker),
            Self::Object(members) => walker.object(|object| {
                members.iter().try_for_each(|(key, node)| object.entry(key, node))
            }),
        }
    }
}

/// The largest integer that JavaScript holds exactly, and so that AG-UI allows.
pub(crate) const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// For text whose size is its holder's concern.
pub(crate) const ANY_SIZE: Limits = Limits::DEFAULT.with_event_bytes(usize::MAX);

/// For text that was read within the host's limits, which may be above the default ones.
pub(crate) const ALREADY_CHECKED: Limits =
    Limits::DEFAULT.with_event_bytes(usize::MAX).with_depth(usize::MAX);

impl<'a> From<&'a str> for Node<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(text.into())
    }
}

/// The JSON text of a value that was read within the host's limits.
pub(crate) fn encode(value: &(impl WireValue + ?Sized)) -> Result<Json<'static>> {
    Ok(Encoder::new().limits(ALREADY_CHECKED).to_json(value)?)
}

/// The JSON text of one member of an object that is known to be valid JSON.
pub(crate) fn member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    let mut found = None;
    let read = Reader::new(object).limits(ALREADY_CHECKED).object(|name, reader| {
        let value = reader.skip()?;
        if name == key {
            found = Some(value);
        }
        Ok(())
    });
    read.ok().and(found)
}
