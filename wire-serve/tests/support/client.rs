//! An HTTP client with one connection per request, which reads only when it is told to.

use std::net::SocketAddr;

use axum::http::{HeaderMap, HeaderName};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;
use wire_core::{FrameReader, Framing};

use super::soon;

pub struct Request {
    address: SocketAddr,
    request: hyper::Request<Full<Bytes>>,
}

impl Request {
    /// A request from `ada`.
    pub fn new(address: SocketAddr, method: &str, path: &str) -> Self {
        let request = hyper::Request::builder().method(method).uri(path).body(Full::default());
        Self { address, request: request.unwrap() }
            .header("host", &address.to_string())
            .header("content-type", "application/json")
            .by("ada")
    }

    pub fn by(self, subject: &str) -> Self {
        self.header("authorization", &format!("Bearer {subject}-token"))
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.request.headers_mut().insert(HeaderName::from_static(name), value.parse().unwrap());
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.request.headers_mut().remove(name);
        self
    }

    pub fn body(mut self, body: impl Into<Bytes>) -> Self {
        *self.request.body_mut() = Full::new(body.into());
        self
    }

    pub async fn send(self) -> Response {
        let tcp = TokioIo::new(TcpStream::connect(self.address).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(tcp).await.unwrap();
        let connection = AbortOnDropHandle::new(tokio::spawn(connection));
        let (head, body) = soon(sender.send_request(self.request)).await.unwrap().into_parts();
        let lines =
            head.headers.get("content-type").is_some_and(|t| t == Framing::JsonLines.media_type());
        Response {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
            frames: FrameReader::new(if lines { Framing::JsonLines } else { Framing::Sse }),
            events: Vec::new(),
            ids: Vec::new(),
            text: Vec::new(),
            _connection: connection,
        }
    }

    /// Expects a stream.
    pub async fn open(self) -> Response {
        let mut response = self.send().await;
        assert!(response.status == 200, "{}", response.read_text().await);
        response
    }

    /// Expects a refusal, and returns its `error` member.
    pub async fn refused(self, status: u16, code: &str) -> Value {
        let mut response = self.send().await;
        assert_eq!(response.status, status);
        assert_eq!(response.headers["content-type"], "application/json");
        assert_eq!(response.headers["cache-control"], "no-store");
        let mut body: Value = serde_json::from_str(&response.read_text().await).unwrap();
        assert_eq!(body["error"]["code"], code, "{body}");
        body["error"].take()
    }
}

/// Dropping it disconnects.
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    body: Incoming,
    frames: FrameReader,
    /// All that has been read so far.
    pub events: Vec<Value>,
    pub ids: Vec<Option<u64>>,
    text: Vec<u8>,
    _connection: AbortOnDropHandle<hyper::Result<()>>,
}

impl Response {
    pub async fn try_chunk(&mut self) -> hyper::Result<Option<Bytes>> {
        let frame = soon(self.body.frame()).await.transpose()?;
        Ok(frame.map(|frame| frame.into_data().unwrap()))
    }

    pub async fn chunk(&mut self) -> Option<Bytes> {
        let chunk = self.try_chunk().await.expect("the response was cut")?;
        self.text.extend_from_slice(&chunk);
        self.frames.push(&chunk);
        Some(chunk)
    }

    pub async fn read_text(&mut self) -> String {
        while self.chunk().await.is_some() {}
        String::from_utf8(self.text.clone()).unwrap()
    }

    pub async fn next(&mut self) -> Option<&Value> {
        loop {
            if let Some(frame) = self.frames.next_frame().unwrap() {
                self.ids.push(frame.id.map(|id| id.parse().unwrap()));
                self.events.push(serde_json::from_str(frame.data).unwrap());
                return self.events.last();
            }
            self.chunk().await?;
        }
    }

    pub async fn read_until(&mut self, kind: &str) {
        while self.next().await.expect("the stream ended first")["type"] != kind {}
    }

    /// Reads to the end, and returns the last event.
    pub async fn ending(&mut self) -> Value {
        while self.next().await.is_some() {}
        self.events.last().expect("the stream is empty").clone()
    }

    /// Reads to the end, checks that the whole is valid AG-UI, and returns its outcome.
    pub async fn outcome(&mut self) -> String {
        self.ending().await;
        outcome(&self.events)
    }

    pub fn types(&self) -> Vec<&str> {
        self.events.iter().map(|event| event["type"].as_str().unwrap()).collect()
    }
}

/// Checks that `events` are a valid AG-UI run, and returns its outcome or its error's code.
pub fn outcome(events: &[Value]) -> String {
    let (mut verifier, mut faults) = (agui_observer::consumer::Verifier::new(), Vec::new());
    events.iter().for_each(|event| verifier.push_json(&event.to_string(), &mut faults));
    verifier.finish(&mut faults);
    assert!(faults.is_empty(), "{faults:?}");
    let last = events.last().unwrap();
    last["code"].as_str().or(last["outcome"]["type"].as_str()).unwrap_or("success").to_owned()
}
