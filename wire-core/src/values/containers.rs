//! Options, results, pointers, sequences, tuples and maps.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use crate::mask::{Unshown, describe_error, walk_result};
use crate::walk::{Layout, walk_entries, walk_object, walk_sequence};
use crate::{Elements, Members, Schemas, Walker, WireValue};

impl<T: WireValue> WireValue for Option<T> {
    #[inline]
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        match self {
            Some(value) => value.walk(walker),
            None => walker.null(),
        }
    }

    fn schema(schemas: &mut Schemas) -> Value {
        schemas.nullable(T::schema)
    }

    const LAYOUT: Layout = T::LAYOUT;

    #[inline]
    fn walk_members<M: Members>(&self, members: &mut M) -> Result<(), M::Error> {
        self.as_ref().map_or(Ok(()), |value| value.walk_members(members))
    }

    #[inline]
    fn is_absent(&self) -> bool {
        self.as_ref().is_none_or(T::is_json_null)
    }
}

/// An `Err` is masked even when it has a wire form: a `String` there is error text.
impl<T: WireValue, E: WireValue> WireValue for Result<T, E> {
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        if E::IS_PUBLIC_ERROR {
            walk_result(self.as_ref(), walker)
        } else {
            walk_result(self.as_ref().map_err(Unshown::Value), walker)
        }
    }

    fn schema(schemas: &mut Schemas) -> Value {
        schemas.result(T::schema, describe_error)
    }
}

macro_rules! pointers {
    ($([$($bound:tt)*] $pointer:ty),*) => {$(
        impl<T: WireValue + ?Sized $($bound)*> WireValue for $pointer {
            const IS_PUBLIC_ERROR: bool = T::IS_PUBLIC_ERROR;
            const LAYOUT: Layout = T::LAYOUT;

            #[inline]
            fn walk_members<M: Members>(&self, members: &mut M) -> Result<(), M::Error> {
                (**self).walk_members(members)
            }

            #[inline]
            fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
                (**self).walk(walker)
            }

            fn schema(schemas: &mut Schemas) -> Value {
                T::schema(schemas)
            }

            #[inline]
            fn as_key(&self) -> Option<&str> {
                (**self).as_key()
            }

            #[inline]
            fn is_absent(&self) -> bool {
                (**self).is_absent()
            }

            #[inline]
            fn is_json_null(&self) -> bool {
                (**self).is_json_null()
            }
        }
    )*};
}

pointers!([] &T, [] &mut T, [] Box<T>, [] Rc<T>, [] Arc<T>, [+ ToOwned] Cow<'_, T>);

fn slice_schema<T: WireValue>(schemas: &mut Schemas) -> Value {
    if T::as_bytes(&[]).is_some() { schemas.bytes() } else { schemas.array(T::schema) }
}

fn array_schema<T: WireValue, const N: usize>(schemas: &mut Schemas) -> Value {
    match T::as_bytes(&[]) {
        Some(_) => schemas.fixed_bytes::<N>(),
        None => schemas.fixed_array(T::schema, N),
    }
}

macro_rules! slices {
    ($([$($generics:tt)*] $slice:ty => $schema:expr;)*) => {$(
        impl<T: WireValue, $($generics)*> WireValue for $slice {
            #[inline]
            fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
                match T::as_bytes(self) {
                    Some(bytes) => walker.bytes(bytes),
                    None => walk_sequence(self.iter(), walker),
                }
            }

            fn schema(schemas: &mut Schemas) -> Value {
                $schema(schemas)
            }
        }
    )*};
}

slices! {
    [] [T] => slice_schema::<T>;
    [] Vec<T> => slice_schema::<T>;
    [const N: usize] [T; N] => array_schema::<T, N>;
}

impl<T: WireValue> WireValue for VecDeque<T> {
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        let (front, back) = self.as_slices();
        match T::as_bytes(front).zip(T::as_bytes(back)) {
            Some((front, back)) => walker.bytes(&[front, back].concat()),
            None => walk_sequence(self, walker),
        }
    }

    fn schema(schemas: &mut Schemas) -> Value {
        slice_schema::<T>(schemas)
    }
}

macro_rules! sequences {
    ($([$($generics:tt)*] $sequence:ty),*) => {$(
        impl<T: WireValue, $($generics)*> WireValue for $sequence {
            fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
                walk_sequence(self, walker)
            }

            fn schema(schemas: &mut Schemas) -> Value {
                schemas.array(T::schema)
            }
        }
    )*};
}

sequences!([S] HashSet<T, S>, [] BTreeSet<T>, [] BinaryHeap<T>, [] LinkedList<T>);

macro_rules! maps {
    ($([$($generics:tt)*] $map:ty),*) => {$(
        impl<K: WireValue, V: WireValue, $($generics)*> WireValue for $map {
            fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
                walk_object(self, walker)
            }

            fn walk_members<M: Members>(&self, members: &mut M) -> Result<(), M::Error> {
                walk_entries(self, members)
            }

            fn schema(schemas: &mut Schemas) -> Value {
                schemas.map(K::schema, V::schema)
            }
        }
    )*};
}

maps!([S] HashMap<K, V, S>, [] BTreeMap<K, V>);

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: WireValue, $($rest: WireValue),*> WireValue for ($first, $($rest,)*) {
            #[allow(non_snake_case)]
            fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
                let ($first, $($rest,)*) = self;
                walker.array(|elements| {
                    elements.element($first)?;
                    $(elements.element($rest)?;)*
                    Ok(())
                })
            }

            fn schema(schemas: &mut Schemas) -> Value {
                schemas.tuple(&[$first::schema, $($rest::schema),*])
            }
        }

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);
