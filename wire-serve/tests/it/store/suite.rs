//! What every store must do. The parent module supplies two replicas that share one.

use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt};
use tokio::time::{sleep, timeout};
use wire_serve::Issuer;
use wire_serve::store::{
    Batch, Protocol, Reader, Retention, RunKey, Status, Stop, Store, StoreError, Writer,
};

use super::replicas;

const WINDOW: usize = 64 << 10;
/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_secs(20);

/// A run in a session of its own.
pub fn new_run() -> RunKey {
    new_run_of("ada")
}

pub fn new_run_of(subject: &str) -> RunKey {
    let session = Issuer::random().issue(subject, "thread");
    RunKey { subject: subject.to_owned(), session, run_id: "run".to_owned() }
}

fn sibling(run: &RunKey, run_id: &str) -> RunKey {
    RunKey { run_id: run_id.to_owned(), ..run.clone() }
}

fn retention(change: impl FnOnce(&mut Retention)) -> Retention {
    let mut retention = Retention::default();
    change(&mut retention);
    retention
}

/// Events are lines that hold their own position, padded to `size`.
pub fn batch(first: u64, count: u32, size: usize, last: bool) -> Batch {
    let line = |position| format!("{position:<20}{}\n", " ".repeat(size));
    let frames: String = (first..first + u64::from(count)).map(line).collect();
    Batch { first, count, frames: frames.into(), last }
}

pub async fn begin(store: &impl Store, run: &RunKey) -> (Box<dyn Writer>, Reader) {
    store.begin(run, Protocol::AgUi, WINDOW).await.expect("the run begins")
}

pub async fn begin_error(store: &impl Store, run: &RunKey) -> StoreError {
    store.begin(run, Protocol::AgUi, WINDOW).await.err().expect("the run is refused")
}

pub async fn follow(store: &impl Store, run: &RunKey, after: u64) -> Reader {
    store.follow(run, after).await.expect("the run is held").1.expect("the run has more")
}

async fn follow_error(store: &impl Store, run: &RunKey, after: u64) -> StoreError {
    store.follow(run, after).await.err().expect("the reader is refused")
}

pub async fn next(reader: &mut Reader) -> Option<Result<Batch, StoreError>> {
    timeout(TIMEOUT, reader.next()).await.expect("the reader does not hang")
}

/// The positions that a reader yields, and the error that it ends with.
pub async fn drain(mut reader: Reader) -> (Vec<u64>, Option<StoreError>) {
    let (mut positions, mut ended) = (Vec::new(), false);
    while let Some(item) = next(&mut reader).await {
        assert!(!ended, "nothing follows the last batch");
        let batch = match item {
            Ok(batch) => batch,
            Err(error) => {
                assert!(next(&mut reader).await.is_none(), "nothing follows an error");
                return (positions, Some(error));
            }
        };
        let lines = str::from_utf8(&batch.frames).unwrap().lines();
        let found: Vec<u64> = lines.map(|line| line[..20].trim().parse().unwrap()).collect();
        assert_eq!(found, Vec::from_iter(batch.first..batch.first + u64::from(batch.count)));
        positions.extend(found);
        ended = batch.last;
    }
    assert!(ended, "a reader with no error saw the last batch");
    (positions, None)
}

async fn read_all(reader: Reader) -> Vec<u64> {
    let (positions, error) = drain(reader).await;
    assert!(error.is_none(), "{error:?}");
    positions
}

/// Polls only when the store wakes it, so a missing wake fails the test.
pub async fn wait_for_status(writer: &mut Box<dyn Writer>, is_expected: impl Fn(Status) -> bool) {
    let status = poll_fn(|cx| match is_expected(writer.status(cx)) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    });
    tokio::select! {
        biased;
        () = sleep(TIMEOUT) => panic!("the writer was not told of the status"),
        () = status => {}
    }
}

async fn get_status(writer: &mut Box<dyn Writer>) -> Status {
    poll_fn(|cx| Poll::Ready(writer.status(cx))).await
}

/// Writes `events` events of `size` bytes as a turn does, and ends the run.
async fn produce(mut writer: Box<dyn Writer>, events: u64, size: usize) {
    for position in 1..=events {
        wait_for_status(&mut writer, |status| status.room).await;
        writer.append(batch(position, 1, size, position == events));
    }
    writer.close().await;
}

async fn wait_until(condition: impl AsyncFn() -> bool) {
    let wait = async {
        while !condition().await {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(TIMEOUT, wait).await.expect("the condition comes true");
}

async fn is_unknown(store: &impl Store, run: &RunKey) -> bool {
    matches!(store.follow(run, 0).await, Err(StoreError::Unknown))
}

async fn is_evicted(store: &impl Store, run: &RunKey) -> bool {
    matches!(store.follow(run, 0).await, Err(StoreError::Gone))
}

/// Stores an ended run of `event_count` events of 100 kB.
async fn store_ended_run(store: &impl Store, subject: &str, event_count: u64) -> RunKey {
    let run = new_run_of(subject);
    let (writer, _) = begin(store, &run).await;
    produce(writer, event_count, 100_000).await;
    run
}

#[tokio::test]
async fn every_reader_gets_each_event_as_it_is_appended() {
    let ([a, b], run) = (replicas(Retention::default()).await, new_run());
    let (mut writer, first) = begin(&a, &run).await;
    let mut readers = [first, follow(&a, &run, 0).await, follow(&b, &run, 0).await];
    for position in 1..=20 {
        let sent = batch(position, 1, 10, position == 20);
        writer.append(sent.clone());
        for reader in &mut readers {
            assert_eq!(next(reader).await.unwrap().unwrap(), sent);
        }
    }
    for reader in &mut readers {
        assert!(next(reader).await.is_none());
    }
}

#[tokio::test]
async fn a_reader_starts_at_any_position() {
    let ([a, b], run) = (replicas(Retention::default()).await, new_run());
    let (mut writer, mut first) = a.begin(&run, Protocol::Events, WINDOW).await.unwrap();
    assert!(matches!(follow_error(&b, &run, 1).await, StoreError::Ahead));
    for position in [1, 4, 7] {
        writer.append(batch(position, 3, 10, false));
        next(&mut first).await.unwrap().unwrap();
    }
    assert!(matches!(follow_error(&b, &run, 10).await, StoreError::Ahead));
    let at_head = follow(&b, &run, 9).await;
    writer.append(batch(10, 3, 10, true));
    writer.close().await;

    assert_eq!(read_all(at_head).await, [10, 11, 12]);
    for after in 0..12 {
        let positions = read_all(follow(&b, &run, after).await).await;
        assert_eq!(positions, Vec::from_iter(after / 3 * 3 + 1..=12));
    }
    assert!(matches!(b.follow(&run, 12).await, Ok((Protocol::Events, None))));
    for after in [13, 1 << 53, u64::MAX] {
        assert!(matches!(follow_error(&b, &run, after).await, StoreError::Ahead));
    }
}

#[tokio::test]
async fn a_reader_that_is_behind_gets_few_batches_of_a_bounded_size() {
    let ([a, b], run) = (replicas(Retention::default()).await, new_run());
    let (mut writer, mut first) = begin(&a, &run).await;
    for position in 1..=400 {
        writer.append(batch(position, 1, 1000, position == 400));
        next(&mut first).await.unwrap().unwrap();
    }
    let sizes = follow(&b, &run, 0).await.map(|batch| batch.unwrap().frames.len());
    let sizes: Vec<usize> = sizes.collect().await;
    assert!(sizes.len() < 10 && sizes.iter().all(|&size| size <= 64 << 10), "{sizes:?}");
    assert_eq!(read_all(follow(&b, &run, 0).await).await, Vec::from_iter(1..=400));
}

#[tokio::test]
async fn a_run_id_is_only_a_name_within_its_session() {
    let ([a, b], run) = (replicas(Retention::default()).await, new_run());
    let names = ["run", "run:log", "lease", "{x}", "*", "a b\r\n\0", "跑", "RUN"];
    for (events, name) in (1..).zip(names) {
        produce(begin(&a, &sibling(&run, name)).await.0, events, 10).await;
    }
    for (events, name) in (1..).zip(names) {
        assert_eq!(read_all(follow(&b, &sibling(&run, name), 0).await).await.len(), events);
    }
    assert!(is_unknown(&b, &new_run()).await);
    assert!(matches!(b.cancel(&new_run()).await, Err(StoreError::Unknown)));
}

#[tokio::test]
async fn a_session_is_locked_until_its_writer_closes() {
    let ([a, b], run) = (replicas(Retention::default()).await, new_run());
    let second = sibling(&run, "second");
    let (mut writer, mut reader) = begin(&a, &run).await;
    assert!(matches!(begin_error(&b, &run).await, StoreError::Duplicate));
    assert!(matches!(begin_error(&b, &second).await, StoreError::Busy { ending: false }));

    writer.append(batch(1, 1, 10, true));
    next(&mut reader).await.unwrap().unwrap();
    assert_eq!(get_status(&mut writer).await.stop, None);
    assert!(matches!(begin_error(&b, &second).await, StoreError::Busy { ending: true }));

    writer.close().await;
    assert!(matches!(begin_error(&b, &run).await, StoreError::Duplicate));
    drop(begin(&b, &second).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_of_many_racing_turns_wins() {
    let (stores, run) = (replicas(Retention::default()).await, new_run());
    let racers = (0..32).map(|n| {
        let (store, run) = (stores[n % 2].clone(), sibling(&run, &n.to_string()));
        tokio::spawn(async move { store.begin(&run, Protocol::AgUi, WINDOW).await })
    });
    let results = futures_util::future::try_join_all(racers).await.unwrap();
    let is_busy = |result: &&_| matches!(result, Err(StoreError::Busy { .. }));
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 1);
    assert_eq!(results.iter().filter(is_busy).count(), 31);
}

#[tokio::test]
async fn a_cancel_reaches_its_own_run_only() {
    let ([a, b], run) = (replicas(Retention::default()).await, new_run());
    let (mut writer, _reader) = begin(&a, &run).await;
    let (cancelled, ()) = tokio::join!(
        b.cancel(&run),
        wait_for_status(&mut writer, |s| s.stop == Some(Stop::Cancelled))
    );
    cancelled.unwrap();
    let second = sibling(&run, "second");
    assert!(matches!(begin_error(&b, &second).await, StoreError::Busy { ending: true }));
    produce(writer, 1, 10).await;

    let (mut writer, mut reader) = begin(&a, &second).await;
    b.cancel(&run).await.unwrap();
    writer.append(batch(1, 1, 10, false));
    next(&mut reader).await.unwrap().unwrap();
    assert_eq!(get_status(&mut writer).await.stop, None);
}

#[tokio::test]
async fn only_a_turn_that_nobody_reads_is_replaced() {
    let ([a, b], run) = (replicas(Retention::default()).await, new_run());
    let second = sibling(&run, "second");
    let (mut writer, first) = begin(&a, &run).await;
    drop(first);
    assert!(!get_status(&mut writer).await.read);

    let (mut reader, ()) =
        tokio::join!(follow(&b, &run, 0), wait_for_status(&mut writer, |s| s.read));
    assert!(matches!(begin_error(&b, &second).await, StoreError::Busy { ending: false }));
    writer.append(batch(1, 1, 10, false));
    next(&mut reader).await.unwrap().unwrap();
    assert_eq!(get_status(&mut writer).await.stop, None);

    tokio::join!(wait_for_status(&mut writer, |s| !s.read), async { drop(reader) });
    assert!(matches!(begin_error(&b, &second).await, StoreError::Busy { .. }));
    wait_for_status(&mut writer, |s| s.stop == Some(Stop::Replaced)).await;
}

#[tokio::test]
async fn readers_learn_that_the_writer_went_away() {
    let ([a, b], run) = (replicas(Retention::default()).await, new_run());
    let (mut writer, first) = begin(&a, &run).await;
    let live = follow(&b, &run, 0).await;
    writer.append(batch(1, 2, 10, false));
    drop(writer);
    for reader in [first, live, follow(&b, &run, 0).await] {
        let (positions, error) = drain(reader).await;
        assert_eq!(positions, [1, 2]);
        assert!(matches!(error, Some(StoreError::Lost)), "{error:?}");
    }
    assert!(matches!(drain(follow(&b, &run, 2).await).await.1, Some(StoreError::Lost)));
    drop(begin(&b, &sibling(&run, "second")).await);
}

#[tokio::test]
async fn a_lone_reader_paces_the_writer_and_loses_nothing() {
    let [a, b] = replicas(retention(|r| r.run_bytes = 1)).await;
    for rejoined in [false, true] {
        let run = new_run();
        let (mut writer, mut reader) = begin(&a, &run).await;
        if rejoined {
            drop(reader);
            reader = follow(&b, &run, 0).await;
            wait_for_status(&mut writer, |s| s.read).await;
        }
        // 4 MB is far more than a window and a reader's buffer.
        let mut producer = Box::pin(produce(writer, 400, 10_000));
        assert!(timeout(Duration::from_millis(200), &mut producer).await.is_err());
        let ((), positions) = tokio::join!(producer, read_all(reader));
        assert_eq!(positions, Vec::from_iter(1..=400));
    }
}

#[tokio::test]
async fn a_slow_reader_holds_up_no_other_and_is_told_what_it_missed() {
    let ([a, b], run) = (replicas(retention(|r| r.run_bytes = 100_000)).await, new_run());
    let (writer, slow_first) = begin(&a, &run).await;
    let (slow, fast) = (follow(&b, &run, 0).await, follow(&b, &run, 0).await);
    let ((), positions) = tokio::join!(produce(writer, 400, 10_000), read_all(fast));
    assert_eq!(positions, Vec::from_iter(1..=400));

    for reader in [slow_first, slow] {
        let (positions, error) = drain(reader).await;
        assert_eq!(positions, Vec::from_iter(1..=positions.len() as u64));
        assert!(matches!(error, Some(StoreError::Gone)), "{error:?}");
    }
}

#[tokio::test]
async fn a_run_keeps_its_newest_bytes() {
    let ([a, b], run) = (replicas(retention(|r| r.run_bytes = 500_000)).await, new_run());
    let (writer, reader) = begin(&a, &run).await;
    drop(reader);
    produce(writer, 20, 100_000).await;
    for after in [0, 14] {
        assert!(matches!(follow_error(&b, &run, after).await, StoreError::Gone));
    }
    assert_eq!(read_all(follow(&b, &run, 15).await).await, [16, 17, 18, 19, 20]);
}

#[tokio::test]
async fn an_event_larger_than_every_limit_reaches_each_reader() {
    let ([a, b], run) = (replicas(retention(|r| r.run_bytes = 100_000)).await, new_run());
    let (mut writer, first) = begin(&a, &run).await;
    let second = follow(&b, &run, 0).await;
    writer.append(batch(1, 1, 3_000_000, false));
    writer.append(batch(2, 1, 10, true));
    assert_eq!(read_all(first).await, [1, 2]);
    writer.close().await;
    assert_eq!(read_all(second).await, [1, 2]);
}

#[tokio::test]
async fn an_ended_run_expires_and_a_live_one_does_not() {
    let [a, b] = replicas(retention(|r| r.time = Duration::from_millis(50))).await;
    let (live, ended) = (new_run(), new_run());
    let (mut writer, _reader) = begin(&a, &live).await;
    writer.append(batch(1, 1, 10, false));
    produce(begin(&a, &ended).await.0, 1, 10).await;
    wait_until(async || is_unknown(&b, &ended).await).await;

    assert_eq!(next(&mut follow(&b, &live, 0).await).await.unwrap().unwrap().first, 1);
    drop(begin(&b, &ended).await);
}

#[tokio::test]
async fn a_full_store_evicts_ended_runs_first_and_then_trims_live_ones() {
    let [a, b] = replicas(retention(|r| r.total_bytes = 1_000_000)).await;
    let runs = [new_run(), new_run(), new_run()];
    for run in &runs {
        let (writer, _) = begin(&a, run).await;
        produce(writer, 4, 100_000).await;
    }
    wait_until(async || is_evicted(&b, &runs[0]).await).await;
    for run in &runs[1..] {
        assert_eq!(read_all(follow(&b, run, 0).await).await, [1, 2, 3, 4]);
    }

    let large = new_run();
    let (mut writer, mut reader) = begin(&a, &large).await;
    for position in 1..=30 {
        writer.append(batch(position, 1, 100_000, false));
        assert_eq!(next(&mut reader).await.unwrap().unwrap().first, position);
    }
    wait_until(async || is_evicted(&b, &runs[2]).await).await;
    assert!(matches!(follow_error(&b, &large, 15).await, StoreError::Gone));
    assert_eq!(next(&mut follow(&b, &large, 22).await).await.unwrap().unwrap().first, 23);
    assert!(reader.next().now_or_never().is_none(), "the live reader is still waiting");
}

#[tokio::test]
async fn small_runs_count_toward_the_total() {
    let [a, b] = replicas(retention(|r| r.total_bytes = 20_000)).await;
    let runs = Vec::from_iter((0..50).map(|_| new_run()));
    for run in &runs {
        produce(begin(&a, run).await.0, 1, 1).await;
    }
    wait_until(async || is_evicted(&b, &runs[0]).await).await;
    assert_eq!(read_all(follow(&b, &runs[49], 0).await).await, [1]);
}

#[tokio::test]
async fn the_largest_subject_is_trimmed_first_even_if_its_runs_are_live_and_idle() {
    let [a, b] = replicas(retention(|r| r.total_bytes = 2_000_000)).await;
    let older = store_ended_run(&a, "bob", 2).await;
    let mut large_runs = Vec::new();
    for _ in 0..3 {
        let run = new_run();
        let (mut writer, mut reader) = begin(&a, &run).await;
        for position in 1..=10 {
            writer.append(batch(position, 1, 100_000, false));
            next(&mut reader).await.unwrap().unwrap();
        }
        large_runs.push((run, writer, reader));
    }
    let newer = store_ended_run(&a, "bob", 6).await;

    for (run, ..) in &large_runs {
        wait_until(async || is_evicted(&b, run).await).await;
        assert_eq!(next(&mut follow(&b, run, 9).await).await.unwrap().unwrap().first, 10);
    }
    assert_eq!(read_all(follow(&b, &older, 0).await).await, [1, 2]);
    assert_eq!(read_all(follow(&b, &newer, 0).await).await, [1, 2, 3, 4, 5, 6]);
}

#[tokio::test]
async fn unread_events_evict_nothing_and_are_evicted_once_read() {
    let [a, b] = replicas(retention(|r| r.total_bytes = 1_000_000)).await;
    let (other, run) = (store_ended_run(&a, "bob", 2).await, new_run());
    let (mut writer, mut reader) = begin(&a, &run).await;
    writer.append(batch(1, 1, 3_000_000, false));
    writer.append(batch(2, 1, 10, false));
    sleep(Duration::from_millis(1500)).await;
    assert_eq!(next(&mut reader).await.unwrap().unwrap().first, 1);

    wait_until(async || is_evicted(&b, &run).await).await;
    assert_eq!(read_all(follow(&b, &other, 0).await).await, [1, 2]);
}

#[tokio::test]
async fn the_id_of_an_evicted_run_is_remembered_for_the_retention_time() {
    let time = Duration::from_secs(5);
    let [a, b] = replicas(retention(|r| (r.total_bytes, r.time) = (1, time))).await;
    let (run, started_at) = (new_run(), Instant::now());
    let (writer, first) = begin(&a, &run).await;
    produce(writer, 3, 10).await;
    wait_until(async || is_evicted(&b, &run).await).await;

    assert!(matches!(begin_error(&b, &run).await, StoreError::Duplicate));
    assert!(matches!(follow_error(&b, &run, 2).await, StoreError::Gone));
    assert!(matches!(b.follow(&run, 3).await, Ok((Protocol::AgUi, None))));
    assert!(matches!(follow_error(&b, &run, 4).await, StoreError::Ahead));
    b.cancel(&run).await.unwrap();
    assert_eq!(read_all(first).await, [1, 2, 3], "the reader that paced the run finishes");

    wait_until(async || is_unknown(&b, &run).await).await;
    assert!(started_at.elapsed() >= time);
    drop(begin(&b, &run).await);
}

#[tokio::test]
async fn a_subject_at_its_share_of_run_ids_is_rejected_alone() {
    let [a, b] = replicas(retention(|r| r.run_count = 20)).await;
    let mut runs = Vec::new();
    for _ in 0..10 {
        runs.push(store_ended_run(&a, "ada", 1).await);
        // A rejected request uses no share.
        assert!(a.begin(&runs[0], Protocol::AgUi, WINDOW).await.is_err());
    }
    assert!(matches!(begin_error(&a, &new_run()).await, StoreError::TooManyRuns));
    store_ended_run(&a, "bob", 1).await;
    for run in &runs {
        assert!(matches!(begin_error(&b, run).await, StoreError::Duplicate));
    }
}

#[tokio::test]
async fn expired_run_ids_free_their_share() {
    let [a, _] = replicas(retention(|r| (r.run_count, r.time) = (1, Duration::ZERO))).await;
    let (writer, _) = begin(&a, &new_run()).await;
    assert!(matches!(begin_error(&a, &new_run()).await, StoreError::TooManyRuns));
    writer.close().await;
    wait_until(async || a.begin(&new_run(), Protocol::AgUi, WINDOW).await.is_ok()).await;
}
