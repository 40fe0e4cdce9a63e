//! The writing half of a socket: every run's events, refusals and pings.

use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::poll_immediate;
use futures_util::stream::SelectAll;
use futures_util::{SinkExt, Stream, StreamExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::tungstenite::protocol::frame::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::MessageSink;
use super::messages::EventWriter;
use crate::edge::Shared;
use crate::feed::Feed;
use crate::limits::MIN_BYTES_PER_SECOND;

/// The most that the kernels at both ends are assumed to buffer for a slow reader.
const MAX_BACKLOG_BYTES: usize = 1 << 20;

pub(super) enum Reply {
    Message(Message),
    Run(Run),
}

/// Yields one run's messages, in groups that must not be parted, and then its `end`.
pub(super) struct Run {
    pub feed: Feed,
    pub writer: EventWriter,
    pub end: Option<Message>,
}

impl Stream for Run {
    type Item = Vec<Message>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        Poll::Ready(match ready!(self.feed.poll_next_unpin(cx)) {
            Some(frames) => Some(self.writer.write(&frames)),
            None => self.end.take().map(|end| vec![end]),
        })
    }
}

pub(super) struct Outgoing<'a> {
    edge: &'a Shared,
    sink: &'a mut MessageSink,
    /// Whether the client has shown a sign of life since the last ping.
    heard: &'a AtomicBool,
    /// The sent bytes that a reader at the minimum rate has yet to read. A ping waits behind them.
    backlog_bytes: usize,
}

impl<'a> Outgoing<'a> {
    pub fn new(edge: &'a Shared, sink: &'a mut MessageSink, heard: &'a AtomicBool) -> Self {
        Self { edge, sink, heard, backlog_bytes: 0 }
    }

    /// Ends when the client is gone or stalled, or the server shuts down.
    pub async fn send_all(mut self, mut replies: mpsc::Receiver<Reply>) -> Option<CloseFrame> {
        let limits = &self.edge.limits;
        let mut runs = SelectAll::<Run>::new();
        // A token of its own, so that a poll takes no lock that all sockets share.
        let mut closed = pin!(self.edge.lifecycle.closed.child_token().cancelled_owned());
        let (mut tick, mut pinged) = (pin!(sleep(limits.keep_alive)), Instant::now());
        loop {
            tokio::select! {
                Some(messages) = runs.next() => self.send(messages).await?,
                Some(reply) = replies.recv() => self.take(reply, &mut runs).await?,
                () = &mut tick => {
                    let read_bytes = limits.keep_alive.as_secs_f64() * MIN_BYTES_PER_SECOND as f64;
                    self.backlog_bytes =
                        self.backlog_bytes.min(MAX_BACKLOG_BYTES).saturating_sub(read_bytes.ceil() as usize);
                    if self.heard.swap(false, Ordering::Relaxed) {
                        self.send(vec![Message::Ping(Default::default())]).await?;
                        pinged = Instant::now();
                    } else if pinged.elapsed() >= limits.stall && self.backlog_bytes == 0 {
                        tracing::info!("dropped a socket that answered no ping");
                        let reason = "A ping was not answered in time.".into();
                        return Some(CloseFrame { code: CloseCode::Policy, reason });
                    }
                    tick.set(sleep(limits.keep_alive));
                }
                () = &mut closed => break,
            }
        }

        while let Ok(reply) = replies.try_recv() {
            self.take(reply, &mut runs).await?;
        }
        for mut run in runs {
            run.feed.stop_waiting();
            while let Some(messages) = run.next().await {
                self.send(messages).await?;
            }
        }
        Some(CloseFrame { code: CloseCode::Away, reason: "The server is shutting down.".into() })
    }

    async fn take(&mut self, reply: Reply, runs: &mut SelectAll<Run>) -> Option<()> {
        match reply {
            Reply::Message(message) => self.send(vec![message]).await?,
            Reply::Run(run) => runs.push(run),
        }
        Some(())
    }

    /// Writes a group at once. `None` if the client is gone or stalled.
    async fn send(&mut self, messages: Vec<Message>) -> Option<()> {
        let (stall, heard) = (self.edge.limits.stall, self.heard);
        for message in messages {
            self.backlog_bytes = self.backlog_bytes.saturating_add(message.len());
            unless_stalled(self.sink.feed(message), stall, heard).await?;
        }
        unless_stalled(self.sink.flush(), stall, heard).await
    }
}

async fn unless_stalled(
    mut write: impl Future<Output = Result<(), Error>> + Unpin,
    stall: Duration,
    heard: &AtomicBool,
) -> Option<()> {
    if let Some(written) = poll_immediate(&mut write).await {
        return written.ok();
    }
    let written = timeout(stall, write).await;
    // A client that makes room is alive, though its ping may be far down the queue.
    heard.store(true, Ordering::Relaxed);
    written.inspect_err(|_| tracing::info!("dropped a stalled reader")).ok()?.ok()
}
