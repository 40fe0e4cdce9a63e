//! Buffers a request body or WebSocket message within the limits on size and time.

use std::future::pending;
use std::panic::resume_unwind;
use std::time::Duration;

use tokio::task::{JoinError, spawn_blocking};
use tokio::time::{Instant, timeout};

use super::budget::Reservation;
use crate::Limits;
use crate::edge::Shared;
use crate::limits::MIN_BYTES_PER_SECOND;
use crate::refusal::Refusal;

/// A WebSocket message up to this size is read without a reservation, so that `cancel` works when
/// the budget is exhausted. The limit on connections bounds these.
const UNRESERVED_BYTES: usize = 16 << 10;
/// The minimum reservation of an HTTP request. It accounts for the connection's own buffers, which
/// also bounds the number of unfinished requests.
const MIN_REQUEST_BYTES: usize = 16 << 10;
/// An input up to this size is parsed on the runtime's thread, in about a millisecond at worst.
const INLINE_PARSE_BYTES: usize = 64 << 10;

pub(crate) struct Upload {
    buffer: Vec<u8>,
    reservation: Reservation,
    max_bytes: usize,
}

impl Upload {
    pub fn for_message(edge: &Shared, subject: &str) -> Self {
        let reservation = Reservation::new(&edge.input_budget, subject);
        Self { buffer: Vec::new(), reservation, max_bytes: edge.limits.body_bytes }
    }

    pub fn for_request(edge: &Shared, subject: &str) -> Result<Self, Refusal> {
        let mut upload = Self::for_message(edge, subject);
        upload.reservation.resize(MIN_REQUEST_BYTES.min(upload.max_bytes))?;
        Ok(upload)
    }

    /// Reserves and allocates `additional_bytes` beyond those received.
    pub fn reserve(&mut self, additional_bytes: usize) -> Result<(), Refusal> {
        let size_bytes = self.buffer.len().saturating_add(additional_bytes);
        if size_bytes > self.max_bytes {
            return Err(Refusal::BodyTooLarge(self.max_bytes));
        }
        if size_bytes <= self.buffer.capacity() {
            return Ok(());
        }
        // Without a declared length the buffer doubles, and its whole capacity is reserved.
        let capacity = self.buffer.capacity().saturating_mul(2).clamp(size_bytes, self.max_bytes);
        if capacity > self.reservation.size_bytes().max(UNRESERVED_BYTES) {
            self.reservation.resize(capacity)?;
        }
        self.buffer.try_reserve_exact(capacity - self.buffer.len()).map_err(|error| {
            tracing::error!(%error, size_bytes, "cannot allocate a request buffer");
            Refusal::OutOfResources
        })
    }

    /// Returns the appended bytes.
    pub fn append(&mut self, chunk: &[u8]) -> Result<&mut [u8], Refusal> {
        self.reserve(chunk.len())?;
        let start = self.buffer.len();
        self.buffer.extend_from_slice(chunk);
        Ok(&mut self.buffer[start..])
    }

    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    /// Calls `parse` and frees the buffer, on a blocking thread if the upload is large.
    pub async fn parse_with<T: Send + 'static>(
        self,
        parse: impl FnOnce(&[u8], Reservation) -> T + Send + 'static,
    ) -> T {
        let Self { mut buffer, reservation, .. } = self;
        if buffer.len() <= INLINE_PARSE_BYTES {
            return parse(&buffer, reservation);
        }
        let guard = reservation.lock_parser().await;
        let task = spawn_blocking(move || {
            let _guard = guard;
            buffer.shrink_to_fit();
            parse(&buffer, reservation)
        });
        match task.await.map_err(JoinError::try_into_panic) {
            Ok(output) => output,
            Err(Ok(panic)) => resume_unwind(panic),
            // The runtime is shutting down, and is about to drop this task too.
            Err(Err(_)) => pending().await,
        }
    }
}

/// Requires [`MIN_BYTES_PER_SECOND`] of a sender. Waiting consumes its allowance, and received
/// bytes restore it, but never above the timeout: an initial burst cannot pay for a later trickle.
pub(crate) struct UploadTimer {
    timeout: Duration,
    allowance: Duration,
}

impl UploadTimer {
    pub fn new(limits: &Limits) -> Self {
        let timeout = limits.request_timeout.min(limits.stall);
        Self { timeout, allowance: timeout }
    }

    pub async fn wait_for<T>(&mut self, read: impl Future<Output = T>) -> Result<T, Refusal> {
        let start = Instant::now();
        let output = timeout(self.allowance, read).await;
        self.allowance = self.allowance.saturating_sub(start.elapsed());
        output.map_err(|_| Refusal::BodyStalled(self.timeout))
    }

    pub fn record_bytes(&mut self, byte_count: usize) {
        let credit = Duration::from_secs_f64(byte_count as f64 / MIN_BYTES_PER_SECOND as f64);
        self.allowance = self.allowance.saturating_add(credit).min(self.timeout);
    }
}
