use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use agui_observer::{ErrorKind, Item, Line, Observer, Source};
use futures_core::Stream;
use serde_json::{Value, json};
use wire_core::JsonObject;

use super::{arbitrary, fixture, lines as lines_of, plain};

/// Gives its items, and then ends or waits forever.
struct History<'a> {
    items: std::vec::IntoIter<Item<'a>>,
    ends: bool,
}

impl<'a> Stream for History<'a> {
    type Item = Item<'a>;

    fn poll_next(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Item<'a>>> {
        match self.items.next() {
            None if !self.ends => Poll::Pending,
            next => Poll::Ready(next),
        }
    }
}

#[test]
fn an_observer_can_move_between_threads() {
    fn is_shared(_: impl Send + Sync) {}
    is_shared(Observer::new());
}

#[test]
fn a_snapshot_needs_retention_and_a_range_within_it() {
    assert_eq!(plain().snapshot(..).unwrap_err().kind(), ErrorKind::Misuse);
    let mut observer = plain().retain_events();
    let events = observer.observe(&Item::text("a")).unwrap();
    assert_eq!(observer.snapshot(..).unwrap(), events);
    assert_eq!(observer.snapshot(1..2).unwrap(), events[1..2]);
    assert_eq!(observer.snapshot(2..4).unwrap_err().kind(), ErrorKind::Misuse);
}

#[test]
fn memory_does_not_grow_with_tokens() {
    let mut observer = plain();
    let mut size_after = |tokens| {
        (0..tokens).for_each(|_| observer.observe_into(&Item::text("a"), &mut ()).unwrap());
        observer.export().len()
    };
    assert_eq!(size_after(1000), size_after(8000));
}

#[test]
fn resuming_is_all_or_nothing_and_needs_a_fresh_observer() {
    let mut observer = plain().retain_events();
    let broken = [Ok(Item::text("a")), Err("the store is down")];
    assert_eq!(observer.resume(broken).unwrap_err().to_string(), "the store is down");
    assert_eq!(observer.export(), plain().export());

    observer.resume([Item::text("a")]).unwrap();
    assert_eq!(observer.event_count(), 3);
    assert_eq!(observer.observe(&Item::text("b")).unwrap().len(), 1);
    assert_eq!(observer.resume([Item::text("a")]).unwrap_err().kind(), ErrorKind::Misuse);
}

#[test]
fn a_stream_resumes_only_if_it_is_read_to_its_end() {
    for (ends, events_of_next_token) in [(true, 1), (false, 3)] {
        let mut observer = plain();
        let history = History { items: vec![Item::text("a")].into_iter(), ends };
        let context = &mut Context::from_waker(Waker::noop());
        assert_eq!(pin!(observer.resume_stream(history)).poll(context).is_ready(), ends);
        assert_eq!(observer.observe(&Item::text("b")).unwrap().len(), events_of_next_token);
    }
}

/// The fixture was exported at the cut, where every table of the state has rows.
#[test]
fn state_of_format_version_1_opens() {
    const CUT: usize = 54;
    let source = fixture("a13n/child-parallel.jsonl");
    let lines: Vec<_> = source.lines().map(Line).collect();
    let axio = [
        r#"{"version":1,"type":"ToolUseStart","data":{"index":0,"tool_use_id":"old","name":"pick"}}"#,
        r#"{"version":1,"type":"ReasoningSignature","data":{"index":1,"signature":"half"}}"#,
    ]
    .map(Line);
    let documents = [1, 2].map(|n| format!(r#"{{"n":{n},"pad":"{}"}}"#, ".".repeat(60)));
    let [before, after] = documents.each_ref().map(|text| {
        let content = JsonObject::parse(text).unwrap();
        let activity =
            Item::Activity { id: "plan", activity_type: "plan", content: content.clone() };
        [Item::StepStart("step"), Item::State(content.into()), activity]
    });

    let patch: Vec<_> = wire_core::decode_value(r#"[{"op":"add","path":"/m","value":0}]"#).unwrap();
    // The object of a frontend call waits when another part displaces it.
    let withheld = json!({ "index": 9, "next_part_kind": "text", "event_kind": "part_end", "part": {
        "tool_name": "pick", "args": { "a": 1 }, "tool_call_id": "held", "part_kind": "tool-call",
    } });
    let mut held: Value = lines[0].0.parse().unwrap();
    held["event"] = withheld;

    let mut live = Observer::new().for_input(&arbitrary::input());
    let (held, patch) = (held.to_string(), Item::StatePatch(&patch));
    live.resume([&&lines[..CUT] as &dyn Source, &before, &patch, &Line(&held), &axio]).unwrap();
    let mut restored = Observer::new().restore(&fixture("observer-state-v1.json")).unwrap();
    let rest = [&after as &dyn Source, &axio, &&lines[CUT..]];
    // Version 1 gave calls no parent, so the message of its last call has that call's id.
    let expected = lines_of(&live.observe(&rest).unwrap()).replace("call_a:message", "old-2");
    assert_eq!(lines_of(&restored.observe(&rest).unwrap()), expected);
    assert!(restored.has_ended());
}

#[test]
fn other_state_is_refused_with_the_reason() {
    let refusal = |text: &str| Observer::new().restore(text).unwrap_err().to_string();
    let state = fixture("observer-state-v1.json");
    assert!(refusal(&state.replace(r#""version":1"#, r#""version":3"#)).contains("version 3"));
    assert!(refusal(&state[..200]).starts_with("not observer state"));
    assert!(refusal("{}").starts_with("not observer state"));
}
