//! Whatever states and patches a source gives, the client ends up with the source's state.

use agui_observer::model::{Event, PatchOp, RunAgentInput};
use agui_observer::{Draft, ErrorKind, Item, Observer, Verdict, consumer};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};
use wire_core::{Json, WireEvent};

use super::arbitrary::runner;
use super::properties::cases;
use super::{answering, brief};

const LONG: &str =
    "................................................................................";

fn patch(operations: Value) -> Vec<PatchOp> {
    wire_core::decode_value(&operations.to_string()).unwrap()
}

fn replace(path: &str, value: u8) -> Vec<PatchOp> {
    patch(json!([{ "op": "replace", "path": path, "value": value }]))
}

fn starting_from(state: Value) -> Observer {
    let mut observer = answering(json!({ "state": state }));
    observer.observe(&Item::Start).unwrap();
    observer
}

/// What one item sends.
fn sent(observer: &mut Observer, item: Item<'_>) -> String {
    let mut events = observer.observe(&item).unwrap();
    events.splice(..0, events.first().cloned());
    brief(&events).join("\n")
}

fn set(observer: &mut Observer, text: &str) -> String {
    sent(observer, Item::State(Json::parse(text).unwrap()))
}

fn document() -> impl Strategy<Value = Value> {
    let leaves =
        json!([0, 1, 12, -1.5, null, true, "", "é", "è", "a\",]}", LONG.repeat(4), [], {}]);
    select(leaves.as_array().unwrap().clone()).prop_recursive(3, 40, 8, |inner| {
        let key = select(&["a", "ab", "", "é", "è", "a/b~", "\"", "0"][..]).prop_map(String::from);
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..8).prop_map(Value::Array),
            prop::collection::vec((key, inner), 0..8).prop_map(Value::from_iter),
        ]
    })
}

/// Follows `way` into `state`, and changes what is there.
fn edit(state: &mut Value, way: &[Index], how: u8, new: Value) {
    let Some((step, rest)) = way.split_first() else { return *state = new };
    match (state, rest.len(), how) {
        (Value::Array(items), 0, 0) => items.insert(step.index(items.len() + 1), new),
        (Value::Object(members), 0, 0) => drop(members.insert(format!("k{new:.9}"), new)),
        (Value::Object(members), 0, 1) => drop(members.insert(members.len().to_string(), new)),
        (Value::Array(items), ..) if !items.is_empty() => match step.index(items.len()) {
            at if rest.is_empty() && how == 3 => drop(items.remove(at)),
            at => edit(&mut items[at], rest, how, new),
        },
        (Value::Object(members), ..) if !members.is_empty() => {
            let key = members.keys().nth(step.index(members.len())).unwrap().clone();
            match rest.is_empty() && how == 3 {
                true => drop(members.remove(&key)),
                false => edit(&mut members[&key], rest, how, new),
            }
        }
        (other, ..) => *other = new,
    }
}

/// The text of `value`, with the members of each object rotated by `count` positions.
fn rotate_keys(value: &Value, count: usize) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(|it| rotate_keys(it, count))).join(","))
        }
        Value::Object(members) if !members.is_empty() => {
            let write = |(key, value)| format!("{}:{}", json!(key), rotate_keys(value, count));
            let mut texts = Vec::from_iter(members.iter().map(write));
            texts.rotate_left(count % members.len());
            format!("{{{}}}", texts.join(","))
        }
        scalar => scalar.to_string(),
    }
}

#[test]
fn the_client_follows_any_series_of_states() {
    let change = (prop::collection::vec(any::<Index>(), 1..4), 0..5u8, document());
    let versions = prop::collection::vec(prop::collection::vec(change, 0..3), 1..8);
    let result = runner(cases(200)).run(&(document(), versions), |(first, versions)| {
        // The padding makes nearly every patch the smaller choice.
        let mut state = json!({ "it": first, "pad": LONG.repeat(200), "n": 0 });
        let (mut observer, mut client) = (Observer::new(), consumer::Consumer::new());
        for (n, changes) in versions.into_iter().enumerate() {
            changes.into_iter().for_each(|(way, how, new)| edit(&mut state["it"], &way, how, new));
            let text = rotate_keys(&state, n / 2);
            let mut events = observer.observe(&Item::State(Json::parse(&text)?))?;
            let is_snapshot = |event: &Event<'_>| event.type_name() == "STATE_SNAPSHOT";
            prop_assert!(
                n == 0 || !events.iter().any(is_snapshot) || state["it"].to_string().len() > 999
            );
            if n % 3 == 2 {
                state["n"] = n.into();
                events.extend(observer.observe(&Item::StatePatch(&replace("/n", n as u8)))?);
            }
            events.iter().try_for_each(|event| client.push_event(event, |_, _| {}))?;
            prop_assert_eq!(client.state(), &state);
        }
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn key_order_and_escapes_are_no_change() {
    let mut observer = starting_from(json!({ "a": "é", "b": 1.5, "c": LONG }));
    assert_eq!(set(&mut observer, &format!(r#"{{"c":"{LONG}","b":1.5,"a":"\u00e9"}}"#)), "");
}

#[test]
fn a_repeated_key_is_sent_as_a_snapshot() {
    let mut observer = starting_from(json!({ "a": 1, "pad": LONG }));
    for last in [2, 3] {
        let state = format!(r#"{{"a":{},"pad":"{LONG}","a":2}}"#, last - 1);
        assert!(set(&mut observer, &state).starts_with("STATE_SNAPSHOT"));
    }
}

#[test]
fn a_patch_is_sent_only_if_it_applies_and_a_refusal_takes_it_back() {
    let mut observer = starting_from(json!({ "a": 0, "b": 0, "pad": LONG.repeat(9) }));
    let (first, second, missing) = (replace("/a", 1), replace("/b", 1), replace("/c", 1));
    let delta = r#"STATE_DELTA [{"op":"replace","path":"/a","value":1}]"#;
    assert_eq!(sent(&mut observer, Item::StatePatch(&first)), delta);

    let refusal = observer.observe(&[Item::StatePatch(&second), Item::StatePatch(&missing)]);
    let refusal = refusal.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Patch);
    assert!(refusal.to_string().contains("/c"), "{refusal}");

    let mut restored = Observer::new().restore(&observer.export()).unwrap();
    let same = json!({ "a": 1, "b": 0, "pad": LONG.repeat(9) }).to_string();
    assert_eq!([set(&mut observer, &same), set(&mut restored, &same)], ["", ""]);
}

#[test]
fn a_patch_becomes_a_snapshot_where_the_client_could_not_apply_it() {
    let add = |path: &str| patch(json!([{ "op": "add", "path": path, "value": 1 }]));
    let mut unknown = Observer::new();
    unknown.observe(&Item::Start).unwrap();
    assert_eq!(sent(&mut unknown, Item::StatePatch(&add("/a"))), r#"STATE_SNAPSHOT {"a":1}"#);
    let guarded = sent(&mut unknown, Item::StatePatch(&add("/__proto__")));
    assert_eq!(guarded, r#"STATE_SNAPSHOT {"a":1,"__proto__":1}"#);
}

#[test]
fn the_patch_after_an_omitted_one_starts_from_what_the_client_has() {
    let state = json!({ "a": 0, "b": 0, "pad": LONG.repeat(9) });
    let mut observer = starting_from(state).with_processor(|draft: &mut Draft| {
        let omits = matches!(draft.event(), Event::StateDelta(event) if event.delta.len() == 1);
        Ok(if omits { Verdict::Omit } else { Verdict::Keep })
    });
    assert_eq!(sent(&mut observer, Item::StatePatch(&replace("/a", 1))), "");
    assert_eq!(
        sent(&mut observer, Item::StatePatch(&replace("/b", 2))),
        r#"STATE_DELTA [{"op":"replace","path":"/a","value":1},{"op":"replace","path":"/b","value":2}]"#
    );
}

#[test]
fn memory_does_not_grow_with_patches() {
    let mut observer = starting_from(json!({ "a": 0, "pad": LONG }));
    (0..=200).for_each(|n| drop(observer.observe(&Item::StatePatch(&replace("/a", n))).unwrap()));
    assert!(observer.export().len() < 2000);
}

#[test]
fn a_null_state_in_the_input_is_no_state() {
    let input = RunAgentInput { state: Some(Json::default()), ..RunAgentInput::default() };
    let mut observer = Observer::new().for_input(&input);
    observer.observe(&Item::Start).unwrap();
    let add = patch(json!([{ "op": "add", "path": "/a", "value": 1 }]));
    assert_eq!(sent(&mut observer, Item::StatePatch(&add)), r#"STATE_SNAPSHOT {"a":1}"#);
}

#[test]
fn patches_at_the_front_of_a_long_array_are_kept() {
    let queue = |first: u32| json!({ "queue": (first..2000).collect::<Vec<_>>() });
    let mut observer = starting_from(queue(0));
    let pop = patch(json!([{ "op": "remove", "path": "/queue/0" }]));
    // Enough for the patches to outweigh the state once.
    (0..300).for_each(|_| drop(observer.observe(&Item::StatePatch(&pop)).unwrap()));
    let mut restored = Observer::new().restore(&observer.export()).unwrap();
    let same = queue(300).to_string();
    assert_eq!([set(&mut observer, &same), set(&mut restored, &same)], ["", ""]);
}
