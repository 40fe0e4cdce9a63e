use std::sync::{Arc, Mutex};
use std::thread;

use futures_util::stream;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use wire_serve::{Builder, Turn};

use super::socket::Socket;
use crate::support::client::outcome;
use crate::support::harness::{Event, scripted};
use crate::support::{Server, builder, input, limited, soon};

const BODY_BYTES: usize = 200_000;

/// A subject has room for two of the largest bodies, and the server for four.
fn create_small_budget() -> Builder {
    limited(|limits| {
        (limits.body_bytes, limits.input_bytes_per_subject, limits.input_bytes) =
            (BODY_BYTES, 0, 0);
    })
}

fn create_input(thread_id: &str, text_bytes: usize) -> Value {
    let mut input = input(thread_id, "r");
    input["messages"] = json!([{ "id": "m", "role": "user", "content": "x".repeat(text_bytes) }]);
    input
}

/// Sends a head that announces the largest body. Returns 100 if the server asks for that body.
async fn begin_upload(server: &Server, subject: &str) -> (TcpStream, u16) {
    let mut tcp = TcpStream::connect(server.address).await.unwrap();
    let head = format!(
        "POST /agui HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {subject}-token\r\n\
         content-type: application/json\r\nexpect: 100-continue\r\n\
         content-length: {BODY_BYTES}\r\n\r\n"
    );
    tcp.write_all(head.as_bytes()).await.unwrap();
    let mut status_line = [0; 12];
    soon(tcp.read_exact(&mut status_line)).await.unwrap();
    (tcp, str::from_utf8(&status_line[9..]).unwrap().parse().unwrap())
}

#[tokio::test]
async fn bytes_are_reserved_per_subject_and_in_total_before_the_body_is_read() {
    let (server, _actors) = scripted(create_small_budget()).await;
    let mut uploads = Vec::new();
    for (subject, expected_status) in
        [("ada", 100), ("ada", 100), ("ada", 429), ("bob", 100), ("bob", 100), ("cy", 503)]
    {
        let (tcp, status) = begin_upload(&server, subject).await;
        assert_eq!(status, expected_status, "{subject}");
        uploads.push(tcp);
    }
    uploads.clear();
    soon(async { while begin_upload(&server, "ada").await.1 != 100 {} }).await;
}

#[tokio::test]
async fn running_turns_keep_their_reservation_on_every_transport() {
    let (server, mut actors) = scripted(create_small_budget()).await;
    let post =
        |thread_id| server.post("/agui", "", "").body(create_input(thread_id, 150_000).to_string());
    let mut socket = Socket::open(&server).await;
    socket.send("start", json!({ "input": create_input("a", 150_000) })).await;
    let _socket_turn = actors.next().await;
    let _response = post("b").open().await;

    post("c").refused(429, "too_many_bytes").await;
    post("c").header("transfer-encoding", "chunked").refused(429, "too_many_bytes").await;
    let _other_subject = post("c").by("bob").open().await;

    // The message is discarded, and the socket and its turn continue.
    let mut events = vec![socket.message().await["event"].take()];
    socket.send("start", json!({ "input": create_input("c", 150_000) })).await;
    assert_eq!(socket.message().await["error"]["code"], "too_many_bytes");
    socket.send("cancel", json!({ "threadId": "a", "runId": "r" })).await;
    events.extend(socket.rest_of_run().await);
    assert_eq!(outcome(&events), "cancelled");
    crate::support::until(|| server.edge.active_turns() == 2).await;
    post("c").open().await;
}

#[tokio::test]
async fn many_short_items_reserve_more_than_their_text() {
    let (server, _actors) = scripted(create_small_budget()).await;
    let post = |thread_id| {
        let mut input = input(thread_id, "r");
        input["context"] = vec![json!({ "description": "", "value": "" }); 1200].into();
        server.post("/agui", "", "").body(input.to_string())
    };
    // Each has 36 kB of text, and the subject's limit is 400 kB.
    let _responses = [post("a").open().await, post("b").open().await];
    post("c").refused(429, "too_many_bytes").await;
}

#[tokio::test]
async fn only_a_large_input_leaves_the_runtime_thread() {
    let thread_ids = Arc::new(Mutex::new(Vec::new()));
    let recorded = thread_ids.clone();
    let server = Server::start(builder(), move |_: Turn| {
        recorded.lock().unwrap().push(thread::current().id());
        stream::iter([Event::Done])
    });
    let server = server.await;
    for (thread_id, text_bytes) in [("small", 10), ("large", 2 << 20)] {
        let body = create_input(thread_id, text_bytes).to_string();
        assert_eq!(server.post("/agui", "", "").body(body).open().await.outcome().await, "success");
    }
    let (runtime_thread, thread_ids) = (thread::current().id(), thread_ids.lock().unwrap());
    assert!(thread_ids[0] == runtime_thread && thread_ids[1] != runtime_thread);
}

#[tokio::test]
async fn a_rejection_does_not_echo_a_large_input() {
    let (server, _actors) = scripted(builder()).await;
    let mut socket = Socket::open(&server).await;
    let long_text = "x".repeat(100_000);
    for member in ["threadId", "runId", "parentRunId", "messages"] {
        let mut input = input("t", "r");
        input[member] = long_text.as_str().into();
        let request = server.post("/agui", "", "").body(input.to_string());
        assert!(request.refused(400, "invalid_input").await.to_string().len() < 5000);
        socket.send("start", json!({ "input": input })).await;
        let message = socket.message().await;
        assert!(message["status"] == 400 && message.to_string().len() < 5000, "{member}");
    }
}
