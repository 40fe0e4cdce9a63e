//! The order of a shutdown: turns end first, then the readers that carry their endings.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::refusal::Refusal;

#[derive(Default)]
pub(crate) struct Lifecycle {
    /// Turns must end.
    stopping: AtomicBool,
    stop: Notify,
    /// Readers must end, also those of another replica's runs.
    pub closed: CancellationToken,
    turns: TaskTracker,
    sockets: TaskTracker,
}

impl Lifecycle {
    #[inline]
    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::SeqCst)
    }

    /// Once polled, it wakes the task when [`is_stopping`](Self::is_stopping) turns true.
    pub fn alarm(&self) -> Notified<'_> {
        self.stop.notified()
    }

    pub fn open_turn(&self) -> Result<TaskTrackerToken, Refusal> {
        self.admit(self.turns.token())
    }

    pub fn open_socket(&self) -> Result<TaskTrackerToken, Refusal> {
        self.admit(self.sockets.token())
    }

    /// The token exists before the check, so a shutdown that begins between the two awaits it.
    fn admit(&self, token: TaskTrackerToken) -> Result<TaskTrackerToken, Refusal> {
        if self.is_stopping() { Err(Refusal::ShuttingDown) } else { Ok(token) }
    }

    pub async fn shut_down(&self, drain_timeout: Duration) {
        self.stopping.store(true, Ordering::SeqCst);
        self.stop.notify_waiters();
        self.turns.close();
        self.turns.wait().await;
        self.closed.cancel();
        self.sockets.close();
        let _ = timeout(drain_timeout, self.sockets.wait()).await;
    }
}
