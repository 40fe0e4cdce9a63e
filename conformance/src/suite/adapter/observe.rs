//! The operations on observers and fragments.

use std::error::Error;

use agui_observer::fragment::Assembler;
use agui_observer::model::{Custom, Event};
use agui_observer::{
    Draft, Editable, HideTool, Item, Line, ObserveError, Observer, Plan, Processor, Source, Verdict,
};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use wire_core::{Encoder, WireEvent};

use super::stream::Run;
use super::{Answer, Rejection, to_value};

#[derive(Deserialize)]
pub(super) struct Script {
    lines: Vec<String>,
    run: Option<Run>,
    #[serde(default)]
    processors: Vec<Step>,
    #[serde(default)]
    keep_going: bool,
    restore_after: Option<usize>,
    resume_after: Option<usize>,
}

#[derive(Clone, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
enum Step {
    Omit { r#type: String, name: Option<String> },
    Replace { r#type: String, with: String },
    Fail { r#type: String },
    HideTool { name: String },
}

impl Processor for Step {
    fn process(&self, draft: &mut Draft<'_, '_>) -> Result<Verdict, Box<dyn Error + Send + Sync>> {
        let event_type = draft.event().type_name();
        match self {
            Self::HideTool { name } => return HideTool::new(name).process(draft),
            Self::Fail { r#type } if r#type == event_type => return Err("as asked".into()),
            Self::Omit { r#type, name } if r#type == event_type => {
                let named =
                    |name: &String| matches!(draft.event(), Event::Custom(e) if e.name == *name);
                if name.as_ref().is_none_or(named) {
                    return Ok(Verdict::Omit);
                }
            }
            Self::Replace { r#type, with } if r#type == event_type => match draft.content() {
                Editable::Text(text)
                | Editable::Reasoning(text)
                | Editable::Arguments(text)
                | Editable::EncryptedValue(text)
                | Editable::ErrorMessage(text) => *text = with.clone().into(),
                Editable::ToolResult(content) => *content = with.as_str().into(),
                Editable::RunResult(result) => *result = Some(Encoder::new().to_json(with)?),
                _ => return Err("this event has no content to replace".into()),
            },
            _ => {}
        }
        Ok(Verdict::Keep)
    }
}

pub(super) fn observe(script: &Script) -> Answer {
    let fresh = script.run.iter().fold(Observer::new(), |observer, run| observer.for_input(&run.0));
    let fresh = script.processors.iter().cloned().fold(fresh, Observer::with_processor);
    let mut observer = fresh.clone();
    let mut events = Vec::new();
    let mut refusal = None;
    for (number, line) in (1..).zip(&script.lines) {
        if let Err(error) = observer.observe_into(&Line(line), &mut events) {
            refusal.get_or_insert((number, error));
            if !script.keep_going {
                break;
            }
        }
        if script.restore_after == Some(number) {
            observer = fresh.clone().restore(&observer.export())?;
        }
        if script.resume_after == Some(number) {
            observer = fresh.clone();
            observer.resume(script.lines[..number].iter().map(|line| Line(line)))?;
        }
    }
    let events = to_value(&events)?;
    match refusal {
        None => Ok(json!({ "events": events })),
        Some((line, error)) => {
            Err(Rejection { output: json!({ "line": line, "events": events }), ..error.into() })
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Large {
    id: String,
    event: Box<RawValue>,
}

/// Fragmenting is the observer's job, so the event is put to it as a source item.
struct AsItem<'a> {
    thread: &'a str,
    run: &'a str,
    sequence: u64,
    event: Custom<'a>,
}

impl Source for AsItem<'_> {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        let Custom { base, subagent_run_id, name, value } = &self.event;
        plan.origin(self.thread, self.run, self.sequence)?;
        plan.within(subagent_run_id.as_deref())?;
        if let Some(timestamp) = base.timestamp {
            plan.at(timestamp);
        }
        let (value, metadata) = (value.borrowed(), base.metadata.clone());
        plan.push(Item::Custom { name, value, metadata, calls: &[] })
    }
}

pub(super) fn fragment(given: &Large) -> Answer {
    let [thread, run, sequence, "0"] = given.id.split(':').collect::<Vec<_>>()[..] else {
        return Err("the id is not THREAD:RUN:SEQUENCE:0".into());
    };
    let event = custom(&given.event)?;
    // An id names the run that sent the event, which may be a child.
    let run = if event.subagent_run_id.is_some() { "root" } else { run };
    let item = AsItem { thread, run, sequence: sequence.parse()?, event };
    let mut observer = Observer::new().send_hidden_events().with_thread_id(thread).with_run_id(run);
    observer.observe(&Item::Start)?;
    let mut events = observer.observe(&item)?;
    events.retain(|event| matches!(event, Event::Custom(_)));
    Ok(json!({ "events": to_value(&events)? }))
}

#[derive(Deserialize)]
pub(super) struct Frames {
    events: Vec<Box<RawValue>>,
}

pub(super) fn assemble(given: &Frames) -> Answer {
    let mut assembler = Assembler::new();
    let mut events = Vec::new();
    for frame in &given.events {
        events.extend(assembler.accept(custom(frame)?).map(Event::Custom));
    }
    Ok(json!({ "events": to_value(&events)?, "gap": assembler.gap() }))
}

fn custom(json: &RawValue) -> Result<Custom<'_>, Rejection> {
    match agui_observer::consumer::read_event(json.get())?.value {
        Some(Event::Custom(custom)) => Ok(custom),
        _ => Err("the event is not CUSTOM".into()),
    }
}
