//! Numbers, booleans and strings.

use std::marker::PhantomData;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZero;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::displayed;
use crate::{Schemas, Walker, WireValue};

/// A JSON type, or the range of an integer type in parentheses.
macro_rules! describe {
    (($integer:ty)) => { integer_schema(<$integer>::MIN as i128, <$integer>::MAX as u128) };
    ($kind:tt) => { json!({"type": $kind}) };
}

/// Leaves out the bounds of 128-bit types, which a `Value` cannot represent.
fn integer_schema(minimum: i128, maximum: u128) -> Value {
    let mut schema = json!({"type": "integer"});
    if let Ok(minimum) = i64::try_from(minimum) {
        schema["minimum"] = minimum.into();
    }
    if let Ok(maximum) = u64::try_from(maximum) {
        schema["maximum"] = maximum.into();
    }
    schema
}

macro_rules! scalars {
    ($([$($generics:tt)*] $ty:ty, $schema:tt, |$value:pat_param, $walker:ident| $walk:expr $(, { $($hooks:tt)* })?;)*) => {$(
        impl<$($generics)*> WireValue for $ty {
            #[inline]
            fn walk<W: Walker>(&self, $walker: W) -> Result<W::Ok, W::Error> {
                let $value = self;
                $walk
            }

            fn schema(_: &mut Schemas) -> Value {
                describe!($schema)
            }

            $($($hooks)*)?
        }
    )*};
}

macro_rules! integers {
    ($wide:ident: $($integer:ty)*) => {
        scalars!($([] $integer, ($integer), |value, walker| walker.$wide(*value as $wide);)*);
    };
}

macro_rules! non_zero {
    ($($integer:ty)*) => {
        scalars!($([] NonZero<$integer>, ($integer), |value, walker| value.get().walk(walker);)*);
    };
}

integers!(u64: u16 u32 u64);
integers!(i64: i8 i16 i32 i64);
non_zero!(u8 u16 u32 u64 u128 i8 i16 i32 i64 i128);

scalars! {
    [] u8, (u8), |value, walker| walker.u64(u64::from(*value)), {
        #[inline]
        fn as_bytes(items: &[u8]) -> Option<&[u8]> {
            Some(items)
        }
    };
    // A schema is the same on every platform.
    [] usize, (u64), |value, walker| walker.u64(*value as u64);
    [] isize, (i64), |value, walker| walker.i64(*value as i64);
    [] NonZero<usize>, (u64), |value, walker| value.get().walk(walker);
    [] NonZero<isize>, (i64), |value, walker| value.get().walk(walker);
    [] u128, (u128), |value, walker| walker.serde(value);
    [] i128, (i128), |value, walker| walker.serde(value);
    [] f32, ["number", "null"], |value, walker| walker.f32(*value);
    [] f64, ["number", "null"], |value, walker| walker.f64(*value);
    [] bool, "boolean", |value, walker| walker.bool(*value);
    [] (), "null", |_, walker| walker.null();
    [T: ?Sized] PhantomData<T>, "null", |_, walker| walker.null();
    [] str, "string", |value, walker| walker.str(value), {
        #[inline]
        fn as_key(&self) -> Option<&str> {
            Some(self)
        }
    };
    [] String, "string", |value, walker| walker.str(value), {
        #[inline]
        fn as_key(&self) -> Option<&str> {
            Some(self)
        }
    };
    // serde refuses a path that is not UTF-8, where a lossy string would name another file.
    [] Path, "string", |value, walker| match value.to_str() {
        Some(text) => walker.str(text),
        None => walker.serde(value),
    };
    [] PathBuf, "string", |value, walker| value.as_path().walk(walker);
}

displayed! {
    char: "one character";
    IpAddr: "an IP address";
    Ipv4Addr: "an IPv4 address", format "ipv4";
    Ipv6Addr: "an IPv6 address", format "ipv6";
    SocketAddr: "an address and port";
}
