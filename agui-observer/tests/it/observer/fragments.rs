use agui_observer::fragment::{Assembler, NAME};
use agui_observer::model::{Custom, Event};
use agui_observer::{Item, Observer};
use wire_core::{Json, JsonObject};

use super::{plain, value};

fn customs(observer: &mut Observer, text: &str, metadata: Option<&str>) -> Vec<Custom<'static>> {
    let json = serde_json::to_string(text).unwrap();
    let metadata = metadata.map(|metadata| JsonObject::parse(metadata).unwrap());
    let item =
        Item::Custom { name: "a.b", value: Json::parse(&json).unwrap(), metadata, calls: &[] };
    let events = observer.observe(&item).unwrap().into_iter();
    events
        .filter_map(|event| if let Event::Custom(custom) = event { Some(custom) } else { None })
        .collect()
}

/// The frames of `count` events of one run.
fn large(count: usize) -> Vec<Vec<Custom<'static>>> {
    let mut observer = plain();
    (0..count)
        .map(|n| customs(&mut observer, &format!("{n}{}", "é\"🙂".repeat(7000)), None))
        .collect()
}

/// The first character of each event that comes out.
fn assemble(
    assembler: &mut Assembler,
    frames: impl IntoIterator<Item = Custom<'static>>,
) -> String {
    let whole = frames.into_iter().filter_map(|frame| assembler.accept(frame));
    whole.map(|event| event.value.decode::<String>().unwrap().remove(0)).collect()
}

#[test]
fn only_an_event_over_48_kib_is_cut() {
    let fits = 48 * 1024 - r#"{"type":"CUSTOM","name":"a.b","value":""}"#.len();
    assert_eq!(customs(&mut plain(), &"x".repeat(fits), None).len(), 1);
    let frames = customs(&mut plain(), &"x".repeat(fits + 1), None);
    let last = value(&frames[12].clone().into());
    let expected = serde_json::json!({ "id": "t:r:0:1", "index": 12, "count": 13, "data": "}" });
    assert_eq!((last["name"].as_str(), &last["value"]), (Some(NAME), &expected));
}

#[test]
fn a_hidden_event_is_omitted_however_large_unless_the_host_asks() {
    let (text, hidden) = ("x".repeat(60_000), Some(r#"{"display":false}"#));
    assert_eq!(customs(&mut plain(), &text, hidden), []);
    assert_ne!(customs(&mut plain().send_hidden_events(), &text, hidden), []);
    assert_eq!(customs(&mut plain().send_hidden_events().omit_undisplayed(), &text, hidden), []);
    assert_ne!(customs(&mut plain(), &text, Some(r#"{"display":true}"#)), []);
}

#[test]
fn interleaved_events_are_put_together() {
    let [a, b] = large(2).try_into().unwrap();
    let mut assembler = Assembler::new();
    assert_eq!(assemble(&mut assembler, b.into_iter().zip(a).flat_map(<[_; 2]>::from)), "10");
    assert_eq!((assembler.gap(), assembler.pending()), (false, 0));
}

#[test]
fn any_damage_is_a_gap_and_yields_nothing() {
    type Damage = fn(&mut Vec<Custom<'static>>);
    fn rewrite(frame: &mut Custom<'static>, from: &str, to: &str) {
        frame.value =
            Json::parse(&frame.value.as_str().replacen(from, to, 1)).unwrap().into_owned();
    }
    let damages: [Damage; 8] = [
        |frames| drop(frames.remove(0)),
        |frames| drop(frames.remove(3)),
        |frames| drop(frames.pop()),
        |frames| frames.swap(1, 2),
        |frames| frames.insert(2, frames[2].clone()),
        |frames| rewrite(&mut frames[2], r#""count":"#, r#""count":1"#),
        |frames| rewrite(&mut frames[2], r#""index":2"#, r#""index":"2""#),
        |frames| rewrite(&mut frames[0], "CUSTOM", "RAW"),
    ];
    for damage in damages {
        let [mut damaged, whole] = large(2).try_into().unwrap();
        damage(&mut damaged);
        let mut assembler = Assembler::new();
        assert_eq!(assemble(&mut assembler, damaged.into_iter().chain(whole)), "1");
        assembler.finish();
        assert!(assembler.gap());
    }
}

#[test]
fn what_is_pending_is_bounded() {
    let events = large(3);
    let firsts = events.iter().map(|frames| frames[0].clone());
    let rests = events.iter().flat_map(|frames| frames[1..].to_vec());
    let mut few = Assembler::with_limits(2, usize::MAX);
    assert_eq!((assemble(&mut few, firsts.chain(rests)).as_str(), few.gap()), ("12", true));

    let mut small = Assembler::with_limits(8, 50_000);
    assert_eq!((assemble(&mut small, events[0].clone()).as_str(), small.gap()), ("", true));
    assert_eq!(small.pending(), 0);
}

#[test]
fn every_secret_id_is_replaced_whole() {
    let ids = ["session-0123456789", "sandbox-0123456789", "session-0123456789-abcdef"];
    let mut observer = ids.into_iter().fold(plain(), Observer::with_secret_id);
    assert_eq!(customs(&mut observer, &ids.join(" "), None)[0].value.as_str(), r#""t t t""#);
}
