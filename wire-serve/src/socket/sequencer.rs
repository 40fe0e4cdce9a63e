//! Runs a socket's commands in order, but lets those of other threads overtake a slow one.
//!
//! A `start` may wait minutes for its session's previous turn to save. Meanwhile the socket must
//! still cancel other runs, and be read for pongs.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};
use tokio::time::timeout;

/// How long a command delays the next one.
const OVERTAKE_DELAY: Duration = Duration::from_millis(250);

/// By thread id. tokio's mutex is fair, so a thread's commands keep their order.
type ThreadLocks = HashMap<String, Arc<Mutex<()>>>;

#[derive(Default)]
pub(super) struct Sequencer(Mutex<ThreadLocks>);

/// The exclusive right to begin the next command.
pub(super) struct Ticket<'a>(MutexGuard<'a, ThreadLocks>);

impl Sequencer {
    pub async fn take_ticket(&self) -> Ticket<'_> {
        Ticket(self.0.lock().await)
    }
}

impl Ticket<'_> {
    /// Runs `command` after the earlier commands for `thread_id`.
    pub async fn run_command(mut self, thread_id: &str, command: impl Future<Output = ()>) {
        self.0.retain(|_, lock| Arc::strong_count(lock) > 1);
        let thread_lock = self.0.entry(thread_id.to_owned()).or_default().clone();
        let mut command = pin!(async {
            let _guard = thread_lock.lock().await;
            command.await;
        });
        if timeout(OVERTAKE_DELAY, &mut command).await.is_err() {
            drop(self);
            command.await;
        }
    }
}
