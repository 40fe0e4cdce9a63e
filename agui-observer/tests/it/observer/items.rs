//! Items from Rust producers, and the repairs.

use std::io;
use std::sync::{Arc, Mutex};

use agui_observer::model::{Interrupt, MediaPart, Message, Part, PartSource, TokenUsage};
use agui_observer::{
    AsCustom, ErrorKind, Item, MessageKind, MessageRef, ObserveError, Observer, Plan, Source, marks,
};
use serde_json::json;
use wire_core::{Json, JsonObject, PublicError, WireEvent};

use super::{FINISHED, answering, brief, lines, plain, run, value};

/// An item of a child, or with `""` of the root.
pub struct By<'a>(pub &'a str, pub Item<'a>);

impl Source for By<'_> {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        plan.within(Some(self.0).filter(|child| !child.is_empty()))?;
        plan.push(self.1.clone())
    }
}

#[track_caller]
fn finished<'a>(observer: Observer, items: impl IntoIterator<Item = Item<'a>>) -> Vec<String> {
    brief(&run(observer, items.into_iter().chain([Item::finished()])))
}

fn say<'a>(id: &'a str, text: &'a str) -> Item<'a> {
    Item::Delta { message: MessageRef::named(MessageKind::Text, id), text }
}

fn call<'a>(id: &'a str, name: &'a str) -> Item<'a> {
    Item::CallStart { id, name }
}

fn history(calls: &[&str]) -> serde_json::Value {
    let function = json!({ "name": "read", "arguments": "" });
    let call = |id| json!({ "id": id, "type": "function", "function": function });
    let calls: Vec<_> = calls.iter().map(call).collect();
    json!({ "messages": [{ "id": "m", "role": "assistant", "toolCalls": calls }] })
}

#[test]
fn tokens_calls_and_results_open_and_close_themselves() {
    let items = [
        Item::reasoning("hm"),
        Item::text(""),
        Item::text("a"),
        Item::text("b"),
        call("c", "read"),
        Item::CallArgs { id: "c", delta: "{}" },
        Item::tool_result("c", "done"),
        Item::text("z"),
    ];
    assert_eq!(
        finished(plain(), items),
        [
            "REASONING_MESSAGE_START r:message-1",
            "REASONING_MESSAGE_CONTENT r:message-1 hm",
            "REASONING_MESSAGE_END r:message-1",
            "TEXT_MESSAGE_START r:message-2",
            "TEXT_MESSAGE_CONTENT r:message-2 a",
            "TEXT_MESSAGE_CONTENT r:message-2 b",
            "TEXT_MESSAGE_END r:message-2",
            "TOOL_CALL_START c read r:message-2",
            "TOOL_CALL_ARGS c {}",
            "TOOL_CALL_END c",
            "TOOL_CALL_RESULT c:result c done",
            "TEXT_MESSAGE_START r:message-3",
            "TEXT_MESSAGE_CONTENT r:message-3 z",
            "TEXT_MESSAGE_END r:message-3",
            FINISHED,
        ]
    );
}

#[test]
fn late_deltas_reopen_and_missing_starts_are_sent() {
    let items = [
        say("m", "a"),
        Item::Close(MessageRef::named(MessageKind::Text, "m")),
        say("m", "b"),
        Item::CallArgs { id: "c", delta: "{" },
        Item::CallEnd { id: "c" },
        Item::CallArgs { id: "c", delta: "}" },
        Item::StepEnd("plan"),
        Item::StepStart("act"),
    ];
    assert_eq!(
        finished(plain(), items)[2..],
        [
            "TEXT_MESSAGE_END m",
            "TEXT_MESSAGE_START m",
            "TEXT_MESSAGE_CONTENT m b",
            "TOOL_CALL_START c unknown m",
            "TOOL_CALL_ARGS c {",
            "TOOL_CALL_ARGS c }",
            "STEP_STARTED plan",
            "STEP_FINISHED plan",
            "STEP_STARTED act",
            "TEXT_MESSAGE_END m",
            "TOOL_CALL_END c",
            "STEP_FINISHED act",
            FINISHED,
        ]
    );
}

#[test]
fn ids_of_the_history_are_not_used_again() {
    let items = [say("m", "a"), call("c", "read"), Item::tool_result("c", "x")];
    assert_eq!(
        finished(answering(history(&["c", "c-2"])), items)[..5],
        [
            "TEXT_MESSAGE_START m-2",
            "TEXT_MESSAGE_CONTENT m-2 a",
            "TOOL_CALL_START c-3 read m-2",
            "TOOL_CALL_END c-3",
            "TOOL_CALL_RESULT c-3:result c-3 x",
        ]
    );
}

#[test]
fn a_result_finds_the_call_that_an_earlier_run_renamed() {
    let events = finished(answering(history(&["c", "c-2"])), [Item::tool_result("c", "x")]);
    assert_eq!(events, ["TOOL_CALL_RESULT c-2:result c-2 x", FINISHED]);
}

#[test]
fn calls_that_share_an_id_get_their_own_results() {
    let results = |between: Item<'static>| {
        let items = [call("c", "a"), between, call("c", "b"), Item::tool_result("c", "1")];
        let mut events = finished(plain(), items.into_iter().chain([Item::tool_result("c", "2")]));
        events.retain(|event| event.starts_with("TOOL_CALL_RESULT"));
        events
    };
    let in_call_order = ["TOOL_CALL_RESULT c:result c 1", "TOOL_CALL_RESULT c-2:result c-2 2"];
    assert_eq!(results(Item::CallEnd { id: "c" }), in_call_order);
    // The first call was in a response that broke off, so it never ran.
    assert_eq!(results(Item::ResponseEnd)[0], "TOOL_CALL_RESULT c-2:result c-2 1");
}

#[test]
fn a_run_that_waits_only_on_frontend_tools_succeeds() {
    let observer = || answering(json!({ "tools": [{ "name": "pick", "description": "" }] }));
    let wait = |reason: &str| Interrupt {
        id: "i".into(),
        reason: reason.into(),
        tool_call_id: Some("c".into()),
        ..Interrupt::default()
    };
    let outcome = |last: Item<'static>| {
        let items = [call("c", "pick"), Item::tool_failure("c", "no such tool"), last];
        let events = run(observer(), items);
        assert!(!lines(&events).contains("TOOL_CALL_RESULT"));
        value(events.last().unwrap())["outcome"].clone()
    };
    let pending = json!({ "type": "success", "pendingToolCallIds": ["c"] });
    assert_eq!(outcome(Item::finished()), pending);
    assert_eq!(outcome(Item::interrupted(vec![wait("external")])), pending);

    let mixed = outcome(Item::interrupted(vec![wait("external"), wait("approval")]));
    assert_eq!(
        (&mixed["type"], &mixed["interrupts"][1]["id"]),
        (&json!("interrupt"), &json!("i-2"))
    );
}

#[test]
fn children_have_their_own_parts_and_end_with_their_parents_word() {
    let child = |id| Item::ChildStart { id, name: "aide", call: None };
    let items = [
        By("", child("a")),
        By("a", child("b")),
        By("a", say("m", "1")),
        By("b", say("m", "2")),
        By("a", Item::finished()),
        By("", Item::ChildEnd { id: "a", name: "aide", error: None }),
        By("", child("a")),
        By("", Item::cancelled()),
    ];
    let cut = "The run ended before this subagent did. cancelled";
    assert_eq!(
        brief(&run(plain(), items)),
        [
            "SUBAGENT_STARTED a aide",
            "SUBAGENT_STARTED b aide a",
            "TEXT_MESSAGE_START a m",
            "TEXT_MESSAGE_CONTENT a m 1",
            "TEXT_MESSAGE_START b m-2",
            "TEXT_MESSAGE_CONTENT b m-2 2",
            "TEXT_MESSAGE_END a m",
            r#"SUBAGENT_FINISHED a {"type":"success"}"#,
            "SUBAGENT_STARTED a-2 aide",
            &format!("SUBAGENT_ERROR a-2 {cut}"),
            "TEXT_MESSAGE_END b m-2",
            &format!("SUBAGENT_ERROR b {cut}"),
            r#"RUN_FINISHED t r {"type":"cancelled"}"#,
        ]
    );
}

#[test]
fn an_interrupt_follows_a_childs_renamed_call() {
    let question =
        Interrupt { id: "i".into(), tool_call_id: Some("c".into()), ..Interrupt::default() };
    let items = [By("a", call("c", "pay")), By("", Item::interrupted(vec![question]))];
    let events = run(answering(history(&["c"])), items);
    assert_eq!(value(events.last().unwrap())["outcome"]["interrupts"][0]["toolCallId"], "c-2");
}

#[test]
fn a_failed_childs_calls_fail_with_it_unless_they_are_the_clients() {
    let error = Some(PublicError::new("failed", "No."));
    let items = [
        By("a", call("c", "read")),
        By("a", call("d", "pick")),
        By("", Item::ChildEnd { id: "a", name: "aide", error }),
        By("", Item::finished()),
    ];
    let events = run(answering(json!({ "tools": [{ "name": "pick", "description": "" }] })), items);
    assert_eq!(events.iter().filter(|event| marks::is_failed(event)).count(), 1);
    assert_eq!(value(events.last().unwrap())["outcome"]["pendingToolCallIds"], json!(["d"]));
}

#[test]
fn a_finished_childs_state_is_released() {
    let mut observer = plain();
    observer
        .observe(&[By("a", call("c", "a-tool-name")), By("a", Item::tool_result("c", ""))])
        .unwrap();
    assert!(observer.export().contains("a-tool-name"));
    observer.observe(&Item::ChildEnd { id: "a", name: "", error: None }).unwrap();
    assert!(!observer.export().contains("a-tool-name"));
}

#[test]
fn each_refusal_names_its_cause() {
    let at = |kind, id| Item::Delta { message: MessageRef { kind, index: Some(0), id }, text: "x" };
    let mut observer = Observer::single_run();
    observer.observe(&at(MessageKind::Text, Some("m"))).unwrap();
    let mut refusal = |item| observer.observe(&item).unwrap_err().kind();
    assert_eq!(refusal(By("", at(MessageKind::Reasoning, None))), ErrorKind::PartKindChanged);
    assert_eq!(refusal(By("", at(MessageKind::Text, Some("n")))), ErrorKind::PartIdChanged);
    assert_eq!(refusal(By("child", Item::text("x"))), ErrorKind::RunChanged);

    observer.observe(&Item::finished()).unwrap();
    assert_eq!(observer.observe(&Item::cancelled()).unwrap(), []);
    assert_eq!(observer.observe(&Item::text("x")).unwrap_err().kind(), ErrorKind::RunEnded);
}

#[test]
fn the_host_can_end_a_run_at_any_time() {
    let (mut observer, mut events) = (plain(), Vec::new());
    observer.fail(PublicError::new("busy", "Try later."), &mut events).unwrap();
    observer.cancel(&mut events).unwrap();
    assert_eq!(brief(&events), ["RUN_ERROR Try later. busy"]);

    let mut observer = plain();
    let mut events = observer.observe(&say("m", "a")).unwrap();
    observer.cancel(&mut events).unwrap();
    assert_eq!(
        brief(&events)[2..],
        ["TEXT_MESSAGE_END m", r#"RUN_FINISHED t r {"type":"cancelled"}"#]
    );
}

#[test]
fn errors_and_bytes_reach_only_the_hosts_log() {
    #[derive(WireEvent)]
    struct Upload {
        file: Vec<u8>,
        error: io::Error,
    }

    let log = Arc::new(Mutex::new(Vec::new()));
    let hook = Arc::clone(&log);
    let observer = plain()
        .with_vendor("acme")
        .on_masked(move |error| hook.lock().unwrap().push(error.to_string()));
    let upload = AsCustom(Upload { file: vec![1, 2, 3], error: io::Error::other("secret 1") });
    let fatal = io::Error::other("secret 3");
    let rest = [call("c", "read"), Item::tool_failure("c", "secret 2"), Item::failed(&fatal)];
    let masked = r#"{"code":"internal_error","message":"The agent turn failed."}"#;
    assert_eq!(
        brief(&run(observer, [&upload as &dyn Source, &rest])),
        [
            &format!(
                r#"CUSTOM acme.Upload {{"file":{{"payload_omitted":true,"size_bytes":3}},"error":{masked}}}"#
            ),
            "TOOL_CALL_START c read c:message",
            "TOOL_CALL_END c",
            r#"TOOL_CALL_RESULT {"wire.failed":true} c:result c The tool call failed."#,
            "RUN_ERROR The agent turn failed. internal_error",
        ]
    );
    assert_eq!(*log.lock().unwrap(), ["secret 1", "secret 2", "secret 3"]);
}

#[test]
fn result_parts_hold_no_bytes_or_private_addresses() {
    let image = |source| Part::Image(MediaPart { id: None, source, metadata: None });
    let url = |url: &str| image(PartSource::Url { value: url.into(), mime_type: None });
    let parts = vec![
        url("https://a.example/x.png"),
        url("file:///srv/x.png"),
        url("data:image/png;base64,AAAA"),
        image(PartSource::Data { value: "AAA=".into(), mime_type: "image/png".into() }),
    ];
    let events = run(plain(), [call("c", "shot"), Item::tool_result("c", parts), Item::finished()]);
    let omitted = json!({ "type": "text", "text": r#"{"payload_omitted":true}"# });
    let bytes = r#"{"media_type":"image/png","payload_omitted":true,"size_bytes":2}"#;
    assert_eq!(
        value(&events[3])["content"],
        json!([
            { "type": "image", "source": { "type": "url", "value": "https://a.example/x.png" } },
            omitted,
            omitted,
            { "type": "text", "text": bytes },
        ])
    );
}

#[test]
fn state_is_a_patch_or_a_snapshot_whichever_is_smaller() {
    let long = "x".repeat(100);
    let texts = [
        json!({ "long": long, "n": 2 }),
        json!({ "long": long, "n": 2 }),
        json!({ "long": long, "n": 2, "__proto__": 1 }),
        json!({ "n": 3 }),
    ]
    .map(|state| state.to_string());
    let items = texts.iter().map(|text| Item::State(Json::parse(text).unwrap()));
    assert_eq!(
        finished(answering(json!({ "state": { "long": long, "n": 1 } })), items),
        [
            r#"STATE_DELTA [{"op":"replace","path":"/n","value":2}]"#,
            &format!("STATE_SNAPSHOT {}", texts[2]),
            r#"STATE_SNAPSHOT {"n":3}"#,
            FINISHED,
        ]
    );
}

#[test]
fn an_activity_begins_with_a_snapshot() {
    let texts = [1, 2].map(|done| json!({ "title": "x".repeat(60), "done": done }).to_string());
    let items = texts.iter().map(|text| Item::Activity {
        id: "a",
        activity_type: "plan",
        content: JsonObject::parse(text).unwrap(),
    });
    assert_eq!(
        finished(plain(), items)[..2],
        [
            &format!("ACTIVITY_SNAPSHOT a plan {}", texts[0]),
            r#"ACTIVITY_DELTA a plan [{"op":"replace","path":"/done","value":2}]"#,
        ]
    );
}

#[test]
fn a_message_snapshot_closes_what_is_open_and_masks_failures() {
    let messages = r#"[{"id":"m","role":"assistant","content":"a"},
        {"id":"m","role":"tool","toolCallId":"c","content":"secret","error":"secret"}]"#;
    let messages: Vec<Message> = wire_core::decode_value(messages).unwrap();
    let events = finished(plain(), [say("m", "a"), Item::Messages(&messages), say("m", "b")]);
    assert_eq!(events[2], "TEXT_MESSAGE_END m");
    assert!(events[3].contains(r#""id":"m-2""#) && !events[3].contains("secret"), "{}", events[3]);
    assert_eq!(events[4], "TEXT_MESSAGE_START m-3");
}

#[test]
fn an_activity_gives_up_an_id_that_a_snapshot_takes() {
    let messages: Vec<Message> =
        wire_core::decode_value(r#"[{"id":"a","role":"user","content":""}]"#).unwrap();
    let activity =
        Item::Activity { id: "a", activity_type: "plan", content: JsonObject::default() };
    let events = finished(plain(), [activity.clone(), Item::Messages(&messages), activity]);
    assert_eq!(events[2], "ACTIVITY_SNAPSHOT a-2 plan {}");
}

#[test]
fn usage_is_added_up_for_each_model_and_each_report_counts_once() {
    let usage = |id, model: &str, input, cached| Item::Usage {
        id,
        usage: TokenUsage {
            model: Some(model.into()),
            input_tokens: Some(input),
            output_tokens: Some(1),
            cached_input_tokens: cached,
            ..TokenUsage::default()
        },
    };
    let items = [
        By("", usage(Some("u"), "a", 5, None)),
        By("", usage(Some("u"), "a", 10, None)),
        By("child", usage(None, "a", 20, None)),
        By("", usage(None, "b", 3, Some(100))),
        By("", Item::finished()),
    ];
    assert_eq!(
        value(run(plain(), items).last().unwrap())["usage"],
        json!([
            { "model": "a", "inputTokens": 30, "outputTokens": 2, "totalTokens": 32 },
            { "model": "b", "inputTokens": 103, "outputTokens": 1, "totalTokens": 104, "cachedInputTokens": 100 },
        ])
    );
}
