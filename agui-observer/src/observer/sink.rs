//! Where events go.

use std::borrow::Cow;
use std::fmt;

use wire_core::{EncodeError, Encoder, Framing, Limits, WireEvent};

use crate::model::{Base, Event, ReasoningMessageContent, TextMessageContent};

/// Receives the events of each item.
///
/// When an item is refused, the observer takes its events back, so a sink must pass nothing on
/// until the observer's call has returned. [`Framed`] encodes events, a `Vec` keeps them, and `()`
/// discards them.
pub trait Sink {
    /// Takes one event.
    ///
    /// # Errors
    ///
    /// An error refuses the whole item.
    fn push(&mut self, event: Event<'_>) -> Result<(), EncodeError>;

    /// The present position.
    fn mark(&self) -> usize;

    /// Discards all that was pushed since `mark`.
    fn rewind(&mut self, mark: usize);
}

/// More of an open message.
#[derive(Clone, Copy)]
pub(crate) struct Token<'a> {
    pub is_reasoning: bool,
    pub message_id: &'a str,
    pub delta: &'a str,
}

impl<'a> Token<'a> {
    #[inline(always)]
    pub fn event(self, timestamp: Option<i64>) -> Event<'a> {
        let (message_id, delta) = (Cow::Borrowed(self.message_id), Cow::Borrowed(self.delta));
        let (base, subagent_run_id) = (Base { timestamp, ..Base::default() }, None);
        if self.is_reasoning {
            ReasoningMessageContent { base, subagent_run_id, message_id, delta }.into()
        } else {
            TextMessageContent { base, subagent_run_id, message_id, delta }.into()
        }
    }
}

/// A sink of any type. Making a token's event inside the call lets the compiler see through it,
/// so that the large `Event` is never copied and its empty fields are never tested.
pub(crate) trait AnySink: Sink {
    fn push_text(
        &mut self,
        message_id: &str,
        delta: &str,
        time: Option<i64>,
    ) -> Result<(), EncodeError>;
    fn push_reasoning(
        &mut self,
        message_id: &str,
        delta: &str,
        time: Option<i64>,
    ) -> Result<(), EncodeError>;
}

impl<S: Sink> AnySink for S {
    fn push_text(
        &mut self,
        message_id: &str,
        delta: &str,
        time: Option<i64>,
    ) -> Result<(), EncodeError> {
        self.push(Token { is_reasoning: false, message_id, delta }.event(time))
    }

    fn push_reasoning(
        &mut self,
        message_id: &str,
        delta: &str,
        time: Option<i64>,
    ) -> Result<(), EncodeError> {
        self.push(Token { is_reasoning: true, message_id, delta }.event(time))
    }
}

impl Sink for Vec<Event<'static>> {
    fn push(&mut self, event: Event<'_>) -> Result<(), EncodeError> {
        Vec::push(self, event.into_owned());
        Ok(())
    }

    fn mark(&self) -> usize {
        self.len()
    }

    fn rewind(&mut self, mark: usize) {
        self.truncate(mark);
    }
}

/// Discards every event.
impl Sink for () {
    fn push(&mut self, _: Event<'_>) -> Result<(), EncodeError> {
        Ok(())
    }

    fn mark(&self) -> usize {
        0
    }

    fn rewind(&mut self, _: usize) {}
}

/// Appends events to a buffer as SSE or JSON Lines. [`Observer`](crate::Observer) has an example.
pub struct Framed<'a> {
    framing: Framing,
    encoder: Encoder,
    buffer: &'a mut Vec<u8>,
}

impl fmt::Debug for Framed<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Framed").field("framing", &self.framing).finish_non_exhaustive()
    }
}

impl<'a> Framed<'a> {
    /// Appends to `buffer`.
    #[inline]
    pub fn new(framing: Framing, buffer: &'a mut Vec<u8>) -> Self {
        Self { framing, encoder: Encoder::new(), buffer }
    }

    /// Refuses events past these limits in place of the default ones.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { encoder: self.encoder.limits(limits), ..self }
    }

    #[inline(always)]
    fn write(&mut self, event: &impl WireEvent) -> Result<(), EncodeError> {
        self.encoder.encode_framed(event, self.framing, self.buffer)
    }
}

impl Sink for Framed<'_> {
    #[inline(always)]
    fn push(&mut self, event: Event<'_>) -> Result<(), EncodeError> {
        // Where the event's type is known, only that type's encoder remains of this match.
        match &event {
            Event::TextMessageContent(token) => self.write(token),
            Event::ReasoningMessageContent(token) => self.write(token),
            other => self.write(other),
        }
    }

    #[inline]
    fn mark(&self) -> usize {
        self.buffer.len()
    }

    fn rewind(&mut self, mark: usize) {
        self.buffer.truncate(mark);
    }
}
