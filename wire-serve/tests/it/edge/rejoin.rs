use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use wire_serve::Builder;
use wire_serve::store::{MemoryStore, Protocol, Reader, RunKey, Store, StoreError, Writer};

use crate::support::client::Request;
use crate::support::harness::{Event, call, scripted, token};
use crate::support::{SECRET, builder, limited};

fn lingering() -> Builder {
    builder().linger(Duration::from_secs(600))
}

#[tokio::test]
async fn a_rejoin_gives_the_run_from_its_start_and_then_live() {
    let (server, mut actors) = scripted(lingering()).await;
    let mut first = server.post("/agui", "t", "r").open().await;
    let actor = actors.next().await;
    actor.say([token("one")]);
    first.read_until("TEXT_MESSAGE_CONTENT").await;
    drop(first);
    actor.say([token("two")]);

    let mut readers = [server.rejoin("t", "r").open().await, server.rejoin("t", "r").open().await];
    actor.say([token("three"), Event::Done]);
    for reader in &mut readers {
        assert_eq!(reader.outcome().await, "success");
        let deltas = reader.events.iter().filter_map(|event| event["delta"].as_str());
        assert!(deltas.eq(["one", "two", "three"]));
    }
}

#[tokio::test]
async fn last_event_id_gives_exactly_the_rest() {
    let (server, mut actors) = scripted(builder()).await;
    for (path, run) in [("/agui", "a"), ("/events", "e")] {
        let mut whole = server.post(path, "t", run).open().await;
        actors.next().await.say([token("a\n\n"), token("b"), call("c"), Event::Done]);
        whole.ending().await;
        let after = |id: &str| server.rejoin("t", run).header("last-event-id", id);

        let count = whole.events.len();
        for seen in 0..count {
            let mut rest = after(&seen.to_string()).open().await;
            rest.ending().await;
            assert_eq!(
                (&rest.events[..], &rest.ids[..]),
                (&whole.events[seen..], &whole.ids[seen..])
            );
        }
        let finished = after(&count.to_string()).send().await;
        assert!(finished.status == 204 && finished.headers["cache-control"] == "no-store");
        for wrong in [&(count + 1).to_string(), "-1", "abc", "18446744073709551615"] {
            after(wrong).refused(400, "invalid_position").await;
        }
    }
}

#[tokio::test]
async fn a_repeated_run_id_never_runs_twice_and_points_to_the_run() {
    let (server, mut actors) = scripted(builder()).await;
    let post = || server.post("/v1/red/agui", "a/b ü", "r?1");
    let mut first = post().open().await;
    let actor = actors.next().await;
    let path = "/v1/red/threads/a%2Fb%20%C3%BC/runs/r%3F1";
    assert_eq!(post().refused(409, "duplicate_run").await["rejoin"], path);

    actor.finish();
    first.ending().await;
    assert_eq!(post().send().await.headers["location"], path);
    let mut again = Request::new(server.address, "GET", path).open().await;
    again.ending().await;
    assert!(again.events == first.events && actors.none_started());
}

#[tokio::test]
async fn a_turn_with_no_reader_is_cancelled_when_its_linger_time_is_up() {
    let linger = Duration::from_millis(150);
    let (server, mut actors) = scripted(builder().linger(linger)).await;
    let response = server.post("/agui", "t", "r").open().await;
    let actor = actors.next().await;
    let left = std::time::Instant::now();
    drop(response);
    actor.dropped().await;
    assert!(left.elapsed() >= linger);
    assert_eq!(server.rejoin("t", "r").open().await.outcome().await, "cancelled");
}

#[tokio::test]
async fn any_one_reader_keeps_a_turn_alive() {
    let (server, mut actors) = scripted(builder()).await;
    let first = server.post("/agui", "t", "r").open().await;
    let actor = actors.next().await;
    let mut second = server.rejoin("t", "r").open().await;
    drop(first);
    tokio::time::sleep(Duration::from_millis(50)).await;
    actor.finish();
    assert_eq!(second.outcome().await, "success");
}

#[tokio::test]
async fn cancel_or_a_new_turn_stops_a_lingering_turn_at_once() {
    let (server, mut actors) = scripted(lingering()).await;
    drop(server.post("/agui", "t", "1").open().await);
    let replaced = actors.next().await;
    let second = server.post("/agui", "t", "2").open().await;
    assert!(replaced.is_dropped());
    assert_eq!(server.rejoin("t", "1").open().await.outcome().await, "cancelled");

    let cancelled = actors.next().await;
    drop(second);
    server.cancel("t", "2").send().await;
    cancelled.dropped().await;
}

#[tokio::test]
async fn rejoined_streams_are_limited_per_subject() {
    let (server, _actors) = scripted(limited(|limits| limits.connections_per_subject = 1)).await;
    let _streams =
        [server.post("/agui", "t", "r").open().await, server.rejoin("t", "r").open().await];
    server.rejoin("t", "r").refused(429, "too_many_connections").await;
}

/// A store that can be down, and whose rejoining readers lose their run after one batch.
#[derive(Clone, Default)]
struct Faulty {
    memory: MemoryStore,
    down: Arc<AtomicBool>,
}

type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

impl Faulty {
    fn unless_down<'a, T: 'a>(&self, answer: Answer<'a, T>) -> Answer<'a, T> {
        let down = async { Err(StoreError::Unavailable(SECRET.into())) };
        if self.down.load(Relaxed) { Box::pin(down) } else { answer }
    }
}

impl Store for Faulty {
    fn begin<'a>(
        &'a self,
        run: &'a RunKey,
        protocol: Protocol,
        window: usize,
    ) -> Answer<'a, (Box<dyn Writer>, Reader)> {
        self.unless_down(self.memory.begin(run, protocol, window))
    }

    fn follow<'a>(&'a self, run: &'a RunKey, after: u64) -> Answer<'a, (Protocol, Option<Reader>)> {
        self.unless_down(Box::pin(async move {
            let (protocol, reader) = self.memory.follow(run, after).await?;
            let lost = stream::iter([Err(StoreError::Lost)]);
            Ok((protocol, reader.map(|reader| reader.take(1).chain(lost).boxed())))
        }))
    }

    fn cancel<'a>(&'a self, run: &'a RunKey) -> Answer<'a, ()> {
        self.unless_down(self.memory.cancel(run))
    }
}

#[tokio::test]
async fn a_store_that_is_down_gives_503_until_it_is_back() {
    let store = Faulty::default();
    let (server, actors) = scripted(builder().store(store.clone())).await;
    store.down.store(true, Relaxed);
    for request in
        [server.post("/agui", "t", "r"), server.rejoin("t", "r"), server.cancel("t", "r")]
    {
        assert!(!request.refused(503, "store_unavailable").await.to_string().contains(SECRET));
    }
    assert!(actors.none_started());
    store.down.store(false, Relaxed);
    server.post("/agui", "t", "r").open().await;
}

#[tokio::test]
async fn a_reader_whose_run_is_lost_gets_an_error_that_has_no_position() {
    let (server, _actors) = scripted(builder().store(Faulty::default())).await;
    let _owner = server.post("/agui", "t", "r").open().await;
    let mut reader = server.rejoin("t", "r").open().await;
    assert_eq!(reader.outcome().await, "run_lost");
    assert_eq!(reader.types(), ["RUN_STARTED", "RUN_ERROR"]);
    assert!(reader.read_text().await.contains("\n\ndata: {\"type\":\"RUN_ERROR\""));

    // An `EventSource` reconnects with the last id that it saw, and stops at an error status.
    assert!(reader.read_text().await.ends_with("\n\nid: lost\n\n"));
    server.rejoin("t", "r").header("last-event-id", "lost").refused(410, "run_lost").await;
}

#[tokio::test]
async fn shutdown_ends_a_reader_of_another_replicas_run_but_not_the_run() {
    let store = MemoryStore::default();
    let (owner, mut actors) = scripted(builder().store(store.clone())).await;
    let (other, _actors) = scripted(builder().store(store)).await;
    let mut first = owner.post("/agui", "t", "r").open().await;
    let mut follower = other.rejoin("t", "r").open().await;

    other.edge.shutdown().await;
    assert_eq!(follower.outcome().await, "shutting_down");
    actors.next().await.finish();
    assert_eq!(first.outcome().await, "success");
}
