//! Applies a [`Retention`] to all the runs of one store, with an account for each subject.
//!
//! Only evictable bytes are counted. The largest account can therefore always be reduced, and bytes
//! that one subject's readers pin never evict another subject's events.
//!
//! Lock order: a store's index, then the ledger, then a log.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::log::{Log, Storage};
use super::{Batch, Reader, Retention, StoreError, lock};

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// What an ended run counts for beside its events, so that many small runs are bounded too.
const RUN_OVERHEAD_BYTES: usize = 1024;

pub(super) struct Budget {
    retention: Retention,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    accounts: HashMap<Arc<str>, Account>,
    subjects_by_size: BTreeSet<(usize, Arc<str>)>,
    live_runs: HashMap<u64, LiveRun>,
    next_run_number: u64,
    total_bytes: usize,
    run_count: usize,
}

#[derive(Default)]
struct Account {
    bytes: usize,
    /// Live, ended and evicted runs.
    run_count: usize,
    /// The size and number of each live run that has evictable bytes.
    live_runs_by_size: BTreeSet<(usize, u64)>,
    /// Oldest first.
    ended_runs: VecDeque<EndedRun>,
    /// Oldest first.
    evicted_runs: VecDeque<RunId>,
}

struct LiveRun {
    subject: Arc<str>,
    log: Arc<Log>,
    bytes: usize,
}

struct EndedRun {
    id: RunId,
    bytes: usize,
    evict: Box<dyn FnOnce() + Send>,
}

struct RunId {
    ended_at: Instant,
    /// Dropped when the retention time has passed.
    _guard: Box<dyn Send>,
}

impl Budget {
    pub fn new(retention: Retention) -> Arc<Self> {
        let budget = Arc::new(Self { retention, ledger: Mutex::default() });
        // A thread, so that an idle store expires runs on time and needs no runtime to be created.
        let weak = Arc::downgrade(&budget);
        thread::spawn(move || {
            while weak.upgrade().map(|budget| budget.sweep()).is_some() {
                thread::sleep(SWEEP_INTERVAL);
            }
        });
        budget
    }

    /// Opens a log on `subject`'s account, and returns it with its first reader.
    pub fn open_run(
        self: &Arc<Self>,
        subject: &str,
        storage: Storage,
        window: usize,
    ) -> Result<(Registration, Reader), StoreError> {
        let mut ledger = lock(&self.ledger);
        let (subject, run_count) = match ledger.accounts.get_key_value(subject) {
            Some((subject, account)) => (Arc::clone(subject), account.run_count),
            None => (subject.into(), 0),
        };
        // The threshold falls as the store fills, so capacity remains for subjects with fewer runs.
        if run_count >= self.retention.run_count - ledger.run_count {
            return Err(StoreError::TooManyRuns);
        }
        let (log, reader) = Log::open(storage, window, self.retention.run_bytes);
        let number = ledger.next_run_number;
        ledger.next_run_number += 1;
        ledger.update_account(&subject, |account| account.run_count += 1);
        ledger.live_runs.insert(number, LiveRun { subject, log: Arc::clone(&log), bytes: 0 });
        Ok((Registration { log, budget: Arc::clone(self), number }, reader))
    }

    /// Applies `update`, then evicts until the total is within its limit.
    fn update_ledger(&self, update: impl FnOnce(&mut Ledger)) {
        let mut ledger = lock(&self.ledger);
        update(&mut ledger);
        let mut evictions = Vec::new();
        while let excess @ 1.. = ledger.total_bytes.saturating_sub(self.retention.total_bytes) {
            evictions.extend(ledger.reduce_largest_account(excess));
        }
        drop(ledger);
        evictions.into_iter().for_each(|evict| evict());
    }

    /// Expires ended runs, and counts the events that readers have unpinned since the last append.
    fn sweep(&self) {
        let is_expired = |id: &RunId| id.ended_at.elapsed() >= self.retention.time;
        // Dropped after the ledger is unlocked, as a guard locks its store's index.
        let mut expired = Vec::new();
        self.update_ledger(|ledger| {
            let due = ledger.accounts.iter().filter(|(_, account)| {
                let oldest_ended = account.ended_runs.front().map(|run| &run.id);
                account.evicted_runs.front().or(oldest_ended).is_some_and(is_expired)
            });
            for subject in Vec::from_iter(due.map(|(subject, _)| Arc::clone(subject))) {
                ledger.update_account(&subject, |account| {
                    while let Some(id) = account.evicted_runs.pop_front_if(|id| is_expired(id)) {
                        account.run_count -= 1;
                        expired.push((id, None));
                    }
                    while let Some(run) = account.ended_runs.pop_front_if(|run| is_expired(&run.id))
                    {
                        account.run_count -= 1;
                        account.bytes -= run.bytes;
                        expired.push((run.id, Some(run.evict)));
                    }
                });
            }
            for number in Vec::from_iter(ledger.live_runs.keys().copied()) {
                ledger.resize_live_run(number, Log::count_evictable_bytes);
            }
        });
    }
}

impl Ledger {
    /// Applies `update` to an account, and keeps the totals and the size order consistent with it.
    fn update_account<T>(
        &mut self,
        subject: &Arc<str>,
        update: impl FnOnce(&mut Account) -> T,
    ) -> T {
        let account = self.accounts.entry(Arc::clone(subject)).or_default();
        let (old_bytes, old_run_count) = (account.bytes, account.run_count);
        let result = update(account);
        self.run_count = self.run_count - old_run_count + account.run_count;
        if account.bytes != old_bytes {
            self.total_bytes = self.total_bytes - old_bytes + account.bytes;
            self.subjects_by_size.remove(&(old_bytes, Arc::clone(subject)));
            if account.bytes > 0 {
                self.subjects_by_size.insert((account.bytes, Arc::clone(subject)));
            }
        }
        if account.run_count == 0 {
            self.accounts.remove(subject);
        }
        result
    }

    fn resize_live_run(&mut self, number: u64, count_bytes: impl FnOnce(&Log) -> usize) {
        let Some(run) = self.live_runs.get_mut(&number) else { return };
        let (old_bytes, bytes) = (run.bytes, count_bytes(&run.log));
        if bytes == old_bytes {
            return;
        }
        run.bytes = bytes;
        let subject = Arc::clone(&run.subject);
        self.update_account(&subject, |account| {
            account.bytes = account.bytes - old_bytes + bytes;
            account.live_runs_by_size.remove(&(old_bytes, number));
            if bytes > 0 {
                account.live_runs_by_size.insert((bytes, number));
            }
        });
    }

    /// Returns the subject of the run, unless it was removed before.
    fn remove_live_run(&mut self, number: u64) -> Option<Arc<str>> {
        self.resize_live_run(number, |_| 0);
        self.live_runs.remove(&number).map(|run| run.subject)
    }

    /// Trims one live run by `excess_bytes`, or returns the eviction of one ended run.
    fn reduce_largest_account(&mut self, excess_bytes: usize) -> Option<Box<dyn FnOnce() + Send>> {
        let (_, subject) = self.subjects_by_size.last().cloned().expect("the total is positive");
        let account = &self.accounts[&subject];
        if account.ended_runs.is_empty() {
            let &(_, number) = account.live_runs_by_size.last().expect("its size is positive");
            // Batches are removed whole, so a run may have counted bytes that cannot be freed.
            self.resize_live_run(number, |log| match log.trim_oldest(excess_bytes) {
                0 => 0,
                _ => log.count_evictable_bytes(),
            });
            return None;
        }
        self.update_account(&subject, |account| {
            let run = account.ended_runs.pop_front()?;
            account.bytes -= run.bytes;
            account.evicted_runs.push_back(run.id);
            Some(run.evict)
        })
    }
}

/// A live run's entry in the budget. If it is dropped before `end_run`, the run is not counted.
pub(super) struct Registration {
    pub log: Arc<Log>,
    budget: Arc<Budget>,
    number: u64,
}

impl Registration {
    /// Adds a stored batch to the log. It may evict other runs, so the caller must hold no lock.
    #[inline]
    pub fn push(&self, batch: Batch) {
        if self.log.push(batch) {
            self.recount_bytes();
        }
    }

    #[cold]
    fn recount_bytes(&self) {
        self.budget.update_ledger(|ledger| {
            ledger.resize_live_run(self.number, Log::count_evictable_bytes);
        });
    }

    /// Closes the log. `evict` is called if the run's events must be freed early, and `id_guard`
    /// is dropped once the retention time has passed. The caller must hold no lock.
    pub fn end_run(&self, evict: impl FnOnce() + Send + 'static, id_guard: impl Send + 'static) {
        let bytes = RUN_OVERHEAD_BYTES + self.log.close();
        self.budget.update_ledger(|ledger| {
            let subject = ledger.remove_live_run(self.number).expect("a run ends once");
            let id = RunId { ended_at: Instant::now(), _guard: Box::new(id_guard) };
            ledger.update_account(&subject, |account| {
                account.bytes += bytes;
                account.ended_runs.push_back(EndedRun { id, bytes, evict: Box::new(evict) });
            });
        });
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut ledger = lock(&self.budget.ledger);
        if let Some(subject) = ledger.remove_live_run(self.number) {
            ledger.update_account(&subject, |account| account.run_count -= 1);
        }
    }
}
