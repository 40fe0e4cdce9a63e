//! Writing a run: one task holds the lease and sends whatever was appended during its last call.

use std::pin::pin;
use std::sync::Arc;
use std::task::Context;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use redis::Value;
use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::connection::RedisConnection;
use super::script::{Call, Keys, script, to_millis};
use super::waiters::Waiter;
use super::{FORMAT_VERSION, RedisStore, build_keys, unavailable};
use crate::SessionId;
use crate::store::budget::Registration;
use crate::store::log::{Log, Storage, cost};
use crate::store::{Batch, Protocol, Reader, RunKey, Status, StoreError, Writer};

/// How long a copy of an aborted `begin.lua` call is assumed to stay in transit at most.
const ABORT_MARKER_TTL: Duration = Duration::from_secs(120);

pub(super) async fn begin(
    store: &RedisStore,
    run: &RunKey,
    protocol: Protocol,
    window: usize,
) -> Result<(Box<dyn Writer>, Reader), StoreError> {
    let (registration, reader) = store.budget.open_run(&run.subject, Storage::External, window)?;
    let mut owner = Owner {
        connection: Arc::clone(&store.connection),
        waiter: store.connection.waiters.register(),
        keys: build_keys(run),
        // No session has an empty thread id.
        subject: store.issuer.issue(&run.subject, ""),
        protocol,
        window,
        registration,
        renewed_at: Instant::now(),
        trimmed: 0,
    };
    owner.acquire_lease().await?;
    let (log, (batches, queue)) = (Arc::clone(&owner.registration.log), unbounded_channel());
    let task = tokio::spawn(owner.run(queue));
    Ok((Box::new(RedisWriter { log, batches, task }), reader))
}

struct RedisWriter {
    log: Arc<Log>,
    /// Bounded by the window, through [`Status::room`].
    batches: UnboundedSender<Batch>,
    task: JoinHandle<()>,
}

impl Writer for RedisWriter {
    fn append(&mut self, batch: Batch) {
        self.log.enqueue(cost(&batch));
        // The task outlives the sender, unless the runtime is shutting down.
        let _ = self.batches.send(batch);
    }

    fn status(&mut self, cx: &mut Context<'_>) -> Status {
        self.log.status(cx)
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(self.task.map(drop))
    }
}

struct Owner {
    connection: Arc<RedisConnection>,
    waiter: Waiter,
    keys: Keys,
    /// A keyed digest, so that Redis holds no subject's name.
    subject: SessionId,
    protocol: Protocol,
    window: usize,
    registration: Registration,
    /// When the last successful renewal was sent.
    renewed_at: Instant,
    /// The last position that Redis was told to drop.
    trimmed: u64,
}

impl Owner {
    async fn acquire_lease(&mut self) -> Result<(), StoreError> {
        let (timing, name) = (self.connection.timing, &self.waiter.name);
        let begin = self.keys.build_begin_call(script!("begin.lua"), name);
        let mut begin = self.add_record_args(begin, timing.lease_ttl);
        (begin.starts_run, begin.subject) = (true, Some(self.subject));
        let error = match self.connection.call_for_request::<String>(&mut begin).await {
            Ok((verdict, sent_at)) if verdict == "begun" => {
                self.renewed_at = sent_at;
                return Ok(());
            }
            Ok((verdict, _)) if verdict == "duplicate" => StoreError::Duplicate,
            Ok((verdict, _)) => StoreError::Busy { ending: verdict == "ending" },
            Err(error) => error,
        };
        if begin.is_unconfirmed {
            // Otherwise the id of a run that never started could stay remembered.
            let abort = self.keys.build_begin_call(script!("abort.lua"), name);
            let abort = abort.with_args((name, to_millis(ABORT_MARKER_TTL)));
            self.connection.spawn_call(abort, timing.live_run_ttl);
        }
        Err(error)
    }

    async fn run(mut self, mut queue: UnboundedReceiver<Batch>) {
        let result = self.write(&mut queue).await;
        // Boxed, so that a running turn does not hold the memory of this future.
        Box::pin(self.finish(result, queue)).await;
    }

    async fn finish(self, result: Result<(), StoreError>, queue: UnboundedReceiver<Batch>) {
        let (timing, log) = (self.connection.timing, &self.registration.log);
        let mut release = match result {
            Ok(()) => self.build_sync_call("closed", true, log.trimmed(), &[]),
            Err(error) => {
                let cause = std::error::Error::source(&error).unwrap_or(&error).to_string();
                tracing::error!(%cause, "a run can no longer be stored");
                log.seal(match error {
                    StoreError::Lost => || StoreError::Lost,
                    _ => || unavailable("Redis did not take the run's events"),
                });
                self.hold_session(queue).await;
                self.build_hold_call(Duration::ZERO)
            }
        };
        if self.connection.call_for_request::<Value>(&mut release).await.is_err() {
            self.connection.spawn_call(release, timing.lease_ttl);
        }

        let (keys, owner) = (self.keys, self.waiter.name.clone());
        let (connection, runtime) = (Arc::downgrade(&self.connection), Handle::current());
        let evict = move || {
            let (Some(connection), _context) = (connection.upgrade(), runtime.enter()) else {
                return;
            };
            let call = keys.build_call(script!("evict.lua")).with_args(owner);
            connection.spawn_call(call, timing.lease_ttl);
        };
        // The record expires in Redis, so the id needs no guard.
        self.registration.end_run(evict, ());
    }

    /// Keeps the session locked, even on a server that has lost the lease, until the turn has
    /// stopped and dropped its writer.
    async fn hold_session(&self, mut queue: UnboundedReceiver<Batch>) {
        let timing = self.connection.timing;
        let renew = async {
            let mut hold = self.build_hold_call(timing.lease_ttl);
            loop {
                let deadline = Instant::now() + timing.retry_timeout;
                if self.connection.call_until::<Value>(&mut hold, deadline).await.is_ok() {
                    let _ = timeout(timing.heartbeat, self.waiter.notify.notified()).await;
                }
            }
        };
        let drain = async { while queue.recv().await.is_some() {} };
        tokio::select! { () = renew => {}, () = drain => {} }
    }

    async fn write(&mut self, queue: &mut UnboundedReceiver<Batch>) -> Result<(), StoreError> {
        let (mut batches, heartbeat) = (Vec::new(), self.connection.timing.heartbeat);
        let mut renewal = pin!(sleep_until(self.renewed_at + heartbeat));
        loop {
            tokio::select! {
                biased;
                count = queue.recv_many(&mut batches, usize::MAX) => if count == 0 {
                    return Ok(());
                },
                () = self.waiter.notify.notified() => {}
                () = &mut renewal => {}
            }
            self.sync_when_admitted(&mut batches).await?;
            if renewal.deadline() != self.renewed_at + heartbeat {
                renewal.as_mut().reset(self.renewed_at + heartbeat);
            }
            if self.registration.log.trimmed() > self.trimmed {
                self.waiter.notify.notify_one();
            }
        }
    }

    /// Renews the lease while `batches` wait behind those of other runs.
    async fn sync_when_admitted(&mut self, batches: &mut Vec<Batch>) -> Result<(), StoreError> {
        let bytes = batches.iter().map(cost).sum();
        let mut reservation = pin!(self.connection.reserve_bytes(self.keys.slot, bytes));
        loop {
            let next_renewal = self.renewed_at + self.connection.timing.heartbeat;
            match timeout_at(next_renewal, &mut reservation).await {
                Ok(_permit) => return self.sync(batches).await,
                Err(_) => self.sync(&mut Vec::new()).await?,
            }
        }
    }

    /// Stores `batches`, and only then shows them to the local reader.
    async fn sync(&mut self, batches: &mut Vec<Batch>) -> Result<(), StoreError> {
        let (timing, log) = (&self.connection.timing, &self.registration.log);
        let (queued, trimmed) = (batches.iter().map(cost).sum(), log.trimmed());
        if batches.len() > 1 {
            *batches = join_small(batches);
        }
        let is_last = batches.last().is_some_and(|batch| batch.last);
        let renew = is_last || self.renewed_at.elapsed() >= timing.heartbeat;
        let phase = if is_last || log.is_ending() { "ending" } else { "live" };

        let mut sync = self.build_sync_call(phase, renew, trimmed, batches);
        // Past the lease another turn may be running, so this one must not wait to be told.
        let deadline = self.renewed_at + timing.retry_timeout;
        let (reply, sent_at) = self.connection.call_until(&mut sync, deadline).await?;
        let reply: Option<(bool, bool, i64)> = reply;
        let (cancelled, wanted, fastest) = reply.ok_or(StoreError::Lost)?;

        self.trimmed = trimmed;
        if renew {
            self.renewed_at = sent_at;
        }
        // In this order, so that trimming knows every reader and the writer never sees false room.
        let fastest = fastest.try_into().ok();
        log.acknowledge(0, fastest);
        batches.drain(..).for_each(|batch| self.registration.push(batch));
        log.acknowledge(queued, fastest);
        if cancelled {
            log.cancel();
        } else if wanted {
            log.offer_replacement();
        }
        Ok(())
    }

    fn build_sync_call(&self, phase: &str, renew: bool, trimmed: u64, batches: &[Batch]) -> Call {
        let timing = &self.connection.timing;
        let lease_millis = if renew { to_millis(timing.lease_ttl) } else { 0 };
        let run_ttl = if phase == "closed" { timing.ended_run_ttl } else { timing.live_run_ttl };
        let mut sync = self.keys.build_call(script!("sync.lua"));
        sync.subject = Some(self.subject);
        sync.command
            .arg((&self.waiter.name, phase, lease_millis, to_millis(run_ttl)))
            .arg(if trimmed > self.trimmed { trimmed + 1 } else { 0 })
            .arg(batches.last().filter(|batch| batch.last).map_or(0, Batch::end));
        for batch in batches {
            sync.command.arg((batch.first, batch.end(), &batch.frames[..]));
            sync.payload_bytes += batch.frames.len();
        }
        sync
    }

    fn build_hold_call(&self, lease_ttl: Duration) -> Call {
        self.add_record_args(self.keys.build_call(script!("hold.lua")), lease_ttl)
    }

    fn add_record_args(&self, call: Call, lease_ttl: Duration) -> Call {
        let run_ttl = self.connection.timing.live_run_ttl;
        call.with_args((&self.waiter.name, to_millis(lease_ttl), to_millis(run_ttl)))
            .with_args(("version", FORMAT_VERSION, "protocol", self.protocol.stored_name()))
            .with_args(("window", self.window, "subject", self.subject.as_str()))
    }
}

fn join_small(mut batches: &[Batch]) -> Vec<Batch> {
    let next = || {
        let (batch, joined) = batches.split_off_first()?.join(batches.iter());
        batches = &batches[joined..];
        Some(batch)
    };
    std::iter::from_fn(next).collect()
}
