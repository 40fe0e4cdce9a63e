//! Recursive, generic and owning types, as applications write them.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, LinkedList};
use std::fmt::Debug;
use std::io;

use serde_json::json;
use wire_core::{DecodeEvent, Decoded, Json, JsonObject, WireEvent, WireValue};

use crate::{MASK, data, wire};

/// The event outlives the text.
#[track_caller]
fn read_back<E: WireEvent + for<'de> DecodeEvent<'de>>(event: &E) -> E {
    match wire_core::decode(&wire(event)).unwrap() {
        Decoded::Event(event) => event,
        Decoded::Unknown { type_name } => panic!("{type_name} is unknown"),
    }
}

#[track_caller]
fn round_trips<E: WireEvent + for<'de> DecodeEvent<'de> + Debug + PartialEq>(event: E) {
    assert_eq!(read_back(&event), event);
}

#[test]
fn a_union_may_hold_itself() {
    #[derive(Debug, PartialEq, WireEvent)]
    #[wire(decode)]
    enum Event {
        Done,
        Child(Box<Event>),
        Shared(std::sync::Arc<Self>),
    }
    let event = Event::Child(Box::new(Event::Done));
    assert_eq!(
        wire(&event),
        r#"{"version":1,"type":"Child","data":{"version":1,"type":"Done","data":{}}}"#
    );
    round_trips(Event::Shared(event.into()));
}

#[test]
fn static_text_is_copied_when_it_is_read() {
    #[derive(Debug, PartialEq, WireEvent)]
    #[wire(decode)]
    enum Event {
        Note(Cow<'static, str>),
        Fields {
            name: Cow<'static, str>,
            #[wire(omit_if_none)]
            absent: Option<Cow<'static, str>>,
            #[wire(omit_if_none, keep_null)]
            null: Option<Json<'static>>,
            lists: HashMap<u8, Vec<Cow<'static, str>>>,
            objects: BTreeMap<String, JsonObject<'static>>,
        },
    }
    round_trips(Event::Note("a".into()));
    round_trips(Event::Fields {
        name: "a\n".into(),
        absent: None,
        null: Some(Json::default()),
        lists: [(1, vec!["b".into()])].into(),
        objects: [("c".into(), JsonObject::default())].into(),
    });
}

#[test]
fn a_masked_string_is_read_back_as_its_public_message() {
    #[derive(WireEvent)]
    #[wire(decode)]
    struct Event(LinkedList<Result<u8, String>>);
    let Event(results) = read_back(&Event([Ok(1), Err("secret".into())].into()));
    assert_eq!(Vec::from_iter(results), [Ok(1), Err("The agent turn failed.".into())]);
}

#[test]
fn an_associated_error_is_masked() {
    trait Tool {
        type Output;
        type Error: std::error::Error;
        type Fault;
    }
    impl Tool for () {
        type Output = u8;
        type Error = io::Error;
        type Fault = io::Error;
    }
    #[derive(WireEvent)]
    struct Event<T: Tool>(T::Output, T::Error, Option<<T as Tool>::Error>, T::Fault)
    where
        T::Fault: std::error::Error;
    let error = || io::Error::other("secret");
    assert_eq!(
        data(&Event::<()>(1, error(), Some(error()), error())),
        format!("[1,{MASK},{MASK},{MASK}]")
    );
}

#[test]
fn a_variant_names_a_parameter_that_is_bound_to_a_value() {
    #[derive(Debug, PartialEq, WireEvent)]
    #[wire(decode)]
    enum Event<T: WireValue> {
        Output(T),
    }
    assert_eq!(wire(&Event::Output(7)), r#"{"version":1,"type":"Output","data":7}"#);
    round_trips(Event::Output(7));
}

#[test]
fn an_integer_has_its_range_in_the_schema() {
    #[derive(WireEvent)]
    struct Event(u8, i32, usize, i64, i128);
    assert_eq!(
        wire_core::schema::<Event>()["oneOf"][0]["properties"]["data"]["prefixItems"],
        json!([
            {"type": "integer", "minimum": 0, "maximum": 255},
            {"type": "integer", "minimum": i32::MIN, "maximum": i32::MAX},
            {"type": "integer", "minimum": 0, "maximum": u64::MAX},
            {"type": "integer", "minimum": i64::MIN, "maximum": i64::MAX},
            {"type": "integer"},
        ])
    );
}

#[test]
fn a_union_reads_back_a_shared_event_whatever_its_variants_are_called() {
    #[derive(Debug, PartialEq, WireEvent)]
    #[wire(decode)]
    struct Done;
    #[derive(Debug, PartialEq, WireEvent)]
    #[wire(decode)]
    enum Event {
        Partial { text: String },
        Error(u8),
        Ok(std::sync::Arc<Done>),
    }
    round_trips(Event::Partial { text: "a".into() });
    round_trips(Event::Ok(Done.into()));
}

#[test]
fn serde_fields_may_borrow_one_parameter_twice() {
    #[derive(WireEvent)]
    struct Event<'a, 'b, T, E>(
        #[wire(serde)] &'a T,
        #[wire(serde)] &'b T,
        #[wire(serde)] Result<T, E>,
    );
    assert_eq!(data(&Event::<u8, u8>(&1, &2, Ok(3))), r#"[1,2,{"Ok":3}]"#);
}

#[test]
fn an_omitted_option_is_read_back_behind_a_pointer() {
    #[derive(Debug, PartialEq, WireEvent)]
    #[wire(decode, omit_if_none)]
    struct Event {
        next: Box<Option<u8>>,
    }
    assert_eq!(data(&Event { next: Box::new(None) }), "{}");
    round_trips(Event { next: Box::new(None) });
}
