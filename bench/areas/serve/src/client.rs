//! Clients that do as little as they can while the server is timed.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use crate::script::Script;

#[derive(Clone, Copy)]
pub enum Door {
    Http { path: &'static str, accept: &'static str },
    Socket { protocol: &'static str },
}

pub const AGUI: Door = Door::Http { path: "/agui", accept: "text/event-stream" };

fn input(script: Script) -> Value {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    script.input(RUNS.fetch_add(1, Ordering::Relaxed))
}

async fn post(address: SocketAddr, path: &str, accept: &str, script: Script) -> TcpStream {
    let body = input(script).to_string();
    let request = format!(
        "POST {path} HTTP/1.1\r\nhost: x\r\nconnection: close\r\nauthorization: Bearer token\r\n\
         accept: {accept}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut tcp = TcpStream::connect(address).await.unwrap();
    tcp.write_all(request.as_bytes()).await.unwrap();
    tcp
}

/// Returns the connection once a token has come.
pub async fn open(address: SocketAddr, script: Script) -> TcpStream {
    let (mut tcp, mut response) = (post(address, "/agui", "*/*", script).await, Vec::new());
    while !String::from_utf8_lossy(&response).contains("TEXT_MESSAGE_CONTENT") {
        assert!(tcp.read_buf(&mut response).await.unwrap() > 0);
    }
    tcp
}

/// Runs a turn to its end. Returns the HTTP response, or the socket's messages as lines.
pub async fn run(address: SocketAddr, door: Door, script: Script) -> Vec<u8> {
    let mut received = Vec::with_capacity(script.tokens * 200 + script.result_bytes * 2);
    match door {
        Door::Http { path, accept } => {
            post(address, path, accept, script).await.read_to_end(&mut received).await.unwrap();
        }
        Door::Socket { protocol } => {
            let mut request = format!("ws://{address}/ws").into_client_request().unwrap();
            request.headers_mut().insert("authorization", "Bearer token".parse().unwrap());
            let config = Some(WebSocketConfig::default().max_frame_size(None));
            let connect = tokio_tungstenite::connect_async_with_config(request, config, true);
            let (mut socket, _) = connect.await.unwrap();
            let start = json!({ "version": 1, "type": "start", "protocol": protocol, "input": input(script) });
            socket.send(Message::text(start.to_string())).await.unwrap();
            while let Some(Ok(message)) = socket.next().await {
                match message {
                    Message::Text(text) if text.starts_with(r#"{"version":1,"type":"event""#) => {
                        received.extend_from_slice(text.as_bytes());
                        received.push(b'\n');
                    }
                    Message::Text(_) => break,
                    _ => {}
                }
            }
        }
    }
    received
}

/// Checks that what `run` returned holds exactly the script's result and tokens.
pub fn verify(received: &[u8], door: Door, script: Script) {
    let body = match door {
        Door::Http { .. } => unchunk(received),
        Door::Socket { .. } => received.to_vec(),
    };
    let lines = str::from_utf8(&body).unwrap().lines();
    let events = lines
        .filter_map(|line| serde_json::from_str::<Value>(line.trim_start_matches("data: ")).ok());
    let texts = events.filter_map(|message| {
        let event = message.get("event").unwrap_or(&message);
        let text = ["/delta", "/content", "/data/text"].iter().find_map(|path| event.pointer(path));
        Some(text?.as_str()?.to_owned())
    });
    let tokens = (0..script.tokens).map(|index| script.token(index));
    assert!(texts.eq(script.result().into_iter().chain(tokens)), "a server's output differs");
}

fn unchunk(response: &[u8]) -> Vec<u8> {
    assert!(response.starts_with(b"HTTP/1.1 200"), "{}", String::from_utf8_lossy(response));
    let find =
        |bytes: &[u8], end: &[u8]| bytes.windows(end.len()).position(|at| at == end).unwrap();
    let (mut rest, mut body) = (&response[find(response, b"\r\n\r\n") + 4..], Vec::new());
    while !rest.is_empty() {
        let start = find(rest, b"\r\n") + 2;
        let size = usize::from_str_radix(str::from_utf8(&rest[..start - 2]).unwrap(), 16).unwrap();
        body.extend_from_slice(&rest[start..start + size]);
        rest = &rest[start + size + 2..];
    }
    body
}
