//! One run as its owner sees it: the batches held, who has read how far, and the writer's status.
//! Both stores pace and trim through this.

use std::collections::VecDeque;
use std::ops::RangeBounds;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures_util::Stream;
use smallvec::SmallVec;

use super::{BATCH_BYTES, Batch, Reader, Status, Stop, StoreError, lock};

/// What a batch counts for beside its events, so that many small batches are bounded too.
const BATCH_OVERHEAD: usize = 96;
/// What a live run keeps however full the store is, so that a second reader can keep up.
const MIN_RUN_BYTES: usize = 64 << 10;
/// The budget recounts a run once per this many appended bytes, so that most tokens skip its lock.
const RECOUNT_INTERVAL_BYTES: u64 = 16 << 10;
/// A larger batch holds a large event, and is not kept to make up a minimum size.
const LARGE_BATCH_BYTES: usize = 4 * BATCH_BYTES;

/// The bytes that a batch counts for.
pub(super) fn cost(batch: &Batch) -> usize {
    batch.frames.len() + BATCH_OVERHEAD
}

/// Where a run's frames are kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Storage {
    Memory,
    /// The log passes each frame on to its one reader, and keeps only positions and sizes.
    External,
}

pub(super) struct Log {
    state: Mutex<State>,
}

struct State {
    storage: Storage,
    window: usize,
    max_bytes: usize,
    /// The value of `newest.bytes` at which the budget next recounts the run.
    next_recount: u64,
    entries: VecDeque<Entry>,
    /// The last position that is no longer held.
    trimmed: Mark,
    newest: Mark,
    /// The bytes that were appended but are not stored yet.
    queued: usize,
    readers: SmallVec<Option<Cursor>, 1>,
    /// How far the fastest reader that is not in `readers` has read.
    remote: Option<u64>,
    ended: bool,
    /// The position of the fastest reader when the log was closed.
    position_at_close: Option<u64>,
    /// What readers get in place of a last batch.
    failure: Option<fn() -> StoreError>,
    stop: Option<Stop>,
    /// The status that the writer saw last, and how to tell it of another.
    watcher: Option<(Status, Waker)>,
}

/// A position, and the cost of the run up to it.
#[derive(Clone, Copy, Default)]
struct Mark {
    position: u64,
    bytes: u64,
}

/// The positions at which a reader can start.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    trimmed: u64,
    newest: u64,
    ended: bool,
}

impl Extent {
    /// Returns false if the run ended at `after`, so that there is nothing to read.
    pub fn check_position(self, after: u64) -> Result<bool, StoreError> {
        if after > self.newest {
            Err(StoreError::Ahead)
        } else if after < self.trimmed {
            Err(StoreError::Gone)
        } else {
            Ok(!self.ended || after < self.newest)
        }
    }
}

struct Entry {
    batch: Batch,
    /// The cost of the run up to the end of this batch.
    bytes: u64,
}

struct Cursor {
    position: u64,
    /// Kept between waits, as a reader's task seldom changes.
    waker: Waker,
    waits: bool,
}

impl Cursor {
    fn at(position: u64) -> Self {
        Self { position, waker: Waker::noop().clone(), waits: false }
    }
}

impl Log {
    /// Makes a log and its first reader.
    pub fn open(storage: Storage, window: usize, max_bytes: usize) -> (Arc<Self>, Reader) {
        let state = State {
            storage,
            window,
            max_bytes,
            next_recount: MIN_RUN_BYTES as u64,
            entries: VecDeque::new(),
            trimmed: Mark::default(),
            newest: Mark::default(),
            queued: 0,
            readers: SmallVec::from([Some(Cursor::at(0))]),
            remote: None,
            ended: false,
            position_at_close: None,
            failure: None,
            stop: None,
            watcher: None,
        };
        let log = Arc::new(Self { state: Mutex::new(state) });
        (Arc::clone(&log), Box::pin(LogReader { log, slot: 0, done: false }))
    }

    /// Adds a reader, unless the run ended at `after`.
    pub fn reader(self: &Arc<Self>, after: u64) -> Result<Option<Reader>, StoreError> {
        self.change(|state| {
            if !state.get_extent().check_position(after)? {
                return Ok(None);
            }
            let slot = state.readers.iter().position(Option::is_none).unwrap_or_else(|| {
                state.readers.push(None);
                state.readers.len() - 1
            });
            state.readers[slot] = Some(Cursor::at(after));
            Ok(Some(Box::pin(LogReader { log: Arc::clone(self), slot, done: false }) as Reader))
        })
    }

    /// Shows a stored batch to the readers, and trims what it displaces. Returns whether the budget
    /// should recount the run.
    pub fn push(&self, mut batch: Batch) -> bool {
        let bytes = cost(&batch);
        self.change(|state| {
            if state.storage == Storage::External && state.readers[0].is_none() {
                batch.frames = Bytes::new();
            }
            state.ended |= batch.last;
            state.newest = Mark { position: batch.end(), bytes: state.newest.bytes + bytes as u64 };
            state.entries.push_back(Entry { batch, bytes: state.newest.bytes });
            state.trim_to_max_bytes();
            state.wake_readers();
            let is_recount_due = state.newest.bytes >= state.next_recount;
            if is_recount_due {
                state.next_recount = state.newest.bytes + RECOUNT_INTERVAL_BYTES;
            }
            is_recount_due
        })
    }

    /// The stored bytes that are neither unread by the fastest reader nor within the minimum size.
    pub fn count_evictable_bytes(&self) -> usize {
        let state = lock(&self.state);
        let unread_bytes = state.count_bytes_unread_at(state.fastest());
        state.count_stored_bytes().saturating_sub(unread_bytes.max(MIN_RUN_BYTES))
    }

    /// Frees about `bytes` of the evictable bytes, and returns how many were freed.
    pub fn trim_oldest(&self, bytes: usize) -> usize {
        let mut state = lock(&self.state);
        let (stored_bytes, fastest) = (state.count_stored_bytes(), state.fastest());
        state.trim(stored_bytes.saturating_sub(bytes), MIN_RUN_BYTES, fastest);
        stored_bytes - state.count_stored_bytes()
    }

    /// Frees the events of a closed log, which its readers would otherwise keep allocated. The
    /// reader that paced the run can still finish. Returns the extent for readers that come later.
    pub fn evict(&self) -> Extent {
        let mut state = lock(&self.state);
        let (window, position) = (state.window, state.position_at_close);
        let position = position.map(|position| position.max(state.fastest().unwrap_or(0)));
        state.trim(window, window, position);
        Extent { trimmed: state.newest.position, ..state.get_extent() }
    }

    pub fn status(&self, cx: &Context<'_>) -> Status {
        let mut state = lock(&self.state);
        let status = state.status();
        match &mut state.watcher {
            Some((seen, waker)) if waker.will_wake(cx.waker()) => *seen = status,
            watcher => *watcher = Some((status, cx.waker().clone())),
        }
        status
    }

    pub fn cancel(&self) {
        self.change(|state| {
            if !state.is_ending() {
                state.stop = Some(Stop::Cancelled);
            }
        });
    }

    /// Stops the turn if nobody is reading it.
    pub fn offer_replacement(&self) {
        self.change(|state| {
            if !state.is_ending() && state.fastest().is_none() {
                state.stop = Some(Stop::Replaced);
            }
        });
    }

    /// Whether the run has its last batch or was told to stop.
    pub fn is_ending(&self) -> bool {
        lock(&self.state).is_ending()
    }

    /// Nothing more will be stored. Readers who get no last batch get the first `failure` given.
    pub fn seal(&self, failure: fn() -> StoreError) {
        self.change(|state| {
            state.stop = Some(Stop::Lost);
            state.failure.get_or_insert(failure);
            state.wake_readers();
        });
    }

    /// Seals the log after its writer has gone, and returns the bytes that it stores.
    pub fn close(&self) -> usize {
        self.seal(|| StoreError::Lost);
        let mut state = lock(&self.state);
        state.watcher = None;
        state.position_at_close = state.fastest();
        state.count_stored_bytes()
    }

    /// Applies a change, and wakes the writer if that changed its status.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        if state.watcher.as_ref().is_some_and(|(seen, _)| *seen != state.status())
            && let Some((_, waker)) = state.watcher.take()
        {
            waker.wake();
        }
        result
    }
}

/// For a store that keeps the frames elsewhere.
#[cfg(feature = "redis")]
impl Log {
    /// Counts `bytes` as on their way to the store.
    pub fn enqueue(&self, bytes: usize) {
        self.change(|state| state.queued += bytes);
    }

    /// Records a reply from the store: the bytes that it took, and its fastest reader's position.
    pub fn acknowledge(&self, bytes: usize, remote: Option<u64>) {
        self.change(|state| {
            state.queued -= bytes;
            state.remote = remote;
        });
    }

    /// The last position that need not be held.
    pub fn trimmed(&self) -> u64 {
        lock(&self.state).trimmed.position
    }
}

impl State {
    fn is_ending(&self) -> bool {
        self.ended || self.stop.is_some()
    }

    fn fastest(&self) -> Option<u64> {
        self.readers.iter().flatten().map(|cursor| cursor.position).max().max(self.remote)
    }

    fn status(&self) -> Status {
        let fastest = self.fastest();
        let room = self.queued + self.count_bytes_unread_at(fastest) <= self.window;
        Status { room, read: fastest.is_some(), stop: self.stop }
    }

    fn get_extent(&self) -> Extent {
        Extent { trimmed: self.trimmed.position, newest: self.newest.position, ended: self.ended }
    }

    fn count_stored_bytes(&self) -> usize {
        self.bytes_after(self.trimmed.bytes)
    }

    #[inline]
    fn count_bytes_unread_at(&self, position: Option<u64>) -> usize {
        position.filter(|&position| position < self.newest.position).map_or(0, |position| {
            let last_read = self.index_after(position).checked_sub(1);
            self.bytes_after(last_read.map_or(self.trimmed.bytes, |at| self.entries[at].bytes))
        })
    }

    fn bytes_after(&self, bytes: u64) -> usize {
        (self.newest.bytes - bytes) as usize
    }

    /// The index of the entry that holds the event after `position`.
    fn index_after(&self, position: u64) -> usize {
        match self.entries.back() {
            // Readers are nearly always at the newest batch, or past it.
            Some(Entry { batch, .. }) if position + 1 >= batch.first => {
                self.entries.len() - usize::from(position < batch.end())
            }
            _ => self.entries.partition_point(|entry| entry.batch.end() <= position),
        }
    }

    /// At least `max_bytes` remain, so that a large event stays available to a second reader.
    fn trim_to_max_bytes(&mut self) {
        // This spares most events a look at the oldest entry, which no cache still holds.
        if self.count_stored_bytes() <= self.max_bytes {
            return;
        }
        while let Some(oldest) = self.entries.front()
            && self.bytes_after(oldest.bytes) >= self.max_bytes.max(1)
            && self.fastest().is_none_or(|read| read >= oldest.batch.end())
        {
            self.remove_oldest();
        }
    }

    /// Removes batches, none past `read_position`, until at most `target_bytes` are stored. Only
    /// the removal of a large batch may leave less than `min_bytes`.
    fn trim(&mut self, target_bytes: usize, min_bytes: usize, read_position: Option<u64>) {
        while let Some(oldest) = self.entries.front()
            && self.count_stored_bytes() > target_bytes
            && read_position.is_none_or(|position| position >= oldest.batch.end())
            && let remaining_bytes = self.bytes_after(oldest.bytes)
            && (remaining_bytes >= min_bytes
                || self.count_stored_bytes() - remaining_bytes > LARGE_BATCH_BYTES)
        {
            self.remove_oldest();
        }
        if self.entries.len() < self.entries.capacity() / 4 {
            self.entries.shrink_to(self.entries.len() * 2);
        }
    }

    fn remove_oldest(&mut self) {
        if let Some(Entry { batch, bytes }) = self.entries.pop_front() {
            self.trimmed = Mark { position: batch.end(), bytes };
        }
    }

    fn wake_readers(&mut self) {
        for cursor in self.readers.iter_mut().flatten().filter(|cursor| cursor.waits) {
            cursor.waits = false;
            cursor.waker.wake_by_ref();
        }
    }

    /// Gives a reader that is behind its small batches as one, so that they cost it one write.
    fn read(&mut self, slot: usize, cx: &Context<'_>) -> Poll<Result<Batch, StoreError>> {
        let position = self.cursor(slot).position;
        if position < self.trimmed.position {
            return Poll::Ready(Err(StoreError::Gone));
        }
        if position == self.newest.position {
            let cursor = self.cursor(slot);
            cursor.waker.clone_from(cx.waker());
            cursor.waits = true;
            return self.failure.map_or(Poll::Pending, |failure| Poll::Ready(Err(failure())));
        }
        let index = self.index_after(position);
        let (batch, joined) = if index + 1 == self.entries.len() {
            (self.entries[index].batch.clone(), 0)
        } else {
            let following = self.entries.range(index + 1..).map(|entry| &entry.batch);
            self.entries[index].batch.join(following)
        };
        self.release(index..=index + joined);
        self.cursor(slot).position = batch.end();
        Poll::Ready(Ok(batch))
    }

    fn cursor(&mut self, slot: usize) -> &mut Cursor {
        self.readers[slot].as_mut().expect("a reader has its slot until it is dropped")
    }

    /// Lets go of frames that were only here for the one reader.
    fn release(&mut self, entries: impl RangeBounds<usize>) {
        if self.storage == Storage::External {
            self.entries.range_mut(entries).for_each(|entry| entry.batch.frames = Bytes::new());
        }
    }
}

struct LogReader {
    log: Arc<Log>,
    slot: usize,
    done: bool,
}

impl Stream for LogReader {
    type Item = Result<Batch, StoreError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.done {
            return Poll::Ready(None);
        }
        self.log.change(|state| state.read(self.slot, cx)).map(|item| {
            self.done = item.as_ref().map_or(true, |batch| batch.last);
            Some(item)
        })
    }
}

impl Drop for LogReader {
    fn drop(&mut self) {
        self.log.change(|state| {
            if let Some(cursor) = state.readers[self.slot].take() {
                state.release(state.index_after(cursor.position)..);
            }
        });
    }
}
