//! A model response's calls, and the text around them, fold into one assistant message.

use agui_observer::consumer::Consumer;
use agui_observer::model::{Event, Message, MessageBody};
use agui_observer::{Draft, Item, Line, MessageKind, MessageRef, Observer, Verdict};
use serde_json::{Value, json};

use super::items::By;
use super::{answering, fixture, lines, plain, run, run_lines};

/// The folded history: `TEXT[CALLS]` for an assistant message, `=CALL` for a result and `~TEXT` for
/// reasoning.
#[track_caller]
fn fold_history(events: &[Event<'_>]) -> Vec<String> {
    let mut consumer = Consumer::new();
    for event in events {
        consumer.push_event(event, |_, _| {}).unwrap();
    }
    assert_eq!(consumer.warnings(), []);
    let describe_message = |message: &Message| match &message.body {
        MessageBody::Assistant { content, tool_calls, .. } => {
            let ids: Vec<_> = tool_calls.iter().flatten().map(|call| &*call.id).collect();
            format!("{}[{}]", content.as_deref().unwrap_or_default(), ids.join(" "))
        }
        MessageBody::Tool { tool_call_id, .. } => format!("={tool_call_id}"),
        MessageBody::Reasoning { content, .. } => format!("~{content}"),
        other => panic!("unexpected message {other:?}"),
    };
    consumer.messages().map(describe_message).collect()
}

#[track_caller]
fn fold_items<'a>(observer: Observer, items: impl IntoIterator<Item = Item<'a>>) -> Vec<String> {
    fold_history(&run(observer, items.into_iter().chain([Item::finished()])))
}

fn start_call(id: &str) -> Item<'_> {
    Item::CallStart { id, name: "read" }
}

#[test]
fn parallel_calls_share_a_message_and_start_no_text() {
    let events = run_lines(plain(), &fixture("axio/parallel-calls.jsonl"));
    assert_eq!(fold_history(&events), ["[c1 c2]"]);
    assert!(!lines(&events).contains("TEXT_MESSAGE"));

    let history = fold_history(&run_lines(plain(), &fixture("a13n/tool-parallel.jsonl")));
    assert_eq!((history.len(), history[0].split(' ').count()), (5, 3), "{history:?}");
}

#[test]
fn text_and_reasoning_around_calls_do_not_split_the_message() {
    let references: [fn(u64, &'static str) -> MessageRef<'static>; 3] = [
        |_, _| MessageRef::latest(MessageKind::Text),
        |index, _| MessageRef::at(MessageKind::Text, index),
        |_, id| MessageRef::named(MessageKind::Text, id),
    ];
    for create_reference in references {
        let write = |index, text| Item::Delta { message: create_reference(index, text), text };
        let items = [
            write(0, "x"),
            Item::reasoning("1"),
            start_call("a"),
            Item::reasoning("2"),
            write(1, "y"),
            start_call("b"),
            write(2, "z"),
        ];
        assert_eq!(fold_items(plain(), items), ["xyz[a b]", "~1", "~2"]);
        let items = [start_call("a"), write(0, "x"), start_call("b"), Item::refusal("y")];
        assert_eq!(fold_items(plain(), items), ["xy[a b]"]);
    }
}

#[test]
fn the_next_response_gets_a_new_message() {
    let items = [
        start_call("a"),
        start_call("b"),
        Item::tool_result("a", ""),
        Item::tool_result("b", ""),
        start_call("c"),
        Item::ResponseEnd,
        Item::text("x"),
        Item::ResponseEnd,
        start_call("d"),
    ];
    assert_eq!(fold_items(plain(), items), ["[a b]", "=a", "=b", "[c]", "x[]", "[d]"]);
}

#[test]
fn no_message_separates_a_frontend_call_from_the_result_that_the_client_appends() {
    let observer = answering(json!({ "tools": [{ "name": "pick", "description": "" }] }));
    let items = [
        Item::CallStart { id: "a", name: "pick" },
        start_call("b"),
        Item::tool_result("b", ""),
        start_call("c"),
        Item::tool_result("c", ""),
        Item::text("x"),
    ];
    assert_eq!(fold_items(observer, items), ["x[a b c]", "=b", "=c"]);
}

#[test]
fn the_attempt_after_a_rejected_a13n_response_gets_a_new_message() {
    let create_call = |id| {
        let part = json!({ "tool_name": "f", "tool_call_id": id, "part_kind": "tool-call" });
        json!({ "index": 0, "part": part, "event_kind": "part_end" })
    };
    let rejection = json!({ "event_kind": "model_response_rejected" });
    let mut observer = plain();
    let mut events = Vec::new();
    for event in [create_call("a"), rejection, create_call("b")] {
        let time = "2027-01-01T00:00:00Z";
        let line = json!({ "thread_id": "t", "run_id": "r", "sequence": 0, "occurred_at": time, "event": event });
        observer.observe_into(&Line(&line.to_string()), &mut events).unwrap();
    }
    assert_eq!(fold_history(&events), ["[a]", "=a", "[b]"]);
}

#[test]
fn each_subagent_has_its_own_message() {
    let calls = [("", "a"), ("one", "b"), ("two", "c"), ("", "d"), ("one", "e"), ("two", "f")];
    let items = calls.map(|(agent, id)| By(agent, start_call(id)));
    let rest = [By("one", Item::text("x")), By("", Item::cancelled())];
    let events = run(plain(), items.into_iter().chain(rest));
    assert_eq!(fold_history(&events), ["[a d]", "x[b e]", "[c f]"]);
}

#[test]
fn signed_text_is_not_extended() {
    let signature = Item::Signature { message: MessageRef::latest(MessageKind::Text), value: "s" };
    let items = [Item::text("x"), signature, start_call("a"), Item::text("y"), start_call("b")];
    assert_eq!(fold_items(plain(), items), ["x[a b]", "y[]"]);
}

#[test]
fn omitted_text_and_calls_are_no_parent() {
    let observer = plain().with_processor(|draft: &mut Draft| {
        Ok(match draft.event() {
            Event::TextMessageStart(_) => Verdict::Omit,
            Event::ToolCallStart(start) if start.tool_call_id == "secret" => Verdict::Omit,
            _ => Verdict::Keep,
        })
    });
    let text = Item::Delta { message: MessageRef::named(MessageKind::Text, "m"), text: "secret" };
    let snapshot: Vec<Message> =
        wire_core::decode_value(r#"[{"id":"m","role":"assistant","content":"secret"}]"#).unwrap();
    let items = [
        Item::text("secret"),
        start_call("secret"),
        start_call("a"),
        text,
        start_call("b"),
        Item::ResponseEnd,
        Item::Messages(&snapshot),
        Item::finished(),
    ];
    let events = run(observer, items);
    assert_eq!(fold_history(&events[..events.len() - 2]), ["[a b]"]);
    assert!(!lines(&events).contains("secret"));
}

#[test]
fn a_version_1_export_continues_its_response() {
    for line in fixture("observer-exports-v1.jsonl").lines() {
        let case: Value = line.parse().unwrap();
        let source = fixture(case["source"].as_str().unwrap());
        let line_count = usize::try_from(case["line_count"].as_u64().unwrap()).unwrap();
        let sent = case["sent"].to_string();
        let mut events: Vec<Event<'_>> = wire_core::decode_value(&sent).unwrap();

        let mut restored = Observer::new().restore(case["export"].as_str().unwrap()).unwrap();
        for line in source.split_terminator('\n').skip(line_count) {
            events.extend(restored.observe(&Line(line)).unwrap());
        }
        let actual = fold_history(&events);
        let expected = fold_history(&run_lines(plain(), &source));
        // What was sent before the export stays in the messages that version 1 gave it.
        match sent.matches("TOOL_CALL_START").count() {
            0 => assert_eq!(actual, expected),
            1 => assert_eq!(get_call_groups(&actual), get_call_groups(&expected)),
            _ => assert_eq!(actual.last(), expected.last()),
        }
    }
}

fn get_call_groups(history: &[String]) -> Vec<&str> {
    let groups = history.iter().filter_map(|message| Some(message.rsplit_once('[')?.1));
    groups.filter(|group| *group != "]").collect()
}
