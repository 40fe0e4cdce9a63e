//! The event types, and a stand-in for a harness. Nothing here knows about HTTP.

use std::time::Duration;

use agui_observer::model::{Content, Message, MessageBody};
use agui_observer::{Item, ObserveError, Plan, Source};
use futures_util::{Stream, StreamExt, stream};
use wire_core::WireEvent;
use wire_serve::SessionId;

#[derive(WireEvent)]
pub enum Event {
    Token { text: String },
    Call { id: String, tool: String, arguments: String },
    Output { id: String, text: String },
    Chart { png: Vec<u8> },
    Failed { error: std::io::Error },
    Done,
}

impl Source for Event {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        match self {
            Self::Token { text } => plan.push(Item::text(text)),
            Self::Call { id, tool, arguments } => {
                plan.push(Item::CallStart { id, name: tool })?;
                plan.push(Item::CallArgs { id, delta: arguments })
            }
            Self::Output { id, text } => plan.push(Item::tool_result(id, text.as_str())),
            Self::Failed { error } => plan.push(Item::failed(error)),
            Self::Done => plan.push(Item::finished()),
            Self::Chart { .. } => plan.custom(self),
        }
    }
}

/// Counts the prompt's words with a tool and says them back. The prompt `fail` fails.
pub fn stream_turn(session: SessionId, history: &[Message]) -> impl Stream<Item = Event> + use<> {
    tracing::info!(%session, "a real harness would open this session's context here");
    let prompt = match history.last().map(|message| &message.body) {
        Some(MessageBody::User { content: Content::Text(text), .. }) => text,
        _ => "Hello there",
    };

    let (id, arguments) = ("call_1".to_owned(), serde_json::json!({ "text": prompt }).to_string());
    let mut events = vec![
        Event::Call { id: id.clone(), tool: "count_words".into(), arguments },
        Event::Output { id, text: prompt.split_whitespace().count().to_string() },
        Event::Chart { png: b"\x89PNG".to_vec() },
    ];
    events.extend(prompt.split_inclusive(' ').map(|word| Event::Token { text: word.into() }));
    events.push(match prompt {
        "fail" => Event::Failed { error: std::io::Error::other("postgres://app:hunter2@db") },
        _ => Event::Done,
    });
    stream::iter(events).then(async |event| {
        tokio::time::sleep(Duration::from_millis(100)).await;
        if matches!(event, Event::Done) {
            // Before the terminal event, so that the client never sees success for a lost turn.
            tracing::info!("a real harness would save the session here");
        }
        event
    })
}
