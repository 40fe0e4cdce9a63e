//! Why a turn failed, and how much of that its client may know.

use std::any::Any;
use std::error::Error;

use wire_core::PublicError;

pub(super) type Failure = Box<dyn Error + Send + Sync>;

/// An error whose author gave it a public form.
#[derive(Debug, thiserror::Error)]
#[error("sent as `{}`", public.code)]
struct Disclosed {
    public: PublicError,
    #[source]
    cause: Failure,
}

/// Once an `anyhow::Error` is boxed, no public error can be found in it, so this looks first.
#[cold]
pub(super) fn from_error(error: impl Into<Failure> + 'static) -> Failure {
    let wrapper = (&error as &dyn Any).downcast_ref::<anyhow::Error>();
    match wrapper.and_then(PublicError::from_anyhow) {
        Some(public) => Box::new(Disclosed { public, cause: error.into() }),
        None => error.into(),
    }
}

pub(super) fn from_panic(panic: &(dyn Any + Send)) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
    format!("the harness panicked: {}", text.unwrap_or("no message")).into()
}

pub(super) fn public_form(failure: &Failure) -> PublicError {
    let disclosed = failure.downcast_ref::<Disclosed>().map(|disclosed| disclosed.public.clone());
    disclosed.or_else(|| PublicError::from_error(&**failure)).unwrap_or(PublicError::MASKED)
}
