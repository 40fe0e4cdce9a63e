//! Routes each call to its primary, and retries it through reconnections and failovers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use redis::{FromRedisValue, InfoDict, RedisError, Value};
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::node::{Node, RETRY_INTERVAL, has_code};
use super::options::{Endpoint, Timing};
use super::reclaim::reclaim_memory;
use super::script::{Call, compute_slot, script, to_millis};
use super::topology::Topology;
use super::waiters::Waiters;
use super::{RedisConnectError, unavailable};
use crate::Issuer;
use crate::store::StoreError;

/// How long a client's request is retried before it is rejected.
const REQUEST_RETRY_TIME: Duration = Duration::from_secs(1);
/// How long a client's request waits for a server that does not reply.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);
const ID_KEY: &str = "wire:id-key";

pub(super) struct RedisConnection {
    pub timing: Timing,
    pub waiters: Arc<Waiters>,
    monitor: Arc<Monitor>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

/// Keeps the topology and the record of the id key current.
struct Monitor {
    topology: Arc<Topology>,
    /// Notified when a call fails, to refresh the topology before the next heartbeat.
    call_failed: Notify,
    fingerprint: String,
    fingerprint_ttl: Duration,
    has_key_mismatch: AtomicBool,
}

impl RedisConnection {
    pub async fn open(
        endpoint: Endpoint,
        timing: Timing,
        fingerprint: String,
    ) -> Result<Arc<Self>, RedisConnectError> {
        let replica_id = Issuer::random().issue("", "").to_string();
        let topology = Topology::discover(endpoint, &replica_id, timing.grace_period).await?;
        let topology = Arc::new(topology);
        let monitor = Arc::new(Monitor {
            topology: Arc::clone(&topology),
            call_failed: Notify::new(),
            fingerprint,
            fingerprint_ttl: timing.live_run_ttl,
            has_key_mismatch: false.into(),
        });
        monitor.claim_id_key().await?;
        let waiters = Waiters::new(replica_id);
        let subscription = waiters.subscribe(topology.get_primary(compute_slot(ID_KEY))).await?;
        join_all(topology.list_primaries().into_iter().map(check_eviction_policy)).await;

        let heartbeat = timing.heartbeat;
        let tasks = [
            tokio::spawn(waiters.clone().maintain_subscription(topology, subscription, heartbeat)),
            tokio::spawn(monitor.clone().run(waiters.clone(), heartbeat)),
        ];
        Ok(Arc::new(Self { timing, waiters, monitor, _tasks: tasks.map(AbortOnDropHandle::new) }))
    }

    /// Waits until a call to `slot` may transfer `bytes`. Keep the permit until its reply.
    pub fn reserve_bytes(
        &self,
        slot: u16,
        bytes: usize,
    ) -> impl Future<Output = OwnedSemaphorePermit> + use<> {
        self.monitor.topology.get_primary(slot).reserve_bytes(bytes)
    }

    /// Runs a call for which a client waits. Returns the reply, and when its attempt was sent.
    pub async fn call_for_request<T: FromRedisValue>(
        &self,
        call: &mut Call,
    ) -> Result<(T, Instant), StoreError> {
        if self.monitor.has_key_mismatch.load(Relaxed) {
            return Err(unavailable("Redis records the fingerprint of another id key"));
        }
        let grace_period = if call.starts_run { self.timing.grace_period } else { Duration::ZERO };
        let deadline = Instant::now() + REQUEST_TIMEOUT + grace_period;
        self.call_with_retries(call, REQUEST_RETRY_TIME, deadline).await
    }

    /// Retries a call until `deadline`. Returns the reply, and when its attempt was sent.
    pub fn call_until<T: FromRedisValue>(
        &self,
        call: &mut Call,
        deadline: Instant,
    ) -> impl Future<Output = Result<(T, Instant), StoreError>> {
        self.call_with_retries(call, Duration::MAX, deadline)
    }

    /// Retries a call in the background for `duration`.
    pub fn spawn_call(self: &Arc<Self>, mut call: Call, duration: Duration) {
        let (connection, deadline) = (Arc::clone(self), Instant::now() + duration);
        tokio::spawn(
            async move { drop(connection.call_until::<Value>(&mut call, deadline).await) },
        );
    }

    /// Begins no attempt later than `retry_time` after the first failure.
    async fn call_with_retries<T: FromRedisValue>(
        &self,
        call: &mut Call,
        retry_time: Duration,
        deadline: Instant,
    ) -> Result<(T, Instant), StoreError> {
        let mut last_error = None;
        let attempts = async {
            let mut first_failure = None;
            loop {
                let node = self.monitor.topology.get_primary(call.slot);
                let error = match attempt_call(&node, call).await {
                    Ok(reply) => return Some(reply),
                    Err(error) => last_error.insert(error),
                };
                if has_code(error, "OOM") {
                    Box::pin(reclaim_memory(&node, call)).await;
                } else {
                    self.monitor.call_failed.notify_one();
                }
                match first_failure {
                    // A dropped connection is replaced without delay.
                    None => first_failure = Some(Instant::now()),
                    Some(time) if time.elapsed() >= retry_time => return None,
                    Some(_) => sleep(RETRY_INTERVAL).await,
                }
            }
        };
        let reply = timeout_at(deadline, attempts).await.ok().flatten();
        reply.ok_or_else(|| last_error.map_or_else(|| unavailable("Redis timed out"), unavailable))
    }
}

async fn attempt_call<T: FromRedisValue>(
    node: &Node,
    call: &mut Call,
) -> Result<(T, Instant), RedisError> {
    let mut connection = node.get_connection().await?;
    while call.starts_run
        && let Some(end) = node.get_grace_period_end()
        && end > Instant::now()
    {
        sleep_until(end).await;
        connection = node.get_connection().await?;
    }
    // Set first, since a timeout drops this future.
    let was_unconfirmed = std::mem::replace(&mut call.is_unconfirmed, true);
    let sent_at = Instant::now();
    let reply = node.invoke(&connection, call).await;
    call.is_unconfirmed = was_unconfirmed || reply.as_ref().is_err_and(|e| e.code().is_none());
    Ok((reply?, sent_at))
}

impl Monitor {
    async fn run(self: Arc<Self>, waiters: Arc<Waiters>, heartbeat: Duration) {
        let refresh_topology = async {
            let mut rotation = 0;
            loop {
                // After a failure another node is asked first, as the last one's view may be stale.
                rotation +=
                    usize::from(timeout(heartbeat, self.call_failed.notified()).await.is_ok());
                if self.topology.refresh(rotation).await.unwrap_or(false) {
                    waiters.wake_all();
                }
                sleep(RETRY_INTERVAL).await;
            }
        };
        let renew_id_key = async {
            loop {
                sleep(heartbeat).await;
                match self.claim_id_key().await {
                    Ok(()) => self.has_key_mismatch.store(false, Relaxed),
                    Err(mismatch @ RedisConnectError::KeyMismatch { .. }) => {
                        if !self.has_key_mismatch.swap(true, Relaxed) {
                            tracing::error!("{mismatch}");
                        }
                    }
                    Err(_) => self.call_failed.notify_one(),
                }
            }
        };
        tokio::join!(refresh_topology, renew_id_key);
    }

    async fn claim_id_key(&self) -> Result<(), RedisConnectError> {
        let mut call = Call::new(script!("claim.lua"), &[ID_KEY.to_owned()], compute_slot(ID_KEY))
            .with_args((&self.fingerprint, to_millis(self.fingerprint_ttl)));
        let node = self.topology.get_primary(call.slot);
        match attempt_call::<String>(&node, &mut call).await? {
            (theirs, _) if theirs == self.fingerprint => Ok(()),
            (theirs, _) => {
                Err(RedisConnectError::KeyMismatch { ours: self.fingerprint.clone(), theirs })
            }
        }
    }
}

async fn check_eviction_policy(node: Arc<Node>) {
    let (address, info) = (node.address(), node.query(redis::cmd("INFO").arg("memory")).await);
    match info.map(|info: InfoDict| info.get::<String>("maxmemory_policy")) {
        Ok(Some(policy)) if policy != "noeviction" => tracing::warn!(
            %address,
            "Redis has maxmemory-policy {policy}, so when full it may evict leases and run ids, \
             and a repeated run id would then run twice; set maxmemory-policy to noeviction"
        ),
        Ok(_) => {}
        Err(error) => tracing::info!(%address, %error, "cannot check Redis's maxmemory-policy"),
    }
}
