//! The one form in which events are stored and passed on: `id: N\ndata: JSON\n\n`.
//!
//! An SSE reader sends it as it is; other transports take it apart. Compact JSON holds no newline.

use std::cell::Cell;
use std::{fmt, mem};

use agui_observer::model::RunError;
use bytes::{Bytes, BytesMut};
use memchr::{memchr, memchr_iter, memmem};
use wire_core::{EncodeError, PublicError, WireEvent};

use crate::SessionId;
use crate::store::{BATCH_BYTES, Batch, Protocol};

/// The size that a run's pages grow to.
const PAGE_BYTES: usize = 4 << 10;

thread_local! {
    /// Shared by all turns on a thread, so that an idle turn holds no buffer.
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// The envelope that ends a failed turn; it has the shape of axio's.
#[derive(WireEvent)]
pub(crate) struct Error {
    pub exception: PublicError,
}

/// The envelope that ends a cancelled turn.
#[derive(WireEvent)]
pub(crate) struct Cancelled;

/// The envelope that ends a turn whose own final event is hidden.
#[derive(WireEvent)]
pub(crate) struct Finished;

/// Where one run's small batches lie end to end, so that a token costs no allocation.
#[derive(Default)]
pub(crate) struct Pages {
    free: BytesMut,
    used: usize,
}

impl Pages {
    fn copy(&mut self, bytes: &[u8]) -> Bytes {
        if bytes.len() > PAGE_BYTES / 8 {
            return Bytes::copy_from_slice(bytes);
        }
        self.used = PAGE_BYTES.min(self.used + bytes.len());
        if self.free.capacity() < bytes.len() {
            // No larger than what the run has written, so that a silent one holds little.
            self.free = BytesMut::with_capacity(self.used);
        }
        self.free.extend_from_slice(bytes);
        self.free.split().freeze()
    }
}

/// A batch in the making.
pub struct Frames {
    bytes: Vec<u8>,
    first: u64,
    count: u32,
}

/// Shows no event.
impl fmt::Debug for Frames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frames").field("count", &self.count).finish_non_exhaustive()
    }
}

impl Frames {
    /// A batch to follow the event at `position`.
    pub(crate) fn after(position: u64) -> Self {
        Self { bytes: SCRATCH.take(), first: position + 1, count: 0 }
    }

    #[inline]
    pub(crate) fn push<E>(
        &mut self,
        json: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let start = self.bytes.len();
        let position = self.first + u64::from(self.count);
        self.bytes.extend_from_slice(b"id: ");
        self.bytes.extend_from_slice(itoa::Buffer::new().format(position).as_bytes());
        self.bytes.extend_from_slice(b"\ndata: ");
        json(&mut self.bytes).inspect_err(|_| self.bytes.truncate(start))?;
        self.bytes.extend_from_slice(b"\n\n");
        self.count += 1;
        Ok(())
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes.len() >= BATCH_BYTES
    }

    pub(crate) fn mark(&self) -> usize {
        self.bytes.len()
    }

    /// Forgets all after `mark`, even half a frame.
    pub(crate) fn rewind(&mut self, mark: usize) {
        self.count -= memmem::find_iter(&self.bytes[mark..], b"\n\n").count() as u32;
        self.bytes.truncate(mark);
    }

    /// Replaces the id in every event; `with` must be valid inside a JSON string.
    pub(crate) fn replace(&mut self, id: &SessionId, with: impl FnOnce() -> String) {
        // For one token, preparing a vector search costs more than a plain one takes.
        let found = match self.bytes.len() {
            ..256 => self.bytes.array_windows().any(|window| window == id.digits()),
            _ => memmem::find(&self.bytes, id.digits()).is_some(),
        };
        if found {
            let text = String::from_utf8_lossy(&self.bytes).replace(id.as_str(), &with());
            self.bytes = text.into_bytes();
        }
    }

    pub(crate) fn finish(mut self, last: bool, pages: &mut Pages) -> Option<Batch> {
        // The store counts lengths, so a batch must own little spare capacity.
        let frames = if self.bytes.capacity() > 4 * BATCH_BYTES {
            Bytes::from(self.bytes.into_boxed_slice())
        } else {
            let frames = if self.count > 0 { pages.copy(&self.bytes) } else { Bytes::new() };
            self.bytes.clear();
            SCRATCH.set(self.bytes);
            frames
        };
        (self.count > 0).then_some(Batch { first: self.first, count: self.count, frames, last })
    }
}

pub(crate) fn to_run_error(error: PublicError) -> RunError<'static> {
    RunError { message: error.message, code: Some(error.code), ..Default::default() }
}

/// Appends an error ending, in the protocol's form.
pub(crate) fn write_error(
    protocol: Protocol,
    error: PublicError,
    out: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    match protocol {
        Protocol::AgUi => wire_core::encode(&to_run_error(error), out),
        Protocol::Events => wire_core::encode(&Error { exception: error }, out),
    }
}

/// An ending for one reader alone. It has no id, as it is no part of the run.
pub(crate) fn interruption(protocol: Protocol, error: PublicError) -> Bytes {
    let mut frame = b"data: ".to_vec();
    write_error(protocol, error, &mut frame).expect("a short text encodes");
    frame.extend_from_slice(b"\n\n");
    frame.into()
}

pub(crate) struct Frame<'a> {
    pub id: Option<&'a [u8]>,
    pub json: &'a [u8],
}

pub(crate) fn split(mut rest: &[u8]) -> impl Iterator<Item = Frame<'_>> {
    let mut line = move || {
        let end = memchr(b'\n', rest)?;
        let line = &rest[..end];
        rest = &rest[end + 1..];
        Some(line)
    };
    std::iter::from_fn(move || {
        let first = line()?;
        let id = first.strip_prefix(b"id: ");
        let data = if id.is_some() { line()? } else { first };
        line()?;
        Some(Frame { id, json: data.strip_prefix(b"data: ")? })
    })
}

/// What is left after the first `count` frames.
pub(crate) fn skip(frames: Bytes, count: u64) -> Bytes {
    let Some(last_line) = (count as usize * 3).checked_sub(1) else { return frames };
    memchr_iter(b'\n', &frames).nth(last_line).map_or(Bytes::new(), |end| frames.slice(end + 1..))
}

/// Takes the next frames, as JSON Lines. A large event comes alone, and is not copied.
pub(crate) fn take_lines(frames: &mut Bytes) -> Bytes {
    let all = mem::take(frames);
    let mut lines = Vec::with_capacity(all.len().min(2 * BATCH_BYTES));
    let mut taken = 0;
    for Frame { json, .. } in split(&all) {
        // The line takes the first of the frame's two newlines.
        let start = json.as_ptr().addr() - all.as_ptr().addr();
        let line = start..start + json.len() + 1;
        if json.len() > BATCH_BYTES && lines.is_empty() {
            *frames = all.slice(line.end + 1..);
            return all.slice(line);
        } else if json.len() > BATCH_BYTES {
            *frames = all.slice(taken..);
            break;
        }
        taken = line.end + 1;
        lines.extend_from_slice(&all[line]);
    }
    lines.into()
}
