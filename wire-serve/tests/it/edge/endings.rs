use std::io;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use wire_core::PublicError;

use crate::support::harness::{Actor, Event, call, scripted, token};
use crate::support::{SECRET, Server, builder, limited, soon};

const GENERIC: &str = "The agent turn failed.";

/// Breaks a turn on each route, in mid-message, and expects the same ending on both.
async fn assert_ends_with(code: &str, message: &str, fault: impl Fn(&Actor)) {
    let (server, mut actors) = scripted(limited(|limits| limits.event_bytes = 4096)).await;
    for path in ["/agui", "/events"] {
        let mut response = server.post(path, "t", path).open().await;
        let actor = actors.next().await;
        actor.say([token("kept")]);
        fault(&actor);
        drop(actor);

        let ending = response.ending().await;
        if path == "/agui" {
            assert_eq!(response.outcome().await, code);
            assert_eq!(
                (&ending["type"], &ending["message"]),
                (&json!("RUN_ERROR"), &json!(message))
            );
        } else {
            let data = json!({ "exception": { "code": code, "message": message } });
            assert_eq!(ending, json!({ "version": 1, "type": "Error", "data": data }));
        }
        let text = response.read_text().await;
        assert!(text.contains("kept") && !text.contains(SECRET), "{text}");
        assert_eq!(response.ids.last(), Some(&Some(response.ids.len() as u64)));
    }
    server.idle().await;
}

#[tokio::test]
async fn an_error_ends_the_stream() {
    let fault = |actor: &Actor| actor.step(Box::new(|| Err(io::Error::other(SECRET).into())));
    assert_ends_with("internal_error", GENERIC, fault).await;
}

#[tokio::test]
async fn a_public_error_keeps_its_words() {
    let error = || Err(PublicError::new("quota", "Out of credit.").into());
    assert_ends_with("quota", "Out of credit.", |actor| actor.step(Box::new(error))).await;
}

#[tokio::test]
async fn a_panic_ends_the_stream() {
    let fault = |actor: &Actor| actor.step(Box::new(|| panic!("{SECRET}")));
    assert_ends_with("internal_error", GENERIC, fault).await;
}

#[tokio::test]
async fn an_early_end_is_an_error() {
    assert_ends_with("internal_error", GENERIC, |_| {}).await;
}

#[tokio::test]
async fn an_event_over_the_limit_ends_the_stream() {
    let fault = |actor: &Actor| actor.say([token(&"x".repeat(5000)), Event::Done]);
    assert_ends_with("internal_error", GENERIC, fault).await;
}

#[tokio::test]
async fn a_panic_in_making_or_dropping_the_stream_ends_it() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in drop");
        }
    }
    fn harness(turn: wire_serve::Turn) -> impl Stream<Item = Event> {
        assert_ne!(turn.input.run_id, "make");
        let bomb = Bomb;
        stream::iter([token("a")]).chain(stream::pending()).inspect(move |_| _ = &bomb)
    }
    let server = Server::start(builder(), harness).await;
    assert_eq!(server.post("/agui", "t", "make").open().await.outcome().await, "internal_error");

    let mut response = server.post("/agui", "t", "drop").open().await;
    response.read_until("TEXT_MESSAGE_CONTENT").await;
    server.cancel("t", "drop").send().await;
    assert_eq!(response.outcome().await, "cancelled");
}

#[tokio::test]
async fn cancel_closes_what_is_open_and_may_be_repeated() {
    let (server, mut actors) = scripted(builder()).await;
    let mut agui = server.post("/agui", "t", "r").open().await;
    let actor = actors.next().await;
    actor.say([token("so"), call("c")]);
    agui.read_until("TOOL_CALL_START").await;
    assert_eq!(server.cancel("t", "r").send().await.status, 202);
    assert_eq!(agui.outcome().await, "cancelled");
    assert!(actor.is_dropped());
    assert_eq!(server.cancel("t", "r").send().await.status, 202);

    let mut envelopes = server.post("/events", "t", "e").open().await;
    let _actor = actors.next().await;
    server.cancel("t", "e").send().await;
    assert_eq!(envelopes.ending().await, json!({ "version": 1, "type": "Cancelled", "data": {} }));
}

#[tokio::test]
async fn a_harness_that_is_always_ready_and_says_nothing_can_be_cancelled() {
    let server = Server::start(builder(), |_| stream::repeat_with(|| token(""))).await;
    let mut response = server.post("/agui", "t", "r").open().await;
    server.cancel("t", "r").send().await;
    assert_eq!(response.outcome().await, "cancelled");
}

#[tokio::test]
async fn shutdown_ends_every_stream_and_refuses_new_turns() {
    let (server, mut actors) = scripted(builder()).await;
    let mut agui = server.post("/agui", "a", "r").open().await;
    let mut envelopes = server.post("/events", "b", "r").open().await;
    let running = [actors.next().await, actors.next().await];

    soon(server.edge.shutdown()).await;
    assert!(running.iter().all(Actor::is_dropped));
    assert_eq!(agui.outcome().await, "shutting_down");
    assert_eq!(envelopes.ending().await["data"]["exception"]["code"], "shutting_down");
    server.post("/agui", "c", "r").refused(503, "shutting_down").await;
}

#[tokio::test]
async fn serve_returns_after_shutdown_despite_half_a_request() {
    let builder = limited(|limits| limits.wind_down = Duration::from_millis(100));
    let edge = builder.build(|_| stream::pending::<Event>());
    let tcp = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = Server { edge: edge.clone(), address: tcp.local_addr().unwrap() };
    let serving = tokio::spawn(async move { edge.serve(tcp).await });

    let mut lagging = TcpStream::connect(server.address).await.unwrap();
    lagging.write_all(b"POST /ag").await.unwrap();
    let mut response = server.post("/agui", "t", "r").open().await;
    server.edge.shutdown().await;
    soon(serving).await.unwrap().unwrap();
    assert_eq!(response.outcome().await, "shutting_down");
}

#[tokio::test]
async fn a_public_error_stays_public_inside_anyhow() {
    let harness = |turn: wire_serve::Turn| {
        let public = PublicError::new("quota", "No credit is left.");
        stream::iter([Err::<Event, _>(match &*turn.input.run_id {
            "plain" => anyhow::Error::new(public),
            "under" => anyhow::Error::new(public).context(SECRET),
            "over" => anyhow::anyhow!(SECRET).context(public),
            _ => anyhow::anyhow!(SECRET),
        })])
    };
    let server = Server::start(builder(), harness).await;
    for run in ["plain", "under", "over", "none"] {
        let mut response = server.post("/agui", "t", run).open().await;
        assert_eq!(
            response.outcome().await,
            if run == "none" { "internal_error" } else { "quota" }
        );
        assert!(!response.read_text().await.contains(SECRET));
    }
}
