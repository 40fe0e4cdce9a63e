//! A request takes at most four times its size in memory, whatever its shape.
//!
//! `WIRE_INPUT_MIB` sets the size. The default is small enough for a debug build.

use agui_observer::consumer::{Rule, read_input};
use agui_observer::model::{Json, PatchOp};
use agui_observer::{Item, Observer};
use wire_core::WireEvent;

const MAX_ITEM_COUNT: usize = 100_000;
/// The request size at which [`MAX_ITEM_COUNT`] items must fit.
const FULL_SIZE_MIB: usize = 29;

fn get_size_mib() -> usize {
    std::env::var("WIRE_INPUT_MIB").map_or(2, |size| size.parse().unwrap())
}

/// A list of about the request size.
fn build_list(item: impl Fn(usize) -> String) -> String {
    let (mut list, size_bytes) = (item(0), get_size_mib() << 20);
    for index in 1.. {
        if list.len() >= size_bytes {
            break;
        }
        list.extend([",", &item(index)]);
    }
    list
}

fn build_request(members: &str) -> String {
    format!(r#"{{"threadId":"t","runId":"r","messages":[],{members}}}"#)
}

/// Runs `work`, and fails if its peak memory and the body exceed four times the body.
#[track_caller]
fn assert_bounded(shape: &str, body: &str, work: impl FnOnce()) {
    let peak_bytes = allocation_counter::measure(work).bytes_max as usize + body.len();
    println!("{:.2}x {shape}", peak_bytes as f64 / body.len() as f64);
    assert!(peak_bytes <= 4 * body.len(), "{shape}: {peak_bytes} bytes for {}", body.len());
}

#[track_caller]
fn assert_bounded_start(shape: &str, members: &str) {
    let body = build_request(members);
    assert_bounded(shape, &body, || {
        let input = read_input(&body).unwrap().value;
        Observer::new().for_input(&input).observe(&Item::Start).unwrap();
    });
}

#[test]
fn a_large_state_is_read_patched_and_diffed() {
    let array = |item: &str| format!("[{}]", build_list(|_| item.to_owned()));
    let wide_object = format!("{{{}}}", build_list(|index| format!(r#""{index:x}":1"#)));
    let shapes = [
        ("nested arrays", array("[1]"), "/data/7/0"),
        ("digits", array("1"), "/data/7"),
        ("objects", array(r#"{"a":1}"#), "/data/7/a"),
        ("spaced", array(" [ 1 ]"), "/data/7/0"),
        ("escapes", array(r#""\n""#), "/data/7"),
        ("wide object", wide_object, "/data/7"),
    ];
    for (shape, data, path) in shapes {
        let state = format!(r#"{{"data":{data}}}"#);
        let body = build_request(&format!(r#""state":{state}"#));
        let patch = format!(r#"[{{"op":"replace","path":"{path}","value":2}}]"#);
        let patch: Vec<PatchOp> = wire_core::decode_value(&patch).unwrap();
        let mut changed = Json::parse(&state).unwrap().into_owned();
        changed.replace(path, 2.into()).unwrap();
        let changed = changed.to_compact();

        let items = [("patch", Item::StatePatch(&patch)), ("diff", Item::State(changed))];
        for (action, item) in items {
            assert_bounded(&format!("{shape}, {action}"), &body, || {
                let input = read_input(&body).unwrap().value;
                let events = Observer::new().for_input(&input).observe(&item).unwrap();
                assert_eq!(events[1].type_name(), "STATE_DELTA", "{shape}");
            });
        }
    }
}

#[test]
fn a_diff_with_a_change_in_every_element_is_abandoned_early() {
    let build_state = |value| format!("[{}]", build_list(|_| format!(r#"["{:030}",{value}]"#, 0)));
    let body = build_request(&format!(r#""state":{}"#, build_state(1)));
    let changed = Json::parse(&build_state(2)).unwrap().into_owned();
    assert_bounded("all changed", &body, || {
        let input = read_input(&body).unwrap().value;
        Observer::new().for_input(&input).observe(&Item::State(changed)).unwrap();
    });
}

#[test]
fn open_json_stays_text_in_every_field() {
    let data = format!(r#"{{"a":[{}]}}"#, build_list(|_| "[1]".to_owned()));
    let binary = r#"{"type":"binary","mimeType":"image/png","data":"AA=="}"#;
    for template in [
        r#""forwardedProps":$"#,
        r#""unknown":$"#,
        r#""tools":[{"name":"","description":"","parameters":$}]"#,
        r#""resume":[{"interruptId":"","status":"resolved","payload":$}]"#,
        r#""messages":[{"id":"","role":"assistant","metadata":$}]"#,
        r#""messages":[{"id":"","role":"activity","activityType":"","content":$}]"#,
        r#""messages":[{"id":"","role":"user","content":[{"type":"text","text":"","metadata":$},@]}]"#,
    ] {
        assert_bounded_start(template, &template.replace('@', binary).replace('$', &data));
    }
}

#[test]
fn long_strings_and_unknown_members_are_bounded() {
    let text = build_list(|_| r"a line\n".to_owned());
    for template in [
        r#""messages":[{"id":"","role":"user","content":"$"}]"#,
        r#""messages":[{"id":"","role":"user","content":[{"type":"binary","mimeType":"a/b","data":"$"}]}]"#,
        r#""$":1"#,
    ] {
        assert_bounded_start(template, &template.replace('$', &text));
    }
    assert_bounded_start("unknown members", &build_list(|index| format!(r#""{index:x}":1"#)));
}

/// A member that contains the list `$`, an item in which `$` is a string, and its item count.
const LISTS: [(&str, &str, usize); 9] = [
    (r#""messages":[$]"#, r#"{"id":"$","role":"assistant"}"#, 1),
    (r#""messages":[$]"#, r#"{"id":"$","role":"user","content":[{"type":"text","text":""}]}"#, 2),
    (
        r#""messages":[$]"#,
        r#"{"id":"","role":"assistant","toolCalls":[{"id":"$","type":"function","function":{"name":"","arguments":""}}]}"#,
        2,
    ),
    (
        r#""messages":[{"id":"","role":"assistant","toolCalls":[$]}]"#,
        r#"{"id":"$","type":"function","function":{"name":"","arguments":""}}"#,
        1,
    ),
    (r#""messages":[{"id":"","role":"user","content":[$]}]"#, r#"{"type":"text","text":"$"}"#, 1),
    (
        r#""messages":[{"id":"","role":"user","content":[$]}]"#,
        r#"{"type":"binary","mimeType":"a/b","url":"$"}"#,
        1,
    ),
    (r#""tools":[$]"#, r#"{"name":"$","description":""}"#, 1),
    (r#""context":[$]"#, r#"{"description":"","value":"$"}"#, 1),
    (r#""resume":[$]"#, r#"{"interruptId":"$","status":"resolved"}"#, 1),
];

#[test]
fn the_largest_allowed_item_count_is_bounded() {
    for (member, item, item_count) in LISTS {
        let count = (MAX_ITEM_COUNT - 1) / item_count * get_size_mib() / FULL_SIZE_MIB;
        let width = (get_size_mib() << 20) / count - item.len();
        let build_item = |index| item.replace('$', &format!("{index:0width$}"));
        let items = Vec::from_iter((0..count).map(build_item));
        assert_bounded_start(item, &member.replace('$', &items.join(",")));
    }
}

#[test]
fn too_many_items_are_rejected_before_they_are_decoded() {
    for (member, item, item_count) in LISTS {
        let items = vec![item.replace('$', ""); MAX_ITEM_COUNT / item_count + 1];
        let body = build_request(&member.replace('$', &items.join(",")));
        assert_bounded(item, &body, || {
            let fault = read_input(&body).unwrap_err();
            assert_eq!(fault.rule, Rule::Limit1);
            assert!(fault.message.ends_with("the limit is 100000"), "{}", fault.message);
        });
    }
}
