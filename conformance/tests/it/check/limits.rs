//! Input over a limit is refused, and memory stays bounded meanwhile.

use agui_observer::consumer::{Consumer, Outcome};
use serde_json::json;
use wire_conformance::{Checker, Report, Rule};
use wire_core::{FrameReader, Framing, Limits};

use super::{FINISH, START, summary};

const MIB: usize = 1 << 20;

/// Checks and consumes the pieces, and fails if either ever holds more than `cap` bytes.
fn within<'a>(cap: usize, pieces: impl Iterator<Item = &'a str> + Clone) -> (Report, Option<Rule>) {
    let limits = Limits::DEFAULT.with_event_bytes(MIB);
    let mut rejection = None;
    let peak = allocation_counter::measure(|| {
        let mut consumer = Consumer::new().framing(Framing::JsonLines).limits(limits);
        let _ = pieces.clone().try_for_each(|piece| consumer.push(piece.as_bytes(), |_, _| {}));
        if let Outcome::Rejected(fault) = consumer.finish(|_, _| {}) {
            rejection = Some(fault.rule);
        }
    });
    assert!(peak.bytes_max < cap as u64, "the consumer held {} bytes", peak.bytes_max);
    (check_within(cap, limits, pieces), rejection)
}

fn check_within<'a>(cap: usize, limits: Limits, pieces: impl Iterator<Item = &'a str>) -> Report {
    let mut report = Report::default();
    let peak = allocation_counter::measure(|| {
        let mut checker = Checker::new().framing(Framing::JsonLines).limits(limits);
        pieces.for_each(|piece| checker.push(piece.as_bytes()));
        report = checker.finish();
    });
    assert!(peak.bytes_max < cap as u64, "the checker held {} bytes", peak.bytes_max);
    report
}

#[test]
fn an_endless_event_is_refused() {
    let filler = "x".repeat(MIB / 16);
    let event = std::iter::repeat_n(&*filler, 16 * 12);
    let pieces = [START, "\n\""].into_iter().chain(event).chain(["\"\n", FINISH]);
    let (report, rejection) = within(4 * MIB, pieces);
    assert_eq!((&*summary(&report), rejection), ("LIMIT-1@2", Some(Rule::Limit1)));
}

#[test]
fn stopping_at_an_oversized_event_keeps_the_earlier_findings() {
    let mut checker = Checker::new();
    checker.push_json(START);
    checker.push_json(r#"{"type":"TEXT_MESSAGE_END","messageId":"m"}"#);
    let mut frames =
        FrameReader::new(Framing::JsonLines).limits(Limits::DEFAULT.with_event_bytes(1));
    frames.push(START.as_bytes());
    checker.push_frame(Err(frames.next_frame().unwrap_err()));
    assert_eq!(summary(&checker.finish()), "STRM-2@2 LIMIT-1@3");
}

#[test]
fn deep_nesting_is_refused() {
    let event = format!(r#"{{"type":"CUSTOM","name":"a.b","value":{}"#, "[".repeat(MIB / 2));
    let (report, rejection) = within(4 * MIB, [START, "\n", &event, "\n", FINISH].into_iter());
    assert_eq!((&*summary(&report), rejection), ("LIMIT-1@2", Some(Rule::Limit1)));
}

#[test]
fn patches_cannot_copy_their_way_to_a_huge_state() {
    let snapshot = json!({ "type": "STATE_SNAPSHOT", "snapshot": ["x".repeat(1000), { "k": 1 }] });
    let double = json!({ "op": "copy", "from": "", "path": "/-" });
    // In one patch, and spread over many.
    for (ops, events) in [(100, 1), (1, 100)] {
        let delta = json!({ "type": "STATE_DELTA", "delta": vec![&double; ops] });
        let deltas = format!("{delta}\n").repeat(events);
        let stream = format!("{START}\n{snapshot}\n{deltas}{FINISH}\n");
        let (report, rejection) = within(128 * MIB, [&*stream].into_iter());
        assert_eq!((report.findings()[0].rule, report.errors()), (Rule::Limit1, 1));
        assert_eq!(rejection, Some(Rule::Limit1));
    }
}

#[test]
fn a_long_id_is_not_held_once_for_each_use() {
    let id = "x".repeat(MIB / 4);
    let call = |n| json!({ "id": format!("c{n}"), "type": "function", "function": { "name": "f", "arguments": "" } });
    let message = json!({ "id": id, "role": "assistant", "toolCalls": (0..100).map(call).collect::<Vec<_>>() });
    let start =
        json!({ "type": "RUN_STARTED", "threadId": "t", "runId": id, "protocolVersion": "1.0" });
    let opening =
        format!("{start}\n{}\n", json!({ "type": "MESSAGES_SNAPSHOT", "messages": [message] }));
    let thought =
        "{\"type\":\"THINKING_TEXT_MESSAGE_START\"}\n{\"type\":\"THINKING_TEXT_MESSAGE_END\"}\n";
    let pieces = [&*opening].into_iter().chain(std::iter::repeat_n(thought, 100));
    let (report, rejection) = within(8 * MIB, pieces);
    assert_eq!((report.events(), rejection), (202, None));
}

#[test]
fn the_checker_keeps_no_text() {
    let text = "tide ".repeat(10_000);
    let lines = |events: &[serde_json::Value]| {
        events.iter().map(|it| format!("{it}\n")).collect::<String>()
    };
    let opening = lines(&[
        json!({ "type": "TEXT_MESSAGE_START", "messageId": "m" }),
        json!({ "type": "TOOL_CALL_START", "toolCallId": "c", "toolCallName": "f" }),
        json!({ "type": "ACTIVITY_SNAPSHOT", "messageId": "a", "activityType": "t", "content": { "log": [] } }),
    ]);
    let patch = json!([{ "op": "add", "path": "/log/-", "value": text }]);
    let round = lines(&[
        json!({ "type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": text }),
        json!({ "type": "TOOL_CALL_ARGS", "toolCallId": "c", "delta": text }),
        json!({ "type": "ACTIVITY_DELTA", "messageId": "a", "activityType": "t", "patch": patch }),
    ]);
    // 15 MB of each kind of text.
    let pieces = [START, "\n", &opening].into_iter().chain(std::iter::repeat_n(&*round, 300));
    assert_eq!(summary(&check_within(11 * MIB, Limits::DEFAULT, pieces)), "TR-3@905");
}
