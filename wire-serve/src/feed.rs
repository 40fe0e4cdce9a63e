//! One reader's view of a run: exactly the events after its position, and always an ending.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};

use crate::admission::Permit;
use crate::edge::Shared;
use crate::frames;
use crate::refusal::Refusal;
use crate::store::{Protocol, Reader, StoreError};

/// Follows a `run_lost` error as an SSE id with no event. An `EventSource` always reconnects and
/// would get that error forever; now it sends this id, and the route responds with 410.
pub(crate) const LOST_RUN_ID: &str = "lost";

/// Yields whole SSE frames. Dropping it tells the store that the reader has left.
pub(crate) struct Feed {
    edge: Arc<Shared>,
    /// `None` after the ending.
    reader: Option<Reader>,
    protocol: Protocol,
    position: u64,
    waits: bool,
    _permit: Permit,
}

impl Feed {
    /// Yields the events after `position`.
    pub fn new(
        edge: Arc<Shared>,
        reader: Reader,
        protocol: Protocol,
        position: u64,
        permit: Permit,
    ) -> Self {
        Self { edge, reader: Some(reader), protocol, position, waits: true, _permit: permit }
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// For shutdown: gives what the store has ready, and then an error if the run goes on.
    pub fn stop_waiting(&mut self) {
        self.waits = false;
    }
}

impl Stream for Feed {
    type Item = Bytes;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        let Some(reader) = &mut self.reader else { return Poll::Ready(None) };
        let reason = match reader.poll_next_unpin(cx) {
            Poll::Ready(Some(Ok(batch))) => {
                let seen = (self.position + 1).saturating_sub(batch.first);
                self.position = batch.first + u64::from(batch.count) - 1;
                if batch.last {
                    self.reader = None;
                }
                return Poll::Ready(Some(frames::skip(batch.frames, seen)));
            }
            Poll::Ready(Some(Err(error))) => self.edge.refusal(error),
            Poll::Ready(None) => self.edge.refusal(StoreError::Lost),
            Poll::Pending if self.waits => return Poll::Pending,
            Poll::Pending => Refusal::ShuttingDown,
        };
        self.reader = None;
        let is_lost = matches!(reason, Refusal::RunLost);
        let mut frames = Vec::from(frames::interruption(self.protocol, reason.into()));
        if is_lost {
            frames.extend_from_slice(format!("id: {LOST_RUN_ID}\n\n").as_bytes());
        }
        Poll::Ready(Some(frames.into()))
    }
}
