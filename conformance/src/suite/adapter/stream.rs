//! The operations on frames, single events and whole streams.

use agui_observer::consumer::{Change, Consumer, Level, Outcome, read_event, read_input};
use agui_observer::model::{Event, RunAgentInput};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use wire_core::{Encoder, FrameReader, Framing};

use super::{Answer, Rejection, Text, to_value};
use crate::{Checker, Severity};

#[derive(Deserialize)]
pub(super) struct Chunks {
    chunks: Vec<Vec<u8>>,
}

#[derive(Deserialize)]
pub(super) struct OneEvent {
    event: Box<RawValue>,
}

#[derive(Deserialize)]
pub(super) struct Exchange {
    run: Option<Run>,
    body: String,
}

/// A run input inside a request.
pub(super) struct Run(pub RunAgentInput);

impl<'de> Deserialize<'de> for Run {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let checked = read_input(Box::<RawValue>::deserialize(from)?.get());
        checked.map(|checked| Self(checked.value)).map_err(serde::de::Error::custom)
    }
}

pub(super) fn read_frames(framing: Framing, given: &Chunks) -> Answer {
    let mut reader = FrameReader::new(framing);
    let mut events = Vec::<Value>::new();
    for chunk in given.chunks.iter().map(Some).chain([None]) {
        match chunk {
            Some(bytes) => reader.push(bytes),
            None => reader.finish(),
        }
        while let Some(frame) = reader.next_frame()? {
            events.push(wire_core::decode_value(frame.data)?);
        }
    }
    Ok(json!({ "events": events }))
}

pub(super) fn write_sse(given: &OneEvent) -> Answer {
    let event = read_event(given.event.get())?.value.ok_or("the event's type is unknown")?;
    let mut text = Vec::new();
    Encoder::new().encode_framed(&event, Framing::Sse, &mut text)?;
    Ok(json!({ "text": String::from_utf8(text)? }))
}

pub(super) fn parse(given: &Text) -> Answer {
    Ok(json!({ "event": to_value(&read_event(&given.text)?.value)? }))
}

pub(super) fn validate(given: &Text) -> Answer {
    let faults = read_event(&given.text)?.faults;
    match faults.iter().find(|fault| fault.level >= Level::Error) {
        Some(fault) => Err(fault.into()),
        None => Ok(Value::Null),
    }
}

pub(super) fn consume(given: &Exchange) -> Answer {
    let Run(run) = given.run.as_ref().ok_or("the input has no `run`")?;
    let mut consumer = Consumer::new().starting_from(run);
    let request = consumer.next_input(&run.run_id, Vec::new())?;
    let mut events = Vec::new();
    let mut deliver = |event: &Event<'_>, _: Change<'_>| events.push(to_value(event));
    // A fatal fault is also the outcome, which is read below.
    let _ = consumer.push(given.body.as_bytes(), &mut deliver);
    consumer.finish(&mut deliver);

    let mut output = json!({
        "outcome": consumer.outcome().name(),
        "messages": consumer.messages().map(to_value).collect::<Result<Value, _>>()?,
        "state": to_value(consumer.state())?,
        "events": events.into_iter().collect::<Result<Value, _>>()?,
        "warnings": consumer.warnings().iter().map(ToString::to_string).collect::<Value>(),
        "request": to_value(&request)?,
        "pending": [],
    });
    match consumer.outcome() {
        Outcome::Rejected(fault) => return Err(Rejection { output, ..fault.into() }),
        Outcome::Truncated => {
            return Err(Rejection { output, .."the stream was cut short".into() });
        }
        Outcome::Success { pending_tool_call_ids, .. }
        | Outcome::Interrupt { pending_tool_call_ids, .. } => {
            output["pending"] = json!(pending_tool_call_ids);
        }
        _ => {}
    }
    Ok(output)
}

pub(super) fn check(given: &Exchange) -> Answer {
    let mut checker =
        given.run.iter().fold(Checker::new(), |checker, run| checker.answering(&run.0));
    checker.push(given.body.as_bytes());
    let report = checker.finish();
    let findings = report.findings();
    match findings.iter().find(|finding| finding.severity == Severity::Error) {
        Some(error) => Err(Rejection {
            reason: format!("{}: {}", error.rule, error.message),
            output: json!({ "event": error.at.map(|at| at.event) }),
        }),
        None => Ok(json!({ "warnings": Value::from_iter(findings.iter().map(|f| &*f.message)) })),
    }
}
