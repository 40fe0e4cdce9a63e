use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::io::AsyncReadExt;
use wire_serve::Builder;

use super::socket::{ADA, Socket};
use crate::support::client::Response;
use crate::support::harness::{Event, call, output, scripted, token};
use crate::support::{Server, builder, limited, settled, soon, until};

const PIECE: usize = 16 << 10;

/// A harness that always has more, and a count of the bytes that it has given.
pub async fn flood(builder: Builder) -> (Server, Arc<AtomicUsize>) {
    let given = Arc::new(AtomicUsize::new(0));
    let count = given.clone();
    let server = Server::start(builder, move |_| {
        let count = count.clone();
        stream::repeat_with(move || {
            count.fetch_add(PIECE, Relaxed);
            token(&"x".repeat(PIECE))
        })
    });
    (server.await, given)
}

/// A response that is cut, not finished, cannot pass for a whole one.
async fn assert_cut(response: &mut Response) {
    while let Ok(chunk) = response.try_chunk().await {
        assert!(chunk.is_some());
    }
}

#[tokio::test]
async fn a_burst_never_fails_a_healthy_client() {
    let burst = |_| {
        stream::iter(0..20_000).map(|n| token(&format!("{n} "))).chain(stream::iter([Event::Done]))
    };
    let server = Server::start(limited(|limits| limits.queue_bytes = 1024), burst).await;
    let mut response = server.post("/agui", "t", "r").open().await;
    assert_eq!(response.outcome().await, "success");
    let text: String = response.events.iter().filter_map(|event| event["delta"].as_str()).collect();
    assert!(text == (0..20_000).map(|n| format!("{n} ")).collect::<String>());
    assert!(response.ids.iter().copied().eq((1..=20_004).map(Some)));
}

#[tokio::test]
async fn an_event_larger_than_the_queue_arrives_whole() {
    let (server, mut actors) = scripted(builder()).await;
    let mut response = server.post("/agui", "t", "r").open().await;
    let large = "x".repeat(3 << 20);
    actors.next().await.say([call("c"), output("c", &large, false), Event::Done]);
    assert_eq!(response.outcome().await, "success");
    assert!(response.events.iter().any(|event| event["content"] == *large));
}

#[tokio::test]
async fn unread_responses_of_ended_turns_are_limited_per_subject() {
    let builder = limited(|limits| {
        (limits.turns_per_subject, limits.connections_per_subject) = (1, 1);
        limits.queue_bytes = 64 << 20;
    });
    // More than the kernel's buffers hold.
    let harness = |_| stream::repeat_with(|| token(&"x".repeat(PIECE))).take(512);
    let server =
        Server::start(builder, move |turn| harness(turn).chain(stream::iter([Event::Done])));
    let server = server.await;
    let mut unread_responses = Vec::new();
    for run_id in ["1", "2"] {
        unread_responses.push(server.post("/agui", "t", run_id).open().await);
        server.idle().await;
    }
    server.post("/agui", "t", "3").refused(429, "too_many_connections").await;
    server.post("/agui", "t", "3").by("bob").open().await;

    while unread_responses[0].chunk().await.is_some() {}
    server.post("/agui", "t", "3").open().await;
}

#[tokio::test]
async fn a_stalled_reader_loses_its_turn_and_its_socket() {
    let (server, given) = flood(limited(|limits| limits.stall = Duration::from_millis(100))).await;
    let mut stalled = server.post("/agui", "t", "r").open().await;
    server.idle().await;
    assert_cut(&mut stalled).await;

    let mut socket = Socket::open(&server).await;
    given.store(0, Relaxed);
    socket.start("events", "t", "s").await;
    until(|| given.load(Relaxed) > 0).await;
    server.idle().await;
}

#[tokio::test]
async fn a_stalled_reader_loses_its_turn_on_a_plain_listener_too() {
    let builder = limited(|limits| {
        (limits.stall, limits.session_wait) = (Duration::from_millis(100), Duration::MAX);
        limits.connections_per_subject = 1;
    });
    let edge = builder.build(|_| stream::repeat_with(|| token(&"x".repeat(PIECE))));
    let tcp = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = Server { address: tcp.local_addr().unwrap(), edge };
    tokio::spawn(axum::serve(tcp, server.edge.router()).into_future());

    let mut stalled = server.post("/agui", "t", "r").open().await;
    server.idle().await;
    assert_cut(&mut stalled).await;

    let mut stalled = Socket::open(&server).await;
    stalled.start("events", "t", "s").await;
    soon(async {
        while Socket::connect(&server, &[ADA]).await.is_err() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

/// The server sees a slow reader's progress only in steps of what the kernel holds for it.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_kernel_holds_little_for_a_slow_reader() {
    use tokio::io::AsyncWriteExt;

    let (server, given) = flood(limited(|limits| limits.queue_bytes = PIECE)).await;
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(64 << 10).unwrap();
    let mut tcp = socket.connect(server.address).await.unwrap();
    let body = crate::support::input("t", "r").to_string();
    let head = "POST /agui HTTP/1.1\r\nhost: x\r\nauthorization: Bearer ada-token\r\n\
                content-type: application/json\r\ncontent-length";
    tcp.write_all(format!("{head}: {}\r\n\r\n{body}", body.len()).as_bytes()).await.unwrap();
    let held = settled(&given).await;
    assert!(held < 3 << 19, "{held}");
}

#[tokio::test]
async fn a_slow_socket_is_kept_while_its_ping_waits_behind_events() {
    let (keep_alive, stall) = (Duration::from_millis(10), Duration::from_secs(1));
    // A loaded machine may pause any one attempt for as long as a real stall.
    for _ in 0..5 {
        let (server, _given) =
            flood(limited(|limits| (limits.keep_alive, limits.stall) = (keep_alive, stall))).await;
        let mut socket = Socket::open(&server).await;
        socket.start("agui", "t", "r").await;
        // Beneath the protocol, so that no ping is answered.
        let (tcp, mut piece) = (socket.0.get_mut(), vec![0; 2 * PIECE]);
        for _ in 0..200 {
            let _ = tcp.read(&mut piece).await;
            tokio::time::sleep(stall / 100).await;
        }
        if server.edge.active_turns() == 1 {
            return;
        }
    }
    panic!("the reader was dropped");
}

#[tokio::test]
async fn cancel_reaches_a_harness_that_waits_for_its_reader() {
    let (server, given) = flood(builder()).await;
    let mut stalled = server.post("/events", "t", "r").open().await;
    assert!(settled(&given).await < 32 << 20);
    server.cancel("t", "r").send().await;
    server.idle().await;
    assert!(stalled.read_text().await.ends_with("\"Cancelled\",\"data\":{}}\n\n"));
}

#[tokio::test]
async fn a_slow_reader_holds_up_no_other_and_is_told_what_it_missed() {
    let (server, given) = flood(builder()).await;
    let mut slow = server.post("/agui", "t", "r").open().await;
    let stalled_at = settled(&given).await;

    let position = (stalled_at / PIECE).to_string();
    let mut fast = server.rejoin("t", "r").header("last-event-id", &position).open().await;
    while given.load(Relaxed) < stalled_at + (12 << 20) {
        fast.try_chunk().await.unwrap().unwrap();
    }
    let text = slow.read_text().await;
    let ending = text.trim_end().rsplit("\n\n").next().unwrap();
    assert!(ending.starts_with(r#"data: {"type":"RUN_ERROR""#) && ending.contains("events_gone"));
    server.rejoin("t", "r").refused(410, "events_gone").await;
}
