//! The wire forms of types from `std` and other crates.

mod containers;
mod foreign;
mod scalars;

/// Gives types the wire form of a string, through `Display` (or `$show`) and `FromStr`.
macro_rules! displayed {
    ($($ty:ty: $expected:literal $(, format $format:literal)? $(, as $show:literal)?;)*) => {$(
        impl $crate::WireValue for $ty {
            fn walk<W: $crate::Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
                walker.literal(&format!($crate::values::displayed!(@show $($show)?), self))
            }

            fn schema(_: &mut $crate::Schemas) -> serde_json::Value {
                $crate::values::displayed!(@schema $expected $($format)?)
            }
        }

        impl $crate::WireDecode<'_> for $ty {
            fn decode(reader: &mut $crate::Reader<'_>) -> Result<Self, $crate::DecodeError> {
                reader.parsed($expected)
            }
        }
    )*};
    (@schema $expected:literal $format:literal) => {
        serde_json::json!({"type": "string", "format": $format})
    };
    // JSON Schema has no format for the type, so a comment lets `wire compat` see a change of it.
    (@schema $expected:literal) => {
        serde_json::json!({"type": "string", "$comment": concat!("wire string: ", $expected)})
    };
    (@show) => { "{}" };
    (@show $show:literal) => { $show };
}
use displayed;
