//! The store that replicas share.
//!
//! A run's owner is the only writer of its stream, and each write checks the session's lease in
//! the same script. Messages on a replica's channel only say "look again"; every waiter also looks
//! at each heartbeat, so a lost message delays and never hangs.
//!
//! An event's position fixes its content, and readers check that positions are consecutive. A
//! failover that loses writes can therefore end a stream in an error, but cannot alter it.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use self::connection::RedisConnection;
pub use self::options::RedisOptions;
use self::options::{Endpoint, Timing};
use self::script::{Keys, script};
use super::budget::Budget;
use super::{Protocol, Reader, Reply, Retention, RunKey, Store, StoreError, Writer};
use crate::Issuer;

mod connection;
mod node;
mod options;
mod owner;
mod reader;
mod reclaim;
mod script;
mod topology;
mod waiters;

/// The version of the stored format, which `docs/resuming.md` describes.
const FORMAT_VERSION: u32 = 1;

/// Keeps runs in Redis (6.2 or later) or Valkey, so that any replica can serve a rejoin or a
/// cancel and a session has one turn across them all. Clones share their connections.
///
/// ```no_run
/// use wire_serve::Issuer;
/// use wire_serve::store::{RedisStore, Retention};
///
/// # async fn connect() -> Result<(), Box<dyn std::error::Error>> {
/// let issuer = Issuer::from_key_file("/etc/my-agent/id-key")?;
/// let store = RedisStore::connect("redis://127.0.0.1", &issuer, Retention::default()).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct RedisStore {
    connection: Arc<RedisConnection>,
    budget: Arc<Budget>,
    issuer: Issuer,
}

/// Why [`RedisStore::connect`] failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RedisConnectError {
    /// The URL is wrong, or the server is down or refuses.
    #[error("cannot connect to Redis")]
    Unreachable(#[source] Box<dyn Error + Send + Sync>),
    /// The [`RedisOptions`] or the URL's parameters are invalid, or do not match the server.
    #[error("invalid Redis options: {0}")]
    InvalidOptions(String),
    /// Other replicas issue their session ids from another key.
    #[error(
        "this replica's id key (fingerprint {ours}) differs from the one that Redis records \
         ({theirs}), so the replicas would disagree on every session. Give them all the same key \
         file. To change the key, stop every replica and run `DEL wire:id-key` in Redis"
    )]
    KeyMismatch {
        /// The fingerprint of this replica's key.
        ours: String,
        /// The fingerprint in Redis.
        theirs: String,
    },
}

impl RedisStore {
    /// Connects to a server, a cluster or Sentinel, and reconnects by itself from then on.
    ///
    /// `url` is `redis://`, `rediss://` for TLS, or `unix://`, with these optional parameters:
    ///
    /// | Parameter | Meaning |
    /// |---|---|
    /// | `node=HOST:PORT` | Another cluster node or Sentinel to try; may be repeated |
    /// | `sentinel=NAME` | The URL names Sentinels, which monitor the primary under this name |
    /// | `sentinel_username`, `sentinel_password` | The Sentinels' own credentials |
    ///
    /// TLS uses the process's rustls provider, and installs aws-lc-rs as that if there is none yet.
    ///
    /// # Errors
    /// If Redis cannot be reached, or records another key than `issuer`'s.
    pub async fn connect(
        url: &str,
        issuer: &Issuer,
        retention: Retention,
    ) -> Result<Self, RedisConnectError> {
        Self::connect_with(url, issuer, retention, RedisOptions::default()).await
    }

    /// Like [`connect`](Self::connect), with a lease time, a private CA or a client certificate.
    ///
    /// # Errors
    /// As `connect`, or if `options` are invalid.
    pub async fn connect_with(
        url: &str,
        issuer: &Issuer,
        retention: Retention,
        options: RedisOptions,
    ) -> Result<Self, RedisConnectError> {
        let timing = Timing::new(options.lease, retention.time)?;
        let endpoint = Endpoint::parse(url, options)?;
        let connection = RedisConnection::open(endpoint, timing, issuer.fingerprint()).await?;
        Ok(Self { connection, budget: Budget::new(retention), issuer: issuer.clone() })
    }
}

impl From<redis::RedisError> for RedisConnectError {
    fn from(error: redis::RedisError) -> Self {
        Self::Unreachable(error.to_string().into())
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore").finish_non_exhaustive()
    }
}

impl Store for RedisStore {
    fn begin<'a>(
        &'a self,
        run: &'a RunKey,
        protocol: Protocol,
        window: usize,
    ) -> Reply<'a, (Box<dyn Writer>, Reader)> {
        Box::pin(owner::begin(self, run, protocol, window))
    }

    fn follow<'a>(&'a self, run: &'a RunKey, after: u64) -> Reply<'a, (Protocol, Option<Reader>)> {
        Box::pin(reader::follow(&self.connection, build_keys(run), after))
    }

    fn cancel<'a>(&'a self, run: &'a RunKey) -> Reply<'a, ()> {
        Box::pin(async move {
            let mut call = build_keys(run).build_call(script!("cancel.lua"));
            let (is_known, _) = self.connection.call_for_request::<bool>(&mut call).await?;
            is_known.then_some(()).ok_or(StoreError::Unknown)
        })
    }
}

fn build_keys(run: &RunKey) -> Keys {
    Keys::new(run.session.as_str(), &run.run_id)
}

impl Protocol {
    fn stored_name(self) -> &'static str {
        match self {
            Self::AgUi => "agui",
            Self::Events => "events",
        }
    }
}

fn unavailable(cause: impl Into<Box<dyn Error + Send + Sync>>) -> StoreError {
    StoreError::Unavailable(cause.into())
}
