//! The host's say in what each event holds.

use std::borrow::Cow;
use std::collections::HashSet;

use wire_core::Json;

use super::{BoxError, CallRef, Item};
use crate::model::{Content, Event, Interrupt, Message, MessageBody, RunOutcome};

/// What a hidden tool is shown to have returned.
pub(crate) const HIDDEN_RESULT: &str = "The result is hidden.";

/// Sees each whole event before it is fragmented, and may keep it, omit it or edit its content.
///
/// [`Observer::resume`](crate::Observer::resume) runs processors again, so the same event must
/// always get the same treatment, and a processor should have no other effect.
///
/// ```
/// use agui_observer::{Draft, Editable, Item, Observer, Verdict, model::Event};
///
/// let mut observer = Observer::new().with_processor(|draft: &mut Draft| {
///     if let Editable::Text(delta) = draft.content() {
///         *delta = delta.replace('\0', "").into();
///     }
///     Ok(Verdict::Keep)
/// });
/// let events = observer.observe(&Item::text("a\0b"))?;
/// assert!(matches!(&events[2], Event::TextMessageContent(content) if content.delta == "ab"));
/// # Ok::<(), agui_observer::ObserveError>(())
/// ```
pub trait Processor: Send + Sync {
    /// Decides on one event.
    ///
    /// # Errors
    ///
    /// An error refuses the whole item, and is the source of the [`ObserveError`](crate::ObserveError).
    fn process(&self, draft: &mut Draft<'_, '_>) -> Result<Verdict, BoxError>;

    /// Whether a call whose tool name so far is `prefix` must be delayed until the name is final.
    /// a13n can extend a name after it has reported the call as complete.
    fn needs_final_name(&self, prefix: &str) -> bool {
        let _ = prefix;
        false
    }
}

impl<F> Processor for F
where
    F: Fn(&mut Draft<'_, '_>) -> Result<Verdict, BoxError> + Send + Sync,
{
    fn process(&self, draft: &mut Draft<'_, '_>) -> Result<Verdict, BoxError> {
        self(draft)
    }
}

/// A processor's decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Passes the event to the next processor, or sends it.
    Keep,
    /// Leaves the event out.
    ///
    /// Omitting a start hides its whole message, call, step or child. The run's own start and
    /// end, and the end of anything that was started, are sent regardless.
    Omit,
}

/// An event on its way out. All of it can be read, and only its content can be changed.
#[derive(Debug)]
pub struct Draft<'d, 'e> {
    pub(super) event: &'d mut Event<'e>,
    pub(super) item: &'d Item<'d>,
    pub(super) calls: Calls<'d>,
}

/// The calls that an event belongs to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Calls<'a> {
    pub list: &'a [CallRef<'a>],
    /// Whether only the beginning of a name may be known.
    pub names_may_grow: bool,
}

/// The part of an event that a processor may change.
#[derive(Debug)]
#[non_exhaustive]
pub enum Editable<'d, 'e> {
    /// The delta of a text message.
    Text(&'d mut Cow<'e, str>),
    /// The delta of a reasoning message.
    Reasoning(&'d mut Cow<'e, str>),
    /// The delta of a call's arguments.
    Arguments(&'d mut Cow<'e, str>),
    /// A provider's opaque value.
    EncryptedValue(&'d mut Cow<'e, str>),
    /// What a tool returned.
    ToolResult(&'d mut Content),
    /// The run's output.
    RunResult(&'d mut Option<Json<'e>>),
    /// The message of RUN_ERROR. Changing it also drops `rawEvent`, which may repeat it.
    ErrorMessage(&'d mut Cow<'e, str>),
    /// The event has no content to change.
    Nothing,
}

impl<'d, 'e> Draft<'d, 'e> {
    /// The event, with the edits of earlier processors.
    pub fn event(&self) -> &Event<'e> {
        self.event
    }

    /// The item that caused the event, as the source gave it.
    pub fn item(&self) -> &'d Item<'d> {
        self.item
    }

    /// The calls that the event belongs to: one for a call's own events, and any number for a
    /// CUSTOM event or the interrupts of an ending.
    pub fn calls(&self) -> &'d [CallRef<'d>] {
        self.calls.list
    }

    /// Whether the event may belong to a call of `tool`. Before a call starts, its name may be
    /// unknown or still streaming, and then this is true of each tool that it could turn out to be.
    pub fn may_belong_to(&self, tool: &str) -> bool {
        let may_be = |name: &str| {
            name == tool || name.is_empty() || self.calls.names_may_grow && tool.starts_with(name)
        };
        self.calls.list.iter().any(|call| call.name.is_none_or(may_be))
    }

    /// Lends what may be changed.
    pub fn content(&mut self) -> Editable<'_, 'e> {
        match self.event {
            Event::TextMessageContent(event) => Editable::Text(&mut event.delta),
            Event::ReasoningMessageContent(event) => Editable::Reasoning(&mut event.delta),
            Event::ToolCallArgs(event) => Editable::Arguments(&mut event.delta),
            Event::ReasoningEncryptedValue(event) => {
                Editable::EncryptedValue(&mut event.encrypted_value)
            }
            Event::ToolCallResult(event) => Editable::ToolResult(&mut event.content),
            Event::RunFinished(event) => Editable::RunResult(&mut event.result),
            Event::RunError(event) => Editable::ErrorMessage(&mut event.message),
            _ => Editable::Nothing,
        }
    }
}

/// Hides one tool's arguments and results wherever they appear. The client still sees that the
/// tool was called and whether it failed.
///
/// CUSTOM events of its calls are omitted, and so are those of a call that may yet turn out to be
/// one, including a provider's own objects for a tool that the provider runs. So is a child that
/// it starts, whose input and output are the call's. Its interrupts keep their ids, reason and tool
/// name.
#[derive(Clone, Debug)]
pub struct HideTool {
    name: String,
}

impl HideTool {
    /// Hides the tool with this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }

    fn hide_in_messages(&self, messages: &mut [Message]) {
        let mut hidden = HashSet::new();
        for message in messages {
            match &mut message.body {
                MessageBody::Assistant { tool_calls: Some(calls), .. } => {
                    for call in calls.iter_mut().filter(|call| call.function.name == self.name) {
                        call.function.arguments.clear();
                        hidden.insert(call.id.clone());
                    }
                }
                MessageBody::Tool { content, tool_call_id, error, .. }
                    if hidden.contains(tool_call_id) =>
                {
                    *content = HIDDEN_RESULT.into();
                    *error = error.as_ref().map(|_| HIDDEN_RESULT.to_owned());
                }
                _ => {}
            }
        }
    }

    fn hide_in_interrupts(&self, interrupts: &mut [Interrupt], calls: &[CallRef<'_>]) {
        let name = Some(self.name.as_str());
        let hidden: HashSet<_> =
            calls.iter().filter(|call| call.name == name).map(|call| call.id).collect();
        for interrupt in interrupts {
            let call = interrupt.tool_call_id.as_deref();
            if tool_name(interrupt).as_deref() == name || call.is_some_and(|id| hidden.contains(id))
            {
                conceal(interrupt);
            }
        }
    }
}

impl Processor for HideTool {
    fn process(&self, draft: &mut Draft<'_, '_>) -> Result<Verdict, BoxError> {
        let hidden = draft.may_belong_to(&self.name)
            || matches!(draft.item, Item::CallResult { name: Some(name), .. } if *name == self.name);
        match draft.event {
            Event::ToolCallArgs(_) | Event::Custom(_) | Event::SubagentStarted(_) if hidden => {
                return Ok(Verdict::Omit);
            }
            Event::ToolCallResult(result) if hidden => result.content = HIDDEN_RESULT.into(),
            Event::MessagesSnapshot(snapshot) => self.hide_in_messages(&mut snapshot.messages),
            Event::RunFinished(finished) => {
                if let Some(RunOutcome::Interrupt { interrupts }) = &mut finished.outcome {
                    self.hide_in_interrupts(interrupts, draft.calls.list);
                }
            }
            _ => {}
        }
        Ok(Verdict::Keep)
    }

    fn needs_final_name(&self, prefix: &str) -> bool {
        self.name != prefix && self.name.starts_with(prefix)
    }
}

/// The key of an interrupt's metadata that names the tool which it waits on.
pub(crate) const TOOL_NAME_KEY: &str = "tool_name";

pub(super) fn tool_name(interrupt: &Interrupt) -> Option<String> {
    Some(interrupt.metadata.as_ref()?.get(TOOL_NAME_KEY)?.as_text()?.into_owned())
}

/// Removes whatever could repeat the call's arguments.
pub(crate) fn conceal(interrupt: &mut Interrupt) {
    interrupt.message = None;
    if let Some(metadata) = &mut interrupt.metadata {
        *metadata = metadata.members().filter(|(key, _)| key == TOOL_NAME_KEY).collect();
    }
}
