//! What each store carries, and the delay that it adds between a turn and its reader.
//!
//! Writers and readers share one thread, and Redis has another. Every reader's bytes are compared
//! with what was appended.

use std::future::poll_fn;
use std::sync::{Arc, LazyLock, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::join_all;
use rustix::time::{ClockId, clock_gettime};
use tokio::time::{interval_at, sleep};
use wire_serve::Issuer;
use wire_serve::store::{
    Batch, MemoryStore, Protocol, Reader, RedisStore, Retention, RunKey, Store, Writer,
};

use server::Redis;

mod edge;
mod server;

const WINDOW: usize = 1 << 20;
const STREAMS: usize = 200;
const TOKEN_INTERVAL: Duration = Duration::from_millis(20);
const ROUNDS: usize = 3;

/// Token frames of about 110 bytes.
static FRAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let words = ["the", " parser", " 读取", " each\\n", " header,", " \\\"quoted\\\"", " 🙂"];
    let frame = |n: usize| {
        let fields =
            format!(r#""messageId":"run-{:08x}:text-1","delta":"{}""#, n * 7919, words[n % 7]);
        format!("id: {n}\ndata: {{\"type\":\"TEXT_MESSAGE_CONTENT\",{fields}}}\n\n")
    };
    (0..4093).map(frame).collect()
});

fn frames(first: u64, count: u32) -> impl Iterator<Item = &'static [u8]> {
    (first..first + u64::from(count)).map(|n| FRAMES[n as usize % FRAMES.len()].as_bytes())
}

/// A store, and where its runs are read.
struct Setup<'a> {
    name: &'static str,
    owner: Arc<dyn Store>,
    /// Without one, the reader that began the run reads it.
    other_replica: Option<Arc<dyn Store>>,
    redis: Option<&'a Redis>,
}

impl Setup<'_> {
    async fn begin(&self) -> (RunKey, Box<dyn Writer>, Reader) {
        let session = Issuer::random().issue("ada", "t");
        let run = RunKey { subject: "ada".into(), session, run_id: "run".into() };
        let (writer, first) = self.owner.begin(&run, Protocol::AgUi, WINDOW).await.unwrap();
        let reader = match &self.other_replica {
            Some(replica) => replica.follow(&run, 0).await.unwrap().1.unwrap(),
            None => first,
        };
        (run, writer, reader)
    }

    async fn begin_many(&self, runs: usize) -> Vec<(RunKey, Box<dyn Writer>, Reader)> {
        join_all((0..runs).map(|_| self.begin())).await
    }

    /// The CPU seconds of this process and of Redis.
    fn cpu(&self) -> [f64; 2] {
        let own = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap();
        let redis = self.redis.map(|redis| redis.used(&["used_cpu_sys", "used_cpu_user"]));
        [own.as_secs_f64(), redis.unwrap_or_default()]
    }

    fn cpu_micros_since(&self, before: [f64; 2], units: f64) -> String {
        let now = self.cpu();
        let [own, redis] = [0, 1].map(|side| (now[side] - before[side]) * 1e6 / units);
        format!("{own:.2} µs here, {redis:.2} µs in Redis")
    }
}

async fn append(writer: &mut Box<dyn Writer>, first: u64, count: u32, total: u64) {
    poll_fn(|cx| if writer.status(cx).room { Poll::Ready(()) } else { Poll::Pending }).await;
    let frames = Vec::from_iter(frames(first, count)).concat().into();
    writer.append(Batch { first, count, frames, last: first + u64::from(count) > total });
}

async fn read(mut reader: Reader, total: u64, mut on_batch: impl FnMut(&Batch)) {
    let mut next = 1;
    while let Some(batch) = reader.next().await {
        let batch = batch.unwrap();
        on_batch(&batch);
        let rest = frames(next, batch.count).try_fold(&batch.frames[..], <[u8]>::strip_prefix);
        assert!(batch.first == next && rest == Some(&[]));
        next += u64::from(batch.count);
    }
    assert_eq!(next - 1, total);
}

async fn write(mut writer: Box<dyn Writer>, total: u64, per_append: u32) {
    for first in (1..=total).step_by(per_append as usize) {
        append(&mut writer, first, per_append, total).await;
        tokio::task::yield_now().await;
    }
    writer.close().await;
}

async fn throughput(setup: &Setup<'_>, streams: usize, events: u64, per_append: u32) {
    let mut best = Duration::MAX;
    for _ in 0..ROUNDS {
        let (runs, started) = (setup.begin_many(streams).await, Instant::now());
        let tasks = runs.into_iter().flat_map(|(_, writer, reader)| {
            [
                tokio::spawn(write(writer, events, per_append)),
                tokio::spawn(read(reader, events, |_| ())),
            ]
        });
        join_all(tasks).await.into_iter().for_each(Result::unwrap);
        best = best.min(started.elapsed());
    }
    let rate = streams as f64 * events as f64 / best.as_secs_f64();
    println!("    {:<24} {rate:>12.0} events/s", setup.name);
}

/// From just before an event's append until its reader has it, in the round with the best p99.
async fn delay(setup: &Setup<'_>) {
    const TOKENS: u64 = 100;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let (runs, cpu) = (setup.begin_many(STREAMS).await, setup.cpu());
        let start = tokio::time::Instant::now();
        let tasks = (0..).zip(runs).map(|(n, (_, mut writer, reader))| {
            let sent = Arc::new(Mutex::new(Vec::new()));
            let stamps = Arc::clone(&sent);
            tokio::spawn(async move {
                let mut pace =
                    interval_at(start + TOKEN_INTERVAL * n / STREAMS as u32, TOKEN_INTERVAL);
                for position in 1..=TOKENS {
                    pace.tick().await;
                    stamps.lock().unwrap().push(Instant::now());
                    append(&mut writer, position, 1, TOKENS).await;
                }
            });
            tokio::spawn(async move {
                let mut delays = Vec::new();
                read(reader, TOKENS, |batch| {
                    let sent = &sent.lock().unwrap()[delays.len()..][..batch.count as usize];
                    delays.extend(sent.iter().map(Instant::elapsed));
                })
                .await;
                delays
            })
        });
        let mut delays = Vec::from_iter(join_all(tasks).await.into_iter().flat_map(Result::unwrap));
        delays.sort();
        let [p50, p99] = [50, 99].map(|rank| delays[delays.len() * rank / 100].as_secs_f64() * 1e3);
        rounds.push((p99, p50, setup.cpu_micros_since(cpu, delays.len() as f64)));
    }
    let (p99, p50, cpu) = rounds.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    println!("    {:<24} p50 {p50:.3} ms, p99 {p99:.3} ms; CPU per event {cpu}", setup.name);
}

/// Reads an ended run, whose events were stored one by one, from its start.
async fn replay(setup: &Setup<'_>, events: u64) {
    let (run, mut writer, mut reader) = setup.begin().await;
    let memory = || setup.redis.map_or(0.0, |redis| redis.used(&["used_memory"]));
    let before = memory();
    for position in 1..=events {
        append(&mut writer, position, 1, events).await;
        reader.next().await.unwrap().unwrap();
    }
    writer.close().await;
    let stored = (memory() - before) / events as f64;

    let started = Instant::now();
    read(setup.owner.follow(&run, 0).await.unwrap().1.unwrap(), events, |_| ()).await;
    let (name, time) = (setup.name, started.elapsed());
    println!("    {name:<24} {events:>6} events in {time:.1?}; {stored:.0} B each in Redis");
}

async fn large_event(setup: &Setup<'_>, megabytes: usize) {
    let (_, mut writer, mut reader) = setup.begin().await;
    let (frames, started) = (Bytes::from(vec![b'x'; megabytes * 1_000_000]), Instant::now());
    let batch = Batch { first: 1, count: 1, frames, last: true };
    writer.append(batch.clone());
    let (got, time) = (reader.next().await.unwrap().unwrap(), started.elapsed());
    assert!(got == batch);
    println!("    {:<24} {megabytes:>6} MB in {time:.1?}", setup.name);
}

/// Holds silent runs for two renewals of their leases.
async fn idle(setup: &Setup<'_>) {
    const RUNS: usize = 5000;
    const SECONDS: u64 = 4;
    let resident = || {
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
        pages.split(' ').nth(1).map_or(f64::NAN, |pages| pages.parse::<f64>().unwrap() * 4096.0)
    };
    let memory = || [resident(), setup.redis.map_or(0.0, |redis| redis.used(&["used_memory"]))];
    let (before, mut runs) = (memory(), Vec::new());
    while runs.len() < RUNS {
        runs.extend(setup.begin_many(50).await);
    }
    let cpu = setup.cpu();
    sleep(Duration::from_secs(SECONDS)).await;
    let cpu = setup.cpu_micros_since(cpu, RUNS as f64 * SECONDS as f64);
    let [own, redis] = [0, 1].map(|side| (memory()[side] - before[side]) / RUNS as f64);
    println!("    {:<24} {own:.0} B here, {redis:.0} B in Redis; CPU per second {cpu}", setup.name);
    join_all(runs.into_iter().map(|(_, writer, _)| writer.close())).await;
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (server, issuer) = (Redis::start(), Issuer::random());
    let replica = async || {
        let store = RedisStore::connect(&server.url, &issuer, Retention::default()).await;
        Arc::new(store.unwrap()) as Arc<dyn Store>
    };
    let redis = Some(&server);
    let setups = [
        Setup {
            name: "memory",
            owner: Arc::new(MemoryStore::default()),
            other_replica: None,
            redis: None,
        },
        Setup { name: "Redis, same replica", owner: replica().await, other_replica: None, redis },
        Setup {
            name: "Redis, another replica",
            owner: replica().await,
            other_replica: Some(replica().await),
            redis,
        },
    ];

    println!("Stores, with Redis {} on loopback", server.version());
    println!("An open run that is silent (Redis first, while this process is fresh)");
    idle(&setups[1]).await;
    println!("Added delay, {STREAMS} streams at 50 tokens/s (target for Redis: p99 of 5 ms)");
    for setup in &setups {
        delay(setup).await;
    }
    for events in [3000, 30_000] {
        println!("Replay of a run");
        for setup in &setups[..2] {
            replay(setup, events).await;
        }
    }
    for (streams, events, per_append) in
        [(STREAMS, 1000, 1), (2000, 100, 1), (1, 200_000, 1), (STREAMS, 3200, 32)]
    {
        println!(
            "Streams at full speed: {streams}; events per append: {per_append} (target for Redis: 100000)"
        );
        for setup in &setups {
            throughput(setup, streams, events, per_append).await;
        }
    }
    for (tokens, together) in [(300, 1), (300, 16), (3000, 16)] {
        println!(
            "Harness lines to SSE over sockets: {STREAMS} streams of {tokens} tokens, {together} at a time"
        );
        edge::throughput("memory", MemoryStore::default(), tokens, together).await;
        let store = RedisStore::connect(&server.url, &issuer, Retention::default()).await;
        edge::throughput("Redis", store.unwrap(), tokens, together).await;
    }
    for megabytes in [2, 20] {
        println!("One large event");
        for setup in &setups {
            large_event(setup, megabytes).await;
        }
    }
}
