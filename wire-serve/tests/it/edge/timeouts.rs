use std::time::{Duration, Instant};

use axum::Router;
use axum::routing::get;
use futures_util::{StreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

use super::backpressure::flood;
use super::socket::Socket;
use crate::support::client::Request;
use crate::support::harness::{Event, scripted, token};
use crate::support::{Server, limited, settled, soon};

const TIMEOUT: Duration = Duration::from_millis(500);

/// Sends `prefix`, then a byte at a time, until the server closes. Returns what it responded.
async fn trickle_until_closed(server: &Server, prefix: &[u8]) -> String {
    let (mut reader, mut writer) = TcpStream::connect(server.address).await.unwrap().into_split();
    writer.write_all(prefix).await.unwrap();
    tokio::spawn(async move {
        while writer.write_all(b"x").await.is_ok() {
            sleep(TIMEOUT / 20).await;
        }
    });
    let mut response = Vec::new();
    let _ = soon(reader.read_to_end(&mut response)).await;
    String::from_utf8_lossy(&response).into_owned()
}

#[tokio::test]
async fn a_trickled_request_head_times_out_on_a_new_or_reused_connection() {
    let (server, mut actors) = scripted(limited(|limits| limits.request_timeout = TIMEOUT)).await;
    let mut other_subject = server.post("/agui", "t", "r").by("bob").open().await;
    assert_eq!(trickle_until_closed(&server, b"GET /").await, "");
    for first_request in ["GET /unknown", "HEAD /unknown", "GET /threads/t/runs/r"] {
        let requests = format!("{first_request} HTTP/1.1\r\nhost: x\r\n\r\nGET /");
        assert!(trickle_until_closed(&server, requests.as_bytes()).await.starts_with("HTTP/1.1 4"));
    }
    actors.next().await.finish();
    assert_eq!(other_subject.outcome().await, "success");
}

#[tokio::test]
async fn silent_and_idle_connections_are_closed_but_not_a_slow_route_of_the_host() {
    let builder = limited(|limits| {
        (limits.request_timeout, limits.connection_idle_timeout) = (TIMEOUT, TIMEOUT);
    });
    let edge = builder.build(|_| stream::pending::<Event>());
    let tcp = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = tcp.local_addr().unwrap();
    let app = Router::new().route("/slow", get(|| sleep(3 * TIMEOUT))).merge(edge.router());
    tokio::spawn(axum::serve(edge.listener(tcp), app).into_future());

    assert_eq!(Request::new(address, "GET", "/slow").send().await.status, 200);
    for request in ["", "GET /unknown HTTP/1.1\r\nhost: x\r\n\r\n"] {
        let (mut tcp, mut response) = (TcpStream::connect(address).await.unwrap(), Vec::new());
        tcp.write_all(request.as_bytes()).await.unwrap();
        soon(tcp.read_to_end(&mut response)).await.unwrap();
        assert_eq!(response.is_empty(), request.is_empty());
    }
}

#[tokio::test]
async fn a_trickled_body_or_message_times_out_even_after_a_burst() {
    let (server, _actors) = scripted(limited(|limits| limits.request_timeout = TIMEOUT)).await;
    let head = "POST /agui HTTP/1.1\r\nhost: x\r\nauthorization: Bearer ada-token\r\n\
                content-type: application/json\r\n";
    let burst = " ".repeat(1 << 20);
    for framing in
        ["content-length: 2097152\r\n\r\n", "transfer-encoding: chunked\r\n\r\n200000\r\n"]
    {
        let prefix = [head, framing, &burst].concat();
        let response = trickle_until_closed(&server, prefix.as_bytes()).await;
        assert!(response.starts_with("HTTP/1.1 408"), "{response}");
    }

    let mut idle = Socket::open(&server).await;
    let mut unfinished = Socket::open(&server).await;
    unfinished.send_frame(0x01, b"{").await;
    assert_eq!(unfinished.close_code().await, 1008);
    sleep(TIMEOUT).await;
    idle.start("agui", "t", "r").await;
    assert_eq!(idle.message().await["type"], "event");
}

#[tokio::test]
async fn a_silent_harness_fails_with_idle_timeout() {
    let (server, mut actors) = scripted(limited(|limits| limits.idle_timeout = TIMEOUT)).await;
    let start = Instant::now();
    let mut response = server.post("/agui", "t", "r").open().await;
    let actor = actors.next().await;
    assert_eq!(response.outcome().await, "idle_timeout");
    assert!(start.elapsed() >= TIMEOUT && actor.is_dropped());
}

#[tokio::test]
async fn an_active_harness_outlasts_the_idle_timeout_and_fails_with_turn_timeout() {
    let builder =
        limited(|limits| (limits.idle_timeout, limits.turn_timeout) = (2 * TIMEOUT, 6 * TIMEOUT));
    let harness = |_| stream::repeat(()).then(|()| sleep(TIMEOUT / 50)).map(|()| token("x"));
    let server = Server::start(builder, harness).await;
    assert_eq!(server.post("/agui", "t", "r").open().await.outcome().await, "turn_timeout");
}

#[tokio::test]
async fn waiting_for_a_slow_reader_is_not_idleness() {
    let (server, produced_bytes) = flood(limited(|limits| limits.idle_timeout = TIMEOUT)).await;
    let _paused_reader = server.post("/agui", "t", "r").open().await;
    settled(&produced_bytes).await;
    sleep(3 * TIMEOUT).await;
    assert_eq!(server.edge.active_turns(), 1);
}

#[tokio::test]
async fn an_error_after_the_terminal_event_does_not_interrupt_the_save() {
    let (server, mut actors) = scripted(crate::support::builder()).await;
    let mut response = server.post("/agui", "t", "r").open().await;
    let actor = actors.next().await;
    let (sender, saved) = tokio::sync::oneshot::channel();
    actor.say([Event::Done]);
    actor.step(Box::new(|| Err("an invalid line".into())));
    actor.step(Box::new(|| Ok(sender.send(()).map(|()| Event::Done).unwrap())));
    assert_eq!(response.outcome().await, "success");
    soon(saved).await.unwrap();
}
