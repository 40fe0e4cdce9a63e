mod chunks;
mod fold;
mod lossless;
mod patches;
mod reading;
mod snapshots;

use agui_observer::consumer::{Consumer, Outcome, Rule};
use serde_json::{Value, json};
use wire_core::Encoder;

const START: &str = r#"{"type":"RUN_STARTED","threadId":"t","runId":"r"}"#;
const FINISH: &str = r#"{"type":"RUN_FINISHED","threadId":"t","runId":"r"}"#;

/// A consumer that has read a stream, and the events that it delivered.
struct Read {
    consumer: Consumer,
    delivered: Vec<Value>,
}

/// Reads one event from each line.
fn stream(lines: &str) -> Read {
    let (mut consumer, mut delivered) = (Consumer::new(), Vec::new());
    for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let _ = consumer.push_json(line, |event, _| {
            delivered.push(wire_core::decode_value(&wire_core::to_string(event).unwrap()).unwrap());
        });
    }
    consumer.finish(|_, _| {});
    Read { consumer, delivered }
}

/// Reads the lines as the inside of a run.
fn run(lines: &str) -> Read {
    stream(&format!("{START}\n{lines}\n{FINISH}"))
}

impl Read {
    fn messages(&self) -> Value {
        let messages: Vec<_> = self.consumer.messages().cloned().collect();
        Encoder::new().to_json(&messages).unwrap().decode().unwrap()
    }

    /// One field of each message.
    fn each(&self, field: &str) -> Value {
        json!(self.messages().as_array().unwrap().iter().map(|it| &it[field]).collect::<Vec<_>>())
    }

    fn types(&self) -> String {
        let types = self.delivered.iter().map(|event| event["type"].as_str().unwrap());
        types.collect::<Vec<_>>().join(" ")
    }

    fn warnings(&self) -> Vec<(Rule, &str)> {
        self.consumer.warnings().iter().map(|fault| (fault.rule, fault.path.as_str())).collect()
    }

    fn rejection(&self) -> Option<(Rule, u64)> {
        match self.consumer.outcome() {
            Outcome::Rejected(fault) => Some((fault.rule, fault.at.event)),
            _ => None,
        }
    }
}
