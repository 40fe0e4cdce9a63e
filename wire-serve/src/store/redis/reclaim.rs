//! Frees memory on a server that has reached its `maxmemory`, by evicting events.
//!
//! The logs are found by a scan, so those of other replicas and of stopped ones are freed too. The
//! order is that of the budget: the subject with the most bytes first. Run ids are kept.

use std::collections::{BinaryHeap, HashMap};
use std::time::Duration;

use futures_util::future::join_all;
use redis::RedisResult;
use tokio::time::Instant;

use super::node::Node;
use super::script::{Call, Keys, script};

/// A pass frees this fraction of the logs' bytes, so that the next is not needed at once.
const RECLAIM_DIVISOR: usize = 4;
/// A pass over a larger database uses the logs that it has found by then.
const SCAN_TIMEOUT: Duration = Duration::from_millis(1500);
const MIN_PASS_INTERVAL: Duration = Duration::from_millis(200);
/// A live run's log is trimmed only if it is larger than this.
const MIN_LIVE_LOG_BYTES: usize = 128 << 10;
const PAGE_SIZE: usize = 1000;

struct StoredLog {
    keys: Keys,
    owner: String,
    bytes: usize,
    is_live: bool,
    ttl_millis: i64,
}

#[derive(Default)]
struct SubjectUsage {
    bytes: usize,
    evictable_logs: Vec<StoredLog>,
}

/// `call` is the one that `node` rejected. Concurrent callers share one pass.
pub(super) async fn reclaim_memory(node: &Node, call: &Call) {
    let rejected_at = Instant::now();
    let mut reclaimed_at = node.reclaimed_at.lock().await;
    if reclaimed_at.is_some_and(|time| rejected_at < time + MIN_PASS_INTERVAL) {
        return;
    }
    let address = node.address();
    match evict_logs(node, call).await {
        Ok(0) => {}
        Ok(log_count) => tracing::warn!(%address, log_count, "Redis is full; evicted run logs"),
        Err(error) => tracing::error!(%address, %error, "Redis is full, and eviction failed"),
    }
    *reclaimed_at = Some(Instant::now());
}

async fn evict_logs(node: &Node, call: &Call) -> RedisResult<usize> {
    let mut usage = scan_logs(node).await?;
    let caller = call.subject.map(|subject| subject.to_string()).unwrap_or_default();
    usage.entry(caller.clone()).or_default().bytes += call.payload_bytes;
    let victims = select_victims(usage, &caller);

    let connection = node.get_connection().await?;
    for page in victims.chunks(PAGE_SIZE) {
        let evictions = page.iter().map(async |log| {
            let call = log.keys.build_call(script!("evict.lua")).with_args(&log.owner);
            node.invoke::<()>(&connection, &call).await
        });
        join_all(Vec::from_iter(evictions)).await.into_iter().collect::<RedisResult<()>>()?;
    }
    Ok(victims.len())
}

/// Returns the usage by subject digest. Runs stored without one share the empty digest.
async fn scan_logs(node: &Node) -> RedisResult<HashMap<String, SubjectUsage>> {
    let (started_at, connection) = (Instant::now(), node.get_connection().await?);
    let (mut usage, mut cursor) = (HashMap::<_, SubjectUsage>::new(), 0);
    loop {
        let mut scan = redis::cmd("SCAN");
        scan.arg((cursor, "MATCH", "wire:{*}:log:*", "COUNT", PAGE_SIZE, "TYPE", "stream"));
        let (next_cursor, names): (u64, Vec<String>) = node.query(&scan).await?;
        let keys = Vec::from_iter(names.iter().filter_map(|name| Keys::from_log_key(name)));
        let calls = Vec::from_iter(keys.iter().map(|keys| keys.build_call(script!("inspect.lua"))));
        let replies = Vec::from_iter(calls.iter().map(|call| node.invoke(&connection, call)));
        for (reply, keys) in join_all(replies).await.into_iter().zip(keys) {
            let (subject, owner, bytes, is_live, ttl_millis): (String, _, usize, bool, _) = reply?;
            let usage = usage.entry(subject).or_default();
            usage.bytes += bytes;
            if !is_live || bytes > MIN_LIVE_LOG_BYTES {
                usage.evictable_logs.push(StoredLog { keys, owner, bytes, is_live, ttl_millis });
            }
        }
        cursor = next_cursor;
        if cursor == 0 || (started_at.elapsed() >= SCAN_TIMEOUT && !usage.is_empty()) {
            return Ok(usage);
        }
    }
}

fn select_victims(mut usage: HashMap<String, SubjectUsage>, caller: &str) -> Vec<StoredLog> {
    let total_bytes: usize = usage.values().map(|usage| usage.bytes).sum();
    let mut subjects = BinaryHeap::new();
    for (subject, usage) in &mut usage {
        // Taken from the end: ended runs, oldest first; then live runs, largest first.
        usage.evictable_logs.sort_by_key(|log| match log.is_live {
            true => (0, log.bytes as i64),
            false => (1, -log.ttl_millis),
        });
        subjects.push((usage.bytes, subject.clone()));
    }
    let (mut victims, mut freed_bytes) = (Vec::new(), 0);
    while freed_bytes <= total_bytes / RECLAIM_DIVISOR
        && let Some((bytes, subject)) = subjects.pop()
    {
        match usage.get_mut(&subject).and_then(|usage| usage.evictable_logs.pop()) {
            Some(log) => {
                freed_bytes += log.bytes;
                subjects.push((bytes - log.bytes, subject));
                victims.push(log);
            }
            // A subject that needs most of the memory itself does not get that of the others.
            None if subject == caller && bytes > total_bytes / 2 => break,
            None => {}
        }
    }
    victims
}
