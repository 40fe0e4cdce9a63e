//! Expected values, compared by meaning: key order and the spelling of numbers never count.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use wire_core::{FrameReader, Framing};

use super::protocol::deserialize_exact;
use crate::secrets::{redact_leaks, truncate};

/// How many characters of a value a difference shows.
const SHOWN: usize = 160;

#[derive(Clone, Debug)]
pub(super) enum Pattern {
    /// A string, number, boolean or null.
    Scalar(Value),
    /// An array of this length.
    Array(Vec<Pattern>),
    /// An object with these members and, unless it is closed, any others.
    Object {
        members: BTreeMap<String, Pattern>,
        closed: bool,
    },
    Absent,
    Length(usize),
    Contains(String),
    /// An array in which some element matches.
    Some(Box<Pattern>),
    /// An array in which no element matches.
    None(Box<Pattern>),
    All(Vec<Pattern>),
    Any(Vec<Pattern>),
    /// A value whose descendant at this dotted path matches.
    At(String, Box<Pattern>),
    /// A string that holds matching JSON.
    Json(Box<Pattern>),
    /// A string that holds whole SSE frames, whose list of payloads matches.
    Sse(Box<Pattern>),
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_exact::<_, Value>(deserializer)?.try_into().map_err(serde::de::Error::custom)
    }
}

impl TryFrom<Value> for Pattern {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let members = match value {
            Value::Array(items) => return Self::list(items).map(Self::Array),
            Value::Object(members) => members,
            scalar => return Ok(Self::Scalar(scalar)),
        };
        if let Some((operator, operand)) = members.iter().find(|(key, _)| key.starts_with('$')) {
            return match members.len() {
                1 => Self::operator(operator, operand.clone()),
                _ => Err(format!("`{operator}` must be the only key of its object")),
            };
        }
        let members = members.into_iter().map(|(key, value)| Ok((key, value.try_into()?)));
        Ok(Self::Object { members: members.collect::<Result<_, String>>()?, closed: false })
    }
}

impl Pattern {
    fn list(items: Vec<Value>) -> Result<Vec<Self>, String> {
        items.into_iter().map(Self::try_from).collect()
    }

    fn operator(name: &str, operand: Value) -> Result<Self, String> {
        let inner = |value: Value| Self::try_from(value).map(Box::new);
        Ok(match (name, operand) {
            ("$exact", value) => Self::literal(value, true),
            ("$absent", Value::Bool(true)) => Self::Absent,
            ("$contains", Value::String(text)) => Self::Contains(text),
            ("$some", value) => Self::Some(inner(value)?),
            ("$none", value) => Self::None(inner(value)?),
            ("$all", Value::Array(items)) => Self::All(Self::list(items)?),
            ("$any", Value::Array(items)) => Self::Any(Self::list(items)?),
            ("$json", value) => Self::Json(inner(value)?),
            ("$sse", value) => Self::Sse(inner(value)?),
            _ => return Err(format!("`{name}` is no operator, or has the wrong kind of operand")),
        })
    }

    /// Data in which no key is an operator.
    pub fn literal(value: Value, closed: bool) -> Self {
        let each = |value| Self::literal(value, closed);
        match value {
            Value::Array(items) => Self::Array(items.into_iter().map(each).collect()),
            Value::Object(members) => {
                let members = members.into_iter().map(|(key, value)| (key, each(value))).collect();
                Self::Object { members, closed }
            }
            scalar => Self::Scalar(scalar),
        }
    }

    /// A line for each place where `found`, which lies at `path`, departs from the pattern.
    pub fn differences(&self, path: &str, found: Option<&Value>) -> Vec<String> {
        let unless = |holds: bool, expected: &str| match holds {
            true => Vec::new(),
            false => vec![format!("{path}: expected {expected}, found {}", show(found))],
        };
        match (self, found) {
            (Self::Absent, _) => unless(found.is_none(), "nothing"),
            (Self::Scalar(Value::String(expected)), Some(Value::String(text))) => {
                text_difference(path, expected, text).into_iter().collect()
            }
            (Self::Scalar(expected), _) => {
                unless(found.is_some_and(|found| same(expected, found)), &show(Some(expected)))
            }
            (Self::Array(patterns), Some(Value::Array(items))) if patterns.len() == items.len() => {
                let pairs = patterns.iter().zip(elements(path, items));
                pairs.flat_map(|(each, (at, item))| each.differences(&at, Some(item))).collect()
            }
            (Self::Array(patterns), _) => Self::Length(patterns.len()).differences(path, found),
            (Self::Length(length), Some(Value::Array(items))) if items.len() != *length => {
                let (count, items) = (items.len(), show(found));
                vec![format!("{path}: expected a length of {length}, found {count}: {items}")]
            }
            (Self::Length(_), _) => unless(found.is_some_and(Value::is_array), "an array"),
            (Self::Object { members, closed }, Some(Value::Object(object))) => {
                let extra = object.keys().filter(|key| *closed && !members.contains_key(*key));
                (members.iter().chain(extra.map(|key| (key, &Self::Absent))))
                    .flat_map(|(key, each)| each.differences(&join(path, key), object.get(key)))
                    .collect()
            }
            (Self::Object { .. }, _) => unless(false, "an object"),
            (Self::Contains(part), Some(Value::String(text))) => {
                unless(text.contains(part), &format!("text that holds {part:?}"))
            }
            (Self::Some(each), Some(Value::Array(items))) => {
                let tries =
                    elements(path, items).map(|(at, item)| each.differences(&at, Some(item)));
                match tries.min_by_key(|lines| distance(lines)) {
                    Some(nearest) if nearest.is_empty() => nearest,
                    Some(nearest) => {
                        let heading = format!("{path}: no element matches; the nearest is:");
                        std::iter::once(heading).chain(nearest).collect()
                    }
                    None => unless(false, "at least one element"),
                }
            }
            (Self::None(each), Some(Value::Array(items))) => elements(path, items)
                .filter(|(at, item)| each.differences(at, Some(item)).is_empty())
                .map(|(at, item)| format!("{at}: must not be there: {}", show(Some(item))))
                .collect(),
            (Self::Some(_) | Self::None(_), _) => unless(false, "an array"),
            (Self::All(all), _) => all.iter().flat_map(|p| p.differences(path, found)).collect(),
            (Self::Any(any), _) => (any.iter().map(|each| each.differences(path, found)))
                .min_by_key(Vec::len)
                .unwrap_or_else(|| unless(false, "one of no choices")),
            (Self::At(steps, each), _) => {
                let descendant = found.and_then(|value| steps.split('.').try_fold(value, step));
                each.differences(&join(path, steps), descendant)
            }
            (Self::Json(each), Some(Value::String(text))) => match wire_core::decode_value(text) {
                Ok(value) => each.differences(path, Some(&value)),
                Err(_) => unless(false, "JSON text"),
            },
            (Self::Sse(each), Some(Value::String(text))) => match sse_payloads(text) {
                Some(payloads) => each.differences(path, Some(&payloads)),
                None => unless(false, "whole SSE frames of JSON"),
            },
            (Self::Contains(_) | Self::Json(_) | Self::Sse(_), _) => unless(false, "a string"),
        }
    }
}

/// How far an element is from what was wanted. One of another `type` or `role` is far away.
fn distance(differences: &[String]) -> (bool, usize) {
    let of_another_kind = |line: &String| line.contains("].type: ") || line.contains("].role: ");
    (differences.iter().any(of_another_kind), differences.len())
}

fn elements<'v>(path: &str, items: &'v [Value]) -> impl Iterator<Item = (String, &'v Value)> {
    items.iter().enumerate().map(move |(index, item)| (format!("{path}[{index}]"), item))
}

fn join(path: &str, key: &str) -> String {
    format!("{path}.{key}")
}

fn step<'v>(value: &'v Value, key: &str) -> Option<&'v Value> {
    match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    }
}

fn same(expected: &Value, found: &Value) -> bool {
    match (expected, found) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        _ => expected == found,
    }
}

/// Shows long strings from just before their first difference.
fn text_difference(path: &str, expected: &str, found: &str) -> Option<String> {
    (expected != found).then(|| {
        // The shown part may begin inside a leak, which would then go unrecognised.
        let (expected, found) = (&redact_leaks(expected), &redact_leaks(found));
        let shared = expected.chars().zip(found.chars()).take_while(|(a, b)| a == b).count();
        let (skip, from) = match shared > SHOWN / 2 {
            true => (shared - 20, format!(" from character {}", shared - 19)),
            false => (0, String::new()),
        };
        let rest = |text: &str| show(Some(&text.chars().skip(skip).collect::<String>().into()));
        format!("{path}{from}: expected {}, found {}", rest(expected), rest(found))
    })
}

fn sse_payloads(text: &str) -> Option<Value> {
    let mut reader = FrameReader::new(Framing::Sse);
    reader.push(text.as_bytes());
    reader.finish();
    let mut payloads = Vec::new();
    while let Some(frame) = reader.next_frame().ok()? {
        payloads.push(wire_core::decode_value(frame.data).ok().filter(|_| !frame.unterminated)?);
    }
    Some(Value::Array(payloads))
}

fn show(value: Option<&Value>) -> String {
    value.map_or_else(|| "nothing".to_owned(), |value| shorten(&value.to_string()))
}

/// The start of a text that may be long.
pub(super) fn shorten(text: &str) -> String {
    truncate(text, SHOWN)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn differences(pattern: Value, found: Value) -> Vec<String> {
        Pattern::try_from(pattern).unwrap().differences("x", Some(&found))
    }

    #[test]
    fn each_operator_takes_its_match_and_refuses_a_near_miss() {
        for (pattern, matching, near_miss) in [
            (json!(1), json!(1.0), json!("1")),
            (json!(9007199254740993u64), json!(9007199254740993u64), json!(9007199254740992u64)),
            (json!({"a": null}), json!({"a": null, "b": 1}), json!({})),
            (json!({}), json!({"a": 1}), json!([])),
            (json!([1]), json!([1]), json!([1, 1])),
            (json!({"$exact": [{"$a": 1}]}), json!([{"$a": 1}]), json!([{"$a": 1, "b": 2}])),
            (json!({"a": {"$absent": true}}), json!({}), json!({"a": null})),
            (json!({"$contains": "b"}), json!("abc"), json!(["b"])),
            (json!({"$some": 2}), json!([1, 2]), json!([])),
            (json!({"$none": 2}), json!([1]), json!([1, 2])),
            (json!({"$all": [{"$some": 1}, {"$some": 2}]}), json!([2, 1]), json!([1])),
            (json!({"$any": [1, 2]}), json!(2), json!(3)),
            (json!({"$json": [null]}), json!("[ null ]"), json!("[NaN]")),
            (json!({"$sse": [1]}), json!(": hi\ndata:1\n\n"), json!("data: 1\n")),
        ] {
            assert_eq!(differences(pattern.clone(), matching), [""; 0], "{pattern}");
            assert_ne!(differences(pattern.clone(), near_miss), [""; 0], "{pattern}");
        }
    }

    #[test]
    fn a_long_string_is_shown_where_it_differs() {
        let start = "é".repeat(1000);
        let shown = "é".repeat(20);
        assert_eq!(
            differences(json!(format!("{start}a")), json!(format!("{start}b"))),
            [format!("x from character 981: expected \"{shown}a\", found \"{shown}b\"")]
        );
    }

    #[test]
    fn a_misspelt_operator_is_an_error() {
        assert!(Pattern::try_from(json!([{"$exacts": 1}])).is_err());
        assert!(Pattern::try_from(json!({"$some": 1, "a": 1})).is_err());
    }
}
