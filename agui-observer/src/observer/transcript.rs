//! The client's message history, from which a MESSAGES_SNAPSHOT can omit a rejected response.
//!
//! AG-UI has no other way to remove a message. Only the rig adapter needs one, so nothing is
//! recorded without the `rig` feature.

use wire_core::{Encoder, Framing, WireEvent};

use super::error::Result;
use crate::model::{Event, Message};
use crate::tree::ANY_SIZE;

/// How much of a run is recorded before a source must have asked for it.
const PROVISIONAL_BYTES: usize = 64 * 1024;

/// The run input's messages and the sent events that change messages, as JSON Lines.
#[derive(Clone, Debug)]
pub(crate) struct Transcript {
    lines: Vec<u8>,
    /// The size at which recording stops: 0 once it has, and `usize::MAX` once it is required.
    max_bytes: usize,
}

impl Transcript {
    pub fn new() -> Self {
        Self { lines: Vec::new(), max_bytes: PROVISIONAL_BYTES }
    }

    /// Continues from [`Self::export`]. Without `lines` the history is unknown.
    pub fn restore(lines: Option<String>) -> Self {
        let max_bytes = if lines.is_some() { usize::MAX } else { 0 };
        Self { lines: lines.unwrap_or_default().into(), max_bytes }
    }

    /// The recorded lines, if a source requires them.
    pub fn export(&self) -> Option<String> {
        (self.max_bytes == usize::MAX).then(|| String::from_utf8_lossy(&self.lines).into())
    }

    #[inline(always)]
    pub fn is_recording(&self) -> bool {
        cfg!(feature = "rig") && self.max_bytes > 0
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn truncate(&mut self, len: usize) {
        self.lines.truncate(len);
    }

    /// Records the history that the client has before the run.
    pub fn record_input(&mut self, messages: &[Message]) {
        /// Borrows the messages, which the model's event would copy.
        #[derive(WireEvent)]
        #[wire(tag = "type", rename = "MESSAGES_SNAPSHOT")]
        struct Snapshot<'a> {
            messages: &'a [Message],
        }

        if self.is_recording() && !messages.is_empty() {
            self.max_bytes = match self.append_line(&Snapshot { messages }) {
                Ok(()) => self.max_bytes.saturating_add(self.lines.len()),
                Err(_) => 0,
            };
        }
    }

    /// Records `event`, as processors left it. Activities are left out: the input has none, and a
    /// snapshot that contained one would remove those of earlier runs.
    #[inline(never)]
    pub fn record_event(&mut self, event: &Event<'_>) -> Result {
        if matches!(
            event,
            Event::TextMessageStart(_)
                | Event::TextMessageContent(_)
                | Event::ReasoningMessageStart(_)
                | Event::ReasoningMessageContent(_)
                | Event::ReasoningEncryptedValue(_)
                | Event::ToolCallStart(_)
                | Event::ToolCallArgs(_)
                | Event::ToolCallResult(_)
                | Event::MessagesSnapshot(_)
        ) {
            self.append_line(event)?;
        }
        if self.lines.len() > self.max_bytes {
            *self = Self::restore(None);
        }
        Ok(())
    }

    fn append_line(&mut self, event: &impl WireEvent) -> Result {
        Encoder::new().limits(ANY_SIZE).encode_framed(
            event,
            Framing::JsonLines,
            &mut self.lines,
        )?;
        Ok(())
    }
}

#[cfg(feature = "rig")]
impl Transcript {
    /// Removes the size limit, unless recording has stopped.
    pub fn require(&mut self) {
        if self.is_recording() {
            self.max_bytes = usize::MAX;
        }
    }

    /// The messages that the client has, apart from activities.
    pub fn fold_messages(&self) -> Result<Vec<Message>> {
        let mut fold = crate::consumer::Fold::default();
        for line in String::from_utf8_lossy(&self.lines).split_terminator('\n') {
            let event: Event<'_> = wire_core::Reader::new(line).limits(ANY_SIZE).document()?;
            // An error means that clients skip the event too.
            _ = fold.apply(&event);
        }
        Ok(fold.messages.iter().cloned().collect())
    }
}
