//! Fields such as `Cow<'static, str>`, which outlive the text and so must copy from it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use crate::{Json, JsonObject, WireDecode};

/// A type that is read in its borrowing form, and then made to own its text.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be decoded",
    note = "use `String`, or a lifetime parameter in place of `'static`"
)]
#[doc(hidden)]
pub trait DecodeStatic<'de> {
    type Borrowed: WireDecode<'de>;

    fn own(borrowed: Self::Borrowed) -> Self;
}

/// Each line: generics, type, its borrowing form, and how to get from that to the type.
macro_rules! owned {
    ($([$($generics:tt)*] $ty:ty, $borrowed:ty, |$value:ident| $own:expr;)*) => {$(
        impl<$($generics)*> DecodeStatic<'de> for $ty {
            type Borrowed = $borrowed;

            fn own($value: $borrowed) -> Self {
                $own
            }
        }
    )*};
}

owned! {
    ['de] Cow<'static, str>, String, |text| Cow::Owned(text);
    ['de] Json<'static>, Json<'de>, |json| json.into_owned();
    ['de] JsonObject<'static>, JsonObject<'de>, |json| json.into_owned();
    ['de, T: DecodeStatic<'de>] Option<T>, Option<T::Borrowed>, |option| option.map(T::own);
    ['de, T: DecodeStatic<'de>] Vec<T>, Vec<T::Borrowed>,
        |items| items.into_iter().map(T::own).collect();
    ['de, K: for<'k> WireDecode<'k> + Ord, T: DecodeStatic<'de>] BTreeMap<K, T>,
        BTreeMap<K, T::Borrowed>,
        |map| map.into_iter().map(|(key, value)| (key, T::own(value))).collect();
    ['de, K: for<'k> WireDecode<'k> + Eq + Hash, T: DecodeStatic<'de>, S: BuildHasher + Default]
        HashMap<K, T, S>, HashMap<K, T::Borrowed, S>,
        |map| map.into_iter().map(|(key, value)| (key, T::own(value))).collect();
}
