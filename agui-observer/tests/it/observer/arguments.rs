//! `@ag-ui/client` replaces a reopened call's arguments, and the specification appends to them, so
//! a call that has arguments is never reopened.

use agui_observer::model::Message;
use agui_observer::{ErrorKind, Item};
use serde_json::json;

use super::providers::capture_masked;
use super::{answering, brief, plain, run};

const START: Item<'static> = Item::CallStart { id: "c", name: "f" };
const END: Item<'static> = Item::CallEnd { id: "c" };

fn append(delta: &str) -> Item<'_> {
    Item::CallArgs { id: "c", delta }
}

fn observe_call_events<'a>(items: impl IntoIterator<Item = Item<'a>>) -> Vec<String> {
    let events = brief(&run(plain(), items.into_iter().chain([Item::finished()])));
    events.iter().filter_map(|event| event.strip_prefix("TOOL_CALL_")).map(str::to_owned).collect()
}

#[test]
fn a_call_ends_only_when_its_json_is_complete() {
    let arguments = r#" {"a}":["\\",{"b":"é\"]}"}],"c":1}"#;
    for (index, _) in arguments.char_indices().skip(2) {
        let (first, second) = arguments.split_at(index);
        let other = Item::CallArgs { id: "d", delta: "[" };
        let items = [START, append(first), other, END, Item::ResponseEnd, append(second), END];
        let mut events = observe_call_events(items.into_iter().chain([Item::CallEnd { id: "d" }]));
        assert_eq!(events.pop().unwrap(), "END d");
        events.retain(|event| event.split(' ').nth(1) == Some("c"));
        let expected = [&format!("ARGS c {first}"), &format!("ARGS c {second}"), "END c"];
        assert_eq!(events[1..], expected);
    }
}

#[test]
fn arguments_that_are_not_json_stay_open_until_the_result() {
    let items = [START, append("ls"), END, append(" -l"), END, Item::tool_result("c", "x")];
    assert_eq!(
        observe_call_events(items),
        ["START c f c:message", "ARGS c ls", "ARGS c  -l", "END c", "RESULT c:result c x"]
    );
}

#[test]
fn a_call_without_arguments_is_reopened() {
    let start = "START c f c:message";
    let events = observe_call_events([START, END, append("{}")]);
    assert_eq!(events, [start, "END c", start, "ARGS c {}", "END c"]);
}

#[test]
fn text_after_complete_arguments_is_logged_and_the_run_continues() {
    let (mut observer, log) = capture_masked();
    observer.observe(&[START, append("{}"), END]).unwrap();
    assert_eq!(observer.observe(&[append(" "), append("}")]).unwrap(), []);
    assert_eq!(Vec::from_iter(log.try_iter()).len(), 1);
    assert_eq!(observer.observe(&Item::tool_failure("c", "invalid JSON")).unwrap().len(), 1);
}

#[test]
fn after_a_frontend_calls_arguments_whitespace_is_dropped_and_other_text_is_rejected() {
    let mut observer = answering(json!({ "tools": [{ "name": "f", "description": "" }] }));
    observer.observe(&[START, append("{}"), END]).unwrap();
    assert_eq!(observer.observe(&[append(""), append(" \n")]).unwrap(), []);
    assert_eq!(observer.observe(&append("{}")).unwrap_err().kind(), ErrorKind::CallEnded);
}

#[test]
fn an_incomplete_call_stays_open_across_a_snapshot_that_contains_it() {
    let snapshot = r#"[{"id":"m","role":"assistant","toolCalls":[
        {"id":"c","type":"function","function":{"name":"f","arguments":"{"}}]}]"#;
    let snapshot: Vec<Message> = wire_core::decode_value(snapshot).unwrap();
    let events = observe_call_events([START, append("{"), Item::Messages(&snapshot), append("}")]);
    assert_eq!(events[1..], ["ARGS c {", "ARGS c }", "END c"]);
}
