//! Finds the public code of an error whose type has been erased.
//!
//! Stable Rust cannot ask a `dyn Error` whether it implements another trait. So the derive
//! registers each `#[wire(error)]` type, and a lookup tries to downcast to each in turn.

use std::error::Error;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::{Encoder, PublicError, WireValue};

#[cfg(feature = "anyhow")]
type Anyhow = anyhow::Error;
#[cfg(not(feature = "anyhow"))]
type Anyhow = std::convert::Infallible;

type FromAnyhow = fn(&Anyhow) -> Option<PublicError>;

/// The downcasts to one public error type.
pub struct ErrorRegistration {
    from_error: fn(&(dyn Error + 'static)) -> Option<PublicError>,
    #[cfg_attr(not(feature = "anyhow"), expect(dead_code))]
    from_anyhow: FromAnyhow,
}

impl ErrorRegistration {
    pub const fn new<E: Error + WireValue + 'static>(from_anyhow: FromAnyhow) -> Self {
        let from_error = |error: &(dyn Error + 'static)| {
            let boxed = || error.downcast_ref::<Box<E>>().map(Box::as_ref);
            let shared = || error.downcast_ref::<Arc<E>>().map(Arc::as_ref);
            to_public_error(error.downcast_ref().or_else(boxed).or_else(shared)?)
        };
        Self { from_error, from_anyhow }
    }
}

fn to_public_error(error: &impl WireValue) -> Option<PublicError> {
    Encoder::new().to_json(error).ok()?.decode().ok()
}

/// anyhow downcasts only to `Send + Sync` types. For any other `E`, the compiler falls back from
/// the inherent constant to that of [`NotInAnyhow`].
pub struct InAnyhow<E>(PhantomData<E>);

#[cfg(feature = "anyhow")]
impl<E: Error + WireValue + Send + Sync + 'static> InAnyhow<E> {
    pub const DOWNCAST: FromAnyhow = |error| to_public_error(error.downcast_ref::<E>()?);
}

/// See [`InAnyhow`].
#[doc(hidden)]
pub trait NotInAnyhow {
    const DOWNCAST: FromAnyhow = |_| None;
}

impl<E> NotInAnyhow for InAnyhow<E> {}

inventory::collect!(ErrorRegistration);

impl PublicError {
    /// The public code and message of `error`, if it is a `PublicError` or a `#[wire(error)]` type.
    /// Its sources are not searched.
    ///
    /// A type with type parameters cannot be recognised at run time, and gives `None`.
    pub fn from_error(error: &(dyn Error + 'static)) -> Option<Self> {
        iterate_registrations().find_map(|registration| (registration.from_error)(error))
    }

    /// As [`from_error`](Self::from_error), for the error and each context inside `error`.
    #[cfg(feature = "anyhow")]
    pub fn from_anyhow(error: &anyhow::Error) -> Option<Self> {
        let mut found = iterate_registrations().filter_map(|it| (it.from_anyhow)(error));
        found.find(|public| *public != Self::MASKED)
    }
}

/// `PublicError` is first, so that a context of that type overrides the error below it.
fn iterate_registrations() -> impl Iterator<Item = &'static ErrorRegistration> {
    static BUILT_IN: ErrorRegistration =
        ErrorRegistration::new::<PublicError>(InAnyhow::<PublicError>::DOWNCAST);
    std::iter::once(&BUILT_IN).chain(inventory::iter::<ErrorRegistration>)
}
