//! Makes out what an unreadable event was meant to open or close, so that the events after it are
//! not blamed for it.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashSet;
use serde_json::value::RawValue;
use wire_core::{Reader, WireEvent};

use crate::consumer::kind::{Item, Kind, Opening};
use crate::model::{
    ActivitySnapshot, Base, Event, ReasoningMessageChunk, RunError, RunFinished, RunStarted,
    StepFinished, StepStarted, SubagentError, SubagentStarted, TextMessageChunk, ToolCallChunk,
    ToolCallResult,
};

/// The string members at the top of an event, up to where it stops being JSON.
pub struct Remains<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

pub enum Salvage<'a> {
    /// An event with the same effect on the sequence.
    StandIn(Box<Event<'a>>),
    /// It opens and closes nothing.
    Inert,
    /// There is no telling.
    Blind,
}

/// More members than any event has.
const MAX_MEMBERS: usize = 32;

impl<'a> Remains<'a> {
    pub fn of(json: &'a str) -> Self {
        let mut members = Vec::new();
        // The error is the one that was already reported.
        let _ = Reader::new(json).object(|key, reader| {
            let value = match reader.peek()? {
                wire_core::Kind::String => reader.string()?,
                wire_core::Kind::Number => reader.skip()?.into(),
                _ => return reader.skip().map(drop),
            };
            members.extend((members.len() < MAX_MEMBERS).then_some((key, value)));
            Ok(())
        });
        Self(members)
    }

    fn get(&self, field: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| alike(key, field)).map(|(_, value)| &**value)
    }

    pub fn type_name(&self) -> Option<&'static str> {
        event_type(self.get("type")?)
    }

    pub fn salvage(&self) -> Salvage<'_> {
        match self.type_name() {
            Some(name) => self.stand_in(name).unwrap_or(Salvage::Blind),
            // A well-formed event of an unknown type.
            None if self.0.iter().any(|(key, _)| key == "type") => Salvage::Inert,
            None => Salvage::Blind,
        }
    }

    fn stand_in(&self, type_name: &str) -> Option<Salvage<'_>> {
        let text = |field| self.get(field).map(Cow::Borrowed);
        let subagent_run_id = text("subagentRunId");
        macro_rules! event {
            ($name:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {
                $name { $($field $(: $value)?,)* ..$name::default() }.into()
            };
        }
        let event: Event<'_> = match type_name {
            "RUN_STARTED" => event!(RunStarted {}),
            "RUN_FINISHED" => event!(RunFinished {}),
            "RUN_ERROR" => event!(RunError {}),
            "STEP_STARTED" => event!(StepStarted { subagent_run_id, step_name: text("stepName")? }),
            "STEP_FINISHED" => {
                event!(StepFinished { subagent_run_id, step_name: text("stepName")? })
            }
            "SUBAGENT_STARTED" => event!(SubagentStarted { subagent_run_id: subagent_run_id? }),
            "SUBAGENT_FINISHED" | "SUBAGENT_ERROR" => {
                event!(SubagentError { subagent_run_id: subagent_run_id? })
            }
            "TOOL_CALL_RESULT" => event!(ToolCallResult {
                tool_call_id: text("toolCallId")?,
                message_id: text("messageId").unwrap_or_default(),
            }),
            "ACTIVITY_SNAPSHOT" => {
                event!(ActivitySnapshot { subagent_run_id, message_id: text("messageId")? })
            }
            "TEXT_MESSAGE_CHUNK" => {
                event!(TextMessageChunk { subagent_run_id, message_id: text("messageId") })
            }
            "REASONING_MESSAGE_CHUNK" => {
                event!(ReasoningMessageChunk { subagent_run_id, message_id: text("messageId") })
            }
            "TOOL_CALL_CHUNK" => event!(ToolCallChunk {
                subagent_run_id,
                tool_call_id: text("toolCallId"),
                tool_call_name: text("toolCallName"),
                parent_message_id: text("parentMessageId"),
            }),
            _ => return self.start_or_end(type_name),
        };
        Some(Salvage::StandIn(event.into()))
    }

    fn start_or_end(&self, type_name: &str) -> Option<Salvage<'_>> {
        let Some((family, action @ ("START" | "END"))) = type_name.rsplit_once('_') else {
            return Some(Salvage::Inert);
        };
        let kind = Kind::ALL.into_iter().find(|kind| kind.family() == family)?;
        let item = Item { kind, id: self.get(kind.id_field())?, tag: self.get("subagentRunId") };
        let opening = Opening { name: self.get("toolCallName"), ..Opening::default() };
        let event = if action == "END" { item.end() } else { item.start(opening, Base::default()) };
        Some(Salvage::StandIn(event.into()))
    }
}

/// The events of a frame that holds several, because the line ends between them are missing or
/// escaped.
pub fn run_together(frame: &str) -> Option<Vec<&str>> {
    let (mut events, mut rest) = (Vec::new(), frame.trim_start());
    while rest.starts_with('{') {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        let Some(Ok(event)) = values.next() else { break };
        events.push(event.get());
        rest = &rest[event.get().len()..];
        rest = &rest[rest.find('{').unwrap_or(rest.len())..];
    }
    (events.len() > 1).then_some(events)
}

/// The event type that `name` is, apart from case, punctuation and an `Event` at its end.
pub fn event_type(name: &str) -> Option<&'static str> {
    static EXACT: LazyLock<HashSet<&str>> = LazyLock::new(|| Event::TYPE_NAMES.iter().collect());
    let name = name.trim_suffix("Event");
    EXACT.get(name).copied().or_else(|| Event::TYPE_NAMES.suggest(name))
}

fn alike(a: &str, b: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = u8> {
        text.bytes().filter(|byte| !b"_-.".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}
