//! Holds the consumer to the protocol's own corpus and client. `.ci/checks/consumer.sh` runs this.

mod client;
mod documents;
#[path = "../it/check/generator.rs"]
mod generator;
mod streams;

use std::path::{Path, PathBuf};

use agui_observer::consumer::Consumer;
use serde_json::Value;
use wire_core::Encoder;

fn corpus(part: &str) -> PathBuf {
    let shared = std::env::var_os("WIRE_SHARED").expect("WIRE_SHARED names the shared folder");
    Path::new(&shared).join("agui/official").join(part)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn to_value(value: &impl wire_core::WireValue) -> Value {
    Encoder::new().to_json(value).unwrap().decode().unwrap()
}

fn messages(consumer: &Consumer) -> Value {
    consumer.messages().map(to_value).collect()
}
