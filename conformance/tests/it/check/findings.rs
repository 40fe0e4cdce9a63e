use agui_observer::consumer::read_input;
use serde_json::json;
use wire_conformance::{Checker, Policy, Rule, Severity, assert_conforms};
use wire_core::Framing;

use super::{FINISH, START, check, check_with, summary};

#[test]
fn a_finding_has_its_place_hint_and_text() {
    let event = r#"{"type":"MESSAGES_SNAPSHOT","messages":[{"id":"a","role":"tool","content":"","tool_call_id":"c"}]}"#;
    let stream = format!(": hello\n\ndata: {START}\n\ndata: {event}\n\ndata: {FINISH}\n\n");
    let report = check_with(Policy::default(), Framing::Sse, &stream);
    let [finding] = report.findings() else { panic!("{report}") };
    assert_eq!(finding.at.map(|at| (at.event, at.line)), Some((2, 5)));
    assert_eq!(finding.path, "messages[0].toolCallId");
    assert_eq!(finding.hint.as_deref(), Some("`tool_call_id`: did you mean `toolCallId`?"));
    let excerpt = finding.excerpt.as_ref().unwrap();
    assert_eq!(&excerpt.text[excerpt.span.clone()], "tool_call_id");
}

#[test]
fn an_excerpt_marks_the_value_at_fault() {
    let report = check(r#"{"type":"RUN_ERROR","message":"é","usage":[{},{"inputTokens":[1]}]}"#);
    let excerpt = report.findings()[0].excerpt.as_ref().unwrap();
    assert_eq!(&excerpt.text[excerpt.span.clone()], "[1]");
}

#[test]
fn repeats_are_grouped_and_the_report_stays_small() {
    let orphan = |n| format!(r#"{{"type":"TOOL_CALL_END","toolCallId":"c{n}"}}"#);
    let unknown = |n: usize| json!({ "type": "X".repeat(n % 100 + 1) }).to_string();
    let events: Vec<_> = (0..1000).flat_map(|n| [orphan(n), unknown(n)]).collect();
    let report = check(&format!("START\n{}\nFINISH", events.join("\n")));
    assert_eq!((report.errors(), report.events(), report.findings().len()), (2000, 2002, 26));
    assert_eq!((report.findings()[0].count, report.findings()[0].repeats.len()), (1000, 10));
}

#[test]
fn a_policy_allows_and_denies() {
    let bare = format!("{START}\n{}\n{FINISH}", r#"{"type":"CUSTOM","name":"bare","value":1}"#);
    let verdict = |policy| {
        let report = check_with(policy, Framing::JsonLines, &bare);
        (report.valid(), report.errors(), report.warnings())
    };
    assert_eq!(verdict(Policy::default()), (true, 0, 1));
    assert_eq!(verdict(Policy::default().deny_warnings()), (false, 0, 1));
    assert_eq!(verdict(Policy::default().deny(Rule::Pass4)), (false, 1, 0));
    assert_eq!(verdict(Policy::default().deny_warnings().allow(Rule::Pass4)), (true, 0, 0));
}

#[test]
fn a_stream_is_held_to_its_request() {
    let verdict = |input: &str| {
        let mut checker = Checker::new().answering(&read_input(input).unwrap().value);
        let delta = r#"{"type":"STATE_DELTA","delta":[{"op":"remove","path":"/a"}]}"#;
        [START, delta, FINISH].into_iter().for_each(|event| checker.push_json(event));
        summary(&checker.finish())
    };
    assert_eq!(verdict(r#"{"threadId":"t","runId":"r","messages":[],"state":{"a":1}}"#), "");
    assert_eq!(verdict(r#"{"threadId":"x","runId":"r","messages":[]}"#), "IN-1@1 SNAP-5@2");
    assert_eq!(verdict(r#"{"threadId":"t","runId":"x","messages":[],"state":{"a":1}}"#), "IN-1@1");
}

#[test]
fn a_result_id_may_not_come_back_with_its_call() {
    let call = r#"{"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"f"}"#;
    let result = r#"{"type":"TOOL_CALL_RESULT","messageId":"c:r","toolCallId":"c","content":""}"#;
    let reused = check(&["START", call, result, call, result, "FINISH"].join("\n"));
    assert_eq!((&*summary(&reused), reused.valid()), ("EVT-6@5", false));
    let resent = check(&["START", call, result, result, "FINISH"].join("\n"));
    assert_eq!((&*summary(&resent), resent.valid()), ("EVT-6@4", true));
}

#[test]
fn a_newer_producer_may_send_what_is_unknown_here() {
    let report = check(
        r#"{"type":"RUN_STARTED","threadId":"t","runId":"r","protocolVersion":"1.10","new":1}
        {"type":"FUTURE"}
        FINISH"#,
    );
    assert_eq!((report.errors(), report.warnings()), (0, 3), "{report}");
}

#[test]
fn leaks_are_named_but_never_quoted() {
    let key = format!("sk-{}", "a1".repeat(12));
    let leaks = [
        ("Traceback (most recent call last):\n  File \"app.py\", line 3", "stack trace"),
        ("TypeError: x\n    at run (/srv/app.js:10:5)", "stack trace"),
        ("boom\n\tat com.acme.Agent.run(Agent.java:42)", "stack trace"),
        ("thread 'main' panicked at src/main.rs:2:5", "stack trace"),
        (&format!("Incorrect API key provided: {key}"), "key"),
        ("GET https://api.example.com/v1?api_key=abcdef123 failed", "key"),
        ("cannot reach redis://cache.internal:6379", "connection string"),
        ("https://bot:hunter22@git.example.com refused", "connection string"),
    ];
    for (message, kind) in leaks {
        // The unknown field earns a second finding on the same event.
        let report = check(&json!({ "type": "RUN_ERROR", "message": message, "x": 1 }).to_string());
        assert_eq!(summary(&report), "PROC-14@1 LEAK-1@1", "{message}");
        assert!(report.findings()[1].message.contains(kind), "{report}");
        assert!(kind == "stack trace" || !format!("{report:?}").contains(message), "{report:?}");
    }
    for message in [
        "The token limit was reached at 10:30:15.",
        "See https://example.com:8443/help or write to help@example.com.",
        "The task-management-service-for-teams is down; check your password.",
    ] {
        assert_eq!(
            check(&json!({ "type": "RUN_ERROR", "message": message }).to_string()).warnings(),
            0
        );
    }
}

#[test]
fn stream_text_cannot_reach_a_terminal_as_control_codes() {
    let hostile = format!("\u{1b}[2J\u{9b}\u{202e}{}", "é".repeat(5000));
    let events = [
        json!({ "type": hostile }),
        json!({ "type": "TOOL_CALL_END", "toolCallId": hostile, (&hostile): 1 }),
        json!({ "type": "REASONING_MESSAGE_START", "messageId": "m", "role": hostile }),
    ];
    let report = check(&format!("START\n{}\n{}\n{}\nFINISH", events[0], events[1], events[2]));
    let excerpts = report.findings().iter().map(|it| it.excerpt.clone().unwrap().text);
    let shown = report.to_string() + &excerpts.collect::<String>();
    assert!(report.errors() >= 4 && shown.len() < 4000, "{shown}");
    assert!(!shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{shown:?}");
}

#[test]
#[should_panic = "error[TR-3] event 2"]
fn the_assertion_passes_a_whole_run_and_lists_findings_otherwise() {
    assert_conforms(format!("{START}\n{FINISH}\n"));
    assert_conforms(format!("data: {START}\n\n"));
}

#[test]
fn common_slips_are_named() {
    for (event, hint) in [
        ("[DONE]", "no such marker"),
        (r#"{"type":"RAW","event":1}\n\n"#, "line ends are escaped"),
        (r#"{"type":"RAW","event":1,"timestamp":1798884000.25}"#, "whole milliseconds"),
    ] {
        let report = check(&format!("START\n{event}\nFINISH"));
        assert!(report.findings()[0].hint.as_ref().is_some_and(|it| it.contains(hint)), "{report}");
    }
}

#[test]
fn legal_streams_that_lose_or_merge_content_earn_a_warning() {
    const CALL: &str = r#"{"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"f"}"#;
    const OPEN: &str = r#"{"type":"TEXT_MESSAGE_START","messageId":"m"}"#;
    const TEXT: &str = r#"{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"x"}"#;
    const END: &str = r#"{"type":"TEXT_MESSAGE_END","messageId":"m"}"#;
    let result = |id| {
        json!({ "type": "TOOL_CALL_RESULT", "messageId": id, "toolCallId": "c", "content": "" })
            .to_string()
    };
    let snapshot = |id| {
        json!({ "type": "MESSAGES_SNAPSHOT", "messages": [{ "id": id, "role": "assistant" }] })
            .to_string()
    };
    let cases: &[(&str, &[&str])] = &[
        ("TOOL-2@5", &[CALL, &result("a"), CALL, &result("b")]),
        ("", &[CALL, OPEN, END, CALL, &result("a")]),
        ("STRM-2@4", &[OPEN, &snapshot("other"), TEXT, TEXT, END]),
        ("", &[OPEN, &snapshot("m"), TEXT, END]),
        ("", &[&snapshot("other"), OPEN, TEXT, END]),
    ];
    for (expected, events) in cases {
        let report = check(&format!("START\n{}\nFINISH", events.join("\n")));
        assert_eq!(summary(&report), *expected, "{report}");
        assert!(report.valid() && report.warnings() <= 1, "{report}");
    }
}

#[test]
fn asking_consent_for_a_frontend_tool_is_no_error() {
    let request =
        r#"{"threadId":"t","runId":"r","messages":[],"tools":[{"name":"f","description":""}]}"#;
    let call = r#"{"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"f"}"#;
    for (reason, valid) in [("approval", true), ("tool_call", false)] {
        let interrupts = json!([{ "id": "i", "reason": reason, "toolCallId": "c" }]);
        let end = json!({
            "type": "RUN_FINISHED", "threadId": "t", "runId": "r",
            "outcome": { "type": "interrupt", "interrupts": interrupts },
        });
        let mut checker = Checker::new().answering(&read_input(request).unwrap().value);
        [START, call, &end.to_string()].into_iter().for_each(|event| checker.push_json(event));
        let report = checker.finish();
        assert_eq!((summary(&report).as_str(), report.valid()), ("TOOL-8@3", valid));
    }
}

#[test]
fn an_item_reopened_by_another_owner_is_reported() {
    let item_kinds = [
        ("TEXT_MESSAGE", json!({"messageId": "i"}), "TEXT-3"),
        ("REASONING_MESSAGE", json!({"messageId": "i"}), "TEXT-3"),
        ("TOOL_CALL", json!({"toolCallId": "i"}), "TOOL-2"),
    ];
    for (family, id, untagged_rule) in item_kinds {
        for suffixes in [&["START", "END"][..], &["CHUNK"]] {
            let write_item = |owner: Option<&str>| {
                let mut lines = String::new();
                for suffix in suffixes {
                    let mut event = id.clone();
                    event["type"] = format!("{family}_{suffix}").into();
                    match (family, *suffix) {
                        ("REASONING_MESSAGE", "START") => event["role"] = "reasoning".into(),
                        ("TOOL_CALL", "START" | "CHUNK") => event["toolCallName"] = "f".into(),
                        _ => {}
                    }
                    owner.inspect(|&owner| event["subagentRunId"] = owner.into());
                    lines += &format!("{event}\n");
                }
                // This event closes a chunked item.
                let mut custom = json!({"type": "CUSTOM", "name": "a.b", "value": 1});
                owner.inspect(|&owner| custom["subagentRunId"] = owner.into());
                format!("{lines}{custom}")
            };
            for (first, second, expected) in [
                (Some("a"), None, vec![untagged_rule]),
                (Some("a"), Some("b"), vec!["SUB-8"]),
                (None, Some("a"), vec!["SUB-8"]),
                (Some("a"), Some("a"), vec![]),
                (None, None, vec![]),
            ] {
                let report =
                    check(&format!("START\n{}\n{}\nFINISH", write_item(first), write_item(second)));
                let errors = report.findings().iter().filter(|it| it.severity == Severity::Error);
                let rules: Vec<_> = errors.map(|it| it.rule.id()).collect();
                assert_eq!(rules, expected, "{family} {suffixes:?} {first:?} {second:?}\n{report}");
            }
        }
    }
}

#[test]
fn a_reopened_call_may_inherit_its_owner() {
    let report = check(
        r#"START
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"m","subagentRunId":"a"}
        {"type":"TOOL_CALL_START","toolCallId":"c","toolCallName":"f","parentMessageId":"m"}
        {"type":"TOOL_CALL_END","toolCallId":"c"}
        {"type":"TOOL_CALL_START","toolCallId":"c","toolCallName":"f","parentMessageId":"m"}
        {"type":"TOOL_CALL_END","toolCallId":"c"}
        FINISH"#,
    );
    assert!(report.valid(), "{report}");
}

#[test]
fn a_span_reopened_by_another_owner_is_a_warning() {
    let report = check(
        r#"START
        {"type":"REASONING_START","messageId":"s","subagentRunId":"a"}
        {"type":"REASONING_END","messageId":"s"}
        {"type":"REASONING_START","messageId":"s","subagentRunId":"a"}
        {"type":"REASONING_END","messageId":"s"}
        {"type":"REASONING_START","messageId":"s"}
        {"type":"REASONING_END","messageId":"s"}
        FINISH"#,
    );
    assert_eq!((&*summary(&report), report.valid()), ("SUB-8@6", true));
}

#[test]
fn the_calls_of_a_history_with_duplicate_ids_are_known() {
    let request = r#"{"threadId":"t","runId":"r","messages":[
        {"id":"","role":"user","content":"Book it."},
        {"id":"","role":"assistant","toolCalls":[
            {"id":"c","type":"function","function":{"name":"ask","arguments":"{}"}}]}]}"#;
    let mut checker = Checker::new().answering(&read_input(request).unwrap().value);
    let call = r#"{"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"book"}"#;
    [START, call].into_iter().for_each(|event| checker.push_json(event));
    assert_eq!(summary(&checker.finish()), "TOOL-2@2 TR-3@3");
}

#[test]
fn only_sse_needs_a_terminator_after_its_last_event() {
    for (ending, expected) in [("", "SSE-3@2"), ("\n", "SSE-3@2"), ("\n\n", ""), ("\n\n: bye", "")]
    {
        let stream = format!("data: {START}\n\ndata: {FINISH}{ending}");
        let report = check_with(Policy::default(), Framing::Sse, &stream);
        assert_eq!((&*summary(&report), report.valid()), (expected, expected.is_empty()));
    }
    assert_conforms(format!("{START}\n{FINISH}"));
}

#[test]
fn an_escaped_key_is_detected() {
    let text = format!("failed:\nsk-{}", "a1".repeat(12));
    let snapshot = json!({"type": "STATE_SNAPSHOT", "snapshot": {"log": text}});
    let error = json!({"type": "RUN_ERROR", "message": "Failed.", "rawEvent": text});
    assert_eq!(summary(&check(&format!("START\n{snapshot}\n{error}"))), "STATE-5@2 LEAK-1@3");
}
