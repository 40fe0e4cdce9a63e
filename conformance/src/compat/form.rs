//! A schema as a flat list of the forms that a value may take.

use std::collections::HashSet;

use serde_json::Value;

use super::document::resolve;

pub(super) static ANYTHING: Value = Value::Bool(true);

/// Keywords that describe, or that [`forms`] and the comparison understand. Any other restricts.
const UNDERSTOOD: &[&str] = &[
    "$comment",
    "$defs",
    "$id",
    "$ref",
    "$schema",
    "additionalProperties",
    "anyOf",
    "const",
    "default",
    "deprecated",
    "description",
    "enum",
    "examples",
    "items",
    "oneOf",
    "prefixItems",
    "properties",
    "propertyNames",
    "required",
    "title",
    "type",
];

/// One alternative of a schema.
#[derive(Clone, Copy)]
pub(super) struct Form<'a> {
    /// The JSON Schema type, or `any`.
    pub kind: &'a str,
    pub constant: Option<&'a Value>,
    pub schema: &'a Value,
}

/// Follows references and unions. It uses no recursion, since references may chain or loop.
pub(super) fn forms<'a>(root: &'a Value, schema: &'a Value) -> Vec<Form<'a>> {
    let (mut found, mut waiting, mut seen) = (Vec::new(), vec![schema], HashSet::new());
    while let Some(schema) = waiting.pop() {
        let list = |keyword: &str| schema[keyword].as_array();
        let form = |kind, constant| Form { kind, constant, schema };
        if !seen.insert(std::ptr::from_ref(schema)) || *schema == false {
            continue;
        } else if let Some(target) = schema["$ref"].as_str().and_then(|path| resolve(root, path)) {
            waiting.push(target);
        } else if let Some(choices) = list("anyOf").or(list("oneOf")) {
            waiting.extend(choices.iter().rev());
        } else if let Some(values) =
            schema.get("const").map(std::slice::from_ref).or(list("enum").map(|list| &**list))
        {
            found.extend(
                values
                    .iter()
                    .map(|value| form(kind_of(value), (!value.is_null()).then_some(value))),
            );
        } else if let Some(kinds) = list("type") {
            found.extend(kinds.iter().filter_map(Value::as_str).map(|kind| form(kind, None)));
        } else if schema["not"].as_object().is_none_or(|excluded| !excluded.is_empty()) {
            found.push(form(schema["type"].as_str().unwrap_or("any"), None));
        }
    }
    found
}

/// Whether a property tells variants apart. A redacted field is constant too, but does not.
pub(super) fn is_tag(property: &Value) -> bool {
    property.get("const").is_some_and(|constant| constant != wire_core::__private::REDACTED)
}

/// Whether a keyword names the type that a string represents, such as an IP address. It is a
/// comment because strict validators reject a `format` that they do not know.
pub(super) fn is_string_type(keyword: &str, value: &Value) -> bool {
    keyword == "$comment" && value.as_str().is_some_and(|text| text.starts_with("wire string: "))
}

fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

impl<'a> Form<'a> {
    pub fn properties(self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.schema["properties"].as_object().into_iter().flatten()
    }

    pub fn property(self, name: &str) -> Option<&'a Value> {
        self.schema["properties"].get(name)
    }

    pub fn required(self) -> HashSet<&'a str> {
        self.schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    }

    /// The schema of a map's values.
    pub fn values(self) -> Option<&'a Value> {
        self.schema.get("additionalProperties").filter(|values| **values != false)
    }

    /// The type of a map's keys, unless they are any text.
    pub fn keys(self, root: &'a Value) -> Option<&'a Value> {
        let names = self.schema.get("propertyNames")?;
        let keys = names.get("contentSchema").unwrap_or(names);
        let is_any_text = |form: &Self| {
            matches!((form.kind, form.constant), ("string" | "any", None))
                && Self { schema: &ANYTHING, ..*form }.loosens(*form).is_none()
        };
        (!forms(root, keys).iter().any(is_any_text)).then_some(keys)
    }

    /// The first of `other`'s keywords, such as `format` or `maximum`, that this form may violate.
    pub fn loosens(self, other: Self) -> Option<(&'a String, &'a Value)> {
        let keywords = other.schema.as_object().into_iter().flatten();
        let mut restrictions = keywords.filter(|(keyword, value)| {
            !UNDERSTOOD.contains(&keyword.as_str()) || is_string_type(keyword, value)
        });
        let to_integer = |bound: &Value| bound.as_number()?.as_i128();
        restrictions.find(|(keyword, limit)| {
            let own = &self.schema[keyword];
            match (keyword.as_str(), to_integer(own).zip(to_integer(limit))) {
                ("minimum", Some((own, limit))) => own < limit,
                ("maximum", Some((own, limit))) => own > limit,
                _ => own != *limit,
            }
        })
    }

    /// What tells this variant of an enum from the others.
    pub fn variant_name(self) -> Option<String> {
        let tag = || {
            self.properties()
                .find(|(_, schema)| is_tag(schema))
                .map(|(_, tag)| tag["const"].to_string())
        };
        let only_key = || {
            let mut properties = self.properties();
            properties
                .next()
                .filter(|_| properties.next().is_none())
                .map(|(key, _)| format!("{key:?}"))
        };
        self.constant.map(Value::to_string).or_else(tag).or_else(only_key)
    }

    pub fn describe(self) -> &'a str {
        match self.kind {
            "any" => "any JSON",
            "object" if self.values().is_some() && self.properties().next().is_none() => "map",
            "array" if self.schema.get("prefixItems").is_some() => "tuple",
            "string" if self.constant.is_some() => "enum",
            kind => kind,
        }
    }
}
