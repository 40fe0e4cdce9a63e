//! Why an item is refused.

use std::error::Error;
use std::fmt;

use wire_core::{DecodeError, EncodeError};

/// An error of any type, as a [`Processor`](crate::Processor) returns it.
pub type BoxError = Box<dyn Error + Send + Sync>;

/// A refusal. The observer and the sink are as they were before the call.
///
/// The text may quote the source, so it is for the host's log and not for a client.
#[derive(Debug)]
pub struct ObserveError(Box<Refusal>);

#[derive(Debug)]
struct Refusal {
    kind: ErrorKind,
    message: String,
    source: Option<BoxError>,
}

/// The cause of an [`ObserveError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The item or the saved state could not be read.
    Unreadable,
    /// A run named another thread than before.
    ThreadChanged,
    /// An observer for a single run was given another run.
    RunChanged,
    /// An open part went on as another kind of part.
    PartKindChanged,
    /// An open part went on under another id.
    PartIdChanged,
    /// More arguments came for a frontend call whose arguments were sent as complete.
    CallEnded,
    /// The item came after the run's ending.
    RunEnded,
    /// A patch does not apply to the state.
    Patch,
    /// A processor failed; its error is the source.
    Processor,
    /// An event could not be written, as when it passes a limit.
    Encode,
    /// The observer is in the wrong state for the call.
    Misuse,
}

impl ObserveError {
    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Refuses an item that a [`Source`](crate::Source) cannot make sense of.
    pub fn unreadable(why: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unreadable, why)
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Refusal { kind, message: message.to_string(), source: None }))
    }

    pub(crate) fn processor(source: BoxError) -> Self {
        let mut error = Self::new(ErrorKind::Processor, "a processor failed");
        error.0.source = Some(source);
        error
    }
}

impl fmt::Display for ObserveError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.message)
    }
}

impl Error for ObserveError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<DecodeError> for ObserveError {
    fn from(error: DecodeError) -> Self {
        Self::unreadable(error)
    }
}

impl From<EncodeError> for ObserveError {
    fn from(error: EncodeError) -> Self {
        Self::new(ErrorKind::Encode, error)
    }
}

/// Failure text that the stream does not show, on its way to the host's log.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct MaskedText<'a>(pub &'a str);

pub(crate) type Result<T = (), E = ObserveError> = std::result::Result<T, E>;
