use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::http::request::Parts;
use futures_util::{SinkExt, StreamExt, stream};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};
use wire_serve::{Edge, Issuer};

use crate::support::client::outcome;
use crate::support::harness::{Event, call, output, scripted, token};
use crate::support::{Server, builder, input, limited, soon};

pub const ADA: (&str, &str) = ("authorization", "Bearer ada-token");

pub struct Socket(pub WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Socket {
    pub async fn open(server: &Server) -> Self {
        Self::connect(server, &[ADA]).await.unwrap()
    }

    /// `Err` is the status of the refusal.
    pub async fn connect(server: &Server, headers: &[(&'static str, &str)]) -> Result<Self, u16> {
        let mut request = format!("ws://{}/ws", server.address).into_client_request().unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        match soon(connect_async(request)).await {
            Ok((socket, _)) => Ok(Self(socket)),
            Err(Error::Http(response)) => Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    pub async fn send(&mut self, kind: &str, mut message: Value) {
        (message["version"], message["type"]) = (1.into(), kind.into());
        self.0.send(Message::text(message.to_string())).await.unwrap();
    }

    pub async fn start(&mut self, protocol: &str, thread: &str, run: &str) {
        self.send("start", json!({ "protocol": protocol, "input": input(thread, run) })).await;
    }

    /// Writes one masked frame of up to 64 KiB. `first_byte` has the FIN bit and the opcode.
    pub async fn send_frame(&mut self, first_byte: u8, payload: &[u8]) {
        let (mask, length) = ([1, 2, 3, 4], u16::try_from(payload.len()).unwrap());
        let mut frame = vec![first_byte, 0x80 | length.min(126) as u8];
        frame.extend(length.to_be_bytes().iter().filter(|_| length >= 126));
        frame.extend(mask);
        frame.extend(payload.iter().zip(mask.iter().cycle()).map(|(byte, key)| byte ^ key));
        self.0.get_mut().write_all(&frame).await.unwrap();
    }

    pub async fn frame(&mut self) -> Message {
        soon(self.0.next()).await.unwrap().unwrap()
    }

    pub async fn message(&mut self) -> Value {
        serde_json::from_str(self.frame().await.to_text().unwrap()).unwrap()
    }

    /// The events up to the next `end`.
    pub async fn rest_of_run(&mut self) -> Vec<Value> {
        let mut events = Vec::new();
        loop {
            let mut message = self.message().await;
            match message["type"].as_str().unwrap() {
                "event" => events.push(message["event"].take()),
                "end" => return events,
                _ => panic!("{message}"),
            }
        }
    }

    pub async fn close_code(&mut self) -> u16 {
        match self.frame().await {
            Message::Close(Some(frame)) => frame.code.into(),
            other => panic!("{other:?}"),
        }
    }
}

#[tokio::test]
async fn version_1_messages_keep_their_form() {
    let (server, mut actors) = scripted(builder()).await;
    let mut socket = Socket::open(&server).await;
    socket.start("events", "t", "r").await;
    actors.next().await.finish();
    socket.start("events", "t", "r").await;
    let mut received = Vec::new();
    for _ in 0..3 {
        received.push(socket.frame().await.into_text().unwrap().to_string());
    }
    received.sort();

    let ids = r#""threadId":"t","runId":"r""#;
    assert_eq!(received[0], format!(r#"{{"version":1,"type":"end",{ids}}}"#));
    let error = format!(
        r#"{{"version":1,"type":"error",{ids},"status":409,"error":{{"code":"duplicate_run","#
    );
    assert!(received[1].starts_with(&error), "{}", received[1]);
    let event = r#"{"version":1,"type":"Done","data":{}}"#;
    assert_eq!(
        received[2],
        format!(r#"{{"version":1,"type":"event",{ids},"position":1,"event":{event}}}"#)
    );
}

#[tokio::test]
async fn one_socket_carries_turns_side_by_side_and_one_after_another() {
    let (server, mut actors) = scripted(builder()).await;
    let mut socket = Socket::open(&server).await;
    socket.start("events", "slow", "r").await;
    let slow = actors.next().await;
    for run in ["1", "2"] {
        socket.start("agui", "quick", run).await;
        actors.next().await.say([token(run), Event::Done]);
        assert_eq!(outcome(&socket.rest_of_run().await), "success");
    }
    slow.say([token("late")]);
    let message = socket.message().await;
    assert_eq!(
        (&message["threadId"], &message["event"]["type"]),
        (&json!("slow"), &json!("Token"))
    );
}

#[tokio::test]
async fn cancel_follows_start_in_order_and_ends_the_run_validly() {
    let (server, _actors) = scripted(builder()).await;
    let mut socket = Socket::open(&server).await;
    socket.start("agui", "t", "r").await;
    socket.send("cancel", json!({ "threadId": "t", "runId": "r" })).await;
    assert_eq!(outcome(&socket.rest_of_run().await), "cancelled");

    let mut bob = Socket::connect(&server, &[("authorization", "Bearer bob-token")]).await.unwrap();
    bob.send("cancel", json!({ "threadId": "t", "runId": "r" })).await;
    assert_eq!(bob.message().await["status"], 404);
}

#[tokio::test]
async fn a_start_that_waits_for_a_save_delays_only_the_messages_of_its_thread() {
    let (server, mut actors) = scripted(builder()).await;
    let mut socket = Socket::open(&server).await;
    socket.start("agui", "saving", "1").await;
    let saving = actors.next().await;
    saving.say([Event::Done]);
    assert_eq!(outcome(&socket.rest_of_run().await), "success");

    for (thread_id, run_id) in [("saving", "2"), ("other", "1")] {
        socket.start("agui", thread_id, run_id).await;
        socket.send("cancel", json!({ "threadId": thread_id, "runId": run_id })).await;
    }
    let events = socket.rest_of_run().await;
    assert_eq!((&events[0]["threadId"], &*outcome(&events)), (&json!("other"), "cancelled"));
    drop(saving);
    let events = socket.rest_of_run().await;
    assert_eq!((&events[0]["runId"], &*outcome(&events)), (&json!("2"), "cancelled"));
}

#[tokio::test]
async fn a_disconnect_cancels_all_of_the_sockets_turns_even_while_one_awaits_its_session() {
    let wait = Duration::from_secs(600);
    let (server, mut actors) = scripted(limited(|limits| limits.session_wait = wait)).await;
    let mut socket = Socket::open(&server).await;
    for (thread, run) in [("a", "1"), ("b", "1"), ("a", "2")] {
        socket.start("events", thread, run).await;
    }
    let running = [actors.next().await, actors.next().await];
    drop(socket);
    server.idle().await;
    assert!(running.iter().all(|actor| actor.is_dropped()) && actors.none_started());
}

#[tokio::test]
async fn a_new_socket_rejoins_after_a_position() {
    let (server, mut actors) = scripted(builder().linger(Duration::from_secs(600))).await;
    let mut first = Socket::open(&server).await;
    first.start("agui", "t", "r").await;
    let actor = actors.next().await;
    actor.say([call("c")]);
    let (started, opened) = (first.message().await, first.message().await);
    drop(first);
    actor.say([output("c", "done", false), Event::Done]);

    let mut second = Socket::open(&server).await;
    let rejoin = |after: &Value| json!({ "threadId": "t", "runId": "r", "after": after });
    second.send("rejoin", rejoin(&opened["position"])).await;
    let mut events = vec![started["event"].clone(), opened["event"].clone()];
    events.extend(second.rest_of_run().await);
    assert_eq!(outcome(&events), "success");
    second.send("rejoin", rejoin(&events.len().into())).await;
    assert!(second.rest_of_run().await.is_empty());
}

#[tokio::test]
async fn bytes_can_come_as_binary_frames() {
    let (server, mut actors) = scripted(builder()).await;
    let mut socket = Socket::open(&server).await;
    socket
        .send("start", json!({ "protocol": "events", "input": input("t", "r"), "binary": true }))
        .await;
    let caption = r#"{"encoding":"base64","data":"AAAA"}"#;
    let image = Event::Image { data: vec![0, 159, 255, 10], caption: caption.into() };
    actors.next().await.say([image, Event::Done]);

    let message = socket.message().await;
    let reference = json!({ "encoding": "binary", "index": 0, "size_bytes": 4 });
    assert_eq!(message["event"]["data"], json!({ "data": reference, "caption": caption }));
    assert_eq!(message["binaryFrames"], 1);
    assert_eq!(socket.frame().await, Message::binary(vec![0, 159, 255, 10]));
    socket.rest_of_run().await;

    socket.send("rejoin", json!({ "threadId": "t", "runId": "r" })).await;
    assert_eq!(socket.rest_of_run().await[0]["data"]["data"]["data"], "AJ//Cg==");
}

#[tokio::test]
async fn a_bad_message_is_refused_and_the_socket_goes_on() {
    let (server, mut actors) = scripted(builder()).await;
    let mut socket = Socket::open(&server).await;
    let cases = [
        (Message::text("{"), "invalid"),
        (Message::binary(vec![1]), "text frame"),
        (Message::text(r#"{"type":"cancel"}"#), "version"),
        (Message::text(r#"{"version":2,"type":"cancel"}"#), "version 2; this server speaks 1"),
        (Message::text(r#"{"version":1,"type":"stop"}"#), "start, rejoin or cancel"),
        (Message::text(r#"{"version":1,"type":"cancel"}"#), "`threadId` and `runId`"),
        (
            Message::text(r#"{"version":1,"type":"start","input":{"threadId":"t","runId":"r"}}"#),
            "messages",
        ),
    ];
    for (message, cause) in cases {
        socket.0.send(message).await.unwrap();
        let answer = socket.message().await;
        assert_eq!(answer["status"], 400);
        assert!(answer["error"]["message"].as_str().unwrap().contains(cause), "{answer}");
    }
    socket.start("agui", "t", "r").await;
    actors.next().await.finish();
    assert_eq!(outcome(&socket.rest_of_run().await), "success");
}

#[tokio::test]
async fn a_message_over_the_limit_closes_the_socket() {
    let (server, _actors) = scripted(limited(|limits| limits.body_bytes = 100)).await;
    let mut socket = Socket::open(&server).await;
    socket.send_frame(0x81, &[b' '; 60_000]).await;
    assert_eq!(socket.close_code().await, 1009);
}

#[tokio::test]
async fn only_own_and_allowed_pages_may_connect() {
    let (server, _actors) = scripted(builder().allow_origin("https://app.example")).await;
    let own = format!("http://{}", server.address);
    let cases = [
        (&*own, None),
        ("https://app.example", None),
        ("http://127.0.0.1", Some(403)),
        ("null", Some(403)),
    ];
    for (origin, refusal) in cases {
        assert_eq!(Socket::connect(&server, &[ADA, ("origin", origin)]).await.err(), refusal);
    }
}

#[tokio::test]
async fn a_browser_authenticates_by_subprotocol() {
    let (server, mut actors) = scripted(builder()).await;
    let offer = |token| [("sec-websocket-protocol", token)];
    assert_eq!(Socket::connect(&server, &offer("wire.v1, wire.bearer.bm8")).await.err(), Some(401));
    let mut bob =
        Socket::connect(&server, &offer("wire.v1, wire.bearer.Ym9iLXRva2Vu")).await.unwrap();
    bob.start("agui", "t", "r").await;
    assert_eq!(actors.next().await.turn.identity.subject(), "bob");
}

#[tokio::test]
async fn revoked_credentials_start_no_more_turns() {
    let valid = Arc::new(AtomicBool::new(true));
    let seen = valid.clone();
    let authenticator = move |_: &Parts| seen.load(Relaxed).then(|| "ada".to_owned());
    let (server, actors) = scripted(Edge::builder(authenticator, Issuer::random())).await;
    let mut socket = Socket::open(&server).await;
    valid.store(false, Relaxed);
    socket.start("agui", "t", "r").await;
    assert!(socket.message().await["status"] == 401 && actors.none_started());
}

#[tokio::test]
async fn pings_keep_a_live_socket_and_find_a_dead_one() {
    let quick = Duration::from_millis(10);
    let (server, _actors) = scripted(limited(|limits| limits.keep_alive = quick)).await;
    let mut live = Socket::open(&server).await;
    for _ in 0..3 {
        assert!(live.frame().await.is_ping());
    }

    let (server, mut actors) = scripted(limited(|limits| {
        (limits.keep_alive, limits.stall) = (quick, Duration::from_millis(500));
    }))
    .await;
    // It answers a ping only when it is read.
    let mut dead = Socket::open(&server).await;
    dead.start("agui", "t", "r").await;
    actors.next().await.dropped().await;
}

#[tokio::test]
async fn a_ping_may_wait_behind_events_that_are_already_in_the_kernel() {
    let (keep_alive, stall) = (Duration::from_millis(10), Duration::from_millis(300));
    let builder = limited(|limits| (limits.keep_alive, limits.stall) = (keep_alive, stall));
    let harness = |_| stream::iter([token(&"x".repeat(30_000))]).chain(stream::pending());
    let server = Server::start(builder, harness).await;
    let mut socket = Socket::open(&server).await;
    socket.start("agui", "t", "r").await;
    tokio::time::sleep(5 * stall).await;
    assert_eq!(server.edge.active_turns(), 1);
}

#[tokio::test]
async fn shutdown_ends_the_runs_and_then_the_socket() {
    let (server, mut actors) = scripted(builder()).await;
    let mut socket = Socket::open(&server).await;
    socket.start("agui", "t", "r").await;
    let _running = actors.next().await;
    soon(server.edge.shutdown()).await;
    assert_eq!(outcome(&socket.rest_of_run().await), "shutting_down");
    assert_eq!(socket.close_code().await, 1001);
    assert_eq!(Socket::connect(&server, &[ADA]).await.err(), Some(503));
}

#[tokio::test]
async fn large_messages_come_whole_in_small_fragments() {
    let (server, mut actors) = scripted(builder()).await;
    let mut socket = Socket::open(&server).await;
    let config = Some(WebSocketConfig::default().max_frame_size(Some(64 << 10)));
    socket.0 = WebSocketStream::from_raw_socket(socket.0.into_inner(), Role::Client, config).await;
    socket
        .send("start", json!({ "protocol": "events", "input": input("t", "r"), "binary": true }))
        .await;

    // Fragments end inside characters, and one message passes their size only with its wrapping.
    let texts = [1, 100_000, 2, 21_825].map(|count| "潮".repeat(count));
    let data: Vec<u8> = (0..200_000).map(|n| n as u8).collect();
    let image = Event::Image { data: data.clone(), caption: texts[1].clone() };
    actors.next().await.say(texts.iter().map(|text| token(text)).chain([image, Event::Done]));
    for text in &texts {
        assert!(socket.message().await["event"]["data"]["text"] == **text);
    }
    assert!(socket.message().await["event"]["data"]["caption"] == *texts[1]);
    assert!(socket.frame().await == Message::binary(data));
    assert_eq!(socket.rest_of_run().await.len(), 1);
}
