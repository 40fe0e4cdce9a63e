//! The format of the protocol's own corpus, read as it applies to a third party.
//!
//! That corpus is a regression suite for the first-party clients. Their wording, their per-client
//! overrides, their admitted gaps and their downgrades for old peers bind nobody else.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Members, one_line, request_input, sse_body};
use crate::suite::case::{Expect, Verdict};
use crate::suite::pattern::Pattern;
use crate::suite::protocol::{deserialize_exact, raw};
use crate::suite::{Case, Level};

/// Cases that pin a gap of the TypeScript client, and the specification's verdict on them.
const ADMITTED_GAPS: [(&str, Verdict); 2] = [
    ("unknown-enum-value-role-fatal", Verdict::Ok),
    ("truncated-run-reported-as-completed", Verdict::Rejected),
];
/// The one era whose translation the specification recommends.
const THINKING_ERA: &str = "era-0-0-45";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fixture {
    name: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    spec_page: String,
    client: Option<IgnoredAny>,
    #[serde(default)]
    input: Members,
    stream: Vec<Box<RawValue>>,
    expect: Expected,
}

/// An unknown key is an error: passing over it could let a case pass unjudged.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Expected {
    outcome: Option<Consumed>,
    error_contains: Option<IgnoredAny>,
    run_error: Value,
    event_types: Option<Value>,
    event_types_absent: Vec<Value>,
    #[serde(deserialize_with = "deserialize_exact")]
    event_paths: BTreeMap<String, Value>,
    event_absent_paths: Vec<String>,
    warnings: Vec<IgnoredAny>,
    no_warnings: bool,
    message_count: Option<usize>,
    #[serde(deserialize_with = "deserialize_exact")]
    messages: Option<Value>,
    #[serde(deserialize_with = "present")]
    state: Option<Value>,
    #[serde(deserialize_with = "deserialize_exact")]
    request: Option<Value>,
    request_absent_paths: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Consumed {
    Completed,
    Failed,
}

/// Keeps an expected `null` apart from no expectation.
fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    deserialize_exact(deserializer).map(Some)
}

/// A fixture's case and, as warnings are only recommended, a second one if it expects any or none.
pub(super) fn stream(name: &str, text: &str) -> Result<Vec<Case>, String> {
    let fixture: Fixture = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let thinking = fixture.name.starts_with(THINKING_ERA);
    let old_peer = !thinking && (fixture.name.starts_with("era-") || fixture.client.is_some());
    let members = [("run", run_input(&fixture)), ("body", sse_body(&fixture.stream))];
    let mut case = Case {
        name: name.to_owned(),
        operation: "consume".to_owned(),
        rule: fixture.spec_page,
        level: if thinking || old_peer { Level::Recommended } else { Level::Required },
        point: fixture.description,
        input: request_input(&members.map(|(key, value)| (key.to_owned(), value)).into()),
        expect: Expect::default(),
        left_out: old_peer.then_some("downgrades for old peers are optional"),
    };
    if let Some((_, status)) = ADMITTED_GAPS.iter().find(|(gap, _)| *gap == fixture.name) {
        case.expect.status = *status;
        return Ok(vec![case]);
    }
    let warnings = fixture.expect.warnings().filter(|_| !old_peer).map(|pattern| Case {
        name: format!("{name}+warnings"),
        level: Level::Recommended,
        expect: Expect { output: [("warnings".to_owned(), pattern)].into(), ..Expect::default() },
        ..case.clone()
    });
    case.expect = fixture.expect.into_expect();
    Ok(std::iter::once(case).chain(warnings).collect())
}

/// The fixture's input, completed with the ids of its last run, which is the requested one.
fn run_input(fixture: &Fixture) -> Box<RawValue> {
    let mut events = fixture.stream.iter().filter_map(|event| event.get().parse::<Value>().ok());
    let started = events.rfind(|event| event["type"] == "RUN_STARTED").unwrap_or_default();
    let id = |key: &str| json!(started[key].as_str().unwrap_or(key));
    let defaults = [
        ("threadId", id("threadId")),
        ("runId", id("runId")),
        ("messages", json!([])),
        ("state", json!({})),
        ("tools", json!([])),
        ("context", json!([])),
    ];
    let mut run: Members = defaults.map(|(key, value)| (key.to_owned(), raw(&value))).into();
    run.extend(fixture.input.clone());
    raw(&run)
}

impl Expected {
    fn warnings(&self) -> Option<Pattern> {
        if self.no_warnings {
            return Some(Pattern::Length(0));
        }
        let any = Pattern::Some(Box::new(Pattern::Contains(String::new())));
        (!self.warnings.is_empty()).then_some(any)
    }

    fn into_expect(self) -> Expect {
        let subset = |value| Pattern::literal(value, false);
        let absent = |path| Pattern::At(path, Box::new(Pattern::Absent));
        let equal = |(path, value)| Pattern::At(path, Box::new(Pattern::literal(value, true)));
        let mut all = BTreeMap::<&str, Vec<Pattern>>::new();
        let mut add = |key, patterns: &mut dyn Iterator<Item = Pattern>| {
            patterns.for_each(|pattern| all.entry(key).or_default().push(pattern));
        };
        let run_error = match self.run_error {
            Value::Null => None,
            Value::Bool(false) => {
                Some(Pattern::None(Box::new(subset(json!({"type": "RUN_ERROR"})))))
            }
            message => {
                let part = message.as_str().unwrap_or_default().to_owned();
                let message = Pattern::At("message".to_owned(), Box::new(Pattern::Contains(part)));
                let error = Pattern::All(vec![subset(json!({"type": "RUN_ERROR"})), message]);
                Some(Pattern::Some(Box::new(error)))
            }
        };
        let dropped = self.event_types_absent.into_iter();
        add("types", &mut self.event_types.into_iter().map(subset));
        add("types", &mut dropped.map(|name| Pattern::None(Box::new(subset(name)))));
        add("events", &mut run_error.into_iter());
        add("events", &mut self.event_paths.into_iter().map(equal));
        add("events", &mut self.event_absent_paths.into_iter().map(absent));
        add("messages", &mut self.message_count.into_iter().map(Pattern::Length));
        add("messages", &mut self.messages.into_iter().map(subset));
        add("state", &mut self.state.into_iter().map(subset));
        add("request", &mut self.request.into_iter().map(subset));
        add("request", &mut self.request_absent_paths.into_iter().map(absent));
        let status = match (self.outcome, self.error_contains) {
            (Some(Consumed::Completed), _) => Verdict::Ok,
            (Some(Consumed::Failed), _) | (None, Some(_)) => Verdict::Rejected,
            (None, None) => Verdict::Any,
        };
        let output =
            all.into_iter().map(|(key, all)| (key.to_owned(), Pattern::All(all))).collect();
        Expect { status, output, ..Expect::default() }
    }
}

/// The case of a file at `DEFINITION/valid/` or `DEFINITION/invalid/`.
pub(super) fn document(file: &Path, name: &str, text: &str) -> Option<Result<Case, String>> {
    let file = std::path::absolute(file).ok()?;
    let mut folders = file.iter().rev().skip(1).map(|part| part.to_str());
    let (status, verb) = match folders.next()?? {
        "valid" => (Verdict::Ok, "satisfies"),
        "invalid" => (Verdict::Rejected, "breaks"),
        _ => return None,
    };
    let definition = folders.next()??.to_owned();
    if !definition.starts_with(char::is_uppercase) {
        return None;
    }
    if let Err(error) = serde_json::from_str::<&RawValue>(text) {
        return Some(Err(error.to_string()));
    }
    let event = inside_an_event(&definition, &one_line(text));
    Some(Ok(Case {
        name: name.to_owned(),
        operation: "validate".to_owned(),
        point: format!("The document {verb} the schema's {definition}."),
        rule: definition,
        level: Level::Required,
        left_out: event.is_none().then_some("no event carries this definition"),
        input: raw(&json!({ "text": event })),
        expect: Expect { status, ..Expect::default() },
    }))
}

/// An event that is valid just when the document is, so that adapters need only know events.
fn inside_an_event(definition: &str, document: &str) -> Option<String> {
    const IDS: &str = r#""threadId":"t","runId":"r""#;
    let in_input = |key: &str| {
        inside_an_event(
            "RunAgentInput",
            &format!(r#"{{{IDS},"messages":[],"{key}":[{document}]}}"#),
        )
    };
    Some(match definition {
        "RunAgentInput" => format!(r#"{{"type":"RUN_STARTED",{IDS},"input":{document}}}"#),
        "Tool" => return in_input("tools"),
        "Context" => return in_input("context"),
        "ResumeEntry" => return in_input("resume"),
        "Interrupt" => {
            let outcome = format!(r#"{{"type":"interrupt","interrupts":[{document}]}}"#);
            format!(r#"{{"type":"RUN_FINISHED",{IDS},"outcome":{outcome}}}"#)
        }
        "TokenUsage" => format!(r#"{{"type":"RUN_FINISHED",{IDS},"usage":[{document}]}}"#),
        _ if definition.ends_with("Message") => {
            format!(r#"{{"type":"MESSAGES_SNAPSHOT","messages":[{document}]}}"#)
        }
        _ if definition.ends_with("Event") => document.to_owned(),
        _ => return None,
    })
}
