//! Reads a schema file, and finds its events.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read};

use serde_json::Value;
use wire_core::{Limits, WireEvent};

use super::form::{Form, forms};

const FORMAT_MARK: &str = "wire event schema, format ";
const FORMAT: &str = "1";

/// A schema as [`wire_core::schema`] makes it.
#[derive(Clone, Debug)]
pub struct EventSchema {
    root: Value,
    /// Each event's name and version, in the order of `oneOf`.
    events: Vec<(String, Option<u64>)>,
    positions: HashMap<String, usize>,
}

/// Why a schema cannot be compared.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// It could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is not an event schema that this release reads.
    #[error("{0}")]
    Invalid(String),
}

/// One event of a schema.
#[derive(Clone, Copy)]
pub(super) struct Event<'a> {
    pub name: &'a str,
    /// A flat event has none.
    pub version: Option<u64>,
    pub schema: &'a Value,
    pub root: &'a Value,
}

impl<'a> Event<'a> {
    /// The schema of what the envelope holds, or of the whole of a flat event.
    pub fn fields(self) -> &'a Value {
        if self.version.is_some() { &self.schema["properties"]["data"] } else { self.schema }
    }

    pub fn field_names(self) -> BTreeSet<&'a String> {
        let forms = forms(self.root, self.fields());
        forms.into_iter().flat_map(Form::properties).map(|(name, _)| name).collect()
    }
}

impl EventSchema {
    /// The schema of `E` as it is now.
    ///
    /// # Errors
    ///
    /// If two events have one name, or a schema that was written by hand is malformed.
    pub fn of<E: WireEvent + ?Sized>() -> Result<Self, SchemaError> {
        Self::try_from(wire_core::schema::<E>())
    }

    /// Reads a schema file of up to 64 MiB, in UTF-8 or with a byte-order mark.
    ///
    /// # Errors
    ///
    /// If `source` fails, is larger, or holds no event schema of a format that this release knows.
    pub fn read(source: impl Read) -> Result<Self, SchemaError> {
        let (limit, mut text) = (Limits::DEFAULT.event_bytes, String::new());
        crate::file::text_of(source).take(limit as u64 + 1).read_to_string(&mut text)?;
        if text.len() > limit {
            return Err(SchemaError::Invalid(format!("larger than the limit of {limit} bytes")));
        }
        let not_json = |error| {
            SchemaError::Invalid(format!(
                "not valid JSON: {error}; make the file with `wire_core::schema`"
            ))
        };
        Self::try_from(serde_json::from_str::<Value>(&text).map_err(not_json)?)
    }

    pub(super) fn json(&self) -> &Value {
        &self.root
    }

    pub(super) fn events(&self) -> impl Iterator<Item = Event<'_>> {
        (0..self.events.len()).map(|position| self.at(position))
    }

    pub(super) fn event(&self, name: &str) -> Option<Event<'_>> {
        self.positions.get(name).map(|position| self.at(*position))
    }

    fn at(&self, position: usize) -> Event<'_> {
        let (name, version) = &self.events[position];
        Event { name, version: *version, schema: &self.root["oneOf"][position], root: &self.root }
    }
}

impl TryFrom<Value> for EventSchema {
    type Error = SchemaError;

    fn try_from(root: Value) -> Result<Self, SchemaError> {
        let invalid = |message: String| Err(SchemaError::Invalid(message));
        let format =
            root["$comment"].as_str().and_then(|comment| comment.strip_prefix(FORMAT_MARK));
        if let Some(format) = format.filter(|format| *format != FORMAT) {
            return invalid(format!(
                "it has format {format:?}, and this release reads format {FORMAT}; upgrade Wire"
            ));
        }
        let Some(list) = root["oneOf"].as_array() else {
            return invalid(
                "it has no `oneOf` list of events; make the file with `wire_core::schema`".into(),
            );
        };
        if let Some(fault) = first_fault(&root, &root) {
            return invalid(fault);
        }

        let (mut events, mut positions) = (Vec::new(), HashMap::new());
        for (position, event) in list.iter().enumerate() {
            let constant = |name: &str| &event["properties"][name]["const"];
            let version =
                constant("version").as_u64().filter(|_| !event["properties"]["data"].is_null());
            let is_envelope = !constant("version").is_null()
                && !event["properties"]["data"].is_null()
                && event["required"]
                    .as_array()
                    .is_some_and(|keys| *keys == ["version", "type", "data"]);
            if is_envelope && version.is_none() {
                return invalid(format!(
                    "the version of `oneOf[{position}]` is {}; write it as a plain integer",
                    constant("version")
                ));
            }
            let Some(name) = version.and(constant("type").as_str()).or(event["title"].as_str())
            else {
                return invalid(format!(
                    "`oneOf[{position}]` is not an event: it has no type name"
                ));
            };
            if positions.insert(name.to_owned(), position).is_some() {
                return invalid(format!("the event {name:?} is listed twice"));
            }
            events.push((name.to_owned(), version));
        }
        Ok(Self { root, events, positions })
    }
}

pub(super) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(reference.strip_prefix('#')?)
}

/// A reference or type name that would otherwise be reported as a change.
fn first_fault(root: &Value, node: &Value) -> Option<String> {
    const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
    const HOLD_DATA: [&str; 4] = ["const", "enum", "default", "examples"];
    match node {
        Value::Array(items) => items.iter().find_map(|item| first_fault(root, item)),
        Value::Object(members) => {
            if let Some(path) = node["$ref"].as_str().filter(|path| resolve(root, path).is_none()) {
                return Some(format!("the reference {path:?} leads nowhere in the file"));
            }
            if let Some(name) = node["type"].as_str().filter(|name| !TYPES.contains(name)) {
                return Some(format!("{name:?} is not a JSON Schema type"));
            }
            (members.iter().filter(|(keyword, _)| !HOLD_DATA.contains(&keyword.as_str())))
                .find_map(|(_, member)| first_fault(root, member))
        }
        _ => None,
    }
}
