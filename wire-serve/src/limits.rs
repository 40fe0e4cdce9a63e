//! What one client, or all of them, may take of the server.

use std::time::Duration;

use wire_core::Reader;

const MIB: usize = 1 << 20;
/// The slowest transfer that counts as progress, in either direction.
pub(crate) const MIN_BYTES_PER_SECOND: usize = 1024;

/// The sizes, counts and times that an [`Edge`](crate::Edge) enforces. Counts are per replica.
///
/// ```
/// let mut limits = wire_serve::Limits::default();
/// limits.turns_per_subject = 4;
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The largest request body or socket message: 32 MiB.
    pub body_bytes: usize,
    /// The total size of run inputs, counted from before they are read until their turn has ended:
    /// 1 GiB. A value below 4 times `body_bytes` is raised to that.
    pub input_bytes: usize,
    /// The same for one subject: 128 MiB. A value below twice `body_bytes` is raised to that.
    pub input_bytes_per_subject: usize,
    /// The largest event: 64 MiB. A larger one ends its turn with an error.
    pub event_bytes: usize,
    /// How far a harness may run ahead of its fastest reader: 1 MiB, or one larger event.
    pub queue_bytes: usize,
    /// How many sessions may have a turn at once: 10,000.
    pub turns: usize,
    /// How many of those may be one subject's: 64.
    pub turns_per_subject: usize,
    /// How many sockets and rejoined streams one subject may hold: 256. It may also have this many
    /// unfinished responses to requests that started a turn, beyond `turns_per_subject`.
    pub connections_per_subject: usize,
    /// How long a client may accept no data, or answer no ping: 2 minutes. TCP reports a reader's
    /// progress in steps of up to its receive buffer, so with 128 KiB it needs about 1 KiB/s.
    pub stall: Duration,
    /// How long a request's head may take, and how far a body or socket message may fall behind a
    /// rate of 1 KiB/s: 30 s. For a body or message, a lower `stall` applies instead.
    pub request_timeout: Duration,
    /// How long a connection stays open between requests: 75 s.
    pub connection_idle_timeout: Duration,
    /// How long a turn may run before it fails with `turn_timeout`: 24 hours.
    pub turn_timeout: Duration,
    /// How long a harness may yield nothing before its turn fails with `idle_timeout`: 1 hour. Time
    /// spent waiting for a slow reader does not count.
    pub idle_timeout: Duration,
    /// The silence after which a stream gets a keep-alive, and the time between pings: 15 s.
    pub keep_alive: Duration,
    /// How long a turn waits for its session before it gets 409: 1 s.
    pub session_wait: Duration,
    /// How long a harness may go on after its final event, to save its work, and then how long a
    /// [`SessionGuard`](crate::SessionGuard) may hold its session: 5 minutes.
    pub wind_down: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 32 * MIB,
            input_bytes: 1024 * MIB,
            input_bytes_per_subject: 128 * MIB,
            event_bytes: 64 * MIB,
            queue_bytes: MIB,
            turns: 10_000,
            turns_per_subject: 64,
            connections_per_subject: 256,
            stall: Duration::from_mins(2),
            request_timeout: Duration::from_secs(30),
            connection_idle_timeout: Duration::from_secs(75),
            turn_timeout: Duration::from_hours(24),
            idle_timeout: Duration::from_hours(1),
            keep_alive: Duration::from_secs(15),
            session_wait: Duration::from_secs(1),
            wind_down: Duration::from_mins(5),
        }
    }
}

impl Limits {
    /// How long a shutdown waits for clients to read their last events.
    pub(crate) fn get_drain_timeout(&self) -> Duration {
        self.wind_down.min(Duration::from_secs(5))
    }

    pub(crate) fn encoding(&self) -> wire_core::Limits {
        wire_core::Limits::DEFAULT.with_event_bytes(self.event_bytes)
    }
}

/// Reads text that has passed one of the [`Limits`], which may be above a reader's own.
pub(crate) fn admitted(json: &str) -> Reader<'_> {
    Reader::new(json).limits(wire_core::Limits::DEFAULT.with_event_bytes(usize::MAX))
}
