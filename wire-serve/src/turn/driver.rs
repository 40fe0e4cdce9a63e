//! Polls a harness as fast as its readers allow, and ends its stream whatever happens.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::future::{BoxFuture, poll_immediate};
use tokio::task::yield_now;
use tokio::time::{Sleep, sleep, timeout};
use tokio_util::task::TaskTracker;
use wire_core::PublicError;

use super::event::Events;
use super::failure::{self, Failure};
use super::relay::Relay;
use super::timeouts::Timeouts;
use super::{HARNESS_UNAVAILABLE, Turn};
use crate::edge::Shared;
use crate::frames::Frames;
use crate::refusal::Refusal;
use crate::store::{Protocol, Stop, Writer};

/// How many items one poll takes at most, since an item may add nothing to the batch.
const ITEMS_PER_POLL: usize = 2048;
/// How many errors are logged of a harness that has yielded its terminal event.
const MAX_LATE_ERRORS: usize = 8;

pub(super) struct Driver {
    edge: Arc<Shared>,
    /// Waits here until the first poll, so that a turn whose client has left costs nothing.
    turn: Option<Box<Turn>>,
    events: Option<Pin<Box<dyn Events>>>,
    relay: Relay,
    writer: Box<dyn Writer>,
    /// Runs while nobody reads.
    linger: Option<Pin<Box<Sleep>>>,
    timeouts: Timeouts,
    /// The result of the poll in `start`, for `run` to act on.
    first_pause: Option<Pause>,
    guards: TaskTracker,
}

/// Why the harness is polled no further for now.
enum Pause {
    /// It has more, but other tasks need the thread.
    Busy,
    /// It gave its final event.
    Finished,
    Cancelled(&'static str),
    Failed(Failure),
}

impl Driver {
    pub fn new(edge: Arc<Shared>, protocol: Protocol, turn: Turn, writer: Box<dyn Writer>) -> Self {
        let relay = Relay::new(&edge, protocol, &turn);
        let (guards, turn) = (turn.guards.clone(), Some(Box::new(turn)));
        let mut driver = Self {
            edge,
            turn,
            events: None,
            relay,
            writer,
            linger: None,
            timeouts: Timeouts::start(),
            first_pause: None,
            guards,
        };
        driver.write(Relay::start);
        driver
    }

    /// Polls the harness once before the response is sent, so that a failure to start gives 503.
    pub async fn start(&mut self) -> Result<(), Refusal> {
        self.first_pause = poll_immediate(poll_fn(|cx| self.poll(cx))).await;
        match &self.first_pause {
            Some(Pause::Failed(error)) if failure::public_form(error) == HARNESS_UNAVAILABLE => {
                Err(Refusal::HarnessUnavailable)
            }
            _ => Ok(()),
        }
    }

    pub async fn run(&mut self) {
        // The task's waker never changes, so it is registered once: that takes a lock which all
        // turns share, and a token should not pay for it.
        let edge = self.edge.clone();
        let mut alarm = pin!(edge.lifecycle.alarm());
        let _ = poll_immediate(&mut alarm).await;
        loop {
            let pause = match self.first_pause.take() {
                Some(pause) => pause,
                None => poll_fn(|cx| self.poll(cx)).await,
            };
            match pause {
                Pause::Busy => {}
                Pause::Finished => break,
                Pause::Cancelled(cause) => {
                    tracing::info!(cause, "turn cancelled");
                    self.drop_harness();
                    return self.write(Relay::cancel);
                }
                Pause::Failed(error) => {
                    let public = self.log_failure(error);
                    self.drop_harness();
                    return self.write(|relay, frames| relay.fail(public, frames));
                }
            }
            yield_now().await;
        }
        Box::pin(self.wind_down()).await;
        self.drop_harness();
    }

    /// Frees the session, once nothing of the harness's holds it.
    pub fn close(self) -> BoxFuture<'static, ()> {
        let (limit, Self { guards, writer, .. }) = (self.edge.limits.wind_down, self);
        Box::pin(async move {
            guards.close();
            if timeout(limit, guards.wait()).await.is_err() {
                tracing::error!(?limit, "freed a session whose guard was not dropped");
            }
            writer.close().await;
        })
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Pause> {
        if self.edge.lifecycle.is_stopping() {
            return Poll::Ready(failed(Refusal::ShuttingDown));
        }
        let status = self.writer.status(cx);
        match status.stop {
            Some(Stop::Cancelled) => return Poll::Ready(Pause::Cancelled("request")),
            Some(Stop::Replaced) => return Poll::Ready(Pause::Cancelled("replaced")),
            Some(Stop::Lost) => return Poll::Ready(failed(Refusal::StoreUnavailable)),
            None => {}
        }
        if status.read {
            self.linger = None;
        } else if self.poll_linger(cx).is_ready() {
            return Poll::Ready(Pause::Cancelled("no reader"));
        }
        if let Err(error) = self.timeouts.check(cx, &self.edge.limits) {
            return Poll::Ready(Pause::Failed(error.into()));
        }
        if !status.room {
            self.timeouts.was_active = true;
            return Poll::Pending;
        }
        self.write_with(|driver, frames| driver.poll_harness(cx, frames))
    }

    fn poll_linger(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.edge.linger.is_zero() {
            return Poll::Ready(());
        }
        self.linger.get_or_insert_with(|| Box::pin(sleep(self.edge.linger))).as_mut().poll(cx)
    }

    /// Takes all that is ready into one batch, and never waits for more.
    fn poll_harness(&mut self, cx: &mut Context<'_>, frames: &mut Frames) -> Poll<Pause> {
        let (mut whole, had_ended) = (frames.mark(), self.relay.has_ended());
        let polled = catch_unwind(AssertUnwindSafe(|| {
            if let Some(turn) = self.turn.take() {
                self.events = Some((self.edge.harness)(*turn));
            }
            let events = self.events.as_mut().expect("the stream is dropped last");
            for _ in 0..ITEMS_PER_POLL {
                let item = ready!(events.as_mut().poll_relay(cx, &mut self.relay, frames));
                self.timeouts.was_active = true;
                match item {
                    Some(Ok(())) if self.relay.has_ended() != had_ended => {
                        return Poll::Ready(Pause::Finished);
                    }
                    Some(Ok(())) if frames.is_full() => break,
                    Some(Ok(())) => whole = frames.mark(),
                    Some(Err(error)) => return Poll::Ready(Pause::Failed(error)),
                    None if had_ended => return Poll::Ready(Pause::Finished),
                    None => return Poll::Ready(Pause::Failed(EARLY_END.into())),
                }
            }
            Poll::Ready(Pause::Busy)
        }));
        polled.unwrap_or_else(|panic| {
            frames.rewind(whole);
            self.drop_harness();
            Poll::Ready(Pause::Failed(failure::from_panic(&*panic)))
        })
    }

    /// Lets a harness that has given its final event finish its work, such as saving the session.
    async fn wind_down(&mut self) {
        let limit = self.edge.limits.wind_down;
        let drain = async {
            let mut error_count = 0;
            while self.events.is_some() {
                let pause = poll_fn(|cx| match self.writer.status(cx).stop {
                    // Another replica may be about to start the session's next turn.
                    Some(Stop::Lost) => {
                        tracing::error!(
                            "dropped a harness whose session lock was lost; its state may be unsaved"
                        );
                        Poll::Ready(Pause::Finished)
                    }
                    _ => self.write_with(|driver, frames| driver.poll_harness(cx, frames)),
                });
                match pause.await {
                    Pause::Busy => yield_now().await,
                    // The client has its result, so an invalid item must not interrupt the save.
                    Pause::Failed(error) => {
                        error_count += 1;
                        if error_count <= MAX_LATE_ERRORS {
                            self.log_failure(error);
                        }
                        yield_now().await;
                    }
                    Pause::Finished | Pause::Cancelled(_) => return,
                }
            }
        };
        if timeout(limit, drain).await.is_err() {
            tracing::error!(
                ?limit,
                "dropped a harness that exceeded wind_down; its state may be unsaved"
            );
        }
    }

    fn write(&mut self, events: impl FnOnce(&mut Relay, &mut Frames)) {
        self.write_with(|driver, frames| events(&mut driver.relay, frames));
    }

    fn write_with<T>(&mut self, fill: impl FnOnce(&mut Self, &mut Frames) -> T) -> T {
        let mut frames = self.relay.open_batch();
        let result = fill(self, &mut frames);
        if let Some(batch) = self.relay.close_batch(frames) {
            self.writer.append(batch);
        }
        result
    }

    fn drop_harness(&mut self) {
        let events = AssertUnwindSafe(self.events.take());
        if let Err(panic) = catch_unwind(move || drop(events)) {
            self.log_failure(failure::from_panic(&*panic));
        }
    }

    /// Logs the whole error, and returns what a client may know of it.
    fn log_failure(&self, error: Failure) -> PublicError {
        tracing::error!(error = self.edge.policy.redactor.describe(&*error), "the turn failed");
        failure::public_form(&error)
    }
}

const EARLY_END: &str = "the harness's stream ended before its final event";

fn failed(reason: Refusal) -> Pause {
    Pause::Failed(Box::new(PublicError::from(reason)))
}
