use std::error::Error;
use std::fmt;

/// Why an event could not be encoded.
#[derive(Debug)]
pub struct EncodeError(Box<EncodeErrorKind>);

/// The cause of an [`EncodeError`].
#[derive(Debug)]
#[non_exhaustive]
pub enum EncodeErrorKind {
    /// The event is larger than [`Limits::event_bytes`](crate::Limits::event_bytes).
    TooLarge {
        /// The limit in force.
        limit: usize,
    },
    /// The event nests deeper than [`Limits::depth`](crate::Limits::depth).
    TooDeep {
        /// The limit in force.
        limit: usize,
    },
    /// A key of a flattened map is also a field's name, or two keys of a map have the same text.
    DuplicateKey {
        /// The key.
        key: String,
    },
    /// The value is, or contains, a variant that has `#[wire(skip)]`.
    SkippedVariant {
        /// The variant, as `Enum::Variant`.
        variant: &'static str,
    },
    /// A `Serialize` implementation failed. Its text is the error's source, not its message.
    Serde(serde_json::Error),
}

impl EncodeError {
    /// The cause.
    pub fn kind(&self) -> &EncodeErrorKind {
        &self.0
    }
}

impl From<EncodeErrorKind> for EncodeError {
    #[cold]
    fn from(kind: EncodeErrorKind) -> Self {
        Self(Box::new(kind))
    }
}

impl fmt::Display for EncodeError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            EncodeErrorKind::TooLarge { limit } => {
                write!(formatter, "the event is larger than the limit of {limit} bytes")
            }
            EncodeErrorKind::TooDeep { limit } => {
                write!(formatter, "the event nests deeper than the limit of {limit} levels")
            }
            EncodeErrorKind::DuplicateKey { key } => {
                write!(
                    formatter,
                    "the map key {key:?} repeats a field's name or another key of its object; rename one"
                )
            }
            EncodeErrorKind::SkippedVariant { variant } => {
                write!(formatter, "`{variant}` has `#[wire(skip)]`, so it cannot be encoded")
            }
            EncodeErrorKind::Serde(_) => formatter.write_str("serde could not serialize a field"),
        }
    }
}

impl Error for EncodeError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self.kind() {
            EncodeErrorKind::Serde(error) => Some(error),
            _ => None,
        }
    }
}
