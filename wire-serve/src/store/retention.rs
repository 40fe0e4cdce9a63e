//! How much is kept, and for how long.

use std::time::Duration;

/// The bounds on what a store keeps. A live run keeps all that its fastest reader has yet to read.
///
/// ```
/// use std::time::Duration;
/// use wire_serve::store::{MemoryStore, Retention};
///
/// let mut retention = Retention::default();
/// retention.time = Duration::from_secs(3600);
/// let store = MemoryStore::new(retention);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retention {
    /// Past this, a run loses its oldest events. The default is 8 MiB.
    pub run_bytes: usize,
    /// Past this, counted over the runs that one process wrote, the subject with the most bytes
    /// loses events: those of its ended runs, oldest first, then the oldest of its live runs. A
    /// live run's newest 64 KiB and unread events are not counted. The default is 256 MiB.
    pub total_bytes: usize,
    /// How many run ids one process remembers. No id is dropped early: a subject that already has
    /// as many as remain free gets [`TooManyRuns`](super::StoreError::TooManyRuns), so one subject
    /// can use at most half. The default is 1,000,000.
    pub run_count: usize,
    /// How long a run's id is remembered after its end, even if its events were evicted. The
    /// default is 10 minutes.
    pub time: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            run_bytes: 8 << 20,
            total_bytes: 256 << 20,
            run_count: 1_000_000,
            time: Duration::from_secs(600),
        }
    }
}
