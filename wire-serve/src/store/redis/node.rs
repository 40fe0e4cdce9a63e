//! One Redis server or Sentinel, and this replica's command connection to it.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ErrorKind, FromRedisValue, RedisError,
    RedisResult, Script, ServerErrorKind, Value,
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

use super::script::Call;
use crate::store::lock;

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// Longer, as the first TLS handshake also loads certificates and seeds the random generator.
const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// A connection that takes longer over a reply is replaced, while the lease has time left.
pub(super) const RESPONSE_TIMEOUT: Duration = Duration::from_secs(2);
/// The response timeout is extended by the time that the bytes in flight take at this rate.
const MIN_BYTES_PER_MILLISECOND: usize = 16 << 10;
/// The limit on bytes in flight, so that no renewal waits long behind a burst.
const MAX_BYTES_IN_FLIGHT: usize = 32 << 20;

pub(super) struct Node {
    pub client: Client,
    /// A script that only this replica loads. A server that no longer has it was restarted or
    /// replaced. `INFO` would tell the same, but ACLs commonly deny it.
    restart_marker: Arc<Script>,
    grace_period: Duration,
    grace_period_end: Mutex<Option<Instant>>,
    connection: Mutex<Option<Arc<NodeConnection>>>,
    /// Locked while connecting, so that concurrent callers share one attempt.
    history: tokio::sync::Mutex<ConnectHistory>,
    bytes_in_flight: Arc<Semaphore>,
    /// When memory was last reclaimed on this server; locked during a pass.
    pub reclaimed_at: tokio::sync::Mutex<Option<Instant>>,
}

pub(super) struct NodeConnection {
    commands: MultiplexedConnection,
    pub mode: Mode,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Standalone,
    Cluster,
    Sentinel,
}

#[derive(Default)]
struct ConnectHistory {
    has_connected: bool,
    last_failure: Option<(Instant, RedisError)>,
}

impl Node {
    pub fn new(client: Client, restart_marker: Arc<Script>, grace_period: Duration) -> Arc<Self> {
        Arc::new(Self {
            client,
            restart_marker,
            grace_period,
            grace_period_end: Mutex::default(),
            connection: Mutex::default(),
            history: Default::default(),
            bytes_in_flight: Arc::new(Semaphore::new(MAX_BYTES_IN_FLIGHT)),
            reclaimed_at: Default::default(),
        })
    }

    pub fn address(&self) -> &ConnectionAddr {
        self.client.get_connection_info().addr()
    }

    /// Marks the server as one that may lack the leases of running turns.
    pub fn start_grace_period(&self) {
        *lock(&self.grace_period_end) = Some(Instant::now() + self.grace_period);
    }

    /// The end of the latest grace period, which may have passed.
    pub fn get_grace_period_end(&self) -> Option<Instant> {
        *lock(&self.grace_period_end)
    }

    /// Waits until a call may transfer `bytes`. Keep the permit until its reply.
    pub async fn reserve_bytes(self: Arc<Self>, bytes: usize) -> OwnedSemaphorePermit {
        let permit_count = bytes.min(MAX_BYTES_IN_FLIGHT) as u32;
        let permit = Arc::clone(&self.bytes_in_flight).acquire_many_owned(permit_count).await;
        permit.expect("the semaphore is never closed")
    }

    pub async fn get_connection(&self) -> RedisResult<Arc<NodeConnection>> {
        let current = lock(&self.connection).clone();
        match current {
            Some(connection) => Ok(connection),
            None => Box::pin(self.reconnect()).await,
        }
    }

    /// Sends a command once.
    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        let connection = self.get_connection().await?;
        let mut commands = connection.commands.clone();
        self.await_reply(&connection, 0, command.query_async(&mut commands)).await
    }

    /// Runs a script once. Calls from all runs share the connection, and so are pipelined.
    pub async fn invoke<T: FromRedisValue>(
        &self,
        connection: &Arc<NodeConnection>,
        call: &Call,
    ) -> RedisResult<T> {
        const NO_SCRIPT: ErrorKind = ErrorKind::Server(ServerErrorKind::NoScript);
        let mut commands = connection.commands.clone();
        let reply = async {
            loop {
                match call.command.query_async(&mut commands).await {
                    Err(error) if error.kind() == NO_SCRIPT => {
                        Box::pin(call.script.load_async(&mut commands)).await?;
                    }
                    reply => return reply,
                }
            }
        };
        self.await_reply(connection, call.payload_bytes, reply).await
    }

    /// Discards `connection` if the reply shows that it is of no further use.
    async fn await_reply<T>(
        &self,
        connection: &Arc<NodeConnection>,
        payload_bytes: usize,
        reply: impl Future<Output = RedisResult<T>>,
    ) -> RedisResult<T> {
        let bytes_in_flight = MAX_BYTES_IN_FLIGHT - self.bytes_in_flight.available_permits();
        let transfer_millis = bytes_in_flight.max(payload_bytes) / MIN_BYTES_PER_MILLISECOND;
        let duration = RESPONSE_TIMEOUT + Duration::from_millis(transfer_millis as u64);
        let reply = with_timeout(duration, reply).await;
        // READONLY: the server was demoted, and its name may now resolve to the new primary.
        if let Err(error) = &reply
            && (error.is_io_error()
                || error.is_unrecoverable_error()
                || has_code(error, "READONLY"))
            && lock(&self.connection).take_if(|current| Arc::ptr_eq(current, connection)).is_some()
        {
            tracing::warn!(address = %self.address(), %error, "lost a connection to Redis");
        }
        reply
    }

    async fn reconnect(&self) -> RedisResult<Arc<NodeConnection>> {
        let requested_at = Instant::now();
        let mut history = self.history.lock().await;
        if let Some(connection) = lock(&self.connection).clone() {
            return Ok(connection);
        }
        if let Some((failed_at, error)) = &history.last_failure
            && requested_at < *failed_at + RETRY_INTERVAL / 2
        {
            return Err(error.clone());
        }
        let is_first = !history.has_connected && history.last_failure.is_none();
        let duration = if is_first { FIRST_CONNECT_TIMEOUT } else { CONNECT_TIMEOUT };
        let result = with_timeout(duration, self.connect(history.has_connected)).await;
        history.last_failure = result.as_ref().err().map(|error| (Instant::now(), error.clone()));
        let connection = Arc::new(result?);
        if std::mem::replace(&mut history.has_connected, true) {
            tracing::info!(address = %self.address(), "reconnected to Redis");
        }
        *lock(&self.connection) = Some(Arc::clone(&connection));
        Ok(connection)
    }

    async fn connect(&self, has_connected: bool) -> RedisResult<NodeConnection> {
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let mut commands =
            self.client.get_multiplexed_async_connection_with_config(&config).await?;
        // No ACL can deny HELLO. A proxy that does not implement it is taken for one server.
        let hello = redis::cmd("HELLO").query_async(&mut commands).await;
        let hello: HashMap<String, Value> = match hello {
            Err(error) if error.code() == Some("ERR") => HashMap::new(),
            hello => hello?,
        };
        let get_field = |name| String::from_redis_value_ref(hello.get(name)?).ok();
        let mode = match (get_field("mode").as_deref(), get_field("role").as_deref()) {
            (Some("sentinel"), _) => return Ok(NodeConnection { commands, mode: Mode::Sentinel }),
            (Some("cluster"), _) => Mode::Cluster,
            (_, Some("replica")) => {
                return Err(io::Error::other("the server is a read-only replica").into());
            }
            _ => Mode::Standalone,
        };

        let mut exists = redis::cmd("SCRIPT");
        let exists = exists.arg("EXISTS").arg(self.restart_marker.get_hash());
        let reply = commands.send_packed_command(exists).await?;
        if !matches!(redis::from_redis_value(reply), Ok((true,))) {
            if has_connected {
                self.start_grace_period();
            }
            self.restart_marker.load_async(&mut commands).await?;
        }
        Ok(NodeConnection { commands, mode })
    }
}

pub(super) async fn with_timeout<T>(
    duration: Duration,
    reply: impl Future<Output = RedisResult<T>>,
) -> RedisResult<T> {
    timeout(duration, reply).await.unwrap_or_else(|_| {
        Err(io::Error::new(io::ErrorKind::TimedOut, format!("no reply within {duration:?}")).into())
    })
}

/// Redis 6.2 reports an error inside a script as `ERR`, with the original code in the message.
pub(super) fn has_code(error: &RedisError, code: &str) -> bool {
    error.code() == Some(code)
        || error.detail().is_some_and(|detail| detail.contains(&format!("-{code} ")))
}
