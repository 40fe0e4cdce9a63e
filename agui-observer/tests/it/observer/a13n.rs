//! Parity with a13n's own observer is a check of its own; these are what only Wire does.

use std::sync::{Arc, Mutex};

use agui_observer::model::Event;
use agui_observer::{Draft, Editable, ErrorKind, HideTool, Line, Observer, Verdict};
use serde_json::{Value, json};

use super::{answering, brief, fixture, lines, run_lines, value};

pub(super) fn output(observer: Observer, name: &str) -> String {
    lines(&run_lines(observer, &fixture(&format!("a13n/{name}.jsonl"))))
}

pub(super) fn line(thread: &str, body: Value) -> String {
    let time = "2027-01-02T10:46:17.680527+00:00";
    let mut line =
        json!({ "thread_id": thread, "run_id": "1", "sequence": 0, "occurred_at": time });
    line.as_object_mut().unwrap().extend(body.as_object().unwrap().clone());
    line.to_string()
}

#[test]
fn repairs_give_the_pinned_output() {
    for name in ["parts-interleaved", "child-parallel", "no-start", "tool-result-urls"] {
        let mut events = run_lines(Observer::new(), &fixture(&format!("a13n/{name}.jsonl")));
        events.retain(|event| !matches!(event, Event::Custom(_)));
        insta::assert_snapshot!(name, lines(&events));
    }
}

#[test]
fn the_first_item_that_succeeds_binds_thread_and_run() {
    let mut observer = Observer::new();
    let refused =
        observer.observe(&Line(&line("a", json!({ "event": { "event_kind": "part_end" } }))));
    assert_eq!((refused.unwrap_err().kind(), observer.thread_id()), (ErrorKind::Unreadable, None));

    let event = json!({ "event": { "event_kind": "ping" } });
    observer.observe(&Line(&line("b", event.clone()))).unwrap();
    assert_eq!((observer.thread_id(), observer.run_id()), (Some("b"), Some("1")));
    assert_eq!(
        observer.observe(&Line(&line("a", event))).unwrap_err().kind(),
        ErrorKind::ThreadChanged
    );
}

#[test]
fn a_single_run_observer_refuses_a_child() {
    let (mut observer, source) = (Observer::single_run(), fixture("a13n/child-parallel.jsonl"));
    let refusal = source.lines().find_map(|line| observer.observe(&Line(line)).err());
    assert_eq!(refusal.unwrap().kind(), ErrorKind::RunChanged);
}

#[test]
fn the_hosts_ids_replace_the_harnesss_everywhere() {
    let source = fixture("a13n/child-parallel.jsonl");
    let head: Value = serde_json::from_str(source.lines().next().unwrap()).unwrap();
    let [thread, run] = ["thread_id", "run_id"].map(|key| head[key].as_str().unwrap());
    let renamed = output(Observer::new(), "child-parallel").replace(thread, "t").replace(run, "r");
    assert_eq!(output(answering(json!({})), "child-parallel"), renamed);
}

#[test]
fn ids_are_replaced_before_fragmenting_and_short_ones_only_as_ids() {
    let secret = "0123456789abcdef0123456789abcdef";
    let event =
        json!({ "event_kind": "custom", "n": "1", "text": format!("/{secret}/").repeat(20_000) });
    let mut observer = answering(json!({})).with_secret_id(secret);
    let events = observer.observe(&Line(&line("s", json!({ "event": event })))).unwrap();
    let frames: Vec<_> = events[1..].iter().map(|frame| value(frame)["value"].clone()).collect();
    let whole: String = frames.iter().map(|frame| frame["data"].as_str().unwrap()).collect();
    assert_eq!(frames[0]["id"], "t:r:0:1");
    assert!(whole.contains(r#""thread_id":"t","run_id":"r""#) && whole.contains(r#""n":"1""#));
    assert!(!whole.contains(secret));
}

#[test]
fn a_hidden_tool_leaves_no_copy() {
    let shown = output(Observer::new(), "suspended-approval");
    let hidden =
        output(Observer::new().with_processor(HideTool::new("delete")), "suspended-approval");
    assert!(shown.matches("old.log").count() > 5 && !hidden.contains("old.log"));
    assert!(
        hidden.contains(r#""toolCallName":"delete""#)
            && hidden.contains(r#""args":{"amount":250}"#)
    );

    let hidden = output(Observer::new().with_processor(HideTool::new("read")), "parts-interleaved");
    assert!(!hidden.contains(".txt") && !hidden.contains("contents"));

    let hidden =
        output(Observer::new().with_processor(HideTool::new("delegate")), "child-parallel");
    assert!(!hidden.contains("Left half") && !hidden.contains("three"));
}

#[test]
fn a_custom_event_before_its_call_starts_has_the_calls_final_id() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&seen);
    let observer = Observer::new().with_processor(move |draft: &mut Draft| {
        if matches!(draft.event(), Event::Custom(custom) if custom.name.ends_with("part_start")) {
            let calls =
                draft.calls().iter().map(|call| format!("{} {}", call.id, call.name.unwrap()));
            record.lock().unwrap().extend(calls);
        }
        Ok(Verdict::Keep)
    });
    output(observer, "child-parallel");
    assert_eq!(seen.lock().unwrap()[2..], ["call_same probe", "call_same-2 probe"]);
}

#[test]
fn failure_text_is_masked_in_both_copies_unless_revealed() {
    assert!(!output(Observer::new(), "rare-items").contains("blank"));
    let revealed = output(Observer::new().reveal_tool_failures(), "rare-items");
    assert_eq!(revealed.matches("blank").count(), 2);
    assert!(!revealed.contains("iVBOR") && !revealed.contains("model only"));
    assert!(!output(Observer::new().reveal_tool_failures(), "failed-http").contains("sk-example"));
}

#[test]
fn an_edited_error_message_leaves_no_copy() {
    let observer = Observer::new().with_processor(|draft: &mut Draft| {
        if let Editable::ErrorMessage(message) = draft.content() {
            *message = "Sorry.".into();
        }
        Ok(Verdict::Keep)
    });
    assert!(output(Observer::new(), "rare-items").contains("The agent turn failed."));
    assert!(!output(observer, "rare-items").contains("The agent turn failed."));
}

#[test]
fn a_wait_on_a_proxied_frontend_tool_shows_the_client_its_call() {
    let source = fixture("a13n/suspended-forwarded.jsonl");
    let mut source: Vec<Value> = source.lines().map(|line| line.parse().unwrap()).collect();
    source.remove(3);
    source[3]["result"]["deferred"]["approvals"] = json!([]);
    let source: String = source.iter().map(|line| format!("{line}\n")).collect();

    let tools = json!({ "tools": [{ "name": "pick", "description": "" }] });
    let events = run_lines(answering(tools), &source);
    assert!(brief(&events).iter().any(|it| it.starts_with("TOOL_CALL_START call_inner pick")));
    assert_eq!(
        value(events.last().unwrap())["outcome"],
        json!({ "type": "success", "pendingToolCallIds": ["call_outer", "call_inner"] })
    );
}

#[test]
fn media_in_the_runs_output_is_described() {
    let output = json!([
        { "data": "AQI=", "media_type": "image/png", "kind": "binary" },
        { "url": "file:///srv/a.png", "kind": "image-url" },
        { "url": "https://example.com/a.png", "kind": "image-url" },
    ]);
    let source = line("t", json!({ "result": { "status": "completed", "output": output } }));
    assert_eq!(
        value(run_lines(Observer::new(), &source).last().unwrap())["result"],
        json!([
            { "kind": "binary", "media_type": "image/png", "size_bytes": 2, "payload_omitted": true },
            { "kind": "image-url", "payload_omitted": true },
            output[2],
        ])
    );
}

pub(super) fn call_part(kind: &str, index: u8, name: &str, args: Value) -> Value {
    let part =
        json!({ "tool_name": name, "args": args, "tool_call_id": "c", "part_kind": "tool-call" });
    json!({ "index": index, "part": part, "next_part_kind": "text", "event_kind": kind })
}

pub(super) fn call_delta(index: u8, name: Option<&str>, args: Value) -> Value {
    let delta =
        json!({ "tool_name_delta": name, "args_delta": args, "part_delta_kind": "tool_call" });
    json!({ "index": index, "delta": delta, "event_kind": "part_delta" })
}

pub(super) fn call_result() -> Value {
    let part = json!({ "content": "ok", "tool_call_id": "c", "part_kind": "tool-return" });
    json!({ "part": part, "event_kind": "function_tool_result" })
}

pub(super) fn completed(observer: Observer, events: &[Value]) -> Vec<Event<'static>> {
    let bodies = events.iter().map(|event| json!({ "event": event }));
    let bodies = bodies.chain([json!({ "result": { "status": "completed" } })]);
    run_lines(observer, &bodies.map(|body| line("t", body) + "\n").collect::<String>())
}

pub(super) fn call_events(observer: Observer, events: &[Value]) -> Vec<String> {
    let events = brief(&completed(observer, events));
    events.iter().filter_map(|event| event.strip_prefix("TOOL_CALL_")).map(str::to_owned).collect()
}

const FAILED: &str = r#"RESULT {"wire.failed":true} c:result c The tool call failed."#;

#[test]
fn arguments_are_hidden_while_the_name_may_still_become_the_hidden_tools() {
    let in_time = [
        call_part("part_start", 0, "r", json!("secret 1")),
        call_delta(0, Some("e"), json!("secret 2")),
        call_delta(0, Some("ad"), json!("secret 3")),
        call_part("part_end", 0, "read", json!("secret 4")),
    ];
    let late = [
        call_part("part_end", 0, "r", Value::Null),
        call_delta(0, Some("e"), json!("secret 1")),
        call_delta(0, Some("ad"), json!("secret 2")),
        call_part("function_tool_call", 0, "read", json!("secret 3")),
    ];
    let secrets = |tool, events: &[Value]| {
        let observer = Observer::new().with_processor(HideTool::new(tool));
        lines(&completed(observer, events)).matches("secret").count()
    };
    assert_eq!((secrets("read", &in_time), secrets("read", &late)), (0, 0));
    assert_eq!((secrets("write", &in_time), secrets("read_all", &in_time)), (4, 1));
}

#[test]
fn an_object_of_arguments_that_comes_late_reaches_the_call() {
    let source = |first| {
        [
            call_part("part_end", 0, "pick", first),
            call_delta(0, None, json!({ "b": 2 })),
            call_part("function_tool_call", 0, "pick", json!({ "b": 2, "a": 1 })),
            call_result(),
        ]
    };
    assert_eq!(
        call_events(Observer::new(), &source(Value::Null))[2..],
        ["START c pick c:message", r#"ARGS c {"a":1,"b":2}"#, "END c", "RESULT c:result c ok"]
    );
    let partly_sent = source(json!({ "a": 1 }));
    assert_eq!(
        call_events(Observer::new(), &partly_sent)[3..],
        [
            FAILED,
            "START c-2 pick c-2:message",
            r#"ARGS c-2 {"a":1,"b":2}"#,
            "END c-2",
            "RESULT c-2:result c-2 ok"
        ]
    );

    let frontend = || answering(json!({ "tools": [{ "name": "pick", "description": "" }] }));
    let once = |args: &str| {
        ["START c pick c:message".to_owned(), format!("ARGS c {args}"), "END c".into()]
    };
    assert_eq!(call_events(frontend(), &partly_sent), once(r#"{"a":1,"b":2}"#));
    assert_eq!(call_events(frontend(), &partly_sent[..1]), once(r#"{"a":1}"#));
}

#[test]
fn late_arguments_find_their_own_call_among_those_that_share_an_id() {
    let source = [
        call_part("part_end", 0, "f", json!("[1")),
        call_part("part_end", 1, "f", json!("[2")),
        call_delta(0, None, json!("1]")),
    ];
    assert_eq!(call_events(Observer::new(), &source)[4], "ARGS c 1]");
}

#[test]
fn a_call_of_a_response_that_broke_off_is_marked_as_failed() {
    let payload = json!({ "type": "model_request_started", "request_index": 1 });
    let source = [
        call_part("part_end", 0, "f", Value::Null),
        json!({ "kind": "lifecycle", "payload": payload }),
    ];
    assert_eq!(call_events(Observer::new(), &source), ["START c f c:message", "END c", FAILED]);
    assert_eq!(call_events(Observer::new(), &source[..1]), ["START c f c:message", "END c"]);
}

#[test]
fn a_call_of_a_rejected_response_is_marked_as_failed() {
    let rejected = json!({ "event_kind": "model_response_rejected" });
    let events =
        call_events(Observer::new(), &[call_part("part_end", 0, "f", Value::Null), rejected]);
    assert_eq!(events.last().unwrap(), FAILED);
}

#[test]
fn media_from_a_tool_of_the_providers_is_omitted() {
    let content = json!({ "type": "base64", "media_type": "application/pdf", "data": "AQI=" });
    let part = json!({ "content": content, "part_kind": "builtin-tool-return" });
    let events = completed(Observer::new(), &[json!({ "part": part, "event_kind": "part_start" })]);
    let shown = &value(&events[1])["value"]["event"]["part"]["content"]["data"];
    assert_eq!(*shown, json!({ "payload_omitted": true, "size_bytes": 2 }));
}

#[test]
fn frontend_calls_that_share_an_id_keep_their_own_arguments() {
    let part = |kind, n: u8| call_part(kind, n, "pick", json!({ "n": n }));
    let source = [
        part("part_end", 0),
        part("part_end", 1),
        part("function_tool_call", 0),
        part("function_tool_call", 1),
    ];
    let observer = answering(json!({ "tools": [{ "name": "pick", "description": "" }] }));
    let mut events = call_events(observer, &source);
    events.retain(|event| event.starts_with("ARGS"));
    assert_eq!(events, [r#"ARGS c {"n":0}"#, r#"ARGS c-2 {"n":1}"#]);
}

#[test]
fn a_call_with_no_start_is_not_taken_for_the_one_that_had_late_arguments() {
    let mut second = call_part("part_end", 0, "g", json!("[2]"));
    second["part"]["tool_call_id"] = "d".into();
    let source =
        [call_part("part_end", 0, "f", json!("[1")), call_delta(0, None, json!("]")), second];
    assert_eq!(
        call_events(Observer::new(), &source)[3..6],
        ["START d g c:message", "ARGS d [2]", "END d"]
    );
}

#[test]
fn the_text_of_a_live_runs_error_goes_only_to_the_log() {
    for kind in ["realtime_session_error", "realtime_input_transcription_error"] {
        let log = Arc::new(Mutex::new(String::new()));
        let written = log.clone();
        let observer = Observer::new()
            .on_masked(move |error| written.lock().unwrap().push_str(&error.to_string()));
        let event = json!({ "message": "bad key sk-1", "code": "denied", "event_kind": kind });
        let sent = lines(&completed(observer, &[event]));
        assert!(sent.contains("denied") && !sent.contains("sk-1"), "{sent}");
        assert_eq!(*log.lock().unwrap(), "bad key sk-1");
    }
}

#[test]
fn text_after_complete_arguments_replaces_the_call() {
    let events = [
        call_part("part_end", 0, "f", json!("{}")),
        call_delta(0, None, json!("[1]")),
        call_part("function_tool_call", 0, "f", json!("{}[1]")),
    ];
    let events = call_events(Observer::new(), &events);
    assert_eq!(events[3], FAILED);
    assert_eq!(events[5], "ARGS c-2 {}[1]");
}
