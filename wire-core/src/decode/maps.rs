//! Maps, alone or flattened.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use serde_json::{Map, Value};

use super::{DecodeMembers, Read};
use crate::{DecodeError, DecodeErrorKind, Encoder, Reader, WireDecode, decode_value};

/// A key was a string, or the JSON text of another value.
#[inline]
fn read_key<K: for<'k> WireDecode<'k>>(key: &str, reader: &mut Reader<'_>) -> Read<K> {
    let as_string = || Encoder::new().to_json(key).ok()?.decode().ok();
    K::from_key(key).or_else(as_string).or_else(|| decode_value(key).ok()).ok_or_else(|| {
        let expected = format!("a key of type {}", std::any::type_name::<K>()).into();
        DecodeError::new(
            DecodeErrorKind::Invalid { expected, found: "another key" },
            reader.mark().at,
        )
    })
}

macro_rules! maps {
    ($([$($generics:tt)*] $map:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'de, $($generics)*> DecodeMembers<'de> for $map {
            type PartlyRead = Self;

            fn begin(_: &mut Reader<'de>, _: usize) -> Read<Self> {
                Ok(Self::default())
            }

            fn member(map: &mut Self, key: &str, left_over: bool, reader: &mut Reader<'de>) -> Read<bool> {
                if left_over {
                    map.insert(read_key(key, reader)?, reader.value()?);
                }
                Ok(left_over)
            }

            fn finish(map: Self, _: usize) -> Read<Self> {
                Ok(map)
            }
        }

        impl<'de, $($generics)*> WireDecode<'de> for $map {
            fn decode(reader: &mut Reader<'de>) -> Read<Self> {
                let mut map = Self::default();
                reader.object(|key, reader| Self::member(&mut map, &key, true, reader).map(drop))?;
                Ok(map)
            }
        }
    )*};
}

maps! {
    [K: for<'k> WireDecode<'k> + Eq + Hash, V: WireDecode<'de>, S: BuildHasher + Default] HashMap<K, V, S>;
    [K: for<'k> WireDecode<'k> + Ord, V: WireDecode<'de>] BTreeMap<K, V>;
    [] Map<String, Value>;
}
