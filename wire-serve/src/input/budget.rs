//! Counts the bytes of run inputs, from before they are read until their turn has ended.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use crate::Limits;
use crate::refusal::Refusal;

pub(crate) struct InputBudget {
    subject_limit: usize,
    total_limit: usize,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    total_bytes: usize,
    /// Has an entry only for a subject with reserved bytes.
    subjects: HashMap<Arc<str>, SubjectUsage>,
}

#[derive(Default)]
struct SubjectUsage {
    bytes: usize,
    parser_lock: Option<Arc<AsyncMutex<()>>>,
}

impl InputBudget {
    pub fn new(limits: &Limits) -> Arc<Self> {
        Arc::new(Self {
            // The largest body fits beside that of the turn which it replaces.
            subject_limit: limits.input_bytes_per_subject.max(limits.body_bytes.saturating_mul(2)),
            total_limit: limits.input_bytes.max(limits.body_bytes.saturating_mul(4)),
            usage: Mutex::default(),
        })
    }

    fn lock_usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One input's share of the budget, until it is dropped.
pub(crate) struct Reservation {
    budget: Arc<InputBudget>,
    pub subject: Arc<str>,
    bytes: usize,
}

impl Reservation {
    pub fn new(budget: &Arc<InputBudget>, subject: &str) -> Self {
        Self { budget: budget.clone(), subject: subject.into(), bytes: 0 }
    }

    pub fn size_bytes(&self) -> usize {
        self.bytes
    }

    /// Shrinking never fails.
    pub fn resize(&mut self, bytes: usize) -> Result<(), Refusal> {
        if bytes == self.bytes {
            return Ok(());
        }
        let InputBudget { subject_limit, total_limit, .. } = *self.budget;
        let mut usage = self.budget.lock_usage();
        let replace = |sum: usize| (sum - self.bytes).saturating_add(bytes);
        let subject_bytes = replace(usage.subjects.get(&self.subject).map_or(0, |used| used.bytes));
        let total_bytes = replace(usage.total_bytes);
        if subject_bytes > subject_limit {
            return Err(Refusal::TooManyBytes(subject_limit));
        } else if total_bytes > total_limit {
            return Err(Refusal::InputBudgetExhausted(total_limit));
        } else if subject_bytes == 0 {
            usage.subjects.remove(&self.subject);
        } else {
            usage.subjects.entry(self.subject.clone()).or_default().bytes = subject_bytes;
        }
        (usage.total_bytes, self.bytes) = (total_bytes, bytes);
        Ok(())
    }

    /// A subject's large inputs are parsed one at a time, so it occupies at most one core.
    pub fn lock_parser(&self) -> impl Future<Output = OwnedMutexGuard<()>> + use<> {
        let mut usage = self.budget.lock_usage();
        let subject = usage.subjects.get_mut(&self.subject);
        let lock = subject.map(|subject| subject.parser_lock.get_or_insert_default().clone());
        lock.unwrap_or_default().lock_owned()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let _ = self.resize(0);
    }
}
