//! What an a13n run must not send under default settings, or with `HideTool`.

use agui_observer::{HideTool, Observer};
use serde_json::{Value, json};

use super::a13n::{call_delta, call_events, call_part, call_result, completed, line, output};
use super::providers::capture_masked;
use super::{fixture, lines, run_lines, value};

const SECRET: &str = "postgres://app:hunter2@db";

/// The source event inside the CUSTOM event that `event` becomes.
fn get_public_event(event: Value) -> Value {
    value(&completed(Observer::new(), &[event])[1])["value"]["event"].take()
}

fn hide_tool(name: &str) -> Observer {
    Observer::new().with_processor(HideTool::new(name))
}

#[test]
fn error_text_of_recorded_runs_goes_only_to_the_log() {
    for name in ["1.9-response-rejected", "1.9-provider-tool-error", "1.9-failed-http"] {
        let (observer, log) = capture_masked();
        let sent = output(observer, name);
        assert!(!sent.contains("hunter2"), "{sent}");
        assert!(log.try_iter().any(|text| text.contains("hunter2")), "{name}");
    }
    let revealed = output(Observer::new().reveal_tool_failures(), "1.9-provider-tool-error");
    assert!(revealed.contains(SECRET));
}

#[test]
fn ui_visibility_and_hidden_structured_content_are_respected() {
    let sent = output(Observer::new(), "1.9-tool-visibility");
    assert!(!sent.contains("hunter2") && !sent.contains(r#""c1""#), "{sent}");
    assert!(sent.contains(r#""toolCallId":"c2","content":"The result is hidden.""#), "{sent}");
    assert!(sent.contains("users") && sent.contains("shown"));
}

#[test]
fn an_unknown_framework_event_keeps_only_its_name_and_ids() {
    for (pointer, expected) in [
        ("", json!({ "event_kind": "new", "tool_call_id": "c" })),
        ("", json!({ "event_kind": "capability", "kind": "a13n.new.event", "tool_name": "f" })),
        ("", json!({ "event_kind": "capability", "kind": "code_mode.speculative_call_launched" })),
        ("/payload", json!({ "kind": "new", "payload": { "type": "new", "request_id": "1" } })),
        ("/payload", json!({ "kind": "lifecycle", "payload": { "type": "new" } })),
        ("/part", json!({ "event_kind": "part_start", "part": { "part_kind": "new" } })),
        (
            "/delta",
            json!({ "event_kind": "part_delta", "index": 0, "delta": { "part_delta_kind": "new" } }),
        ),
    ] {
        let mut event = expected.clone();
        for key in ["content", "message", "name", "details"] {
            event.pointer_mut(pointer).unwrap()[key] = SECRET.into();
        }
        event.pointer_mut(pointer).unwrap()["task_id"] = json!({ "nested": SECRET });
        assert_eq!(get_public_event(event), expected);
    }
    let event = json!({ "kind": "diagnostic", "payload": SECRET });
    assert_eq!(get_public_event(event), json!({ "kind": "diagnostic" }));
}

#[test]
fn a_new_field_of_any_recorded_framework_event_is_not_sent() {
    fn add_field(value: &mut Value) {
        match value {
            Value::Object(members) => {
                // These contain the model's or the application's own data.
                let is_free_form = |key: &str| {
                    ["args", "args_delta", "content", "metadata", "details", "output"]
                        .contains(&key)
                };
                members
                    .iter_mut()
                    .filter(|(key, _)| !is_free_form(key))
                    .for_each(|it| add_field(it.1));
                members.insert("new_field".into(), SECRET.into());
            }
            Value::Array(items) => items.iter_mut().for_each(add_field),
            _ => {}
        }
    }
    for name in [
        "child-parallel",
        "failed-http",
        "parts-interleaved",
        "suspended-forwarded",
        "1.9-response-rejected",
    ] {
        let mut source = String::new();
        for line in fixture(&format!("a13n/{name}.jsonl")).lines() {
            let mut line = line.parse().unwrap();
            add_field(&mut line);
            source += &format!("{line}\n");
        }
        let sent = lines(&run_lines(Observer::new(), &source));
        assert!(!sent.contains("hunter2"), "{name}: {sent}");
    }
}

#[test]
fn an_applications_events_keep_their_payload() {
    for event in [
        json!({ "event_kind": "capability", "kind": "a13nx.index", "error": "none", "n": [{ "a": 1 }] }),
        json!({ "event_kind": "custom", "name": "toast", "text": "Saved" }),
        json!({ "kind": "tool", "payload": { "type": "tool_extra", "value": { "rows": 2 } } }),
    ] {
        assert_eq!(get_public_event(event.clone()), event);
    }
}

#[test]
fn free_text_and_bytes_in_known_events_are_not_sent() {
    let call = json!({ "tool_name": "f", "args": { "url": SECRET }, "tool_call_id": "c" });
    let failed_part = |content: Value, details: Value| {
        let part = json!({ "content": content, "provider_details": details, "part_kind": "builtin-tool-return" });
        json!({ "event_kind": "part_start", "part": part })
    };
    for event in [
        json!({ "event_kind": "deferred_tool_calls_wait_start", "requests": { "calls": [call] } }),
        json!({ "event_kind": "deferred_tool_calls_wait_end", "error": SECRET }),
        json!({ "event_kind": "model_response_rejected", "response": { "parts": [call] }, "reason": { "error": SECRET } }),
        json!({ "event_kind": "compaction_start", "focus": SECRET, "cancel_reason": SECRET }),
        json!({ "event_kind": "part_delta", "index": 0, "delta": { "audio_chunk": "hunter2=", "part_delta_kind": "speech" } }),
        json!({ "kind": "tool_progress", "payload": { "tool_call_id": "c", "message": SECRET } }),
        json!({ "event_kind": "function_tool_result", "part": {
            "tool_call_id": "c", "outcome": "failed", "metadata": { "cause": SECRET }, "part_kind": "tool-return",
        } }),
        failed_part(json!({ "is_error": true, "content": SECRET }), Value::Null),
        failed_part(json!(SECRET), json!({ "status": "failed", "error": SECRET })),
    ] {
        let sent = lines(&completed(Observer::new(), &[event]));
        assert!(sent.contains("CUSTOM") && !sent.contains("hunter2"), "{sent}");
    }
}

#[test]
fn a_failure_is_its_code_with_a_fixed_message() {
    for (code, expected_code) in
        [("client_output_failed", "client_output_failed"), (SECRET, "internal_error")]
    {
        let failure = json!({ "code": code, "message": SECRET, "details": { "cause": SECRET } });
        let source = line("t", json!({ "result": { "status": "failed", "failure": failure } }));
        let (observer, log) = capture_masked();
        let ending = value(run_lines(observer, &source).last().unwrap());
        assert_eq!(
            [&ending["code"], &ending["message"]],
            [expected_code, "The agent turn failed."]
        );
        assert!(!ending.to_string().contains("hunter2"), "{ending}");
        assert_eq!(log.try_recv().unwrap(), SECRET);
    }
}

#[test]
fn hide_tool_covers_a_tool_that_the_provider_calls_on_an_mcp_server() {
    let part = |kind: &str, part_kind: &str, key: &str, data: Value| {
        let part = json!({ "tool_name": "mcp_server:db", "tool_call_id": "m", key: data, "part_kind": part_kind });
        json!({ "index": 0, "part": part, "event_kind": kind })
    };
    let header = r#"{"action":"call_tool","tool_name":"query","tool_args":"#;
    let events = [
        part("part_start", "builtin-tool-call", "args", Value::Null),
        call_delta(0, None, json!(header)),
        call_delta(0, None, json!(r#"{"tool_name":"other","a":"secret"}}"#)),
        part("part_end", "builtin-tool-call", "args", json!(format!(r#"{header}"secret"}}"#))),
        part("part_start", "builtin-tool-return", "content", json!("secret")),
    ];
    let count_secrets =
        |tool| lines(&completed(hide_tool(tool), &events)).matches("secret").count();
    assert_eq!(["query", "mcp_server:db", "other"].map(count_secrets), [0, 0, 3]);
}

#[test]
fn hide_tool_covers_arguments_that_precede_the_rest_of_the_name() {
    let events = [
        call_part("part_end", 0, "re", json!("[\"secret")),
        call_delta(0, None, json!(" secret\"]")),
        call_delta(0, Some("ad"), Value::Null),
        call_part("function_tool_call", 0, "read", json!("[\"secret secret\"]")),
        call_result(),
    ];
    for event_count in 3..=events.len() {
        let sent = lines(&completed(hide_tool("read"), &events[..event_count]));
        assert!(!sent.contains("secret") && sent.contains(r#""toolCallName":"read""#), "{sent}");
    }
    // A tool whose name is only a prefix of the hidden one loses nothing.
    assert_eq!(
        call_events(hide_tool("read_all"), &events),
        ["START c read c:message", r#"ARGS c ["secret secret"]"#, "END c", "RESULT c:result c ok"]
    );
}

fn set_visibility(mut event: Value, visibility: &str) -> Value {
    event["part"]["ui_visibility"] = visibility.into();
    event
}

#[test]
fn a_private_call_of_an_earlier_run_is_not_sent() {
    let call = set_visibility(call_part("function_tool_call", 0, "f", SECRET.into()), "private");
    let (part, result) = (call["part"].clone(), set_visibility(call_result(), "private"));
    let requests =
        json!({ "requests": { "calls": [part] }, "event_kind": "deferred_tool_requests" });
    for events in [vec![call, result.clone()], vec![result], vec![requests]] {
        let sent = completed(Observer::new(), &events);
        assert_eq!(sent.len(), 2, "{}", lines(&sent));
    }

    let deferred = json!({ "approvals": [{ "model_call": part, "target_call": part }] });
    let suspended = line("t", json!({ "result": { "status": "suspended", "deferred": deferred } }));
    let sent = lines(&run_lines(Observer::new(), &suspended));
    assert!(sent.contains(r#""tool_name":"f""#) && !sent.contains("hunter2"), "{sent}");
}

#[test]
fn a_result_without_visibility_has_that_of_its_call() {
    let call = set_visibility(call_part("part_end", 0, "f", json!("{}")), "redacted");
    let events = call_events(Observer::new(), &[call, call_result()]);
    assert_eq!(events.last().unwrap(), "RESULT c:result c The result is hidden.");
}
