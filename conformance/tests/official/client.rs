use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use agui_observer::consumer::{Consumer, Outcome};
use serde_json::{Value, json};

use super::{generator, messages, sse};

/// What the official client makes of each SSE body.
fn official(bodies: &[String]) -> Vec<Value> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(json!(bodies).to_string().as_bytes()).unwrap();
    input.rewind().unwrap();
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/../interop/official-fold.js");
    let output = Command::new("node").arg(driver).stdin(input).stderr(Stdio::inherit()).output();
    let folds: Vec<Value> = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    assert_eq!(folds.len(), bodies.len());
    folds
}

fn ours(body: &str) -> Value {
    let mut consumer = Consumer::new();
    let _ = consumer.push(body.as_bytes(), |_, _| {});
    let failed = matches!(consumer.finish(|_, _| {}), Outcome::Rejected(_) | Outcome::Truncated);
    json!({ "failed": failed, "messages": messages(&consumer), "state": consumer.state() })
}

#[test]
fn the_folds_agree_on_generated_streams() {
    let bodies: Vec<_> = (0..1000).map(|seed| sse(&generator::stream(seed))).collect();
    for (seed, (body, theirs)) in bodies.iter().zip(official(&bodies)).enumerate() {
        let ours = ours(body);
        assert!(ours == theirs && ours["failed"] == false, "seed {seed}\n{body}\n{ours}\n{theirs}");
    }
}

/// Each of these is listed in `docs/consumer.md`.
#[test]
fn the_client_departs_from_the_specification_where_the_manual_says() {
    let start = json!({ "type": "RUN_STARTED", "threadId": "t", "runId": "r" });
    let finish = json!({ "type": "RUN_FINISHED", "threadId": "t", "runId": "r" });
    let run = |events: &[Value]| sse(&[&[start.clone()], events, &[finish.clone()]].concat());
    let call = |delta| json!({ "type": "TOOL_CALL_CHUNK", "toolCallId": "c", "toolCallName": "f", "delta": delta });
    let function = json!({ "name": "f", "arguments": "" });
    let history = json!({ "type": "MESSAGES_SNAPSHOT", "messages": [
        { "id": "a", "role": "assistant", "toolCalls": [{ "id": "c", "type": "function", "function": function }] },
        { "id": "u", "role": "user", "content": "" },
        { "id": "t", "role": "tool", "toolCallId": "c", "content": "" },
    ] });
    let custom = json!({ "type": "CUSTOM", "name": "a.b", "value": 1 });
    let narrator = json!({ "type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "role": "narrator" });
    let arguments = "/messages/0/toolCalls/0/function/arguments";

    // The stream, where the folds differ, what Wire has there and what the client has.
    let departures = [
        (sse(std::slice::from_ref(&start)), "/failed", json!(true), json!(false)),
        (run(&[narrator]), "/failed", json!(false), json!(true)),
        (run(&[call("[1,"), custom, call("2]")]), arguments, json!("[1,2]"), json!("2]")),
        (run(&[history]), "/messages/1/id", json!("u"), json!("t")),
    ];
    let bodies: Vec<_> = departures.iter().map(|(body, ..)| body.clone()).collect();
    for ((body, place, wire, client), theirs) in departures.iter().zip(official(&bodies)) {
        assert_eq!(ours(body).pointer(place), Some(wire), "{body}");
        assert_eq!(theirs.pointer(place), Some(client), "{body}");
    }
}
