//! The endpoint and its settings.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use agui_observer::Processor;
use axum::Router;
use axum::http::request::Parts;
use futures_util::Stream;
use futures_util::future::BoxFuture;
use tokio::net::TcpListener;

use crate::admission::Admission;
use crate::input::InputBudget;
use crate::lifecycle::Lifecycle;
use crate::listener::Listener;
use crate::log::Redactor;
use crate::origin::Origins;
use crate::refusal::Refusal;
use crate::store::{MemoryStore, Store, StoreError};
use crate::turn::{self, Harness, Policy, Turn, TurnEvent};
use crate::{Authenticator, Issuer, Limits};

/// An authenticated endpoint for a harness. Clones share their turns.
///
/// The [crate's front page](crate) has an example.
#[derive(Clone)]
pub struct Edge(Arc<Shared>);

type ReadinessCheck = Box<dyn Fn() -> Result<(), Box<dyn Error + Send + Sync>> + Send + Sync>;

pub(crate) struct Shared {
    pub authenticator: Box<dyn AnyAuthenticator>,
    pub issuer: Issuer,
    pub store: Box<dyn Store>,
    pub harness: Harness,
    pub readiness_check: ReadinessCheck,
    pub policy: Policy,
    pub linger: Duration,
    pub limits: Limits,
    pub origins: Origins,
    pub admission: Admission,
    pub input_budget: Arc<InputBudget>,
    pub lifecycle: Lifecycle,
}

impl Edge {
    /// Begins an endpoint whose callers `authenticator` names and whose sessions `issuer` selects.
    pub fn builder(authenticator: impl Authenticator, issuer: Issuer) -> Builder {
        Builder {
            authenticator: Box::new(authenticator),
            issuer,
            store: Box::new(MemoryStore::default()),
            readiness_check: Box::new(|| Ok(())),
            policy: Policy::default(),
            linger: Duration::ZERO,
            limits: Limits::default(),
            origins: Origins::default(),
        }
    }

    /// The routes, to nest or merge. Serve them on [`listener`](Self::listener).
    pub fn router<S>(&self) -> Router<S> {
        crate::http::router(self.0.clone())
    }

    /// Wraps a listener for [`axum::serve()`], so that each write leaves at once (`TCP_NODELAY`),
    /// connections are closed when they stall, idle or send a request's head too slowly, and a
    /// process without file descriptors responds with 503. This covers your own routes too.
    ///
    /// On any other listener, a stalled client loses its stream but keeps its socket, and request
    /// heads have no timeout.
    ///
    /// axum gives `ConnectInfo<SocketAddr>` only for listeners that it knows, so for that add
    /// [`.tap_io(|_| ())`](axum::serve::ListenerExt::tap_io).
    pub fn listener(
        &self,
        tcp: TcpListener,
    ) -> impl axum::serve::Listener<Addr = SocketAddr> + use<> {
        Listener::new(tcp, self.0.limits)
    }

    /// Serves the routes until [`shutdown`](Self::shutdown) is called, and the last
    /// responses are sent or 5 seconds have passed.
    ///
    /// # Errors
    ///
    /// Those of [`axum::serve()`].
    pub async fn serve(&self, tcp: TcpListener) -> io::Result<()> {
        let closed = || self.0.lifecycle.closed.clone().cancelled_owned();
        // Given a plain router, axum copies its tables for each connection.
        let server = axum::serve(self.listener(tcp), self.router().into_make_service());
        let overdue = async {
            closed().await;
            tokio::time::sleep(self.0.limits.get_drain_timeout()).await;
        };
        tokio::select! {
            served = server.with_graceful_shutdown(closed()) => served?,
            () = overdue => return Ok(()),
        }
        // axum does not wait for sockets.
        self.shutdown().await;
        Ok(())
    }

    /// Refuses new turns, ends each running one with an error event, and closes the sockets.
    ///
    /// Resolves once every harness stream is dropped and every session is free. Await it in the
    /// future given to `with_graceful_shutdown`, which would else wait for the turns to finish.
    pub async fn shutdown(&self) {
        self.0.lifecycle.shut_down(self.0.limits.get_drain_timeout()).await;
    }

    /// How many sessions have a turn running or starting on this replica.
    pub fn active_turns(&self) -> usize {
        self.0.admission.active_turns()
    }
}

impl fmt::Debug for Edge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shared { linger, limits, .. } = &*self.0;
        f.debug_struct("Edge")
            .field("linger", linger)
            .field("limits", limits)
            .finish_non_exhaustive()
    }
}

impl Shared {
    /// What a client may learn of a store's error; the rest goes to the log.
    pub fn refusal(&self, error: StoreError) -> Refusal {
        match error {
            StoreError::Duplicate => Refusal::DuplicateRun { rejoin: String::new() },
            StoreError::Busy { .. } => Refusal::SessionBusy,
            StoreError::TooManyRuns => Refusal::TooManyRuns,
            StoreError::Unknown => Refusal::UnknownRun,
            StoreError::Gone => Refusal::EventsGone,
            StoreError::Ahead => Refusal::InvalidPosition,
            StoreError::Lost => Refusal::RunLost,
            StoreError::Unavailable(cause) => {
                tracing::error!(error = self.policy.redactor.describe(&*cause), "the store failed");
                Refusal::StoreUnavailable
            }
        }
    }
}

/// The settings of an [`Edge`]. Each default is the safe choice.
#[must_use]
pub struct Builder {
    authenticator: Box<dyn AnyAuthenticator>,
    issuer: Issuer,
    store: Box<dyn Store>,
    readiness_check: ReadinessCheck,
    policy: Policy,
    linger: Duration,
    limits: Limits,
    origins: Origins,
}

impl Builder {
    /// Keeps runs and session locks in `store` in place of this process's memory.
    pub fn store(self, store: impl Store) -> Self {
        Self { store: Box::new(store), ..self }
    }

    /// Lets a turn go on this long with no reader, so that its client can rejoin. By default a
    /// disconnect cancels the turn at once.
    pub fn linger(self, linger: Duration) -> Self {
        Self { linger, ..self }
    }

    /// Replaces the default limits.
    ///
    /// # Panics
    ///
    /// If `keep_alive`, `stall` or a field that ends in `_timeout` is zero.
    #[track_caller]
    pub fn limits(self, limits: Limits) -> Self {
        for (name, duration) in [
            ("keep_alive", limits.keep_alive),
            ("stall", limits.stall),
            ("request_timeout", limits.request_timeout),
            ("connection_idle_timeout", limits.connection_idle_timeout),
            ("turn_timeout", limits.turn_timeout),
            ("idle_timeout", limits.idle_timeout),
        ] {
            assert!(
                !duration.is_zero(),
                "`{name}` must be above zero; `Duration::MAX` disables it"
            );
        }
        Self { limits, ..self }
    }

    /// Calls `check` before each turn is stored. If it fails, the error is logged and the client
    /// gets 503 `harness_unavailable`, and can retry with the same `runId`. It must not block.
    pub fn readiness_check<E: Into<Box<dyn Error + Send + Sync>>>(
        self,
        check: impl Fn() -> Result<(), E> + Send + Sync + 'static,
    ) -> Self {
        Self { readiness_check: Box::new(move || check().map_err(Into::into)), ..self }
    }

    /// Opens CORS and the socket to the pages of one more origin, such as
    /// `https://app.example.com`. By default only the server's own pages are let in.
    ///
    /// # Panics
    ///
    /// If `origin` is not a scheme and a host with an optional port. There is no wildcard.
    #[track_caller]
    pub fn allow_origin(mut self, origin: &str) -> Self {
        self.origins.allow(origin);
        self
    }

    /// Passes the text of every error through `redact` before it is logged.
    pub fn redact_log(mut self, redact: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        self.policy.redactor = Redactor::new(redact);
        self
    }

    /// Also sends the events whose metadata has `display: false`, such as injected context.
    pub fn send_hidden_events(mut self) -> Self {
        self.policy.send_hidden_events = true;
        self
    }

    /// Sends a failed tool's own text to the client. It often holds paths and secrets.
    pub fn reveal_tool_failures(mut self) -> Self {
        self.policy.reveal_tool_failures = true;
        self
    }

    /// Sets the prefix of the CUSTOM events that your own event types become. The default is `app`.
    pub fn vendor(mut self, vendor: &str) -> Self {
        self.policy.observer = self.policy.observer.with_vendor(vendor);
        self
    }

    /// Adds a processor, which may edit or omit AG-UI events.
    ///
    /// Envelopes would show what it hides, so an endpoint with a processor refuses to send them.
    pub fn processor(mut self, processor: impl Processor + 'static) -> Self {
        self.policy.observer = self.policy.observer.with_processor(processor);
        self.policy.agui_only = true;
        self
    }

    /// Finishes with the function that runs one turn.
    ///
    /// It is called once the turn holds its session. Its stream is polled only as fast as the
    /// client reads, and is dropped to cancel the turn, before the session is freed. The stream
    /// must yield a final event, such as [`Item::finished`](agui_observer::Item::finished):
    /// one that just ends was cut short, and the client gets an error.
    pub fn build<S, Kind>(self, harness: impl Fn(Turn) -> S + Send + Sync + 'static) -> Edge
    where
        S: Stream<Item: TurnEvent<Kind>> + Send + 'static,
        Kind: 'static,
    {
        let Self { authenticator, issuer, store, readiness_check, policy, linger, limits, origins } =
            self;
        Edge(Arc::new(Shared {
            harness: turn::erase(harness),
            admission: Admission::default(),
            input_budget: InputBudget::new(&limits),
            lifecycle: Lifecycle::default(),
            readiness_check,
            authenticator,
            issuer,
            store,
            policy: policy.finish(&limits),
            linger,
            limits,
            origins,
        }))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}

/// [`Authenticator`] as a trait object.
pub(crate) trait AnyAuthenticator: Send + Sync {
    fn subject<'a>(&'a self, request: &'a Parts) -> BoxFuture<'a, Option<String>>;
}

impl<A: Authenticator> AnyAuthenticator for A {
    fn subject<'a>(&'a self, request: &'a Parts) -> BoxFuture<'a, Option<String>> {
        Box::pin(self.authenticate(request))
    }
}
