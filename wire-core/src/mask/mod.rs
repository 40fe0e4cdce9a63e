//! What a client sees in place of an error.

use std::borrow::Cow;
use std::error::Error;
use std::fmt;

use serde_json::Value;

use crate::schema::{Body, Member};
use crate::walk::{Literal, key};
use crate::{Members, Schemas, Walker, WireValue};

#[doc(hidden)]
pub mod dispatch;
#[doc(hidden)]
pub mod registry;
#[doc(hidden)]
mod shape;

/// An error that is safe to show: `{"code":…,"message":…}`.
///
/// Use it as a field, or as the `Err` of a `Result`, for a message that is made at run time.
/// For fixed messages on your own error type, derive `WireValue` with `#[wire(error)]`.
/// A masked error decodes to one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PublicError {
    /// For a program to read.
    pub code: Cow<'static, str>,
    /// For a person to read.
    pub message: Cow<'static, str>,
}

impl PublicError {
    /// What every other error becomes.
    pub const MASKED: Self = Self {
        code: Cow::Borrowed("internal_error"),
        message: Cow::Borrowed("The agent turn failed."),
    };

    /// An error whose code and message any client may read.
    pub fn new(code: impl Into<Cow<'static, str>>, message: impl Into<Cow<'static, str>>) -> Self {
        Self { code: code.into(), message: message.into() }
    }
}

impl fmt::Display for PublicError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.code, self.message)
    }
}

impl Error for PublicError {}

impl WireValue for PublicError {
    const IS_PUBLIC_ERROR: bool = true;

    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        walker.object(|members| {
            members.field(key!("code"), &Literal(&self.code))?;
            members.field(key!("message"), &Literal(&self.message))
        })
    }

    fn schema(schemas: &mut Schemas) -> Value {
        describe_error(schemas)
    }
}

#[doc(hidden)]
pub fn describe_error(schemas: &mut Schemas) -> Value {
    let fields = [
        Member::Field("code", "For a program to read.", str::schema),
        Member::Field("message", "For a person to read.", str::schema),
    ];
    schemas.structure::<PublicError>(
        "PublicError",
        "An error, without its details.",
        Body::Object(&fields),
    )
}

/// Gives `cause` to the host, and the walker only the public code and message, if there are any.
pub fn walk_error<W: Walker>(
    cause: &dyn Error,
    public: Option<(&'static str, &'static str)>,
    walker: W,
) -> Result<W::Ok, W::Error> {
    if let Some(report) = walker.encoder().masked_hook() {
        report(cause);
    }
    public
        .map_or(PublicError::MASKED, |(code, message)| PublicError::new(code, message))
        .walk(walker)
}

pub(crate) fn walk_result<W: Walker>(
    result: Result<impl WireValue, impl WireValue>,
    walker: W,
) -> Result<W::Ok, W::Error> {
    walker.object(|members| match result {
        Ok(value) => members.field(key!("ok"), &value),
        Err(error) => members.field(key!("error"), &error),
    })
}

/// The `Err` of a `Result`, which is masked as a whole whatever it holds.
pub(crate) enum Unshown<T> {
    /// Data, such as a string; the host gets its JSON.
    Value(T),
    /// Errors; walking them reports each to the host.
    Errors(T),
}

impl<T: WireValue> WireValue for Unshown<T> {
    fn walk<W: Walker>(&self, walker: W) -> Result<W::Ok, W::Error> {
        let encoder = walker.encoder();
        if let Some(report) = encoder.masked_hook() {
            let (Self::Value(value) | Self::Errors(value)) = self;
            match (self, encoder.to_json(value)) {
                (_, Err(error)) => report(&error),
                (Self::Errors(_), Ok(_)) => {}
                (Self::Value(_), Ok(json)) => {
                    let text = json.as_text().unwrap_or(json.as_str().into());
                    report(&*Box::<dyn Error>::from(text));
                }
            }
        }
        PublicError::MASKED.walk(walker)
    }
}
