//! The wire form as JSON Schema 2020-12.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use crate::event::Head;
use crate::{WireEvent, WireValue};

/// The JSON Schema (2020-12) of an event, or of every event in a union, with doc comments.
///
/// `oneOf` lists the events, each titled with its type name, and `$defs` holds the named types.
/// Objects are open, as a later version may add fields.
///
/// ```
/// use wire_core::WireEvent;
///
/// /// A piece of the answer.
/// #[derive(WireEvent)]
/// struct TextDelta {
///     delta: String,
/// }
///
/// let event = &wire_core::schema::<TextDelta>()["oneOf"][0];
/// assert_eq!(event["description"], "A piece of the answer.");
/// assert_eq!(event["properties"]["data"]["properties"]["delta"]["type"], "string");
/// ```
#[cfg(feature = "schema")]
pub fn schema<E: WireEvent + ?Sized>() -> Value {
    let mut schemas = Schemas::default();
    let events = schemas.events::<E>();
    let mut document = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$comment": "wire event schema, format 1",
        "title": "WireEvent",
        "oneOf": events,
    });
    if !schemas.definitions.is_empty() {
        document["$defs"] = schemas.definitions.into();
    }
    document
}

/// Collects the named types of one schema; see [`WireValue::schema`].
#[derive(Debug, Default)]
pub struct Schemas {
    definitions: Map<String, Value>,
    /// From a type's full Rust name to its key in `definitions`.
    keys: HashMap<&'static str, String>,
    events: Vec<Value>,
}

#[doc(hidden)]
pub type Describe = fn(&mut Schemas) -> Value;

/// The fields of a struct or variant, as the derive lists them.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub enum Body<'a> {
    Unit,
    Newtype(Describe),
    Tuple(&'a [Describe]),
    Object(&'a [Member]),
    /// An object that the type's `WireMembers` describes.
    Members(fn(&mut Schemas) -> Objects),
}

/// The strings are a name and a doc comment.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub enum Member {
    Field(&'static str, &'static str, Describe),
    /// Optional, and never null, if the schema is that of an `Option`.
    OmitIfNone(&'static str, &'static str, Describe),
    Optional(&'static str, &'static str, Describe),
    Flatten(fn(&mut Schemas) -> Objects),
}

/// A variant's name, doc comment and fields.
#[derive(Clone, Copy)]
pub struct Variant<'a>(pub &'static str, pub &'static str, pub Body<'a>);

/// The objects that a value may be.
pub type Objects = Vec<Object>;

/// An object's schema, while members are still being merged into it.
#[derive(Clone, Default)]
pub struct Object {
    doc: &'static str,
    properties: Vec<(&'static str, Value, Presence)>,
    /// The keys and values of a flattened map.
    entries: Option<(Value, Value)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Required,
    Optional,
}

impl Object {
    fn with(name: &'static str, schema: Value) -> Self {
        Self { properties: vec![(name, schema, Presence::Required)], ..Self::default() }
    }

    pub(crate) fn map(keys: Value, values: Value) -> Self {
        Self { entries: Some((keys, values)), ..Self::default() }
    }

    pub(crate) fn or_absent(mut choices: Vec<Self>) -> Vec<Self> {
        match &mut choices[..] {
            [only] => only.properties.iter_mut().for_each(|member| member.2 = Presence::Optional),
            _ => choices.push(Self::default()),
        }
        choices
    }

    fn and(mut self, other: &Self) -> Self {
        self.properties.extend_from_slice(&other.properties);
        self.entries = self.entries.or(other.entries.clone());
        self
    }

    fn into_schema(self) -> Value {
        let mut schema = documented(json!({"type": "object", "properties": {}}), self.doc);
        let mut required = Vec::new();
        for (name, property, presence) in self.properties {
            schema["properties"][name] = property;
            required.extend((presence == Presence::Required).then_some(name));
        }
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        match self.entries {
            Some((keys, values)) => with_entries(schema, keys, values),
            None => schema,
        }
    }
}

/// A key is sent as text whatever its type, so the type is an annotation that validators pass over.
fn with_entries(mut object: Value, keys: Value, values: Value) -> Value {
    if keys != json!({"type": "string"}) {
        object["propertyNames"] = json!({"contentSchema": keys});
    }
    object["additionalProperties"] = values;
    object
}

fn constant(text: &str) -> Value {
    json!({"type": "string", "const": text})
}

fn documented(mut schema: Value, doc: &str) -> Value {
    if !doc.is_empty() && schema.is_object() {
        // Type generators take a schema that has only a description for an object.
        if schema == json!({}) {
            schema = json!({"anyOf": [{}]});
        }
        schema["description"] = doc.into();
    }
    schema
}

fn any_of(choices: impl IntoIterator<Item = Value>) -> Value {
    match <[Value; 1]>::try_from(Vec::from_iter(choices)) {
        Ok([only]) => only,
        Err(none) if none.is_empty() => json!({"not": {}}),
        Err(choices) => json!({"anyOf": choices}),
    }
}

/// The `T` of what [`Schemas::nullable`] made.
fn inside_option(schema: &Value) -> Option<&Value> {
    match schema.get("anyOf")?.as_array()?.as_slice() {
        [value, null] if *null == json!({"type": "null"}) => Some(value),
        _ => None,
    }
}

#[doc(hidden)]
impl Schemas {
    pub fn any(&mut self) -> Value {
        json!({})
    }

    pub fn redacted(&mut self) -> Value {
        constant(crate::attributes::REDACTED)
    }

    pub(crate) fn nullable(&mut self, value: Describe) -> Value {
        json!({"anyOf": [value(self), {"type": "null"}]})
    }

    pub(crate) fn array(&mut self, item: Describe) -> Value {
        json!({"type": "array", "items": item(self)})
    }

    pub(crate) fn fixed_array(&mut self, item: Describe, length: usize) -> Value {
        json!({"type": "array", "items": item(self), "minItems": length, "maxItems": length})
    }

    pub(crate) fn map(&mut self, key: Describe, value: Describe) -> Value {
        with_entries(json!({"type": "object"}), key(self), value(self))
    }

    pub(crate) fn tuple(&mut self, items: &[Describe]) -> Value {
        let count = items.len();
        let items: Vec<_> = items.iter().map(|item| item(self)).collect();
        json!({"type": "array", "prefixItems": items, "minItems": count, "maxItems": count})
    }

    pub(crate) fn result(&mut self, ok: Describe, error: Describe) -> Value {
        let sides = [Object::with("ok", ok(self)), Object::with("error", error(self))];
        any_of(sides.map(Object::into_schema))
    }

    pub(crate) fn bytes(&mut self) -> Value {
        self.base64::<[u8]>("Bytes", |_| json!({"type": "string", "contentEncoding": "base64"}))
    }

    pub(crate) fn fixed_bytes<const N: usize>(&mut self) -> Value {
        self.base64::<[u8; N]>(&format!("Bytes{N}"), |_| {
            let digits = (N * 4).div_ceil(3);
            let pattern = format!("^[^=]{{{digits}}}{}$", "=".repeat((4 - digits % 4) % 4));
            json!({"type": "string", "contentEncoding": "base64", "pattern": pattern})
        })
    }

    fn base64<T: ?Sized>(&mut self, name: &str, data: Describe) -> Value {
        let fields = [
            Member::Field("encoding", "", |_| constant("base64")),
            Member::Field("data", "", data),
        ];
        self.structure::<T>(name, "Binary data.", Body::Object(&fields))
    }

    /// A reference to the definition of `T`, which is made on first use, so that types may recur.
    fn define<T: ?Sized>(
        &mut self,
        name: &str,
        doc: &str,
        make: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let rust_name = std::any::type_name::<T>();
        if !self.keys.contains_key(rust_name) {
            // A `$ref` is a URI, which has no room for other letters.
            let name = name.replace(|c: char| !c.is_ascii(), "_");
            let key = (1..)
                .map(|count| if count == 1 { name.clone() } else { format!("{name}{count}") })
                .find(|key| !self.definitions.contains_key(key))
                .expect("the counter is endless");
            self.keys.insert(rust_name, key.clone());
            self.definitions.insert(key.clone(), Value::Null);
            let definition = documented(make(self), doc);
            self.definitions.insert(key, definition);
        }
        json!({"$ref": format!("#/$defs/{}", self.keys[rust_name])})
    }

    pub fn objects(&mut self, members: &[Member]) -> Objects {
        members.iter().fold(vec![Object::default()], |so_far, member| {
            let choices = match *member {
                Member::Flatten(describe) => describe(self),
                Member::Field(name, doc, describe) => {
                    vec![Object::with(name, documented(describe(self), doc))]
                }
                Member::Optional(name, doc, describe) => {
                    Object::or_absent(vec![Object::with(name, documented(describe(self), doc))])
                }
                Member::OmitIfNone(name, doc, describe) => {
                    let schema = describe(self);
                    match inside_option(&schema).cloned() {
                        Some(value) => {
                            Object::or_absent(vec![Object::with(name, documented(value, doc))])
                        }
                        None => vec![Object::with(name, documented(schema, doc))],
                    }
                }
            };
            let merged =
                |object: Object| choices.iter().map(move |choice| object.clone().and(choice));
            so_far.into_iter().flat_map(merged).collect()
        })
    }

    fn body(&mut self, body: Body<'_>) -> Value {
        match body {
            Body::Newtype(describe) => describe(self),
            Body::Tuple(items) => self.tuple(items),
            _ => any_of(self.body_objects(body).into_iter().map(Object::into_schema)),
        }
    }

    fn body_objects(&mut self, body: Body<'_>) -> Objects {
        match body {
            Body::Object(members) => self.objects(members),
            Body::Members(describe) => describe(self),
            _ => vec![Object::default()],
        }
    }

    pub fn structure<T: ?Sized>(&mut self, name: &str, doc: &str, body: Body<'_>) -> Value {
        self.define::<T>(name, doc, |schemas| schemas.body(body))
    }

    pub fn tagged(&mut self, tag: &'static str, variants: &[Variant<'_>]) -> Objects {
        let mut choices = Vec::new();
        for &Variant(name, doc, body) in variants {
            let head = Object { doc, ..Object::with(tag, constant(name)) };
            choices.extend(self.body_objects(body).iter().map(|fields| head.clone().and(fields)));
        }
        choices
    }

    pub fn external<T: ?Sized>(
        &mut self,
        name: &str,
        doc: &str,
        variants: &[Variant<'_>],
    ) -> Value {
        self.define::<T>(name, doc, |schemas| {
            any_of(variants.iter().map(|&Variant(name, doc, body)| match body {
                Body::Unit => documented(constant(name), doc),
                _ => documented(Object::with(name, schemas.body(body)).into_schema(), doc),
            }))
        })
    }

    pub fn untagged<T: ?Sized>(
        &mut self,
        name: &str,
        doc: &str,
        variants: &[Variant<'_>],
    ) -> Value {
        self.define::<T>(name, doc, |schemas| {
            any_of(variants.iter().map(|&Variant(_, doc, body)| match body {
                Body::Unit => documented(<()>::schema(schemas), doc),
                _ => documented(schemas.body(body), doc),
            }))
        })
    }

    pub fn event(&mut self, head: &Head, doc: &str, body: Body<'_>) {
        let mut event = match head.tag {
            Some(tag) => {
                let choices = self.tagged(tag.0, &[Variant(head.name, "", body)]);
                any_of(choices.into_iter().map(Object::into_schema))
            }
            None => Object::with("version", json!({"type": "integer", "const": head.version}))
                .and(&Object::with("type", constant(head.name)))
                .and(&Object::with("data", self.body(body)))
                .into_schema(),
        };
        event["title"] = head.name.into();
        self.events.push(documented(event, doc));
    }

    fn events<E: WireEvent + ?Sized>(&mut self) -> Vec<Value> {
        let outer = std::mem::take(&mut self.events);
        E::describe_events(self);
        std::mem::replace(&mut self.events, outer)
    }

    /// An event that is sent whole in another's field.
    pub fn whole<E: WireEvent + ?Sized>(&mut self, name: &str, doc: &str) -> Value {
        self.define::<E>(name, doc, |schemas| any_of(schemas.events::<E>()))
    }
}
