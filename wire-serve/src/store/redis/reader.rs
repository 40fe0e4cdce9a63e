//! Following a run from Redis: one task fetches ahead a little and keeps the reader present.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, StreamExt};
use redis::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use super::connection::RedisConnection;
use super::script::{Call, Keys, script, to_millis};
use super::waiters::Waiter;
use super::{FORMAT_VERSION, unavailable};
use crate::store::log::cost;
use crate::store::{Batch, Protocol, Reader, StoreError};

const FETCH_BYTES: usize = 256 << 10;

pub(super) async fn follow(
    connection: &Arc<RedisConnection>,
    keys: Keys,
    after: u64,
) -> Result<(Protocol, Option<Reader>), StoreError> {
    // No run is this long, and Lua's numbers are exact up to here.
    let position = after.min(1 << 53);
    let (connection, waiter) = (Arc::clone(connection), connection.waiters.register());
    let mut follower = Follower { connection, waiter, keys, position, unreported: 0 };
    // The task owns the follower from its first call on, so that it always says that it left.
    let (joined, verdict) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        let mut join = follower.build_read_call(true, FETCH_BYTES, true);
        let page = follower.join(&mut join).await;
        // During an outage, a request that Redis never saw must not leave a task behind.
        let may_be_present =
            join.is_unconfirmed || !matches!(page, Err(StoreError::Unavailable(_)));
        match page {
            Ok(page) if page.ends_at(position) => drop(joined.send(Ok((page.protocol, None)))),
            Ok(page) => {
                let (pages, mut queue) = mpsc::channel(1);
                let reader = stream::poll_fn(move |cx| queue.poll_recv(cx)).flat_map(stream::iter);
                drop(joined.send(Ok((page.protocol, Some(reader.boxed())))));
                if let Err(error) = follower.forward(page, &pages).await {
                    drop(pages.send(vec![Err(error)]).await);
                }
            }
            Err(error) => drop(joined.send(Err(error))),
        }
        if may_be_present {
            let (connection, leave) =
                (&follower.connection, follower.build_read_call(false, 0, false));
            connection.spawn_call(leave, connection.timing.lease_ttl);
        }
    });
    verdict.await.map_err(unavailable)?
}

struct Follower {
    connection: Arc<RedisConnection>,
    waiter: Waiter,
    keys: Keys,
    /// The last position handed to the reader.
    position: u64,
    /// The bytes handed over since the owner was last woken.
    unreported: usize,
}

/// A run's record, and the batches after a position.
struct Page {
    owner: String,
    protocol: Protocol,
    window: usize,
    /// Whether the owner still holds the lease.
    live: bool,
    /// The position of the run's final event, once there is one.
    end: Option<u64>,
    /// Given only to a call that wakes the owner and finds no batch.
    newest: Option<u64>,
    /// The time until the owner's lease expires; given only to a call that finds no batch.
    lease_ttl: Option<Duration>,
    batches: Vec<Batch>,
}

type Items = Vec<Result<Batch, StoreError>>;

impl Follower {
    async fn join(&self, call: &mut Call) -> Result<Page, StoreError> {
        let reservation = self.connection.reserve_bytes(self.keys.slot, FETCH_BYTES);
        // Outages make the queue long, and a client must get its response in bounded time.
        let permit = timeout(self.connection.timing.retry_timeout, reservation).await;
        let _permit = permit.map_err(|_| unavailable("too many bytes are in flight to Redis"))?;
        let (reply, _) = self.connection.call_for_request(call).await?;
        let page = Page::parse(reply)?.ok_or(StoreError::Unknown)?;
        if page.end.or(page.newest).is_some_and(|newest| self.position > newest) {
            // A failover may have lost the newest events of a run that has no owner.
            let is_lost = !page.live && page.end.is_none();
            return Err(if is_lost { StoreError::Gone } else { StoreError::Ahead });
        }
        page.check_follows(self.position)?;
        Ok(page)
    }

    /// Returns once the run has ended or the reader is dropped.
    async fn forward(
        &mut self,
        mut page: Page,
        pages: &mpsc::Sender<Items>,
    ) -> Result<(), StoreError> {
        loop {
            if let Some(end) = page.batches.last().map(Batch::end) {
                let Some(permit) = self.stay_present(pages.reserve()).await?.ok() else {
                    return Ok(());
                };
                let bytes: usize = page.batches.iter().map(cost).sum();
                (self.position, self.unreported) = (end, self.unreported + bytes);
                permit.send(page.batches.drain(..).map(Ok).collect());
                if page.ends_at(end) {
                    return Ok(());
                } else if page.live && bytes < FETCH_BYTES && !self.owes_report(&page) {
                    continue;
                }
            } else if !page.live {
                return Err(StoreError::Lost);
            } else {
                // Nothing announces that a dead owner's lease has expired.
                let heartbeat = self.connection.timing.heartbeat;
                tokio::select! {
                    () = self.waiter.notify.notified() => {}
                    () = sleep(page.lease_ttl.map_or(heartbeat, |ttl| ttl.min(heartbeat))) => {}
                    () = pages.closed() => return Ok(()),
                }
            }

            let report = self.owes_report(&page);
            if report {
                self.unreported = 0;
            }
            // A run of the same id from another owner is another run.
            let next = self.fetch(report).await?;
            page = next.filter(|next| next.owner == page.owner).ok_or(StoreError::Gone)?;
            page.check_follows(self.position)?;
        }
    }

    /// An owner that waits for room makes no calls, so it must be told of progress. It waits only
    /// when a whole window is unread, as far as it knows.
    fn owes_report(&self, page: &Page) -> bool {
        self.unreported > page.window / 4
    }

    async fn fetch(&self, wake_owner: bool) -> Result<Option<Page>, StoreError> {
        let reservation = self.connection.reserve_bytes(self.keys.slot, FETCH_BYTES);
        let _permit = self.stay_present(reservation).await?;
        self.read(FETCH_BYTES, wake_owner).await
    }

    /// Awaits `work`, and meanwhile renews the reader's presence.
    async fn stay_present<T>(&self, work: impl Future<Output = T>) -> Result<T, StoreError> {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                output = &mut work => return Ok(output),
                () = sleep(self.connection.timing.heartbeat) => drop(self.read(0, false).await?),
            }
        }
    }

    async fn read(&self, fetch_bytes: usize, wake_owner: bool) -> Result<Option<Page>, StoreError> {
        let mut call = self.build_read_call(true, fetch_bytes, wake_owner);
        let deadline = Instant::now() + self.connection.timing.retry_timeout;
        Page::parse(self.connection.call_until(&mut call, deadline).await?.0)
    }

    fn build_read_call(&self, is_present: bool, fetch_bytes: usize, wake_owner: bool) -> Call {
        let presence = if is_present { to_millis(self.connection.timing.lease_ttl) } else { 0 };
        let args = (&self.waiter.name, self.position, presence, fetch_bytes, wake_owner);
        self.keys.build_call(script!("read.lua")).with_args(args)
    }
}

impl Page {
    fn parse(reply: Option<Vec<Value>>) -> Result<Option<Self>, StoreError> {
        reply.map(Self::parse_fields).transpose().map_err(StoreError::Unavailable)
    }

    fn parse_fields(reply: Vec<Value>) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let version: u32 = redis::from_redis_value_ref(&reply[0])?;
        if version != FORMAT_VERSION {
            let reads = format!("this release reads format {FORMAT_VERSION}; upgrade this replica");
            return Err(format!("the run is stored in format {version}, but {reads}").into());
        }
        type Reply = (u32, String, String, usize, bool, u64, Option<u64>, Option<u64>, Vec<Value>);
        let (_, owner, name, window, live, end, newest, lease_millis, entries): Reply =
            redis::from_redis_value(Value::Array(reply))?;
        let protocol = [Protocol::AgUi, Protocol::Events]
            .into_iter()
            .find(|protocol| protocol.stored_name() == name)
            .ok_or("the run is stored with an unknown protocol")?;

        let mut batches = Vec::with_capacity(entries.len());
        for entry in entries {
            let (first, last, frames): (u64, u64, Vec<u8>) = redis::from_redis_value(entry)?;
            let count = last.checked_sub(first).ok_or("a stored batch ends before it begins")? + 1;
            let count = count.try_into()?;
            batches.push(Batch { first, count, frames: frames.into(), last: last == end });
        }
        let end = Some(end).filter(|&end| end > 0);
        let lease_ttl = lease_millis.map(|millis| Duration::from_millis(millis + 1));
        Ok(Self { owner, protocol, window, live, end, newest, lease_ttl, batches })
    }

    fn ends_at(&self, position: u64) -> bool {
        self.end == Some(position)
    }

    /// Trimming, eviction or a failover to a lagging replica may each have left a gap.
    fn check_follows(&self, mut position: u64) -> Result<(), StoreError> {
        if self.batches.is_empty() && self.end.or(self.newest).is_some_and(|end| position < end) {
            return Err(StoreError::Gone);
        }
        for batch in &self.batches {
            if batch.first > position + 1 {
                return Err(StoreError::Gone);
            }
            position = batch.end();
        }
        Ok(())
    }
}
