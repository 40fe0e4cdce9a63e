//! The way out: attribution, processors, fragments, retention and the sink.

use std::borrow::Cow;
use std::fmt;

use super::error::{ObserveError, Result};
use super::processor::Calls;
use super::redact::omit_private_media;
use super::settings::Settings;
use super::sink::{AnySink, Token};
use super::state::Id;
use super::table::{ROOT, Scope};
use super::transcript::Transcript;
use super::{CallRef, Draft, Item, Verdict};
use crate::fragment;
use crate::model::{Custom, Event};

/// The agent whose items are being planned.
#[derive(Clone, Debug)]
pub(crate) struct Speaker {
    pub scope: Scope,
    /// The `subagentRunId` of a child.
    pub tag: Option<Id>,
    pub hidden: bool,
}

impl Speaker {
    pub const ROOT: Self = Self { scope: ROOT, tag: None, hidden: false };
}

/// Receives the events of one call of the observer.
pub(crate) struct Output<'p> {
    pub settings: &'p Settings,
    pub sink: &'p mut dyn AnySink,
    pub retained: Option<&'p mut Vec<Event<'static>>>,
    pub transcript: &'p mut Transcript,
    pub speaker: Speaker,
    pub timestamp: Option<i64>,
    /// The source's own number for the item.
    pub sequence: Option<u64>,
    /// How many events were kept, counted before fragmenting.
    pub kept: u64,
}

/// Sends the events that one item causes.
pub(crate) struct Emitter<'s, 'p> {
    pub output: &'s mut Output<'p>,
    pub item: &'s Item<'s>,
}

impl Emitter<'_, '_> {
    /// Sends an event unless a processor omits it, and tells whether it was sent.
    #[inline]
    pub fn send<'e>(&mut self, event: impl Into<Event<'e>>) -> Result<bool> {
        self.send_for(&[], event)
    }

    /// Sends a token, straight to the sink if nothing else needs to see it.
    #[inline(always)]
    pub fn send_token(&mut self, token: &Token<'_>) -> Result {
        let Output { settings, sink, retained, transcript, speaker, timestamp, kept, .. } =
            &mut *self.output;
        let is_stored = retained.is_some() || transcript.is_recording();
        if speaker.scope == ROOT && settings.processors.is_empty() && !is_stored {
            *kept += 1;
            return Ok(match token.is_reasoning {
                true => sink.push_reasoning(token.message_id, token.delta, *timestamp),
                false => sink.push_text(token.message_id, token.delta, *timestamp),
            }?);
        }
        self.send(token.event(None)).map(drop)
    }

    /// As [`Self::send`], for an event that belongs to calls.
    #[inline]
    pub fn send_for<'e>(
        &mut self,
        calls: &[CallRef<'_>],
        event: impl Into<Event<'e>>,
    ) -> Result<bool> {
        self.emit(event.into(), Calls { list: calls, names_may_grow: false }, None)
    }

    /// The same for a CUSTOM event. If it is large, the id of its fragments begins with `origin`.
    pub fn send_custom(
        &mut self,
        calls: Calls<'_>,
        event: Custom<'_>,
        origin: fmt::Arguments<'_>,
    ) -> Result<bool> {
        self.emit(event.into(), calls, Some(&origin))
    }

    fn emit(
        &mut self,
        event: Event<'_>,
        calls: Calls<'_>,
        origin: Option<&fmt::Arguments<'_>>,
    ) -> Result<bool> {
        let Output { settings, sink, retained, transcript, speaker, timestamp, kept, .. } =
            &mut *self.output;
        if speaker.hidden {
            return Ok(false);
        }
        let mut event = event;
        event.base_mut().timestamp = *timestamp;
        if let Some(tag) = &speaker.tag
            && let Some(slot) = event.subagent_run_id_mut()
        {
            *slot = Some(Cow::Borrowed(tag));
        }
        if !settings.processors.is_empty() && !process(settings, &mut event, self.item, calls)? {
            return Ok(false);
        }

        if transcript.is_recording() {
            transcript.record_event(&event)?;
        }
        let position = *kept;
        *kept += 1;
        if let (Event::Custom(custom), Some(origin)) = (&event, origin)
            && let Some(head) = fragment::oversized(custom, settings.limits)?
        {
            for frame in fragment::split(custom, &head, &format!("{origin}:{position}")) {
                deliver(frame?.into(), *sink, retained)?;
            }
        } else {
            deliver(event, *sink, retained)?;
        }
        Ok(true)
    }
}

#[inline]
fn deliver(
    event: Event<'_>,
    sink: &mut dyn AnySink,
    retained: &mut Option<&mut Vec<Event<'static>>>,
) -> Result {
    if let Some(retained) = retained {
        retain(&event, retained);
    }
    Ok(sink.push(event)?)
}

#[inline(never)]
fn retain(event: &Event<'_>, retained: &mut Vec<Event<'static>>) {
    retained.push(event.clone().into_owned());
}

/// Runs the processors, and tells whether the event is to be sent.
#[inline(never)]
fn process(
    settings: &Settings,
    event: &mut Event<'_>,
    item: &Item<'_>,
    calls: Calls<'_>,
) -> Result<bool> {
    let error_message = match event {
        Event::RunError(error) => Some(error.message.clone()),
        _ => None,
    };
    for processor in &settings.processors {
        let verdict = processor.process(&mut Draft { event, item, calls });
        if verdict.map_err(ObserveError::processor)? == Verdict::Omit && !is_owed(event) {
            return Ok(false);
        }
    }
    match event {
        Event::RunError(error) if Some(&error.message) != error_message.as_ref() => {
            error.base.raw_event = None;
        }
        Event::RunFinished(finished) => drop(finished.result.take_if(|result| result.is_null())),
        Event::ToolCallResult(result) => omit_private_media(&mut result.content),
        _ => {}
    }
    Ok(true)
}

/// Whether the stream would be invalid without the event.
fn is_owed(event: &Event<'_>) -> bool {
    matches!(
        event,
        Event::RunStarted(_)
            | Event::RunFinished(_)
            | Event::RunError(_)
            | Event::TextMessageEnd(_)
            | Event::ReasoningMessageEnd(_)
            | Event::ToolCallEnd(_)
            | Event::StepFinished(_)
            | Event::SubagentFinished(_)
            | Event::SubagentError(_)
    )
}
