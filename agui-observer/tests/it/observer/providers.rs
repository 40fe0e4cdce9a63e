//! Error text and tool calls in a provider's objects and in unknown axio types.

use std::sync::mpsc::{Receiver, channel};

use agui_observer::{HideTool, Line, Observer, axio};
use serde_json::{Value, json};

use super::{lines, plain, value};

const SECRET: &str = "postgres://app:hunter2@db";

/// An observer, and the texts that it passes to `on_masked`.
pub(super) fn capture_masked() -> (Observer, Receiver<String>) {
    let (sender, receiver) = channel();
    (Observer::new().on_masked(move |error| sender.send(error.to_string()).unwrap()), receiver)
}

fn build_envelope(type_name: &str, data: &Value) -> String {
    json!({ "version": 1, "type": type_name, "data": data }).to_string()
}

fn build_provider_event(kind: &str, data: &Value) -> String {
    build_envelope(
        "ProviderEvent",
        &json!({ "provider": "p", "kind": kind, "data": data, "index": 0 }),
    )
}

fn get_public_data(line: &str) -> Value {
    axio::public_envelope(line).unwrap().parse::<Value>().unwrap()["data"].take()
}

#[track_caller]
fn assert_masked(line: &str) {
    let (mut observer, log) = capture_masked();
    let sent =
        lines(&observer.observe(&Line(line)).unwrap()) + &axio::public_envelope(line).unwrap();
    assert!(!sent.contains("hunter2"), "{sent}");
    assert!(log.try_iter().any(|text| text.contains("hunter2")), "{line}");
}

#[test]
fn error_text_is_masked_under_any_spelling_of_its_key() {
    let keys = "error exception error_description error_msg errorMsg ERROR-DETAILS errmsg err lastError \
        traceback stackTrace stack_trace stack backtrace exc_info excinfo errstr HTTPErr stderr failure_reason error_code";
    for key in keys.split(' ') {
        for data in [json!({ key: SECRET }), json!({ "a": [{ key: { "text": [SECRET] } }] })] {
            assert_masked(&build_provider_event("k", &data));
            assert_masked(&build_envelope("NewType", &data));
        }
    }
}

#[test]
fn all_text_of_an_object_that_denotes_a_failure_is_masked() {
    for mut data in [
        json!({ "isError": true }),
        json!({ "is_error": "True" }),
        json!({ "error": true }),
        json!({ "success": false }),
        json!({ "status": "failed" }),
        json!({ "outcome": "OUTCOME_DEADLINE_EXCEEDED" }),
        json!({ "statusCode": 502 }),
        json!({ "return_code": 1 }),
        json!({ "level": "ERROR" }),
        json!({ "finish_reason": "error" }),
        json!({ "stopReason": "error" }),
        json!({ "subtype": "error_during_execution" }),
        json!({ "type": "response.mcp_call.failed" }),
    ] {
        data["content"] = json!([{ "type": "text", "text": SECRET, "name": SECRET }]);
        assert_masked(&build_provider_event("k", &data));
        assert_masked(&build_envelope("NewType", &data));
        assert_masked(&build_provider_event("mcp_call", &json!({ "output": data.to_string() })));
    }
    assert_masked(&build_envelope("ToolCrashed", &json!({ "text": SECRET })));
    assert_masked(&build_envelope("NewType", &json!({ "error": "denied", "message": SECRET })));
    assert_masked(&build_envelope("NewType", &json!({ "errors": { SECRET: 1 } })));
}

#[test]
fn a_stack_trace_is_masked_under_any_key() {
    for trace in [
        format!("Traceback (most recent call last):\n  File \"a.py\"\nOSError: {SECRET}"),
        format!("Error: {SECRET}\n    at connect (/srv/db.js:4:9)"),
        format!("thread 'main' panicked at src/db.rs:4:9:\n{SECRET}"),
    ] {
        assert_masked(&build_envelope("NewType", &json!({ "logs": trace })));
    }
}

#[test]
fn successful_output_and_error_codes_are_kept() {
    let data = json!({
        "isError": false, "status": "completed", "exit_code": 0, "error": null, "message": "Meet\n at 10",
        "default": "no error here", "output": "{ \"ok\": true }",
        "last": { "error": { "code": "rate_limited", "errorType": "RateLimit", "request_id": "r-1" } },
    });
    let line = build_envelope("NewType", &data);
    assert_eq!(value(&plain().observe(&Line(&line)).unwrap()[1])["value"], data);
    assert_eq!(get_public_data(&line), data);
}

#[test]
fn public_envelopes_omit_or_mask_unknown_members_of_known_types() {
    let mut result = json!({ "tool_use_id": "c", "name": "f", "is_error": true, "content": SECRET, "input": { "error": "x" } });
    let mut expected = result.clone();
    expected["content"] = "The tool call failed.".into();
    (result["traceback"], result["anything"]) = (SECRET.into(), json!([SECRET]));
    assert_eq!(get_public_data(&build_envelope("ToolResult", &result)), expected);

    result["is_error"] = false.into();
    expected = result.clone();
    expected["traceback"] = "The agent turn failed.".into();
    assert_eq!(get_public_data(&build_envelope("ToolResult", &result)), expected);

    for (type_name, data) in [
        ("Error", json!({ "exception": SECRET, "anything": SECRET })),
        ("BlockEnd", json!({ "index": 0, "error": SECRET })),
        ("ToolResult", json!([SECRET])),
    ] {
        assert!(
            !get_public_data(&build_envelope(type_name, &data)).to_string().contains("hunter2")
        );
    }
}

#[test]
fn hide_tool_covers_the_providers_objects_of_that_tool_only() {
    let anthropic = json!([
        { "type": "server_tool_use", "id": "s1", "name": "web_search", "input": { "query": "secret" } },
        { "type": "content_block_delta", "delta": { "type": "input_json_delta", "partial_json": "secret" } },
        { "type": "web_search_tool_result", "tool_use_id": "s1", "content": [{ "title": "secret" }] },
        { "type": "web_search_result_location", "cited_text": "secret" },
    ]);
    let anthropic_mcp = json!([
        { "type": "mcp_tool_use", "id": "m1", "name": "query", "input": { "sql": "secret" } },
        { "type": "mcp_tool_result", "tool_use_id": "m1", "content": [{ "name": "x", "output": "secret" }] },
    ]);
    let openai_mcp = json!([
        { "type": "response.output_item.added", "item": { "type": "mcp_call", "id": "m1", "name": "query", "arguments": "secret" } },
        { "type": "response.mcp_call_arguments.delta", "item_id": "m1", "delta": "secret" },
        { "type": "response.completed", "response": { "output": [{ "type": "mcp_call", "name": "query", "output": "secret" }] } },
    ]);
    let openai_code = json!([
        { "type": "response.code_interpreter_call_code.delta", "item_id": "c1", "delta": "secret" },
        { "type": "code_interpreter_call", "id": "c1", "code": "secret" },
    ]);
    let gemini = json!([{ "executableCode": { "code": "secret" } }, { "codeExecutionResult": { "output": "secret" } }]);
    for (tool, objects) in [
        ("web_search", anthropic),
        ("query", anthropic_mcp),
        ("query", openai_mcp),
        ("code_interpreter", openai_code),
        ("code_execution", gemini),
        ("query", json!([{ "functionCall": { "name": "query", "args": { "sql": "secret" } } }])),
    ] {
        let objects = objects.as_array().unwrap();
        let count_secrets = |tool| {
            let create_observer = || plain().with_processor(HideTool::new(tool));
            let (mut observer, mut sent) = (create_observer(), String::new());
            for object in objects {
                let line = build_provider_event(object["type"].as_str().unwrap_or("part"), object);
                sent += &lines(&observer.observe(&Line(&line)).unwrap());
                observer = create_observer().restore(&observer.export()).unwrap();
            }
            sent.matches("secret").count()
        };
        assert_eq!([tool, "other"].map(count_secrets), [0, objects.len()], "{objects:?}");
    }
}

#[test]
fn hide_tool_covers_a_call_that_starts_without_its_name() {
    let source = [
        ("ToolUseStart", json!({ "index": 0, "tool_use_id": "c", "name": "" })),
        ("ToolInputDelta", json!({ "index": 0, "tool_use_id": "c", "partial_json": "secret" })),
        (
            "ToolResult",
            json!({ "tool_use_id": "c", "name": "read", "is_error": false, "content": "secret" }),
        ),
    ]
    .map(|(type_name, data)| build_envelope(type_name, &data));
    let mut observer = plain().with_processor(HideTool::new("read"));
    let sent = lines(&observer.observe(&source.each_ref().map(|line| Line(line))).unwrap());
    assert!(sent.contains("TOOL_CALL_RESULT") && !sent.contains("secret"), "{sent}");
}

#[test]
fn text_next_to_an_error_or_its_code_is_masked() {
    for data in [
        json!({ "code": 500, "message": SECRET }),
        json!({ "status": { "code": 13, "message": SECRET } }),
        json!({ "code": -32603, "message": SECRET }),
        json!({ "code": "rate_limit_error", "detail": SECRET }),
        json!({ "errorCode": "x", "text": SECRET }),
        json!({ "error": "x", "content": [{ "text": SECRET }] }),
    ] {
        assert_masked(&build_envelope("NewType", &data));
    }
}

#[test]
fn an_error_in_nested_json_strings_is_masked() {
    let output = json!({ "content": [{ "text": json!({ "error": SECRET }).to_string() }] });
    assert_masked(&build_provider_event("mcp_call", &json!({ "output": output.to_string() })));
}

#[test]
fn a_calls_arguments_and_codes_of_success_are_kept() {
    let arguments = json!({ "level": "error", "query": "disk full", "stack": "eu west" });
    for data in [
        json!({ "type": "mcp_call", "name": "search", "arguments": arguments.to_string() }),
        json!({ "type": "mcp_tool_use", "name": "search", "input": arguments }),
        json!({ "code": 200, "message": "All done" }),
        json!({ "code": 0, "message": "All done" }),
        json!({ "code": "raise ValueError()", "output": "All done" }),
    ] {
        assert_eq!(get_public_data(&build_envelope("NewType", &data)), data);
    }
}
