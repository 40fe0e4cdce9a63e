//! Which server is the primary for each hash slot: the only one, the one that Sentinel names, or a
//! shard of a cluster.
//!
//! The redis crate's cluster client is not used. It suspends the calls to every shard while it
//! refreshes its slot map, and it does not refresh when a primary stops replying without closing
//! its connections. Its Sentinel client needs `ROLE` or `INFO`, which `-@dangerous` denies.

use std::collections::HashMap;
use std::io;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::select_ok;
use redis::{ConnectionAddr, FromRedisValue, RedisResult, Script, Value};
use tokio::time::sleep;

use super::RedisConnectError;
use super::node::{Mode, Node};
use super::options::{Endpoint, invalid};
use crate::store::lock;

pub(super) const SLOT_COUNT: u16 = 16_384;
const ALL_SLOTS: RangeInclusive<u16> = 0..=SLOT_COUNT - 1;
/// How long one node has to reply before the next is asked as well.
const HEDGE_DELAY: Duration = Duration::from_millis(200);

pub(super) struct Topology {
    endpoint: Endpoint,
    restart_marker: Arc<Script>,
    grace_period: Duration,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
struct State {
    /// Sorted by slot.
    primaries: Vec<(RangeInclusive<u16>, Arc<Node>)>,
    /// The seeds, and every other cluster node or Sentinel that is known. Empty for one server.
    discovery_nodes: Vec<Arc<Node>>,
}

/// One node's view of the deployment.
#[derive(Default)]
struct Report {
    primaries: Vec<(RangeInclusive<u16>, ConnectionAddr)>,
    discovery_addresses: Vec<ConnectionAddr>,
}

impl Topology {
    pub async fn discover(
        endpoint: Endpoint,
        replica_id: &str,
        grace_period: Duration,
    ) -> Result<Self, RedisConnectError> {
        let restart_marker = Arc::new(Script::new(&format!("return 'wire:{replica_id}'")));
        let topology = Self { endpoint, restart_marker, grace_period, state: Mutex::default() };
        let expects_sentinel = topology.endpoint.sentinel_service.is_some();
        let seeds = topology.endpoint.seeds.iter();
        let seeds = Vec::from_iter(seeds.map(|seed| topology.create_node(seed, expects_sentinel)));

        let connection = query_any(&seeds, |seed| seed.get_connection()).await?;
        match (connection.mode, expects_sentinel) {
            (Mode::Standalone, false) if seeds.len() == 1 => {
                lock(&topology.state).primaries.push((ALL_SLOTS, Arc::clone(&seeds[0])));
            }
            (Mode::Cluster, false) | (Mode::Sentinel, true) => {
                lock(&topology.state).discovery_nodes = seeds;
                topology.refresh(0).await?;
            }
            (Mode::Standalone, false) => {
                return Err(invalid("the URL has `node`, which needs a cluster or Sentinel"));
            }
            (Mode::Sentinel, false) => {
                return Err(invalid("the URL names a Sentinel; add `?sentinel=SERVICE_NAME`"));
            }
            (_, true) => return Err(invalid("the URL has `sentinel`, but names no Sentinel")),
        }
        Ok(topology)
    }

    /// For a slot that no node serves, returns a node that will reply with an error.
    pub fn get_primary(&self, slot: u16) -> Arc<Node> {
        let primaries = &lock(&self.state).primaries;
        let index = primaries.partition_point(|(slots, _)| *slots.end() < slot);
        Arc::clone(&primaries[index.min(primaries.len() - 1)].1)
    }

    pub fn list_primaries(&self) -> Vec<Arc<Node>> {
        let mut primaries: Vec<Arc<Node>> = Vec::new();
        for (_, node) in &lock(&self.state).primaries {
            if !primaries.iter().any(|listed| Arc::ptr_eq(listed, node)) {
                primaries.push(Arc::clone(node));
            }
        }
        primaries
    }

    /// Asks the known nodes, beginning at index `rotation`. Returns whether a primary is new.
    pub async fn refresh(&self, rotation: usize) -> RedisResult<bool> {
        let old = lock(&self.state).clone();
        let mut nodes = old.discovery_nodes.clone();
        let Some(rotation) = rotation.checked_rem(nodes.len()) else { return Ok(false) };
        nodes.rotate_left(rotation);
        let mut report = query_any(&nodes, |node| self.request_report(node)).await?;
        report.primaries.sort_by_key(|(slots, _)| *slots.start());

        nodes.extend(old.primaries.iter().map(|(_, node)| Arc::clone(node)));
        let mut get_node = |address: &ConnectionAddr, is_sentinel| {
            let index = nodes.iter().position(|node| node.address() == address);
            let index = index.unwrap_or_else(|| {
                nodes.push(self.create_node(address, is_sentinel));
                nodes.len() - 1
            });
            Arc::clone(&nodes[index])
        };
        let (mut new, mut has_new_primary) = (State::default(), false);
        for address in self.endpoint.seeds.iter().chain(&report.discovery_addresses) {
            if !new.discovery_nodes.iter().any(|node| node.address() == address) {
                let is_sentinel = self.endpoint.sentinel_service.is_some();
                new.discovery_nodes.push(get_node(address, is_sentinel));
            }
        }
        for (slots, address) in report.primaries {
            let node = get_node(&address, false);
            let was_primary = old.primaries.iter().any(|(_, old)| Arc::ptr_eq(old, &node));
            if !was_primary && !old.primaries.is_empty() {
                tracing::warn!(%address, ?slots, "Redis has a new primary");
                // Replication is asynchronous, so it may lack the newest leases.
                node.start_grace_period();
                has_new_primary = true;
            }
            new.primaries.push((slots, node));
        }
        *lock(&self.state) = new;
        Ok(has_new_primary)
    }

    fn create_node(&self, address: &ConnectionAddr, is_sentinel: bool) -> Arc<Node> {
        let client = self.endpoint.build_client(address.clone(), is_sentinel);
        Node::new(client, Arc::clone(&self.restart_marker), self.grace_period)
    }

    async fn request_report(&self, node: &Node) -> RedisResult<Report> {
        match &self.endpoint.sentinel_service {
            Some(service) => self.request_sentinel_report(node, service).await,
            None => self.request_cluster_report(node).await,
        }
    }

    async fn request_sentinel_report(&self, node: &Node, service: &str) -> RedisResult<Report> {
        let build_command = |name| redis::cmd("SENTINEL").arg(name).arg(service).take();
        let primary: Option<(String, u16)> =
            node.query(&build_command("GET-MASTER-ADDR-BY-NAME")).await?;
        let (host, port) = primary.ok_or_else(|| {
            io::Error::other(format!("Sentinel {} has no service {service:?}", node.address()))
        })?;
        // A Sentinel's ACL may deny this; the seeds are then the only Sentinels known.
        let peers: Vec<HashMap<String, String>> =
            node.query(&build_command("SENTINELS")).await.unwrap_or_default();
        let peers = peers.iter().filter_map(|peer| {
            Some(self.endpoint.build_address(peer.get("ip")?, peer.get("port")?.parse().ok()?))
        });
        Ok(Report {
            primaries: vec![(ALL_SLOTS, self.endpoint.build_address(&host, port))],
            discovery_addresses: peers.chain([node.address().clone()]).collect(),
        })
    }

    async fn request_cluster_report(&self, node: &Node) -> RedisResult<Report> {
        // A server is `[host, port, ...]`. A missing host means that of the node which replies.
        let parse_address = |server: &Value| {
            let [host, port, ..] = server.as_sequence()? else { return None };
            let host = String::from_redis_value_ref(host).unwrap_or_default();
            let host = match node.address() {
                ConnectionAddr::Tcp(own, _) | ConnectionAddr::TcpTls { host: own, .. }
                    if host.is_empty() =>
                {
                    own
                }
                _ => &host,
            };
            Some(self.endpoint.build_address(host, u16::from_redis_value_ref(port).ok()?))
        };
        let mut report = Report::default();
        for range in node.query::<Vec<Vec<Value>>>(redis::cmd("CLUSTER").arg("SLOTS")).await? {
            let [first, last, servers @ ..] = &range[..] else { continue };
            let slots = u16::from_redis_value_ref(first)?..=u16::from_redis_value_ref(last)?;
            let primary = servers.first().and_then(parse_address);
            report.primaries.extend(primary.map(|primary| (slots, primary)));
            report.discovery_addresses.extend(servers.iter().filter_map(parse_address));
        }
        if report.primaries.is_empty() {
            let message = format!("cluster node {} reports no assigned slots", node.address());
            return Err(io::Error::other(message).into());
        }
        Ok(report)
    }
}

/// Returns the first success, or the last error. `nodes` must not be empty.
async fn query_any<'a, T, F: Future<Output = RedisResult<T>>>(
    nodes: &'a [Arc<Node>],
    query: impl Fn(&'a Node) -> F,
) -> RedisResult<T> {
    let attempts = (0..).zip(nodes).map(|(index, node)| {
        let attempt = query(node);
        Box::pin(async move {
            sleep(HEDGE_DELAY * index).await;
            attempt.await
        })
    });
    select_ok(Vec::from_iter(attempts)).await.map(|(reply, _)| reply)
}
