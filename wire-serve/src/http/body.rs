//! A feed as an HTTP response, with keep-alives for a silent run and an end for a stalled reader.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{io, mem};

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};
use wire_core::Framing;

use crate::edge::Shared;
use crate::feed::Feed;
use crate::frames;

/// A large event goes out in pieces, so that a slow reader's progress shows.
const PIECE_BYTES: usize = 64 << 10;

pub(super) fn respond(edge: &Arc<Shared>, feed: Feed, framing: Framing) -> Response {
    let delivery = Arc::new(Mutex::new(Delivery {
        feed: Some(feed),
        framing,
        frames: Bytes::new(),
        unsent: Bytes::new(),
        connection: Waker::noop().clone(),
        waiting: false,
        since: Instant::now(),
    }));
    let watchdog = tokio::spawn(watch(edge.clone(), delivery.clone()));
    let headers = [
        (CONTENT_TYPE, framing.media_type()),
        (CACHE_CONTROL, "no-cache, no-store, no-transform"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, Body::from_stream(Chunks { delivery, watchdog })).into_response()
}

struct Delivery {
    /// `None` once the reader has been dropped.
    feed: Option<Feed>,
    framing: Framing,
    /// Read from the feed, but not yet in the response's framing.
    frames: Bytes,
    unsent: Bytes,
    connection: Waker,
    /// Whether the connection waits for us; otherwise we wait for it.
    waiting: bool,
    /// When the connection last took a chunk.
    since: Instant,
}

impl Delivery {
    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Option<io::Result<Bytes>>> {
        let Some(feed) = &mut self.feed else {
            return Poll::Ready(Some(Err(io::ErrorKind::TimedOut.into())));
        };
        if self.unsent.is_empty() {
            if self.frames.is_empty() {
                let Poll::Ready(frames) = feed.poll_next_unpin(cx) else {
                    self.connection.clone_from(cx.waker());
                    self.waiting = true;
                    return Poll::Pending;
                };
                let Some(frames) = frames else { return Poll::Ready(None) };
                self.frames = frames;
            }
            self.unsent = match self.framing {
                Framing::Sse => mem::take(&mut self.frames),
                Framing::JsonLines => frames::take_lines(&mut self.frames),
            };
        }
        (self.waiting, self.since) = (false, Instant::now());
        Poll::Ready(Some(Ok(self.unsent.split_to(self.unsent.len().min(PIECE_BYTES)))))
    }

    /// Acts on a wait that has gone on too long, and says when to look again.
    fn inspect(&mut self, keep_alive: Duration, stall: Duration) -> Option<Duration> {
        let limit = if self.waiting { keep_alive } else { stall };
        let left = limit.saturating_sub(self.since.elapsed());
        if !left.is_zero() {
            return Some(left.min(keep_alive).min(stall));
        }
        if !self.waiting {
            tracing::info!(?stall, "dropped a stalled reader");
            self.close();
            return None;
        }
        self.unsent = Bytes::from_static(match self.framing {
            Framing::Sse => b": keep-alive\n\n",
            // JSON allows space before the next line's value, but not every reader a blank line.
            Framing::JsonLines => b" ",
        });
        (self.waiting, self.since) = (false, Instant::now());
        self.connection.wake_by_ref();
        Some(keep_alive.min(stall))
    }

    fn close(&mut self) {
        (self.feed, self.frames, self.unsent) = (None, Bytes::new(), Bytes::new());
    }
}

/// Runs beside the response, because nothing polls the body of a connection that is full.
async fn watch(edge: Arc<Shared>, delivery: Arc<Mutex<Delivery>>) {
    let (keep_alive, stall) = (edge.limits.keep_alive, edge.limits.stall);
    loop {
        let Some(pause) = lock(&delivery).inspect(keep_alive, stall) else { return };
        if timeout(pause, edge.lifecycle.closed.cancelled()).await.is_ok() {
            let mut delivery = lock(&delivery);
            delivery.feed.iter_mut().for_each(Feed::stop_waiting);
            return delivery.connection.wake_by_ref();
        }
    }
}

struct Chunks {
    delivery: Arc<Mutex<Delivery>>,
    watchdog: JoinHandle<()>,
}

impl Stream for Chunks {
    type Item = io::Result<Bytes>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        lock(&self.delivery).poll_chunk(cx)
    }
}

impl Drop for Chunks {
    fn drop(&mut self) {
        lock(&self.delivery).close();
        self.watchdog.abort();
    }
}

fn lock(delivery: &Mutex<Delivery>) -> MutexGuard<'_, Delivery> {
    delivery.lock().unwrap_or_else(PoisonError::into_inner)
}
