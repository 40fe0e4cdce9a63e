//! The reading half of a socket: RFC 6455 frames in, complete messages out.
//!
//! tungstenite's reader allocates a frame before its caller can reserve the bytes, keeps that
//! buffer for the socket's lifetime, and queues pongs without bound. So only its header parser is
//! used here.

use std::io::{self, Cursor};
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, ReadHalf};
use tokio::task::coop::consume_budget;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::frame::{CloseFrame, FrameHeader};

use super::{Transport, messages};
use crate::edge::Shared;
use crate::input::{Upload, UploadTimer};
use crate::refusal::Refusal;

const READ_BUFFER_BYTES: usize = 4096;
const MAX_HEADER_BYTES: usize = 14;
const MAX_CONTROL_PAYLOAD_BYTES: usize = 125;

pub(super) enum Received {
    /// The text, not yet checked for UTF-8, or why it was discarded.
    Message(Result<Upload, Refusal>),
    Ping(Vec<u8>),
}

/// The socket must close, with this status if there is one.
pub(super) struct Close(pub Option<CloseFrame>);

impl Close {
    pub fn new(code: CloseCode, reason: impl Into<String>) -> Self {
        Self(Some(CloseFrame { code, reason: reason.into().into() }))
    }
}

impl From<io::Error> for Close {
    fn from(_: io::Error) -> Self {
        Self(None)
    }
}

impl From<Refusal> for Close {
    fn from(refusal: Refusal) -> Self {
        let is_too_large = matches!(refusal, Refusal::BodyTooLarge(_));
        let code = if is_too_large { CloseCode::Size } else { CloseCode::Policy };
        Self::new(code, refusal.to_string())
    }
}

pub(super) struct Incoming<'a> {
    edge: &'a Shared,
    subject: &'a str,
    /// Set whenever bytes arrive: a client cannot send a pong in the middle of a frame.
    heard: &'a AtomicBool,
    stream: BufReader<ReadHalf<Transport>>,
    /// Covers one message, with the control frames between its fragments.
    timer: UploadTimer,
    /// The message whose final frame is pending, and its size with any discarded bytes.
    partial_message: Option<(Result<Upload, Refusal>, usize)>,
}

impl<'a> Incoming<'a> {
    pub fn new(
        edge: &'a Shared,
        subject: &'a str,
        heard: &'a AtomicBool,
        stream: ReadHalf<Transport>,
    ) -> Self {
        let stream = BufReader::with_capacity(READ_BUFFER_BYTES, stream);
        let timer = UploadTimer::new(&edge.limits);
        Self { edge, subject, heard, stream, timer, partial_message: None }
    }

    pub async fn receive(&mut self) -> Result<Received, Close> {
        loop {
            if self.partial_message.is_none() {
                self.stream.fill_buf().await?;
                self.timer = UploadTimer::new(&self.edge.limits);
            }
            // Boxed, so that an idle socket does not store this future.
            if let Some(received) = Box::pin(self.read_frame()).await? {
                return Ok(received);
            }
            consume_budget().await;
        }
    }

    /// Reads until the client closes. Closing with unread input would reset the connection, and
    /// could discard the close frame.
    pub async fn drain(&mut self) {
        self.partial_message = None;
        let _ = tokio::io::copy_buf(&mut self.stream, &mut tokio::io::sink()).await;
    }

    async fn read_frame(&mut self) -> Result<Option<Received>, Close> {
        let (header, length) = self.timer.wait_for(read_header(&mut self.stream)).await??;
        self.heard.store(true, Ordering::Relaxed);
        let mask = header.mask.ok_or_else(|| reject_frame("it is not masked"))?;
        if header.rsv1 || header.rsv2 || header.rsv3 {
            return Err(reject_frame("a reserved bit is set"));
        }
        let (mut upload, previous_bytes) = match header.opcode {
            OpCode::Control(_) if !header.is_final || length > MAX_CONTROL_PAYLOAD_BYTES => {
                return Err(reject_frame("a control frame is fragmented or over 125 bytes"));
            }
            OpCode::Control(control) => return self.read_control(control, length, mask).await,
            OpCode::Data(data) => match (data, self.partial_message.take()) {
                (Data::Continue, Some(message)) => message,
                (Data::Text, None) => (Ok(Upload::for_message(self.edge, self.subject)), 0),
                (Data::Binary, None) => (Err(messages::invalid("it must be a text frame")), 0),
                _ => return Err(reject_frame("its opcode is out of sequence")),
            },
        };
        let size_bytes = length.saturating_add(previous_bytes);
        if size_bytes > self.edge.limits.body_bytes {
            return Err(Refusal::BodyTooLarge(self.edge.limits.body_bytes).into());
        }
        // A message over the budget is discarded, so that the socket's running turns continue.
        upload = upload.and_then(|mut upload| upload.reserve(length).map(|()| upload));
        self.read_payload(length, mask, upload.as_mut().ok()).await?;
        if header.is_final {
            return Ok(Some(Received::Message(upload)));
        }
        self.partial_message = Some((upload, size_bytes));
        Ok(None)
    }

    async fn read_payload(
        &mut self,
        mut remaining_bytes: usize,
        mut mask: [u8; 4],
        mut upload: Option<&mut Upload>,
    ) -> Result<(), Close> {
        while remaining_bytes > 0 {
            let buffered = self.timer.wait_for(self.stream.fill_buf()).await??;
            let length = buffered.len().min(remaining_bytes);
            if length == 0 {
                return Err(Close(None));
            }
            if let Some(upload) = &mut upload {
                unmask_payload(upload.append(&buffered[..length])?, mask);
                mask.rotate_left(length % 4);
            }
            self.stream.consume(length);
            self.timer.record_bytes(length);
            self.heard.store(true, Ordering::Relaxed);
            remaining_bytes -= length;
        }
        Ok(())
    }

    async fn read_control(
        &mut self,
        control: Control,
        length: usize,
        mask: [u8; 4],
    ) -> Result<Option<Received>, Close> {
        let mut payload = vec![0; length];
        self.timer.wait_for(self.stream.read_exact(&mut payload)).await??;
        unmask_payload(&mut payload, mask);
        match control {
            Control::Ping => Ok(Some(Received::Ping(payload))),
            Control::Close => Err(acknowledge_close(&payload)),
            Control::Pong | Control::Reserved(_) => Ok(None),
        }
    }
}

async fn read_header(
    stream: &mut BufReader<ReadHalf<Transport>>,
) -> Result<(FrameHeader, usize), Close> {
    let mut bytes = [0; MAX_HEADER_BYTES];
    for index in 0..MAX_HEADER_BYTES {
        bytes[index] = stream.read_u8().await?;
        match FrameHeader::parse(&mut Cursor::new(&bytes[..=index])) {
            Ok(Some((header, length))) => {
                return Ok((header, length.try_into().unwrap_or(usize::MAX)));
            }
            Ok(None) => {}
            Err(_) => break,
        }
    }
    Err(reject_frame("its opcode is reserved"))
}

fn unmask_payload(payload: &mut [u8], mask: [u8; 4]) {
    let (words, tail) = payload.as_chunks_mut();
    for word in words {
        *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes();
    }
    tail.iter_mut().zip(mask).for_each(|(byte, mask_byte)| *byte ^= mask_byte);
}

/// Echoes the status code of a valid close frame (RFC 6455, section 5.5.1).
fn acknowledge_close(payload: &[u8]) -> Close {
    let code = payload.first_chunk().map(|bytes| CloseCode::from(u16::from_be_bytes(*bytes)));
    match code.filter(|code| code.is_allowed()) {
        Some(code) if str::from_utf8(&payload[2..]).is_ok() => Close::new(code, ""),
        Some(_) => Close::new(CloseCode::Invalid, "The close reason is not UTF-8."),
        None if payload.is_empty() => Close(None),
        None => reject_frame("its close code is not allowed"),
    }
}

fn reject_frame(cause: &str) -> Close {
    Close::new(CloseCode::Protocol, format!("A frame is malformed: {cause}."))
}
