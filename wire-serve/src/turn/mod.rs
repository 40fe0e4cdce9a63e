//! One turn, from taking its session to freeing it.
//!
//! A turn is a task of its own that writes to the store, and every reader reads from there. So
//! the reader that started a turn is no different from one that rejoins it.

mod driver;
mod envelopes;
mod event;
mod failure;
mod failure_text;
mod input;
mod line;
mod log;
mod policy;
mod relay;
mod spawn;
mod timeouts;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};
use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::Instrument;
use wire_core::PublicError;

use self::driver::Driver;
pub(crate) use self::event::{Harness, erase};
pub use self::event::{HarnessLine, TurnEvent};
pub use self::input::{SessionGuard, Turn};
pub(crate) use self::policy::Policy;
use crate::admission::Permit;
use crate::edge::Shared;
use crate::input::Reservation;
use crate::refusal::Refusal;
use crate::store::{Protocol, Reader, RunKey, StoreError, Writer};

/// The error of a harness that cannot start. If a stream fails with it on its first poll, the client
/// gets 503 instead of a stream. The run is stored with this error, so its `runId` is used; see
/// [`Builder::readiness_check`](crate::Builder::readiness_check) for a check that precedes that.
pub const HARNESS_UNAVAILABLE: PublicError = PublicError {
    code: Cow::Borrowed("harness_unavailable"),
    message: Cow::Borrowed("The agent cannot be started."),
};

const MAX_POLL_INTERVAL: Duration = Duration::from_millis(500);

type Started = oneshot::Sender<Result<Reader, Refusal>>;

/// Starts the turn's task, and returns its first reader.
pub(crate) async fn start(
    edge: &Arc<Shared>,
    protocol: Protocol,
    turn: Turn,
    reservation: Reservation,
) -> Result<Reader, Refusal> {
    let span = tracing::info_span!(
        "turn",
        subject = turn.identity.subject(),
        thread = turn.input.thread_id,
        run = turn.input.run_id,
    );

    // The task takes the session too, so that a client which leaves cannot stop that halfway.
    let (started, reader) = oneshot::channel();
    let begin = Box::pin(begin(edge.clone(), protocol, turn, started));
    let input_bytes = reservation.size_bytes();
    let task = async move {
        // Apart from the `if`, which would keep the future's memory for the whole turn.
        let begun = begin.await;
        if let Some((mut driver, permits)) = begun {
            driver.run().await;
            driver.close().await;
            drop((reservation, permits));
        }
    };
    spawn::spawn_turn(input_bytes, task.instrument(span)).map_err(|error| {
        tracing::error!(%error, "cannot create a thread for a turn");
        Refusal::OutOfResources
    })?;
    reader.await.unwrap_or(Err(Refusal::RunLost))
}

/// Part of the turn's task, so that a large input is dropped on its thread when it is rejected too.
async fn begin(
    edge: Arc<Shared>,
    protocol: Protocol,
    turn: Turn,
    started: Started,
) -> Option<(Box<Driver>, (Permit, TaskTrackerToken))> {
    let admitted = async {
        let permits = admit_turn(&edge, protocol, &turn)?;
        let key = RunKey {
            subject: turn.identity.subject.clone(),
            session: turn.identity.session,
            run_id: turn.input.run_id.clone(),
        };
        Ok((permits, take_session(&edge, &key, protocol, &started).await?))
    };
    match admitted.await {
        Ok((permits, (writer, reader))) => {
            let mut driver = Box::new(Driver::new(edge, protocol, turn, writer));
            // If the client has left, the turn sees that it has no reader.
            let reader = (!started.is_closed()).then_some(reader);
            let result = driver.start().await;
            if let Some(reader) = reader {
                let _ = started.send(result.map(|()| reader));
            }
            Some((driver, permits))
        }
        Err(refusal) => {
            let _ = started.send(Err(refusal));
            None
        }
    }
}

fn admit_turn(
    edge: &Shared,
    protocol: Protocol,
    turn: &Turn,
) -> Result<(Permit, TaskTrackerToken), Refusal> {
    if protocol == Protocol::Events && edge.policy.agui_only {
        return Err(Refusal::EnvelopesDisabled);
    }
    let open = edge.lifecycle.open_turn()?;
    let permit = edge.admission.turn(&turn.identity, &edge.limits)?;
    (edge.readiness_check)().map_err(|error| {
        tracing::error!(error = edge.policy.redactor.describe(&*error), "the harness is not ready");
        Refusal::HarnessUnavailable
    })?;
    Ok((permit, open))
}

async fn take_session(
    edge: &Shared,
    key: &RunKey,
    protocol: Protocol,
    started: &Started,
) -> Result<(Box<dyn Writer>, Reader), Refusal> {
    let (limits, since) = (&edge.limits, Instant::now());
    // The holder's stream may take `wind_down`, and then its guards.
    let max_wait = limits.session_wait.saturating_add(limits.wind_down.saturating_mul(2));
    let (mut ending_seen_at, mut pause, mut has_warned) = (since, Duration::from_millis(1), false);
    loop {
        match edge.store.begin(key, protocol, limits.queue_bytes).await {
            // A turn that has ended is sure to let go, so waiting for it beats a refusal.
            Err(StoreError::Busy { ending: true }) if since.elapsed() < max_wait => {
                ending_seen_at = Instant::now();
                if !has_warned && since.elapsed() >= limits.session_wait {
                    has_warned = true;
                    tracing::warn!("waiting for the session's previous turn to exit");
                }
            }
            // Another waiting turn may have taken the session since.
            Err(StoreError::Busy { ending: false })
                if ending_seen_at.elapsed() < limits.session_wait => {}
            Err(StoreError::Busy { .. }) => return Err(Refusal::SessionBusy),
            taken => return taken.map_err(|error| edge.refusal(error)),
        }
        sleep(pause).await;
        // A long save is polled less often.
        let max_pause = (since.elapsed() / 50).clamp(Duration::from_millis(20), MAX_POLL_INTERVAL);
        pause = (pause * 2).min(max_pause);
        if started.is_closed() || edge.lifecycle.is_stopping() {
            return Err(Refusal::ShuttingDown);
        }
    }
}
