//! Reading a `serde_json::Value`.

use serde_json::{Number, Value};

use super::Read;
use crate::{Kind, Reader};

pub(super) fn read(reader: &mut Reader<'_>) -> Read<Value> {
    Gathered::default().value(reader)
}

/// The items of the containers that are open. Each is built at its end, at its exact size: one that
/// grows from empty has room for three or four items, where most hold fewer.
#[derive(Default)]
struct Gathered {
    elements: Vec<Value>,
    members: Vec<(String, Value)>,
}

impl Gathered {
    #[inline]
    fn value(&mut self, reader: &mut Reader<'_>) -> Read<Value> {
        Ok(match reader.peek()? {
            Kind::Null => reader.value().map(|()| Value::Null)?,
            Kind::Bool => Value::Bool(reader.value()?),
            // A number past the range of a float is infinite, and written as null like any such float.
            Kind::Number => number(reader.number()?).map_or(Value::Null, Value::Number),
            Kind::String => Value::String(reader.value()?),
            Kind::Array => self.array(reader)?,
            Kind::Object => self.object(reader)?,
        })
    }

    #[inline(never)]
    fn array(&mut self, reader: &mut Reader<'_>) -> Read<Value> {
        let first = self.elements.len();
        reader.array(|reader| self.value(reader).map(|value| self.elements.push(value)))?;
        if first == 0 && self.elements.len() > 1024 {
            // A copy would double the memory of a large array.
            self.elements.shrink_to_fit();
            return Ok(Value::Array(std::mem::take(&mut self.elements)));
        }
        Ok(Value::Array(self.elements.drain(first..).collect()))
    }

    #[inline(never)]
    fn object(&mut self, reader: &mut Reader<'_>) -> Read<Value> {
        let first = self.members.len();
        reader.object(|key, reader| {
            self.value(reader).map(|value| self.members.push((key.into_owned(), value)))
        })?;
        Ok(Value::Object(self.members.drain(first..).collect()))
    }
}

#[inline]
pub(super) fn number(text: &str) -> Option<Number> {
    // With serde_json's `arbitrary_precision`, a `Number` stores the text and so holds any number.
    if const { std::mem::needs_drop::<Number>() } {
        return text.parse().ok();
    }
    if let Ok(integer) = text.parse::<u64>() {
        return Some(integer.into());
    }
    // serde_json's own float parser may be off by one in the last digit.
    match text.parse::<i64>() {
        Ok(integer) if integer != 0 => Some(integer.into()),
        _ => Number::from_f64(text.parse().ok()?),
    }
}
