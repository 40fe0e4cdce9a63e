//! Your own event structs, as versioned envelopes and as AG-UI.

use std::error::Error;
use std::io::{self, Write};

use agui_observer::{Framed, Item, ObserveError, Observer, Plan, Source};
use wire_core::{Encoder, Framing, WireEvent};

#[derive(WireEvent)]
struct TextDelta {
    delta: &'static str,
}

#[derive(WireEvent)]
struct Screenshot {
    png: Vec<u8>,
}

#[derive(WireEvent)]
enum AgentEvent {
    Text(TextDelta),
    Screenshot(Screenshot),
    ToolCall { id: &'static str, name: &'static str },
    ToolFailed { id: &'static str, error: io::Error },
    Done,
}

/// Gives variants their AG-UI meaning. The rest become CUSTOM events.
impl Source for AgentEvent {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        let item = match self {
            Self::Text(text) => Item::text(text.delta),
            Self::ToolCall { id, name } => Item::CallStart { id, name },
            Self::ToolFailed { id, error } => Item::tool_failure(id, error),
            Self::Done => Item::finished(),
            other => return plan.custom(other),
        };
        plan.push(item)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let run = [
        AgentEvent::ToolCall { id: "call_1", name: "query" },
        AgentEvent::ToolFailed {
            id: "call_1",
            error: io::Error::other("postgres://app:hunter2@db"),
        },
        AgentEvent::Screenshot(Screenshot { png: b"\x89PNG".to_vec() }),
        AgentEvent::Text(TextDelta { delta: "The database " }),
        AgentEvent::Text(TextDelta { delta: "is down." }),
        AgentEvent::Done,
    ];

    let mut out = b"Envelopes:\n".to_vec();
    for event in &run {
        Encoder::new().encode_framed(event, Framing::JsonLines, &mut out)?;
    }

    out.extend_from_slice(b"\nAG-UI:\n");
    let mut observer = Observer::new();
    for event in &run {
        observer.observe_into(event, &mut Framed::new(Framing::JsonLines, &mut out))?;
    }
    Ok(io::stdout().write_all(&out)?)
}
