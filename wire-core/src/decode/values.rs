//! Reading the types of `std` and serde_json.

use std::borrow::Cow;
use std::collections::{BTreeSet, BinaryHeap, HashSet, LinkedList, VecDeque};
use std::error::Error;
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::str::FromStr;
use std::sync::Arc;

use base64_simd::STANDARD as BASE64;
use serde_json::value::RawValue;
use serde_json::{Number, Value};

use super::{FromBytes, Read, tree};
use crate::{Kind, Names, NoteKind, PublicError, Reader, WireDecode};

/// Each line: generics, type, how to read it, and any hooks.
macro_rules! decode {
    ($([$($generics:tt)*] $ty:ty, |$reader:ident| $read:expr $(, { $($hooks:tt)* })?;)*) => {$(
        impl<$($generics)*> WireDecode<'de> for $ty {
            #[inline]
            fn decode($reader: &mut Reader<'de>) -> Read<Self> {
                $read
            }

            $($($hooks)*)?
        }
    )*};
}

#[inline]
fn number<T>(
    reader: &mut Reader<'_>,
    expected: &'static str,
    convert: impl FnOnce(&str) -> Option<T>,
) -> Read<T> {
    let start = reader.mark();
    if reader.peek()? == Kind::Number
        && let Some(value) = convert(reader.number()?)
    {
        return Ok(value);
    }
    reader.rewind(start);
    Err(reader.invalid(expected))
}

/// JSON Schema counts `1.0` and `1e3` as integers, and some producers write them.
#[inline]
fn integer<T: FromStr + TryFrom<i64>>(text: &str) -> Option<T> {
    text.parse().ok().or_else(|| {
        let float: f64 = text.parse().ok()?;
        let is_exact = float.fract() == 0.0 && float.abs() < 2f64.powi(53);
        is_exact.then(|| T::try_from(float as i64).ok())?
    })
}

macro_rules! integers {
    ($($integer:ty: $expected:literal $({ $($hooks:tt)* })?,)*) => {
        decode!($(
            ['de] $integer, |reader| number(reader, $expected, integer) $(, { $($hooks)* })?;
            ['de] NonZero<$integer>, |reader| reader.converted("an integer other than 0", Self::new);
        )*);
    };
}

integers! {
    u8: "an integer from 0 to 255" {
        const FROM_BYTES: Option<FromBytes<u8>> = Some(|bytes| bytes);
    },
    u16: "an integer from 0 to 65535",
    u32: "an integer from 0 to 4294967295",
    u64: "a non-negative 64-bit integer",
    u128: "a non-negative 128-bit integer",
    usize: "a non-negative integer",
    i8: "an integer from -128 to 127",
    i16: "an integer from -32768 to 32767",
    i32: "a 32-bit integer",
    i64: "a 64-bit integer",
    i128: "a 128-bit integer",
    isize: "an integer",
}

/// `null` is how a float that is not finite was written.
fn float<T: FromStr + From<f32>>(reader: &mut Reader<'_>) -> Read<T> {
    if reader.eat_null() {
        Ok(f32::NAN.into())
    } else {
        number(reader, "a number", |text| text.parse().ok())
    }
}

/// Reads an object of two known fields.
fn pair<'de, A: WireDecode<'de>, B: WireDecode<'de>>(
    reader: &mut Reader<'de>,
    names: &'static Names,
) -> Read<(A, B)> {
    let (start, mut a, mut b) = (reader.mark().at, None, None);
    reader.object(|key, reader| match names.own.iter().position(|name| *name == key) {
        Some(0) => reader.value().map(|value| a = Some(value)),
        Some(_) => reader.value().map(|value| b = Some(value)),
        None => reader.skip_unknown(key, names),
    })?;
    Ok((Reader::required(a, names.own[0], start)?, Reader::required(b, names.own[1], start)?))
}

const MAX_SPARE_BYTES: usize = 320;

struct Base64Label;
struct Base64(Vec<u8>);

fn vector<'de, T: WireDecode<'de>>(reader: &mut Reader<'de>) -> Read<Vec<T>> {
    let Some(from_bytes) = T::FROM_BYTES else {
        let mut items: Vec<T> = elements::<T, _>(reader)?;
        // A vector starts with room for four items, which is many times the text of one short item.
        if (items.capacity() - items.len()) * size_of::<T>() > MAX_SPARE_BYTES {
            items.shrink_to_fit();
        }
        return Ok(items);
    };
    let (Base64Label, Base64(bytes)) =
        pair(reader, &Names { own: &["encoding", "data"], nested: &[] })?;
    Ok(from_bytes(bytes))
}

fn elements<'de, T: WireDecode<'de>, C: Default + Extend<T>>(reader: &mut Reader<'de>) -> Read<C> {
    let mut items = C::default();
    reader.array(|reader| reader.removable().map(|item| items.extend(item)))?;
    Ok(items)
}

decode! {
    ['de] f32, |reader| float(reader);
    ['de] f64, |reader| float(reader);
    ['de] (), |reader| if reader.eat_null() { Ok(()) } else { Err(reader.invalid("null")) };
    ['de, T: ?Sized] PhantomData<T>, |reader| reader.value().map(|()| PhantomData);
    ['de] bool, |reader| {
        reader.next_byte();
        let value = reader.eat("true");
        if value || reader.eat("false") { Ok(value) } else { Err(reader.invalid("a boolean")) }
    };

    ['de: 'a, 'a] Cow<'a, str>, |reader| reader.string(), {
        fn decode_error(reader: &mut Reader<'de>) -> Read<Self> {
            String::decode_error(reader).map(Cow::Owned)
        }
    };
    ['de: 'a, 'a] &'a str, |reader| {
        reader.converted("a string without escapes (a `Cow<str>` takes any)", |text| match text {
            Cow::Borrowed(text) => Some(text),
            Cow::<str>::Owned(_) => None,
        })
    };
    ['de] String, |reader| reader.string().map(Cow::into_owned), {
        #[inline]
        fn from_key(key: &str) -> Option<Self> {
            Some(key.to_owned())
        }

        fn decode_error(reader: &mut Reader<'de>) -> Read<Self> {
            reader.value::<PublicError>().map(|error| error.message.into_owned())
        }
    };
    ['de] PathBuf, |reader| reader.value::<String>().map(Self::from);

    ['de] Base64Label, |reader| {
        reader.converted("\"base64\"", |label: Cow<str>| (label == "base64").then_some(Self))
    };
    ['de] Base64, |reader| {
        reader.converted("padded base64", |text: Cow<str>| BASE64.decode_to_vec(&*text).ok().map(Self))
    };
    ['de, T: WireDecode<'de>] Vec<T>, |reader| vector(reader);
    ['de, T: WireDecode<'de>] VecDeque<T>, |reader| vector(reader).map(Self::from);
    ['de, T: WireDecode<'de> + Clone] Cow<'_, [T]>, |reader| vector(reader).map(Cow::Owned);
    ['de, T: WireDecode<'de>, const N: usize] [T; N], |reader| {
        reader.converted("as many items as the array type has", |items: Vec<T>| items.try_into().ok())
    };
    ['de, T: WireDecode<'de>] LinkedList<T>, |reader| elements::<T, _>(reader);
    ['de, T: WireDecode<'de> + Ord] BinaryHeap<T>, |reader| elements::<T, _>(reader);
    ['de, T: WireDecode<'de> + Ord] BTreeSet<T>, |reader| elements::<T, _>(reader);
    ['de, T: WireDecode<'de> + Eq + Hash, S: BuildHasher + Default] HashSet<T, S>,
        |reader| elements::<T, _>(reader);

    ['de, T: WireDecode<'de>] Option<T>, |reader| {
        if reader.eat_null() { Ok(None) } else { reader.removable() }
    }, {
        #[inline]
        fn missing() -> Option<Self> {
            Some(None)
        }

        #[inline]
        fn decode_omitted(reader: &mut Reader<'de>) -> Read<Self> {
            if !reader.eat_null() {
                return reader.removable();
            }
            reader.note(NoteKind::Null, reader.at - "null".len());
            Ok(None)
        }
    };
    ['de, T: WireDecode<'de>, E: WireDecode<'de>] Result<T, E>, |reader| {
        reader.external(|side, at, has_data, reader| match side {
            _ if !has_data => Err(Reader::wrong_form(at, has_data)),
            "ok" => reader.value().map(Ok),
            "error" => E::decode_error(reader).map(Err),
            _ => Err(Reader::unknown_variant(side, at, &Names { own: &["ok", "error"], nested: &[] }, true)),
        })
    };

    ['de] PublicError, |reader| {
        let names = &Names { own: &["code", "message"], nested: &[] };
        pair::<String, String>(reader, names).map(|(code, message)| Self::new(code, message))
    };

    ['de] Value, |reader| tree::read(reader);
    ['de] Number, |reader| number(reader, "a finite number", tree::number);
    ['de] Box<RawValue>, |reader| crate::attributes::via_serde(reader);
    ['de: 'a, 'a] &'a RawValue, |reader| crate::attributes::via_serde(reader);
}

macro_rules! pointers {
    ($($pointer:ident)*) => {
        decode!($(
            ['de, T: WireDecode<'de>] $pointer<T>, |reader| reader.value().map(Self::new), {
                fn missing() -> Option<Self> {
                    T::missing().map(Self::new)
                }
            };
            ['de, T: WireDecode<'de>] $pointer<[T]>, |reader| vector(reader).map(Self::from);
            ['de] $pointer<str>, |reader| reader.string().map(Self::from);
            ['de] $pointer<Path>, |reader| reader.value::<PathBuf>().map(Self::from);
            ['de] $pointer<dyn Error>, |reader| Ok($pointer::new(reader.value::<PublicError>()?));
            ['de] $pointer<dyn Error + Send + Sync>,
                |reader| Ok($pointer::new(reader.value::<PublicError>()?));
        )*);
    };
}

pointers!(Box Rc Arc);

#[cfg(feature = "anyhow")]
decode! {
    ['de] anyhow::Error, |reader| reader.value::<PublicError>().map(Self::new);
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        decode! {
            ['de, $first: WireDecode<'de>, $($rest: WireDecode<'de>),*] ($first, $($rest,)*), |reader| {
                reader.tuple([stringify!($first), $(stringify!($rest)),*].len(), |reader| {
                    Ok((reader.element().value()?, $(reader.element().value::<$rest>()?,)*))
                })
            };
        }

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);
