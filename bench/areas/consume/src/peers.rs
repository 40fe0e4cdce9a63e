//! The library beside the fastest Rust peers.

use std::borrow::Cow;
use std::hint::black_box;

use ag_ui::client::transport::SseDecoder;
use ag_ui::client::{Applier, Verifier};
use agui_observer::consumer::Consumer;
use agui_observer::model::Event;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use timing::Race;
use wire_core::{Decoded, Encoder};

use crate::READ;
use crate::streams::{self, Run};

const EVENTS: usize = 20_000;

/// Only the events and fields of the mix, borrowed: the least that a user of serde could write.
#[derive(Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "SCREAMING_SNAKE_CASE", rename_all_fields = "camelCase")]
enum Tagged<'a> {
    TextMessageContent {
        message_id: &'a str,
        #[serde(borrow)]
        delta: Cow<'a, str>,
    },
    ToolCallArgs {
        tool_call_id: &'a str,
        #[serde(borrow)]
        delta: Cow<'a, str>,
    },
    TextMessageStart {
        message_id: &'a str,
        role: &'a str,
    },
    TextMessageEnd {
        message_id: &'a str,
    },
    ToolCallStart {
        tool_call_id: &'a str,
        tool_call_name: &'a str,
    },
    ToolCallEnd {
        tool_call_id: &'a str,
    },
    ToolCallResult {
        message_id: &'a str,
        tool_call_id: &'a str,
        content: String,
    },
    RunStarted {
        thread_id: &'a str,
        run_id: &'a str,
        protocol_version: &'a str,
    },
    RunFinished {
        thread_id: &'a str,
        run_id: &'a str,
    },
}

fn ours(json: &str) -> Event<'_> {
    match wire_core::decode(json) {
        Ok(Decoded::Event(event)) => event,
        other => panic!("{other:?}"),
    }
}

pub fn decode() {
    race_decoders("Decode AG-UI, token mix", &Run::new(streams::token_mix, EVENTS).events, 3.0);
    let reordered = Run::new(streams::reordered_mix, EVENTS).events;
    race_decoders("Decode AG-UI, fields reordered", &reordered, 1.2);
}

fn race_decoders<'a>(title: &str, events: &'a [String], target: f64) {
    for json in events {
        let ours: Value =
            serde_json::from_str(&wire_core::to_string(&ours(json)).unwrap()).unwrap();
        assert_eq!(
            ours,
            serde_json::to_value(sonic_rs::from_str::<Tagged>(json).unwrap()).unwrap()
        );
    }
    fn each<'a, T>(events: &'a [String], read: impl Fn(&'a str) -> T) -> impl FnMut() {
        move || events.iter().for_each(|json| _ = black_box(&read(json)))
    }
    Race::new(title, events.len(), each(events, wire_core::decode::<Event<'a>>))
        .peer("serde tag with sonic-rs", each(events, sonic_rs::from_str::<Tagged<'a>>))
        .peer("serde tag with serde_json", each(events, serde_json::from_str::<Tagged<'a>>))
        .peer("ag-ui with sonic-rs", each(events, sonic_rs::from_str::<ag_ui::Event>))
        .run(target);
}

fn consumed(sse: &[u8]) -> Consumer {
    let mut consumer = Consumer::new();
    sse.chunks(READ).for_each(|bytes| consumer.push(bytes, |_, _| {}).unwrap());
    assert_eq!(consumer.finish(|_, _| {}).name(), "success");
    consumer
}

fn theirs(sse: &[u8]) -> Applier {
    let (mut decoder, mut verifier, mut applier) =
        (SseDecoder::new(), Verifier::new(), Applier::new());
    for bytes in sse.chunks(READ) {
        decoder.push(bytes).unwrap();
        while let Some(frame) = decoder.next_frame().unwrap() {
            let event = frame.into_event().unwrap();
            verifier.verify(&event).unwrap();
            applier.apply(&event).unwrap();
        }
    }
    verifier.finish().unwrap();
    applier
}

pub fn consume() {
    let run = Run::new(streams::token_mix, EVENTS);
    let sse = run.sse();

    // The two name the message that holds a call with no parent differently.
    let without_ids = |mut messages: Value| {
        messages.as_array_mut().unwrap().iter_mut().for_each(|it| it["id"] = Value::Null);
        messages
    };
    let messages: Vec<_> = consumed(&sse).messages().cloned().collect();
    let ours = without_ids(Encoder::new().to_json(&messages).unwrap().decode().unwrap());
    assert!(ours == without_ids(serde_json::to_value(theirs(&sse).messages()).unwrap()));

    let wire = || drop(black_box(consumed(&sse)));
    Race::new("SSE bytes to verified messages", run.events.len(), wire)
        .peer("ag-ui decoder, verifier, applier", || drop(black_box(theirs(&sse))))
        .run(5.0);
}
