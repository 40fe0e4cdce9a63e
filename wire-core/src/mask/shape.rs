//! Types that hold errors, recognised by their shape.
//!
//! `impl<E: Error> WireValue for E` would overlap every other implementation. [`Shape`] avoids the
//! overlap with a `Path` parameter that differs between implementations and that the compiler
//! infers: `Vec<Option<io::Error>>` is a `Shape<_, Inside<Inside<Leaf>>>`. Inference needs exactly
//! one path, so shapes that would give a second one wait for a later `Tier`.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::error::Error;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::{Unshown, describe_error, walk_error, walk_result};
use crate::walk::{walk_entries, walk_sequence};
use crate::{Schemas, Walker, WireValue};

/// Errors, in any container.
pub struct Direct;
/// Also `Box<dyn Error>`. A box of a sized error is an error itself, and matched before.
pub struct Boxed;
/// Also a `Result` whose `Err` is neither an error nor a value.
pub struct Opaque;

pub trait AllowsBoxes {}
impl AllowsBoxes for Boxed {}
impl AllowsBoxes for Opaque {}

pub struct Leaf;
pub struct Unsized;
pub struct Inside<Path>(Path);
pub struct Left<Path>(Path);
pub struct Right<Path>(Path);
pub struct Both<A, B>(A, B);

pub trait Shape<Tier, Path> {
    fn walk_masked<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error>;

    fn describe(schemas: &mut Schemas) -> Value {
        describe_error(schemas)
    }

    fn is_none(&self) -> bool {
        false
    }
}

/// A shape as a value.
pub struct Masked<'a, T: ?Sized, Tier, Path>(&'a T, PhantomData<(Tier, Path)>);

pub fn masked<T: Shape<Tier, Path> + ?Sized, Tier, Path>(value: &T) -> Masked<'_, T, Tier, Path> {
    Masked(value, PhantomData)
}

impl<T: Shape<Tier, Path> + ?Sized, Tier, Path> WireValue for Masked<'_, T, Tier, Path> {
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        self.0.walk_masked(walker)
    }

    fn is_absent(&self) -> bool {
        self.0.is_none()
    }
}

impl<E: Error + ?Sized, Tier> Shape<Tier, Leaf> for E {
    fn walk_masked<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        walk_error(&self, None, walker)
    }
}

/// Containers. Each line: generics, tier, the path inside, type, then how to walk and describe it.
macro_rules! shapes {
    ($(
        [$($generics:tt)*] $tier:ty, $path:ty, $ty:ty,
        |$value:ident, $walker:ident| $walk:expr,
        |$schemas:ident| $describe:expr
        $(, absent $absent:expr)?;
    )*) => {$(
        impl<$($generics)*> Shape<$tier, Inside<$path>> for $ty {
            fn walk_masked<W: Walker>(&self, $walker: W) -> Result<W::Ok, W::Error> {
                let $value = self;
                $walk
            }

            fn describe($schemas: &mut Schemas) -> Value {
                $describe
            }

            $(fn is_none(&self) -> bool {
                let $value = self;
                $absent
            })?
        }
    )*};
}

shapes! {
    [E: Error + ?Sized, Tier: AllowsBoxes] Tier, Unsized, Box<E>,
        |error, walker| walk_error(&&**error, None, walker),
        |schemas| describe_error(schemas);
    [T: Shape<Tier, P>, Tier, P] Tier, P, Option<T>,
        |option, walker| option.as_ref().map(masked).walk(walker),
        |schemas| schemas.nullable(T::describe),
        absent option.is_none();
    [T: Shape<Tier, P> + ?Sized, Tier, P] Tier, P, Rc<T>,
        |pointer, walker| T::walk_masked(pointer, walker),
        |schemas| T::describe(schemas);
    [T: Shape<Tier, P> + ?Sized, Tier, P] Tier, P, &mut T,
        |pointer, walker| T::walk_masked(pointer, walker),
        |schemas| T::describe(schemas),
        absent T::is_none(pointer);
    [A: WireValue, B: WireValue, C: Shape<Tier, P>, Tier, P] Tier, P, (A, B, C),
        |triple, walker| (&triple.0, &triple.1, masked(&triple.2)).walk(walker),
        |schemas| schemas.tuple(&[A::schema, B::schema, C::describe]);
    [A: Shape<Boxed, P>, B: Shape<Boxed, Q>, P, Q] Opaque, Both<P, Q>, (A, B),
        |pair, walker| (masked(&pair.0), masked(&pair.1)).walk(walker),
        |schemas| schemas.tuple(&[A::describe, B::describe]);
    [A: WireValue, B: Shape<Tier, P>, Tier, P] Tier, Right<P>, (A, B),
        |pair, walker| (&pair.0, masked(&pair.1)).walk(walker),
        |schemas| schemas.tuple(&[A::schema, B::describe]);
    [A: Shape<Tier, P>, B: WireValue, Tier, P] Tier, Left<P>, (A, B),
        |pair, walker| (masked(&pair.0), &pair.1).walk(walker),
        |schemas| schemas.tuple(&[A::describe, B::schema]);
    [T: WireValue, E: Shape<Tier, P>, Tier: Transparent, P] Tier, Right<P>, Result<T, E>,
        |result, walker| walk_result(result.as_ref().map_err(|e| Unshown::Errors(masked(e))), walker),
        |schemas| schemas.result(T::schema, describe_error);
    [T: Shape<Tier, P>, E: Shape<Tier, Q>, Tier: Transparent, P, Q] Tier, Both<P, Q>, Result<T, E>,
        |result, walker| {
            walk_result(result.as_ref().map(masked).map_err(|e| Unshown::Errors(masked(e))), walker)
        },
        |schemas| schemas.result(T::describe, describe_error);
    [T: WireValue, E] Opaque, Right<()>, Result<T, E>,
        |result, walker| walk_result(result.as_ref().map_err(only_type_name), walker),
        |schemas| schemas.result(T::schema, describe_error);
    [T: Shape<Opaque, P>, E, P] Opaque, Left<P>, Result<T, E>,
        |result, walker| walk_result(result.as_ref().map(masked).map_err(only_type_name), walker),
        |schemas| schemas.result(T::describe, describe_error);
}

/// The tiers in which an `Err` is looked into.
pub trait Transparent {}
impl Transparent for Direct {}
impl Transparent for Boxed {}

fn only_type_name<E>(_: &E) -> Unshown<&'static str> {
    Unshown::Value(std::any::type_name::<E>())
}

#[cfg(feature = "anyhow")]
shapes! {
    [Tier] Tier, Unsized, anyhow::Error,
        |error, walker| walk_error(&**error, None, walker),
        |schemas| describe_error(schemas);
}

macro_rules! sequences {
    ($([$($generics:tt)*] $sequence:ty),*) => {
        shapes!($(
            [T: Shape<Tier, P>, Tier, P, $($generics)*] Tier, P, $sequence,
                |items, walker| walk_sequence(items.iter().map(masked), walker),
                |schemas| schemas.array(T::describe);
        )*);
    };
}

sequences!([] [T], [] Vec<T>, [] VecDeque<T>);

shapes! {
    [T: Shape<Tier, P>, Tier, P, const N: usize] Tier, P, [T; N],
        |items, walker| walk_sequence(items.iter().map(masked), walker),
        |schemas| schemas.fixed_array(T::describe, N);
}

macro_rules! maps {
    ($([$($generics:tt)*] $map:ty),*) => {
        shapes!($(
            [K: WireValue, T: Shape<Tier, P>, Tier, P, $($generics)*] Tier, P, $map,
                |map, walker| {
                    walker.object(|members| {
                        walk_entries(map.iter().map(|(key, value)| (key, masked(value))), members)
                    })
                },
                |schemas| schemas.map(K::schema, T::describe);
        )*);
    };
}

maps!([S] HashMap<K, T, S>, [] BTreeMap<K, T>);

/// These pointers to an error are errors themselves, so here they point only to containers.
macro_rules! pointers {
    ($($pointer:ty),*) => {
        shapes!($(
            [T: Shape<Tier, Inside<P>> + ?Sized, Tier, P] Tier, Inside<P>, $pointer,
                |pointer, walker| T::walk_masked(pointer, walker),
                |schemas| T::describe(schemas),
                absent T::is_none(pointer);
        )*);
    };
}

pointers!(&T, Box<T>, Arc<T>);
