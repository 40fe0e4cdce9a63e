//! A user's event type, and a harness that does what the test tells it.

use std::error::Error;

use agui_observer::model::TokenUsage;
use agui_observer::{Ending, Item, ObserveError, Plan, Source};
use futures_util::stream;
use tokio::sync::mpsc;
use wire_core::{JsonObject, WireEvent};
use wire_serve::{Builder, Turn};

use super::{Server, soon};

#[derive(WireEvent)]
pub enum Event {
    Token {
        text: String,
    },
    Call {
        id: String,
        name: String,
    },
    Output {
        id: String,
        content: String,
        is_error: bool,
    },
    /// A failure whose text the mapping rewords.
    Crash {
        id: String,
        stderr: String,
    },
    Image {
        data: Vec<u8>,
        caption: String,
    },
    Context {
        text: String,
    },
    Failed {
        error: std::io::Error,
    },
    Done,
}

impl Source for Event {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        let item = match self {
            Self::Token { text } => Item::text(text),
            Self::Call { id, name } => Item::CallStart { id, name },
            Self::Output { id, content, is_error: true } => Item::tool_failure(id, content),
            Self::Output { id, content, .. } => Item::tool_result(id, content.as_str()),
            Self::Crash { id, stderr } => Item::tool_failure(id, format!("crashed: {stderr}")),
            Self::Image { .. } => return plan.custom(self),
            Self::Context { text } => Item::Custom {
                name: "app.context",
                value: plan.json(text)?,
                metadata: JsonObject::parse(r#"{"display":false}"#).ok(),
                calls: &[],
            },
            Self::Failed { error } => Item::failed(error),
            Self::Done => {
                let usage = TokenUsage {
                    input_tokens: Some(11),
                    output_tokens: Some(7),
                    ..Default::default()
                };
                plan.push(Item::TotalUsage(Some(usage)))?;
                Item::End(Ending { stop_reason: Some("end_turn"), ..Default::default() })
            }
        };
        plan.push(item)
    }
}

pub fn token(text: &str) -> Event {
    Event::Token { text: text.into() }
}

pub fn call(id: &str) -> Event {
    Event::Call { id: id.into(), name: "shell".into() }
}

pub fn output(id: &str, content: &str, is_error: bool) -> Event {
    Event::Output { id: id.into(), content: content.into(), is_error }
}

type Step = Box<dyn FnOnce() -> Result<Event, Box<dyn Error + Send + Sync>> + Send>;

/// One turn, from the harness's side. Dropping it ends the harness's stream.
pub struct Actor {
    pub turn: Turn,
    steps: mpsc::UnboundedSender<Step>,
}

impl Actor {
    pub fn say(&self, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| self.step(Box::new(|| Ok(event))));
    }

    /// Runs `step` inside the harness's stream.
    pub fn step(&self, step: Step) {
        assert!(self.steps.send(step).is_ok(), "the harness's stream was dropped");
    }

    pub fn finish(self) {
        self.say([Event::Done]);
    }

    pub fn is_dropped(&self) -> bool {
        self.steps.is_closed()
    }

    pub async fn dropped(&self) {
        soon(self.steps.closed()).await;
    }
}

pub struct Actors(mpsc::UnboundedReceiver<Actor>);

impl Actors {
    pub async fn next(&mut self) -> Actor {
        soon(self.0.recv()).await.unwrap()
    }

    pub fn none_started(&self) -> bool {
        self.0.is_empty()
    }
}

pub async fn scripted(builder: Builder) -> (Server, Actors) {
    let (started, actors) = mpsc::unbounded_channel();
    let server = Server::start(builder, move |turn| {
        let (steps, mut script) = mpsc::unbounded_channel::<Step>();
        assert!(started.send(Actor { turn, steps }).is_ok());
        stream::poll_fn(move |cx| script.poll_recv(cx).map(|step| step.map(|step| step())))
    });
    (server.await, Actors(actors))
}
