//! Server-sent events and JSON Lines.

use std::convert::Infallible;

use crate::Json;

mod reader;
mod text;

pub use reader::{Frame, FrameError, FrameErrorKind, FrameReader};

/// How events follow each other in a stream. Lines end with LF only.
///
/// Write with [`Encoder::encode_framed`](crate::Encoder::encode_framed), and read with a
/// [`FrameReader`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Framing {
    /// `data: EVENT`, then a blank line.
    Sse,
    /// One event a line.
    JsonLines,
}

impl Framing {
    /// The value for a `Content-Type` header.
    pub const fn media_type(self) -> &'static str {
        match self {
            Self::Sse => "text/event-stream",
            Self::JsonLines => "application/jsonl",
        }
    }

    /// Appends an event that is JSON already, as one frame.
    pub fn write_json(self, event: &Json<'_>, out: &mut Vec<u8>) {
        let Ok(()) = self.write(out, |out| {
            out.extend_from_slice(event.as_str().as_bytes());
            Ok::<_, Infallible>(())
        });
    }

    #[inline(always)]
    pub(crate) fn write<E>(
        self,
        out: &mut Vec<u8>,
        event: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let start = out.len();
        if self == Self::Sse {
            out.extend_from_slice(b"data: ");
        }
        event(out).inspect_err(|_| out.truncate(start))?;
        match self {
            Self::Sse => out.extend_from_slice(b"\n\n"),
            Self::JsonLines => out.push(b'\n'),
        }
        Ok(())
    }
}
