//! What a harness is given.

use std::fmt;

use agui_observer::model::RunAgentInput;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::{Identity, Issuer};

/// What a harness is given to run one turn.
#[derive(Clone)]
pub struct Turn {
    /// Who is calling, and their session. Select context and sandbox by this alone.
    pub identity: Identity,
    /// What the client sent. It is well formed, but nothing in it is proof of anything.
    pub input: RunAgentInput,
    pub(super) guards: TaskTracker,
}

impl Turn {
    /// The turn that an edge with this `issuer` would run for `subject`. With it a harness can be
    /// tested without a server.
    ///
    /// ```
    /// use agui_observer::model::RunAgentInput;
    /// use wire_serve::{Issuer, Turn};
    ///
    /// let issuer = Issuer::random();
    /// let input = RunAgentInput { thread_id: "t".into(), ..Default::default() };
    /// let turn = Turn::new(&issuer, "ada", input);
    /// assert_eq!(turn.identity.session(), issuer.issue("ada", "t"));
    /// ```
    pub fn new(issuer: &Issuer, subject: &str, input: RunAgentInput) -> Self {
        let session = issuer.issue(subject, &input.thread_id);
        let identity = Identity { subject: subject.to_owned(), session };
        Self { identity, input, guards: TaskTracker::new() }
    }

    /// Keeps the session's next turn waiting, on every replica, until the guard is dropped or
    /// [`Limits::wind_down`](crate::Limits::wind_down) has passed since this turn's stream was.
    ///
    /// Take one before the stream ends, for a task or a process that cannot stop at once.
    ///
    /// ```
    /// # async fn work_until(_: tokio::sync::oneshot::Receiver<()>) {}
    /// # async fn stop_sandbox() {}
    /// # fn harness(turn: wire_serve::Turn, stream_dropped: tokio::sync::oneshot::Receiver<()>) {
    /// let guard = turn.hold_session();
    /// tokio::spawn(async move {
    ///     work_until(stream_dropped).await;
    ///     stop_sandbox().await;
    ///     drop(guard);
    /// });
    /// # }
    /// ```
    pub fn hold_session(&self) -> SessionGuard {
        SessionGuard { _token: self.guards.token() }
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { identity, input, .. } = self;
        let mut turn = f.debug_struct("Turn");
        turn.field("identity", identity).field("input", input).finish_non_exhaustive()
    }
}

/// Holds a turn's session until it is dropped. [`Turn::hold_session`] makes one.
#[derive(Clone, Debug)]
#[must_use = "the session is held only until the guard is dropped"]
pub struct SessionGuard {
    _token: TaskTrackerToken,
}
