//! The WebSocket route: carrying out a client's messages.

mod binary;
mod handshake;
mod incoming;
mod messages;
mod outgoing;
mod sequencer;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use axum::http::request::Parts;
use futures_util::{SinkExt, TryStreamExt, stream};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncWriteExt, Empty, Join, WriteHalf};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

pub(crate) use self::handshake::upgrade;
use self::incoming::{Close, Incoming, Received};
use self::messages::{Command, EventWriter};
use self::outgoing::{Outgoing, Reply, Run};
use self::sequencer::{Sequencer, Ticket};
use crate::edge::Shared;
use crate::input::{Input, Upload};
use crate::refusal::Refusal;
use crate::runs::{Caller, RunName, reject_credentials};
use crate::store::Protocol;

/// How long the closing handshake may take. A stalled client never finishes it.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// A write waits for all that is buffered, so a small buffer lets a slow reader's progress show.
const WRITE_BUFFER_BYTES: usize = 32 << 10;
/// With this many replies and pongs unsent, the socket is not read.
const MAX_QUEUED_REPLIES: usize = 32;
/// With this many commands unfinished, the socket is not read either.
const MAX_PENDING_COMMANDS: usize = 32;

type Transport = TokioIo<Upgraded>;
type MessageSink = WebSocketStream<Join<Empty, WriteHalf<Transport>>>;

struct Client {
    edge: Arc<Shared>,
    /// The handshake, kept so that credentials which expire stop working here too.
    request: Parts,
    subject: String,
}

impl Client {
    /// Reading, acting and writing run side by side, so that neither a full socket nor a turn
    /// that awaits its session hides a disconnect.
    async fn serve(self, transport: Transport) {
        let (read_half, write_half) = tokio::io::split(transport);
        let config =
            WebSocketConfig::default().read_buffer_size(0).write_buffer_size(WRITE_BUFFER_BYTES);
        let write_only = tokio::io::join(tokio::io::empty(), write_half);
        let mut sink = MessageSink::from_raw_socket(write_only, Role::Server, Some(config)).await;
        let (request_sender, requests) = mpsc::channel(1);
        let (replies, to_send) = mpsc::channel(MAX_QUEUED_REPLIES);
        let heard = AtomicBool::new(true);
        let mut incoming = Incoming::new(&self.edge, &self.subject, &heard, read_half);
        let outgoing = Outgoing::new(&self.edge, &mut sink, &heard);
        let close_frame = tokio::select! {
            Err(Close(frame)) = receive_all(&mut incoming, request_sender, &replies) => frame,
            Err(Close(frame)) = self.answer_all(requests, &replies) => frame,
            frame = outgoing.send_all(to_send) => frame,
        };
        // The feeds are gone by now, so no turn waits on this handshake.
        let close = async {
            if sink.send(Message::Close(close_frame)).await.is_ok() {
                let _ = sink.get_mut().shutdown().await;
            }
        };
        let _ = timeout(CLOSE_TIMEOUT, async { tokio::join!(close, incoming.drain()) }).await;
    }

    async fn answer_all(
        &self,
        requests: mpsc::Receiver<Result<Upload, Refusal>>,
        replies: &mpsc::Sender<Reply>,
    ) -> Result<(), Close> {
        let sequencer = Sequencer::default();
        let requests = stream::unfold(requests, async |mut requests| {
            let ticket = sequencer.take_ticket().await;
            Some((Ok((ticket, requests.recv().await?)), requests))
        });
        let answer = |(ticket, request)| Box::pin(self.answer(ticket, request, replies));
        requests.try_for_each_concurrent(MAX_PENDING_COMMANDS, answer).await
    }

    async fn answer(
        &self,
        ticket: Ticket<'_>,
        request: Result<Upload, Refusal>,
        replies: &mpsc::Sender<Reply>,
    ) -> Result<(), Close> {
        let (run, command) = match request {
            Ok(upload) => self.parse_command(upload).await?,
            Err(refusal) => (None, Err(refusal)),
        };
        let execute = async {
            let result = match command {
                Ok((caller, command)) => execute_command(&caller, command).await,
                Err(refusal) => Err(refusal),
            };
            let to_reply = |refusal| Some(Reply::Message(messages::error(run.as_ref(), &refusal)));
            if let Some(reply) = result.unwrap_or_else(to_reply) {
                let _ = replies.send(reply).await;
            }
        };
        ticket.run_command(run.as_ref().map_or("", |run| &run.thread_id), execute).await;
        Ok(())
    }

    async fn parse_command(
        &self,
        upload: Upload,
    ) -> Result<(Option<RunName>, Result<(Caller<'_>, Command), Refusal>), Close> {
        let caller = Caller::authenticate(&self.edge, &self.request).await.ok();
        let caller = caller.filter(|caller| caller.subject == self.subject);
        let unauthorized = caller.is_none().then(|| reject_credentials(&self.request));
        let edge = self.edge.clone();
        let parsed = upload.parse_with(move |bytes, reservation| {
            let parse_input = |json: &str| match unauthorized {
                Some(refusal) => Err(refusal),
                None => Input::parse(&edge, json, reservation),
            };
            str::from_utf8(bytes).map(|text| messages::parse(text, parse_input))
        });
        let (run, command) = parsed.await.map_err(|error| {
            let reason = format!("A message is not UTF-8 at byte {}.", error.valid_up_to());
            Close::new(CloseCode::Invalid, reason)
        })?;
        let caller = caller.ok_or_else(|| reject_credentials(&self.request));
        Ok((run, command.and_then(|command| Ok((caller?, command)))))
    }
}

/// Returns `Ok` only once another half of the socket has ended.
async fn receive_all(
    incoming: &mut Incoming<'_>,
    requests: mpsc::Sender<Result<Upload, Refusal>>,
    replies: &mpsc::Sender<Reply>,
) -> Result<(), Close> {
    loop {
        let is_queued = match incoming.receive().await? {
            Received::Message(message) => requests.send(message).await.is_ok(),
            Received::Ping(payload) => {
                replies.send(Reply::Message(Message::Pong(payload.into()))).await.is_ok()
            }
        };
        if !is_queued {
            return Ok(());
        }
    }
}

async fn execute_command(caller: &Caller<'_>, command: Command) -> Result<Option<Reply>, Refusal> {
    let (run, feed, binary) = match command {
        Command::Start { protocol, input, binary } => {
            let (thread_id, run_id) = (input.value.thread_id.clone(), input.value.run_id.clone());
            (RunName { thread_id, run_id }, Some(caller.start(protocol, *input).await?), binary)
        }
        Command::Rejoin { run, after, binary } => {
            let feed = caller.rejoin(&run, after).await?;
            (run, feed, binary)
        }
        Command::Cancel { run } => return caller.cancel(&run).await.map(|()| None),
    };
    let end = messages::end(&run);
    Ok(Some(match feed {
        Some(feed) => {
            // In AG-UI such an object is a user's own data, not bytes.
            let binary = binary && feed.protocol() == Protocol::Events;
            Reply::Run(Run { feed, writer: EventWriter::new(&run, binary), end: Some(end) })
        }
        None => Reply::Message(end),
    }))
}
