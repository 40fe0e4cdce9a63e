//! Holds one reply to its case.

use serde_json::{Value, json};

use super::case::{Case, Verdict};
use super::pattern::shorten;
use super::protocol::{Reply, Status};
use super::report::Outcome;
use crate::{Checker, Severity};

/// How many lines explain one failure.
const MAX_DIFFERENCES: usize = 8;

/// The keys that [`add_views`] makes from `events`.
const VIEWS: [&str; 4] = ["types", "standard", "last", "joined"];

pub(super) fn judge(case: &Case, reply: Reply) -> (Outcome, Vec<String>) {
    let Reply { status, mut output, reason, .. } = reply;
    let reason = reason.map(|reason| format!("the adapter's reason: {}", shorten(&reason)));
    let wrong_verdict = match (status, case.expect.status) {
        (Status::Unsupported, _) => return (Outcome::Unsupported, Vec::from_iter(reason)),
        (Status::Ok, Verdict::Rejected) => Some("the input was accepted, but must be rejected"),
        (Status::Rejected, Verdict::Ok) => Some("the input was rejected, but must be accepted"),
        _ => None,
    };
    if let Some(line) = wrong_verdict {
        return (Outcome::Failed, std::iter::once(line.to_owned()).chain(reason).collect());
    }

    let mut differences: Vec<String> = (case.expect.never.iter())
        .filter(|text| holds_text(&output, text))
        .map(|text| format!("the output must not hold {text:?}"))
        .collect();
    if case.expect.conforms {
        differences.extend(violations(&output["events"]));
    }
    add_views(&mut output);
    let mut unreported = Vec::new();
    for (key, pattern) in &case.expect.output {
        let source = if VIEWS.contains(&key.as_str()) { "events" } else { key };
        if output.get(source).is_none() && optional_keys(&case.operation).contains(&source) {
            unreported.push(format!("the adapter does not report `{source}`"));
        } else {
            differences.extend(pattern.differences(key, output.get(key)));
        }
    }
    if differences.len() > MAX_DIFFERENCES {
        let more = differences.split_off(MAX_DIFFERENCES).len();
        differences.push(format!("and {more} more"));
    }
    match (differences.is_empty(), unreported.is_empty()) {
        (false, _) => (Outcome::Failed, differences),
        (true, false) => (Outcome::Unsupported, unreported),
        (true, true) => (Outcome::Passed, Vec::new()),
    }
}

/// What an implementation may have no way to show.
fn optional_keys(operation: &str) -> &'static [&'static str] {
    match operation {
        "consume" => &["events", "warnings", "pending", "request"],
        "check" => &["event", "warnings"],
        _ => &[],
    }
}

fn holds_text(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string.contains(text),
        Value::Array(items) => items.iter().any(|item| holds_text(item, text)),
        Value::Object(members) => {
            members.iter().any(|(key, member)| key.contains(text) || holds_text(member, text))
        }
        _ => false,
    }
}

fn violations(events: &Value) -> Vec<String> {
    let mut checker = Checker::new();
    for event in events.as_array().into_iter().flatten() {
        checker.push_json(&event.to_string());
    }
    let report = checker.finish();
    let errors = report.findings().iter().filter(|finding| finding.severity == Severity::Error);
    errors.map(|error| format!("events: break {}: {}", error.rule, error.message)).collect()
}

/// Adds views of `events`, so that a case can make its one point without pinning the rest.
fn add_views(output: &mut Value) {
    let Some(events) = output["events"].as_array() else {
        // An adapter cannot supply the views itself.
        if let Some(members) = output.as_object_mut() {
            members.retain(|key, _| !VIEWS.contains(&key.as_str()));
        }
        return;
    };
    let join = |key: &str, wanted: &str, piece: &str| -> String {
        let matching = events.iter().filter(|event| event[key] == wanted);
        matching.filter_map(|event| event.pointer(piece)?.as_str()).collect()
    };
    let views = [
        events.iter().map(|event| event["type"].clone()).collect(),
        events.iter().filter(|event| event["type"] != "CUSTOM").cloned().collect(),
        events.last().cloned().unwrap_or_default(),
        json!({
            "text": join("type", "TEXT_MESSAGE_CONTENT", "/delta"),
            "reasoning": join("type", "REASONING_MESSAGE_CONTENT", "/delta"),
            "arguments": join("type", "TOOL_CALL_ARGS", "/delta"),
            "fragments": join("name", "a13n.stream.fragment", "/value/data"),
        }),
    ];
    for (key, view) in VIEWS.into_iter().zip(views) {
        output[key] = view;
    }
}
