use std::marker::PhantomData;

use insta::assert_snapshot;
use wire_core::{WireEvent, WireValue};

use crate::{data, wire};

#[derive(WireEvent)]
struct TextDelta<'a> {
    index: u32,
    delta: &'a str,
}

#[test]
fn a_struct_is_compact_in_declaration_order_with_raw_unicode() {
    let event = TextDelta { index: 12, delta: "é 潮 🙂\u{2028}\"\n\u{1}" };
    assert_eq!(
        wire(&event),
        "{\"version\":1,\"type\":\"TextDelta\",\"data\":{\"index\":12,\"delta\":\"é 潮 🙂\u{2028}\\\"\\n\\u0001\"}}"
    );
    assert_eq!((event.type_name(), event.version()), ("TextDelta", 1));
}

#[test]
fn encode_appends() {
    let mut out = b"before ".to_vec();
    wire_core::encode(&TextDelta { index: 0, delta: "" }, &mut out).unwrap();
    assert_snapshot!(String::from_utf8(out).unwrap(), @r#"before {"version":1,"type":"TextDelta","data":{"index":0,"delta":""}}"#);
}

#[test]
fn unit_tuple_and_newtype_structs() {
    #[derive(WireEvent)]
    struct Unit;
    #[derive(WireEvent)]
    struct Empty {}
    #[derive(WireEvent)]
    #[allow(dead_code)]
    struct Pair(u8, #[wire(skip)] std::time::Instant, &'static str);
    #[derive(WireEvent)]
    struct Newtype(String);

    assert_snapshot!(wire(&Unit), @r#"{"version":1,"type":"Unit","data":{}}"#);
    assert_eq!(data(&Empty {}), "{}");
    assert_eq!(data(&Pair(1, std::time::Instant::now(), "a")), r#"[1,"a"]"#);
    assert_eq!(data(&Newtype("a".into())), r#""a""#);
}

#[test]
fn generics_need_bounds_only_where_they_are_sent() {
    struct NoForm;
    #[derive(WireEvent)]
    struct Generic<'a, T: ?Sized, I: Iterator, Hidden, Failure, const N: usize = 2> {
        r#type: &'a T,
        item: Option<I::Item>,
        qualified: Vec<<I as Iterator>::Item>,
        #[wire(skip)]
        _hidden: Hidden,
        marker: PhantomData<Hidden>,
        result: Result<[u16; N], Failure>,
    }

    let event = Generic::<str, std::ops::Range<i8>, _, NoForm> {
        r#type: "t",
        item: Some(-1),
        qualified: vec![2],
        _hidden: NoForm,
        marker: PhantomData,
        result: Ok([1, 2]),
    };
    assert_snapshot!(data(&event), @r#"{"type":"t","item":-1,"qualified":[2],"marker":null,"result":{"ok":[1,2]}}"#);
}

#[test]
fn a_union_is_named_by_its_variant_or_by_the_event_that_it_wraps() {
    #[derive(WireValue)]
    struct Usage {
        tokens: u64,
    }
    #[derive(WireEvent)]
    #[wire(version = 3)]
    enum Event<'a> {
        Text(TextDelta<'a>),
        #[wire(rename = "Quoted")]
        Renamed(TextDelta<'a>),
        Spent(Usage),
        Note(String),
        Failed(std::io::Error),
        Moved(i32, i32),
        #[wire(version = 4, rename_all = "camelCase")]
        Called {
            tool_name: &'a str,
        },
        r#Done,
    }

    let text = || TextDelta { index: 0, delta: "a" };
    let events = [
        Event::Text(text()),
        Event::Renamed(text()),
        Event::Spent(Usage { tokens: 5 }),
        Event::Note("n".into()),
        Event::Failed(std::io::Error::other("secret")),
        Event::Moved(1, -1),
        Event::Called { tool_name: "ls" },
        Event::Done,
    ];
    assert_snapshot!(events.each_ref().map(wire).join("\n"), @r#"
    {"version":1,"type":"TextDelta","data":{"index":0,"delta":"a"}}
    {"version":3,"type":"Quoted","data":{"index":0,"delta":"a"}}
    {"version":3,"type":"Spent","data":{"tokens":5}}
    {"version":3,"type":"Note","data":"n"}
    {"version":3,"type":"Failed","data":{"code":"internal_error","message":"The agent turn failed."}}
    {"version":3,"type":"Moved","data":[1,-1]}
    {"version":4,"type":"Called","data":{"toolName":"ls"}}
    {"version":3,"type":"Done","data":{}}
    "#);
    assert_eq!((events[0].type_name(), events[0].version()), ("TextDelta", 1));
    assert_eq!((events[6].type_name(), events[6].version()), ("Called", 4));
}

#[test]
fn unions_nest_and_may_be_generic_or_empty() {
    #[derive(WireEvent)]
    enum Never {}
    #[derive(WireEvent)]
    enum Inner {
        Ping,
    }
    #[derive(WireEvent)]
    #[allow(dead_code)]
    enum Outer<E> {
        App(E),
        Boxed(Box<Never>),
        Child { event: E },
    }

    assert_eq!(wire(&Outer::App(Inner::Ping)), wire(&Inner::Ping));
    assert_eq!(
        data(&Outer::Child { event: Inner::Ping }),
        format!(r#"{{"event":{}}}"#, wire(&Inner::Ping))
    );
}

#[test]
fn a_struct_event_in_a_field_is_its_data() {
    #[derive(WireEvent)]
    struct Batch<'a> {
        events: Vec<TextDelta<'a>>,
    }
    let batch = Batch { events: vec![TextDelta { index: 1, delta: "a" }] };
    assert_eq!(data(&batch), r#"{"events":[{"index":1,"delta":"a"}]}"#);
}

#[test]
fn the_expansion_does_not_depend_on_names_in_scope() {
    #[allow(dead_code)]
    mod shadowed {
        struct Result;
        struct Option;
        struct Ok;
        struct Some;
        struct Value;
        trait Members {}

        #[derive(wire_core::WireEvent)]
        #[wire(decode)]
        pub struct Odd {
            pub walker: u8,
            pub members: u8,
        }
    }
    assert_eq!(data(&shadowed::Odd { walker: 1, members: 2 }), r#"{"walker":1,"members":2}"#);
}
