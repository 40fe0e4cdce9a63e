//! The turn timeout and the idle timeout. A token only sets a flag, which a periodic timer reads.

use std::mem;
use std::pin::{Pin, pin};
use std::task::Context;

use tokio::task::coop::unconstrained;
use tokio::time::{Instant, Sleep, sleep};
use wire_core::PublicError;

use crate::Limits;

/// Idleness is detected at most one such fraction of `idle_timeout` late.
const CHECKS_PER_IDLE_TIMEOUT: u32 = 16;

pub(super) struct Timeouts {
    timer: Option<Pin<Box<Sleep>>>,
    started_at: Instant,
    active_at: Instant,
    /// Whether the harness has yielded, or waited for its reader, since the last check.
    pub was_active: bool,
}

impl Timeouts {
    pub fn start() -> Self {
        let now = Instant::now();
        Self { timer: None, started_at: now, active_at: now, was_active: false }
    }

    /// Returns the error of a timeout that has expired. `cx` must always be of the same task, as
    /// its waker is registered only once for each period.
    #[inline]
    pub fn check(&mut self, cx: &mut Context<'_>, limits: &Limits) -> Result<(), PublicError> {
        while self.timer.as_ref().is_none_or(|timer| timer.is_elapsed()) {
            self.restart_timer(cx, limits)?;
        }
        Ok(())
    }

    #[cold]
    fn restart_timer(&mut self, cx: &mut Context<'_>, limits: &Limits) -> Result<(), PublicError> {
        let (Limits { turn_timeout, idle_timeout, .. }, now) = (*limits, Instant::now());
        if mem::take(&mut self.was_active) {
            self.active_at = now;
        }
        let turn_remaining = turn_timeout.saturating_sub(now - self.started_at);
        let idle_remaining = idle_timeout.saturating_sub(now - self.active_at);
        if turn_remaining.is_zero() {
            let message = format!("The turn exceeded its time limit of {turn_timeout:?}.");
            return Err(PublicError::new("turn_timeout", message));
        } else if idle_remaining.is_zero() {
            let message = format!("The agent produced no event for {idle_timeout:?}.");
            return Err(PublicError::new("idle_timeout", message));
        }
        let period = turn_remaining.min(idle_remaining).min(idle_timeout / CHECKS_PER_IDLE_TIMEOUT);
        let timer = self.timer.insert(Box::pin(sleep(period)));
        // With the task's cooperative budget exhausted, the poll would not register the timer.
        let _ = pin!(unconstrained(timer)).poll(cx);
        Ok(())
    }
}
