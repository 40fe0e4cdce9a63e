//! Words what the decoder refused or passed over as faults, each under its most exact rule.

use wire_core::{DecodeError, DecodeErrorKind, NoteKind, Reader};

use super::salvage;
use crate::consumer::fault::{Quoted, printable};
use crate::consumer::sink::Out;
use crate::consumer::surrogates::{self, Halves};
use crate::consumer::{Fault, Level, Rule};

/// What is being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// An event of this type; empty if that is unknown.
    Event(&'static str),
    Input,
}

/// Reports what was stripped from a document, or read past in it.
pub fn notes(reader: &Reader<'_>, subject: Subject, newer: bool, out: &mut Out<'_>) {
    for (note, path) in reader.notes_with_paths() {
        let fault = match &note.kind {
            NoteKind::UnknownField { name, known } => {
                unknown_field(&path, known.suggest(name), subject, newer)
            }
            NoteKind::UnknownVariant { name } => unknown_variant(&path, name, subject, newer),
            NoteKind::Null => null(
                &path,
                if null_is_retired(&path, subject) { Level::Error } else { Level::Fatal },
            ),
            &NoteKind::LoneSurrogate { leading, trailing } => {
                if path == "delta" && (leading.is_some() || trailing.is_some()) {
                    out.halves = Halves { leading, trailing };
                    continue;
                }
                surrogates::lone(&path)
            }
            _ => continue,
        };
        out.fault(fault);
    }
}

/// A newer producer may define what this version does not, so its additions only warn.
fn undefined(rule: Rule, newer: bool, message: String) -> Fault {
    if newer { Rule::Ver4.warning(message) } else { rule.error(message) }
}

fn unknown_field(path: &str, meant: Option<&str>, subject: Subject, newer: bool) -> Fault {
    let (rule, hint) = match (subject, path, meant) {
        (Subject::Event("RUN_FINISHED"), "outcome.interrupts", _) => {
            (Rule::Int1, "a run that stops to ask has the outcome type `interrupt`".into())
        }
        (Subject::Event("SUBAGENT_FINISHED"), "outcome.interruptIds", _) => {
            (Rule::Sub7, "a subagent that waits has the outcome type `suspended`".into())
        }
        (_, _, Some(meant)) => (Rule::Proc14, format!("did you mean `{meant}`?")),
        _ => (Rule::Proc14, "a client strips it; put data of your own in `metadata`".into()),
    };
    undefined(rule, newer, format!("unknown field `{}`", printable(path))).path(path).hint(hint)
}

fn unknown_variant(path: &str, name: &str, subject: Subject, newer: bool) -> Fault {
    let (rule, hint) = match (subject, path.starts_with("outcome")) {
        (Subject::Event("RUN_FINISHED"), true) => {
            (Rule::Life10, "a client takes it for success; a failure is a RUN_ERROR")
        }
        (Subject::Event("SUBAGENT_FINISHED"), true) => {
            (Rule::Sub7, "a client takes it for success; a failure is a SUBAGENT_ERROR")
        }
        _ if path.contains("messages[") && !path.contains(".content[") => (
            Rule::Proc14,
            "a client drops the whole message or call; roles and types are lowercase, as in `user`",
        ),
        _ => (Rule::Proc14, "a client drops it"),
    };
    let message = format!("unknown value {} at `{}`", Quoted(name), printable(path));
    undefined(rule, newer, message).path(path).hint(hint)
}

pub fn unknown_type(name: &str, newer: bool) -> Fault {
    let intended_type = salvage::event_type(name);
    let hint = match intended_type {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "a client drops it; send events of your own as CUSTOM".into(),
    };
    let message = format!("unknown event type `{}`", printable(name));
    Fault { intended_type, ..undefined(Rule::Proc14, newer, message).path("type").hint(hint) }
}

pub fn null(path: &str, level: Level) -> Fault {
    let rule = match last_key(path) {
        "metadata" => Rule::Meta1,
        "subagentRunId" => Rule::Sub1,
        _ => Rule::Evt3,
    };
    let hint = "leave out a field that has no value; in Pydantic, use `exclude_none=True`";
    rule.broken(level, format!("`{}` is null", printable(path))).path(path).hint(hint)
}

/// Whether earlier versions allowed this null, which the protocol's list of deprecations records.
fn null_is_retired(path: &str, subject: Subject) -> bool {
    let Subject::Event(type_name) = subject else { return null_is_retired_in_input(path) };
    match (type_name, path) {
        (_, "rawEvent" | "subagentRunId")
        | ("TOOL_CALL_START" | "TOOL_CALL_CHUNK", "parentMessageId")
        | ("TOOL_CALL_RESULT", "role")
        | ("RUN_STARTED", "parentRunId" | "input")
        | ("RUN_FINISHED", "outcome" | "outcome.pendingToolCallIds" | "result")
        | ("RUN_ERROR", "usage")
        | ("SUBAGENT_FINISHED", "result") => true,
        ("RUN_FINISHED", _) if path.starts_with("usage[") => matches!(
            last_key(path),
            "provider" | "reasoningTokens" | "cachedInputTokens" | "cacheWriteInputTokens"
        ),
        ("RUN_STARTED" | "MESSAGES_SNAPSHOT", _) => null_is_retired_in_input(path),
        _ => false,
    }
}

fn null_is_retired_in_input(path: &str) -> bool {
    match last_key(path) {
        "metadata" => path.contains(".content["),
        key => matches!(key, "state" | "forwardedProps" | "parameters" | "payload"),
    }
}

fn last_key(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

/// Says why a document could not be read.
pub fn error(json: &str, error: &DecodeError, reader: &Reader<'_>, subject: Subject) -> Fault {
    let path = error.path();
    let shown = printable(path);
    let (what, unreadable) = match subject {
        Subject::Event(_) => ("the event", Rule::Sse3),
        Subject::Input => ("the input", Rule::Proc2),
    };
    match error.kind() {
        _ if json.trim() == "[DONE]" => unreadable
            .fatal(format!("{what} is a [DONE] marker, not a JSON object"))
            .hint("AG-UI has no such marker; RUN_FINISHED ends the run"),
        DecodeErrorKind::Syntax { expected } => {
            let fault = unreadable.fatal(format!("{what} is not JSON: expected {expected}"));
            let hint = syntax_hint(json, error.offset()).map(str::to_owned);
            Fault { offset: Some(error.offset()), hint, ..fault.path(path) }
        }
        DecodeErrorKind::Invalid { found, .. } if path.is_empty() => {
            let fault = unreadable.fatal(format!("{what} is {found}, not a JSON object"));
            match json.trim_start().as_bytes().first() {
                Some(b'"') => fault.hint("it was encoded twice; write the JSON text as it is"),
                Some(b'[') => fault.hint("send each object on its own"),
                _ => fault,
            }
        }
        DecodeErrorKind::Invalid { expected, found } => {
            let is_inexact = expected.contains("integer") && *found == "a number";
            let found = if is_inexact { "this number" } else { found };
            let message = format!("`{shown}` must be {expected}, not {found}");
            match (subject, path) {
                (Subject::Event("TOOL_CALL_RESULT"), "content") => {
                    Rule::Tool3.fatal(message).hint("send structured data as a string of JSON")
                }
                (_, "timestamp") => {
                    Rule::Proc2.fatal(message).hint("send whole milliseconds since 1970")
                }
                _ => schema_rule(path).fatal(message),
            }
            .path(path)
        }
        DecodeErrorKind::MissingField { name } => missing(json, name, path, reader),
        DecodeErrorKind::UnknownVariant { name, .. } => {
            unknown_variant(path, name, subject, false).hint("a client drops the whole event")
        }
        _ => Rule::Limit1.fatal(printable(&error.to_string())),
    }
}

fn schema_rule(path: &str) -> Rule {
    if path == "subagentRunId" { Rule::Sub1 } else { Rule::Proc2 }
}

fn missing(json: &str, name: &str, container: &str, reader: &Reader<'_>) -> Fault {
    let within = |key: &str| match container {
        "" => key.to_owned(),
        _ => format!("{container}.{key}"),
    };
    let path = within(name);
    let fault = schema_rule(&path).fatal(format!("`{}` is missing", printable(&path))).path(path);
    // Of the unknown fields beside it, one that is spelt like it is the likeliest stand-in.
    let strays = reader.notes_with_paths().filter_map(|(note, path)| match &note.kind {
        NoteKind::UnknownField { name: stray, known } if path == within(stray) => {
            Some((known.suggest(stray), stray, note.offset))
        }
        _ => None,
    });
    let candidates = strays.filter(|(meant, ..)| meant.is_none_or(|meant| meant == name));
    match candidates.min_by_key(|(meant, ..)| meant.is_none()) {
        Some((_, stray, value)) => {
            let hint = format!("`{}`: did you mean `{name}`?", printable(stray));
            let offset = json.get(..value).and_then(|before| before.rfind(stray));
            Fault { offset, ..fault.hint(hint) }
        }
        None => fault,
    }
}

fn syntax_hint(json: &str, offset: usize) -> Option<&'static str> {
    let rest = json.get(offset..).unwrap_or_default().trim_start_matches('-');
    let starts = |words: &[&str]| words.iter().any(|word| rest.starts_with(word));
    Some(if starts(&["\\n"]) {
        "the line ends are escaped; write real ones"
    } else if json.starts_with("data:") {
        "it was framed twice; give the SSE library the JSON text alone"
    } else if starts(&["NaN", "Infinity"]) {
        "JSON has no NaN or Infinity; in Python, use `allow_nan=False`"
    } else if starts(&["'", "None", "True", "False"]) {
        "this looks like a Python value; encode it with `json.dumps`"
    } else if starts(&["{"]) && json.get(..offset)?.trim_end().ends_with('}') {
        "two events share a frame; end each with a blank line"
    } else {
        return None;
    })
}
