//! What went wrong or was passed over, and where.

use std::borrow::Cow;
use std::error::Error;
use std::fmt;

use super::path::{Tracer, shortened};
use crate::Names;

/// Why JSON could not be read, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeError(Box<Located>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Located {
    kind: DecodeErrorKind,
    offset: usize,
    path: String,
}

/// The cause of a [`DecodeError`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecodeErrorKind {
    /// The text is not JSON.
    Syntax {
        /// What JSON allows there.
        expected: &'static str,
    },
    /// A value is of the wrong kind, or out of range.
    Invalid {
        /// What the type allows there.
        expected: Cow<'static, str>,
        /// The kind of value that stands there, such as `a string`.
        found: &'static str,
    },
    /// An object lacks a required field. The path is the object's.
    MissingField {
        /// The field.
        name: &'static str,
    },
    /// An enum's value or a union's tag is not one that the type has.
    UnknownVariant {
        /// What stands there.
        name: String,
        /// What the type has.
        known: &'static Names,
    },
    /// The event was written for a later version of its type.
    NewerVersion {
        /// The event's type.
        type_name: &'static str,
        /// The event's version.
        found: u64,
        /// The type's version.
        supported: u32,
    },
    /// The text nests deeper than [`Limits::depth`](crate::Limits::depth).
    TooDeep {
        /// The limit in force.
        limit: usize,
    },
    /// The text is longer than [`Limits::event_bytes`](crate::Limits::event_bytes).
    TooLarge {
        /// The limit in force.
        limit: usize,
    },
}

impl DecodeError {
    #[cold]
    pub(super) fn new(kind: DecodeErrorKind, offset: usize) -> Self {
        Self(Box::new(Located { kind, offset, path: String::new() }))
    }

    /// Finds the path. This waits until the error is final, as most errors are cheap to recover from.
    #[cold]
    pub(super) fn locate(mut self, text: &str) -> Self {
        self.0.path = Tracer::new(text).path_at(self.0.offset);
        self
    }

    /// The cause.
    pub fn kind(&self) -> &DecodeErrorKind {
        &self.0.kind
    }

    /// The way to the value, such as `messages[2].content`. It is empty for the whole document.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// The position in the text, in bytes from 0.
    pub fn offset(&self) -> usize {
        self.0.offset
    }
}

impl fmt::Display for DecodeErrorKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax { expected } => write!(formatter, "not valid JSON: expected {expected}"),
            Self::Invalid { expected, found } => {
                write!(formatter, "expected {expected}, found {found}")
            }
            Self::MissingField { name } => write!(formatter, "missing field `{name}`"),
            Self::UnknownVariant { name, known } => {
                let known = known.iter().collect::<Vec<_>>().join(", ");
                write!(formatter, "unknown value {:?}; expected one of: {known}", shortened(name))
            }
            Self::NewerVersion { type_name, found, supported } => write!(
                formatter,
                "{type_name} has version {found}, but this program reads only up to version {supported}"
            ),
            Self::TooDeep { limit } => {
                write!(formatter, "nested deeper than the limit of {limit} levels")
            }
            Self::TooLarge { limit } => write!(formatter, "larger than the limit of {limit} bytes"),
        }
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            DecodeErrorKind::Syntax { .. } | DecodeErrorKind::TooDeep { .. } => {
                write!(formatter, "{} at byte {}", self.kind(), self.offset() + 1)
            }
            kind if self.path().is_empty() => write!(formatter, "{kind}"),
            kind => write!(formatter, "{}: {kind}", self.path()),
        }
    }
}

impl Error for DecodeError {}

/// Something that a [`Reader`](crate::Reader) passed over or mended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// What it was.
    pub kind: NoteKind,
    /// Where the value starts, in bytes from 0.
    /// [`Reader::notes_with_paths`](crate::Reader::notes_with_paths) names it.
    pub offset: usize,
}

/// What a [`Note`] is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoteKind {
    /// A field that the type does not have was skipped.
    UnknownField {
        /// The field.
        name: String,
        /// The fields that the type has.
        known: &'static Names,
    },
    /// A value was left out, because it is or holds an unknown enum value or union tag.
    UnknownVariant {
        /// The unknown value or tag.
        name: String,
    },
    /// A field that should have been omitted was `null`, and was read as `None`.
    Null,
    /// A string held half of a surrogate pair. Each such half was read as U+FFFD.
    LoneSurrogate {
        /// The low half that began the string.
        leading: Option<u16>,
        /// The high half that ended it.
        trailing: Option<u16>,
    },
}
