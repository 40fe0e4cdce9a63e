//! The store of a single process.

use std::collections::HashMap;
use std::fmt;
use std::future::ready;
use std::sync::{Arc, Mutex, Weak};
use std::task::Context;

use futures_util::future::BoxFuture;
use sha2::{Digest, Sha256};

use super::budget::{Budget, Registration};
use super::log::{Extent, Log, Storage};
use super::{
    Batch, Protocol, Reader, Reply, Retention, RunKey, Status, Store, StoreError, Writer, lock,
};
use crate::SessionId;

/// Keeps runs in this process. Clones share them.
#[derive(Clone)]
pub struct MemoryStore {
    budget: Arc<Budget>,
    index: Arc<Mutex<Index>>,
}

#[derive(Default)]
struct Index {
    runs: HashMap<RunDigest, (Protocol, Events)>,
    /// The run that holds each locked session.
    holders: HashMap<SessionId, Arc<Log>>,
}

/// Identifies a run in a fixed size, so that a remembered id costs the same whatever its length.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RunDigest([u8; 16]);

impl RunDigest {
    fn new(run: &RunKey) -> Self {
        let digest = Sha256::new_with_prefix(run.session.digits()).chain_update(&run.run_id);
        Self(*digest.finalize().first_chunk().expect("SHA-256 has 32 bytes"))
    }
}

#[derive(Clone)]
enum Events {
    Stored(Arc<Log>),
    Evicted(Extent),
}

impl MemoryStore {
    /// An empty store that keeps what `retention` allows.
    pub fn new(retention: Retention) -> Self {
        Self { budget: Budget::new(retention), index: Arc::default() }
    }

    fn open(
        &self,
        run: &RunKey,
        protocol: Protocol,
        window: usize,
    ) -> Result<(Box<dyn Writer>, Reader), StoreError> {
        let digest = RunDigest::new(run);
        let mut index = lock(&self.index);
        if index.runs.contains_key(&digest) {
            return Err(StoreError::Duplicate);
        }
        if let Some(holder) = index.holders.get(&run.session) {
            holder.offer_replacement();
            return Err(StoreError::Busy { ending: holder.is_ending() });
        }
        let (registration, reader) = self.budget.open_run(&run.subject, Storage::Memory, window)?;
        index.holders.insert(run.session, Arc::clone(&registration.log));
        index.runs.insert(digest, (protocol, Events::Stored(Arc::clone(&registration.log))));
        let (index, session) = (Arc::clone(&self.index), run.session);
        Ok((Box::new(MemoryWriter { index, session, digest, registration }), reader))
    }

    fn find(&self, run: &RunKey) -> Result<(Protocol, Events), StoreError> {
        let digest = RunDigest::new(run);
        lock(&self.index).runs.get(&digest).cloned().ok_or(StoreError::Unknown)
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new(Retention::default())
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

impl Store for MemoryStore {
    fn begin<'a>(
        &'a self,
        run: &'a RunKey,
        protocol: Protocol,
        window: usize,
    ) -> Reply<'a, (Box<dyn Writer>, Reader)> {
        Box::pin(async move { self.open(run, protocol, window) })
    }

    fn follow<'a>(&'a self, run: &'a RunKey, after: u64) -> Reply<'a, (Protocol, Option<Reader>)> {
        Box::pin(async move {
            match self.find(run)? {
                (protocol, Events::Stored(log)) => Ok((protocol, log.reader(after)?)),
                (_, Events::Evicted(extent)) if extent.check_position(after)? => {
                    Err(StoreError::Lost)
                }
                (protocol, Events::Evicted(_)) => Ok((protocol, None)),
            }
        })
    }

    fn cancel<'a>(&'a self, run: &'a RunKey) -> Reply<'a, ()> {
        Box::pin(async move {
            if let (_, Events::Stored(log)) = self.find(run)? {
                log.cancel();
            }
            Ok(())
        })
    }
}

struct MemoryWriter {
    index: Arc<Mutex<Index>>,
    session: SessionId,
    digest: RunDigest,
    registration: Registration,
}

impl Writer for MemoryWriter {
    fn append(&mut self, batch: Batch) {
        self.registration.push(batch);
    }

    fn status(&mut self, cx: &mut Context<'_>) -> Status {
        self.registration.log.status(cx)
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(ready(()))
    }
}

impl Drop for MemoryWriter {
    fn drop(&mut self) {
        lock(&self.index).holders.remove(&self.session);
        // Weak, so that the budget does not keep the index of a dropped store.
        let (index, digest) = (Arc::downgrade(&self.index), self.digest);
        let id_guard = IdGuard { index: Weak::clone(&index), digest };
        let log = Arc::clone(&self.registration.log);
        let evict = move || {
            let extent = log.evict();
            // The id may have expired and been reused since the eviction was decided.
            if let Some(index) = index.upgrade()
                && let Some((_, events)) = lock(&index).runs.get_mut(&digest)
                && matches!(events, Events::Stored(stored) if Arc::ptr_eq(stored, &log))
            {
                *events = Events::Evicted(extent);
            }
        };
        self.registration.end_run(evict, id_guard);
    }
}

/// Removes a run from the index when it is dropped.
struct IdGuard {
    index: Weak<Mutex<Index>>,
    digest: RunDigest,
}

impl Drop for IdGuard {
    fn drop(&mut self) {
        let run = self.index.upgrade().map(|index| lock(&index).runs.remove(&self.digest));
        drop(run); // After the lock is released: a log may be large.
    }
}
