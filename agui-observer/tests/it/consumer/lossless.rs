//! Open JSON keeps its key order and the spelling of its numbers.

use agui_observer::consumer::{Change, Consumer, Rule, read_input};
use agui_observer::model::Json;
use agui_observer::{Item, Observer};
use serde_json::json;
use wire_core::{Encoder, WireEvent};

use super::{Read, START, run, stream};

const EXACT: &str =
    r#"{"z":1e400,"m":[123456789012345678901234567890,-0,1.50,1E+2],"a":"\ud800é\u00e9"}"#;

fn apply_delta(state: &str, delta: &str) -> Read {
    run(&format!(
        r#"{{"type":"STATE_SNAPSHOT","snapshot":{state}}}
        {{"type":"STATE_DELTA","delta":{delta}}}"#
    ))
}

#[test]
fn a_request_is_encoded_as_it_was_sent() {
    let request = concat!(
        r#"{"threadId":"t","runId":"r","state":$,"messages":["#,
        r#"{"id":"u","role":"user","content":[{"type":"text","text":"","metadata":$}],"metadata":$},"#,
        r#"{"id":"a","role":"activity","activityType":"plan","content":$}],"#,
        r#""tools":[{"name":"n","description":"","parameters":$,"metadata":$}],"forwardedProps":$,"#,
        r#""resume":[{"interruptId":"i","status":"resolved","payload":$,"metadata":$}]}"#,
    )
    .replace('$', EXACT);
    let input = read_input(&request).unwrap().value;
    assert_eq!(Encoder::new().to_json(&input).unwrap().as_str(), request);

    let next = Consumer::new().starting_from(&input).next_input("r2", Vec::new()).unwrap();
    assert_eq!(next.state.unwrap().as_str(), EXACT);
}

#[test]
fn events_are_delivered_and_folded_as_they_were_sent() {
    let events = [
        START,
        r#"{"type":"STATE_SNAPSHOT","snapshot":{"y":$}}"#,
        r#"{"type":"STATE_DELTA","delta":[{"op":"add","path":"/b","value":$,"note":$}]}"#,
        r#"{"type":"ACTIVITY_SNAPSHOT","metadata":{"y":$},"messageId":"a","activityType":"p","content":{"y":$}}"#,
        r#"{"type":"ACTIVITY_DELTA","metadata":{"b":$},"messageId":"a","activityType":"p","patch":[{"op":"copy","from":"/y","path":"/b"}]}"#,
        r#"{"type":"RUN_FINISHED","threadId":"t","runId":"r","outcome":{"type":"interrupt","interrupts":[{"id":"i","reason":"r","responseSchema":$,"metadata":$}]}}"#,
    ];
    let mut consumer = Consumer::new();
    for json in events.map(|event| event.replace('$', EXACT)) {
        let mut delivered = String::new();
        consumer.push_json(&json, |it, _| delivered = wire_core::to_string(it).unwrap()).unwrap();
        assert_eq!(delivered, json);
    }
    let both = format!(r#"{{"y":{EXACT},"b":{EXACT}}}"#);
    assert_eq!(consumer.state().to_string(), both);
    assert_eq!(serde_json::to_string(consumer.state()).unwrap(), both);
    let message = Encoder::new().to_json(consumer.message("a").unwrap()).unwrap();
    assert_eq!(message.get("content").unwrap().as_str(), both);
    assert_eq!(message.get("metadata").unwrap().as_str(), both);
}

#[test]
fn the_observer_sends_each_changed_number_as_it_is_written() {
    let build_state = |value: &str| format!(r#"{{"z":{EXACT},"n":{value},"a":"{:0200}"}}"#, 0);
    let request =
        format!(r#"{{"threadId":"t","runId":"r","messages":[],"state":{}}}"#, build_state("0"));
    let input = read_input(&request).unwrap().value;
    let mut observer = Observer::new().for_input(&input);
    let mut consumer = Consumer::new().starting_from(&input);
    for value in ["1e400", "1e401", "0.10000000000000000001", "0.1", "0.10", EXACT] {
        let state = build_state(value);
        for event in observer.observe(&Item::State(Json::parse(&state).unwrap())).unwrap() {
            assert_ne!(event.type_name(), "STATE_SNAPSHOT");
            consumer.push_event(&event, |_, _| {}).unwrap();
        }
        assert_eq!(consumer.state().to_string(), state);
        observer = Observer::new().restore(&observer.export()).unwrap();
    }
}

#[test]
fn a_test_compares_values_exactly() {
    let exponent = "9".repeat(60);
    let huge = [format!("10e{exponent}"), format!("1e1{:060}", 0), format!("1e{exponent}")];
    for (left, right, is_equal) in [
        ("100", "1.00e2", true),
        ("0.01", "1E-2", true),
        ("-0", "0.0e7", true),
        ("1e400", "10e+399", true),
        (&huge[0], &huge[1], true),
        (&huge[0], &huge[2], false),
        ("1e400", "1e401", false),
        ("1e400", "null", false),
        ("1e-400", "0", false),
        ("1", "-1", false),
        ("9007199254740993", "9007199254740992.0", false),
        ("18446744073709551617", "18446744073709551616", false),
        (r#"{"a":1,"b":["é"]}"#, r#"{"b":["\u00e9"],"\u0061":1.0}"#, true),
        (r#"{"a":1,"a":2}"#, r#"{"a":2}"#, true),
        (r#"{"a":1,"b":1}"#, r#"{"a":1,"a":1}"#, false),
        (r#""\ud800""#, r#""\ud801""#, false),
        ("[1,2]", "[1]", false),
        ("true", "false", false),
    ] {
        for (actual, expected) in [(left, right), (right, left)] {
            let read =
                apply_delta(actual, &format!(r#"[{{"op":"test","path":"","value":{expected}}}]"#));
            assert_eq!(read.warnings().is_empty(), is_equal, "{actual} and {expected}");
        }
    }
}

#[test]
fn key_order_survives_removal_and_rollback_in_a_wide_object() {
    let members = Vec::from_iter((0..1000).rev().map(|index| format!(r#""k{index}":{index}.0"#)));
    let state = format!("{{{}}}", members.join(","));
    let edits = r#"{"op":"remove","path":"/k999"},{"op":"move","from":"/k998","path":"/k999"}"#;
    let expected = format!(r#"{{{},"k999":998.0}}"#, members[2..].join(","));
    assert_eq!(apply_delta(&state, &format!("[{edits}]")).consumer.state().to_string(), expected);

    let failed = apply_delta(&state, &format!(r#"[{edits},{{"op":"remove","path":"/none"}}]"#));
    assert_eq!(failed.warnings(), [(Rule::Snap5, "delta[2].path")]);
    assert_eq!(failed.consumer.state().to_string(), state);
}

#[test]
fn a_patch_sees_the_last_member_of_a_repeated_key() {
    let state = r#"{"a":1,"\ud800":2,"\ud801":3,"\u0061":4,"b":5,"b":6}"#;
    let read = apply_delta(state, r#"[{"op":"move","from":"/a","path":"/c"}]"#);
    assert_eq!(read.consumer.state().to_string(), r#"{"\ud800":2,"\ud801":3,"b":6,"c":4}"#);
}

#[test]
fn the_value_view_follows_each_patch() {
    let (mut consumer, mut views) = (Consumer::new(), Vec::new());
    for json in [
        START,
        r#"{"type":"STATE_SNAPSHOT","snapshot":{"a":[1]}}"#,
        r#"{"type":"STATE_DELTA","delta":[{"op":"copy","from":"/a","path":"/a/0"}]}"#,
        r#"{"type":"STATE_DELTA","delta":[{"op":"move","from":"/a/0","path":""}]}"#,
    ] {
        let pushed = consumer.push_json(json, |_, change| {
            if let Change::State(state) = change {
                views.push((**state).clone());
            }
        });
        pushed.unwrap();
    }
    assert_eq!(views, [json!({ "a": [1] }), json!({ "a": [[1], 1] }), json!([1])]);
}

#[test]
fn an_echoed_input_does_not_reset_a_snapshot() {
    let read = stream(
        r#"{"type":"RUN_STARTED","threadId":"t","runId":"r"}
        {"type":"STATE_SNAPSHOT","snapshot":{"pier":4}}
        {"type":"RUN_FINISHED","threadId":"t","runId":"r"}
        {"type":"RUN_STARTED","threadId":"t","runId":"s","input":{"threadId":"t","runId":"s","state":{},"messages":[]}}
        {"type":"RUN_FINISHED","threadId":"t","runId":"s"}"#,
    );
    assert_eq!(read.consumer.state(), &json!({ "pier": 4 }));
}
