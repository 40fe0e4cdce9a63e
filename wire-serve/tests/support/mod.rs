//! A server on loopback whose harness the test plays by hand, and clients for it.

pub mod client;
pub mod harness;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use futures_util::Stream;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use wire_serve::{Builder, Edge, Issuer, Limits, Tokens, Turn, TurnEvent};

use self::client::Request;

pub const SECRET: &str = "hunter2";
pub const KEY: [u8; 32] = [7; 32];

pub fn builder() -> Builder {
    let tokens = ["ada", "bob", "cy"].map(|subject| (subject, format!("{subject}-token")));
    Edge::builder(Tokens::new(tokens), Issuer::new(KEY))
}

pub fn limited(change: impl FnOnce(&mut Limits)) -> Builder {
    let mut limits = Limits::default();
    change(&mut limits);
    builder().limits(limits)
}

pub fn input(thread: &str, run: &str) -> Value {
    json!({ "threadId": thread, "runId": run, "messages": [] })
}

/// Fails the test in place of hanging it.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it took too long")
}

pub async fn until(mut condition: impl FnMut() -> bool) {
    soon(async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    })
    .await;
}

/// Waits until a count has stopped rising. It looks many times, since a loaded machine may pause
/// the whole test between any two looks.
pub async fn settled(count: &AtomicUsize) -> usize {
    let (mut seen, mut looks) = (0, 0);
    until(|| {
        let now = count.load(Relaxed);
        looks = if now > 0 && now == seen { looks + 1 } else { 0 };
        seen = now;
        looks == 100
    })
    .await;
    seen
}

pub struct Server {
    pub edge: Edge,
    pub address: SocketAddr,
}

impl Server {
    /// Serves the routes at the root, and again under `/v1/{team}`.
    pub async fn start<S, Kind: 'static>(
        builder: Builder,
        harness: impl Fn(Turn) -> S + Send + Sync + 'static,
    ) -> Self
    where
        S: Stream<Item: TurnEvent<Kind>> + Send + 'static,
    {
        let edge = builder.build(harness);
        let tcp = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = tcp.local_addr().unwrap();
        let app = Router::new().nest("/v1/{team}", edge.router()).merge(edge.router());
        tokio::spawn(axum::serve(edge.listener(tcp), app).into_future());
        Self { edge, address }
    }

    pub fn post(&self, path: &str, thread: &str, run: &str) -> Request {
        Request::new(self.address, "POST", path).body(input(thread, run).to_string())
    }

    pub fn rejoin(&self, thread: &str, run: &str) -> Request {
        Request::new(self.address, "GET", &format!("/threads/{thread}/runs/{run}"))
    }

    pub fn cancel(&self, thread: &str, run: &str) -> Request {
        Request::new(self.address, "POST", &format!("/threads/{thread}/runs/{run}/cancel"))
    }

    pub async fn idle(&self) {
        until(|| self.edge.active_turns() == 0).await;
    }
}
