//! Reads one JSON document as the model: translates what is retired, strips what is unknown and
//! refuses what is malformed.

mod binary;
mod bounds;
mod diagnose;
mod retired;
mod salvage;

use wire_core::{DecodeError, DecodeErrorKind, Decoded, Limits, Reader, WireEvent};

pub(super) use self::bounds::{check_event, without_null_state};
use self::diagnose::Subject;
pub(super) use self::retired::Thinking;
pub(super) use self::salvage::{Remains, Salvage, run_together};
use super::sink::Out;
use super::{Fault, Level, Position};
use crate::model::{Event, RunAgentInput};
use crate::tree::ANY_SIZE;

/// A document that a consumer can use, and what was stripped from it or read past.
///
/// It is valid by the schema if no fault has [`Level::Error`].
#[derive(Clone, Debug, PartialEq)]
pub struct Checked<T> {
    /// The document, without unknown material.
    pub value: T,
    /// What was wrong with it.
    pub faults: Vec<Fault>,
}

impl<T> Checked<T> {
    fn read(work: impl FnOnce(&mut Out<'_>) -> T) -> Result<Self, Box<Fault>> {
        let mut faults = Vec::new();
        let value = work(&mut Out::new(&mut faults, "", Position::default(), false));
        match faults.iter().position(|fault| fault.level == Level::Fatal) {
            Some(index) => Err(faults.swap_remove(index).into()),
            None => Ok(Self { value, faults }),
        }
    }
}

/// Reads one event on its own. The value is `None` if a consumer drops the event as unknown.
///
/// ```
/// use agui_observer::consumer::read_event;
///
/// let read = read_event(r#"{"type":"STEP_STARTED","stepName":"plan","cost":1}"#)?;
/// assert!(read.value.is_some());
/// assert_eq!(read.faults[0].path, "cost");
/// # Ok::<(), Box<agui_observer::consumer::Fault>>(())
/// ```
///
/// # Errors
/// The text is not JSON, or a known field is missing or has a value that the schema refuses.
pub fn read_event(json: &str) -> Result<Checked<Option<Event<'_>>>, Box<Fault>> {
    let (limits, thinking) = (ANY_SIZE, &mut Thinking::default());
    Checked::read(|out| {
        let mut reader = reader(json, limits);
        match reader.event() {
            Ok(Decoded::Event(event)) if reader.notes().is_empty() => Some(event),
            result => {
                review(json, &reader, result, Context { limits, thinking, newer: false }, out)
            }
        }
        .map(|mut event| {
            if let Event::RunStarted(started) = &event {
                event = without_null_state(started, out).unwrap_or(event);
            }
            check_event(&event, out);
            event
        })
    })
}

/// Reads the body of a request for a run, as a server must: unknown members are stripped and
/// listed, and a malformed one refuses the whole. Bounding its size is up to the caller.
///
/// ```
/// use agui_observer::consumer::read_input;
///
/// let input = read_input(r#"{"threadId":"t","runId":"r","messages":[],"future":1}"#)?;
/// assert_eq!(input.faults[0].path, "future");
///
/// let fault = read_input(r#"{"threadId":"t","runId":7,"messages":[]}"#).unwrap_err();
/// assert_eq!(fault.path, "runId");
/// # Ok::<(), Box<agui_observer::consumer::Fault>>(())
/// ```
///
/// # Errors
/// The text is not JSON, or a known field is missing or has a value that the schema refuses. Or the
/// input has over 100,000 messages, parts, calls, tools, context and resume entries in total.
pub fn read_input(json: &str) -> Result<Checked<RunAgentInput>, Box<Fault>> {
    Checked::read(|out| match bounds::check_item_count(json, out) {
        true => input(json, out),
        false => RunAgentInput::default(),
    })
}

fn input(json: &str, out: &mut Out<'_>) -> RunAgentInput {
    let mut reader = reader(json, ANY_SIZE);
    match reader.document::<RunAgentInput>() {
        Ok(mut value) => {
            if let Some(upgraded) = binary::upgrade_parts(json, &reader, out) {
                drop((value, reader));
                return input(&upgraded, out);
            }
            diagnose::notes(&reader, Subject::Input, false, out);
            bounds::check_input(&mut value, out);
            value
        }
        Err(error) => {
            out.fault(diagnose::error(json, &error, &reader, Subject::Input));
            RunAgentInput::default()
        }
    }
}

#[inline]
pub(super) fn reader(json: &str, limits: Limits) -> Reader<'_> {
    Reader::new(json).limits(limits).strip_unknown()
}

/// What reading an event needs to know of its stream.
pub(super) struct Context<'a> {
    pub limits: Limits,
    pub thinking: &'a mut Thinking,
    /// Whether the run declared a newer version, in which unknown material may be defined.
    pub newer: bool,
}

/// Reports what kept an event from being read cleanly, and returns what is left of it.
#[cold]
pub(super) fn review<'a>(
    json: &'a str,
    reader: &Reader<'a>,
    result: Result<Decoded<Event<'a>>, DecodeError>,
    context: Context<'_>,
    out: &mut Out<'_>,
) -> Option<Event<'a>> {
    let translated = match result {
        Ok(Decoded::Event(event)) => match binary::upgrade_parts(json, reader, out) {
            Some(upgraded) => upgraded,
            None => {
                let newer = match &event {
                    Event::RunStarted(e) => e.protocol_version.as_deref().is_some_and(is_newer),
                    _ => context.newer,
                };
                diagnose::notes(reader, Subject::Event(event.type_name()), newer, out);
                return Some(event);
            }
        },
        Ok(Decoded::Unknown { type_name }) => {
            let Some(translated) = context.thinking.translate(&type_name, json, out) else {
                out.fault(diagnose::unknown_type(&type_name, context.newer));
                return None;
            };
            translated
        }
        Err(error) => {
            let subject = Subject::Event(Remains::of(json).type_name().unwrap_or_default());
            let mut fault = diagnose::error(json, &error, reader, subject);
            if context.newer && matches!(error.kind(), DecodeErrorKind::UnknownVariant { .. }) {
                fault.level = Level::Warning;
            }
            out.fault(fault);
            return None;
        }
    };
    let mut reader = self::reader(&translated, context.limits);
    let result = reader.event();
    review(&translated, &reader, result, context, out).map(Event::into_owned)
}

/// Whether a declared version is past this crate's, or cannot be compared with it.
pub(super) fn is_newer(version: &str) -> bool {
    major_minor(version).is_none_or(|it| Some(it) > major_minor(crate::model::PROTOCOL_VERSION))
}

pub(super) fn major_minor(version: &str) -> Option<(u64, u64)> {
    let number = |text: &str| text.parse().ok().filter(|_| !text.starts_with('+'));
    let (major, minor) = version.split_once('.')?;
    Some((number(major)?, number(minor)?))
}
