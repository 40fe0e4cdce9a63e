use agui_observer::consumer::{Consumer, Outcome, read_input};
use serde_json::{Value, json};

use super::{corpus, entries, messages, read_json, sse, to_value};

/// Objects may have more members than expected; arrays may not be longer.
fn includes(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => {
            expected.iter().all(|(key, it)| found.get(key).is_some_and(|found| includes(found, it)))
        }
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| includes(a, b))
        }
        _ => found == expected,
    }
}

/// What the specification asks, where a case pins an admitted gap of the official client.
fn expectation(name: &str, case: &Value) -> Value {
    match name {
        "unknown-enum-value-role-fatal" => {
            json!({ "outcome": "completed", "warnings": ["role"], "eventAbsentPaths": ["1.role"] })
        }
        "truncated-run-reported-as-completed" => {
            json!({ "outcome": "failed", "messages": case["expect"]["messages"] })
        }
        _ => {
            let mut expect = case["expect"].clone();
            // Like the TypeScript client, Wire expands chunks.
            if let Some(overrides) = case["expectOverrides"]["typescript"].as_object() {
                expect.as_object_mut().unwrap().extend(overrides.clone());
            }
            expect
        }
    }
}

fn run_case(name: &str, case: &Value) {
    let mut input = json!({ "threadId": "t", "runId": "r", "messages": [] });
    input.as_object_mut().unwrap().extend(case["input"].as_object().cloned().unwrap_or_default());
    let mut consumer =
        Consumer::new().starting_from(&read_input(&input.to_string()).unwrap().value);
    let request = to_value(&consumer.next_input("r", Vec::new()).unwrap());

    let mut events = Vec::new();
    let _ = consumer.push(sse(case["stream"].as_array().unwrap()).as_bytes(), |event, _| {
        events.push(serde_json::from_str::<Value>(&wire_core::to_string(event).unwrap()).unwrap());
    });
    let failed = matches!(consumer.finish(|_, _| {}), Outcome::Rejected(_) | Outcome::Truncated);
    let (messages, warnings) = (messages(&consumer), consumer.warnings());
    let types: Vec<_> = events.iter().map(|event| event["type"].clone()).collect();
    let events = Value::from(events);
    let at = |path: &str| events.pointer(&format!("/{}", path.replace('.', "/")));

    for (key, expected) in expectation(name, case).as_object().unwrap() {
        let list = || expected.as_array().unwrap().iter();
        let met = match key.as_str() {
            "outcome" => failed == (expected == "failed"),
            "errorContains" => failed,
            "warnings" => list().len() == 0 || !warnings.is_empty(),
            "noWarnings" => warnings.is_empty(),
            "messageCount" => *expected == consumer.messages().count(),
            "messages" => includes(&messages, expected),
            "state" => includes(consumer.state(), expected),
            "request" => includes(&request, expected),
            "eventTypes" => list().eq(&types),
            "eventTypesAbsent" => list().all(|absent| !types.contains(absent)),
            "eventPaths" => {
                expected.as_object().unwrap().iter().all(|(path, it)| at(path) == Some(it))
            }
            "eventAbsentPaths" => list().all(|path| at(path.as_str().unwrap()).is_none()),
            "runError" => events.as_array().unwrap().iter().any(|it| it["message"] == *expected),
            "intentional" => true,
            _ => panic!("{name} expects `{key}`, which this test cannot judge"),
        };
        assert!(met, "{name}: {key}\n{:?}\n{warnings:?}\n{messages}", consumer.outcome());
    }
}

#[test]
fn each_stream_is_consumed_as_expected() {
    let mut count = 0;
    for path in entries(&corpus("streams")) {
        let (name, case) = (path.file_stem().unwrap().to_str().unwrap(), read_json(&path));
        // Wire does not downgrade for a peer that is pinned to an old version.
        if case.get("client").is_none() || name.starts_with("era-0-0-45") {
            run_case(name, &case);
            count += 1;
        }
    }
    assert!(count >= 50, "only {count} streams");
}
