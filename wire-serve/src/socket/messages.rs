//! Version 1 of the socket's messages.

use bytes::Bytes;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::Frame as Fragment;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use wire_core::{Json, WireValue};

use super::binary;
use crate::frames::Frame;
use crate::input::{Input, MAX_QUOTED_BYTES, truncate_text};
use crate::limits::admitted;
use crate::refusal::Refusal;
use crate::runs::RunName;
use crate::store::Protocol;

const VERSION: u32 = 1;
/// A larger message goes out in fragments. The socket copies each into a buffer that it never
/// shrinks, and moves what is left there after every partial write.
const FRAGMENT_BYTES: usize = 64 << 10;

/// What a client asks for.
pub(super) enum Command {
    Start { protocol: Protocol, input: Box<Input>, binary: bool },
    Rejoin { run: RunName, after: u64, binary: bool },
    Cancel { run: RunName },
}

/// Every member that a client's message can have.
#[derive(WireValue)]
#[wire(rename_all = "camelCase", decode)]
struct Request<'a> {
    version: u32,
    r#type: String,
    protocol: Option<String>,
    input: Option<Json<'a>>,
    thread_id: Option<String>,
    run_id: Option<String>,
    after: Option<u64>,
    binary: Option<bool>,
}

#[derive(WireValue)]
#[wire(rename_all = "camelCase", decode)]
struct InputIds {
    thread_id: String,
    run_id: String,
}

/// Reads a message. Names its run if it can, so that even a refusal reaches the right caller.
pub(super) fn parse(
    text: &str,
    parse_input: impl FnOnce(&str) -> Result<Input, Refusal>,
) -> (Option<RunName>, Result<Command, Refusal>) {
    let mut request: Request<'_> = match admitted(text).document() {
        Ok(request) => request,
        Err(error) => return (None, Err(invalid(&truncate_text(&error.to_string())))),
    };
    let input_ids = request
        .input
        .as_ref()
        .and_then(|input| admitted(input.as_str()).document::<InputIds>().ok());
    let run = (input_ids.map(|ids| (ids.thread_id, ids.run_id)))
        .or_else(|| request.thread_id.take().zip(request.run_id.take()))
        .filter(|(thread_id, run_id)| thread_id.len().max(run_id.len()) <= MAX_QUOTED_BYTES)
        .map(|(thread_id, run_id)| RunName { thread_id, run_id });
    (run.clone(), request.command(run, parse_input))
}

impl Request<'_> {
    fn command(
        self,
        run: Option<RunName>,
        parse_input: impl FnOnce(&str) -> Result<Input, Refusal>,
    ) -> Result<Command, Refusal> {
        if self.version != VERSION {
            let found = self.version;
            return Err(invalid(&format!("it has version {found}; this server speaks {VERSION}")));
        }
        let run = run.ok_or_else(|| invalid("it needs `threadId` and `runId`"));
        let binary = self.binary.unwrap_or(false);
        match self.r#type.as_str() {
            "start" => {
                let protocol = match self.protocol.as_deref() {
                    None | Some("agui") => Protocol::AgUi,
                    Some("events") => Protocol::Events,
                    Some(_) => return Err(invalid("`protocol` must be agui or events")),
                };
                let input = self.input.ok_or_else(|| invalid("it needs `input`"))?;
                Ok(Command::Start {
                    protocol,
                    input: Box::new(parse_input(input.as_str())?),
                    binary,
                })
            }
            "rejoin" => Ok(Command::Rejoin { run: run?, after: self.after.unwrap_or(0), binary }),
            "cancel" => Ok(Command::Cancel { run: run? }),
            _ => Err(invalid("`type` must be start, rejoin or cancel")),
        }
    }
}

pub(super) fn invalid(cause: &str) -> Refusal {
    Refusal::InvalidInput(format!("The message is invalid: {cause}."))
}

/// A message's text up to its last common member.
fn opening(kind: &str, run: Option<&RunName>) -> String {
    let mut text = format!(r#"{{"version":{VERSION},"type":"{kind}""#);
    if let Some(RunName { thread_id, run_id }) = run {
        text += &format!(r#","threadId":{},"runId":{}"#, json!(thread_id), json!(run_id));
    }
    text
}

pub(super) fn error(run: Option<&RunName>, refusal: &Refusal) -> Message {
    let (status, reason): (u16, Value) = (refusal.status_and_code().0.into(), refusal.reason());
    Message::text(format!(r#"{},"status":{status},"error":{reason}}}"#, opening("error", run)))
}

pub(super) fn end(run: &RunName) -> Message {
    Message::text(opening("end", Some(run)) + "}")
}

/// Wraps one run's events.
pub(super) struct EventWriter {
    opening: String,
    binary: bool,
}

impl EventWriter {
    pub fn new(run: &RunName, binary: bool) -> Self {
        Self { opening: opening("event", Some(run)), binary }
    }

    /// The messages share one buffer, but for a large event, which is sent from where it lies.
    pub fn write(&self, frames: &Bytes) -> Vec<Message> {
        let events = memchr::memchr_iter(b'\n', frames).count().div_ceil(3);
        let copied = frames.len().min(2 * FRAGMENT_BYTES);
        let mut text = Vec::with_capacity(copied + events * (self.opening.len() + 16));
        let mut ends = Vec::with_capacity(events);
        for Frame { id, json } in crate::frames::split(frames) {
            text.extend_from_slice(self.opening.as_bytes());
            if let Some(id) = id {
                text.extend_from_slice(br#","position":"#);
                text.extend_from_slice(id);
            }
            text.extend_from_slice(br#","event":"#);
            let blobs = if self.binary { binary::detach(json, &mut text) } else { Vec::new() };
            let rest = if !blobs.is_empty() {
                text.extend_from_slice(format!(r#","binaryFrames":{}}}"#, blobs.len()).as_bytes());
                Rest::Blobs(blobs)
            } else if json.len() > FRAGMENT_BYTES {
                Rest::Event(json)
            } else {
                text.extend_from_slice(json);
                text.push(b'}');
                Rest::Nothing
            };
            ends.push((text.len(), rest));
        }

        let (text, mut start, mut messages) = (Bytes::from(text), 0, Vec::with_capacity(events));
        for (end, rest) in ends {
            let head = text.slice(start..end);
            start = end;
            match rest {
                Rest::Nothing => fragment(Data::Text, [head], &mut messages),
                Rest::Event(json) => {
                    let parts = [head, frames.slice_ref(json), Bytes::from_static(b"}")];
                    fragment(Data::Text, parts, &mut messages);
                }
                Rest::Blobs(blobs) => {
                    fragment(Data::Text, [head], &mut messages);
                    for blob in blobs {
                        fragment(Data::Binary, [blob.into()], &mut messages);
                    }
                }
            }
        }
        messages
    }
}

/// What follows a message's share of the buffer.
enum Rest<'a> {
    Nothing,
    Event(&'a [u8]),
    Blobs(Vec<Vec<u8>>),
}

/// Appends the frames of the one message that `parts` make up.
#[inline]
fn fragment<const N: usize>(mut kind: Data, parts: [Bytes; N], frames: &mut Vec<Message>) {
    let mut push = |bytes, last| {
        frames.push(Message::Frame(Fragment::message(bytes, OpCode::Data(kind), last)));
        kind = Data::Continue;
    };
    for (number, mut part) in (1..).zip(parts) {
        while part.len() > FRAGMENT_BYTES {
            push(part.split_to(FRAGMENT_BYTES), false);
        }
        push(part, number == N);
    }
}
