//! Turns one harness's items into the frames that its client may see.

use std::fmt;

use agui_observer::model::Event;
use agui_observer::{Item, Line, Observer, Sink, Source};
use wire_core::{EncodeError, Encoder, PublicError, WireEvent};

use super::envelopes::Envelopes;
use super::failure::Failure;
use super::log::{Ending, TurnLog};
use super::{Turn, line};
use crate::SessionId;
use crate::edge::Shared;
use crate::frames::{self, Frames, Pages};
use crate::log::Redactor;
use crate::store::{Batch, Protocol};

/// Every item passes through an observer, also when envelopes are what is sent: that is how the
/// edge learns of tool calls, failures and the ending without knowing the harness's types.
pub struct Relay {
    observer: Observer,
    encoder: Encoder,
    log: TurnLog,
    redactor: Redactor,
    /// `None` for AG-UI.
    envelopes: Option<Box<Envelopes>>,
    session: SessionId,
    pages: Pages,
    /// Of the last event that was handed to the store.
    position: u64,
    /// How many lines a harness in another language has written, blank ones included.
    line_count: u64,
    ended: bool,
}

/// Shows no event and no session.
impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relay").field("position", &self.position).finish_non_exhaustive()
    }
}

impl Relay {
    pub(super) fn new(edge: &Shared, protocol: Protocol, turn: &Turn) -> Self {
        let session = turn.identity.session;
        let (observer, envelopes) = match protocol {
            Protocol::AgUi => (edge.policy.observer.clone(), None),
            Protocol::Events => {
                let (observer, envelopes) = Envelopes::new(&edge.policy, &edge.limits);
                (observer, Some(Box::new(envelopes)))
            }
        };
        Self {
            observer: observer.for_input(&turn.input).with_secret_id(session.as_str()),
            encoder: Encoder::new().limits(edge.limits.encoding()),
            log: TurnLog::start(),
            redactor: edge.policy.redactor.clone(),
            envelopes,
            session,
            pages: Pages::default(),
            position: 0,
            line_count: 0,
            ended: false,
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended
    }

    pub(super) fn open_batch(&self) -> Frames {
        Frames::after(self.position)
    }

    pub(super) fn close_batch(&mut self, mut frames: Frames) -> Option<Batch> {
        // The observer has dealt with the ids that it knows of. This catches the session id
        // wherever else a harness puts it, as in a sandbox's name in a tool result.
        frames.replace(&self.session, || {
            let quoted =
                serde_json::json!(self.observer.thread_id().unwrap_or_default()).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        });
        let batch = frames.finish(self.ended, &mut self.pages)?;
        self.position += u64::from(batch.count);
        Some(batch)
    }

    /// Tells an AG-UI client that its run has begun, before the harness has said anything.
    pub(super) fn start(&mut self, frames: &mut Frames) {
        // If this is refused, so is the harness's first item, with the same error.
        let (observer, mut sink) = self.parts(frames);
        let _ = observer.observe_into(&Item::Start, &mut sink);
    }

    #[inline]
    pub(super) fn event<E: WireEvent + Source>(
        &mut self,
        event: &E,
        frames: &mut Frames,
    ) -> Result<(), Failure> {
        self.item(event, event.is_skipped(), frames, |envelopes, log, out| {
            envelopes.write_event(event, log, out)
        })
    }

    pub(super) fn line(&mut self, line: &str, frames: &mut Frames) -> Result<(), Failure> {
        self.line_count += 1;
        if line.trim_start().is_empty() {
            return Ok(());
        }
        self.item(&Line(line), false, frames, |envelopes, _, out| envelopes.write_line(line, out))
            .map_err(|cause| line::describe_failure(line, self.line_count, cause, &self.redactor))
    }

    /// Observes `source` first, as only that tells what its envelope must leave out.
    #[inline]
    fn item(
        &mut self,
        source: &impl Source,
        is_skipped: bool,
        frames: &mut Frames,
        write_envelope: impl FnOnce(&Envelopes, &TurnLog, &mut Vec<u8>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if self.ended {
            return Ok(());
        }
        let (observer, mut sink) = self.parts(frames);
        observer.observe_into(source, &mut sink)?;
        if let Some(envelopes) = &self.envelopes {
            if !is_skipped && !envelopes.is_hidden() {
                frames.push(|out| write_envelope(envelopes, &self.log, out))?;
            } else if let Some(ending) = self.log.get_ending() {
                frames.push(|out| write_ending(ending, out))?;
            }
            envelopes.reset();
        }
        self.log.commit();
        self.ended = self.observer.has_ended();
        Ok(())
    }

    pub(super) fn cancel(&mut self, frames: &mut Frames) {
        let (observer, mut sink) = self.parts(frames);
        if observer.cancel(&mut sink).is_err() {
            return self.fail(PublicError::MASKED, frames);
        }
        if self.envelopes.is_some() {
            frames.push(|out| write_ending(&Ending::Cancelled, out)).expect("a unit encodes");
        }
        self.log.commit();
        self.ended = true;
    }

    /// Ends the stream, even if the observer can no longer.
    pub(super) fn fail(&mut self, error: PublicError, frames: &mut Frames) {
        // An item that panicked, or whose envelope was rejected, left its milestones behind.
        self.log.roll_back();
        let start = frames.mark();
        let (observer, mut sink) = self.parts(frames);
        let _ = observer.fail(error.clone(), &mut sink);
        if self.log.get_ending().is_none() {
            self.log.record(&frames::to_run_error(error.clone()).into());
        }
        if frames.mark() == start {
            let protocol = if self.envelopes.is_some() { Protocol::Events } else { Protocol::AgUi };
            // If this fails too, the run closes with no ending and each reader supplies one.
            let _ = frames.push(|out| frames::write_error(protocol, error, out));
        }
        self.log.commit();
        self.ended = frames.mark() > start;
    }

    #[inline]
    fn parts<'a>(&'a mut self, frames: &'a mut Frames) -> (&'a mut Observer, Output<'a>) {
        let encoder = self.envelopes.is_none().then_some(&self.encoder);
        (&mut self.observer, Output { frames, encoder, log: &mut self.log })
    }
}

/// Appends the edge's own envelope for `ending`.
fn write_ending(ending: &Ending, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    match ending {
        Ending::Success | Ending::Interrupt => wire_core::encode(&frames::Finished, out),
        Ending::Cancelled => wire_core::encode(&frames::Cancelled, out),
        Ending::Error(error) => frames::write_error(Protocol::Events, error.clone(), out),
    }
}

/// Where the observer's events go.
struct Output<'a> {
    frames: &'a mut Frames,
    /// `None` if they are for the log alone.
    encoder: Option<&'a Encoder>,
    log: &'a mut TurnLog,
}

impl Sink for Output<'_> {
    #[inline]
    fn push(&mut self, event: Event<'_>) -> Result<(), EncodeError> {
        if let Some(encoder) = self.encoder {
            self.frames.push(|out| encoder.encode(&event, out))?;
        }
        self.log.record(&event);
        Ok(())
    }

    fn mark(&self) -> usize {
        self.frames.mark()
    }

    fn rewind(&mut self, mark: usize) {
        self.frames.rewind(mark);
        self.log.roll_back();
    }
}
