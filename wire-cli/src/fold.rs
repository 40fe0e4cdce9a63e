//! `wire fold`

use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use agui_observer::consumer::{Consumer, Fault, Outcome};
use agui_observer::model::{Interrupt, Message, TokenUsage};
use agui_observer::render::Printable;
use anyhow::Result;
use wire_conformance::file::ReadError;
use wire_conformance::redact_leaks;
use wire_core::{Encoder, Json, Limits, Reader, WireValue};

use crate::input::{self, FileArgs};
use crate::output;
use crate::status::{Status, input_fault};

/// Print the messages and state that a client ends up with, as JSON
///
/// The outcome is success, interrupt, cancelled, error, truncated or rejected. The last two exit
/// with 1, and still show what had been delivered.
#[derive(clap::Args)]
pub struct Args {
    /// Start from the messages and state of this RunAgentInput
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    #[command(flatten)]
    file: FileArgs,
}

pub const EXAMPLES: &[&str] =
    &["wire fold run.sse | jq .messages", "wire fold run.sse --input request.json"];

#[derive(WireValue)]
#[wire(rename_all = "camelCase", omit_if_none)]
struct Folded<'a> {
    /// `write_compact` writes the first two fields itself.
    #[wire(skip)]
    outcome: &'static str,
    #[wire(skip)]
    messages: Vec<&'a Message>,
    state: &'a Json<'static>,
    warnings: Vec<Problem<'a>>,
    error: Option<Problem<'a>>,
    result: Option<&'a Json<'static>>,
    interrupts: Option<&'a [Interrupt]>,
    pending_tool_call_ids: Option<&'a [String]>,
    usage: Option<&'a [TokenUsage]>,
}

/// A fault of the stream, or the error that the run reported.
#[derive(Default, WireValue)]
#[wire(omit_if_none)]
struct Problem<'a> {
    rule: Option<&'static str>,
    event: Option<u64>,
    line: Option<u64>,
    path: Option<String>,
    code: Option<&'a str>,
    message: String,
}

impl<'a> From<&'a Fault> for Problem<'a> {
    fn from(fault: &'a Fault) -> Self {
        Self {
            rule: Some(fault.rule.id()),
            // The run input has no position in the stream.
            event: Some(fault.at.event).filter(|&event| event > 0),
            line: Some(fault.at.line).filter(|&line| line > 0),
            path: Some(redact_leaks(&fault.path)).filter(|path| !path.is_empty()),
            code: None,
            message: redact_leaks(&fault.message),
        }
    }
}

pub fn run(args: Args) -> Result<Status> {
    let limits = args.file.limits();
    let mut consumer = Consumer::new().limits(limits);
    let mut input_faults = Vec::new();
    if let Some(path) = &args.input {
        let (input, _) = input::read_run_input(path)?;
        consumer = consumer.starting_from(&input.value);
        input_faults = input.faults;
    }
    // The process ends with this command, which is quicker than freeing each message.
    let consumer = Box::leak(Box::new(consumer));

    let source = args.file.open()?.with_progress();
    let name = source.name().to_owned();
    let mut first = true;
    let read = input::read_frames(source, limits, |frame, _| {
        if std::mem::take(&mut first) {
            input::warn_of_harness_lines(&name, &frame);
        }
        consumer.push_frame(frame, |_, _| {}).map_or(ControlFlow::Break(()), ControlFlow::Continue)
    })?;
    consumer.finish(|_, _| {});

    let mut folded = Folded::of(consumer);
    folded.warnings.splice(..0, input_faults.iter().map(Problem::from));
    let reason = read.as_ref().err().map(ToString::to_string);
    if let Some(message) = &reason {
        let empty = matches!(read, Err(ReadError::Empty));
        folded.outcome = if empty { "truncated" } else { "rejected" };
        folded.error = Some(Problem { message: redact_leaks(message), ..Problem::default() });
    }
    if !matches!(read, Err(ReadError::Io(_))) {
        print(folded)?;
    }

    read.map_err(|error| input::read_error(&name, error))?;
    match consumer.outcome() {
        Outcome::Rejected(fault) => {
            Err(input_fault(format_args!("{name}:{}: {fault}", fault.at.line)))
        }
        Outcome::Truncated => Err(input_fault(format_args!("{name} ends before its run does"))),
        _ => Ok(Status::Fine),
    }
}

impl<'a> Folded<'a> {
    fn of(consumer: &'a Consumer) -> Self {
        let mut folded = Self {
            outcome: consumer.outcome().name(),
            messages: consumer.messages().collect(),
            state: consumer.state().as_json(),
            warnings: consumer.warnings().iter().map(Problem::from).collect(),
            error: None,
            result: None,
            interrupts: None,
            pending_tool_call_ids: None,
            usage: Some(consumer.usage()).filter(|usage| !usage.is_empty()),
        };
        match consumer.outcome() {
            Outcome::Success { result, pending_tool_call_ids } => {
                folded.result = result.as_ref();
                folded.pending_tool_call_ids = Some(pending_tool_call_ids);
            }
            Outcome::Interrupt { interrupts, pending_tool_call_ids } => {
                folded.interrupts = Some(interrupts);
                folded.pending_tool_call_ids = Some(pending_tool_call_ids);
            }
            Outcome::Error { message, code } => {
                let (message, code) = (message.clone(), code.as_deref());
                folded.error = Some(Problem { message, code, ..Problem::default() });
            }
            Outcome::Rejected(fault) => folded.error = Some(fault.as_ref().into()),
            _ => {}
        }
        folded.pending_tool_call_ids.take_if(|ids| ids.is_empty());
        folded
    }
}

/// Indented for a person, on one line for a program.
fn print(folded: Folded<'_>) -> Result<()> {
    // There are no styles in it, and searching a large text for them takes longer than the fold.
    output::report(|_| {
        let mut out = io::BufWriter::with_capacity(64 << 10, io::stdout().lock());
        if io::stdout().is_terminal() {
            let mut json = Vec::new();
            write_compact(&folded, &mut json)?;
            write_indented(&String::from_utf8_lossy(&json), &mut out)?;
        } else {
            write_compact(&folded, &mut out)?;
        }
        writeln!(out)?;
        out.flush()
    })
}

/// Encodes the messages one by one, so that the conversation is not held twice.
fn write_compact(folded: &Folded<'_>, out: &mut impl Write) -> io::Result<()> {
    // The limits are for one event, and the consumer has applied them.
    let unlimited = Limits::DEFAULT.with_event_bytes(usize::MAX).with_depth(usize::MAX);
    let encoder = Encoder::new().limits(unlimited);
    write!(out, r#"{{"outcome":"{}","messages":["#, folded.outcome)?;
    for (index, message) in folded.messages.iter().enumerate() {
        let json = encoder.to_json(message).map_err(io::Error::other)?;
        write!(out, "{}{}", if index > 0 { "," } else { "" }, Printable::json(json.as_str()))?;
    }
    write!(out, "]")?;
    for (key, value) in encoder.to_json(folded).map_err(io::Error::other)?.members() {
        write!(out, r#","{key}":{}"#, Printable::json(value.as_str()))?;
    }
    write!(out, "}}")
}

/// Indents compact JSON. serde_json's printer would round its numbers or leave open JSON compact.
fn write_indented(json: &str, out: &mut impl Write) -> io::Result<()> {
    let (mut rest, mut depth) = (json, 0);
    while let Some(first) = rest.bytes().next() {
        let length = match first {
            b'{' | b'[' if !rest[1..].starts_with(['}', ']']) => 1,
            b'}' | b']' | b',' | b':' => 1,
            _ => Reader::new(rest).skip().map_err(io::Error::other)?.len(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        depth = match token {
            "{" | "[" => depth + 2,
            "}" | "]" => depth - 2,
            _ => depth,
        };
        match token {
            "{" | "[" | "," => write!(out, "{token}\n{:depth$}", "")?,
            "}" | "]" => write!(out, "\n{:depth$}{token}", "")?,
            ":" => write!(out, ": ")?,
            _ => write!(out, "{token}")?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn indentation_changes_no_token() {
        let mut indented = Vec::new();
        super::write_indented(r#"{"z":[1e400,[],{}],"a":"[\",:"}"#, &mut indented).unwrap();
        let expected = "{\n  \"z\": [\n    1e400,\n    [],\n    {}\n  ],\n  \"a\": \"[\\\",:\"\n}";
        assert_eq!(String::from_utf8(indented).unwrap(), expected);
    }
}
