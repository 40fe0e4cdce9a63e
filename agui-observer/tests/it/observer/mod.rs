mod a13n;
mod a13n_leaks;
mod arbitrary;
mod arguments;
mod axio;
mod fragments;
mod items;
mod processors;
mod properties;
mod providers;
mod responses;
mod resuming;
mod state;

use std::fs;
use std::path::Path;

use agui_observer::model::{Event, RunAgentInput};
use agui_observer::{Line, Observer, Source, consumer};
use serde_json::Value;

/// Observes a whole run, and holds its output to the verifier.
#[track_caller]
fn run(mut observer: Observer, sources: impl IntoIterator<Item: Source>) -> Vec<Event<'static>> {
    let mut events = Vec::new();
    for source in sources {
        observer.observe_into(&source, &mut events).unwrap();
    }
    if let Err(fault) = consumer::verify(&events) {
        panic!("{fault}\n{}", lines(&events));
    }
    events
}

#[track_caller]
fn run_lines(observer: Observer, text: &str) -> Vec<Event<'static>> {
    run(observer, text.split_terminator('\n').map(Line))
}

fn fixture(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name))
        .unwrap()
}

fn lines(events: &[Event<'_>]) -> String {
    events.iter().map(|event| wire_core::to_string(event).unwrap() + "\n").collect()
}

fn value(event: &Event<'_>) -> Value {
    serde_json::from_str(&wire_core::to_string(event).unwrap()).unwrap()
}

/// Each event after the first as its values, without keys, times and constant roles.
fn brief(events: &[Event<'_>]) -> Vec<String> {
    let line = |event: &Event<'_>| {
        let text = wire_core::to_string(event).unwrap();
        let fields = wire_core::Json::parse(&text).unwrap();
        let shown = fields.members().filter(|(key, _)| !matches!(&**key, "role" | "timestamp"));
        let words = shown.map(|(_, value)| value.as_text().map_or(value.to_string(), String::from));
        words.collect::<Vec<_>>().join(" ")
    };
    events.iter().skip(1).map(line).collect()
}

/// An observer for run `r` of thread `t`, whose input also has the members in `more`.
fn answering(more: Value) -> Observer {
    let mut input = serde_json::json!({ "threadId": "t", "runId": "r", "messages": [] });
    input.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let input: RunAgentInput = wire_core::decode_value(&input.to_string()).unwrap();
    Observer::new().for_input(&input)
}

fn plain() -> Observer {
    Observer::new().with_thread_id("t").with_run_id("r")
}

const FINISHED: &str = r#"RUN_FINISHED t r {"type":"success"}"#;
