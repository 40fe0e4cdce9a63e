//! The store suite on Redis, and what only Redis has. `REDIS_URL` names a server or a cluster node.

use std::time::Duration;

use redis::{FromRedisValue, Value};
use suite::{batch, begin, drain, follow, new_run, next, wait_for_status};
use tokio::io::AsyncReadExt;
use wire_serve::Issuer;
use wire_serve::store::{
    Batch, RedisConnectError, RedisStore, Retention, RunKey, Stop, Store, StoreError,
};

#[path = "it/store/suite.rs"]
mod suite;

fn url() -> String {
    std::env::var("REDIS_URL").expect("REDIS_URL is set, as by .ci/checks/redis-store.sh")
}

async fn replicas(retention: Retention) -> [RedisStore; 2] {
    let connect = async || RedisStore::connect(&url(), &Issuer::new([1; 32]), retention).await;
    [connect().await.unwrap(), connect().await.unwrap()]
}

/// Runs a command, with the run's session in place of `SESSION`.
fn command<T: FromRedisValue>(run: &RunKey, words: &[impl AsRef<str>]) -> T {
    let mut command = redis::Cmd::new();
    for word in words {
        command.arg(word.as_ref().replace("SESSION", run.session.as_str()));
    }
    let query = |url: &str| command.query(&mut redis::Client::open(url).unwrap());
    query(&url())
        .or_else(|moved| {
            query(&format!("redis://{}", moved.redirect_node().ok_or(moved.clone())?.0))
        })
        .unwrap()
}

const LEASE: &str = "wire:{SESSION}:lease";
const RECORD: &str = "wire:{SESSION}:run:run";
const LOG: &str = "wire:{SESSION}:log:run";

#[tokio::test]
async fn a_run_stored_in_format_1_opens() {
    let ([store, _], run) = (replicas(Retention::default()).await, new_run());
    let fixture = serde_json::from_str(include_str!("fixtures/redis-format-1.json"));
    let commands: Vec<Vec<String>> = fixture.unwrap();
    for words in &commands {
        command::<Value>(&run, words);
    }

    let mut reader = follow(&store, &run, 0).await;
    let frames = [&*commands[1][6], &*commands[2][6]].concat().into();
    let whole = Batch { first: 1, count: 3, frames, last: true };
    assert_eq!(next(&mut reader).await.unwrap().unwrap(), whole);
    assert!(matches!(suite::begin_error(&store, &run).await, StoreError::Duplicate));

    command::<Value>(&run, &["HSET", RECORD, "version", "2"]);
    let Err(StoreError::Unavailable(cause)) = store.follow(&run, 0).await else {
        panic!("a newer format is refused");
    };
    assert!(cause.to_string().contains("format 2, but this release reads format 1"), "{cause}");
}

#[tokio::test]
async fn every_key_expires() {
    let ([store, _], run) = (replicas(Retention::default()).await, new_run());
    let seconds_left = |key| command::<i64>(&run, &["TTL", key]);
    let (mut writer, mut reader) = begin(&store, &run).await;
    writer.append(batch(1, 1, 10, false));
    next(&mut reader).await.unwrap().unwrap();
    assert!((1..=9).contains(&seconds_left(LEASE)));
    writer.close().await;

    assert_eq!(seconds_left(LEASE), -2, "it is gone");
    for key in [RECORD, LOG, "wire:id-key"] {
        assert!((1..=609).contains(&seconds_left(key)), "{key}");
    }
}

#[tokio::test]
async fn a_silent_turn_keeps_its_lease_and_a_stalled_reader_stays_present() {
    let ([a, b], run) = (replicas(Retention::default()).await, new_run());
    let (mut writer, _) = begin(&a, &run).await;
    let reader = follow(&b, &run, 0).await;
    (1..=4).for_each(|position| writer.append(batch(position, 1, 300_000, false)));
    wait_for_status(&mut writer, |status| status.read).await;

    let status_change =
        wait_for_status(&mut writer, |status| !status.read || status.stop.is_some());
    assert!(tokio::time::timeout(Duration::from_secs(12), status_change).await.is_err());
    writer.append(batch(5, 1, 10, true));
    assert!(matches!(drain(reader).await, (positions, None) if positions == [1, 2, 3, 4, 5]));
}

#[tokio::test]
async fn a_writer_that_lost_its_lease_appends_no_more_and_frees_nothing() {
    let ([a, b], run) = (replicas(Retention::default()).await, new_run());
    let (mut stale, mut first) = begin(&a, &run).await;
    stale.append(batch(1, 1, 10, false));
    next(&mut first).await.unwrap().unwrap();
    command::<Value>(&run, &["DEL", LEASE]);
    let _successor = begin(&b, &RunKey { run_id: "second".into(), ..run.clone() }).await;

    stale.append(batch(2, 1, 10, true));
    wait_for_status(&mut stale, |status| status.stop == Some(Stop::Lost)).await;
    stale.close().await;
    assert!(matches!(next(&mut first).await, Some(Err(StoreError::Lost))));
    let rejoined = drain(follow(&b, &run, 0).await).await;
    assert!(matches!(rejoined, (positions, Some(StoreError::Lost)) if positions == [1]));
    let third = suite::begin_error(&a, &RunKey { run_id: "third".into(), ..run.clone() }).await;
    assert!(matches!(third, StoreError::Busy { .. }));
}

#[tokio::test]
async fn a_copy_of_begin_that_arrives_after_its_run_has_ended_takes_no_lease() {
    const SCRIPT: &str = concat!(
        include_str!("../src/store/redis/prelude.lua"),
        include_str!("../src/store/redis/begin.lua")
    );
    let ([store, _], run) = (replicas(Retention::default()).await, new_run());
    let (mut writer, _reader) = begin(&store, &run).await;
    writer.append(batch(1, 1, 10, true));
    writer.close().await;

    let owner: String = command(&run, &["HGET", RECORD, "owner"]);
    let keys = [LEASE, RECORD, LOG, "wire:{SESSION}:lease:aborted"];
    let words = [&["EVAL", SCRIPT, "4"][..], &keys, &[&owner, "9000", "9000"]].concat();
    assert_eq!(command::<String>(&run, &words), "duplicate");
    let _successor = begin(&store, &RunKey { run_id: "second".into(), ..run }).await;
}

#[tokio::test]
async fn what_redis_lost_is_an_error_and_never_a_gap() {
    let [store, _] = replicas(Retention::default()).await;
    for loss in [&["XDEL", LOG, "2-0"][..], &["XDEL", LOG, "3-0"], &["DEL", LOG]] {
        let run = new_run();
        let (mut writer, mut reader) = begin(&store, &run).await;
        for position in 1..=3 {
            writer.append(batch(position, 1, 10, position == 3));
            next(&mut reader).await.unwrap().unwrap();
        }
        command::<Value>(&run, loss);
        let error = match store.follow(&run, 0).await {
            Ok((_, reader)) => drain(reader.unwrap()).await.1,
            Err(error) => Some(error),
        };
        assert!(matches!(error, Some(StoreError::Gone)), "{loss:?}: {error:?}");
    }
}

#[tokio::test]
async fn a_replica_with_another_key_is_refused() {
    let _running = replicas(Retention::default()).await;
    let error = RedisStore::connect(&url(), &Issuer::random(), Retention::default()).await;
    assert!(matches!(error, Err(RedisConnectError::KeyMismatch { .. })), "{error:?}");
}

/// With `--features rustls/ring`, rustls has two providers and will not choose between them.
#[tokio::test]
async fn tls_needs_no_setup() {
    let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("rediss://{}", server.local_addr().unwrap());
    let first_byte = async { server.accept().await.unwrap().0.read_u8().await.unwrap() };
    let issuer = Issuer::random();
    let (store, first_byte) =
        tokio::join!(RedisStore::connect(&url, &issuer, Retention::default()), first_byte);
    assert_eq!(first_byte, 22, "a TLS handshake");
    assert!(matches!(store, Err(RedisConnectError::Unreachable(_))));
}
