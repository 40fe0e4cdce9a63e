//! serde_json's types, and those of optional crates.

use serde_json::value::RawValue;
use serde_json::{Map, Number, Value, json};

use crate::json::compact;
use crate::{Elements, Members, Schemas, Walker, WireValue};

impl WireValue for Value {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        match self {
            Value::Null => walker.null(),
            Value::Bool(value) => walker.bool(*value),
            Value::Number(number) => number.walk(walker),
            Value::String(text) => walker.str(text),
            Value::Array(items) => walk_array(items, walker),
            Value::Object(map) => map.walk(walker),
        }
    }

    #[inline]
    fn is_json_null(&self) -> bool {
        self.is_null()
    }
}

// The recursion breaks here and in `Map`, so that leaves are written without a call.
#[inline(never)]
fn walk_array<W: Walker>(items: &[Value], walker: W) -> Result<W::Ok, W::Error> {
    walker.array(|elements| {
        for item in items {
            elements.element(item)?;
        }
        Ok(())
    })
}

impl WireValue for Map<String, Value> {
    #[inline(never)]
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        walker.object(|members| self.walk_members(members))
    }

    #[inline]
    fn walk_members<M: Members>(&self, members: &mut M) -> Result<(), M::Error> {
        for (key, value) in self {
            members.entry(key, value)?;
        }
        Ok(())
    }

    fn schema(schemas: &mut Schemas) -> Value {
        schemas.map(String::schema, Value::schema)
    }
}

impl WireValue for Number {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        // With serde_json's `arbitrary_precision` a number is a string, which only serde can read.
        if const { std::mem::needs_drop::<Number>() } {
            walker.serde(self)
        } else if let Some(value) = self.as_u64() {
            walker.u64(value)
        } else if let Some(value) = self.as_i64() {
            walker.i64(value)
        } else {
            walker.f64(self.as_f64().unwrap_or(f64::NAN))
        }
    }

    fn schema(_: &mut Schemas) -> Value {
        json!({"type": "number"})
    }
}

impl WireValue for RawValue {
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        walker.json(&compact(self.get()))
    }

    fn is_json_null(&self) -> bool {
        self.get() == "null"
    }
}

#[cfg(feature = "bytes")]
mod bytes_forms {
    use bytes::{Bytes, BytesMut};

    use super::{Schemas, Value, Walker, WireValue};
    use crate::{DecodeError, Reader, WireDecode};

    macro_rules! buffers {
        ($($buffer:ty),*) => {$(
            impl WireValue for $buffer {
                fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
                    walker.bytes(self)
                }

                fn schema(schemas: &mut Schemas) -> Value {
                    schemas.bytes()
                }
            }

            impl WireDecode<'_> for $buffer {
                fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                    reader.value::<Vec<u8>>().map(|bytes| Bytes::from(bytes).into())
                }
            }
        )*};
    }

    buffers!(Bytes, BytesMut);
}

#[cfg(feature = "uuid")]
super::displayed! {
    uuid::Uuid: "a UUID", format "uuid";
}

#[cfg(feature = "jiff")]
super::displayed! {
    jiff::Timestamp: "an RFC 3339 time", format "date-time";
    jiff::ZonedDateTime: "an RFC 9557 time with a zone";
    jiff::civil::Date: "an ISO 8601 date", format "date";
    jiff::civil::Time: "an ISO 8601 time of day";
    jiff::civil::DateTime: "an ISO 8601 date and time";
    jiff::SignedDuration: "an ISO 8601 duration";
    jiff::Span: "an ISO 8601 duration";
}

#[cfg(feature = "chrono")]
mod chrono_forms {
    use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeZone};

    use super::{Schemas, Value, Walker, WireValue, json};
    use crate::{DecodeError, Reader, WireDecode};

    // chrono's `Debug` is ISO 8601; its `Display` puts a space before the time.
    crate::values::displayed! {
        NaiveDate: "an ISO 8601 date", format "date", as "{:?}";
        NaiveTime: "an ISO 8601 time of day", as "{:?}";
        NaiveDateTime: "an ISO 8601 date and time", as "{:?}";
    }

    impl<Zone: TimeZone> WireValue for DateTime<Zone> {
        fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
            walker.literal(&self.to_rfc3339_opts(SecondsFormat::AutoSi, true))
        }

        fn schema(_: &mut Schemas) -> Value {
            json!({"type": "string", "format": "date-time"})
        }
    }

    impl<Zone: TimeZone> WireDecode<'_> for DateTime<Zone>
    where
        Self: std::str::FromStr,
    {
        fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
            reader.parsed("an RFC 3339 time")
        }
    }
}
