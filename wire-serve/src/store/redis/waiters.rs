//! The subscription through which any replica can wake this one's owners and readers.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use redis::RedisResult;
use redis::aio::PubSub;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::node::{CONNECT_TIMEOUT, Node, RESPONSE_TIMEOUT, RETRY_INTERVAL, with_timeout};
use super::topology::Topology;
use crate::store::lock;

pub(super) struct Waiters {
    /// Unique to this store, so that a restarted process inherits no lease.
    replica_id: String,
    by_number: Mutex<HashMap<u64, Arc<Notify>>>,
    next_number: AtomicU64,
}

pub(super) struct Subscription {
    node: Arc<Node>,
    /// If the node's value changes, its address leads to another server than this subscription's.
    grace_period_end: Option<Instant>,
    messages: PubSub,
}

impl Waiters {
    pub fn new(replica_id: String) -> Arc<Self> {
        Arc::new(Self { replica_id, by_number: Mutex::default(), next_number: 0.into() })
    }

    pub fn register(self: &Arc<Self>) -> Waiter {
        let (number, notify) = (self.next_number.fetch_add(1, Relaxed), Arc::default());
        lock(&self.by_number).insert(number, Arc::clone(&notify));
        let name = format!("{}:{number}", self.replica_id);
        Waiter { waiters: Arc::clone(self), name, number, notify }
    }

    pub fn wake_all(&self) {
        lock(&self.by_number).values().for_each(|waiter| waiter.notify_one());
    }

    /// A cluster forwards each message to every node, so any primary will do.
    pub async fn subscribe(&self, node: Arc<Node>) -> RedisResult<Subscription> {
        let subscribe = async {
            // Fails if the node is not a primary.
            node.get_connection().await?;
            let grace_period_end = node.get_grace_period_end();
            let mut messages = node.client.get_async_pubsub().await?;
            messages.subscribe(format!("wire:wake:{}", self.replica_id)).await?;
            Ok((grace_period_end, messages))
        };
        let (grace_period_end, messages) = with_timeout(CONNECT_TIMEOUT, subscribe).await?;
        Ok(Subscription { node, grace_period_end, messages })
    }

    /// Never returns. While there is no subscription, waiters still poll at each heartbeat.
    pub async fn maintain_subscription(
        self: Arc<Self>,
        topology: Arc<Topology>,
        mut subscription: Subscription,
        heartbeat: Duration,
    ) {
        let mut attempt_count = 0;
        loop {
            let address = subscription.node.address().to_string();
            let cause = self.dispatch_messages(&topology, subscription, heartbeat).await;
            tracing::warn!(address, cause, "lost the subscription to Redis");
            subscription = loop {
                attempt_count += 1;
                let primaries = topology.list_primaries();
                let node = Arc::clone(&primaries[attempt_count % primaries.len()]);
                let result = self.subscribe(node).await;
                match result {
                    Ok(subscription) => break subscription,
                    Err(_) => sleep(RETRY_INTERVAL).await,
                }
            };
            // Messages may have been missed.
            self.wake_all();
        }
    }

    /// Returns the reason for which the subscription ended.
    async fn dispatch_messages(
        &self,
        topology: &Topology,
        Subscription { node, grace_period_end, messages }: Subscription,
        heartbeat: Duration,
    ) -> String {
        let (mut sink, mut messages) = messages.split();
        let dispatch = async {
            while let Some(message) = messages.next().await {
                let waiters = lock(&self.by_number);
                let waiter =
                    message.get_payload().ok().and_then(|number: u64| waiters.get(&number));
                waiter.inspect(|waiter| waiter.notify_one());
            }
            "the connection closed".to_owned()
        };
        let check_health = async {
            loop {
                sleep(heartbeat).await;
                if !topology.list_primaries().iter().any(|primary| Arc::ptr_eq(primary, &node)) {
                    return "the server is no longer a primary".to_owned();
                } else if node.get_grace_period_end() != grace_period_end {
                    return "the server was replaced".to_owned();
                } else if let Err(error) = with_timeout(RESPONSE_TIMEOUT, sink.ping::<()>()).await {
                    return error.to_string();
                }
            }
        };
        tokio::select! { cause = dispatch => cause, cause = check_health => cause }
    }
}

/// An owner or a reader, under a name by which any replica can wake it.
pub(super) struct Waiter {
    waiters: Arc<Waiters>,
    pub name: String,
    pub notify: Arc<Notify>,
    number: u64,
}

impl Drop for Waiter {
    fn drop(&mut self) {
        lock(&self.waiters.by_number).remove(&self.number);
    }
}
