//! Where runs are kept, so that a reader can rejoin one and a session has one turn at a time.
//!
//! [`MemoryStore`] is the default. `RedisStore` (feature `redis`) lets replicas share their runs.
//! A store owns the session's lock, the run's log, and the knowledge of who is reading; the edge
//! owns timers, framing and error events.

use std::error::Error;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Context;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;

use crate::SessionId;

mod budget;
mod log;
mod memory;
#[cfg(feature = "redis")]
mod redis;
mod retention;

#[cfg(feature = "redis")]
pub use self::redis::{RedisConnectError, RedisOptions, RedisStore};
pub use memory::MemoryStore;
pub use retention::Retention;

/// Events are gathered into one batch up to about this size.
pub(crate) const BATCH_BYTES: usize = 64 << 10;

/// Keeps runs and the locks on their sessions.
pub trait Store: Send + Sync + 'static {
    /// Locks the session and opens a run, with its writer and its first reader.
    ///
    /// `window` is how many bytes the writer may be ahead of the fastest reader.
    ///
    /// # Errors
    /// [`Duplicate`](StoreError::Duplicate) if the run is remembered; otherwise
    /// [`Busy`](StoreError::Busy), at once, if the session is locked. A holder that nobody is
    /// reading is then told [`Stop::Replaced`]. [`TooManyRuns`](StoreError::TooManyRuns) if the
    /// subject may not have another run id remembered.
    fn begin<'a>(
        &'a self,
        run: &'a RunKey,
        protocol: Protocol,
        window: usize,
    ) -> Reply<'a, (Box<dyn Writer>, Reader)>;

    /// Reads the events past position `after`; 0 reads them all. There is no reader if the run
    /// ended at `after`.
    ///
    /// # Errors
    /// [`Unknown`](StoreError::Unknown), [`Gone`](StoreError::Gone) or
    /// [`Ahead`](StoreError::Ahead).
    fn follow<'a>(&'a self, run: &'a RunKey, after: u64) -> Reply<'a, (Protocol, Option<Reader>)>;

    /// Tells the run's writer [`Stop::Cancelled`]. It does nothing to a run that has ended.
    ///
    /// # Errors
    /// [`Unknown`](StoreError::Unknown) if the run is not remembered.
    fn cancel<'a>(&'a self, run: &'a RunKey) -> Reply<'a, ()>;
}

/// A store's answer, once it comes.
pub type Reply<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

/// The one end of a run that adds to it. It holds the session's lock.
///
/// Dropping it frees the session too. If the run has no last batch, its readers get
/// [`StoreError::Lost`].
pub trait Writer: Send {
    /// Queues a batch, with or without [`Status::room`]. Readers see it once it is stored under
    /// the lock, so never after [`Stop::Lost`].
    fn append(&mut self, batch: Batch);

    /// The status now. Wakes `cx` when it next changes.
    fn status(&mut self, cx: &mut Context<'_>) -> Status;

    /// Stores what is queued, then frees the session.
    fn close(self: Box<Self>) -> BoxFuture<'static, ()>;
}

/// A run's batches in order, with no gap. The first may begin at or before the position asked for.
///
/// It ends after the last batch or with one error, and counts as present until it is dropped.
pub type Reader = BoxStream<'static, Result<Batch, StoreError>>;

/// Names a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RunKey {
    /// The authenticated subject that owns the session. [`Retention`] is applied per subject.
    pub subject: String,
    /// The session that the run belongs to.
    pub session: SessionId,
    /// The client's name for the run: any text.
    pub run_id: String,
}

/// What a run's events are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    /// AG-UI events.
    AgUi,
    /// Versioned envelopes.
    Events,
}

/// Consecutive events. A store may join neighbours by concatenating their frames.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    /// The position of the first event; a run counts from 1.
    pub first: u64,
    /// How many events there are: at least 1.
    pub count: u32,
    /// The events, opaque to the store.
    pub frames: Bytes,
    /// Whether the run ends with this batch.
    pub last: bool,
}

impl Batch {
    /// The position of the final event.
    fn end(&self) -> u64 {
        self.first + u64::from(self.count) - 1
    }

    /// This batch joined with as many of those that follow as fit, and how many that is.
    fn join<'a>(&self, following: impl Iterator<Item = &'a Self> + Clone) -> (Self, usize) {
        let mut length = self.frames.len();
        let fit = following.clone().take_while(|next| {
            length += next.frames.len();
            length <= BATCH_BYTES
        });
        let joined = fit.count();
        if joined == 0 {
            return (self.clone(), 0);
        }
        let following = following.take(joined);
        let length = following.clone().fold(self.frames.len(), |sum, next| sum + next.frames.len());
        let (mut frames, mut count, mut last) = (Vec::with_capacity(length), self.count, false);
        frames.extend_from_slice(&self.frames);
        for next in following {
            frames.extend_from_slice(&next.frames);
            (count, last) = (count + next.count, next.last);
        }
        (Self { first: self.first, count, frames: frames.into(), last }, joined)
    }
}

/// What a writer needs to know about its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// False while more than the window is yet to be stored, or yet to be read by the fastest
    /// reader.
    pub room: bool,
    /// Whether any replica has a reader.
    pub read: bool,
    /// Why the turn must stop.
    pub stop: Option<Stop>,
}

/// Why a turn must stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stop {
    /// A client cancelled it.
    Cancelled,
    /// Nobody is reading it, and a new turn wants the session.
    Replaced,
    /// The lock is lost or the store is down: nothing more can be appended.
    Lost,
}

/// Why a store could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// A run of that id is remembered.
    #[error("the run was started before")]
    Duplicate,
    /// Another turn holds the session.
    #[error("another turn holds the session")]
    Busy {
        /// That turn has ended or was told to stop, so the session will soon be free.
        ending: bool,
    },
    /// The subject has used its share of [`Retention::run_count`].
    #[error("the subject has too many remembered runs")]
    TooManyRuns,
    /// No run of that id is remembered.
    #[error("the run is not known")]
    Unknown,
    /// The next event is past the [`Retention`].
    #[error("the run's events are no longer held")]
    Gone,
    /// The run has not reached the position.
    #[error("the position is past the run's newest event")]
    Ahead,
    /// The run's writer went away without ending it.
    #[error("the run's owner was lost")]
    Lost,
    /// The store is down. The cause is for the log, not for a client.
    #[error("the store is unavailable")]
    Unavailable(#[source] Box<dyn Error + Send + Sync>),
}

/// No critical section here can leave its data half changed, so poison is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
