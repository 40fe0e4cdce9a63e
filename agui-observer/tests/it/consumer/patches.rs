use agui_observer::consumer::{Consumer, Rule};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use wire_core::Limits;

use super::{Read, START, run};

fn patched(state: &Value, patches: &[Value]) -> Read {
    let deltas = patches.iter().map(|ops| json!({ "type": "STATE_DELTA", "delta": ops }));
    let events = [json!({ "type": "STATE_SNAPSHOT", "snapshot": state })].into_iter().chain(deltas);
    run(&events.map(|event| event.to_string()).collect::<Vec<_>>().join("\n"))
}

fn operation() -> impl Strategy<Value = Value> {
    const POINTERS: &[&str] = &[
        "", "/a", "/a/0", "/a/1", "/a/-", "/a/1/k", "/o", "/o/k", "/o/-", "/o/x~1y", "/n", "/new",
    ];
    const OPS: &[&str] = &["add", "add", "remove", "replace", "move", "move", "copy", "test"];
    let pick = prop::sample::select;
    let values = prop::sample::select(vec![json!(1), json!([2]), json!({ "k": 3 })]);
    (pick(OPS), pick(POINTERS), pick(POINTERS), values)
        .prop_filter("RFC 6902 leaves the removal of the root open", |&(op, path, from, _)| {
            (op, path) != ("remove", "") && (op, from) != ("move", "")
        })
        .prop_map(|(op, path, from, value)| json!({ "op": op, "path": path, "from": from, "value": value }))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_patch_applies_as_the_json_patch_crate_has_it_or_not_at_all(
        ops in prop::collection::vec(operation(), 1..5),
    ) {
        let state = json!({ "a": [1, { "k": 3 }], "o": { "k": 1, "x/y": [2] }, "n": 1 });
        let mut expected = state.clone();
        let reference: json_patch::Patch = serde_json::from_value(json!(ops)).unwrap();
        let applies = json_patch::patch_unsafe(&mut expected, &reference).is_ok();

        let read = patched(&state, &[json!(ops)]);
        prop_assert_eq!(read.consumer.state(), if applies { &expected } else { &state });
        prop_assert_eq!(read.warnings().len(), usize::from(!applies));
    }
}

/// Edits of long arrays, in and around each other, with some that fail.
fn edit_of_long_arrays() -> impl Strategy<Value = Value> {
    const POINTERS: &[&str] = &[
        "/q", "/q/0", "/q/0", "/q/1", "/q/-", "/q/0/0", "/q/1/0", "/q/511", "/q/512", "/qq/0",
        "/qq/0", "/o", "/o/0", "/o/0/0", "/o/1/0", "/o/1/0", "/o/-", "/o/1/0/0", "/none/0",
    ];
    const OPS: &[&str] = &["add", "add", "remove", "replace", "move", "move", "move", "copy"];
    let pick = prop::sample::select;
    let values = prop::sample::select(vec![json!(-1), json!([[-2]])]);
    (pick(OPS), pick(POINTERS), pick(POINTERS), values).prop_map(
        |(op, path, from, value)| json!({ "op": op, "path": path, "from": from, "value": value }),
    )
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn long_arrays_are_patched_alike_however_seldom_the_state_is_read(
        patches in prop::collection::vec(
            (prop::collection::vec(edit_of_long_arrays(), 1..3), prop::bool::weighted(0.1)),
            1..40,
        ),
    ) {
        const DEPTH: usize = 6;
        // One element short of two full chunks.
        const LENGTH: usize = 1023;
        let long: Vec<_> = (0..LENGTH).map(Value::from).collect();
        let mut expected = json!({ "q": long, "qq": long, "o": [long, long] });
        expected["q"][1] = json!(long);
        let mut consumer = Consumer::new().limits(Limits::DEFAULT.with_depth(DEPTH));
        let snapshot = json!({ "type": "STATE_SNAPSHOT", "snapshot": expected });
        for event in [START, &snapshot.to_string()] {
            consumer.push_json(event, |_, _| {}).unwrap();
        }
        for (ops, reads) in patches {
            let (mut next, mut too_deep) = (expected.clone(), false);
            let applies = ops.iter().all(|op| {
                let reference: json_patch::Patch = serde_json::from_value(json!([op])).unwrap();
                let applies = json_patch::patch_unsafe(&mut next, &reference).is_ok();
                too_deep = applies && depth(&next) > DEPTH;
                applies && !too_deep
            });
            let delta = json!({ "type": "STATE_DELTA", "delta": ops }).to_string();
            let rejected = consumer.push_json(&delta, |_, _| {}).is_err();
            // An operation may be both too deep and out of place.
            prop_assert!(rejected == too_deep || (rejected && !applies));
            if applies {
                expected = next;
            }
            if rejected {
                break;
            } else if reads {
                prop_assert_eq!(&consumer.state().as_json().to_value(), &expected);
                prop_assert_eq!(consumer.state(), &expected);
            }
        }
        prop_assert_eq!(consumer.state(), &expected);
        prop_assert_eq!(consumer.state().as_json().to_value(), expected);
    }
}

#[test]
fn an_array_keeps_its_order_as_it_grows_and_drains() {
    let (mut expected, mut patches) = (Vec::new(), Vec::new());
    for value in 0..3000 {
        let index = value * 7919 % (expected.len() + 1);
        expected.insert(index, value);
        patches.push(json!([{ "op": "add", "path": format!("/{index}"), "value": value }]));
    }
    for index in [600; 2000] {
        expected.remove(index);
        patches.push(json!([{ "op": "remove", "path": format!("/{index}") }]));
    }
    assert_eq!(patched(&json!([]), &patches).consumer.state(), &json!(expected));
}

#[test]
fn a_large_value_that_grew_since_its_last_move_is_measured_again() {
    let nested = (0..125).fold(json!(0), |inner, _| json!([inner]));
    let moves = |from: &str, path: &str| json!([{ "op": "move", "from": from, "path": path }]);
    let grow = json!([{ "op": "add", "path": "/a/-", "value": [] }, { "op": "add", "path": "/a/300/-", "value": nested }]);
    let shrink = json!([{ "op": "remove", "path": "/a/300" }]);
    let state = json!({ "a": vec![0; 300], "b": {} });
    let mut patches = vec![moves("/a", "/b/a"), moves("/b/a", "/a"), grow, moves("/a", "/b/a")];
    assert_eq!(patched(&state, &patches).rejection(), Some((Rule::Limit1, 6)));
    patches.insert(3, shrink);
    assert_eq!(patched(&state, &patches).rejection(), None);
}

#[test]
fn a_test_compares_numbers_by_value() {
    let ops = json!([{ "op": "test", "path": "", "value": { "n": [1.0] } }]);
    assert_eq!(patched(&json!({ "n": [1] }), &[ops]).warnings(), []);
}

#[test]
fn a_removal_keeps_the_order_of_keys() {
    let read =
        patched(&json!({ "a": 1, "b": 2, "c": 3 }), &[json!([{ "op": "remove", "path": "/a" }])]);
    assert_eq!(read.consumer.state().to_string(), r#"{"b":2,"c":3}"#);
}

#[test]
fn patches_cannot_nest_the_state_without_end() {
    let wrap = json!([
        { "op": "add", "path": "/b", "value": {} },
        { "op": "move", "from": "/a", "path": "/b/a" },
        { "op": "move", "from": "/b", "path": "/a" },
    ]);
    assert_eq!(
        patched(&json!({ "a": 1 }), &vec![wrap; 200]).rejection(),
        Some((Rule::Limit1, 130))
    );
}

#[test]
fn a_raised_depth_limit_holds_for_the_state_too() {
    let nested = "[".repeat(150) + &"]".repeat(150);
    let mut consumer = Consumer::new().limits(Limits::DEFAULT.with_depth(200));
    for event in [START, &format!(r#"{{"type":"STATE_SNAPSHOT","snapshot":{nested}}}"#)] {
        consumer.push_json(event, |_, _| {}).unwrap();
    }
    assert_eq!(consumer.state().to_string(), nested);
}

#[test]
fn copies_that_replace_each_other_never_reach_the_limit() {
    let copy = json!([{ "op": "copy", "from": "/now", "path": "/before" }]);
    let read = patched(&json!({ "now": "x".repeat(1 << 20) }), &vec![copy; 100]);
    assert_eq!(read.consumer.outcome().name(), "success");
}
