use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::stream;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use wire_serve::{HARNESS_UNAVAILABLE, Turn};

use crate::support::client::Request;
use crate::support::harness::{Event, scripted};
use crate::support::{SECRET, Server, builder, input, limited, soon};

#[tokio::test]
async fn bad_input_is_refused_with_its_cause_before_any_turn() {
    let (server, actors) = scripted(builder()).await;
    let deep =
        format!(r#"{{"threadId":"t","runId":"r","messages":[],"state":{}}}"#, "[".repeat(99_999));
    let cases: [(Vec<u8>, &str); 10] = [
        (b"".into(), "invalid"),
        (br#"{"threadId":"t","#.into(), "invalid"),
        (b"{\"threadId\":\"\xff\"}".into(), "not UTF-8 at byte 13"),
        (br#"{"threadId":"t","messages":[]}"#.into(), "runId"),
        (
            br#"{"threadId":"t","runId":"r","messages":[{"id":1,"role":"user"}]}"#.into(),
            "messages[0]",
        ),
        (input("", "r").to_string().into(), "`threadId` must have 1 to 256 bytes"),
        (input("t", &"r".repeat(257)).to_string().into(), "`runId` must have 1 to 256 bytes"),
        (input(".", "r").to_string().into(), "`threadId` must not be `.`"),
        (input("t", "..").to_string().into(), "`runId` must not be `..`"),
        (deep.into(), "128"),
    ];
    for (body, cause) in cases {
        let error = server.post("/agui", "t", "r").body(body).refused(400, "invalid_input").await;
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }

    let post = |path| server.post(path, "t", "r");
    post("/agui").header("content-type", "text/plain").refused(415, "unsupported_media_type").await;
    Request::new(server.address, "GET", "/agui").refused(405, "method_not_allowed").await;
    Request::new(server.address, "GET", "/ws").refused(400, "invalid_input").await;
    assert!(actors.none_started());
}

#[tokio::test]
async fn unknown_members_a_byte_order_mark_and_a_charset_are_fine() {
    let (server, mut actors) = scripted(builder()).await;
    let body =
        json!({ "threadId": "t", "runId": "r", "messages": [], "future": 1, "state": { "n": 1 } });
    let request = server.post("/agui", "t", "r").body(format!("\u{feff}{body:#}\r\n"));
    let _open = request.header("content-type", "Application/JSON; charset=utf-8").open().await;
    assert_eq!(actors.next().await.turn.input.state, Some(json!({ "n": 1 }).into()));
}

async fn answer_to(server: &Server, rest: &str) -> String {
    let head = "POST /agui HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\
                authorization: Bearer ada-token\r\ncontent-type: application/json\r\n";
    let mut tcp = TcpStream::connect(server.address).await.unwrap();
    tcp.write_all([head, rest].concat().as_bytes()).await.unwrap();
    let mut answer = String::new();
    soon(tcp.read_to_string(&mut answer)).await.unwrap();
    answer
}

#[tokio::test]
async fn a_large_body_is_refused_without_waiting_for_its_end() {
    let (server, _actors) = scripted(limited(|limits| limits.body_bytes = 100)).await;
    let chunked = format!("transfer-encoding: chunked\r\n\r\n65\r\n{}\r\n", " ".repeat(101));
    for rest in ["expect: 100-continue\r\ncontent-length: 101\r\n\r\n", &chunked] {
        let answer = answer_to(&server, rest).await;
        assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("100 bytes"), "{answer}");
    }
    server
        .post("/agui", "t", "r")
        .body(format!("{:100}", input("t", "r").to_string()))
        .open()
        .await;
}

#[tokio::test]
async fn a_client_that_sends_its_whole_body_before_it_reads_gets_its_refusal() {
    let (server, _actors) = scripted(limited(|limits| limits.body_bytes = 100)).await;
    // More than the kernel's buffers hold.
    let body = " ".repeat(16 << 20);
    let rest = format!("content-length: {}\r\n\r\n{body}", body.len());
    let answer = answer_to(&server, &rest).await;
    assert!(answer.starts_with("HTTP/1.1 413"), "{answer}");
}

#[tokio::test]
async fn a_body_that_stops_is_refused() {
    let (server, _actors) =
        scripted(limited(|limits| limits.stall = Duration::from_millis(20))).await;
    let answer = answer_to(&server, "content-length: 9\r\n\r\n{").await;
    assert!(answer.starts_with("HTTP/1.1 408"), "{answer}");
}

#[tokio::test]
async fn cors_is_closed_unless_configured() {
    let (closed, _actors) = scripted(builder()).await;
    let (open, _actors) = scripted(builder().allow_origin("https://App.example/")).await;
    let cases = [
        (&closed, "https://app.example", false),
        (&open, "https://app.example", true),
        (&open, "https://other.example", false),
    ];
    for (server, origin, allowed) in cases {
        let preflight = Request::new(server.address, "OPTIONS", "/agui")
            .without("authorization")
            .header("access-control-request-method", "POST")
            .header("access-control-request-headers", "authorization");
        for request in [preflight, server.post("/agui", origin, "r")] {
            let response = request.header("origin", origin).send().await;
            let granted = response.headers.get("access-control-allow-origin");
            assert_eq!(granted.map(|value| value.to_str().unwrap()), allowed.then_some(origin));
        }
    }
}

#[tokio::test]
async fn another_site_cannot_cancel_with_credentials_that_the_browser_attaches() {
    let (server, _actors) = scripted(builder()).await;
    let cancel = || server.cancel("t", "r").header("origin", "https://other.example");
    cancel().without("authorization").refused(403, "forbidden_origin").await;
    for credentials in ["Basic YWRhOnB3", "Negotiate YWRh"] {
        cancel().header("authorization", credentials).refused(403, "forbidden_origin").await;
    }
    cancel().refused(404, "unknown_run").await;
}

#[tokio::test]
async fn a_harness_that_cannot_start_gives_503() {
    let is_ready = Arc::new(AtomicBool::new(false));
    let checked = is_ready.clone();
    let builder =
        builder().readiness_check(move || checked.load(Relaxed).then_some(()).ok_or(SECRET));
    let server = Server::start(builder, |turn: Turn| {
        let error = anyhow::anyhow!(SECRET).context(HARNESS_UNAVAILABLE);
        stream::iter([(turn.input.run_id == "r").then_some(Event::Done).ok_or(error)])
    });
    let server = server.await;
    let error = server.post("/agui", "t", "r").refused(503, "harness_unavailable").await;
    assert!(!error.to_string().contains(SECRET));
    is_ready.store(true, Relaxed);
    assert_eq!(server.post("/agui", "t", "r").open().await.outcome().await, "success");
    assert_eq!(server.post("/agui", "t", "late").refused(503, "harness_unavailable").await, error);
}

#[test]
#[should_panic = "is not an origin"]
fn there_is_no_wildcard_origin() {
    let _ = builder().allow_origin("*");
}
