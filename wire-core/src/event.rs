//! Events, and the envelope around them.

use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use crate::schema::Body;
use crate::walk::{Key, Literal, Next, key};
use crate::{Members, Names, Schemas, Walker, WireValue};

/// An event: a value with a type name and a version.
///
/// Implement it with [the derive](derive@crate::WireEvent).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event",
    note = "add `#[derive(WireEvent)]` to the type"
)]
pub trait WireEvent: WireValue {
    /// The name that is sent as `type`.
    #[inline]
    fn type_name(&self) -> &'static str {
        self.head().name
    }

    /// The number that is sent as `version`. A flat event sends none, and gives 1.
    #[inline]
    fn version(&self) -> u32 {
        self.head().version
    }

    /// Whether this is a variant with `#[wire(skip)]`, which has no JSON.
    #[inline]
    fn is_skipped(&self) -> bool {
        self.head().text.is_empty()
    }

    /// Keeps the trait from being implemented by hand. The defaults below are those of a struct
    /// with named fields, for which the derive then has nothing to generate.
    #[doc(hidden)]
    type OnlyByDerive;

    /// Every type name that a value of this type may be sent with.
    const TYPE_NAMES: &'static Names = &Names { own: &[Self::LAYOUT.heads[0].name], nested: &[] };

    #[doc(hidden)]
    #[inline]
    fn head(&self) -> &'static Head {
        const { &Self::LAYOUT.heads[0] }
    }

    #[doc(hidden)]
    #[inline]
    fn walk_event<W: EventWalker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        let head = const { &Self::LAYOUT.heads[0] };
        if const { Self::LAYOUT.heads[0].is_small } {
            walker.members(
                head,
                #[cfg_attr(not(debug_assertions), inline(always))]
                |members| self.walk_members(members),
            )
        } else {
            walker.shared_members(head, |members| self.walk_members(members))
        }
    }

    #[doc(hidden)]
    fn describe_events(_: &mut Schemas) {}
}

/// What is constant about an event.
#[derive(Debug)]
#[doc(hidden)]
pub struct Head {
    pub name: &'static str,
    pub version: u32,
    /// The key that holds the name in the flat layout.
    pub tag: Option<Key>,
    /// All the JSON before the first value that varies, to be written in one copy. Empty if skipped.
    pub text: &'static str,
    /// Where `text` stops.
    pub next: Next,
    /// Whether the event is worth inlining whole.
    pub is_small: bool,
}

/// The head of a union's variant.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn head<E: WireEvent + ?Sized, const INDEX: usize>() -> &'static Head {
    const { &E::LAYOUT.heads[INDEX] }
}

/// Receives an event's head and its data.
#[doc(hidden)]
pub trait EventWalker: Sized {
    type Ok;
    type Error;
    type Members: Members<Error = Self::Error>;

    fn members(
        self,
        head: &'static Head,
        members: impl FnOnce(&mut Self::Members) -> Result<(), Self::Error>,
    ) -> Result<Self::Ok, Self::Error>;

    /// As `members`, with as little code at the call as can be.
    #[inline]
    fn shared_members(
        self,
        head: &'static Head,
        members: impl FnOnce(&mut Self::Members) -> Result<(), Self::Error>,
    ) -> Result<Self::Ok, Self::Error> {
        self.members(head, members)
    }

    /// Data that is not an object of named fields.
    fn payload<T: WireValue + ?Sized>(
        self,
        head: &'static Head,
        data: &T,
    ) -> Result<Self::Ok, Self::Error>;
}

/// Walks the envelope's `data`, or all of a flat event.
#[inline]
pub fn walk_data<E: WireEvent + ?Sized, W: Walker>(
    event: &E,
    walker: W,
) -> Result<W::Ok, W::Error> {
    event.walk_event(DataWalker(walker))
}

/// Walks the event as it is sent.
pub fn walk_whole<E: WireEvent + ?Sized, W: Walker>(
    event: &E,
    walker: W,
) -> Result<W::Ok, W::Error> {
    let head = event.head();
    // A skipped event fails before a serializer has received its name.
    if head.tag.is_some() || event.is_skipped() {
        return walk_data(event, walker);
    }
    walker.object(|members| {
        members.field(key!("version"), &head.version)?;
        members.field(key!("type"), &Literal(head.name))?;
        members.field(key!("data"), &Data(event))
    })
}

pub(crate) struct Data<'a, E: ?Sized>(pub &'a E);

impl<E: WireEvent + ?Sized> WireValue for Data<'_, E> {
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        walk_data(self.0, walker)
    }
}

struct DataWalker<W>(W);

impl<W: Walker> EventWalker for DataWalker<W> {
    type Ok = W::Ok;
    type Error = W::Error;
    type Members = W::Members;

    #[inline]
    fn members(
        self,
        head: &'static Head,
        fields: impl FnOnce(&mut W::Members) -> Result<(), W::Error>,
    ) -> Result<W::Ok, W::Error> {
        self.0.object(|members| {
            if let Some(tag) = head.tag {
                members.field(tag, &Literal(head.name))?;
            }
            fields(members)
        })
    }

    #[inline]
    fn payload<T: WireValue + ?Sized>(self, _: &'static Head, data: &T) -> Result<W::Ok, W::Error> {
        data.walk(self.0)
    }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<E: WireEvent + ?Sized> WireEvent for $pointer {
            type OnlyByDerive = ();

            const TYPE_NAMES: &'static Names = E::TYPE_NAMES;

            #[inline]
            fn head(&self) -> &'static Head {
                (**self).head()
            }

            #[inline]
            fn walk_event<W: EventWalker>(&self, walker: W) -> Result<W::Ok, W::Error> {
                (**self).walk_event(walker)
            }

            fn describe_events(schemas: &mut Schemas) {
                E::describe_events(schemas);
            }
        }
    )*};
}

pointers!(&E, &mut E, Box<E>, Rc<E>, Arc<E>);

/// The one field of a union's variant.
///
/// If `T` is an event, these inherent items apply and it speaks for itself. Otherwise the compiler
/// falls back to [`NotAnEvent`], and the variant names the event.
/// `INDEX` is the variant's place in `Union`.
pub struct Wrapped<T, Union: ?Sized, const INDEX: usize>(PhantomData<T>, PhantomData<Union>);

#[doc(hidden)]
impl<T: WireEvent, Union: ?Sized, const INDEX: usize> Wrapped<T, Union, INDEX> {
    pub const NAMES: &'static Names = T::TYPE_NAMES;

    #[inline]
    pub fn head(event: &T) -> &'static Head {
        event.head()
    }

    pub fn describe(schemas: &mut Schemas, _: &str, _: Body<'_>) {
        T::describe_events(schemas);
    }
}

/// See [`Wrapped`].
#[doc(hidden)]
pub trait NotAnEvent<T> {
    const HEAD: &'static Head;
    const NAMES: &'static Names = &Names { own: &[Self::HEAD.name], nested: &[] };

    #[inline]
    fn head(_: &T) -> &'static Head {
        Self::HEAD
    }

    fn describe(schemas: &mut Schemas, doc: &str, data: Body<'_>) {
        schemas.event(Self::HEAD, doc, data);
    }
}

impl<T, Union: WireEvent + ?Sized, const INDEX: usize> NotAnEvent<T> for Wrapped<T, Union, INDEX> {
    const HEAD: &'static Head = &Union::LAYOUT.heads[INDEX];
}
